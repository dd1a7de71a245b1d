//! A compiler's command as any build system may write it, divided into one compile for each source.
//!
//! That is what the driver itself does: it compiles each source alone, with all of the options, and
//! then links the objects. The link stays with the driver, which gets objects in place of the sources.

mod depfile;
mod driver;
mod host;
mod nvcc;
mod role;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use self::depfile::Depfile;
pub use self::driver::Driver;
pub use self::role::SourceKind;
use self::role::{Argument, Role};
use crate::decline::Decline;
use crate::host_flags::unknown_host_flag;
use crate::invocation::flags_for_host_source;

/// How the paths start that lead to the open files of whichever process uses them.
const STREAMS: [&str; 3] = ["/dev/std", "/dev/fd/", "/proc/self/"];

/// A command that compiles at least one source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandLine {
    /// The compiles, in the order of their sources.
    pub compiles: Vec<SourceCompile>,
    /// What follows them, unless the command only compiles.
    pub link: Option<Link>,
}

/// The compile of one source.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceCompile {
    /// The program, its options and the source, without an output or a dependency file.
    pub args: Vec<String>,
    /// The source, as the command names it.
    pub source: String,
    /// Its language.
    pub kind: SourceKind,
    /// The file to write.
    pub output: String,
    /// The dependency file that the command asks for.
    pub depfile: Option<Depfile>,
}

/// The end of a command that makes a program or a library.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// The command with objects in place of its sources.
    pub args: Vec<String>,
    /// The file that it writes.
    pub output: String,
    /// The directory of those objects, which is not needed afterwards.
    pub objects_dir: String,
}

