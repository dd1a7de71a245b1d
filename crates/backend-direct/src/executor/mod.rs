//! The one thread that decides. It advances the expansions of stale actions, admits their processes
//! to the pool, and hands every task to a worker thread.

mod accounts;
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

use self::accounts::Accounts;
use self::queue::{Process, ProcessId, Queue, ran_out_of_memory};
use crate::agenda::{Agenda, Stale};
use crate::expand::{Built, Expansion, Headers, Measurements, Request, Servers, Switches, TaskId};
use crate::footprint::Footprint;
use crate::judge::Judge;
use crate::pool::Need;
use crate::state::{Cost, Record, State};
use crate::task::{Answer, Task};
use crate::worker::{self, Machine, ProcessEnd, Workplace};

/// What a build of a graph and a launch of one command do differently.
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

/// Says whose task a worker is doing.
#[derive(Clone, Copy)]
struct Ticket {
    action: usize,
    /// There is none for the cleaning up that ends every action.
    task: Option<TaskId>,
    process: Option<ProcessId>,
}

/// An action that has been started and has not ended.
struct Underway<'a> {
    stale: Stale,
    place: Arc<Workplace<'a>>,
    stage: Stage<'a>,
    /// How many of its tasks workers are doing.
    working: usize,
    cost: Cost,
    /// The footprints of its steps so far. They are kept if it fails.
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
    scope: &'scope Scope<'scope, 'a>,
    state: &'h mut State,
    hooks: Hooks<'h>,
    queue: Queue<'a>,
    sender: Sender<Message>,
    measurements: Rc<Measurements>,
    accounts: Accounts,
    underway: BTreeMap<usize, Underway<'a>>,
    started: Instant,
    has_begun: bool,
    summary: Summary,
    failures: Vec<Failure>,
    error: Option<BuildError>,
}

