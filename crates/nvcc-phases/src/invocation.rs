//! An nvcc command that compiles one source, and the commands that are derived from it.

use std::path::Path;

use cuda_arch::Arch;
use cuda_arch::escape::{self, Shell};
use cuda_arch::nvcc::{self, Argument, Arguments, Artifact, Handling, Value};

use crate::decline::Decline;

/// An nvcc command that compiles one CUDA source to one output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Invocation {
    program: String,
    /// Every option but the output, with those of options files in their places.
    options: Arguments,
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
        let mut options = Arguments::exact(rest, read)?.to_vec();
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
        let options = Arguments::from(options);
        if !options.value("-x").map_or(source.ends_with(".cu"), |name| name == "cu") {
            return Err(Decline::new("the source is not CUDA"));
        }
        Ok(Self { program, options, source, output, artifact })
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
        ["-dc", "-ewp", "-dlto", "-lto"].iter().any(|name| self.options.has(name))
            || self.options.value("-rdc").is_some_and(|value| value != "false")
    }

    /// Whether nvcc chooses its architectures by the GPUs of this machine.
    pub fn is_native(&self) -> bool {
        self.options.value("-arch") == Some("native")
    }

    /// The same compile with machine code for these architectures, in place of `-arch`.
    #[must_use]
    pub fn with_machine_code(&self, architectures: impl IntoIterator<Item = Arch>) -> Self {
        let option = |arch| format!("-gencode=arch=compute_{arch},code=sm_{arch}");
        let mut options = self.options.to_vec();
        options.retain(|option| option.name() != "-arch");
        options.extend(nvcc::parse(&architectures.into_iter().map(option).collect::<Vec<_>>()));
        Self { options: options.into(), ..self.clone() }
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
        self.options.for_parser()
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

    fn keyed_options(&self) -> impl Iterator<Item = &Argument> {
        self.options.iter().filter(|option| option.handling() != Handling::Replaced)
    }
}

/// The arguments of any nvcc command that shape how a C++ front end reads its source, in GCC's
/// spelling. An options file that cannot be read in `dir` is passed over.
pub fn host_args(words: &[String], dir: &Path) -> Vec<String> {
    let mut read = |file: &str| std::fs::read_to_string(dir.join(file)).ok();
    Arguments::exact(words, &mut read).unwrap_or_else(|_| nvcc::parse(words).into()).for_parser()
}

/// The flags that nvcc hands to the host compiler for a C or C++ source, as far as they are known.
pub fn flags_for_host_source(words: &[String]) -> Vec<String> {
    let options = Arguments::from(nvcc::parse(words));
    let debug = options.has("-g") || options.has("-G");
    options.for_parser().into_iter().chain(debug.then(|| "-g".to_owned())).collect()
}

/// The flag that `option` hands to the host compiler, if it is spelled just as cubuild would.
fn lone_host_flag(option: &Argument) -> Option<String> {
    if option.name() != "-Xcompiler" {
        return None;
    }
    let [flag] = <[String; 1]>::try_from(option.shell_words()).ok()?;
    (escape::host_flag(&flag, Shell::Posix).ok()? == option.spelled[0]).then_some(flag)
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
