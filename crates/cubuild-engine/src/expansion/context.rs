//! All that an expansion knows, and its only way to have anything done: asking the executor.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use cubuild_os::Digest;
use cuda_model::internal::shell_line;
use cuda_model::{Action, ActionGraph, BuildError, Event, Failure, Layout};
use rustc_hash::FxHashMap;

use super::coroutine::until;
use super::effect::{Answer, Effect, EffectId};
use crate::board::Board;
use crate::cache_key::{CacheKey, Miss, Storage};
use crate::command::Command;
use crate::files::Made;
use crate::footprint::Footprint;
use crate::output::Move;
use crate::run_result::RunResult;
use crate::settings::Settings;
use crate::worker::{Local, Runner, Workplace};

/// The action that is to be expanded, and its circumstances.
pub struct Request<'a> {
    /// The graph that it is part of.
    pub graph: &'a ActionGraph,
    /// Its index there.
    pub index: usize,
    /// The build's settings.
    pub settings: &'a Settings,
    /// Its private directory, as commands name it.
    pub work: String,
    /// Where it may leave files for other actions until the build ends, if there is such a place.
    pub shared_dir: Option<String>,
    /// The digest of the source that it compiles, which narrows the search in the cache.
    pub source: Option<Digest>,
    /// How many processes may run at once.
    pub jobs: usize,
    /// The bytes that all of them together may need.
    pub memory: u64,
    /// What it has in common with other expansions.
    pub board: Rc<Board>,
}

/// What an action has come to.
#[derive(Debug)]
pub struct Built {
    /// How long its compile once took, if it came whole from the cache.
    pub cached: Option<Duration>,
    /// Whether any of its commands came from the cache.
    pub(crate) used_cache: bool,
    pub(crate) printed: String,
    pub(crate) footprint: Arc<Footprint>,
    pub(crate) outputs: Vec<Made>,
}

/// A request, with the effects and the answers that are on their way.
pub struct Context<'a> {
    /// The request.
    pub request: Request<'a>,
    /// Its action.
    pub action: &'a Action,
    /// The directories of its graph.
    pub layout: &'a Layout,
    pub(super) idle_slots: Cell<usize>,
    pub(super) asked: RefCell<Vec<(EffectId, Effect)>>,
    pub(super) answers: RefCell<FxHashMap<EffectId, Answer>>,
    pub(super) events: RefCell<Vec<Event>>,
    effect_count: Cell<u32>,
    used_cache: Cell<bool>,
}

impl<'a> Context<'a> {
    pub(super) fn new(request: Request<'a>) -> Self {
        let (action, layout) = (&request.graph.actions[request.index], &request.graph.layout);
        let (idle_slots, asked, answers, events, effect_count, used_cache) = Default::default();
        Self {
            request,
            action,
            layout,
            idle_slots,
            asked,
            answers,
            events,
            effect_count,
            used_cache,
        }
    }

    /// The path of a file in the private directory.
    pub fn private(&self, name: &str) -> String {
        format!("{}/{name}", self.request.work)
    }

    /// How many more processes could start at present.
    pub fn idle_slots(&self) -> usize {
        self.idle_slots.get()
    }

    /// Whether the build has a cache.
    pub fn has_cache(&self) -> bool {
        self.request.settings.cache.is_some()
    }

    /// Tells the build's listener.
    pub fn tell(&self, event: Event) {
        self.events.borrow_mut().push(event);
    }

    /// Says, under `--explain`, which way was taken or declined.
    pub fn explain(&self, text: impl Into<String>) {
        self.tell(Event::Explained { action: self.request.index, text: text.into() });
    }

    /// Says something about the action to every user.
    pub fn notice(&self, text: &str) {
        self.tell(Event::Notice(format!("{}: {text}", self.action.description)));
    }

    /// The action's failure, with the planned command as the way to run it again.
    pub fn failure(&self, code: i32, printed: String) -> Failure {
        let command = shell_line(&self.action.args, self.layout.root());
        let mut failure = Failure::new(self.action.description.clone(), printed, command);
        failure.code = code;
        failure
    }

