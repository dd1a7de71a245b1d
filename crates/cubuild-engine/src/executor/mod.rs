//! The one thread that decides. It advances the expansions of stale actions, admits their processes
//! to the pool, and hands every effect to a worker thread.

mod queue;
mod shared_pool;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Instant, SystemTime};

use cuda_model::{Action, ActionKind, BuildError, Event, Failure, Outcome, Span, Summary};

use self::queue::{Process, ProcessId, Queue, ran_out_of_memory};
use crate::agenda::{Agenda, Stale};
use crate::board::Board;
use crate::expansion::{Answer, Built, Effect, EffectId, Expansion, Request};
use crate::footprint::Footprint;
use crate::judge::Judge;
use crate::pool::Need;
use crate::run_result::RunResult;
use crate::state::{Cost, Record, State};
use crate::strategy::Strategy;
use crate::worker::{self, Machine, ProcessEnd, Workplace};

/// What differs between a build with a state and a single run.
pub(crate) struct Hooks<'h> {
    /// Gives the private directory of an action, as its commands are to name it.
    pub(crate) work_dir: &'h dyn Fn(&Action) -> String,
    /// Is called before anything is written.
    pub(crate) before_first_action: &'h dyn Fn() -> Result<(), BuildError>,
    /// Is called whenever the state has a new record or failure.
    pub(crate) after_each_action: &'h mut dyn FnMut(&State),
    pub(crate) events: &'h mut dyn FnMut(Event),
}

enum Message {
    Token(std::io::Result<jobserver::Acquired>),
    /// A process has ended. Its worker goes on to look at what it did.
    ProcessEnded(ProcessId, ProcessEnd),
    Answered(Ticket, Result<Answer, BuildError>),
}

/// Says whose effect a worker is doing.
#[derive(Clone, Copy)]
struct Ticket {
    action: usize,
    /// There is none for the cleaning up that ends every action.
    effect: Option<EffectId>,
    process: Option<ProcessId>,
}

/// An action that has been started and has not ended.
struct Underway<'a> {
    stale: Stale,
    place: Arc<Workplace<'a>>,
    stage: Stage<'a>,
    /// How many of its effects workers are doing.
    working: usize,
    cost: Cost,
    /// The footprints of its commands so far. They are kept if it fails.
    footprints: Vec<Arc<Footprint>>,
}

enum Stage<'a> {
    Expanding(Expansion<'a>),
    /// It has its result, and waits for its last workers.
    Ending(Result<Built, Stop>),
    CleaningUp(Result<Built, Stop>),
}

/// Why an action has no result.
enum Stop {
    Failed(Failure),
    Error(BuildError),
}

struct Executor<'a, 'h, 'scope> {
    machine: &'a Machine<'a>,
    strategy: &'a dyn Strategy,
    scope: &'scope Scope<'scope, 'a>,
    state: &'h mut State,
    hooks: Hooks<'h>,
    queue: Queue,
    sender: Sender<Message>,
    board: Rc<Board>,
    underway: BTreeMap<usize, Underway<'a>>,
    /// The effects that get their workers after this turn, so that no peer waits while threads start.
    handed_over: Vec<(Ticket, Arc<Workplace<'a>>, Effect)>,
    started: Instant,
    has_begun: bool,
    summary: Summary,
    failures: Vec<Failure>,
    error: Option<BuildError>,
}

/// Brings the `needed` actions up to date, and enters each that succeeds in `state`.
pub(crate) fn execute<'a, 'h>(
    machine: &'a Machine<'a>,
    strategy: &'a dyn Strategy,
    needed: &[usize],
    state: &'h mut State,
    hooks: Hooks<'h>,
) -> Result<Summary, BuildError> {
    let (sender, messages) = mpsc::channel();
    let tokens = sender.clone();
    let deliver = move |token| drop(tokens.send(Message::Token(token)));
    let queue = Queue::new(machine.settings, machine.graph.layout.root(), deliver);
    std::thread::scope(|scope| {
        let mut executor = Executor {
            machine,
            strategy,
            scope,
            state,
            hooks,
            queue,
            sender,
            board: Rc::new(Board::new(machine.settings.peers.as_deref())),
            underway: BTreeMap::new(),
            handed_over: Vec::new(),
            started: Instant::now(),
            has_begun: false,
            summary: Summary::default(),
            failures: Vec::new(),
            error: None,
        };
        executor.walk_until_settled(needed, &messages);
        match executor.error {
            _ if machine.settings.cancel.is_cancelled() => Err(BuildError::Cancelled),
            Some(error) => Err(error),
            None if !executor.failures.is_empty() => Err(BuildError::Failed(executor.failures)),
            None => Ok(executor.summary),
        }
    })
}

