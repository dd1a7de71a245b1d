//! An nvcc command that compiles one source, and the commands that are derived from it.

use std::path::Path;

use cuda_arch::Arch;
use cuda_arch::escape::{self, Shell};
use cuda_arch::nvcc::{self, Argument, Artifact, Handling, Value};

use crate::Decline;

/// Options files may name others, but not deeper than this.
const DEEPEST_OPTIONS_FILE: usize = 8;

/// An nvcc command that compiles one CUDA source to one output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation {
    program: String,
    /// Every option but the output, with those of options files in their places.
    options: Vec<Argument>,
    source: String,
    output: String,
    artifact: Artifact,
}

impl Invocation {
    /// Reads `args`, which start with nvcc. `read` gives the text of an options file that they name.
    pub fn parse(
        args: &[String],
        read: &mut dyn FnMut(&str) -> Option<String>,
    ) -> Result<Self, Decline> {
        let (program, rest) =
            args.split_first().ok_or_else(|| Decline::new("the command is empty"))?;
        let mut options = flatten(rest, read, 0)?;
        let sources: Vec<Argument> = options.extract_if(.., |word| word.is_file()).collect();
        let output = options.extract_if(.., |option| option.name() == "-o").last();

        let mut artifacts = options.iter().filter_map(|option| match option.handling() {
            Handling::Makes(artifact) => Some(artifact),
            _ => None,
        });
        let artifact = artifacts
            .next()
            .filter(|first| *first != Artifact::Other && artifacts.all(|other| other == *first))
            .ok_or_else(|| Decline::new("the command is not one compile"))?;
        let [source] = &sources[..] else {
            return Err(Decline::new("the command has not exactly one source"));
        };
        let output = output
            .and_then(|option| option.value)
            .filter(|path| path != "-" && !path.starts_with("/dev/"))
            .ok_or_else(|| Decline::new("the command names no output file"))?;
        let (program, source) = (program.clone(), source.name().to_owned());
        let invocation = Self { program, options, source, output, artifact };
        if !invocation.value("-x").map_or(invocation.source.ends_with(".cu"), |name| name == "cu") {
            return Err(Decline::new("the source is not CUDA"));
        }
        Ok(invocation)
    }

    /// The source, as the command names it.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The output, as the command names it.
    pub fn output(&self) -> &str {
        &self.output
    }

    /// What the output is.
    pub fn artifact(&self) -> Artifact {
        self.artifact
    }

    /// Whether its device code is relocatable, and so goes through a device link.
    pub fn is_separable(&self) -> bool {
        ["-dc", "-ewp", "-dlto", "-lto"].iter().any(|name| self.has(name))
            || self.value("-rdc").is_some_and(|value| value != "false")
    }

    /// Whether nvcc chooses its architectures by the GPUs of this machine.
    pub fn is_native(&self) -> bool {
        self.value("-arch") == Some("native")
    }

