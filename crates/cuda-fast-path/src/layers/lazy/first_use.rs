//! Answers a running program that needs a kernel of a lazy object.

use std::path::Path;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};

use cubuild_engine::{
    Context, ExpansionFuture, Peers, RunResult, Settings, Strategy, ToolKnowledge, run_once,
    temporary_dir,
};
use cubuild_os::{Scratch, path_text};
use cuda_arch::Arch;
use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, CompileHints, FilePath, Layout, Platform,
};

use super::history::History;
use super::kernel::{self, Outcome};
use super::package::{Package, Wanted};
use crate::context::CompileContext;
use crate::options::FastPath;
use crate::pipeline::list;

/// The device half of a lazy object.
#[derive(Debug)]
pub struct LazyFile(Arc<Package>);

/// Code that a program can register.
#[derive(Debug)]
#[non_exhaustive]
pub struct LazyModule {
    /// The code.
    pub fatbin: Vec<u8>,
    /// Whether it has all kernels and variables of the file.
    pub is_whole_file: bool,
    /// While this is kept, a shared lock on that file keeps the warm front ends for the next kernels.
    pub lease: Option<String>,
    _peers: Option<Arc<Peers>>,
}

/// What is about to be compiled, since the cache does not have it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LazyCompile {
    /// The kernel that was asked for.
    Kernel,
    /// The whole file. If a kernel was asked for, this is why it cannot stand alone.
    File(Option<String>),
}

/// Why a lazy object has no code to give.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LazyError {
    /// Its format is another.
    #[error("it was built by another version of cubuild; build it again")]
    OtherFormat,
    /// None of its architectures suits a GPU.
    #[error("it was built for no architecture that runs on {0}")]
    NoImage(String),
    /// A tool is not there.
    #[error("{0} is gone; install that toolkit again, or build with another")]
    MissingTool(String),
    /// A compiler has failed, with these messages.
    #[error("it does not compile:\n{}", .0.trim_end())]
    Compiler(String),
    /// The build itself has failed.
    #[error(transparent)]
    Build(#[from] BuildError),
}

/// The strategy whose one action is the request for a module.
struct Request<'a> {
    fast_path: &'a FastPath,
    package: &'a Arc<Package>,
    wanted: &'a Wanted,
    gpus: &'a [Arch],
    on_start: Arc<dyn Fn() + Send + Sync>,
    /// The outcome, with the bytes of its module.
    answer: Mutex<Option<(Outcome, Vec<u8>)>>,
}

impl LazyFile {
    /// Reads the bytes that the object's library sends.
    pub fn read(bytes: &[u8]) -> Result<Self, LazyError> {
        Package::read(bytes).map(|package| Self(Arc::new(package))).ok_or(LazyError::OtherFormat)
    }

    /// The path that its source had.
    pub fn source(&self) -> &Path {
        Path::new(&self.0.origin.source)
    }

    /// The directory of the cache that its build used.
    pub fn cache_dir(&self) -> Option<&str> {
        self.0.origin.cache.as_deref()
    }

    /// The module with the kernel `symbol`, or without one that of the whole file.
    ///
    /// All processes of one user share the job slots, and compile each module once.
    pub fn module(
        &self,
        (mut settings, fast_path): (Settings, FastPath),
        symbol: Option<&str>,
        gpus: &[Arch],
        on_start: impl Fn(LazyCompile) + Clone + Send + Sync + 'static,
    ) -> Result<LazyModule, LazyError> {
        // What a program preloads, such as a sanitizer, is not meant for compilers.
        settings.env = settings.env.without("LD_PRELOAD");
        settings.peers = Peers::join(&settings.env).map(Arc::new);
        settings.source_root.clone_from(&self.0.origin.source_root);
        let (mut wanted, mut compile) = match symbol {
            Some(symbol) => (Wanted::Kernel(symbol.to_owned()), LazyCompile::Kernel),
            None => (Wanted::File, LazyCompile::File(None)),
        };
        loop {
            // A kernel that fails is listed too, so that the build after an edit shows its errors.
            History::of(&self.0).iter().for_each(|history| drop(history.add(&wanted, gpus)));
            let on_start = on_start.clone();
            let request = Request {
                fast_path: &fast_path,
                package: &self.0,
                wanted: &wanted,
                gpus,
                on_start: Arc::new(move || on_start(compile.clone())),
                answer: Mutex::default(),
            };
            match request.run(&settings)? {
                (Outcome::Module { .. }, fatbin) => {
                    let (is_whole_file, _peers) = (wanted == Wanted::File, settings.peers);
                    let lease = _peers.as_deref().map(Peers::lease);
                    return Ok(LazyModule { fatbin, is_whole_file, lease, _peers });
                }
                (Outcome::NeedsFile(why), _) if wanted == Wanted::File => {
                    return Err(LazyError::Compiler(why));
                }
                (Outcome::NeedsFile(why), _) => {
                    (wanted, compile) = (Wanted::File, LazyCompile::File(Some(why)))
                }
                (Outcome::NoImage, _) => {
                    return Err(LazyError::NoImage(list(gpus.iter().copied())));
                }
            }
        }
    }
}

