//! One raw nvcc command through the engine, for build systems that are not cubuild.

use std::path::Path;

use cuda_model::internal::is_absolute;
use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, CompileHints, Dependencies, Event, FilePath,
    Layout, Toolchain,
};
use nvcc_phases::Invocation;

use crate::executor::{Hooks, execute};
use crate::files::Files;
use crate::footprint::Group;
use crate::options::Direct;
use crate::state::State;
use crate::worker::Machine;

/// An nvcc command, as a graph of one action.
#[derive(Debug, Clone)]
pub struct Launch {
    invocation: Invocation,
    graph: ActionGraph,
    /// The private directory, which lies beside the output.
    work: String,
}

impl Launch {
    /// The command, to run in the absolute directory `dir` with the variables `env` set or removed.
    pub fn new(
        invocation: Invocation,
        dir: &str,
        toolchain: &Toolchain,
        env: Vec<(String, Option<String>)>,
    ) -> Self {
        // No build directory is cubuild's, so this one names nothing.
        let layout = Layout::new(dir, &format!("{dir}/{}", cubuild_os::STATE_DIR));
        let mut graph = ActionGraph::for_toolchain(layout, toolchain);
        let [source, object] = [invocation.source(), invocation.output()].map(FilePath::new);
        let identity = [&object, &source].map(|path| graph.layout.absolute(path)).join("\n");
        let output = graph.layout.argument(&object);
        let work = format!("{output}.cubuild-work");

        // The command's own dependency file is written afterwards, from the footprint.
        let depfile = format!("{work}/headers.d");
        let args = invocation.with_output(&output).args(&["-MD", "-MF", &depfile]);
        let mut action =
            Action::new(ActionKind::Compile, format!("compile {source}"), args, object);
        action.inputs.push(source.clone());
        action.tools = graph.tools.iter().chain(&action.args[..1]).cloned().collect();
        action.env = env.into();
        action.dependencies = Dependencies::Gcc(FilePath::new(&depfile));
        action.compile = Some(CompileHints::nvcc(source, identity));
        graph.actions.push(action);
        Self { invocation, graph, work }
    }

    /// Writes the dependency file that the command asks for, if it asks for one.
    fn write_depfile(&self, state: &State) -> Result<(), BuildError> {
        let (action, layout) = (&self.graph.actions[0], &self.graph.layout);
        let (source, prefix) = (layout.absolute(&action.inputs[0]), format!("{}/", layout.root()));
        let as_the_source_is_named = |path: String| match path.strip_prefix(&prefix) {
            Some(relative) if !is_absolute(self.invocation.source()) => relative.to_owned(),
            _ => path,
        };
        let headers =
            state.footprint(action).flat_map(Group::files_listed).filter(|path| *path != source);
        let all: Vec<String> = [self.invocation.source().to_owned()]
            .into_iter()
            .chain(headers.map(as_the_source_is_named))
            .collect();
        let Some((path, text)) = self.invocation.depfile(&all) else { return Ok(()) };
        let path = Path::new(layout.root()).join(path);
        std::fs::write(&path, text).map_err(BuildError::io("write", &path))
    }
}

impl Direct {
    /// Does what the nvcc command would do, and returns what it would print.
    ///
    /// A failure is [`BuildError::Failed`], with the failing tool's status. No state is kept but the cache.
    #[doc(hidden)]
    pub fn launch(
        &self,
        launch: &Launch,
        events: &mut dyn FnMut(Event),
    ) -> Result<String, BuildError> {
        let files = Files::new(launch.graph.layout.build_dir(), self.cache.clone(), Vec::new());
        let (mut state, mut printed) = (State::default(), String::new());
        let hooks = Hooks {
            work_dir: &|_| launch.work.clone(),
            before_first_action: &|| Ok(()),
            after_each_action: &mut |_| {},
            events: &mut |event| match event {
                Event::Finished { output, .. } => printed = output,
                other => events(other),
            },
        };
        let result = execute(&Machine::new(&launch.graph, self, &files), &[0], &mut state, hooks);
        self.cache.iter().for_each(|cache| cache.settle(&self.cancel, events));
        result?;
        launch.write_depfile(&state)?;
        Ok(printed)
    }
}