    /// The same compile with machine code for these architectures, in place of `-arch`.
    #[must_use]
    pub fn with_machine_code(&self, architectures: impl IntoIterator<Item = Arch>) -> Self {
        let option = |arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}");
        let mut options = self.options.clone();
        options.retain(|option| option.name() != "-arch");
        options.extend(nvcc::parse(&architectures.into_iter().map(option).collect::<Vec<_>>()));
        Self { options, ..self.clone() }
    }

    /// The same compile with another output.
    #[must_use]
    pub fn with_output(&self, output: &str) -> Self {
        Self { output: output.to_owned(), ..self.clone() }
    }

    /// The command with its options files spelled out, and without the options that change no
    /// output, such as those for a dependency file. `more` are added at its end.
    pub fn args(&self, more: &[&str]) -> Vec<String> {
        let options = self.keyed_options().flat_map(|option| &option.spelled).map(String::as_str);
        let files = [self.source.as_str(), "-o", &self.output];
        let all = [self.program.as_str()].into_iter().chain(options).chain(files);
        all.chain(more.iter().copied()).map(str::to_owned).collect()
    }

    /// The command for a cache key. Each path is a word of its own, however it was quoted, since
    /// its quoting may depend on where the checkout lies. Two commands that differ stay different.
    pub fn words_for_key(&self) -> Vec<String> {
        let mut words = vec![self.program.clone()];
        for option in self.keyed_options() {
            let is_path = option.option.is_some_and(|known| known.value == Value::Paths);
            match (&option.value, lone_host_flag(option)) {
                (_, Some(flag)) => words.extend(["<host flag>".to_owned(), flag]),
                (Some(path), _) if is_path => {
                    words.extend([option.name(), path].map(str::to_owned))
                }
                _ => words.extend_from_slice(&option.spelled),
            }
        }
        words.push(self.source.clone());
        words
    }

    /// The arguments that shape how a C++ front end reads the source, in GCC's spelling.
    pub fn host_args(&self) -> Vec<String> {
        in_host_spelling(&self.options)
    }

    /// The command that prints the phases, with their files in the directory `work`.
    pub fn dry_run(&self, work: &str) -> Result<Vec<String>, Decline> {
        let whole = self.options.iter().find(|option| option.handling() == Handling::RunsWhole);
        if let Some(option) = whole {
            return Err(Decline::new(format!("the command has `{}`", option.spelled[0])));
        }
        if work.contains([',', '$', '`', '"', '\\']) {
            return Err(Decline::new(format!("nvcc cannot keep files in `{work}`")));
        }
        Ok(self.args(&["--dryrun", "--keep", "--keep-dir", work]))
    }

    /// The first option, or flag in a variable of `env`, that rules out the front ends' shortcuts.
    pub(crate) fn unknown_front_end_flag(
        &self,
        env: &[(String, Option<String>)],
    ) -> Option<String> {
        crate::front_end_flags::unknown(&self.options, env)
    }

    fn has(&self, name: &str) -> bool {
        self.options.iter().any(|option| option.name() == name)
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.options.iter().rfind(|option| option.name() == name)?.value.as_deref()
    }

    fn keyed_options(&self) -> impl Iterator<Item = &Argument> {
        self.options.iter().filter(|option| option.handling() != Handling::Replaced)
    }
}

/// The arguments of any nvcc command that shape how a C++ front end reads its source, in GCC's
/// spelling. An options file that cannot be read in `dir` is passed over.
pub fn host_args(words: &[String], dir: &Path) -> Vec<String> {
    let mut read = |file: &str| std::fs::read_to_string(dir.join(file)).ok();
    in_host_spelling(&flatten(words, &mut read, 0).unwrap_or_else(|_| nvcc::parse(words)))
}

/// The flags that nvcc hands to the host compiler for a C or C++ source, as far as they are known.
pub fn flags_for_host_source(words: &[String]) -> Vec<String> {
    let options = nvcc::parse(words);
    let debug = options.iter().any(|option| ["-g", "-G"].contains(&option.name()));
    in_host_spelling(&options).into_iter().chain(debug.then(|| "-g".to_owned())).collect()
}

fn in_host_spelling(options: &[Argument]) -> Vec<String> {
    let forwards = options.iter().any(|option| option.name().contains("-forward-unknown-"));
    let mut args = Vec::new();
    for option in options {
        let (name, values) = (option.name(), option.elements());
        let paths = values.iter().map(|path| path.replace('"', ""));
        match name {
            "-D" | "-U" => args.extend(values.iter().map(|value| format!("{name}{value}"))),
            "-I" => args.extend(paths.map(|dir| format!("-I{dir}"))),
            "-isystem" | "-include" => args.extend(paths.flat_map(|path| [name.into(), path])),
            "-std" => args.extend(values.iter().map(|value| format!("-std={value}"))),
            "-Xcompiler" => args.extend(shlex::split(&values.join(" ")).unwrap_or_default()),
            "-expt-relaxed-constexpr" => args.push("-D__CUDACC_RELAXED_CONSTEXPR__".to_owned()),
            "-extended-lambda" | "-expt-extended-lambda" => {
                args.push("-D__CUDACC_EXTENDED_LAMBDA__".to_owned());
            }
            "-rdc" if values == ["true"] => args.push("-fgpu-rdc".to_owned()),
            "-dc" => args.push("-fgpu-rdc".to_owned()),
            _ if forwards && option.option.is_none() => args.push(name.to_owned()),
            _ => {}
        }
    }
    args
}

/// The flag that `option` hands to the host compiler, if it is spelled just as cubuild would.
fn lone_host_flag(option: &Argument) -> Option<String> {
    if option.name() != "-Xcompiler" {
        return None;
    }
    let [flag] = <[String; 1]>::try_from(shlex::split(&option.elements().join(" "))?).ok()?;
    (escape::host_flag(&flag, Shell::Posix).ok()? == option.spelled[0]).then_some(flag)
}

