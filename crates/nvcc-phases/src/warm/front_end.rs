//! One run of a front end, as a command with aliases for the names of its files.

use cubuild_os::{Digest, search};

use super::stand_in::{self, ALIAS};
use super::{folders, rest, text};
use crate::cut::Cut;
use crate::decline::Decline;
use crate::markers::replace;
use crate::module_id::ID_LENGTH;
use crate::phases::{Phase, Phases, Tool, value};
use crate::preamble::Preamble;
use crate::preprocessed::Preprocessed;

const PATH_ALIAS: &str = "cubuildalias-path";

/// The length of the placeholder for the main file's name, which the real one must not exceed.
const PLACEHOLDER_LENGTH: usize = 1024;

/// One source's run of a front end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FrontEnd {
    pub(super) tool: Tool,
    /// The command, with aliases.
    pub(super) args: Vec<String>,
    /// The directory in which that command has its files.
    pub(super) run_dir: String,
    /// How the names of its input and its outputs end. The preprocessor has outputs only.
    pub(super) input: String,
    pub(super) outputs: Vec<String>,
    pub(super) module_id: String,
    /// Whether it reads a stand-in for the module id.
    pub(super) has_stand_in: bool,
    pub(super) names: Names,
    /// The path by which the preprocessor's command names the head.
    pub(super) head: String,
    /// The names and the values of the macros that the preprocessor gets only behind the head.
    pub(super) deferred_defines: Vec<(String, String)>,
    pub(super) is_movable: bool,
}

/// What the aliases stand for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Names {
    /// The directory of the intermediate files, and how their names start.
    pub(super) work: String,
    pub(super) stem: String,
    /// The source as the command names it, and as an absolute path.
    pub(super) source: String,
    pub(super) source_path: String,
}

/// A front end's input, divided at a cut.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Divided {
    /// The files to put into the run's directory, each with its name.
    pub files: Vec<(String, Vec<u8>)>,
    /// The file in which the head ends.
    pub pause_file: String,
    /// The offset at which it does. Without one, the head ends before that file is opened.
    pub pause_offset: Option<usize>,
    /// The headers whose code is in the head, where the front end does not read them itself.
    pub headers: Vec<String>,
    preamble: Preamble,
}

