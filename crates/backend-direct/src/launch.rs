//! The compiles of one raw command through the engine, for build systems that are not cubuild.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, CompileHints, Dependencies, Event, FilePath,
    Language, Outcome,
};
use nvcc_phases::{CommandLine, Driver, SourceCompile, SourceKind};

use crate::executor::{Hooks, execute};
use crate::files::Files;
use crate::footprint::Group;
use crate::group::LaunchGroup;
use crate::options::{Direct, Launching};
use crate::state::State;
use crate::worker::Machine;

/// A command's compiles, as a graph with one action for each.
#[derive(Debug, Clone)]
pub struct Launch {
    line: CommandLine,
    graph: ActionGraph,
    source_root: Option<String>,
}

/// What the compiles of a launch have come to.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launched {
    /// What the compilers would have printed, in the order of the sources.
    pub printed: String,
    /// The status of the first that failed, or 0.
    pub status: i32,
    /// How many came whole from the cache.
    pub hits: u64,
    /// How many were compiled, with success or not.
    pub misses: u64,
    /// How long the processes of the hits had once run.
    pub saved: Duration,
}

impl Launch {
    /// The command `line`, to run in the root of the empty `graph` with the variables `env` set or
    /// removed. `source_root` is the top of its source tree, unless that lies in the graph's root.
    pub fn new(
        line: CommandLine,
        mut graph: ActionGraph,
        source_root: Option<String>,
        env: Vec<(String, Option<String>)>,
    ) -> Self {
        let env: Arc<[_]> = env.into();
        for compile in &line.compiles {
            let mut action = action_of(compile, &graph);
            action.env = env.clone();
            graph.actions.push(action);
        }
        Self { line, graph, source_root }
    }

    /// The command that must follow the compiles, if they are to be linked.
    pub fn link(&self) -> Option<&[String]> {
        self.line.link.as_ref().map(|link| &link.args[..])
    }

    /// Removes the objects that were made for that command alone.
    pub fn remove_objects(&self) {
        if let Some(link) = &self.line.link {
            drop(std::fs::remove_dir_all(self.path(&link.objects_dir)));
        }
    }

    fn path(&self, path: &str) -> std::path::PathBuf {
        Path::new(self.graph.layout.root()).join(path)
    }

    fn launching(&self, group: Option<LaunchGroup>) -> Launching {
        let is_first_build = |compile: &SourceCompile| {
            !self
                .path(self.line.link.as_ref().map_or(&compile.output, |link| &link.output))
                .exists()
        };
        Launching {
            source_root: self.source_root.clone(),
            is_first_build: self.line.compiles.iter().map(is_first_build).collect(),
            group: group.map(Arc::new),
        }
    }

    /// Writes the dependency file of the compile with this number, if the command asks for one.
    fn write_depfile(&self, index: usize, state: &State) -> Result<(), BuildError> {
        let (compile, action) = (&self.line.compiles[index], &self.graph.actions[index]);
        let Some(depfile) = &compile.depfile else { return Ok(()) };
        let layout = &self.graph.layout;
        let (source, root) = (layout.absolute(&action.inputs[0]), layout.root());
        // Make knows a generated header by one spelling, which is most likely that of the command.
        let absolute_dirs: Vec<&str> = (compile.args[1..].iter())
            .filter_map(|word| Some(&word[word.find(root)?..]))
            .map(|path| path.strip_suffix(action.inputs[0].file_name()).unwrap_or(path))
            .map(|dir| dir.trim_end_matches('"'))
            .collect();
        let as_the_command_names_it = |path: String| {
            let relative = path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/'));
            let is_spelled_out = absolute_dirs.iter().any(|dir| path.starts_with(dir));
            relative.filter(|_| !is_spelled_out).unwrap_or(&path).to_owned()
        };
        let read = state.footprint(action).flat_map(Group::files_listed);
        let headers = read.filter(|path| *path != source).map(as_the_command_names_it);
        let all: Vec<String> = [compile.source.clone()].into_iter().chain(headers).collect();
        let path = self.path(depfile.path());
        std::fs::write(&path, depfile.text(&all)).map_err(BuildError::io("write", &path))
    }
}