/// The arguments in `words`, with those of each options file in its place.
pub(crate) fn flatten(
    words: &[String],
    read: &mut dyn FnMut(&str) -> Option<String>,
    depth: usize,
) -> Result<Vec<Argument>, Decline> {
    let mut flat = Vec::new();
    for argument in nvcc::parse(words) {
        let needs_value = argument.option.is_some_and(|option| option.value != Value::None);
        if needs_value && argument.value.is_none() {
            return Err(Decline::new(format!("`{}` has no value", argument.spelled[0])));
        }
        if argument.name() != "-optf" {
            flat.push(argument);
            continue;
        }
        for file in argument.elements() {
            let unsure = || Decline::new(format!("the options file `{file}` is not understood"));
            let text = read(&file).filter(|_| depth < DEEPEST_OPTIONS_FILE).ok_or_else(unsure)?;
            flat.extend(flatten(
                &words_of_options_file(&text).ok_or_else(unsure)?,
                read,
                depth + 1,
            )?);
        }
    }
    Ok(flat)
}

/// The words of an options file. Double quotes hold blanks together, and a backslash escapes the next
/// character, also within quotes. What nvcc 13.0 makes of an escaped quote follows no such rule.
fn words_of_options_file(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.push(chars.next().filter(|next| !['"', '\n', '\r'].contains(next))?),
            '"' if !is_quoted && word.is_empty() && chars.as_str().starts_with('"') => return None,
            '"' => is_quoted = !is_quoted,
            _ if c.is_ascii_whitespace() && !is_quoted => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    (!is_quoted).then_some(words)
}

#[cfg(test)]
mod tests {
    use super::Invocation;

    fn parse(line: &str) -> Result<Invocation, String> {
        let mut read = |file: &str| match file {
            "outer" => Some("-DA=1 --options-file inner".to_owned()),
            "inner" => Some("\"-Imy dir\"".to_owned()),
            "endless" => Some("-optf endless".to_owned()),
            _ => None,
        };
        Invocation::parse(&shlex::split(line).unwrap(), &mut read).map_err(|why| why.to_string())
    }

    #[test]
    fn options_files_are_spelled_out_and_replaced_options_dropped() {
        let invocation = parse("nvcc -optf outer -MD -t4 -dc -c --compress-mode size k.cu -o k.o");
        let expected = "nvcc|-DA=1|-Imy dir|-dc|-c|--compress-mode|size|k.cu|-o|k.o";
        assert_eq!(invocation.unwrap().args(&[]).join("|"), expected);
    }

    #[test]
    fn an_options_file_is_split_by_nvccs_rules() {
        let words = |text: &str| super::words_of_options_file(text).map(|words| words.join("|"));
        let text =
            "\"-gencode=arch=compute_80,code=[sm_80]\"\r\n-I\"a b\"c -Id\\ e\t-DA='$#' -DB=1\\\\,2";
        let expected = "-gencode=arch=compute_80,code=[sm_80]|-Ia bc|-Id e|-DA='$#'|-DB=1\\,2";
        assert_eq!(words(text).unwrap(), expected);
        assert_eq!(["-DA=\\\"x\\\"", "-I\"open", "-I \"\""].map(words), [None, None, None]);
    }

    #[test]
    fn anything_but_one_compile_is_declined() {
        for (line, reason) in [
            ("nvcc -c -ptx k.cu -o k", "not one compile"),
            ("nvcc -c -E k.cu -o k", "not one compile"),
            ("nvcc -c --unknown value k.cu -o k", "not exactly one source"),
            ("nvcc -c k.cpp -o k", "not CUDA"),
            ("nvcc -c k.cu -o", "has no value"),
            ("nvcc -c k.cu -o k -optf endless", "is not understood"),
        ] {
            assert!(parse(line).unwrap_err().contains(reason), "{line}");
        }
    }

    #[test]
    fn a_key_has_paths_as_words_of_their_own() {
        let invocation =
            parse(r#"nvcc -I/a "-Xcompiler='-I/b c'" -Xcompiler=-g,-O -c k.cu -o k.o"#);
        let expected = "nvcc|-I|/a|<host flag>|-I/b c|-Xcompiler=-g,-O|-c|k.cu";
        assert_eq!(invocation.unwrap().words_for_key().join("|"), expected);
    }
}
