//! A command: one program to run, as plain data.
//!
//! A whole compile, one phase of a compiler, a probe, a link and a user's script are all commands.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher};
use cuda_model::internal::Arch;
use cuda_model::{Action, ActionKind, Dependencies, Layout};

use crate::output::Output;

/// Variables to set, or to remove where the value is `None`.
pub type Variables = Arc<[(String, Option<String>)]>;

/// A program with its arguments, its inputs and its outputs.
///
/// Its paths are as its arguments name them: absolute, or relative to the project's root.
#[derive(Debug, Clone)]
pub struct Command {
    /// What sort of program it is.
    pub kind: Kind,
    /// The program and its arguments.
    pub args: Vec<String>,
    /// The variables of its action.
    pub env: Variables,
    /// The variables that a compiler driver would set for it.
    pub tool_env: Variables,
    /// The programs that it is declared to run. A user's command declares none.
    pub tools: Arc<[String]>,
    /// The absolute paths of the files that it depends on, whether it is seen to read them or not.
    pub declared: Vec<String>,
    /// The files of earlier commands of its action that it reads.
    pub inputs: Vec<Input>,
    /// Files that it is given, each with its text. Those in the private directory are written first.
    pub texts: Vec<(String, String)>,
    /// Files that are copied before it runs, each with its new path.
    pub copies: Vec<(String, String)>,
    /// What it writes, the main file first.
    pub outputs: Vec<Output>,
    /// The output that receives what it prints on its standard output.
    pub stdout: Option<String>,
    /// Where it lists the headers that it has read.
    pub header_list: HeaderList,
    /// What does not change its result.
    pub hints: Hints,
}

/// A file that an earlier command of the same action has written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Input {
    /// Its path.
    pub path: String,
    /// The digest that stands for its contents in a key.
    pub digest: Digest,
}

/// What the engine must know of a sort of program.
#[derive(Debug, Clone, Copy, Default)]
pub struct Kind {
    /// The name in reports. Programs with one name are expected to need about the same memory.
    pub name: &'static str,
    /// Whether it is all or part of a compile, whose result may be cached.
    pub is_compile: bool,
    /// Whether it runs a preprocessor over the user's source.
    pub preprocesses: bool,
    /// Whether what it prints on its standard output is meant for nobody.
    pub is_probe: bool,
    /// Whether it is a compiler launcher, whose server may outlive the build.
    pub allows_daemons: bool,
    /// Whether it answers a check, so that a failure of its program is a result too.
    pub is_check: bool,
    /// Makes its messages fit to be shown.
    pub tidy_messages: Option<fn(&str) -> String>,
}

/// What helps to run a command well. No key holds any of it.
#[derive(Debug, Clone)]
pub struct Hints {
    /// The architecture under which reports list it.
    pub arch: Option<Arch>,
    /// The share in percent of its action's time that still lies ahead when it starts.
    /// The command with the longest time ahead starts first.
    pub percent_remaining: u64,
    /// A variable that only tunes the program. It is set unless the user has set it.
    pub tuning: Option<(&'static str, &'static str)>,
}

/// Where a command itself lists the headers that it read. That is used if it could not be watched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum HeaderList {
    /// It reads none, or none that an earlier command has not.
    None,
    /// In this dependency file.
    File(String),
    /// In this JSON file of MSVC's.
    Json(String),
    /// In its output, whose format knows how to find them.
    InOutput,
}

impl Command {
    /// A command of `action` that has the action's variables and tools, and no files yet.
    pub fn new(kind: Kind, args: Vec<String>, action: &Action) -> Self {
        Self {
            kind,
            args,
            env: action.env.clone(),
            tool_env: Arc::default(),
            tools: action.tools.clone(),
            declared: Vec::new(),
            inputs: Vec::new(),
            texts: Vec::new(),
            copies: Vec::new(),
            outputs: Vec::new(),
            stdout: None,
            header_list: HeaderList::None,
            hints: Hints { arch: None, percent_remaining: 100, tuning: None },
        }
    }

    /// The command of an action, just as it is planned.
    pub fn planned(action: &Action, layout: &Layout) -> Self {
        let is_compile = action.kind == ActionKind::Compile;
        let (name, is_check) = (action.kind.name(), action.asks);
        let kind = Kind { name, is_compile, preprocesses: is_compile, is_check, ..Kind::default() };
        let mut args = action.args.clone();
        let header_list = match &action.dependencies {
            Dependencies::Gcc(file) => HeaderList::File(layout.argument(file)),
            // What `/showIncludes` prints depends on the compiler's language and on the code page.
            Dependencies::Msvc => {
                let file = layout.argument(&action.outputs[0]) + ".d";
                args.retain(|arg| arg != "/showIncludes");
                args.extend(["/sourceDependencies".to_owned(), file.clone()]);
                HeaderList::Json(file)
            }
            _ => HeaderList::None,
        };
        let texts = action.write_files.iter();
        Self {
            declared: declared_inputs(action, layout),
            texts: texts.map(|(path, text)| (layout.argument(path), text.clone())).collect(),
            outputs: action.outputs.iter().map(|path| Output::new(layout.argument(path))).collect(),
            stdout: action.stdout.as_ref().map(|path| layout.argument(path)),
            header_list,
            ..Self::new(kind, args, action)
        }
    }

    /// The program, as the first argument names it.
    pub fn program(&self) -> &str {
        self.args.first().map_or("", String::as_str)
    }

    /// Puts `new` in the place of each argument that is `old`.
    pub fn replace_argument(&mut self, old: &str, new: &str) {
        self.args.iter_mut().filter(|arg| *arg == old).for_each(|arg| new.clone_into(arg));
    }

    /// The digest of some arguments together with this command's variables.
    pub fn digest_with_variables(&self, args: &[String]) -> Digest {
        let mut hasher = Hasher::default();
        for (variable, value) in self.env.iter().chain(self.tool_env.iter()) {
            hasher.add(variable).all(value);
        }
        hasher.all(args).finish()
    }
}

impl HeaderList {
    /// The file that the command writes for it.
    pub(crate) fn file(&self) -> Option<&String> {
        match self {
            Self::File(path) | Self::Json(path) => Some(path),
            Self::None | Self::InOutput => None,
        }
    }
}

/// The absolute paths of an action's inputs, the optional ones included.
pub fn declared_inputs(action: &Action, layout: &Layout) -> Vec<String> {
    action.inputs.iter().chain(&action.optional_inputs).map(|path| layout.absolute(path)).collect()
}
