//! A compiler's command as any build system may write it, divided into one compile for each source.
//!
//! That is what the driver itself does: it compiles each source alone, with all of the options, and
//! then links the objects. The link stays with the driver, which gets objects in place of the sources.

mod host;
mod nvcc;
mod role;
#[cfg(test)]
mod tests;

use std::path::Path;

use cuda_model::Language;
use nvcc_phases::{Depfile, DepfileOption, Driver, flags_for_host_source, unknown_host_flag};

use self::role::{Argument, Role};

/// How the paths start that lead to the open files of whichever process uses them.
const STREAMS: [&str; 3] = ["/dev/std", "/dev/fd/", "/proc/self/"];

/// A command that compiles at least one source.
#[derive(Debug)]
pub(crate) struct CommandLine {
    /// The compiles, in the order of their sources.
    pub(crate) compiles: Vec<SourceCompile>,
    /// What follows them, unless the command only compiles.
    pub(crate) link: Option<Link>,
}

/// The compile of one source.
#[derive(Debug)]
pub(crate) struct SourceCompile {
    /// The program, its options and the source, without an output or a dependency file.
    pub(crate) args: Vec<String>,
    /// The source, as the command names it.
    pub(crate) source: String,
    pub(crate) language: Language,
    /// The file to write.
    pub(crate) output: String,
    /// The dependency file that the command asks for.
    pub(crate) depfile: Option<Depfile>,
}

/// The end of a command that makes a program or a library.
#[derive(Debug)]
pub(crate) struct Link {
    /// The command with objects in place of its sources.
    pub(crate) args: Vec<String>,
    /// The file that it writes.
    pub(crate) output: String,
    /// The directory of those objects, which is not needed afterwards.
    pub(crate) objects_dir: String,
}

impl CommandLine {
    /// Reads `args`, which start with the program. `read` gives the text of a file of more options.
    ///
    /// The error says why the command must run as it is.
    pub(crate) fn parse(
        driver: Driver,
        args: &[String],
        read: &mut dyn FnMut(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let (program, rest) = args.split_first().ok_or("the command is empty")?;
        let arguments = match driver {
            Driver::Nvcc => nvcc::arguments(rest, read)?,
            Driver::Gcc | Driver::Clang => host::arguments(driver, rest, read)?,
        };
        let whole = Whole { driver, program, arguments };
        if whole.sources().next().is_none() {
            return Err("it compiles nothing".into());
        }
        whole.check_words()?;
        let mut endings = whole.roles().filter_map(|role| match role {
            Role::StopsAt(extension) => Some(*extension),
            _ => None,
        });
        let line = match endings.next() {
            Some(first) if endings.all(|other| other == first) => whole.without_link(first),
            Some(_) => Err("it asks for two kinds of output".into()),
            None => whole.with_link(),
        }?;
        for (number, compile) in line.compiles.iter().enumerate() {
            if line.compiles[..number].iter().any(|earlier| earlier.output == compile.output) {
                return Err("two of its sources have the same output".into());
            }
        }
        Ok(line)
    }
}

/// A command whose arguments have their roles.
struct Whole<'a> {
    driver: Driver,
    program: &'a String,
    arguments: Vec<Argument>,
}

