//! All that an expansion knows, and its only way to have anything done: asking the executor.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use cubuild_os::{Digest, Process};
use cuda_model::{Action, ActionGraph, Event, Failure, Language, Layout};
use nvcc_phases::{
    ArchUses, BuiltIn, Comparison, Cut, Decline, Depfile, Device, FrontEnd, HostCode, Phases,
};
use rustc_hash::FxHashMap;

use super::coroutine::until;
use super::headers::{Headers, Sharer};
use super::servers::{Member, Servers};
use crate::files::Made;
use crate::footprint::Footprint;
use crate::options::{Direct, Launching};
use crate::roots::RootSet;
use crate::shortcut::{Shortcut, Without};
use crate::step::{Outcome, ServerId, Step, Summary};
use crate::task::{Answer, Move, Storage, Task};

/// The action that is to be expanded.
#[derive(Debug, Clone)]
pub(crate) struct Request<'a> {
    pub(crate) graph: &'a ActionGraph,
    /// The action's index in the graph.
    pub(crate) index: usize,
    /// Its private directory, as commands name it.
    pub(crate) work: String,
    /// The digest of the source that it compiles, which narrows the search in the cache.
    pub(crate) source: Option<Digest>,
    pub(crate) switches: Switches,
    /// There is none for a planned action.
    pub(crate) launching: Option<&'a Launching>,
    pub(crate) servers: Rc<Servers>,
    pub(crate) headers: Rc<Headers>,
}

/// Which layers may be used.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Switches {
    pub(crate) cache: bool,
    pub(crate) split: bool,
    pub(crate) verify: bool,
    pub(crate) without: Without,
    /// Whether fork servers are allowed, and could be of use.
    pub(crate) warm: bool,
    /// Whether headers may be precompiled.
    pub(crate) precompile: bool,
    /// Whether a shortcut is taken even where it does not pay.
    pub(crate) eager: bool,
    pub(crate) weigh_includes: bool,
    /// The bytes that each process could have while all jobs are running.
    pub(crate) memory_per_job: u64,
}

impl Switches {
    pub(crate) fn of(options: &Direct, graph: &ActionGraph, memory_per_job: u64) -> Self {
        let may_fork =
            options.split && options.observe && options.without.allows(Shortcut::WarmFrontEnds);
        let may_share = options.keep_warm || graph.actions.len() > 1 || options.group().is_some();
        Self {
            cache: options.cache.is_some(),
            split: options.split,
            verify: options.verify,
            without: options.without,
            warm: may_fork && may_share,
            // A launch has no directory for a precompiled header but its group's.
            precompile: options.split
                && (options.launching.is_none() || options.group().is_some())
                && options.observe
                && options.without.allows(Shortcut::PrecompiledHeaders),
            eager: options.eager,
            weigh_includes: options.weigh_includes,
            memory_per_job,
        }
    }
}

/// The number of a task among those of its expansion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct TaskId(u32);

/// What an action has come to.
#[derive(Debug)]
pub(crate) struct Built {
    /// How long its compile once took, if it came whole from the cache.
    pub(crate) cached: Option<Duration>,
    /// Whether any of its steps came from the cache.
    pub(crate) used_cache: bool,
    pub(crate) printed: String,
    pub(crate) footprint: Arc<Footprint>,
    pub(crate) outputs: Vec<Made>,
}

/// A request, with the tasks and the answers that are on their way.
pub(super) struct Context<'a> {
    pub(super) request: Request<'a>,
    pub(super) action: &'a Action,
    pub(super) layout: &'a Layout,
    /// How many more processes could start at present.
    pub(super) idle_slots: Cell<usize>,
    /// Whether one part of the expansion has found what another may be waiting for.
    pub(super) has_news: Cell<bool>,
    /// Its part in the build's account of fork servers.
    pub(super) member: Member,
    /// Its part in the account of precompiled headers.
    pub(super) sharer: Sharer,
    /// What `-march=native` means here, if the action has it. Every key in the cache gets it.
    pub(super) processor: OnceCell<Digest>,
    pub(super) asked: RefCell<Vec<(TaskId, Task<'a>)>>,
    pub(super) answers: RefCell<FxHashMap<TaskId, Answer>>,
    pub(super) events: RefCell<Vec<Event>>,
    task_count: Cell<u32>,
    used_cache: Cell<bool>,
}

