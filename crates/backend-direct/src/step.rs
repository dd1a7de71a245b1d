//! A step: one program to run, as plain data, and what running it tells.
//!
//! A whole compile, one of nvcc's phases, a probe, a link and a user's command are all steps.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use cubuild_os::Digest;
use cuda_arch::Arch;
use cuda_model::{Action, ActionKind, Dependencies, Layout};
use nvcc_phases::{FrontEnd, Tool};

use crate::footprint::Footprint;
use crate::roots::RootSet;

/// The folder of an action's private directory in which its outputs are written, to be renamed.
pub(crate) const ASIDE_DIR: &str = "cubuild-aside";

/// Variables to set, or to remove where the value is `None`.
pub(crate) type Variables = Arc<[(String, Option<String>)]>;

/// A program with its arguments, its declared inputs and its outputs.
///
/// Its paths are as its command names them: absolute, or relative to the project's root.
#[derive(Debug, Clone)]
pub(crate) struct Step<'a> {
    pub(crate) role: Role,
    pub(crate) arch: Option<Arch>,
    /// How many virtual architectures its compile has, if it is a phase. Otherwise it is 1.
    pub(crate) architectures: u64,
    /// Whether it is the run of cicc whose kernel stubs the host compile waits for.
    pub(crate) is_awaited: bool,
    pub(crate) args: Cow<'a, [String]>,
    /// The variables of its action.
    pub(crate) env: Variables,
    /// The variables that nvcc sets for its phases.
    pub(crate) phase_env: Variables,
    /// The programs that it is declared to run. A user's command declares none.
    pub(crate) tools: Arc<[String]>,
    /// Whatever else decides its result, such as the identity of an object.
    pub(crate) settings: Vec<Cow<'a, str>>,
    /// The absolute paths of the files that it depends on, whether it is seen to read them or not.
    pub(crate) declared: Vec<String>,
    /// The digests that stand for the intermediate files which it reads.
    pub(crate) intermediates: Vec<Digest>,
    /// Files that it is given, each with its text. Those in the private directory are written first.
    pub(crate) texts: Vec<(String, Cow<'a, str>)>,
    /// Files that are copied before it runs, each with its new path.
    pub(crate) copies: Vec<(String, String)>,
    /// What it writes, the main file first.
    pub(crate) outputs: Vec<Output>,
    /// Other files that are stored and restored with its outputs. Their paths are no part of its key.
    pub(crate) cached_beside: Vec<String>,
    /// The output that receives what it prints on its standard output.
    pub(crate) stdout: Option<String>,
    pub(crate) header_list: HeaderList,
    /// Whether it runs a compiler launcher, whose server may outlive the build.
    pub(crate) allows_daemons: bool,
    /// Whether it answers a check, so that a failure of its program is a result too.
    pub(crate) asks: bool,
    /// The fork server that it starts, if its role is to warm up, or else that it is forked from.
    pub(crate) warm: Option<Arc<Warm>>,
}

/// A front end's run that starts from a fork server, or is to become one.
#[derive(Debug)]
pub(crate) struct Warm {
    pub(crate) front_end: FrontEnd,
    /// Where in its input the server stands.
    pub(crate) cut: Digest,
    pub(crate) server: ServerId,
}

/// Names a fork server among those of a project.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ServerId {
    /// The digest of its command and of the head that it has read.
    pub(crate) digest: Digest,
    pub(crate) lifetime: Lifetime,
}

/// How long a fork server lives at most.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lifetime {
    /// As long as the build or the launch that starts it.
    Build,
    /// As long as the group of that launch.
    Group,
    /// It outlives the build.
    Kept,
}

/// What a step is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    /// A planned command, as it is.
    Action(ActionKind),
    /// A compile by nvcc that is not split.
    Nvcc,
    /// Asks nvcc for its phases.
    DryRun,
    /// One of those phases.
    Phase(Tool),
    /// A front end reads the headers that several sources share, and stays as a fork server.
    WarmUp(Tool),
    /// The host compiler reads the headers that several sources share, to check or precompile them.
    Precompile,
    /// cicc up to its optimiser, to tell whether an edit has changed the device code.
    Comparison,
    /// Measures how cicc compiles built-in functions, or tries whether a front end can be forked.
    Probe,
}

/// A file that a step writes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Output {
    pub(crate) path: String,
    pub(crate) format: Format,
    /// Whether the step may leave it out.
    pub(crate) optional: bool,
    /// Whether a [`Summary`] of it is wanted.
    pub(crate) summarized: bool,
}

