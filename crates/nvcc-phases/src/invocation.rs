//! A raw nvcc command line, read just far enough to know whether it can be split.

use std::path::Path;

use crate::Decline;

/// An nvcc command that compiles one CUDA source to one output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation {
    program: String,
    /// Each option under its short name, with its value and the arguments that spelled it.
    options: Vec<Opt>,
    source: String,
    output: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Opt {
    name: String,
    value: Option<String>,
    spelled: Vec<String>,
}

/// Options with a value, by short and long name. Any other's value would be taken for a second
/// source, and the command declined.
const WITH_VALUE: [(&str, &str); 44] = [
    ("-o", "--output-file"),
    ("-I", "--include-path"),
    ("-isystem", "--system-include"),
    ("-D", "--define-macro"),
    ("-U", "--undefine-macro"),
    ("-include", "--pre-include"),
    ("-l", "--library"),
    ("-L", "--library-path"),
    ("-x", "--x"),
    ("-std", "--std"),
    ("-O", "--optimize"),
    ("-m", "--machine"),
    ("-t", "--threads"),
    ("-MF", "--dependency-output"),
    ("-MT", "--dependency-target-name"),
    ("-ccbin", "--compiler-bindir"),
    ("-arch", "--gpu-architecture"),
    ("-code", "--gpu-code"),
    ("-gencode", "--generate-code"),
    ("-rdc", "--relocatable-device-code"),
    ("-Xcompiler", "--compiler-options"),
    ("-Xptxas", "--ptxas-options"),
    ("-Xlinker", "--linker-options"),
    ("-Xnvlink", "--nvlink-options"),
    ("-Xfatbin", "--fatbin-options"),
    ("-Xcudafe", "--cudafe-options"),
    ("-Xcicc", "--cicc-options"),
    ("-optf", "--options-file"),
    ("-maxrregcount", "--maxrregcount"),
    ("-Werror", "--Werror"),
    ("-diag-suppress", "--diag-suppress"),
    ("-diag-error", "--diag-error"),
    ("-diag-warn", "--diag-warn"),
    ("-default-stream", "--default-stream"),
    ("-cudart", "--cudart"),
    ("-ftz", "--ftz"),
    ("-fmad", "--fmad"),
    ("-prec-div", "--prec-div"),
    ("-prec-sqrt", "--prec-sqrt"),
    ("-target-dir", "--target-directory"),
    ("-keep-dir", "--keep-dir"),
    ("-odir", "--output-directory"),
    ("-time", "--time"),
    ("-split-compile", "--split-compile"),
];

const SWITCHES: [(&str, &str); 13] = [
    ("-c", "--compile"),
    ("-dc", "--device-c"),
    ("-dw", "--device-w"),
    ("-ptx", "--ptx"),
    ("-cubin", "--cubin"),
    ("-fatbin", "--fatbin"),
    ("-MD", "--generate-dependencies-with-compile"),
    ("-MMD", "--generate-nonsystem-dependencies-with-compile"),
    ("-MP", "--generate-dependency-targets"),
    ("-keep", "--keep"),
    ("-save-temps", "--save-temps"),
    ("-v", "--verbose"),
    ("-dryrun", "--dryrun"),
];

const MODES: [&str; 6] = ["-c", "-dc", "-dw", "-ptx", "-cubin", "-fatbin"];

/// With these nvcc does more than its phases, or the user wants to see them.
const NOT_SPLIT: [&str; 13] = [
    "-fdevice-time-trace",
    "--fdevice-time-trace",
    "-keep",
    "-keep-dir",
    "-save-temps",
    "-v",
    "-dryrun",
    "-time",
    "-odir",
    "-clean",
    "--clean-targets",
    "-run",
    "--run",
];

/// The splitter does the work of these itself.
const OWN: [&str; 6] = ["-MD", "-MMD", "-MP", "-MF", "-MT", "-t"];