impl Whole<'_> {
    fn roles(&self) -> impl DoubleEndedIterator<Item = &Role> {
        self.arguments.iter().map(|argument| &argument.role)
    }

    /// Refuses options that would mean something else in a compile that the engine runs.
    fn check_words(&self) -> Result<(), String> {
        for Argument { words, role } in &self.arguments {
            let is_handed_on = ["-Wp,", "-Xcompiler", "--compiler-options"]
                .iter()
                .any(|option| words[0].starts_with(option));
            let mut parts = words.iter().flat_map(|word| word.split([',', ' ', '=', '"', '\'']));
            if is_handed_on && parts.any(|part| part.starts_with("-M")) {
                return Err("it has its preprocessor write a dependency file".into());
            }
            let names_stream = |word: &String| STREAMS.iter().any(|path| word.contains(path));
            if *role != Role::ForLink && words.iter().any(names_stream) {
                return Err("it names one of its own streams".into());
            }
        }
        Ok(())
    }

    /// Each source, with its place among the arguments.
    fn sources(&self) -> impl Iterator<Item = (usize, &str, Language)> {
        self.arguments.iter().enumerate().filter_map(|(place, argument)| match argument.role {
            Role::Source(language) => Some((place, argument.words[0].as_str(), language)),
            _ => None,
        })
    }

    /// The words of the options that every compile gets.
    fn options(&self) -> Vec<String> {
        let options = self.arguments.iter().filter(|argument| argument.role == Role::Option);
        options.flat_map(|argument| argument.words.iter().cloned()).collect()
    }

    fn output(&self) -> Result<Option<&str>, String> {
        let output = self.roles().rev().find_map(|role| match role {
            Role::Output(path) => Some(path.as_str()),
            _ => None,
        });
        match output {
            Some(path) if ["", "-"].contains(&path) || path.starts_with("/dev/") => {
                Err("its output is no file".into())
            }
            _ => Ok(output),
        }
    }

    fn output_dir(&self) -> Option<&str> {
        self.roles().rev().find_map(|role| match role {
            Role::OutputDir(dir) => Some(dir.as_str()),
            _ => None,
        })
    }

    fn depfile_requests(&self) -> Vec<&DepfileOption> {
        let requests = self.roles().filter_map(|role| match role {
            Role::Depfile(request) => Some(request),
            _ => None,
        });
        requests.collect()
    }

    fn without_link(&self, extension: &str) -> Result<CommandLine, String> {
        let (output, requests) = (self.output()?, self.depfile_requests());
        if self.roles().any(|role| *role == Role::OtherFile) {
            return Err("it has an input that is no C, C++ or CUDA source".into());
        }
        let names_one_file = output.is_some() || requests.iter().any(|option| names_a_file(option));
        if names_one_file && self.sources().nth(1).is_some() {
            return Err("it names one output for several sources".into());
        }
        // nvcc puts that directory into the rule's target too.
        if self.output_dir().is_some() && !requests.is_empty() {
            return Err("it has both an output directory and a dependency file".into());
        }
        let dir = self.output_dir().map_or(String::new(), |dir| format!("{dir}/"));
        let compile = |(place, source, language): (usize, &str, Language)| {
            if language != Language::Cuda && extension != "o" {
                return Err("it asks for device code of a source that is not CUDA".into());
            }
            let output = output.map_or(format!("{dir}{}.{extension}", stem(source)), str::to_owned);
            Ok(SourceCompile {
                args: self.compile_args(place, false),
                source: source.to_owned(),
                language,
                depfile: Depfile::new(self.driver, &requests, &output)
                    .map_err(|why| why.to_string())?,
                output,
            })
        };
        Ok(CommandLine {
            compiles: self.sources().map(compile).collect::<Result<_, String>>()?,
            link: None,
        })
    }

    fn with_link(&self) -> Result<CommandLine, String> {
        if !self.depfile_requests().is_empty() || self.output_dir().is_some() {
            return Err("it links, and has a dependency file or an output directory".into());
        }
        // The driver would name any further files after the program, and not after each object.
        let for_host = match self.driver {
            Driver::Nvcc => flags_for_host_source(&self.options()),
            Driver::Gcc | Driver::Clang => self.options(),
        };
        if let Some(flag) = unknown_host_flag(&for_host)
            .or(for_host.iter().map(String::as_str).find(|flag| *flag == "-gsplit-dwarf"))
        {
            return Err(format!("it links, and has `{flag}`"));
        }
        let output = self.output()?.unwrap_or("a.out").to_owned();
        let start = if output.starts_with(['-', '@']) { "./" } else { "" };
        let objects_dir = format!("{start}{output}.cubuild-objects");
        let (mut compiles, mut args) = (Vec::new(), self.start(true));
        for (place, Argument { words, role }) in self.arguments.iter().enumerate() {
            match role {
                Role::Source(language) => {
                    let object = format!("{objects_dir}/{}-{}.o", compiles.len(), stem(&words[0]));
                    args.push(object.clone());
                    compiles.push(SourceCompile {
                        args: self.compile_args(place, true),
                        source: words[0].clone(),
                        language: *language,
                        output: object,
                        depfile: None,
                    });
                }
                Role::Language => {}
                _ => args.extend_from_slice(words),
            }
        }
        Ok(CommandLine { compiles, link: Some(Link { args, output, objects_dir }) })
    }

    /// The command that compiles just the source at `place`.
    fn compile_args(&self, place: usize, links: bool) -> Vec<String> {
        // nvcc's last `-x` holds for all files, and that of the other drivers for those behind it.
        let reach = if self.driver == Driver::Nvcc { self.arguments.len() } else { place };
        let language =
            self.arguments[..reach].iter().rfind(|argument| argument.role == Role::Language);
        let is_kept = |argument: &&Argument| match argument.role {
            Role::Option | Role::StopsAt(_) => true,
            Role::ForLink => !links,
            _ => false,
        };
        let kept = self.arguments.iter().filter(is_kept).chain(language);
        let mut args = self.start(links);
        args.extend(kept.flat_map(|argument| argument.words.iter().cloned()));
        args.extend(links.then(|| "-c".to_owned()));
        args.extend_from_slice(&self.arguments[place].words);
        args
    }

    /// clang warns of the options that one half of a divided command has no use for.
    fn start(&self, links: bool) -> Vec<String> {
        let quiet =
            (links && self.driver == Driver::Clang).then(|| "-Qunused-arguments".to_owned());
        [self.program.clone()].into_iter().chain(quiet).collect()
    }
}

fn names_a_file(option: &DepfileOption) -> bool {
    !matches!(option, DepfileOption::Write | DepfileOption::WriteOwn | DepfileOption::EmptyRules)
}

/// A file's name without its last extension.
fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or(path)
}