impl<'a> Executor<'a, '_, '_> {
    /// A chain of commands that read each other's outputs undeclared takes one walk for each link.
    /// A chain is no longer than the actions that have been found in it, so more walks mean a circle.
    fn walk_until_settled(&mut self, needed: &[usize], messages: &Receiver<Message>) {
        let (machine, strategy) = (self.machine, self.strategy);
        let mut readers = BTreeSet::new();
        for walk in 0.. {
            let judge = Judge { machine, strategy, is_first_walk: walk == 0 };
            let mut agenda = Agenda::new(needed, judge, self.state);
            self.walk(&mut agenda, messages);
            let late = agenda.readers_of_stale_outputs(needed, self.state);
            if self.is_stopping() || !self.failures.is_empty() || late.is_empty() {
                return;
            }
            readers.extend(late.iter().copied());
            if walk > readers.len() {
                let names: Vec<&str> = readers
                    .iter()
                    .map(|index| &*machine.graph.actions[*index].description)
                    .collect();
                self.error = Some(BuildError::Request(format!(
                    "the build does not settle, since these steps read each other's outputs in a circle: {}",
                    names.join(", ")
                )));
                return;
            }
        }
    }

    fn walk(&mut self, agenda: &mut Agenda<'a>, messages: &Receiver<Message>) {
        let mut message = None;
        loop {
            self.board.begin_turn();
            match message {
                Some(Message::Token(token)) => self.queue.add_token(token),
                Some(Message::ProcessEnded(id, end)) => self.process_ended(id, end),
                Some(Message::Answered(ticket, answer)) => self.answered(ticket, answer, agenda),
                None => {}
            }
            self.start_actions(agenda);
            self.advance_expansions();
            self.board.end_turn();
            self.start_processes();
            if self.underway.is_empty() {
                return;
            }
            message = self.wait(messages);
        }
    }

    /// The next message. There is none if a peer has given cause to advance the expansions.
    fn wait(&mut self, messages: &Receiver<Message>) -> Option<Message> {
        loop {
            // The executor holds a sender itself, so the channel never closes.
            let Some(patience) =
                self.queue.patience().into_iter().chain(self.board.patience()).min()
            else {
                return messages.recv().ok();
            };
            if let Ok(message) = messages.recv_timeout(patience) {
                return Some(message);
            }
            if self.board.is_turn_due() || self.machine.settings.cancel.is_cancelled() {
                return None;
            }
            self.start_processes();
        }
    }

    fn is_stopping(&self) -> bool {
        let settings = self.machine.settings;
        self.error.is_some()
            || settings.cancel.is_cancelled()
            || (!self.failures.is_empty() && !settings.keep_going)
    }

    /// Is called before the first action starts.
    fn begin(&mut self) -> Result<(), BuildError> {
        if self.queue.is_short_of_files && !self.machine.settings.is_verbatim() {
            let jobs = self.queue.pool.limit;
            (self.hooks.events)(Event::Notice(format!(
                "the limit on open files allows only {jobs} jobs at once; `ulimit -n` raises it"
            )));
        }
        (self.hooks.before_first_action)()
    }

    fn start_actions(&mut self, agenda: &mut Agenda<'a>) {
        let done_before = agenda.done;
        if let Err(error) = agenda.examine(self.state) {
            self.error.get_or_insert(error);
        }
        if agenda.done != done_before || (!self.has_begun && agenda.stale_count() > 0) {
            (self.hooks.events)(Event::Progress { done: agenda.done, total: agenda.total });
        }
        // More actions than slots are under way, so that a slot that comes free finds a command.
        while self.underway.len() < 2 * self.queue.pool.limit && !self.is_stopping() {
            let Some(stale) = agenda.next_stale() else { return };
            if !std::mem::replace(&mut self.has_begun, true)
                && let Err(error) = self.begin()
            {
                self.error = Some(error);
                return;
            }
            let Machine { graph, settings, .. } = *self.machine;
            let (index, action) = (stale.index, &graph.actions[stale.index]);
            (self.hooks.events)(Event::Started { action: index, reason: stale.reason.clone() });
            let work = (self.hooks.work_dir)(action);
            let place = Arc::new(Workplace::new(self.machine, action, work.clone()));
            let request = Request {
                graph,
                index,
                settings,
                work,
                shared_dir: self.machine.shared_dir.as_ref().map(|dir| graph.layout.argument(dir)),
                source: stale.source,
                jobs: self.queue.pool.limit,
                memory: self.queue.pool.memory,
                board: self.board.clone(),
            };
            let stage =
                Stage::Expanding(Expansion::new(request, |context| self.strategy.expand(context)));
            let (cost, footprints) = Default::default();
            self.underway
                .insert(index, Underway { stale, place, stage, working: 0, cost, footprints });
        }
    }