impl Invocation {
    /// Reads `args`, which start with nvcc. Options files are read relative to `dir`.
    pub fn parse(args: &[String], dir: &Path) -> Result<Self, Decline> {
        let (program, rest) =
            args.split_first().ok_or_else(|| Decline::new("the command is empty"))?;
        let (mut options, mut sources) = (Vec::new(), Vec::new());
        read_options(rest, dir, 0, &mut options, &mut sources)?;
        let last = |name: &str| {
            options
                .iter()
                .rfind(|option| option.name == name)
                .and_then(|option| option.value.clone())
        };
        if options.iter().filter(|option| MODES.contains(&option.name.as_str())).count() != 1 {
            return Err(Decline::new("the command is not one compile"));
        }
        let [source] = <[String; 1]>::try_from(sources)
            .map_err(|_| Decline::new("the command has not exactly one source"))?;
        if !last("-x").map_or(source.ends_with(".cu"), |language| language == "cu") {
            return Err(Decline::new("the source is not CUDA"));
        }
        let output = last("-o").filter(|path| path != "-" && !path.starts_with("/dev/"));
        let output = output.ok_or_else(|| Decline::new("the command names no output file"))?;
        Ok(Self { program: program.clone(), options, source, output })
    }

    /// The source, as the command names it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The output, as the command names it.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// The host compiler that the command names.
    pub fn host_compiler(&self) -> Option<&str> {
        self.value("-ccbin")
    }

    /// The command with its options files spelled out.
    pub fn args(&self) -> Vec<String> {
        self.command(&[], &[])
    }

    /// The arguments that shape how a C++ front end reads the source, in GCC's spelling.
    pub fn host_args(&self) -> Vec<String> {
        let forwards = self.options.iter().any(|option| option.name.contains("-forward-unknown-"));
        let mut args = Vec::new();
        for Opt { name, value, spelled } in &self.options {
            let values = split_list(value.as_deref().unwrap_or_default());
            match name.as_str() {
                "-D" | "-U" => args.extend(values.iter().map(|value| format!("{name}{value}"))),
                "-I" => args.extend(values.iter().map(|dir| format!("-I{}", dir.replace('"', "")))),
                "-isystem" | "-include" => args
                    .extend(values.iter().flat_map(|path| [name.clone(), path.replace('"', "")])),
                "-std" => args.extend(values.iter().map(|value| format!("-std={value}"))),
                "-Xcompiler" => args.extend(shlex::split(&values.join(" ")).unwrap_or_default()),
                "--expt-relaxed-constexpr" | "-expt-relaxed-constexpr" => {
                    args.push("-D__CUDACC_RELAXED_CONSTEXPR__".to_owned())
                }
                "--extended-lambda" | "--expt-extended-lambda" => {
                    args.push("-D__CUDACC_EXTENDED_LAMBDA__".to_owned())
                }
                "-rdc" if values == ["true"] => args.push("-fgpu-rdc".to_owned()),
                _ if forwards
                    && value.is_none()
                    && !SWITCHES.iter().any(|(known, _)| known == name) =>
                {
                    args.extend_from_slice(spelled)
                }
                _ => {}
            }
        }
        args
    }

    /// The command that prints the phases, with their files in the directory `work`.
    pub fn dry_run(&self, work: &str) -> Result<Vec<String>, Decline> {
        if let Some(option) =
            self.options.iter().find(|option| NOT_SPLIT.contains(&option.name.as_str()))
        {
            return Err(Decline::new(format!("the command has `{}`", option.spelled[0])));
        }
        if work.contains([',', '$', '`', '"', '\\']) {
            return Err(Decline::new(format!("nvcc cannot keep files in `{work}`")));
        }
        Ok(self.command(&OWN, &["--dryrun", "--keep", "--keep-dir", work]))
    }

    /// The command that does the whole compile inside `work`, and keeps every file there.
    pub fn keeping(&self, work: &str) -> Vec<String> {
        let name = self.output.rsplit('/').next().unwrap_or_default();
        self.command(
            &[&OWN[..], &["-o"]].concat(),
            &["--keep", "--keep-dir", work, "-o", &format!("{work}/{name}")],
        )
    }