impl Request<'_> {
    fn run(self, settings: &Settings) -> Result<(Outcome, Vec<u8>), LazyError> {
        let cicc = self.package.phases.devices.iter().map(|device| &device.cicc.args[0]);
        if let Some(missing) = cicc.into_iter().find(|path| !Path::new(path).exists()) {
            return Err(LazyError::MissingTool(missing.clone()));
        }
        let name = format!("{} {:?}", self.package.digest(), self.wanted);
        let peers = settings.peers.as_ref();
        let _lock = peers.and_then(|peers| peers.lock_outputs(&[name].into(), &settings.cancel));
        let temporary = temporary_dir(&settings.env);
        let scratch =
            temporary.canonicalize().and_then(|dir| Scratch::dir_in(&dir, "cubuild-kernel-"));
        let scratch = scratch.map_err(BuildError::io("create a directory in", temporary))?;
        let reports =
            run_once(&self.graph(&path_text(scratch.path())), settings, &self, &mut |_| {})?;
        let printed = reports.into_iter().map(|report| report.printed).collect();
        let answer = self.answer.into_inner().unwrap_or_else(PoisonError::into_inner);
        answer.ok_or(LazyError::Compiler(printed))
    }

    /// A graph like that of the build, whose action writes below `scratch`.
    fn graph(&self, scratch: &str) -> ActionGraph {
        let origin = &self.package.origin;
        let root = if Path::new(&origin.root).is_dir() { &origin.root } else { scratch };
        let platform = Platform::new(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH));
        let mut graph = ActionGraph::new(Layout::new(root, &origin.build_dir), platform);
        (graph.toolkit_root, graph.host_root) =
            (origin.toolkit_root.clone(), origin.host_root.clone());
        let (description, output) =
            (format!("compile {}", origin.source), format!("{scratch}/done"));
        let mut action =
            Action::new(ActionKind::Compile, description, Vec::new(), FilePath::new(&output));
        (action.env, action.tools) = (origin.env.as_slice().into(), origin.tools.as_slice().into());
        let mut hints = CompileHints::nvcc(FilePath::new(&origin.source), String::new());
        hints.relative_debug_paths = origin.relative_debug_paths;
        action.compile = Some(hints);
        graph.actions.push(action);
        graph
    }
}

impl Strategy for Request<'_> {
    fn expand<'a>(&'a self, context: Rc<Context<'a>>) -> ExpansionFuture<'a> {
        let hints = context.action.compile.as_ref().expect("the request is a compile");
        let context = CompileContext::new(context, self.fast_path, hints);
        Box::pin(async move {
            // The executor must not wait for a terminal, so a worker tells the user.
            let on_start = self.on_start.clone();
            let on_start = context.compute("announce", move |_| {
                on_start();
                Ok(())
            });
            let outcome =
                kernel::compile(&context, self.package, self.wanted, self.gpus, on_start).await?;
            let fatbin = match &outcome {
                Outcome::Module { path, .. } => {
                    let path = path.clone();
                    context.compute("read the module", move |place| place.read(&path)).await
                }
                Outcome::NeedsFile(_) | Outcome::NoImage => Vec::new(),
            };
            *self.answer.lock().unwrap_or_else(PoisonError::into_inner) = Some((outcome, fatbin));
            context.write(&context.output_path(), "").await;
            Ok(context.publish(Vec::new(), RunResult::default(), false).await)
        })
    }

    fn tool_knowledge(&self) -> ToolKnowledge {
        self.fast_path.tool_knowledge()
    }
}
