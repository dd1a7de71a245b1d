//! What the texts of headers mean for sharing and caching, worked out once for each content.
//!
//! No scan decides what a tool has read. They only ask what the files that it did read can tell apart.

use std::sync::{Arc, Mutex};

use cubuild_os::Digest;
use cuda_model::FilePath;
use nvcc_phases::ArchUses;
use rustc_hash::FxHashMap;

use crate::files::lock;
use crate::footprint::Footprint;
use crate::roots::{Root, RootSet, Roots};

type Memo<T> = Mutex<FxHashMap<Digest, T>>;

/// Each method gives no answer if the file no longer has the digest.
#[derive(Default)]
pub(super) struct Scans {
    arch_uses: Memo<Arc<ArchUses>>,
    mentions: Memo<RootSet>,
    only_directives: Memo<bool>,
    include_once: Memo<bool>,
}

impl Scans {
    /// What a file does with `__CUDA_ARCH__`.
    pub(super) fn arch_uses(&self, path: &str, digest: Digest) -> Option<Arc<ArchUses>> {
        scanned(&self.arch_uses, path, digest, |text| Arc::new(ArchUses::scan(text)))
    }

    /// The roots whose paths a file spells out. `roots` must be the same in every call.
    pub(super) fn mentions(&self, path: &str, digest: Digest, roots: &Roots) -> Option<RootSet> {
        scanned(&self.mentions, path, digest, |text| roots.mentioned_in(text))
    }

    /// Whether a header cannot put its own path into a program.
    pub(super) fn has_only_directives(&self, path: &str, digest: Digest) -> Option<bool> {
        scanned(&self.only_directives, path, digest, nvcc_phases::has_only_directives)
    }

    /// The roots of the files in `footprint` that can, whichever way their paths lead there.
    pub(super) fn roots_of_code(&self, footprint: &Footprint, roots: &Roots) -> RootSet {
        let mut found = RootSet::default();
        for (path, digest) in footprint.files_read() {
            let holders = [roots.holding(&path), roots.holding(FilePath::new(&path).as_str())];
            let is_users = |root: &Root| matches!(root, Root::Checkout | Root::Sources);
            let new: Vec<Root> = holders.into_iter().flatten().filter(is_users).collect();
            if new.iter().any(|root| !found.contains(*root))
                && self.has_only_directives(&path, digest) != Some(true)
            {
                found |= RootSet::of(&new);
            }
        }
        found
    }

    /// Whether a header may have `#pragma once`, in any spelling.
    pub(super) fn may_be_included_once(&self, path: &str, digest: Digest) -> Option<bool> {
        scanned(&self.include_once, path, digest, |text| {
            memchr::memmem::find(text, b"once").is_some()
        })
    }
}

fn scanned<T: Clone>(
    memo: &Memo<T>,
    path: &str,
    digest: Digest,
    scan: impl FnOnce(&[u8]) -> T,
) -> Option<T> {
    if let Some(known) = lock(memo).get(&digest) {
        return Some(known.clone());
    }
    let result = scan(&std::fs::read(path).ok().filter(|text| Digest::of(text) == digest)?);
    lock(memo).insert(digest, result.clone());
    Some(result)
}

/// A file that `rest` has read, and whose text `head` has read in other files only.
pub(super) fn twin(head: &Footprint, rest: &Footprint) -> Option<String> {
    let mut in_head: FxHashMap<Digest, Vec<String>> = FxHashMap::default();
    head.files_read().for_each(|(path, digest)| in_head.entry(digest).or_default().push(path));
    let real = |path: &String| std::fs::canonicalize(path).ok();
    let is_same = |one: &String, other: &String| {
        one == other || real(one).is_some_and(|one| Some(one) == real(other))
    };
    let is_twin = |(path, digest): &(String, Digest)| {
        in_head.get(digest).is_some_and(|paths| !paths.iter().any(|other| is_same(path, other)))
    };
    rest.files_read().find(is_twin).map(|(path, _)| path)
}