impl FrontEnd {
    /// `phase` as a command that has its files in `run_dir`. `env` has the variables that nvcc has read.
    pub fn new(
        phases: &Phases,
        phase: &Phase,
        run_dir: &str,
        env: &[(String, Option<String>)],
    ) -> Result<Self, Decline> {
        let unknown = || Decline::new("its command is not understood");
        if let Some(flag) = phases.unknown_flag(phase.tool) {
            return Err(Decline::new(format!("`{flag}` is not known to be safe for a warm one")));
        }
        let front_end = &phases.devices.first().ok_or_else(unknown)?.cicc;
        let named = |option| value(&front_end.args, option).map(str::to_owned).ok_or_else(unknown);
        let (work, file) = phases.module_id_file.rsplit_once('/').ok_or_else(unknown)?;
        let names = Names {
            work: work.to_owned(),
            stem: file.strip_suffix(".module_id").ok_or_else(unknown)?.to_owned(),
            source: named("--orig_src_file_name")?,
            source_path: named("--orig_src_path_name")?,
        };
        // Each tool would escape these in a way of its own.
        let is_plain = |c: char| c == ' ' || (c.is_ascii_graphic() && !"\"\\?".contains(c));
        if ![work, &names.source, &names.source_path].concat().chars().all(is_plain) {
            return Err(Decline::new("a path has characters that tools escape"));
        }
        if names.source.len() > PLACEHOLDER_LENGTH {
            return Err(Decline::new("the source's path is very long"));
        }
        // These outputs are compressed, or spell paths byte by byte, so no alias could be replaced.
        let hides_names = |arg: &&String| {
            *arg == "-g" || ["-lto", "-olto", "--emit-"].iter().any(|start| arg.starts_with(start))
        };
        if let Some(flag) = phase.args.iter().find(hides_names).filter(|_| phase.tool == Tool::Cicc)
        {
            return Err(Decline::new(format!("it has `{flag}`")));
        }

        let has_stand_in =
            phase.tool == Tool::FrontEnd && phase.args.iter().any(|arg| arg == "--device-c");
        if has_stand_in && phases.module_id.len() != ID_LENGTH {
            return Err(Decline::new("the source is separable, and its name is very long"));
        }

        let private = format!("{work}/{}.", names.stem);
        let ending = |path: &String| path.strip_prefix(&private).map(str::to_owned);
        let mut args = phase.args.clone();
        // PTX alone is written to the compile's own output.
        let main_ending = ending(&phase.outputs[0]).unwrap_or_else(|| "output".to_owned());
        for (arg, option) in args.iter_mut().skip(1).zip(&phase.args) {
            let beside = arg.strip_prefix(&names.stem).filter(|rest| rest.starts_with('.'));
            *arg = match (option.as_str(), ending(arg), beside) {
                (_, Some(ending), _) => format!("{run_dir}/{ALIAS}.{ending}"),
                _ if *arg == phase.outputs[0] => format!("{run_dir}/{ALIAS}.{main_ending}"),
                ("--orig_src_file_name", ..) => names.source_alias().to_owned(),
                ("--orig_src_path_name", ..) => PATH_ALIAS.to_owned(),
                ("--stub_file_name" | "--include_file_name", _, Some(rest)) => {
                    format!("{ALIAS}{rest}")
                }
                _ if *arg == names.source => rest::beside(&names.source, rest::HEAD),
                _ => continue,
            };
        }
        let others = phase.outputs[1..].iter().map(ending);
        Ok(Self {
            tool: phase.tool,
            args,
            run_dir: run_dir.to_owned(),
            input: phase.inputs.first().and_then(ending).unwrap_or_default(),
            module_id: phases.module_id.clone(),
            has_stand_in,
            head: rest::beside(&names.source, rest::HEAD),
            deferred_defines: Vec::new(),
            is_movable: folders::is_movable(phases, phase, &names.source, env),
            outputs: [Some(main_ending)]
                .into_iter()
                .chain(others)
                .collect::<Option<_>>()
                .ok_or_else(unknown)?,
            names,
        })
    }

    /// Which front end it is.
    pub fn tool(&self) -> Tool {
        self.tool
    }

    /// The command. It is the same for all sources that have the same flags and directory.
    pub fn args(&self) -> &[String] {
        &self.args
    }

    /// The path of the file that it reads: the source, or preprocessed text.
    pub fn input(&self) -> String {
        match self.tool {
            Tool::Preprocess => self.names.source.clone(),
            _ => self.real_path(&self.input),
        }
    }

    /// The places at which a head of `input` could end, the earliest first.
    pub fn cuts(&self, input: &[u8], is_own: &dyn Fn(&str) -> bool) -> Vec<Cut> {
        match self.tool {
            _ if has_alias(input) => Vec::new(),
            Tool::Preprocess => Preamble::read(input).cuts(),
            _ if !self.is_main_file_of(input) => Vec::new(),
            _ => text::cuts(input, self.names.source_alias(), is_own),
        }
    }

    /// The files that stand for `input`, unless it lacks this cut.
    pub fn divide(&self, input: &[u8], cut: Digest) -> Option<Divided> {
        if self.tool == Tool::Preprocess {
            let preamble = Preamble::read(input).up_to(cut)?;
            let files = rest::files(&preamble, input, &self.names.source, &self.deferred_defines);
            let pause_file = rest::REST.to_owned();
            return Some(Divided { files, pause_file, preamble, ..Divided::default() });
        }
        let (text, offset, headers) =
            text::divide(input, cut, self.names.source_alias(), &self.names.placeholder())?;
        let pause_file = format!("{ALIAS}.{}", self.input);
        let files = vec![(pause_file.clone(), text)];
        Some(Divided {
            files,
            pause_file,
            pause_offset: Some(offset),
            headers,
            ..Divided::default()
        })
    }