/// How to tell that an output is whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    /// Nothing is known of it.
    Any,
    /// C or C++ with line markers, from the preprocessor or from cicc.
    Source,
    /// What cudafe++ leaves for the host compiler. The device code in it is no part of its digests.
    HostSource,
    /// An object or a cubin: ELF, or LLVM's bitcode under LTO.
    Object,
    /// What an archiver or a linker writes, or a compiler for any system.
    Linked,
    Ptx,
    /// PTX in whose line information the project's root is to be replaced by `.`.
    RelativePtx,
    Fatbin,
    OptixIr,
}

/// Where a step itself lists the headers that it read. That is used if it could not be watched.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum HeaderList {
    /// It reads none, or none that an earlier step has not.
    None,
    /// In this dependency file.
    File(String),
    /// In this JSON file of MSVC's.
    Json(String),
    /// In the line markers of its output.
    LineMarkers,
}

impl HeaderList {
    /// The file that the step writes for it.
    pub(crate) fn file(&self) -> Option<&String> {
        match self {
            Self::File(path) | Self::Json(path) => Some(path),
            Self::None | Self::LineMarkers => None,
        }
    }
}

/// What a step's run tells, whether it ran now or its result came from the cache.
#[derive(Debug, Clone, Default)]
pub(crate) struct Outcome {
    /// The exit status. It is 1 also if the program claimed success, but an output is not whole.
    pub(crate) code: i32,
    pub(crate) printed: String,
    pub(crate) footprint: Arc<Footprint>,
    /// One for each output that is summarized, in order.
    pub(crate) summaries: Vec<Summary>,
    /// The files that a launched compiler has listed as read, in its order, if it has listed them.
    pub(crate) headers: Option<Vec<ListedHeader>>,
    /// Whether the tool derived something from its output's path, such as the name of a side file.
    pub(crate) depends_on_output_path: bool,
    /// Data of a layer's own that is cached with the result.
    pub(crate) note: Vec<u8>,
    /// Why a step that involves a fork server has no result, and must be done in the usual way.
    pub(crate) surprise: Option<Surprise>,
    /// How long it ran, with the time that its fork server had taken. It is zero after a cache hit.
    pub(crate) duration: Duration,
    pub(crate) peak_memory: u64,
}

/// A file as a dependency file names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct ListedHeader {
    pub(crate) path: String,
    /// Whether it is known to be a system header. A compiler's own list has them only if asked to.
    pub(crate) is_system: bool,
}

cubuild_os::stored!(ListedHeader { path, is_system });

/// Something unexpected about a fork server or its fork.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Surprise {
    pub(crate) cause: String,
    /// Whether it lies in the code that was read, so that it would happen again.
    pub(crate) would_recur: bool,
}

/// What later steps need to know of an output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Summary {
    /// The digest of all its bytes.
    pub(crate) digest: Digest,
    /// For source, the digest without line numbers and file names, unless the code can see them.
    pub(crate) loose_digest: Option<Digest>,
    /// The roots whose paths it holds.
    pub(crate) roots: RootSet,
    /// For source, those that its code holds or can learn.
    pub(crate) roots_in_code: RootSet,
    /// Whether it has names that are made from positions in the source.
    pub(crate) shows_positions: bool,
    /// For source, whether the code can learn the path of a file.
    pub(crate) sees_paths: bool,
    /// For source, whether the host compiler could compute with the module id.
    pub(crate) sees_module_id: bool,
    /// For source, whether it prints a macro that holds architectures.
    pub(crate) names_arch_macro: bool,
}

cubuild_os::stored!(Summary {
    digest,
    loose_digest,
    roots,
    roots_in_code,
    shows_positions,
    sees_paths,
    sees_module_id,
    names_arch_macro
});

impl<'a> Step<'a> {
    /// A step of `action` that has its environment and tools, and no files yet.
    pub(crate) fn new(role: Role, args: impl Into<Cow<'a, [String]>>, action: &Action) -> Self {
        Self {
            role,
            arch: None,
            architectures: 1,
            is_awaited: false,
            args: args.into(),
            env: action.env.clone(),
            phase_env: Arc::default(),
            tools: action.tools.clone(),
            settings: Vec::new(),
            declared: Vec::new(),
            intermediates: Vec::new(),
            texts: Vec::new(),
            copies: Vec::new(),
            outputs: Vec::new(),
            cached_beside: Vec::new(),
            stdout: None,
            header_list: HeaderList::None,
            allows_daemons: false,
            asks: false,
            warm: None,
        }
    }

