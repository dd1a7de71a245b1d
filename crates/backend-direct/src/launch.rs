//! The compiles of one raw command through the engine, for build systems that are not cubuild.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, CompileHints, Dependencies, Event, Failure,
    FilePath, Language, Outcome,
};
use nvcc_phases::{CommandLine, Depfile, Driver, SourceCompile, SourceKind};

use crate::executor::{Hooks, execute};
use crate::files::Files;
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
    /// How many of those came from the remote cache.
    pub remote_hits: u64,
    /// How many were compiled, with success or not.
    pub misses: u64,
    /// How long the processes of the hits had once run.
    pub saved: Duration,
}

/// A launch's place in its group, and its sole right to its private directories, until this is dropped.
#[derive(Debug)]
pub struct Reservation<'a> {
    launch: &'a Launch,
    _locks: Option<File>,
    group: Option<Arc<LaunchGroup>>,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if let Some(link) = &self.launch.line.link {
            drop(std::fs::remove_dir_all(self.launch.path(&link.objects_dir)));
        }
    }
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

    /// GCC and clang go on with their other sources after a failure, and nvcc does not.
    fn stops_at_a_failure(&self) -> bool {
        Driver::of(&self.line.compiles[0].args[0]) == Some(Driver::Nvcc)
    }

    /// For each source but the first, the files that must stay as they are if an earlier one fails.
    fn files_of_later_sources(&self) -> Vec<Vec<OldFile>> {
        let files_of = |compile: &SourceCompile| {
            let paths = compile.depfile.iter().map(Depfile::path).chain([&*compile.output]);
            paths.map(|path| OldFile::read(self.path(path))).collect()
        };
        let later = self.line.compiles.iter().skip(1).filter(|_| self.stops_at_a_failure());
        later.map(files_of).collect()
    }

    fn path(&self, path: &str) -> PathBuf {
        Path::new(self.graph.layout.root()).join(path)
    }
}

/// What stood at a path before the launch.
struct OldFile {
    path: PathBuf,
    contents: Option<(Vec<u8>, SystemTime)>,
}

impl OldFile {
    fn read(path: PathBuf) -> Self {
        let modified = std::fs::metadata(&path).and_then(|status| status.modified());
        Self { contents: std::fs::read(&path).ok().zip(modified.ok()), path }
    }

    /// A file that cannot be put back is removed, so that it is made again.
    fn put_back(&self) {
        let write = |(bytes, modified): &(Vec<u8>, SystemTime)| {
            cubuild_os::write_if_changed(&self.path, bytes)?;
            File::open(&self.path)?.set_modified(*modified)
        };
        if self.contents.as_ref().is_none_or(|contents| write(contents).is_err()) {
            drop(std::fs::remove_file(&self.path));
        }
    }
}

fn action_of(compile: &SourceCompile, graph: &ActionGraph) -> Action {
    let [source, object] = [&compile.source, &compile.output].map(|path| FilePath::new(path));
    // One source may be compiled to one place twice, with other defines, and both objects be kept.
    let paths = [&object, &source].map(|path| graph.layout.absolute(path));
    let identity =
        [&paths[..], &nvcc_phases::flags_for_host_source(&compile.args[1..])].concat().join("\n");
    let output = graph.layout.argument(&object);
    // The command's own dependency file is written afterwards, from the files that this one lists.
    let listing = compile.depfile.as_ref().map_or("-MD", Depfile::flag);
    let depfile = format!("{}/headers.d", work_dir(&output));
    let more = ["-o", &output, listing, "-MF", &depfile].map(str::to_owned);
    let args = [&compile.args[..], &more].concat();
    let mut action = Action::new(ActionKind::Compile, format!("compile {source}"), args, object);
    action.inputs.push(source.clone());
    action.tools = graph.tools.iter().chain(&action.args[..1]).cloned().collect();
    action.dependencies = Dependencies::Gcc(FilePath::new(&depfile));
    let mut hints = CompileHints::nvcc(source, identity);
    let is_nvcc = Driver::of(&compile.args[0]) == Some(Driver::Nvcc);
    hints.nvcc = is_nvcc && compile.kind == SourceKind::Cuda;
    hints.language = match compile.kind {
        SourceKind::Cuda => Language::Cuda,
        // nvcc hides the host compiler's command, so no header can be precompiled for it.
        SourceKind::Cxx if !is_nvcc => Language::Cxx,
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
    /// Joins the user's other launches, and waits for those that write the same outputs.
    #[doc(hidden)]
    pub fn reserve<'a>(&self, launch: &'a Launch) -> Result<Reservation<'a>, BuildError> {
        let (group, layout) = (LaunchGroup::join(&self.env).map(Arc::new), &launch.graph.layout);
        let outputs: BTreeSet<String> = match &launch.line.link {
            Some(link) => [layout.absolute(&FilePath::new(&link.output))].into(),
            None => {
                launch.graph.actions.iter().map(|own| layout.absolute(&own.outputs[0])).collect()
            }
        };
        let locks = group.as_ref().and_then(|group| group.lock_outputs(&outputs, &self.cancel));
        match self.cancel.is_cancelled() {
            true => Err(BuildError::Cancelled),
            false => Ok(Reservation { launch, _locks: locks, group }),
        }
    }

    /// Does the compiles of a command as its compiler would. No state is kept but the cache.
    ///
    /// It shares job slots, memory, fork servers and precompiled headers with the user's other launches.
    /// After any error but a cancellation, the caller should run the command as it is.
    #[doc(hidden)]
    pub fn launch(
        &self,
        reservation: &Reservation<'_>,
        has_terminal: bool,
        events: &mut dyn FnMut(Event),
    ) -> Result<Launched, BuildError> {
        let (launch, graph) = (reservation.launch, &reservation.launch.graph);
        let launching = Launching {
            source_root: launch.source_root.clone(),
            depfiles: launch.line.compiles.iter().map(|compile| compile.depfile.clone()).collect(),
            has_terminal,
            group: reservation.group.clone(),
        };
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
        let (all, before) =
            (Vec::from_iter(0..graph.actions.len()), launch.files_of_later_sources());
        let result = execute(&Machine::new(graph, &options, &files), &all, &mut state, hooks);
        self.cache.iter().for_each(|cache| cache.settle(&self.cancel, events));

        let remote_hits = self.remote_stats().map_or(0, |stats| stats.compiles as u64);
        let mut launched = Launched { remote_hits, ..Launched::default() };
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
        }
        let failed = graph.actions.iter().position(|action| state.record(action).is_none());
        if let Some(first) = failed.filter(|_| launch.stops_at_a_failure()) {
            printed.truncate(first + 1);
            before.iter().skip(first).flatten().for_each(OldFile::put_back);
        }
        launched.printed = printed.concat();
        launched.status = match result {
            Ok(_) => 0,
            Err(BuildError::Failed(failures)) => {
                let is_first = |own: &&Failure| {
                    failed.is_some_and(|first| own.description == graph.actions[first].description)
                };
                failures.iter().find(is_first).map_or(1, |failure| failure.code)
            }
            Err(error) => return Err(error),
        };
        Ok(launched)
    }
}
