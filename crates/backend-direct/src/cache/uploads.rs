//! Copies results from the local cache to the remote one, on threads that no step waits for.
//!
//! A result and its footprint go first, and the list that names them last. So a reader never finds
//! a candidate whose entries are still on their way. A list is read just before it is written, and
//! keeps what others have added. Two writers in the same instant may lose one candidate, which is a
//! miss until its writer has a hit for it and adds it again.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cubuild_os::Digest;
use cuda_model::Cancel;
use rustc_hash::FxHashSet;

use super::entries::{self, Candidate, Listing};
use super::local::Local;
use super::remote_store::{RemoteStore, Unavailable};
use crate::mutex::lock;

const MOST_THREADS: usize = 8;

/// How often a wait looks whether the build was cancelled.
const POLL: Duration = Duration::from_millis(50);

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
    /// The keys whose lists are being changed. Uploads for one key keep their order.
    busy_keys: FxHashSet<Digest>,
    threads: usize,
    /// Stops the uploads that are under way.
    give_up: Cancel,
    /// The addresses that this build has sent. Many phases have the same footprint.
    sent: FxHashSet<Digest>,
    uploaded: usize,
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
        let own = self.clone();
        if queue.threads < MOST_THREADS
            && std::thread::Builder::new().spawn(move || own.work()).is_ok()
        {
            queue.threads += 1;
        }
    }

    /// Waits for all uploads, and gives up those that are left after `wait`.
    pub(super) fn finish(&self, wait: Duration, cancel: &Cancel) {
        let (start, mut queue) = (Instant::now(), lock(&self.queue));
        while queue.threads > 0 && start.elapsed() < wait && !cancel.is_cancelled() {
            let woken = self.thread_ended.wait_timeout(queue, POLL);
            queue = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        let left = queue.waiting.len() + queue.busy_keys.len();
        queue.waiting.clear();
        queue.sent.clear();
        std::mem::take(&mut queue.give_up).cancel();
        drop(queue);
        if left > 0 && !cancel.is_cancelled() {
            self.store.report(&format!(
                "had not taken {left} results {wait:?} after the end of the build, so they were not uploaded"
            ));
        }
    }

    fn work(self: Arc<Self>) {
        while let Some((upload, give_up)) = self.next() {
            let is_uploaded = self.upload(&upload, &give_up) == Ok(true);
            if is_uploaded && !give_up.is_cancelled() {
                for listing in upload.phases {
                    self.add(Upload { listing, origin: upload.origin, phases: Vec::new() });
                }
            }
            let mut queue = lock(&self.queue);
            queue.busy_keys.remove(&upload.listing.key);
            queue.uploaded += usize::from(is_uploaded);
        }
    }

    /// The next upload for this thread. Without one, the thread counts as ended.
    fn next(&self) -> Option<(Upload, Cancel)> {
        let mut queue = lock(&self.queue);
        let is_free = |upload: &Upload| !queue.busy_keys.contains(&upload.listing.key);
        let place = queue.waiting.iter().position(is_free);
        let Some(upload) = place.and_then(|place| queue.waiting.remove(place)) else {
            queue.threads -= 1;
            self.thread_ended.notify_all();
            return None;
        };
        queue.busy_keys.insert(upload.listing.key);
        Some((upload, queue.give_up.clone()))
    }

    /// Uploads one result, and tells whether the remote cache lacked any of it.
    fn upload(&self, upload: &Upload, cancel: &Cancel) -> Result<bool, Unavailable> {
        let Listing { key, candidate } = upload.listing;
        let Some(contents) = self.contents(candidate, upload.origin) else { return Ok(false) };
        let mut was_lacking = upload.origin == Origin::Built;
        for (address, bytes) in contents {
            let is_there = lock(&self.queue).sent.contains(&address)
                || (upload.origin != Origin::Built && self.store.has(address, &bytes, cancel));
            if !is_there {
                self.store.put(address, &bytes, cancel)?;
                lock(&self.queue).sent.insert(address);
                was_lacking = true;
            }
        }
        let old = self.store.get(key, entries::LARGEST_LIST, cancel)?;
        let old = old.and_then(|bytes| entries::checked_candidates(&entries::split_parts(&bytes)?));
        let old = old.unwrap_or_default();
        if old.contains(&candidate) {
            return Ok(was_lacking);
        }
        let list = borsh::to_vec(&entries::put_first(candidate, old)).map_err(|_| Unavailable)?;
        self.store.put(key, &joined(&[list]), cancel).map(|()| true)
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
