//! Entries from a remote cache. None is used or kept before it has passed the checks for its kind.

use std::sync::{Arc, Mutex};

use cubuild_os::Digest;
use cuda_model::Cancel;

use super::entries::{self, Candidate, Heading};
use super::local::Local;
use super::remote_store::{RemoteStore, Repetition};
use super::uploads::{Upload, Uploads};
use crate::footprint::Group;
use crate::mutex::lock;

/// What builds have taken from a remote cache and given to it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RemoteStats {
    /// The compiles that came whole from it.
    pub compiles: usize,
    /// The single phases of other compiles that came from it.
    pub phases: usize,
    /// The results of compiles, of phases and of probes that were uploaded.
    pub uploads: usize,
}

/// A remote cache, and the local one that keeps what arrives from it.
#[derive(Debug)]
pub(crate) struct Remote {
    local: Local,
    store: Arc<dyn RemoteStore>,
    uploads: Arc<Uploads>,
    hits: Mutex<RemoteStats>,
}

impl Remote {
    pub(super) fn new(local: Local, store: Arc<dyn RemoteStore>) -> Self {
        let uploads = Arc::new(Uploads::new(local.clone(), store.clone()));
        Self { local, store, uploads, hits: Mutex::default() }
    }

    /// The remote candidates for a command's key, the newest first. Lists change, so none is kept.
    pub(crate) fn candidates(&self, key: Digest, cancel: &Cancel) -> Vec<Candidate> {
        let list = self.download(key, entries::LARGEST_LIST, entries::checked_candidates, cancel);
        list.map(|(list, _)| list).unwrap_or_default()
    }

    /// The footprint of each candidate, all fetched side by side.
    pub(crate) fn footprints(
        &self,
        candidates: &[Candidate],
        cancel: &Cancel,
    ) -> Vec<Option<Vec<Group>>> {
        std::thread::scope(|scope| {
            let start = |candidate: &Candidate| {
                let address = candidate.footprint;
                let fetch = move || self.footprint(address, cancel);
                std::thread::Builder::new().spawn_scoped(scope, fetch).ok()
            };
            let threads: Vec<_> = candidates.iter().map(start).collect();
            threads.into_iter().map(|thread| thread?.join().ok()?).collect()
        })
    }

    fn footprint(&self, address: Digest, cancel: &Cancel) -> Option<Vec<Group>> {
        let check = |parts: &[Vec<u8>]| {
            parts.first().filter(|groups| Digest::of(groups) == address)?;
            entries::checked_footprint(parts)
        };
        self.by_address(address, entries::LARGEST_FOOTPRINT, check, cancel)
            .map(|(groups, _)| groups)
    }

    /// The parts of a result, if `fits` accepts its heading and its files.
    pub(crate) fn result(
        &self,
        address: Digest,
        fits: impl Fn(&Heading, &[Vec<u8>]) -> bool,
        cancel: &Cancel,
    ) -> Option<Vec<Vec<u8>>> {
        let check = |parts: &[Vec<u8>]| {
            let heading = entries::checked_heading(parts)?;
            (entries::result_address(parts) == address && fits(&heading, &parts[1..])).then_some(())
        };
        self.by_address(address, entries::LARGEST_RESULT, check, cancel).map(|((), parts)| parts)
    }

    /// An entry that lies under the digest of its contents, and so is downloaded only once.
    fn by_address<T>(
        &self,
        address: Digest,
        limit: usize,
        check: impl Fn(&[Vec<u8>]) -> Option<T>,
        cancel: &Cancel,
    ) -> Option<(T, Vec<Vec<u8>>)> {
        if let Some(kept) = self.local.get(address).and_then(|parts| Some((check(&parts)?, parts)))
        {
            return Some(kept);
        }
        let (value, parts) = self.download(address, limit, check, cancel)?;
        self.local.put(address, &parts);
        Some((value, parts))
    }

    /// What `check` makes of an entry, and the entry's parts.
    fn download<T>(
        &self,
        key: Digest,
        limit: usize,
        check: impl Fn(&[Vec<u8>]) -> Option<T>,
        cancel: &Cancel,
    ) -> Option<(T, Vec<Vec<u8>>)> {
        let parts = entries::split_parts(&self.store.get(key, limit, cancel).ok()??);
        let checked = parts.and_then(|parts| Some((check(&parts)?, parts)));
        if checked.is_none() {
            self.store.report("sent an entry that is not what it claims to be, which was not used");
        }
        checked
    }

    /// Counts a hit. `count` raises the number for its kind of command, if there is one.
    pub(crate) fn count_hit(&self, count: impl FnOnce(&mut RemoteStats)) {
        count(&mut lock(&self.hits));
        self.store.count_hit();
    }

    pub(crate) fn stats(&self) -> RemoteStats {
        RemoteStats { uploads: self.uploads.count(), ..*lock(&self.hits) }
    }

    pub(crate) fn takes_uploads(&self) -> bool {
        self.store.upload_wait().is_some()
    }

    /// Has a result of the local cache uploaded in the background.
    pub(crate) fn upload(&self, upload: Upload) {
        self.uploads.add(upload);
    }

    /// Finishes the uploads or gives them up, and returns the warning that the user is to get.
    pub(super) fn settle(&self, repetition: Repetition, cancel: &Cancel) -> Option<String> {
        if let Some(wait) = self.store.upload_wait() {
            self.uploads.finish(wait, cancel);
        }
        self.store.take_warning(repetition)
    }
}
