//! The one thread that decides what runs next. Each action that runs gets a thread of its own.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use cubuild_os::{BuildLock, OWNER_DIR, STATE_DIR};
use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, Event, Failure, Outcome, Reason, Summary,
};

use crate::Direct;
use crate::files::{Files, await_tick};
use crate::footprint::Group;
use crate::freshness::Freshness;
use crate::job::{Build, Job, Stop};
use crate::perform::Done;
use crate::state::{self, Facts, Interner, Records};

/// So much finished work is lost at most, if the build is killed.
const SAVE_EVERY: Duration = Duration::from_secs(5);

enum Message {
    Event(Event),
    Ended(usize, Box<Result<Done, Stop>>),
}

struct Schedule<'a> {
    build: &'a Build<'a>,
    events: &'a mut dyn FnMut(Event),
    freshness: Freshness<'a>,
    records: Records,
    groups: Interner<Group>,
    dependents: Vec<Vec<usize>>,
    /// For each action, how many others it still waits for.
    blockers: Vec<usize>,
    /// For each action, its expected time and that of the longest path after it.
    estimates: Vec<(u64, u64)>,
    unblocked: VecDeque<usize>,
    /// Out of date and ready to start, the longest remaining path first.
    stale: BTreeMap<(Reverse<u64>, usize), (Facts, Reason)>,
    running: usize,
    done: usize,
    total: usize,
    summary: Summary,
    failures: Vec<Failure>,
    error: Option<BuildError>,
    /// Whether any action has been started.
    busy: bool,
    saved: Instant,
}

pub(crate) fn build(
    options: &Direct,
    graph: &ActionGraph,
    goals: &[String],
    events: &mut dyn FnMut(Event),
) -> Result<Summary, BuildError> {
    let needed = graph.needed_for(goals)?;
    let build_dir = graph.layout.build_dir();
    let _lock = BuildLock::acquire(Path::new(build_dir), &options.cancel, events)?;
    for (file, text) in &graph.files {
        let path = graph.layout.absolute(file);
        cubuild_os::write_if_changed(Path::new(&path), text.as_bytes())
            .map_err(BuildError::io("write", &path))?;
    }
    let (records, stored) = state::load(build_dir);
    let files = Files::new(build_dir, stored);
    let build = Build::new(graph, options, &files);
    let mut schedule = Schedule::new(&build, &needed, records, events);
    std::thread::scope(|scope| schedule.run(scope));

    let complete = schedule.done == graph.actions.len();
    if complete && schedule.records.len() > graph.actions.len() {
        let outputs: rustc_hash::FxHashSet<&str> = graph.actions.iter().map(key).collect();
        schedule.records.retain(|output, _| outputs.contains(output.as_str()));
    }
    if schedule.busy || files.changed() {
        schedule.save(complete);
    }
    options.cache.iter().for_each(|cache| cache.settle());
    match schedule.error {
        _ if options.cancel.is_cancelled() => Err(BuildError::Cancelled),
        Some(error) => Err(error),
        None if !schedule.failures.is_empty() => Err(BuildError::Failed(schedule.failures)),
        None => Ok(schedule.summary),
    }
}

fn key(action: &Action) -> &str {
    action.outputs.first().map_or("", |output| output.as_str())
}

impl<'a> Schedule<'a> {
    fn new(
        build: &'a Build<'a>,
        needed: &[usize],
        records: Records,
        events: &'a mut dyn FnMut(Event),
    ) -> Self {
        let graph = build.graph;
        let prerequisites = graph.prerequisites();
        let mut dependents = vec![Vec::new(); graph.actions.len()];
        let mut estimates = vec![(0, 0); graph.actions.len()];
        for &index in needed.iter().rev() {
            let action = &graph.actions[index];
            let recorded = records
                .get(key(action))
                .map(|record| record.facts.cost.millis)
                .filter(|millis| *millis > 0);
            estimates[index].0 = recorded.unwrap_or_else(|| guess_millis(action));
            for &earlier in &prerequisites[index] {
                dependents[earlier].push(index);
                estimates[earlier].1 =
                    estimates[earlier].1.max(estimates[index].0 + estimates[index].1);
            }
        }
        Self {
            build,
            events,
            freshness: Freshness::new(graph, build.options, build.files),
            records,
            groups: Interner::default(),
            dependents,
            blockers: prerequisites.iter().map(Vec::len).collect(),
            estimates,
            unblocked: needed
                .iter()
                .copied()
                .filter(|index| prerequisites[*index].is_empty())
                .collect(),
            stale: BTreeMap::new(),
            running: 0,
            done: 0,
            total: needed.len(),
            summary: Summary::default(),
            failures: Vec::new(),
            error: None,
            busy: false,
            saved: Instant::now(),
        }
    }