    /// Advances every expansion, since one may wait for what another does.
    fn advance_expansions(&mut self) {
        loop {
            let before = self.board.changes();
            for index in self.underway.keys().copied().collect::<Vec<_>>() {
                self.advance(index);
            }
            if self.board.changes() == before {
                return;
            }
        }
    }

    fn advance(&mut self, index: usize) {
        let Some(underway) = self.underway.get_mut(&index) else { return };
        if let Stage::Expanding(expansion) = &mut underway.stage {
            if self.machine.settings.cancel.is_cancelled() {
                self.conclude(index, Err(Stop::Error(BuildError::Cancelled)));
            } else {
                let progress = expansion.advance(self.queue.idle());
                progress.events.into_iter().for_each(&mut *self.hooks.events);
                match progress.result {
                    Some(result) => self.conclude(index, result.map_err(Stop::Failed)),
                    None => progress
                        .effects
                        .into_iter()
                        .for_each(|(id, effect)| self.accept(index, id, effect)),
                }
            }
        }
        let Some(mut underway) = self.underway.remove(&index) else { return };
        if underway.working == 0
            && let Stage::Ending(result) = underway.stage
        {
            // What was built before an interruption is as good as it was.
            let failed = !matches!(result, Ok(_) | Err(Stop::Error(BuildError::Cancelled)));
            underway.stage = Stage::CleaningUp(result);
            self.underway.insert(index, underway);
            return self.hand_to_worker(
                Ticket { action: index, effect: None, process: None },
                Effect::compute("clean up", move |place| worker::clean_up(place, failed)),
            );
        }
        self.underway.insert(index, underway);
    }

    /// Gives an action its result, unless it has one. Its processes that have not started never will.
    fn conclude(&mut self, index: usize, result: Result<Built, Stop>) {
        if let Some(underway) = self.underway.get_mut(&index)
            && matches!(underway.stage, Stage::Expanding(_))
        {
            underway.stage = Stage::Ending(result);
            self.queue.drop_waiting(index);
        }
    }

    /// Starts an effect at once, unless it needs a slot of the pool.
    fn accept(&mut self, action: usize, id: EffectId, effect: Effect) {
        let Effect::Run(command, runner) = effect else {
            return self.hand_to_worker(Ticket { action, effect: Some(id), process: None }, effect);
        };
        let (kind, earlier) =
            (command.kind.name, self.state.record(&self.machine.graph.actions[action]));
        let earlier_peak = earlier.and_then(|record| record.cost.peak(kind));
        let estimate = self.underway[&action].stale.estimate;
        let ahead = estimate.itself.saturating_mul(command.hints.percent_remaining) / 100;
        self.queue.push(Process {
            action,
            effect: id,
            command,
            runner,
            need: Need { kind, earlier_peak, alone: false },
            urgency: estimate.after.saturating_add(ahead),
            since: SystemTime::now(),
        });
    }

    fn start_processes(&mut self) {
        self.queue.pool.resident = self.board.resident();
        while let Some((id, Process { action, effect, command, runner, .. })) =
            self.queue.admit_next()
        {
            let ticket = Ticket { action, effect: Some(effect), process: Some(id) };
            self.hand_to_worker(ticket, Effect::Run(command, runner));
        }
        for (ticket, place, effect) in std::mem::take(&mut self.handed_over) {
            self.start_worker(ticket, place, effect);
        }
    }

    fn hand_to_worker(&mut self, ticket: Ticket, effect: Effect) {
        let Some(underway) = self.underway.get_mut(&ticket.action) else { return };
        underway.working += 1;
        self.handed_over.push((ticket, underway.place.clone(), effect));
    }

