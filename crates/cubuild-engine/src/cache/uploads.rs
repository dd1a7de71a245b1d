//! Copies results from the local cache to the remote one, on threads that no command waits for.
//!
//! A result and its footprint go first, and the list that names them last. So a reader never finds
//! a candidate whose entries are still on their way.
//!
//! A list is read just before it is written, and keeps what others have added. Plain servers have no
//! way to make those two requests one, so another writer may replace the list between them. Each
//! list is therefore read again a little later, and gets its candidate back if it has lost it.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use cubuild_os::Digest;
use cuda_model::Cancel;
use rustc_hash::{FxHashMap, FxHashSet};

use super::entries::{self, Candidate, Listing};
use super::local::Local;
use super::remote_store::{RemoteStore, Unavailable};
use crate::mutex::lock;

const MOST_THREADS: usize = 8;

/// How often a wait looks whether the build was cancelled, or a check is due.
const POLL: Duration = Duration::from_millis(10);

/// A list is checked this long after it was written, while the build goes on.
const USUAL_CHECK_DELAY: Duration = Duration::from_secs(2);

/// Once the build has ended, the delay is so many times as long as the change of the list took, since
/// another writer's change takes about as long. It stays between this least delay and the usual one.
const CHECK_DELAY_FACTOR: u32 = 3;
const LEAST_CHECK_DELAY: Duration = Duration::from_millis(30);

/// A candidate that is lost more often than this counts as dropped.
const MOST_WRITES: usize = 8;

/// Where a build got a result from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Built,
    LocalCache,
    RemoteCache,
}

/// A result of the local cache that the remote one is to have.
#[derive(Debug)]
pub(crate) struct Upload {
    pub(crate) listing: Listing,
    /// What was just built is sent without asking, which also mends a damaged remote entry.
    pub(crate) origin: Origin,
    /// The results of its phases, which follow it unless the remote cache had it already.
    pub(crate) phases: Vec<Listing>,
}

#[derive(Debug)]
pub(super) struct Uploads {
    local: Local,
    store: Arc<dyn RemoteStore>,
    queue: Mutex<Queue>,
    thread_ended: Condvar,
}

#[derive(Debug, Default)]
struct Queue {
    waiting: VecDeque<Upload>,
    checks: VecDeque<Check>,
    /// The keys whose lists are being changed. Uploads for one key keep their order.
    busy_keys: FxHashSet<Digest>,
    threads: usize,
    is_finishing: bool,
    /// Stops the uploads that are under way.
    give_up: Cancel,
    /// The addresses that this build has sent or is sending. Many phases have the same footprint,
    /// and some servers refuse a second write of an object within a second.
    sent: FxHashMap<Digest, Arc<OnceLock<Result<(), Unavailable>>>>,
    uploaded: usize,
    dropped: usize,
}

/// A list that has been written, and is to be read again.
#[derive(Debug)]
struct Check {
    listing: Listing,
    /// The list as it was before. A server that still sends that one is only slow to show changes.
    replaced: Vec<Candidate>,
    written: Instant,
    /// How long to wait once the build has ended.
    final_delay: Duration,
    writes: usize,
}

enum Work {
    Upload(Upload),
    Check(Check),
}

impl Queue {
    /// The place of a check that can be made now.
    fn due_check(&self) -> Option<usize> {
        self.checks.iter().position(|check| {
            let delay = if self.is_finishing { check.final_delay } else { USUAL_CHECK_DELAY };
            check.written.elapsed() >= delay && !self.busy_keys.contains(&check.listing.key)
        })
    }

    fn take_work(&mut self) -> Option<(Digest, Work)> {
        let is_free = |upload: &Upload| !self.busy_keys.contains(&upload.listing.key);
        match self.waiting.iter().position(is_free) {
            Some(place) => {
                self.waiting.remove(place).map(|upload| (upload.listing.key, Work::Upload(upload)))
            }
            None => {
                let check = self.checks.remove(self.due_check()?)?;
                Some((check.listing.key, Work::Check(check)))
            }
        }
    }
}

