//! Which actions of a graph are fresh, which are stale, and in which order the stale ones start.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use cubuild_os::Digest;
use cuda_model::{Action, ActionGraph, BuildError, FilePath, Language, Reason};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::freshness::World;
use crate::judge::{Judge, Verdict};
use crate::key::Key;
use crate::state::State;

/// One walk through the actions that some goals need.
pub(crate) struct Agenda<'a> {
    graph: &'a ActionGraph,
    world: World<'a>,
    judge: Judge<'a>,
    /// The verdicts from before anything ran, which were reached on all cores at once.
    early_verdicts: Vec<Option<Verdict>>,
    dependents: Vec<Vec<usize>>,
    /// For each action, how many others it still waits for.
    blockers: Vec<usize>,
    estimates: Vec<Estimate>,
    unblocked: VecDeque<usize>,
    /// The actions that are ready to start, the one with the longest remaining path first.
    stale: BTreeMap<(Reverse<u64>, usize), Stale>,
    /// The actions that have run.
    rebuilt: Vec<usize>,
    pub(crate) done: usize,
    pub(crate) total: usize,
}

/// An action that must run.
pub(crate) struct Stale {
    pub(crate) index: usize,
    pub(crate) reason: Reason,
    pub(crate) key: Key,
    /// The digest of its source, if it is a compile.
    pub(crate) source: Option<Digest>,
    pub(crate) estimate: Estimate,
}

/// Expected times in milliseconds.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Estimate {
    /// The time of the action itself.
    pub(crate) itself: u64,
    /// The time of the longest chain of actions that must follow this one.
    pub(crate) after: u64,
}

impl<'a> Agenda<'a> {
    pub(crate) fn new(needed: &[usize], judge: Judge<'a>, state: &State) -> Self {
        let (graph, world) = (judge.machine.graph, judge.machine.world());
        let prerequisites = graph.prerequisites();
        let mut dependents = vec![Vec::new(); graph.actions.len()];
        let mut estimates = vec![Estimate::default(); graph.actions.len()];
        for &index in needed.iter().rev() {
            let action = &graph.actions[index];
            let recorded = state.record(action).map(|record| record.cost.millis);
            estimates[index].itself =
                recorded.filter(|millis| *millis > 0).unwrap_or_else(|| guess_millis(action));
            let chain = estimates[index].itself.saturating_add(estimates[index].after);
            for &earlier in &prerequisites[index] {
                dependents[earlier].push(index);
                estimates[earlier].after = estimates[earlier].after.max(chain);
            }
        }
        Self {
            graph,
            world,
            early_verdicts: judge.verdicts(needed, state),
            judge,
            dependents,
            blockers: prerequisites.iter().map(Vec::len).collect(),
            estimates,
            unblocked: needed
                .iter()
                .copied()
                .filter(|index| prerequisites[*index].is_empty())
                .collect(),
            stale: BTreeMap::new(),
            rebuilt: Vec::new(),
            done: 0,
            total: needed.len(),
        }
    }

    /// Sorts the actions that no longer wait into fresh and stale ones.
    pub(crate) fn examine(&mut self, state: &State) -> Result<(), BuildError> {
        while let Some(index) = self.unblocked.pop_front() {
            let early = self.early_verdicts.get_mut(index).and_then(Option::take);
            let Verdict { key, reason } = early.unwrap_or_else(|| self.judge.verdict(index, state));
            match reason {
                Some(reason) => self.add_stale(index, key, reason)?,
                None => self.release(index),
            }
        }
        Ok(())
    }

    pub(crate) fn stale_count(&self) -> usize {
        self.stale.len()
    }

    pub(crate) fn next_stale(&mut self) -> Option<Stale> {
        self.stale.pop_first().map(|(_, stale)| stale)
    }

    /// Notes that an action has run with success, which may unblock others.
    pub(crate) fn finish(&mut self, index: usize) {
        self.rebuilt.push(index);
        self.early_verdicts.clear();
        self.release(index);
    }

    fn release(&mut self, index: usize) {
        self.done += 1;
        for &dependent in self.dependents[index].iter().rev() {
            self.blockers[dependent] -= 1;
            if self.blockers[dependent] == 0 {
                self.unblocked.push_back(dependent);
            }
        }
    }

    fn add_stale(&mut self, index: usize, key: Key, reason: Reason) -> Result<(), BuildError> {
        let (action, layout, files) =
            (&self.graph.actions[index], &self.graph.layout, self.world.files);
        if let Some(input) =
            action.inputs.iter().find(|input| files.stamp(&layout.absolute(input)).is_none())
        {
            let (action, path) = (action.description.clone(), input.clone());
            return Err(BuildError::MissingInput { action, path });
        }
        let source = action
            .compile
            .as_ref()
            .and_then(|hints| files.contents(&layout.absolute(&hints.source)));
        let mut estimate = self.estimates[index];
        // Among equals, the larger source is likely to take longer.
        if reason == Reason::New {
            estimate.itself += source.map_or(0, |(stamp, _)| stamp.size / 20);
        }
        let stale =
            Stale { index, reason, key, source: source.map(|(_, digest)| digest), estimate };
        self.stale.insert((Reverse(estimate.itself.saturating_add(estimate.after)), index), stale);
        Ok(())
    }

    /// The actions that have read the output of another without declaring it, which has changed
    /// since. Another walk then finds them stale.
    pub(crate) fn readers_of_stale_outputs(&self, needed: &[usize], state: &State) -> Vec<usize> {
        let (actions, files) = (&self.graph.actions, self.world.files);
        // A new output is also news about the folders on its way.
        let mut by_name: FxHashMap<&str, Vec<(usize, &FilePath)>> = FxHashMap::default();
        for &index in &self.rebuilt {
            for output in &actions[index].outputs {
                let names = output.as_str().split('/');
                names.for_each(|name| by_name.entry(name).or_default().push((index, output)));
            }
        }
        let real = |path: String| std::fs::canonicalize(path).ok();
        let has_missed = |reader: &usize| {
            let groups =
                state.footprint(&actions[*reader]).filter(|group| files.is_output(&group.dir));
            let mut facts = groups
                .flat_map(|group| group.facts.iter().map(move |(name, fact)| (group, name, fact)));
            facts.any(|(group, name, fact)| {
                let Some(outputs) = by_name.get(name.as_str()) else { return false };
                if self.world.holds(&files.dir(&group.dir), name, fact) {
                    return false;
                }
                // A command that looks at what is made from its own output would never be fresh.
                let (seen, followers) = (real(group.path_of(name)), self.followers(*reader));
                let mut others = outputs.iter().filter(|(index, _)| !followers.contains(index));
                others.any(|(_, output)| {
                    let paths = real(self.graph.layout.absolute(output)).zip(seen.as_ref());
                    paths.is_some_and(|(output, seen)| output.starts_with(seen))
                })
            })
        };
        needed.iter().copied().filter(|reader| !by_name.is_empty() && has_missed(reader)).collect()
    }

    /// An action, and all that must follow it.
    fn followers(&self, index: usize) -> FxHashSet<usize> {
        let (mut open, mut seen) = (vec![index], FxHashSet::from_iter([index]));
        while let Some(next) = open.pop() {
            open.extend(self.dependents[next].iter().filter(|dependent| seen.insert(**dependent)));
        }
        seen
    }
}

fn guess_millis(action: &Action) -> u64 {
    match &action.compile {
        Some(hints) if hints.language == Language::Cuda => {
            1000 + 700 * hints.architectures.iter().count() as u64
        }
        Some(_) => 500,
        None => 100,
    }
}