/// Brings the `needed` actions up to date, and enters each that succeeds in `state`.
pub(crate) fn execute<'a, 'h>(
    machine: &'a Machine<'a>,
    needed: &[usize],
    state: &'h mut State,
    hooks: Hooks<'h>,
) -> Result<Summary, BuildError> {
    let (sender, messages) = mpsc::channel();
    let tokens = sender.clone();
    let (options, group) = (machine.options, machine.options.group());
    let deliver = move |token| drop(tokens.send(Message::Token(token)));
    let queue = Queue::new(options, machine.graph.layout.root(), deliver);
    let mut servers = Servers::new(queue.memory(), options.keep_warm);
    let mut headers = Headers::new(queue.limit(), options.eager);
    if let Some(group) = group {
        servers = servers.shared(group.member, worker::scope_of_servers(machine));
        headers = headers.shared(group.member);
    }
    let accounts = Accounts::new(servers, headers, group);
    std::thread::scope(|scope| {
        let (measurements, underway, summary, failures) = Default::default();
        let (started, has_begun, error) = (Instant::now(), false, None);
        let mut executor = Executor {
            machine,
            scope,
            state,
            hooks,
            queue,
            sender,
            measurements,
            accounts,
            underway,
            started,
            has_begun,
            summary,
            failures,
            error,
        };
        executor.walk_until_settled(needed, &messages);
        match executor.error {
            _ if machine.options.cancel.is_cancelled() => Err(BuildError::Cancelled),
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
        let (graph, options, world) =
            (self.machine.graph, self.machine.options, self.machine.world());
        let mut readers = BTreeSet::new();
        for walk in 0.. {
            let judge = Judge::new(graph, world, options, walk == 0);
            let mut agenda = Agenda::new(graph, needed, judge, world, self.state);
            self.walk(&mut agenda, messages);
            let late = agenda.readers_of_stale_outputs(needed, self.state);
            if self.is_stopping() || !self.failures.is_empty() || late.is_empty() {
                return;
            }
            readers.extend(late.iter().copied());
            if walk > readers.len() {
                let names: Vec<&str> =
                    readers.iter().map(|index| &*graph.actions[*index].description).collect();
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
            self.accounts.begin();
            match message {
                Some(Message::Token(token)) => self.queue.add_token(token),
                Some(Message::ProcessEnded(id, end)) => self.process_ended(id, end),
                Some(Message::Answered(ticket, answer)) => self.answered(ticket, answer, agenda),
                None => {}
            }
            loop {
                self.start_actions(agenda);
                let waiting = self.accounts.headers.waiting();
                self.advance_expansions();
                if self.accounts.headers.waiting() <= waiting {
                    break;
                }
            }
            self.accounts.commit();
            self.start_processes();
            if self.underway.is_empty() {
                return;
            }
            message = self.wait(messages);
        }
    }

    /// The next message. There is none if a launch has another cause to advance its expansions.
    fn wait(&mut self, messages: &Receiver<Message>) -> Option<Message> {
        loop {
            let of_accounts = self.accounts.patience().filter(|_| self.accounts.is_shared());
            // The executor holds a sender itself, so the channel never closes.
            let Some(patience) = self.queue.patience().into_iter().chain(of_accounts).min() else {
                return messages.recv().ok();
            };
            if let Ok(message) = messages.recv_timeout(patience) {
                return Some(message);
            }
            if self.accounts.is_turn_due() || self.machine.options.cancel.is_cancelled() {
                return None;
            }
            self.start_processes();
        }
    }

    fn is_stopping(&self) -> bool {
        let options = self.machine.options;
        self.error.is_some()
            || options.cancel.is_cancelled()
            || (!self.failures.is_empty() && !options.keep_going)
    }

    /// Is called before the first action starts.
    fn begin(&mut self) -> Result<(), BuildError> {
        if self.queue.is_short_of_files() && self.machine.options.launching.is_none() {
            let jobs = self.queue.limit();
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
        // More actions than slots are under way, so that a slot that comes free finds a step.
        while self.underway.len() < 2 * self.queue.limit() + self.accounts.headers.waiting()
            && !self.is_stopping()
        {
            let Some(stale) = agenda.next_stale() else { return };
            if !std::mem::replace(&mut self.has_begun, true)
                && let Err(error) = self.begin()
            {
                self.error = Some(error);
                return;
            }
            let (graph, options, index) = (self.machine.graph, self.machine.options, stale.index);
            (self.hooks.events)(Event::Started { action: index, reason: stale.reason.clone() });
            let work = (self.hooks.work_dir)(&graph.actions[index]);
            let place = Arc::new(Workplace::new(self.machine, &graph.actions[index], work.clone()));
            let (source, switches) =
                (stale.source, Switches::of(options, graph, self.queue.memory_per_job()));
            let (servers, headers) = (self.accounts.servers.clone(), self.accounts.headers.clone());
            headers.set_unstarted(agenda.stale_count());
            let launching = options.launching.as_ref();
            let request =
                Request { graph, index, work, source, switches, launching, servers, headers };
            let stage = Stage::Expanding(Expansion::new(request, self.measurements.clone()));
            let (cost, footprints) = Default::default();
            self.underway
                .insert(index, Underway { stale, place, stage, working: 0, cost, footprints });
        }
    }

    /// Advances every expansion, since one may wait for what another measures or warms up.
    fn advance_expansions(&mut self) {
        let changes = |own: &Self| {
            (
                own.measurements.turns_ended(),
                own.accounts.servers.changes(),
                own.accounts.headers.changes(),
            )
        };
        loop {
            let before = changes(self);
            for index in self.underway.keys().copied().collect::<Vec<_>>() {
                self.advance(index);
            }
            if changes(self) == before {
                return;
            }
        }
    }

    fn advance(&mut self, index: usize) {
        let Some(underway) = self.underway.get_mut(&index) else { return };
        if let Stage::Expanding(expansion) = &mut underway.stage {
            if self.machine.options.cancel.is_cancelled() {
                self.conclude(index, Err(Stop::Error(BuildError::Cancelled)));
            } else {
                let progress = expansion.advance(self.queue.idle());
                progress.events.into_iter().for_each(&mut *self.hooks.events);
                match progress.result {
                    Some(result) => self.conclude(index, result.map_err(Stop::Failed)),
                    None => progress
                        .tasks
                        .into_iter()
                        .for_each(|(id, task)| self.accept(index, id, task)),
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
                Ticket { action: index, task: None, process: None },
                Task::CleanUp { failed },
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

    /// Starts a task at once, unless it needs a slot of the pool.
    fn accept(&mut self, action: usize, id: TaskId, task: Task<'a>) {
        let Task::Run(step) = task else {
            return self.hand_to_worker(Ticket { action, task: Some(id), process: None }, task);
        };
        let earlier = self.state.record(&self.machine.graph.actions[action]);
        let earlier_peak = earlier.and_then(|record| record.cost.peak(step.role.name()));
        let estimate = self.underway[&action].stale.estimate;
        let urgency =
            estimate.after.saturating_add(estimate.own.saturating_mul(step.share_ahead()) / 100);
        let need = Need { role: step.role, earlier_peak, alone: false };
        self.queue.push(Process {
            action,
            task: id,
            step,
            need,
            urgency,
            since: SystemTime::now(),
        });
    }

    fn start_processes(&mut self) {
        self.queue.set_resident(self.accounts.servers.resident());
        while let Some((id, process)) = self.queue.admit_next() {
            let ticket =
                Ticket { action: process.action, task: Some(process.task), process: Some(id) };
            self.hand_to_worker(ticket, Task::Run(process.step));
        }
    }

    fn hand_to_worker(&mut self, ticket: Ticket, task: Task<'a>) {
        let Some(underway) = self.underway.get_mut(&ticket.action) else { return };
        underway.working += 1;
        let (place, sender) = (underway.place.clone(), self.sender.clone());
        let work = move || {
            let ended = |end| {
                ticket
                    .process
                    .into_iter()
                    .for_each(|id| drop(sender.send(Message::ProcessEnded(id, end))))
            };
            // Without an answer the executor would wait for ever.
            let answer = catch_unwind(AssertUnwindSafe(|| worker::perform(&place, task, &ended)));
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
        let Some(Process { action, step, .. }) = self.queue.release(id, end.peak_memory) else {
            return;
        };
        let mut span = Span::default();
        (span.action, span.phase, span.arch) = (*action, step.role.name().to_owned(), step.arch);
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
        if let Ok(Answer::Ran(outcome) | Answer::Restored(Ok(outcome))) = &answer {
            underway.footprints.push(outcome.footprint.clone());
        }
        match (ticket.task, &mut underway.stage, answer) {
            (None, ..) => self.end(ticket.action, agenda),
            (_, _, Err(error)) => self.conclude(ticket.action, Err(Stop::Error(error))),
            (Some(task), Stage::Expanding(expansion), Ok(answer)) => match (process, &answer) {
                (Some(process), Answer::Ran(outcome))
                    if !process.need.alone && ran_out_of_memory(outcome) =>
                {
                    let (description, role) = (
                        &self.machine.graph.actions[ticket.action].description,
                        process.step.role.name(),
                    );
                    (self.hooks.events)(Event::Notice(format!(
                        "{description}: {role} was killed or ran out of memory; trying it again alone"
                    )));
                    self.queue
                        .push(Process { need: Need { alone: true, ..process.need }, ..process });
                }
                _ => expansion.answer(task, answer),
            },
            _ => {}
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
