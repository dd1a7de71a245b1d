//! What the texts of files mean for sharing and caching, worked out once for each content.
//!
//! No scan decides what a tool has read. They only ask what the files that it did read can tell apart.

use std::any::Any;
use std::sync::Mutex;

use cubuild_os::Digest;
use rustc_hash::FxHashMap;

use crate::mutex::lock;

/// The name of a scan, and the digest of a text.
type ScanId = (&'static str, Digest);

/// The results of the scans so far.
#[derive(Default)]
pub(super) struct Scans(Mutex<FxHashMap<ScanId, Box<dyn Any + Send>>>);

impl Scans {
    /// What the scan called `name` finds in a file, unless that no longer has this digest.
    pub(super) fn get<T: Clone + Send + 'static>(
        &self,
        name: &'static str,
        path: &str,
        digest: Digest,
        scan: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        if let Some(known) = lock(&self.0).get(&(name, digest)) {
            return known.downcast_ref().cloned();
        }
        let result = scan(&std::fs::read(path).ok().filter(|text| Digest::of(text) == digest)?);
        lock(&self.0).insert((name, digest), Box::new(result.clone()));
        Some(result)
    }
}
