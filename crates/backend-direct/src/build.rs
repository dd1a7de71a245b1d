//! A build of a graph in its build directory, whose state is kept for the next one.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use cubuild_os::{BuildLock, Digest, OWNER_DIR, STATE_DIR};
use cuda_model::{
    Action, ActionGraph, Backend, BuildError, Cancel, Environment, Event, FilePath, Summary,
};

use crate::cache::RemoteStats;
use crate::executor::{Hooks, execute};
use crate::expand::{headers_dir, plain_objects_dir};
use crate::files::Files;
use crate::footprint::{Fact, Usage};
use crate::options::Direct;
use crate::state::State;
use crate::worker::Machine;

/// So much finished work is lost at most, if the build is killed.
const SAVE_EVERY: Duration = Duration::from_secs(5);

impl Backend for Direct {
    fn cancellation(&self) -> Cancel {
        self.cancel.clone()
    }

    fn build(
        &self,
        graph: &ActionGraph,
        goals: &[String],
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError> {
        let (needed, build_dir) = (graph.needed_for(goals)?, graph.layout.build_dir());
        let _lock = BuildLock::acquire(Path::new(build_dir), &self.cancel, events)?;
        let mut seen = self.look_ahead.as_ref().and_then(|ahead| ahead.finish(&graph.layout));
        for (file, text) in &graph.files {
            let path = graph.layout.absolute(file);
            let written = cubuild_os::write_if_changed(Path::new(&path), text.as_bytes());
            if written.map_err(BuildError::io("write", &path))? {
                seen = None;
            }
        }
        let (mut state, files) = seen.unwrap_or_else(|| {
            let (state, digests) = State::load(build_dir);
            (state, Files::new(build_dir, self.cache.clone(), digests))
        });

        let (mut saved, mut has_news) = (Instant::now(), false);
        let mut save_now_and_then = |state: &State| {
            has_news = true;
            if saved.elapsed() > SAVE_EVERY {
                drop(state.save(build_dir, &files));
                saved = Instant::now();
            }
        };
        let hooks = Hooks {
            work_dir: &|action| work_dir(graph, action),
            before_first_action: &|| claim(Path::new(build_dir)),
            after_each_action: &mut save_now_and_then,
            events,
        };
        let result = execute(&Machine::new(graph, self, &files), &needed, &mut state, hooks);

        for dir in [plain_objects_dir(), headers_dir()] {
            drop(std::fs::remove_dir_all(Path::new(build_dir).join(dir)));
        }
        if result.is_ok() && needed.len() == graph.actions.len() {
            state.keep_only(&graph.actions);
        }
        // A state that is not saved costs time and nothing else: its old records no longer match.
        if (has_news || files.has_new_digests())
            && let Err(error) = state.save(build_dir, &files)
        {
            events(Event::Notice(format!(
                "cannot save the state in {build_dir}, so the next build does more: {error}"
            )));
        }
        self.cache.iter().for_each(|cache| cache.settle_build(&self.cancel, events));
        result
    }
}

impl Direct {
    /// What the builds of this backend and of its clones have taken from the remote cache and given
    /// to it. There is no answer if it has no remote cache.
    #[doc(hidden)]
    pub fn remote_stats(&self) -> Option<RemoteStats> {
        Some(self.cache.as_ref()?.remote()?.stats())
    }
}

/// The absolute paths of the headers and sources that the last build of `graph` read, and of the
/// other files that its tools opened.
///
/// There is no answer if that is not known of some action, which must then run in the next build.
pub fn discovered_inputs(graph: &ActionGraph) -> Option<BTreeSet<String>> {
    let (paths, are_all) = known_inputs(graph);
    are_all.then_some(paths)
}

/// Those of the [`discovered_inputs`] that are known, and whether they are all.
#[doc(hidden)]
pub fn known_inputs(graph: &ActionGraph) -> (BTreeSet<String>, bool) {
    let (state, _) = State::load(graph.layout.build_dir());
    let (mut paths, mut are_all) = (BTreeSet::new(), true);
    for group in graph.actions.iter().flat_map(|action| state.footprint(action)) {
        for (name, fact) in &group.facts {
            match fact {
                Fact::Unknown { .. } => are_all = false,
                Fact::Contents { usage: Usage::Read | Usage::Named, .. } | Fact::Status { .. } => {
                    paths.insert(group.path_of(name));
                }
                _ => {}
            }
        }
    }
    (paths, are_all)
}

/// The absolute paths at which the last build of `graph` looked for a file in vain.
///
/// A folder that it listed is given as `FOLDER/*`, since any new name there may matter.
#[doc(hidden)]
pub fn absent_inputs(graph: &ActionGraph) -> BTreeSet<String> {
    let (state, _) = State::load(graph.layout.build_dir());
    let groups = graph.actions.iter().flat_map(|action| state.footprint(action));
    let absent = groups.flat_map(|group| {
        group.facts.iter().filter_map(|(name, fact)| match fact {
            Fact::Absent => Some(group.path_of(name)),
            Fact::Listing { .. } => Some(group.path_of(name) + "/*"),
            _ => None,
        })
    });
    absent.collect()
}

/// The variables that the last build of `graph` may have read unseen. Those that it has declared to
/// read need not be set.
#[doc(hidden)]
pub fn variables_read(graph: &ActionGraph, env: &Environment) -> BTreeSet<String> {
    let (state, _) = State::load(graph.layout.build_dir());
    let facts = graph
        .actions
        .iter()
        .flat_map(|action| state.footprint(action))
        .flat_map(|group| &group.facts);
    let names = facts.flat_map(|(_, fact)| match fact {
        Fact::Variables { declared: Some(names), .. } => names.clone(),
        Fact::Variables { .. } => {
            env.lasting().filter_map(|(name, _)| Some(name.to_str()?.to_owned())).collect()
        }
        _ => Vec::new(),
    });
    names.collect()
}

/// An action's private directory has the same name in every build, since commands hold that name.
fn work_dir(graph: &ActionGraph, action: &Action) -> String {
    let output = action.outputs.first().map_or("", FilePath::as_str);
    let name = format!("{STATE_DIR}/work/{:.16}", Digest::of(output.as_bytes()).to_string());
    graph.layout.argument(&FilePath::Build(name))
}

/// Tells Ninja and Make that the outputs are no longer theirs, and clears up after a killed build.
fn claim(build_dir: &Path) -> Result<(), BuildError> {
    drop(std::fs::remove_dir_all(build_dir.join(STATE_DIR).join("work")));
    for owner in std::fs::read_dir(build_dir.join(OWNER_DIR)).into_iter().flatten().flatten() {
        cubuild_os::remove_file(&owner.path()).map_err(BuildError::io("remove", owner.path()))?;
    }
    Ok(())
}