    /// The step that runs an action's command just as it is planned.
    pub(crate) fn planned(action: &'a Action, layout: &Layout) -> Self {
        let is_nvcc = action.compile.as_ref().is_some_and(|hints| hints.nvcc);
        let role = if is_nvcc { Role::Nvcc } else { Role::Action(action.kind) };
        let mut args = Cow::from(&action.args[..]);
        let header_list = match &action.dependencies {
            Dependencies::Gcc(file) => HeaderList::File(layout.argument(file)),
            // What `/showIncludes` prints depends on the compiler's language and on the code page.
            Dependencies::Msvc => {
                let file = layout.argument(&action.outputs[0]) + ".d";
                args.to_mut().retain(|arg| arg != "/showIncludes");
                args.to_mut().extend(["/sourceDependencies".to_owned(), file.clone()]);
                HeaderList::Json(file)
            }
            _ => HeaderList::None,
        };
        let text_of = |(path, text): &'a (_, String)| (layout.argument(path), text.into());
        Self {
            declared: declared_inputs(action, layout),
            asks: action.asks,
            texts: action.write_files.iter().map(text_of).collect(),
            outputs: action
                .outputs
                .iter()
                .map(|path| Output::new(layout.argument(path), Format::Any))
                .collect(),
            stdout: action.stdout.as_ref().map(|path| layout.argument(path)),
            header_list,
            ..Self::new(role, args, action)
        }
    }

    /// The share in percent of its action's time that still lies ahead when the step starts.
    ///
    /// A dry run counts double, so that the phases that it reveals can compete for the next slot.
    /// So does fatbinary, which takes no time and comes before the host compile, and so do a
    /// warm-up, a precompiled header and a probe, for which other actions wait too. The runs of
    /// ptxas for several architectures are each a part of one share, and so fill the last gaps.
    pub(crate) fn share_ahead(&self) -> u64 {
        match self.role {
            Role::DryRun | Role::Phase(Tool::Fatbinary) => 200,
            Role::WarmUp(_) | Role::Precompile | Role::Probe => 200,
            Role::Action(_) | Role::Nvcc | Role::Phase(Tool::Preprocess) => 100,
            Role::Phase(Tool::Cicc) if self.is_awaited => 90,
            Role::Phase(Tool::Cicc) | Role::Comparison => 80,
            Role::Phase(Tool::FrontEnd) => 50,
            Role::Phase(Tool::Ptxas) => 30 / self.architectures.max(1),
            Role::Phase(_) => 20,
        }
    }
}

/// The absolute paths of an action's inputs, the optional ones included.
pub(crate) fn declared_inputs(action: &Action, layout: &Layout) -> Vec<String> {
    action.inputs.iter().chain(&action.optional_inputs).map(|path| layout.absolute(path)).collect()
}

impl Role {
    /// The name in reports.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Action(kind) => kind.name(),
            Self::Nvcc => "nvcc",
            Self::DryRun => "dry run",
            Self::Phase(tool) => tool.name(),
            Self::WarmUp(Tool::Preprocess) => "preprocess headers",
            Self::WarmUp(Tool::FrontEnd) => "cudafe++ headers",
            Self::WarmUp(_) => "cicc headers",
            Self::Precompile => "precompile headers",
            Self::Comparison => "cicc comparison",
            Self::Probe => "probe",
        }
    }

    /// Whether the step is all or part of a compile, whose result may be cached.
    pub(crate) fn is_compile(self) -> bool {
        !matches!(self, Self::Action(kind) if kind != ActionKind::Compile)
    }

    /// Whether the step runs a preprocessor over the user's source.
    pub(crate) fn preprocesses(self) -> bool {
        matches!(
            self,
            Self::Action(ActionKind::Compile)
                | Self::Nvcc
                | Self::Phase(Tool::Preprocess)
                | Self::WarmUp(Tool::Preprocess)
                | Self::Precompile
        )
    }
}

impl Output {
    /// An output that must be written, and of which no summary is wanted.
    pub(crate) fn new(path: impl Into<String>, format: Format) -> Self {
        Self { path: path.into(), format, optional: false, summarized: false }
    }

    /// Whether it may quote the source. The files that cicc may leave out do.
    pub(crate) fn has_source_text(&self) -> bool {
        self.optional || matches!(self.format, Format::Source | Format::HostSource)
    }

    #[must_use]
    pub(crate) fn summarized(self) -> Self {
        Self { summarized: true, ..self }
    }
}

impl From<Surprise> for Outcome {
    fn from(surprise: Surprise) -> Self {
        Self { code: 1, surprise: Some(surprise), ..Self::default() }
    }
}

impl Surprise {
    /// One that may not happen again.
    pub(crate) fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), would_recur: false }
    }
}

impl Outcome {
    pub(crate) fn succeeded(&self) -> bool {
        self.code == 0
    }

    /// This outcome if the step has succeeded, and else the first words on why it has not.
    pub(crate) fn into_result(self) -> Result<Self, String> {
        match self.surprise {
            Some(surprise) => Err(surprise.cause),
            None if self.succeeded() => Ok(self),
            None => Err(self.printed.lines().next().unwrap_or("it failed").to_owned()),
        }
    }

    /// The summary of the summarized output with this number. A step that succeeded has them all.
    pub(crate) fn summary(&self, index: usize) -> Summary {
        self.summaries[index]
    }
}
