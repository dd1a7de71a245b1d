//! Admits processes: the most urgent first, within the job limit, the jobserver's tokens and memory.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use cuda_model::Cancel;
use rustc_hash::FxHashMap;

use crate::Direct;
use crate::files::lock;

/// What a compiler is taken to need while no run of its kind has been seen.
const UNKNOWN_PEAK: u64 = 2 << 30;

pub(crate) struct Pool {
    shared: Arc<Shared>,
    limit: usize,
    memory: u64,
    /// Fetches tokens. Each process but the first needs one.
    jobserver: Option<jobserver::HelperThread>,
    cancel: Cancel,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: BTreeSet<(Reverse<u64>, u64)>,
    tickets: u64,
    running: usize,
    reserved: u64,
    tokens: Vec<jobserver::Acquired>,
    asking: bool,
    /// The largest peak of each kind of process so far.
    peaks: FxHashMap<&'static str, u64>,
}

/// What a process asks for.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub(crate) urgency: u64,
    pub(crate) kind: &'static str,
    /// Its peak in an earlier build.
    pub(crate) peak: Option<u64>,
    /// Whether nothing else may run beside it.
    pub(crate) alone: bool,
}

/// The right to run one process.
pub(crate) struct Slot<'a> {
    pool: &'a Pool,
    kind: &'static str,
    reserved: u64,
}

impl Pool {
    pub(crate) fn new(options: &Direct) -> Self {
        let shared = Arc::new(Shared::default());
        let receiver = shared.clone();
        let jobserver = options.jobserver.clone().map(|client| {
            client.into_helper_thread(move |token| {
                let mut state = lock(&receiver.state);
                // After an error nothing more is asked for, and the build goes on with what it has.
                state.asking = token.is_err();
                let wanted = !state.waiting.is_empty();
                state.tokens.extend(token.ok().filter(|_| wanted));
                receiver.changed.notify_all();
            })
        });
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let limit = match &jobserver {
            Some(Err(_)) => 1,
            _ => options.jobs.unwrap_or(cores),
        };
        let memory = options
            .memory
            .or_else(|| cubuild_os::available_memory().map(|bytes| bytes / 10 * 9))
            .unwrap_or(u64::MAX / 2);
        Self {
            shared,
            limit,
            memory: memory.max(1),
            jobserver: jobserver.and_then(Result::ok),
            cancel: options.cancel.clone(),
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    /// How many more processes could start now, as far as is known without asking a jobserver.
    pub(crate) fn idle(&self) -> usize {
        let state = lock(&self.shared.state);
        let limit = if self.jobserver.is_some() {
            self.limit.min(state.tokens.len() + 1)
        } else {
            self.limit
        };
        limit.saturating_sub(state.running + state.waiting.len())
    }

    /// Waits for a slot. There is none if the build is cancelled.
    pub(crate) fn acquire(&self, need: Need) -> Option<Slot<'_>> {
        let mut state = lock(&self.shared.state);
        state.tickets += 1;
        let place = (Reverse(need.urgency), state.tickets);
        state.waiting.insert(place);
        let reserved = loop {
            if self.cancel.is_cancelled() {
                break None;
            }
            let peak = need
                .peak
                .or(state.peaks.get(need.kind).copied())
                .map_or(UNKNOWN_PEAK, |peak| peak + peak / 8);
            let wanted = if need.alone { self.memory } else { peak.clamp(1, self.memory) };
            if state.waiting.first() == Some(&place)
                && state.running < self.limit
                && state.reserved + wanted <= self.memory
            {
                match &self.jobserver {
                    Some(_) if state.running > state.tokens.len() && state.asking => {}
                    Some(helper) if state.running > state.tokens.len() => {
                        state.asking = true;
                        helper.request_token();
                    }
                    _ => break Some(wanted),
                }
            }
            state = self
                .shared
                .changed
                .wait_timeout(state, Duration::from_millis(200))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        };
        state.waiting.remove(&place);
        self.shared.changed.notify_all();
        let reserved = reserved?;
        state.running += 1;
        state.reserved += reserved;
        Some(Slot { pool: self, kind: need.kind, reserved })
    }
}

impl Slot<'_> {
    /// Tells the pool what a process of this kind has needed.
    pub(crate) fn observe(&self, peak: u64) {
        let mut state = lock(&self.pool.shared.state);
        let largest = state.peaks.entry(self.kind).or_default();
        *largest = peak.max(*largest);
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.pool.shared.state);
        state.running -= 1;
        state.reserved -= self.reserved;
        let needed = (state.running + state.waiting.len()).saturating_sub(1);
        state.tokens.truncate(needed);
        self.pool.shared.changed.notify_all();
    }
}
