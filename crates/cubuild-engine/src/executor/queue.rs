//! The processes that wait for a slot of the pool, the most urgent first, and those that have one.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jobserver::{Acquired, HelperThread};

use super::shared_pool::{SharedPool, Wish};
use crate::command::Command;
use crate::expansion::EffectId;
use crate::pool::{Need, Pool, Shortage, Slot};
use crate::run_result::RunResult;
use crate::settings::Settings;
use crate::worker::Runner;

/// The files that cubuild has open for a running job, and for the workers that are busy beside it.
const FILES_PER_JOB: usize = 12;

/// Among peers, a command that has all of its compile ahead counts as having waited for this long.
const HEAD_START: Duration = Duration::from_secs(10);

/// A command that is to run.
#[derive(Clone)]
pub(super) struct Process {
    pub(super) action: usize,
    pub(super) effect: EffectId,
    pub(super) command: Arc<Command>,
    pub(super) runner: Arc<dyn Runner>,
    pub(super) need: Need,
    /// The milliseconds from its start to the end of the build, if nothing had to wait.
    pub(super) urgency: u64,
    /// When it was asked for.
    pub(super) since: SystemTime,
}

/// The number of a process, in the order of their arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ProcessId(u64);

pub(super) struct Queue {
    pub(super) pool: Pool<Acquired>,
    /// An executor with peers needs a slot of this pool too.
    shared: Option<SharedPool>,
    waiting: BTreeMap<(Reverse<u64>, ProcessId), Process>,
    /// Each has its slot until it has ended, and stays here until its worker has answered.
    admitted: BTreeMap<ProcessId, (Process, Option<Slot>)>,
    arrivals: u64,
    /// Fetches the jobserver's tokens.
    helper: Option<HelperThread>,
    is_asking: bool,
    /// Whether the limit is lower than was asked for, since no more files may be open.
    pub(super) is_short_of_files: bool,
}

impl Process {
    /// Its place in the line of all peers. A command that is less urgent waits longer, but not for ever.
    fn due(&self) -> u64 {
        let since = self.since.duration_since(UNIX_EPOCH).unwrap_or_default();
        since
            .saturating_sub(HEAD_START * self.command.hints.percent_remaining as u32 / 100)
            .as_millis() as u64
    }
}

impl Queue {
    /// `deliver` is called on another thread with each token, which must reach [`add_token`](Self::add_token).
    pub(super) fn new(
        settings: &Settings,
        dir: &str,
        deliver: impl FnMut(io::Result<Acquired>) + Send + 'static,
    ) -> Self {
        let helper = settings.jobserver.clone().map(|client| client.into_helper_thread(deliver));
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let limit =
            if matches!(helper, Some(Err(_))) { 1 } else { settings.jobs.unwrap_or_else(cores) };
        let affordable =
            cubuild_os::spare_descriptors().map_or(usize::MAX, |spare| spare / FILES_PER_JOB);
        let (limit, is_short_of_files) = (limit.min(affordable.max(1)), limit > affordable.max(1));
        let free = || cubuild_os::available_memory().map(|bytes| bytes / 10 * 9);
        let helper = helper.and_then(Result::ok);
        let shared = settings.peers.as_ref().and_then(|peers| SharedPool::new(peers, dir, limit));
        let memory = settings.memory.or(shared.as_ref().map(SharedPool::memory)).or_else(free);
        Self {
            pool: Pool::new(limit, memory.unwrap_or(u64::MAX), helper.is_some()),
            shared,
            waiting: BTreeMap::new(),
            admitted: BTreeMap::new(),
            arrivals: 0,
            helper,
            is_asking: false,
            is_short_of_files,
        }
    }

    /// How many more processes could start now.
    pub(super) fn idle(&self) -> usize {
        let shared = self.shared.as_ref().map_or(usize::MAX, SharedPool::idle);
        self.pool.idle().min(shared).saturating_sub(self.waiting.len())
    }

