//! The cache: a directory on this machine, and perhaps a remote cache behind it.

pub(crate) mod entries;
mod local;
mod remote;
mod remote_store;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod uploads;

use std::io;
use std::path::Path;
use std::sync::Arc;

use cubuild_os::Digest;
use cuda_model::{Cancel, Event};

use self::entries::put_first;
pub(crate) use self::entries::{Candidate, Heading, Listing, result_address};
pub use self::local::CacheStats;
use self::local::Local;
pub use self::local::{seal, unseal};
pub(crate) use self::remote::Remote;
pub use self::remote::RemoteStats;
pub use self::remote_store::{RemoteStore, Repetition, Unavailable};
pub(crate) use self::uploads::{Origin, Upload};

/// A cache directory with a bound on its size.
#[derive(Debug, Clone)]
pub struct Cache {
    local: Local,
    remote: Option<Arc<Remote>>,
}

impl Cache {
    /// The cache below `dir`, of 10 GiB at most. Nothing is created before the first write.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self { local: Local::new(dir.as_ref()), remote: None }
    }

    /// Sets the bound in bytes.
    #[must_use]
    pub fn limit(mut self, bytes: u64) -> Self {
        self.local.limit = bytes;
        self
    }

    /// Puts a remote cache behind this one. The bound must have been set before.
    #[must_use]
    pub fn with_remote(self, store: Arc<dyn RemoteStore>) -> Self {
        Self { remote: Some(Arc::new(Remote::new(self.local.clone(), store))), ..self }
    }

    /// The directory that holds the entries.
    pub fn dir(&self) -> &Path {
        &self.local.dir
    }

    /// Counts the entries.
    pub fn stats(&self) -> CacheStats {
        self.local.stats()
    }

    /// Removes every entry, and the folders that other versions of cubuild have made beside it.
    pub fn clean(&self) -> io::Result<()> {
        self.local.clean()
    }

    /// What builds have taken from the remote cache and given to it, if there is one.
    pub fn remote_stats(&self) -> Option<RemoteStats> {
        self.remote().map(Remote::stats)
    }

    pub(crate) fn remote(&self) -> Option<&Remote> {
        self.remote.as_deref()
    }

    /// The parts of a local entry.
    pub(crate) fn get(&self, key: Digest) -> Option<Vec<Vec<u8>>> {
        self.local.get(key)
    }

    /// The value in a local entry of one part.
    pub(crate) fn decoded<T: borsh::BorshDeserialize>(&self, key: Digest) -> Option<T> {
        borsh::from_slice(self.get(key)?.first()?).ok()
    }

    /// Writes a local entry.
    pub(crate) fn put(&self, key: Digest, parts: &[impl AsRef<[u8]>]) {
        self.local.put(key, parts);
    }

    /// Stores `bytes` under their own digest, and returns that.
    pub(crate) fn put_by_contents(&self, bytes: &[u8]) -> Digest {
        let key = Digest::of(bytes);
        // Reading it back tells whether it is whole, and marks it as used.
        if self.get(key).is_none() {
            self.put(key, &[bytes]);
        }
        key
    }

    /// The local candidates for a command's key, the newest first.
    pub(crate) fn candidates(&self, key: Digest) -> Vec<Candidate> {
        self.decoded(key).unwrap_or_default()
    }

    /// Makes `new` the first local candidate for a key, or with `replaces` the only one.
    pub(crate) fn add_candidate(&self, key: Digest, new: Candidate, replaces: bool) {
        let others = if replaces { Vec::new() } else { self.candidates(key) };
        if let Ok(list) = borsh::to_vec(&put_first(new, others)) {
            self.put(key, &[list]);
        }
    }

    /// Ends a run's use of the cache: finishes or gives up its uploads, tells of trouble with the
    /// remote cache, and evicts.
    pub(crate) fn settle(
        &self,
        repetition: Repetition,
        cancel: &Cancel,
        events: &mut dyn FnMut(Event),
    ) {
        if let Some(warning) = self.remote().and_then(|remote| remote.settle(repetition, cancel)) {
            events(Event::Notice(warning));
        }
        self.local.settle();
    }
}