    /// The path and the text of the dependency file that the command asks for.
    ///
    /// `files` are all that the compile read, the source first. `-MMD` gets system headers too.
    pub fn depfile(&self, files: &[String]) -> Option<(String, String)> {
        if !self.has("-MD") && !self.has("-MMD") {
            return None;
        }
        let beside = || Path::new(&self.output).with_extension("d").to_string_lossy().into_owned();
        let escaped: Vec<String> = files.iter().map(|file| file.replace(' ', "\\ ")).collect();
        let mut text = format!(
            "{} : {}\n",
            self.value("-MT").unwrap_or(&self.output),
            escaped.join(" \\\n    ")
        );
        if self.has("-MP") {
            text.extend(escaped.iter().skip(1).map(|file| format!("\n{file}:\n")));
        }
        Some((self.value("-MF").map_or_else(beside, str::to_owned), text))
    }

    fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.name == name)
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.options.iter().rfind(|option| option.name == name)?.value.as_deref()
    }

    fn command(&self, without: &[&str], with: &[&str]) -> Vec<String> {
        let kept = self.options.iter().filter(|option| !without.contains(&option.name.as_str()));
        let spelled = kept.flat_map(|option| &option.spelled);
        let all =
            [&self.program].into_iter().chain(spelled).chain([&self.source]).map(String::as_str);
        all.chain(with.iter().copied()).map(str::to_owned).collect()
    }
}

fn read_options(
    args: &[String],
    dir: &Path,
    depth: usize,
    options: &mut Vec<Opt>,
    sources: &mut Vec<String>,
) -> Result<(), Decline> {
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if !arg.starts_with('-') {
            sources.push(arg.clone());
            continue;
        }
        let (head, joined) =
            arg.split_once('=').map_or((arg.as_str(), None), |(head, value)| (head, Some(value)));
        let short = |table: &[(&'static str, &str)]| {
            table.iter().find(|(short, long)| head == *short || head == *long).map(|pair| pair.0)
        };
        let glued = ["-I", "-D", "-U"].into_iter().chain(
            arg[1..].strip_prefix('t').filter(|count| count.parse::<u32>().is_ok()).map(|_| "-t"),
        );
        let mut spelled = vec![arg.clone()];
        let (name, value) = match (short(&WITH_VALUE), joined) {
            (Some(name), Some(value)) => (name, Some(value.to_owned())),
            (Some(name), None) => {
                let value =
                    args.next().ok_or_else(|| Decline::new(format!("`{arg}` has no value")))?;
                spelled.push(value.clone());
                (name, Some(value.clone()))
            }
            (None, _) => match glued.into_iter().find(|prefix| arg.starts_with(prefix)) {
                Some(prefix) => (prefix, Some(arg[prefix.len()..].to_owned())),
                None => (short(&SWITCHES).unwrap_or(head), None),
            },
        };
        match (name, value) {
            ("-optf", Some(files)) => {
                for file in split_list(&files) {
                    read_options(
                        &options_file(&dir.join(file), depth)?,
                        dir,
                        depth + 1,
                        options,
                        sources,
                    )?;
                }
            }
            (_, value) => options.push(Opt { name: name.to_owned(), value, spelled }),
        }
    }
    Ok(())
}

/// The arguments in an options file. Only double quotes are understood, which is all that CMake
/// and cubuild write; nvcc's rules for the rest are its own.
fn options_file(path: &Path, depth: usize) -> Result<Vec<String>, Decline> {
    let unsure =
        || Decline::new(format!("the options file `{}` is not understood", path.display()));
    let text = std::fs::read_to_string(path).map_err(|_| unsure())?;
    let quoted_comma = text.split('"').skip(1).step_by(2).any(|quoted| quoted.contains(','));
    if depth > 8 || quoted_comma || text.contains(['\\', '\'', '$', '`', '#']) {
        return Err(unsure());
    }
    shlex::split(&text).ok_or_else(unsure)
}

/// The elements of an option's value, without nvcc's escapes.
fn split_list(value: &str) -> Vec<String> {
    let (mut elements, mut element, mut quoted) = (Vec::new(), String::new(), false);
    let mut chars = value.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => element.extend(chars.next()),
            ',' if !quoted => elements.push(std::mem::take(&mut element)),
            _ => {
                quoted ^= c == '"';
                element.push(c);
            }
        }
    }
    elements.extend((!element.is_empty()).then_some(element));
    elements
}