/// Asks for a task, and takes the answer apart. Each kind of task has one kind of answer.
macro_rules! ask {
    ($context:expr, $task:expr, $answer:pat => $value:expr) => {
        match $context.ask($task).await {
            $answer => $value,
            other => unreachable!("{other:?} answers another task"),
        }
    };
}

impl<'a> Context<'a> {
    pub(super) fn new(request: Request<'a>) -> Self {
        let (action, layout) = (&request.graph.actions[request.index], &request.graph.layout);
        let (idle_slots, has_news, asked, answers, events, task_count) = Default::default();
        let is_cuda = action.compile.as_ref().is_some_and(|hints| hints.nvcc);
        let member = Member::join(request.servers.clone(), is_cuda && request.switches.warm);
        let language = action.compile.as_ref().map(|hints| hints.language);
        let language = language
            .filter(|own| request.switches.precompile && (is_cuda || *own == Language::Cxx));
        let sharer = Sharer::join(request.headers.clone(), language);
        Self {
            request,
            action,
            layout,
            idle_slots,
            has_news,
            member,
            sharer,
            processor: OnceCell::new(),
            asked,
            answers,
            events,
            task_count,
            used_cache: Cell::new(false),
        }
    }

    /// The path of a file in the private directory.
    pub(super) fn private(&self, name: &str) -> String {
        format!("{}/{name}", self.request.work)
    }

    /// Says, under `--explain`, which way was taken or declined.
    pub(super) fn explain(&self, text: impl Into<String>) {
        let event = Event::Explained { action: self.request.index, text: text.into() };
        self.events.borrow_mut().push(event);
    }

    pub(super) fn notice(&self, text: &str) {
        self.events
            .borrow_mut()
            .push(Event::Notice(format!("{}: {text}", self.action.description)));
    }

    /// Says that no other compile need wait for this one to show its heads.
    pub(super) fn share_no_more(&self) {
        self.member.pass_all();
        self.sharer.leave();
    }

    /// The action's failure, with the planned command as the way to run it again.
    pub(super) fn failure(&self, code: i32, printed: String) -> Failure {
        let command = Process::shell_line(&self.action.args, self.layout.root());
        let mut failure = Failure::new(self.action.description.clone(), printed, command);
        failure.code = code;
        failure
    }

    async fn ask(&self, task: Task<'a>) -> Answer {
        let id = TaskId(self.task_count.replace(self.task_count.get() + 1));
        self.asked.borrow_mut().push((id, task));
        until(|| self.answers.borrow_mut().remove(&id)).await
    }

    pub(super) async fn prepare(&self) {
        self.ask(Task::Prepare).await;
    }

    pub(super) async fn read(&self, path: &str) -> (Option<String>, Arc<Footprint>) {
        ask!(self, Task::Read(path.to_owned()), Answer::Text(text, footprint) => (text, footprint))
    }

    pub(super) async fn write(&self, path: &str, text: &str) {
        self.ask(Task::Write { path: path.to_owned(), text: text.to_owned() }).await;
    }

    pub(super) async fn run(&self, step: impl Into<Arc<Step<'a>>>) -> Outcome {
        ask!(self, Task::Run(step.into()), Answer::Ran(outcome) => outcome)
    }

    pub(super) async fn restore(&self, step: &Arc<Step<'a>>) -> Result<Outcome, String> {
        let result =
            ask!(self, Task::Restore(self.for_cache(step)), Answer::Restored(result) => result);
        self.used_cache.set(self.used_cache.get() || result.is_ok());
        result
    }

    pub(super) async fn store(&self, storage: Storage<'a>) {
        if storage.outcome.footprint.why_not_cached().is_none() {
            self.ask(Task::Store(Storage { step: self.for_cache(&storage.step), ..storage })).await;
        }
    }