    fn start_worker(&self, ticket: Ticket, place: Arc<Workplace<'a>>, effect: Effect) {
        let sender = self.sender.clone();
        let work = move || {
            let ended = |end| {
                ticket
                    .process
                    .into_iter()
                    .for_each(|id| drop(sender.send(Message::ProcessEnded(id, end))))
            };
            // Without an answer the executor would wait for ever.
            let answer = catch_unwind(AssertUnwindSafe(|| effect.perform(&place, &ended)));
            let bug = |_| {
                Err(BuildError::Request(
                    "cubuild has a bug here; try `--no-split --no-cache`".to_owned(),
                ))
            };
            drop(sender.send(Message::Answered(ticket, answer.unwrap_or_else(bug))));
        };
        if let Err(error) = std::thread::Builder::new().spawn_scoped(self.scope, work) {
            let description = &self.machine.graph.actions[ticket.action].description;
            drop(self.sender.send(Message::Answered(
                ticket,
                Err(BuildError::io("start a thread to", description)(error)),
            )));
        }
    }

    fn process_ended(&mut self, id: ProcessId, end: ProcessEnd) {
        let Some(Process { action, command, .. }) = self.queue.release(id, end.peak_memory) else {
            return;
        };
        let mut span = Span::default();
        (span.action, span.phase, span.arch) =
            (*action, command.kind.name.to_owned(), command.hints.arch);
        (span.start, span.duration, span.peak_memory) =
            (end.start - self.started, end.duration, end.peak_memory);
        if let Some(underway) = self.underway.get_mut(action) {
            underway.cost.add(&span.phase, end.duration.as_millis() as u64, end.peak_memory);
        }
        (self.hooks.events)(Event::Span(span));
    }

    fn answered(
        &mut self,
        ticket: Ticket,
        answer: Result<Answer, BuildError>,
        agenda: &mut Agenda<'a>,
    ) {
        let process = ticket.process.and_then(|id| self.queue.finish(id));
        let Some(underway) = self.underway.get_mut(&ticket.action) else { return };
        underway.working -= 1;
        let Some(effect) = ticket.effect else { return self.end(ticket.action, agenda) };
        let answer = match answer {
            Ok(answer) => answer,
            Err(error) => return self.conclude(ticket.action, Err(Stop::Error(error))),
        };
        let restored = || answer.downcast_ref::<Result<RunResult, String>>()?.as_ref().ok();
        let result = answer.downcast_ref::<RunResult>().or_else(restored);
        underway.footprints.extend(result.map(|result| result.footprint.clone()));
        let Stage::Expanding(expansion) = &mut underway.stage else { return };
        match process.filter(|process| !process.need.alone && result.is_some_and(ran_out_of_memory))
        {
            Some(process) => {
                let description = &self.machine.graph.actions[ticket.action].description;
                let kind = process.need.kind;
                (self.hooks.events)(Event::Notice(format!(
                    "{description}: {kind} was killed or ran out of memory; trying it again alone"
                )));
                self.queue.push(Process { need: Need { alone: true, ..process.need }, ..process });
            }
            None => expansion.answer(effect, answer),
        }
    }

    fn end(&mut self, index: usize, agenda: &mut Agenda<'a>) {
        let Some(Underway {
            stage: Stage::CleaningUp(result), stale, mut cost, footprints, ..
        }) = self.underway.remove(&index)
        else {
            return;
        };
        let (action, files) = (&self.machine.graph.actions[index], self.machine.files);
        if action.kind == ActionKind::Generate {
            files.forget_everything()
        } else {
            files.forget_outputs()
        }
        match result {
            Ok(Built { cached, used_cache, printed, footprint, outputs }) => {
                cost.millis += cached.map_or(0, |duration| duration.as_millis() as u64);
                let cached = cached.is_some();
                self.state
                    .record(action)
                    .into_iter()
                    .for_each(|earlier| cost.complete_from(&earlier.cost));
                let footprint = self.state.intern(&footprint.groups);
                self.state.insert(
                    action,
                    Record { key: stale.key, footprint, outputs, cost, used_cache },
                );
                (self.hooks.after_each_action)(self.state);
                self.summary.ran += 1;
                self.summary.cached += usize::from(cached);
                agenda.finish(index);
                (self.hooks.events)(Event::Progress { done: agenda.done, total: agenda.total });
                let outcome = if cached { Outcome::Cached } else { Outcome::Built };
                (self.hooks.events)(Event::Finished { action: index, outcome, output: printed });
            }
            Err(Stop::Failed(failure)) => {
                self.state.insert_failure(
                    action,
                    Footprint::union(footprints.iter().map(Arc::as_ref)).groups,
                );
                (self.hooks.after_each_action)(self.state);
                (self.hooks.events)(Event::Finished {
                    action: index,
                    outcome: Outcome::Failed,
                    output: failure.output.clone(),
                });
                self.failures.push(failure);
            }
            Err(Stop::Error(error)) => drop(self.error.get_or_insert(error)),
        }
    }
}