impl CommandLine {
    /// Reads `args`, which start with the program. `read` gives the text of a file of more options.
    pub fn parse(
        driver: Driver,
        args: &[String],
        read: &mut dyn FnMut(&str) -> Option<String>,
    ) -> Result<Self, Decline> {
        let (program, rest) =
            args.split_first().ok_or_else(|| Decline::new("the command is empty"))?;
        let arguments = match driver {
            Driver::Nvcc => nvcc::arguments(rest, read)?,
            Driver::Gcc | Driver::Clang => host::arguments(driver, rest, read)?,
        };
        let whole = Whole { driver, program, arguments };
        if whole.sources().next().is_none() {
            return Err(Decline::new("it compiles nothing"));
        }
        whole.check_words()?;
        let mut endings = whole.roles().filter_map(|role| match role {
            Role::StopsAt(extension) => Some(*extension),
            _ => None,
        });
        let line = match endings.next() {
            Some(first) if endings.all(|other| other == first) => whole.without_link(first),
            Some(_) => Err(Decline::new("it asks for two kinds of output")),
            None => whole.with_link(),
        }?;
        for (number, compile) in line.compiles.iter().enumerate() {
            if line.compiles[..number].iter().any(|earlier| earlier.output == compile.output) {
                return Err(Decline::new("two of its sources have the same output"));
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
    fn check_words(&self) -> Result<(), Decline> {
        for Argument { words, role } in &self.arguments {
            let is_handed_on = ["-Wp,", "-Xcompiler", "--compiler-options"]
                .iter()
                .any(|option| words[0].starts_with(option));
            let mut parts = words.iter().flat_map(|word| word.split([',', ' ', '=', '"', '\'']));
            if is_handed_on && parts.any(|part| part.starts_with("-M")) {
                return Err(Decline::new("it has its preprocessor write a dependency file"));
            }
            let names_stream = |word: &String| STREAMS.iter().any(|path| word.contains(path));
            if *role != Role::ForLink && words.iter().any(names_stream) {
                return Err(Decline::new("it names one of its own streams"));
            }
        }
        Ok(())
    }

    /// Each source, with its place among the arguments.
    fn sources(&self) -> impl Iterator<Item = (usize, &str, SourceKind)> {
        self.arguments.iter().enumerate().filter_map(|(place, argument)| match argument.role {
            Role::Source(kind) => Some((place, argument.words[0].as_str(), kind)),
            _ => None,
        })
    }

    /// The words of the options that every compile gets.
    fn options(&self) -> Vec<String> {
        let options = self.arguments.iter().filter(|argument| argument.role == Role::Option);
        options.flat_map(|argument| argument.words.iter().cloned()).collect()
    }

    fn output(&self) -> Result<Option<&str>, Decline> {
        let output = self.roles().rev().find_map(|role| match role {
            Role::Output(path) => Some(path.as_str()),
            _ => None,
        });
        match output {
            Some(path) if ["", "-"].contains(&path) || path.starts_with("/dev/") => {
                Err(Decline::new("its output is no file"))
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

    fn depfile_requests(&self) -> Vec<&depfile::Request> {
        let requests = self.roles().filter_map(|role| match role {
            Role::Depfile(request) => Some(request),
            _ => None,
        });
        requests.collect()
    }

    fn without_link(&self, extension: &str) -> Result<CommandLine, Decline> {
        let (output, requests) = (self.output()?, self.depfile_requests());
        if self.roles().any(|role| *role == Role::OtherFile) {
            return Err(Decline::new("it has an input that is no C, C++ or CUDA source"));
        }
        let names_one_file = output.is_some() || requests.iter().any(|own| own.names_a_file());
        if names_one_file && self.sources().nth(1).is_some() {
            return Err(Decline::new("it names one output for several sources"));
        }
        // nvcc puts that directory into the rule's target too.
        if self.output_dir().is_some() && !requests.is_empty() {
            return Err(Decline::new("it has both an output directory and a dependency file"));
        }
        let dir = self.output_dir().map_or(String::new(), |dir| format!("{dir}/"));
        let compile = |(place, source, kind): (usize, &str, SourceKind)| {
            if kind != SourceKind::Cuda && extension != "o" {
                return Err(Decline::new("it asks for device code of a source that is not CUDA"));
            }
            let output = output.map_or(format!("{dir}{}.{extension}", stem(source)), str::to_owned);
            Ok(SourceCompile {
                args: self.compile_args(place, false),
                source: source.to_owned(),
                kind,
                depfile: Depfile::new(self.driver, &requests, &output)?,
                output,
            })
        };
        Ok(CommandLine {
            compiles: self.sources().map(compile).collect::<Result<_, _>>()?,
            link: None,
        })
    }

    fn with_link(&self) -> Result<CommandLine, Decline> {
        if !self.depfile_requests().is_empty() || self.output_dir().is_some() {
            return Err(Decline::new("it links, and has a dependency file or an output directory"));
        }
        // The driver would name any further files after the program, and not after each object.
        let for_host = match self.driver {
            Driver::Nvcc => flags_for_host_source(&self.options()),
            Driver::Gcc | Driver::Clang => self.options(),
        };
        if let Some(flag) = unknown_host_flag(&for_host)
            .or(for_host.iter().map(String::as_str).find(|flag| *flag == "-gsplit-dwarf"))
        {
            return Err(Decline::new(format!("it links, and has `{flag}`")));
        }
        let output = self.output()?.unwrap_or("a.out").to_owned();
        let start = if output.starts_with(['-', '@']) { "./" } else { "" };
        let objects_dir = format!("{start}{output}.cubuild-objects");
        let (mut compiles, mut args) = (Vec::new(), self.start(true));
        for (place, Argument { words, role }) in self.arguments.iter().enumerate() {
            match role {
                Role::Source(kind) => {
                    let object = format!("{objects_dir}/{}-{}.o", compiles.len(), stem(&words[0]));
                    args.push(object.clone());
                    compiles.push(SourceCompile {
                        args: self.compile_args(place, true),
                        source: words[0].clone(),
                        kind: *kind,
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
        let language = self.arguments[..reach].iter().rfind(|own| own.role == Role::Language);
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

/// A file's name without its last extension.
fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).unwrap_or(path)
}