    /// Runs a command on this machine, once the pool has room for it.
    pub async fn run(&self, command: Command) -> RunResult {
        self.run_by(Local, command).await
    }

    /// Has `runner` run a command, once the pool has room for it.
    pub async fn run_by(&self, runner: impl Runner + 'static, command: Command) -> RunResult {
        self.ask(Effect::Run(Arc::new(command), Arc::new(runner))).await
    }

    /// Writes the outputs that the cache has under `key` and returns their result, or why there is none.
    pub async fn restore(&self, key: &CacheKey) -> Result<RunResult, Miss> {
        let result: Result<_, _> = self.ask(Effect::Restore(Box::new(key.clone()))).await;
        self.used_cache.set(self.used_cache.get() || result.is_ok());
        result
    }

    /// Puts a result into the cache, and tells whether that was possible.
    pub async fn store(&self, storage: Storage) -> bool {
        storage.result.footprint.why_not_cached().is_none()
            && self.ask(Effect::Store(Box::new(storage))).await
    }

    /// The text in a file, if it has any, and the footprint of reading it.
    pub async fn read(&self, path: &str) -> (Option<String>, Arc<Footprint>) {
        self.ask(Effect::Read(path.to_owned())).await
    }

    /// Writes a file in the private or the shared directory.
    pub async fn write(&self, path: &str, text: &str) {
        self.ask(Effect::Write { path: path.to_owned(), text: text.to_owned() }).await
    }

    /// The result of `work`, which a worker thread calls. An error ends the build.
    ///
    /// `name` says what it does in a few words, and is how a scripted test knows it.
    pub async fn compute<T: Send + 'static>(
        &self,
        name: impl Into<String>,
        work: impl FnOnce(&Workplace<'_>) -> Result<T, BuildError> + Send + 'static,
    ) -> T {
        self.ask(Effect::compute(name, work)).await
    }

    /// The footprint of a result that rests on all of `parts`.
    pub async fn join(&self, mut parts: Vec<Arc<Footprint>>) -> Arc<Footprint> {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        self.ask(Effect::Join(parts)).await
    }

    /// Moves the outputs into their places, which ends the action. `cached` says whether `result`
    /// came whole from the cache.
    pub async fn publish(&self, moves: Vec<Move>, result: RunResult, cached: bool) -> Built {
        self.tell_of_gap(&result.footprint);
        Built {
            outputs: self.ask(Effect::Publish(moves)).await,
            cached: cached.then_some(result.duration),
            used_cache: self.used_cache.get(),
            printed: result.printed,
            footprint: result.footprint,
        }
    }

    /// Says what follows if one of the action's processes could not be watched.
    fn tell_of_gap(&self, footprint: &Footprint) {
        let Some(gap) = &footprint.gap else { return };
        let is_users = self.action.is_users_command();
        if !is_users && footprint.is_uncertain() && !self.request.settings.is_verbatim() {
            self.notice(&format!(
                "{gap}, so this runs in every build; CUBUILD_OBSERVE=0 trusts dependency files"
            ));
        } else if is_users && !self.action.complete_inputs {
            self.explain(format!(
                "{gap}, so it runs in every build unless it has `complete-inputs`"
            ));
        } else {
            let is_compile = !is_users && self.action.compile.is_some();
            let list = if is_compile { "dependency file" } else { "declared inputs" };
            self.explain(format!("{gap}, so what it read is known by its {list}, as under Ninja"));
        }
    }

    async fn ask<T: 'static>(&self, effect: Effect) -> T {
        let id = EffectId(self.effect_count.replace(self.effect_count.get() + 1));
        self.asked.borrow_mut().push((id, effect));
        let answer = until(|| self.answers.borrow_mut().remove(&id)).await;
        *answer.downcast().expect("the method that asks for an effect has the type of its answer")
    }
}