    fn run<'scope>(&mut self, scope: &'scope Scope<'scope, 'a>) {
        let (sender, messages) = mpsc::channel();
        loop {
            self.examine();
            // More actions than slots are under way, so that a slot that comes free finds a phase.
            while self.running < 2 * self.build.pool.limit() && !self.stopping() {
                let Some(((_, index), (facts, reason))) = self.stale.pop_first() else { break };
                if let Err(error) = self.start(scope, index, facts, reason, sender.clone()) {
                    self.error.get_or_insert(error);
                }
            }
            if self.running == 0 {
                return;
            }
            match messages.recv() {
                Ok(Message::Event(event)) => (self.events)(event),
                Ok(Message::Ended(index, result)) => self.ended(index, *result),
                Err(_) => return,
            }
        }
    }

    fn stopping(&self) -> bool {
        let options = self.build.options;
        self.error.is_some()
            || options.cancel.is_cancelled()
            || (!self.failures.is_empty() && !options.keep_going)
    }

    /// Sorts the actions that no longer wait into fresh and stale ones.
    fn examine(&mut self) {
        let before = self.done;
        while let Some(index) = self.unblocked.pop_front() {
            let action = &self.build.graph.actions[index];
            match self.freshness.facts(action) {
                Ok(facts) => {
                    match self.freshness.reason(action, &facts, self.records.get(key(action))) {
                        Some(reason) => {
                            // Among equals, the larger source is likely to take longer.
                            let size = || {
                                cubuild_os::Stamp::of(
                                    self.build.graph.layout.absolute(action.inputs.first()?),
                                )
                            };
                            if reason == Reason::New && action.compile.is_some() {
                                self.estimates[index].0 +=
                                    size().map_or(0, |stamp| stamp.size / 20);
                            }
                            let (own, after) = self.estimates[index];
                            self.stale.insert((Reverse(own + after), index), (facts, reason));
                        }
                        None => self.release(index),
                    }
                }
                Err(error) => drop(self.error.get_or_insert(error)),
            }
        }
        if self.done != before || (!self.busy && !self.stale.is_empty()) {
            (self.events)(Event::Progress { done: self.done, total: self.total });
        }
    }

    fn release(&mut self, index: usize) {
        self.done += 1;
        for dependent in std::mem::take(&mut self.dependents[index]).into_iter().rev() {
            self.blockers[dependent] -= 1;
            if self.blockers[dependent] == 0 {
                self.unblocked.push_back(dependent);
            }
        }
    }

    fn start<'scope>(
        &mut self,
        scope: &'scope Scope<'scope, 'a>,
        index: usize,
        facts: Facts,
        reason: Reason,
        sender: Sender<Message>,
    ) -> Result<(), BuildError> {
        let build = self.build;
        if !std::mem::replace(&mut self.busy, true) {
            let dir = Path::new(build.graph.layout.build_dir());
            for owner in std::fs::read_dir(dir.join(OWNER_DIR)).into_iter().flatten().flatten() {
                cubuild_os::remove_file(&owner.path())
                    .map_err(BuildError::io("remove", owner.path()))?;
            }
            await_tick(&dir.join(STATE_DIR).join("clock"))
                .map_err(BuildError::io("write in", dir))?;
        }
        (self.events)(Event::Started { action: index, reason });
        let estimate = self.estimates[index];
        let earlier = self
            .records
            .get(key(&build.graph.actions[index]))
            .map(|record| record.facts.cost.clone())
            .unwrap_or_default();
        self.running += 1;
        scope.spawn(move || {
            let forward = |event| drop(sender.send(Message::Event(event)));
            let job = Job { estimate, earlier, ..Job::new(build, index, facts, &forward) };
            // Without an answer the scheduler would wait for ever.
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.perform()));
            let result = result.unwrap_or_else(|_| {
                Err(Stop::Failed(job.failure(
                    1,
                    "cubuild has a bug here; try `--no-split --no-cache`\n".to_owned(),
                )))
            });
            drop(sender.send(Message::Ended(index, Box::new(result))));
        });
        Ok(())
    }

    fn ended(&mut self, index: usize, result: Result<Done, Stop>) {
        let action = &self.build.graph.actions[index];
        self.running -= 1;
        match result {
            Ok(Done { mut record, outcome, output, .. }) => {
                record.footprint.groups.iter_mut().for_each(|group| self.groups.share(group));
                self.records.insert(key(action).to_owned(), record);
                self.summary.ran += 1;
                self.summary.cached += usize::from(outcome == Outcome::Cached);
                if matches!(action.kind, ActionKind::Generate | ActionKind::Copy) {
                    self.freshness.forget();
                }
                self.release(index);
                (self.events)(Event::Progress { done: self.done, total: self.total });
                (self.events)(Event::Finished { action: index, outcome, output });
            }
            Err(Stop::Failed(failure)) => {
                (self.events)(Event::Finished {
                    action: index,
                    outcome: Outcome::Failed,
                    output: failure.output.clone(),
                });
                self.failures.push(failure);
            }
            Err(Stop::Error(error)) => drop(self.error.get_or_insert(error)),
        }
        if self.saved.elapsed() > SAVE_EVERY {
            self.save(false);
        }
    }

    /// A state that is not saved costs time and nothing else: old records no longer match.
    fn save(&mut self, complete: bool) {
        let build_dir = self.build.graph.layout.build_dir();
        if let Err(error) = state::save(build_dir, &self.records, self.build.files.stored(complete))
        {
            (self.events)(Event::Notice(format!(
                "cannot save the state in {build_dir}, so the next build does more: {error}"
            )));
        }
        self.saved = Instant::now();
    }
}

fn guess_millis(action: &Action) -> u64 {
    match &action.compile {
        Some(hints) if hints.language == cuda_model::Language::Cuda => {
            1000 + 700 * hints.architectures.iter().count() as u64
        }
        Some(_) => 500,
        None => 100,
    }
}
