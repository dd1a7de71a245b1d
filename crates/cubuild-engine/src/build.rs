//! The two ways to run a graph: as a build whose state is kept for the next, or once.

use std::path::Path;
use std::time::{Duration, Instant};

use cubuild_os::{BuildLock, Digest, OWNER_DIR, STATE_DIR};
use cuda_model::internal::wait_for_lock;
use cuda_model::{Action, ActionGraph, BuildError, Event, FilePath, Outcome, Summary};

use crate::cache::Repetition;
use crate::executor::{Hooks, execute};
use crate::files::Files;
use crate::look_ahead::LookAhead;
use crate::output::SHARED_DIR;
use crate::settings::Settings;
use crate::state::State;
use crate::strategy::Strategy;
use crate::worker::Machine;

/// So much finished work is lost at most, if the build is killed.
const SAVE_EVERY: Duration = Duration::from_secs(5);

/// Brings `goals` up to date in the graph's build directory, or everything if there are none.
pub fn build(
    graph: &ActionGraph,
    goals: &[String],
    settings: &Settings,
    strategy: &dyn Strategy,
    look_ahead: Option<&LookAhead>,
    events: &mut dyn FnMut(Event),
) -> Result<Summary, BuildError> {
    let (needed, build_dir) = (graph.needed_for(goals)?, graph.layout.build_dir());
    let _lock = wait_for_lock(BuildLock::acquire, build_dir, &settings.cancel, events)?;
    let mut seen = look_ahead.and_then(|ahead| ahead.finish(&graph.layout));
    for (file, text) in &graph.files {
        let path = graph.layout.absolute(file);
        let written = cubuild_os::write_if_changed(Path::new(&path), text.as_bytes());
        if written.map_err(BuildError::io("write", &path))? {
            seen = None;
        }
    }
    let (mut state, files) = seen.unwrap_or_else(|| {
        let (state, digests) = State::load(build_dir);
        (state, Files::new(build_dir, settings.cache.clone(), digests))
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
    let shared_dir = FilePath::Build(format!("{STATE_DIR}/work/{SHARED_DIR}"));
    let machine =
        Machine::new(graph, settings, &files, Some(shared_dir.clone()), strategy.tool_knowledge());
    let result = execute(&machine, strategy, &needed, &mut state, hooks);
    drop(machine);

    drop(std::fs::remove_dir_all(graph.layout.absolute(&shared_dir)));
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
    if let Some(cache) = &settings.cache {
        cache.settle(Repetition::EveryTime, &settings.cancel, events);
    }
    result
}

/// What one action of [`run_once`] has come to.
#[derive(Debug, Clone, Default)]
pub struct ActionReport {
    /// Its messages.
    pub printed: String,
    /// The status of its tool, which is 0 after a success.
    pub code: i32,
    /// How long its processes once ran, if it came whole from the cache.
    pub cached: Option<Duration>,
}

/// Runs every action of a graph that has no build directory, and reports on each in order.
///
/// Nothing is kept but the cache. A tool that fails is no error, and holds back no other.
pub fn run_once(
    graph: &ActionGraph,
    settings: &Settings,
    strategy: &dyn Strategy,
    events: &mut dyn FnMut(Event),
) -> Result<Vec<ActionReport>, BuildError> {
    let settings = &Settings { keep_going: true, ..settings.clone() };
    let files = Files::new(graph.layout.build_dir(), settings.cache.clone(), Vec::new());
    // A listener may block, and must not do so while the peers wait for their turns.
    let (mut state, mut heard) = (State::default(), Vec::new());
    let hooks = Hooks {
        work_dir: &|action| private_dir_beside(&graph.layout.argument(&action.outputs[0])),
        before_first_action: &|| Ok(()),
        after_each_action: &mut |_| {},
        events: &mut |event| heard.push(event),
    };
    let machine = Machine::new(graph, settings, &files, None, strategy.tool_knowledge());
    let result =
        execute(&machine, strategy, &Vec::from_iter(0..graph.actions.len()), &mut state, hooks);
    drop(machine);
    if let Some(cache) = &settings.cache {
        cache.settle(Repetition::OncePerOutage, &settings.cancel, events);
    }

    let (mut reports, mut failed) =
        (vec![ActionReport::default(); graph.actions.len()], Vec::new());
    for event in heard {
        let Event::Finished { action, outcome, output } = event else {
            events(event);
            continue;
        };
        let record = state.record(&graph.actions[action]).filter(|_| outcome == Outcome::Cached);
        reports[action].cached = record.map(|record| Duration::from_millis(record.cost.millis));
        reports[action].printed = output;
        failed.extend((outcome == Outcome::Failed).then_some(action));
    }
    match result {
        Ok(_) => {}
        // The failures are in the order of their events.
        Err(BuildError::Failed(failures)) => {
            failed
                .iter()
                .zip(failures)
                .for_each(|(index, failure)| reports[*index].code = failure.code);
        }
        Err(error) => return Err(error),
    }
    Ok(reports)
}

/// The private directory that [`run_once`] gives the action with this output.
pub fn private_dir_beside(output: &str) -> String {
    format!("{output}.cubuild-work")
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
