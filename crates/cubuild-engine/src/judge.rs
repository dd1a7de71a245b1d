//! Whether an action must run, and why. It is fresh if its key, its footprint and its outputs are as
//! its record has them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cuda_model::{Action, Reason};

use crate::key::{Key, Keys};
use crate::roots::Roots;
use crate::state::{Record, State};
use crate::strategy::Strategy;
use crate::worker::Machine;

/// Records hold the paths of their own checkout, so their keys name no root.
static NO_ROOTS: Roots = Roots::NONE;

/// How many actions a thread takes at a time. With no more than these, no thread is started.
const BATCH: usize = 32;

pub(crate) struct Judge<'a> {
    pub(crate) machine: &'a Machine<'a>,
    pub(crate) strategy: &'a dyn Strategy,
    /// What must run in every build does so in its first walk.
    pub(crate) is_first_walk: bool,
}

/// An action's key, and the reason for it to run if there is one.
pub(crate) struct Verdict {
    pub(crate) key: Key,
    pub(crate) reason: Option<Reason>,
}

impl<'a> Judge<'a> {
    pub(crate) fn verdict(&self, index: usize, state: &State) -> Verdict {
        self.verdict_with(&mut self.keys(), index, state)
    }

    /// The verdict on each of the `needed` actions, by its index. Most of the work is the kernel's,
    /// in looking at files, and is spread over the cores.
    pub(crate) fn verdicts(&self, needed: &[usize], state: &State) -> Vec<Option<Verdict>> {
        let next_batch = AtomicUsize::new(0);
        let work = || {
            let (mut keys, mut verdicts) = (self.keys(), Vec::new());
            while let Some(batch) = needed.chunks(BATCH).nth(next_batch.fetch_add(1, Relaxed)) {
                verdicts.extend(
                    batch.iter().map(|index| (*index, self.verdict_with(&mut keys, *index, state))),
                );
            }
            verdicts
        };
        let batches = needed.len().div_ceil(BATCH);
        let threads = if batches > 1 {
            std::thread::available_parallelism().map_or(1, usize::from)
        } else {
            1
        };
        let mut by_index: Vec<Option<Verdict>> =
            self.machine.graph.actions.iter().map(|_| None).collect();
        std::thread::scope(|scope| {
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let helpers: Vec<_> = (1..threads.min(batches).min(8)).filter_map(spawn).collect();
            let of_helpers = helpers.into_iter().filter_map(|helper| helper.join().ok()).flatten();
            work()
                .into_iter()
                .chain(of_helpers)
                .for_each(|(index, verdict)| by_index[index] = Some(verdict));
        });
        by_index
    }

    fn keys(&self) -> Keys<'a> {
        Keys::new(&NO_ROOTS, self.machine.graph.layout.root(), &self.machine.settings.env)
    }

    fn verdict_with(&self, keys: &mut Keys<'_>, index: usize, state: &State) -> Verdict {
        let action = &self.machine.graph.actions[index];
        let key =
            keys.of_action(action, &self.machine.graph.layout, &self.strategy.settings_of(action));
        let Some(record) = state.record(action) else {
            return Verdict { key, reason: Some(Reason::New) };
        };
        let is_verified = self.is_first_walk && self.strategy.verifies(action);
        let has_cache = self.machine.settings.cache.is_some();
        let reason = (key.difference(&record.key))
            .or_else(|| self.changed_input(action, record, state))
            .or_else(|| self.changed_output(action, record))
            .or((record.used_cache && !has_cache).then_some(Reason::FromCache))
            .or(is_verified.then_some(Reason::Verify))
            .or((self.is_first_walk && action.always).then_some(Reason::Always));
        Verdict { key, reason }
    }

    fn changed_input(&self, action: &Action, record: &Record, state: &State) -> Option<Reason> {
        let difference = state.difference(record, self.machine.world())?;
        if action.tools.contains(&difference.path) {
            return Some(Reason::ToolChanged);
        }
        Some(self.machine.world().reason(&difference, action.compile.is_some()))
    }

    fn changed_output(&self, action: &Action, record: &Record) -> Option<Reason> {
        let (output, _) = action.outputs.iter().zip(&record.outputs).find(|(output, made)| {
            let contents = self.machine.files.contents(&self.machine.graph.layout.absolute(output));
            contents.is_none_or(|(stamp, digest)| {
                digest != made.digest || stamp.executable != made.executable
            })
        })?;
        Some(Reason::OutputChanged(output.to_string()))
    }
}
