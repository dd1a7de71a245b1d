//! What the engine needs of a remote cache. The network's code is in another crate, which Cargo
//! build scripts need not compile.

use std::fmt::Debug;
use std::time::Duration;

use cubuild_os::Digest;
use cuda_model::Cancel;

/// Bytes by key, kept somewhere else. No call waits without bound, or goes on after `cancel`.
///
/// A store remembers its own failures, for the one warning that the user gets.
pub trait RemoteStore: Debug + Send + Sync {
    /// The bytes that were put under `key`, if they have arrived whole and are `limit` at most.
    fn get(
        &self,
        key: Digest,
        limit: usize,
        cancel: &Cancel,
    ) -> Result<Option<Vec<u8>>, Unavailable>;

    /// Whether the store has these bytes under `key`, as far as it tells without sending them.
    fn has(&self, key: Digest, bytes: &[u8], cancel: &Cancel) -> bool;

    /// Replaces what lies under `key`.
    fn put(&self, key: Digest, bytes: &[u8], cancel: &Cancel) -> Result<(), Unavailable>;

    /// Shows `change` what lies under `key`, and puts what it returns, if anything. Tells whether it did.
    ///
    /// A missing entry is shown as no bytes. A store that has to try again calls `change` again.
    fn update(
        &self,
        key: Digest,
        limit: usize,
        change: &mut dyn FnMut(&[u8]) -> Option<Vec<u8>>,
        cancel: &Cancel,
    ) -> Result<bool, Unavailable> {
        match change(&self.get(key, limit, cancel)?.unwrap_or_default()) {
            Some(new) => self.put(key, &new, cancel).map(|()| true),
            None => Ok(false),
        }
    }

    /// How long the end of a build may wait for uploads. There is no answer if none are wanted.
    fn upload_wait(&self) -> Option<Duration>;

    /// Notes that a result from the store has spared some work, which makes up for some waiting.
    fn count_hit(&self);

    /// Notes a problem that the engine has found, as the end of a sentence about the remote cache.
    fn report(&self, problem: &str);

    /// Notes that so many results were to be uploaded, and were not.
    fn report_dropped_uploads(&self, count: usize) {
        self.report(&format!("lacks {count} results that were not uploaded"));
    }

    /// The warning about the first problem since the last call, if there is one to give.
    fn take_warning(&self, repetition: Repetition) -> Option<String>;
}

/// The store could not be asked, or has refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unavailable;

/// Whether a warning is given that another process has given a short while ago.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repetition {
    /// It is, since this process is a whole build.
    EveryTime,
    /// It is not, since this process is one of many in a build.
    OncePerOutage,
}