    /// How soon to try again, if a process waits for other peers.
    pub(super) fn patience(&self) -> Option<Duration> {
        self.shared.as_ref()?.patience()
    }

    pub(super) fn push(&mut self, process: Process) {
        self.arrivals += 1;
        self.waiting.insert((Reverse(process.urgency), ProcessId(self.arrivals)), process);
    }

    pub(super) fn drop_waiting(&mut self, action: usize) {
        self.waiting.retain(|_, process| process.action != action);
    }

    /// The most urgent process, if it may start now. None passes it, so that a large one gets its turn.
    pub(super) fn admit_next(&mut self) -> Option<(ProcessId, Process)> {
        let first =
            self.waiting.first_key_value().map(|(_, first)| (self.need_of(first), first.due()));
        let room = first.map(|(need, due)| Ok(Wish { due, bytes: self.pool.room_for(need)? }));
        let wish = room.as_ref().and_then(|room| room.as_ref().ok()).copied();
        if self.is_granted(wish) {
            let slot = self.pool.acquire(first?.0).ok()?;
            let ((_, id), process) = self.waiting.pop_first()?;
            self.admitted.insert(id, (process.clone(), Some(slot)));
            return Some((id, process));
        }
        match room {
            Some(Ok(_)) => {}
            Some(Err(Shortage::Token)) if !self.is_asking => {
                self.is_asking = true;
                self.helper.iter().for_each(HelperThread::request_token);
            }
            _ => self.pool.return_spare_tokens(),
        }
        None
    }

    fn need_of(&self, process: &Process) -> Need {
        let seen_by_others = || self.shared.as_ref()?.peak(process.need.kind);
        Need { earlier_peak: process.need.earlier_peak.or_else(seen_by_others), ..process.need }
    }

    /// Whether the other peers leave room for a process that this pool has room for.
    fn is_granted(&mut self, wish: Option<Wish>) -> bool {
        let Some(shared) = &mut self.shared else { return wish.is_some() };
        shared.exchange(self.pool.holding(), wish, self.pool.resident).unwrap_or_else(|_| {
            self.shared = None;
            wish.is_some()
        })
    }

    /// After an error nothing more is asked for, and the build goes on with what it has.
    pub(super) fn add_token(&mut self, token: io::Result<Acquired>) {
        if let Ok(token) = token {
            self.is_asking = false;
            self.pool.add_token(token);
        }
    }

    /// Frees the slot of a process that has ended.
    pub(super) fn release(&mut self, id: ProcessId, peak_memory: u64) -> Option<&Process> {
        let (process, slot) = self.admitted.get_mut(&id)?;
        self.pool.release(slot.take()?, peak_memory);
        if let Some(shared) = self.shared.as_mut().filter(|_| peak_memory > 0) {
            shared.note_peak(process.need.kind, peak_memory);
        }
        Some(process)
    }

    /// Forgets a process whose worker has answered. It may never have started.
    pub(super) fn finish(&mut self, id: ProcessId) -> Option<Process> {
        self.release(id, 0);
        self.admitted.remove(&id).map(|(process, _)| process)
    }
}

/// Whether a command was killed, or says that it failed for want of memory.
pub(super) fn ran_out_of_memory(result: &RunResult) -> bool {
    const KILLED: i32 = 128 + 9;
    const SIGNS: [&str; 7] = [
        "Killed signal",
        "due to signal 9",
        "Killed\n",
        "out of memory",
        "Out of memory",
        "Cannot allocate memory",
        "std::bad_alloc'",
    ];
    // An indented line quotes the user's source, which may well speak of memory.
    let says_so =
        |line: &str| !line.starts_with(' ') && SIGNS.iter().any(|sign| line.contains(sign));
    result.code == KILLED
        || (!result.succeeded() && result.printed.split_inclusive('\n').any(says_so))
}