fn action_of(compile: &SourceCompile, graph: &ActionGraph) -> Action {
    let [source, object] = [&compile.source, &compile.output].map(|path| FilePath::new(path));
    let identity = [&object, &source].map(|path| graph.layout.absolute(path)).join("\n");
    let output = graph.layout.argument(&object);
    // The command's own dependency file is written afterwards, from the footprint.
    let depfile = format!("{}/headers.d", work_dir(&output));
    let more = ["-o", &output, "-MD", "-MF", &depfile].map(str::to_owned);
    let args = [&compile.args[..], &more].concat();
    let mut action = Action::new(ActionKind::Compile, format!("compile {source}"), args, object);
    action.inputs.push(source.clone());
    action.tools = graph.tools.iter().chain(&action.args[..1]).cloned().collect();
    action.dependencies = Dependencies::Gcc(FilePath::new(&depfile));
    let mut hints = CompileHints::nvcc(source, identity);
    hints.nvcc = compile.kind == SourceKind::Cuda;
    hints.language = match compile.kind {
        SourceKind::Cuda => Language::Cuda,
        // nvcc hides the host compiler's command, so no header can be precompiled for it.
        SourceKind::Cxx if Driver::of(&compile.args[0]) != Some(Driver::Nvcc) => Language::Cxx,
        SourceKind::Cxx | SourceKind::C => Language::C,
    };
    action.compile = Some(hints);
    action
}

/// The private directory of a compile lies beside its output.
fn work_dir(output: &str) -> String {
    format!("{output}.cubuild-work")
}

impl Direct {
    /// Does the compiles of a command as its compiler would. No state is kept but the cache.
    ///
    /// It shares job slots, memory, fork servers and precompiled headers with the user's other launches.
    #[doc(hidden)]
    pub fn launch(
        &self,
        launch: &Launch,
        events: &mut dyn FnMut(Event),
    ) -> Result<Launched, BuildError> {
        let graph = &launch.graph;
        let launching = launch.launching(LaunchGroup::join(&self.env));
        // Without a pool or a jobserver, the build system counts this process as one job.
        let is_alone = launching.group.is_none() && self.jobserver.is_none();
        let jobs = if is_alone { Some(1) } else { self.jobs };
        let options = Self { launching: Some(launching), keep_going: true, jobs, ..self.clone() };
        let files = Files::new(graph.layout.build_dir(), self.cache.clone(), Vec::new());
        // A listener may block, and must not do so while the other launches wait for their turns.
        let (mut state, mut heard) = (State::default(), Vec::new());
        let hooks = Hooks {
            work_dir: &|action| work_dir(&graph.layout.argument(&action.outputs[0])),
            before_first_action: &|| Ok(()),
            after_each_action: &mut |_| {},
            events: &mut |event| heard.push(event),
        };
        let all: Vec<usize> = (0..graph.actions.len()).collect();
        let result = execute(&Machine::new(graph, &options, &files), &all, &mut state, hooks);
        drop(options);
        self.cache.iter().for_each(|cache| cache.settle(&self.cancel, events));

        let mut launched = Launched::default();
        let mut printed = vec![String::new(); all.len()];
        for event in heard {
            let Event::Finished { action, outcome, output } = event else {
                events(event);
                continue;
            };
            printed[action] = output;
            let record = state.record(&graph.actions[action]);
            if let Some(record) = record.filter(|_| outcome == Outcome::Cached) {
                launched.hits += 1;
                launched.saved += Duration::from_millis(record.cost.millis);
            } else {
                launched.misses += 1;
            }
            if record.is_some() {
                launch.write_depfile(action, &state)?;
            }
        }
        launched.printed = printed.concat();
        launched.status = match result {
            Ok(_) => 0,
            Err(BuildError::Failed(failures)) => failures.first().map_or(1, |failure| failure.code),
            Err(error) => return Err(error),
        };
        Ok(launched)
    }
}