    /// What a server reads as the name of its main file, and the name that a fork must have instead.
    pub fn placeholder(&self) -> Option<(String, &str)> {
        (self.tool != Tool::Preprocess).then(|| (self.names.placeholder(), &*self.names.source))
    }

    /// The name and the text of the file that holds its module id.
    pub fn module_id_file(&self) -> (String, String) {
        let id = if self.has_stand_in { stand_in::id() } else { self.module_id.clone() };
        (format!("{ALIAS}.module_id"), id)
    }

    /// Whether a server may read that file. If not, only a fork may, since each source has its own id.
    pub fn shares_module_id_file(&self) -> bool {
        self.has_stand_in
    }

    /// The names of its outputs in the run's directory, in the order of the phase's.
    pub fn outputs(&self) -> impl Iterator<Item = String> {
        self.outputs.iter().map(|ending| format!("{ALIAS}.{ending}"))
    }

    /// What a cold run would have written, if a fork wrote `bytes` as the output with this number.
    pub fn restore(
        &self,
        divided: &Divided,
        number: usize,
        bytes: &[u8],
    ) -> Result<Vec<u8>, Decline> {
        let restored = match self.tool {
            Tool::Preprocess => {
                rest::restore(&divided.preamble, bytes, &self.names.source, &self.head)
            }
            _ => Some(self.with_real_names(bytes)),
        };
        // A head has fewer lines than the text that it stands for.
        if self.tool == Tool::Cicc && number == 0 && Preprocessed::shows_positions(bytes) {
            return Err(Decline::new("its PTX has names that are made from positions"));
        }
        restored
            .filter(|text| !has_alias(text) && !stand_in::is_spelled_in(text))
            .ok_or_else(|| Decline::new("its output tells that it was forked"))
    }

    /// What a cold run would have printed, if a fork printed `bytes` and exited with `code`.
    pub fn restore_messages(&self, bytes: &[u8], code: i32) -> Result<String, Decline> {
        let restored = self.with_real_names(bytes);
        // cicc exits with 1 and cudafe++ with 2 after errors in the code.
        if code != 0 && (bytes.is_empty() || !(1..=2).contains(&code)) {
            return Err(Decline::new(format!("it ended with status {code}")));
        }
        // The preprocessor would tell of includes that the source does not have.
        if has_alias(&restored) || (self.tool == Tool::Preprocess && !bytes.is_empty()) {
            return Err(Decline::new("it has messages that only a cold run gives rightly"));
        }
        Ok(String::from_utf8_lossy(&restored).lines().flat_map(|line| [line, "\n"]).collect())
    }

    fn is_main_file_of(&self, text: &[u8]) -> bool {
        text::first_marker(text).is_some_and(|first| first.name == self.names.source.as_bytes())
    }

    pub(super) fn real_path(&self, ending: &str) -> String {
        format!("{}/{}.{ending}", self.names.work, self.names.stem)
    }

    pub(super) fn with_real_names(&self, text: &[u8]) -> Vec<u8> {
        let pairs = [
            (format!("{}/{ALIAS}.", self.run_dir), self.real_path("")),
            (format!("{ALIAS}."), format!("{}.", self.names.stem)),
            (self.names.placeholder(), self.names.source.clone()),
            (self.names.source_alias().to_owned(), self.names.source.clone()),
            (PATH_ALIAS.to_owned(), self.names.source_path.clone()),
        ];
        let text = match self.has_stand_in {
            true => stand_in::restore(text, &self.module_id),
            false => text.to_vec(),
        };
        pairs.iter().fold(text, |text, (alias, real)| replace(&text, alias, real))
    }
}

impl Names {
    /// cicc makes a relative name absolute, so the alias is of the same kind as the name.
    fn source_alias(&self) -> &'static str {
        if self.source.starts_with('/') { "/cubuildalias-source" } else { "cubuildalias-source" }
    }

    fn placeholder(&self) -> String {
        format!("{:_<PLACEHOLDER_LENGTH$}", self.source_alias())
    }
}

fn has_alias(text: &[u8]) -> bool {
    search::contains(text, ALIAS)
}