    fn for_cache(&self, step: &Arc<Step<'a>>) -> Arc<Step<'a>> {
        let mut step = step.clone();
        if let Some(processor) = self.processor.get() {
            Arc::make_mut(&mut step).settings.push(processor.to_string().into());
        }
        step
    }

    pub(super) async fn join(&self, mut parts: Vec<Arc<Footprint>>) -> Arc<Footprint> {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        ask!(self, Task::Join(parts), Answer::Joined(footprint) => footprint)
    }

    pub(super) async fn scan_arch_uses(&self, footprint: &Arc<Footprint>) -> Option<ArchUses> {
        ask!(self, Task::ScanArchUses(footprint.clone()), Answer::ArchUses(uses) => uses)
    }

    pub(super) async fn list_built_ins(&self, path: &str) -> Result<Vec<BuiltIn>, Decline> {
        ask!(self, Task::ListBuiltIns(path.to_owned()), Answer::BuiltIns(reached) => reached)
    }

    pub(super) async fn retarget(
        &self,
        leader: &Device,
        follower: &Device,
    ) -> Option<Vec<Summary>> {
        let (leader, follower) = (Arc::new(leader.clone()), Arc::new(follower.clone()));
        ask!(self, Task::Retarget { leader, follower }, Answer::Retargeted(summaries) => summaries)
    }

    pub(super) async fn list_cuts(&self, front_end: &FrontEnd, input: String) -> Vec<Cut> {
        let front_end = Arc::new(front_end.clone());
        ask!(self, Task::ListCuts { front_end, input }, Answer::Cuts(cuts) => cuts)
    }

    pub(super) async fn list_host_cuts(&self, code: &HostCode, input: &str) -> Vec<Cut> {
        let (code, input) = (code.clone(), input.to_owned());
        ask!(self, Task::ListHostCuts { code, input }, Answer::Cuts(cuts) => cuts)
    }

    pub(super) async fn divide_host_code(
        &self,
        code: &HostCode,
        input: &str,
        cut: Digest,
        parts: [Option<&str>; 2],
    ) -> Result<(), String> {
        let (code, input, parts) =
            (code.clone(), input.to_owned(), parts.map(|path| path.map(str::to_owned)));
        ask!(self, Task::DivideHostCode { code, input, cut, parts }, Answer::Judged(result) => result)
    }

    pub(super) async fn restore_module_id(
        &self,
        code: &HostCode,
        object: &str,
    ) -> Result<Summary, Decline> {
        let (code, object) = (code.clone(), object.to_owned());
        ask!(self, Task::RestoreModuleId { code, object }, Answer::Rewritten(summary) => summary)
    }

    pub(super) async fn rename_module(
        &self,
        object: &str,
        ids: [String; 2],
    ) -> Result<(), Decline> {
        let task = Task::RenameModule { object: object.to_owned(), ids };
        ask!(self, task, Answer::Rewritten(summary) => summary.map(drop))
    }

    pub(super) async fn list_exclusive_symbols(&self, object: &str) -> Vec<String> {
        ask!(self, Task::ListExclusiveSymbols(object.to_owned()), Answer::Symbols(names) => names)
    }

    pub(super) async fn find_roots_of_code(&self, footprint: &Arc<Footprint>) -> RootSet {
        ask!(self, Task::FindRootsOfCode(footprint.clone()), Answer::Roots(roots) => roots)
    }

    pub(super) async fn keep_footprint(
        &self,
        path: String,
        footprint: Arc<Footprint>,
    ) -> Result<(), String> {
        ask!(self, Task::KeepFootprint { path, footprint }, Answer::Judged(result) => result)
    }

    pub(super) async fn recall_footprint(&self, path: String) -> Result<Arc<Footprint>, String> {
        ask!(self, Task::RecallFootprint(path), Answer::Recalled(footprint) => footprint)
    }

    pub(super) async fn judge_head(&self, path: &str) -> Result<(), String> {
        ask!(self, Task::JudgeHead(path.to_owned()), Answer::Judged(result) => result)
    }

    pub(super) async fn refuse_twins(
        &self,
        head: &Arc<Footprint>,
        rest: &Arc<Footprint>,
    ) -> Result<(), String> {
        ask!(self, Task::FindTwin { head: head.clone(), rest: rest.clone() }, Answer::Judged(result) => result)
    }

    pub(super) async fn compare_objects(&self, own: &str, plain: &str) -> Comparison {
        let task = Task::CompareObjects { own: own.to_owned(), plain: plain.to_owned() };
        ask!(self, task, Answer::Compared(comparison) => comparison)
    }

    pub(super) async fn survey_servers(&self) -> Vec<(Digest, u64)> {
        ask!(self, Task::SurveyServers, Answer::Servers(servers) => servers)
    }

    pub(super) async fn stop_server(&self, id: ServerId) {
        self.ask(Task::StopServer(id)).await;
    }

    pub(super) async fn embed(
        &self,
        object: &str,
        empty: &str,
        full: &str,
    ) -> Result<Summary, Decline> {
        let [object, empty, full] = [object, empty, full].map(str::to_owned);
        ask!(self, Task::Embed { object, empty, full }, Answer::Rewritten(summary) => summary)
    }

    pub(super) async fn align(
        &self,
        versions: [String; 2],
        reachable: &str,
        aligned: [String; 2],
    ) -> Result<(), String> {
        let reachable = reachable.to_owned();
        ask!(self, Task::Align { versions, reachable, aligned }, Answer::Judged(result) => result)
    }

    /// Tells the build's listener what each `#include` in this preprocessed text weighs, if it asks.
    pub(super) async fn report_includes(&self, path: &str) {
        if self.request.switches.weigh_includes {
            let includes =
                ask!(self, Task::WeighIncludes(path.to_owned()), Answer::Includes(all) => all);
            self.events.borrow_mut().push(Event::Parsed { action: self.request.index, includes });
        }
    }

    pub(super) async fn compare(&self, phases: &Phases, plain_dir: String) -> Comparison {
        let phases = Arc::new(phases.clone());
        ask!(self, Task::Compare { phases, plain_dir }, Answer::Compared(comparison) => comparison)
    }

    pub(super) async fn compare_links(&self, own_dir: String, plain_dir: String) -> Comparison {
        let task = Task::CompareLinks { own_dir, plain_dir };
        ask!(self, task, Answer::Compared(comparison) => comparison)
    }

    /// The dependency file that a launched command asks for.
    pub(super) fn depfile(&self) -> Option<&'a Depfile> {
        self.request.launching?.depfiles[self.request.index].as_ref()
    }

