//! One raw nvcc command through the fast path, for build systems that are not cubuild.

use std::path::Path;

use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, CompileHints, Event, FilePath, Layout, Platform,
};
use nvcc_phases::Invocation;

use crate::Direct;
use crate::files::{Files, await_tick};
use crate::freshness::Freshness;
use crate::job::{Build, Job, Stop};

/// An nvcc command, and what is known of the tools behind it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Launch {
    /// The command.
    pub invocation: Invocation,
    /// The absolute directory in which it runs.
    pub dir: String,
    /// The programs that nvcc runs. A change to one of them is a cache miss.
    pub tools: Vec<String>,
    /// The directories that the compilers search for headers without being told.
    pub include_path: Vec<String>,
    /// The variables that change what those tools do, with their values.
    pub env: Vec<(String, Option<String>)>,
}

impl Launch {
    /// A command of whose tools nothing is known yet.
    pub fn new(invocation: Invocation, dir: String) -> Self {
        Self { invocation, dir, tools: Vec::new(), include_path: Vec::new(), env: Vec::new() }
    }
}

impl Direct {
    /// Does what the nvcc command would do, and returns what it would print.
    ///
    /// A failure is [`BuildError::Failed`], with the failing tool's status. No state is kept but
    /// the cache. `events` is called from several threads.
    #[doc(hidden)]
    pub fn launch(
        &self,
        launch: &Launch,
        events: &(dyn Fn(Event) + Sync),
    ) -> Result<String, BuildError> {
        let Launch { invocation, dir, .. } = launch;
        let mut graph =
            ActionGraph::new(Layout::new(dir, dir), Platform::new(std::env::consts::OS));
        let [source, object] = [invocation.source(), invocation.output()].map(FilePath::new);
        let identity =
            format!("{}\n{}", graph.layout.absolute(&object), graph.layout.absolute(&source));
        let clock = graph.layout.absolute(&object) + ".start";
        await_tick(Path::new(&clock))
            .map_err(BuildError::io("write beside", invocation.output()))?;
        let mut action = Action::new(
            ActionKind::Compile,
            format!("compile {source}"),
            invocation.args(),
            object,
        );
        action.inputs.push(source.clone());
        let depfile = invocation.depfile(&[]).map(|(path, _)| path);
        let own = [Some(invocation.source()), Some(invocation.output()), depfile.as_deref()];
        let flags = action.args[1..]
            .iter()
            .filter(|arg| !own.iter().flatten().any(|file| arg.ends_with(file)));
        action.optional_inputs = cuda_model::internal::read_by_compiler(flags, &graph.layout);
        action.tools = launch.tools.iter().cloned().chain([action.args[0].clone()]).collect();
        action.env = launch.env.iter().cloned().collect();
        action.compile = Some(CompileHints::nvcc(source.clone(), identity));
        graph.actions.push(action);
        graph.include_path.clone_from(&launch.include_path);

        let depfile = depfile.map(|path| Path::new(dir).join(path));
        depfile.iter().try_for_each(|path| {
            cubuild_os::remove_file(path).map_err(BuildError::io("replace", path))
        })?;
        let files = Files::new(dir, Vec::new());
        let facts = Freshness::new(&graph, self, &files).facts(&graph.actions[0])?;
        let build = Build::new(&graph, self, &files);
        let result = Job::new(&build, 0, facts, events).perform();
        self.cache.iter().for_each(|cache| cache.settle());
        let done = result.map_err(|stop| match stop {
            Stop::Failed(failure) => BuildError::Failed(vec![failure]),
            Stop::Error(error) => error,
        })?;

        // If nvcc ran whole, it has written the file itself.
        if let Some(path) = depfile.filter(|path| !path.exists()) {
            let (source, prefix) = (graph.layout.absolute(&source), format!("{dir}/"));
            let relative = !cuda_model::internal::is_absolute(invocation.source());
            let headers = done.read.into_iter().filter(|path| *path != source);
            let headers = headers.map(|path| {
                path.strip_prefix(&prefix).filter(|_| relative).unwrap_or(&path).to_owned()
            });
            let all: Vec<String> =
                [invocation.source().to_owned()].into_iter().chain(headers).collect();
            let text = invocation.depfile(&all).map(|(_, text)| text).unwrap_or_default();
            std::fs::write(&path, text).map_err(BuildError::io("write", &path))?;
        }
        Ok(done.output)
    }
}
