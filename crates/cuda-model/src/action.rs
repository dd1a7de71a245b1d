//! One command, with all that a backend must know to run it at the right times.

use std::sync::Arc;

use cuda_arch::ArchSet;

use crate::path::FilePath;
use crate::settings::Language;

/// An argument array that turns inputs into outputs. It runs in the project's root.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Action {
    /// What sort of step it is.
    pub kind: ActionKind,
    /// A short line for progress displays.
    pub description: String,
    /// The program and its arguments. No shell has read them.
    pub args: Vec<String>,
    /// Variables to set, or to remove where the value is `None`.
    pub env: Arc<[(String, Option<String>)]>,
    /// Files that it reads. Each must exist or be another action's output.
    pub inputs: Vec<FilePath>,
    /// Files that it reads if they exist, such as the candidates for a library given by name.
    pub optional_inputs: Vec<FilePath>,
    /// Outputs of other actions that must exist first, but whose change is no reason to run.
    pub order_only: Vec<FilePath>,
    /// The absolute paths of the programs that it runs, directly or not.
    pub tools: Arc<[String]>,
    /// Files that it writes, all in the build directory. There is at least one.
    pub outputs: Vec<FilePath>,
    /// Whether the outputs must be deleted first, because the tool would add to them.
    pub delete_first: bool,
    /// The output that receives what the program prints.
    pub stdout: Option<FilePath>,
    /// Files that the backend writes first, with their text.
    pub write_files: Vec<(FilePath, String)>,
    /// How it reports the headers that it read.
    pub dependencies: Dependencies,
    /// What a backend may use to do a compile faster, or ignore.
    pub compile: Option<CompileHints>,
    /// Whether it runs in every build. What depends on it runs only if an output has changed.
    #[cfg_attr(feature = "serde", serde(default))]
    pub always: bool,
    /// The only variables that a user's command reads, if they are declared. Otherwise it may read any.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub variables: Option<Vec<String>>,
    /// Whether its inputs are declared to be all that it reads, so that it need not be watched.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "std::ops::Not::not"))]
    pub complete_inputs: bool,
    /// A folder that is emptied before it runs, so that nothing of an earlier run is found there.
    #[cfg_attr(feature = "serde", serde(default, skip_serializing_if = "Option::is_none"))]
    pub fresh_dir: Option<FilePath>,
    /// Whether it is part of a check, so that a failure of its program is a result too.
    ///
    /// The backend writes its output: the program's status on one line, and then what it printed.
    /// Only the direct backend is given such actions.
    #[cfg_attr(feature = "serde", serde(default))]
    pub asks: bool,
}

/// What sort of step an action is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ActionKind {
    /// Compiles one source.
    Compile,
    /// Links relocatable device code.
    DeviceLink,
    /// Makes a static library.
    Archive,
    /// Makes a program or a shared library.
    Link,
    /// Generates files.
    Generate,
    /// Copies a file or makes a symbolic link.
    Copy,
}

/// How an action reports the headers that it read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Dependencies {
    /// It reads none.
    #[default]
    None,
    /// In this file, in Make's syntax.
    Gcc(FilePath),
    /// In its output, as `/showIncludes` prints them.
    Msvc,
}

/// What a compile is about.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct CompileHints {
    /// The file that is compiled.
    pub source: FilePath,
    /// Its language.
    pub language: Language,
    /// Whether the program is nvcc.
    pub nvcc: bool,
    /// Its GPU architectures.
    pub architectures: ArchSet,
    /// The absolute paths of the include directories that the project gives it.
    pub include_dirs: Arc<[String]>,
    /// Text that no other object has, in any checkout. The module id derives from it.
    pub identity: String,
    /// Whether architectures may share one run of the device compiler.
    pub share_ptx: bool,
    /// Whether paths in debug and line information are to be relative to the project's root.
    #[cfg_attr(feature = "serde", serde(default))]
    pub relative_debug_paths: bool,
}

impl Action {
    /// An action with one output and nothing else.
    pub fn new(kind: ActionKind, description: String, args: Vec<String>, output: FilePath) -> Self {
        Self {
            kind,
            description,
            args,
            env: Arc::default(),
            inputs: Vec::new(),
            optional_inputs: Vec::new(),
            order_only: Vec::new(),
            tools: Arc::default(),
            outputs: vec![output],
            delete_first: false,
            stdout: None,
            write_files: Vec::new(),
            dependencies: Dependencies::None,
            compile: None,
            always: false,
            variables: None,
            complete_inputs: false,
            fresh_dir: None,
            asks: false,
        }
    }

    /// Whether it runs a program of the user's, of which nothing is known, and no tool of the toolchain.
    pub fn is_users_command(&self) -> bool {
        self.kind == ActionKind::Generate && self.tools.is_empty()
    }
}

impl ActionKind {
    /// The name in generated files and exports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Compile => "compile",
            Self::DeviceLink => "device-link",
            Self::Archive => "archive",
            Self::Link => "link",
            Self::Generate => "generate",
            Self::Copy => "copy",
        }
    }
}

impl CompileHints {
    /// Hints for a compile by nvcc, with sharing allowed.
    pub fn nvcc(source: FilePath, identity: String) -> Self {
        Self {
            source,
            language: Language::Cuda,
            nvcc: true,
            architectures: ArchSet::default(),
            include_dirs: Arc::default(),
            identity,
            share_ptx: true,
            relative_debug_paths: false,
        }
    }
}