    /// Writes that file. A compile that has failed may not have come as far as its list of headers.
    pub(super) async fn write_depfile(&self, outcome: &Outcome, is_needed: bool) {
        if let Some(depfile) = self.depfile().filter(|_| is_needed || outcome.headers.is_some()) {
            let text = outcome.headers.as_ref().map(|headers| {
                depfile.text(headers.iter().map(|header| (header.path.as_str(), header.is_system)))
            });
            self.ask(Task::WriteDepfile { path: depfile.path().to_owned(), text }).await;
        }
    }

    /// Moves the outputs into their places, which ends the action.
    pub(super) async fn publish(&self, moves: Vec<Move>, outcome: Outcome, cached: bool) -> Built {
        match (&outcome.footprint.gap, self.action.is_users_command()) {
            (Some(gap), false)
                if outcome.footprint.is_uncertain() && self.request.launching.is_none() =>
            {
                self.notice(&format!(
                    "{gap}, so this runs in every build; CUBUILD_OBSERVE=0 trusts dependency files"
                ));
            }
            (Some(gap), true) if !self.action.complete_inputs => {
                self.explain(format!(
                    "{gap}, so it runs in every build unless it has `complete-inputs`"
                ));
            }
            (Some(gap), is_command) => {
                let list = if is_command || self.action.compile.is_none() {
                    "declared inputs"
                } else {
                    "dependency file"
                };
                self.explain(format!(
                    "{gap}, so what it read is known by its {list}, as under Ninja"
                ));
            }
            (None, _) => {}
        }
        self.write_depfile(&outcome, true).await;
        let outputs = ask!(self, Task::Publish(moves), Answer::Published(digests) => digests);
        let cached = cached.then_some(outcome.duration);
        let used_cache = self.used_cache.get();
        Built {
            cached,
            used_cache,
            printed: outcome.printed,
            footprint: outcome.footprint,
            outputs,
        }
    }
}