impl Uploads {
    pub(super) fn new(local: Local, store: Arc<dyn RemoteStore>) -> Self {
        Self { local, store, queue: Mutex::default(), thread_ended: Condvar::new() }
    }

    /// How many results have been uploaded.
    pub(super) fn count(&self) -> usize {
        lock(&self.queue).uploaded
    }

    pub(super) fn add(self: &Arc<Self>, upload: Upload) {
        let mut queue = lock(&self.queue);
        queue.waiting.push_back(upload);
        self.add_thread(&mut queue);
    }

    fn add_thread(self: &Arc<Self>, queue: &mut Queue) {
        let uploads = self.clone();
        if queue.threads < MOST_THREADS
            && std::thread::Builder::new().spawn(move || uploads.work()).is_ok()
        {
            queue.threads += 1;
        }
    }

    /// Waits for all uploads, gives up those that are left after `wait`, and reports all that were dropped.
    pub(super) fn finish(self: &Arc<Self>, wait: Duration, cancel: &Cancel) {
        let (start, mut queue) = (Instant::now(), lock(&self.queue));
        queue.is_finishing = true;
        while (queue.threads > 0 || !queue.checks.is_empty())
            && start.elapsed() < wait
            && !cancel.is_cancelled()
        {
            if queue.due_check().is_some() {
                self.add_thread(&mut queue);
            }
            let woken = self.thread_ended.wait_timeout(queue, POLL);
            queue = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        let waiting: usize = queue.waiting.drain(..).map(|upload| 1 + upload.phases.len()).sum();
        let (left, failed) = (waiting + queue.busy_keys.len(), std::mem::take(&mut queue.dropped));
        queue.checks.clear();
        queue.sent.clear();
        queue.is_finishing = false;
        std::mem::take(&mut queue.give_up).cancel();
        drop(queue);
        if left + failed > 0 && !cancel.is_cancelled() {
            self.store.report_dropped_uploads(left + failed);
            if left > 0 {
                self.store.report(&format!("was still taking uploads {wait:?} after the build"));
            }
        }
    }

    fn work(self: Arc<Self>) {
        while let Some((key, work, give_up)) = self.next() {
            let (uploaded, dropped) = match work {
                Work::Upload(upload) => match self.upload(&upload, &give_up) {
                    Ok(true) if !give_up.is_cancelled() => {
                        for listing in upload.phases {
                            self.add(Upload { listing, origin: upload.origin, phases: Vec::new() });
                        }
                        (1, 0)
                    }
                    Ok(_) => (0, 0),
                    Err(Unavailable) => (0, 1 + upload.phases.len()),
                },
                Work::Check(check) => (0, usize::from(!self.is_still_listed(&check, &give_up))),
            };
            let mut queue = lock(&self.queue);
            queue.busy_keys.remove(&key);
            queue.uploaded += uploaded;
            // What `finish` has given up, it has counted too.
            queue.dropped += if give_up.is_cancelled() { 0 } else { dropped };
        }
    }

    /// The next work for this thread, with the key of its list. Without any, the thread counts as ended.
    fn next(&self) -> Option<(Digest, Work, Cancel)> {
        let mut queue = lock(&self.queue);
        let Some((key, work)) = queue.take_work() else {
            queue.threads -= 1;
            self.thread_ended.notify_all();
            return None;
        };
        queue.busy_keys.insert(key);
        Some((key, work, queue.give_up.clone()))
    }

    /// Uploads one result, and tells whether the remote cache lacked any of it.
    fn upload(&self, upload: &Upload, cancel: &Cancel) -> Result<bool, Unavailable> {
        let (candidate, is_new) = (upload.listing.candidate, upload.origin == Origin::Built);
        let Some(contents) = self.contents(candidate, upload.origin) else {
            return if is_new { Err(Unavailable) } else { Ok(false) };
        };
        let mut was_lacking = is_new;
        for (address, bytes) in contents {
            self.send_once(address, || {
                if is_new && address == candidate.footprint {
                    // Other processes often send the same footprint, and it is small enough to compare.
                    let mut mend = |old: &[u8]| (old != bytes).then(|| bytes.clone());
                    self.store.update(address, entries::LARGEST_FOOTPRINT, &mut mend, cancel)?;
                } else if is_new || !self.store.has(address, &bytes, cancel) {
                    self.store.put(address, &bytes, cancel)?;
                    was_lacking = true;
                }
                Ok(())
            })?;
        }
        let is_missing = |list: &[Candidate]| !list.contains(&candidate);
        Ok(self.add_to_list(upload.listing, 1, is_missing, cancel)? || was_lacking)
    }

    /// Calls `send` unless another thread has done so for `address`, and else waits for that thread.
    fn send_once(
        &self,
        address: Digest,
        send: impl FnOnce() -> Result<(), Unavailable>,
    ) -> Result<(), Unavailable> {
        let once = lock(&self.queue).sent.entry(address).or_default().clone();
        let sent = *once.get_or_init(send);
        if sent.is_err() {
            lock(&self.queue).sent.remove(&address);
        }
        sent
    }

    /// Adds a candidate to its list if `is_missing` says so, and tells whether it did.
    ///
    /// `writes` counts how often this candidate is added.
    fn add_to_list(
        &self,
        listing: Listing,
        writes: usize,
        mut is_missing: impl FnMut(&[Candidate]) -> bool,
        cancel: &Cancel,
    ) -> Result<bool, Unavailable> {
        let (start, mut replaced) = (Instant::now(), Vec::new());
        let mut add = |old: &[u8]| {
            let old =
                entries::split_parts(old).and_then(|parts| entries::checked_candidates(&parts));
            replaced = Some(old.unwrap_or_default()).filter(|old| is_missing(old))?;
            let list = entries::put_first(listing.candidate, replaced.clone());
            Some(joined(&[borsh::to_vec(&list).ok()?]))
        };
        let is_written = self.store.update(listing.key, entries::LARGEST_LIST, &mut add, cancel)?;
        if is_written && !cancel.is_cancelled() {
            let final_delay =
                (start.elapsed() * CHECK_DELAY_FACTOR).clamp(LEAST_CHECK_DELAY, USUAL_CHECK_DELAY);
            let check = Check { listing, replaced, written: Instant::now(), final_delay, writes };
            lock(&self.queue).checks.push_back(check);
        }
        Ok(is_written)
    }

    /// Adds a candidate again if its list has lost it. The answer is no if it stays lost.
    fn is_still_listed(&self, check: &Check, cancel: &Cancel) -> bool {
        let (candidate, mut is_lost) = (check.listing.candidate, false);
        // Another writer's result for the same circumstances serves as well.
        let serves =
            |other: &Candidate| Candidate { result: candidate.result, ..*other } == candidate;
        let is_missing = |list: &[Candidate]| {
            is_lost = list != check.replaced && !list.iter().any(serves);
            is_lost && check.writes < MOST_WRITES
        };
        let added = self.add_to_list(check.listing, check.writes + 1, is_missing, cancel);
        if is_lost && added == Ok(false) {
            self.store.report("has a list of results that other writers keep replacing");
        }
        !is_lost || added == Ok(true)
    }

    /// The address and the bytes of a candidate's result and footprint, if a reader would take them.
    fn contents(&self, candidate: Candidate, origin: Origin) -> Option<[(Digest, Vec<u8>); 2]> {
        let (Some(result), Some(footprint)) =
            (self.local.get(candidate.result), self.local.get(candidate.footprint))
        else {
            if origin == Origin::Built {
                self.store.report("was not given a result that the local cache could not keep");
            }
            return None;
        };
        let is_plain = entries::checked_heading(&result).is_some()
            && entries::checked_footprint(&footprint).is_some();
        let (result, footprint) = (joined(&result), joined(&footprint));
        if !is_plain
            || result.len() > entries::LARGEST_RESULT
            || footprint.len() > entries::LARGEST_FOOTPRINT
        {
            self.store.report(
                "was not given a result that is too large, or whose paths hold control characters",
            );
            return None;
        }
        Some([(candidate.result, result), (candidate.footprint, footprint)])
    }
}

fn joined(parts: &[Vec<u8>]) -> Vec<u8> {
    entries::with_lengths(parts, |pieces| pieces.concat())
}
