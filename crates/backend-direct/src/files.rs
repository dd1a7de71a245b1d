//! What the build knows of the file system, so that no file is read twice without cause.

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{SystemTime, UNIX_EPOCH};

use cubuild_os::{Digest, Stamp};
use nvcc_phases::ArchUses;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::includes::Includes;
use crate::state::Stamps;

/// Larger files outside the build directory, such as cuBLAS, go by their stamp.
const LARGEST_READ: u64 = 16 << 20;

/// Digests and directory listings by absolute path, shared by all threads of a build.
pub(crate) struct Files {
    build_dir: String,
    known: Mutex<Known>,
}

type Scans<T> = FxHashMap<Digest, Arc<T>>;

#[derive(Default)]
struct Known {
    entries: FxHashMap<String, Entry>,
    /// The names in each directory in lower case, since some file systems ignore case.
    listings: FxHashMap<String, FxHashSet<String>>,
    present: FxHashMap<String, bool>,
    includes: Scans<Includes>,
    arch_uses: Scans<ArchUses>,
    /// Entries of an earlier epoch need a new look. Those from the state file have epoch 0.
    epoch: u32,
    changed: bool,
}

#[derive(Clone, Copy)]
struct Entry {
    seen: Option<(Stamp, Digest)>,
    /// Whether a later write is sure to give another stamp.
    settled: bool,
    /// Whether an action of this build wrote it.
    made_here: bool,
    epoch: u32,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Files {
    pub(crate) fn new(build_dir: &str, stored: Stamps) -> Self {
        let entry = |(path, stamp, digest)| {
            (path, Entry { seen: Some((stamp, digest)), settled: true, made_here: false, epoch: 0 })
        };
        let known = Known {
            entries: stored.into_iter().map(entry).collect(),
            epoch: 1,
            ..Known::default()
        };
        Self { build_dir: build_dir.to_owned(), known: Mutex::new(known) }
    }

    /// The digest of a file, looked at once in this epoch. There is none if it is missing.
    pub(crate) fn digest(&self, path: &str) -> Option<Digest> {
        let known = lock(&self.known);
        let (epoch, entry) = (known.epoch, known.entries.get(path).copied());
        drop(known);
        let entry = entry
            .filter(|entry| entry.epoch == epoch)
            .unwrap_or_else(|| self.look(path, entry, false));
        entry.seen.map(|(_, digest)| digest)
    }

    /// The stamp and digest of a file as it is now, unless it changed at or after `since`.
    pub(crate) fn unchanged_since(&self, path: &str, since: i64) -> Option<(Stamp, Digest)> {
        let old = lock(&self.known).entries.get(path).copied();
        let entry = self.look(path, old, false);
        entry.seen.filter(|(stamp, _)| stamp.changed < since || entry.made_here)
    }

    /// The digest of a file that an action has just written.
    pub(crate) fn made(&self, path: &str) -> Option<Digest> {
        self.look(path, None, true).seen.map(|(_, digest)| digest)
    }

    fn look(&self, path: &str, old: Option<Entry>, made_here: bool) -> Entry {
        let stamp = Stamp::of(path);
        let same = old.filter(|old| old.settled && old.seen.map(|(stamp, _)| stamp) == stamp);
        let mut entry = same.unwrap_or_else(|| {
            let settled = made_here || stamp.is_none_or(is_settled);
            let digest = stamp.and_then(|stamp| match stamp {
                _ if stamp.is_dir => Some(Digest::default()),
                _ if stamp.size > LARGEST_READ && !path.starts_with(&self.build_dir) => {
                    Some(stamp.digest())
                }
                // A device or a pipe has no size, and might never end.
                _ if stamp.size == 0 => Some(Digest::of(b"")),
                _ => Digest::of_file(Path::new(path)).ok(),
            });
            Entry { seen: stamp.zip(digest), settled, made_here, epoch: 0 }
        });
        let mut known = lock(&self.known);
        entry.epoch = known.epoch;
        known.changed |= same.is_none() && entry.seen.is_some();
        match known.entries.get_mut(path) {
            Some(slot) => *slot = entry,
            None => drop(known.entries.insert(path.to_owned(), entry)),
        }
        entry
    }

    /// The indices of those of `names` that are files in or below `dir`.
    pub(crate) fn present(&self, dir: &str, names: &[String]) -> Vec<u32> {
        let mut known = lock(&self.known);
        let Known { listings, present, .. } = &mut *known;
        if !listings.contains_key(dir) {
            let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
            listings.insert(
                dir.to_owned(),
                entries.map(|entry| entry.file_name().to_string_lossy().to_lowercase()).collect(),
            );
        }
        let listing = &listings[dir];
        let mut is_file = |name: &String| {
            let first = name.split(['/', '\\']).next().unwrap_or_default();
            let plain = first.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
            let first = if plain { Cow::Borrowed(first) } else { Cow::Owned(first.to_lowercase()) };
            (first.starts_with('.') || listing.contains(&*first))
                && *present
                    .entry(format!("{dir}/{name}"))
                    .or_insert_with_key(|path| Path::new(path).is_file())
        };
        (0..).zip(names).filter(|(_, name)| is_file(name)).map(|(index, _)| index).collect()
    }

    /// What the file with these contents asks the preprocessor for.
    pub(crate) fn includes(&self, path: &str, digest: Digest) -> Option<Arc<Includes>> {
        self.scanned(path, digest, |known| &mut known.includes, Includes::scan)
    }

    /// What a file does with `__CUDA_ARCH__`, unless it changed at or after `since`.
    pub(crate) fn arch_uses(&self, path: &str, since: i64) -> Option<Arc<ArchUses>> {
        let (_, digest) = self.unchanged_since(path, since)?;
        self.scanned(path, digest, |known| &mut known.arch_uses, ArchUses::scan)
    }

    fn scanned<T>(
        &self,
        path: &str,
        digest: Digest,
        memo: fn(&mut Known) -> &mut Scans<T>,
        scan: fn(&[u8]) -> T,
    ) -> Option<Arc<T>> {
        if let Some(known) = memo(&mut lock(&self.known)).get(&digest) {
            return Some(known.clone());
        }
        let text = std::fs::read(path)
            .ok()
            .filter(|text| text.len() as u64 > LARGEST_READ || Digest::of(text) == digest)?;
        let scanned = Arc::new(scan(&text));
        memo(&mut lock(&self.known)).insert(digest, scanned.clone());
        Some(scanned)
    }

    /// Has every file looked at again, after an action that may have written anywhere.
    pub(crate) fn next_epoch(&self) {
        let mut known = lock(&self.known);
        known.epoch += 1;
        known.listings.clear();
        known.present.clear();
    }

    pub(crate) fn changed(&self) -> bool {
        lock(&self.known).changed
    }

    /// What a later build can rely on. With `only_seen`, what this build has not looked at is dropped.
    pub(crate) fn stored(&self, only_seen: bool) -> Stamps {
        let known = lock(&self.known);
        let kept = known
            .entries
            .iter()
            .filter(|(_, entry)| entry.settled && (entry.epoch > 0 || !only_seen));
        kept.filter_map(|(path, entry)| {
            entry.seen.map(|(stamp, digest)| (path.clone(), stamp, digest))
        })
        .collect()
    }
}

/// A write within one tick of the file system's clock can leave the stamp as it was.
fn is_settled(stamp: Stamp) -> bool {
    let tick = if stamp.changed % 1_000_000 == 0 { 2_100_000_000 } else { 30_000_000 };
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .is_ok_and(|now| stamp.changed.saturating_add(tick) < now.as_nanos() as i64)
}

/// The time by the clock of the file system that holds `scratch`, which is written and removed.
pub(crate) fn clock(scratch: &Path) -> std::io::Result<i64> {
    std::fs::write(scratch, b"")?;
    let stamp = Stamp::of(scratch);
    std::fs::remove_file(scratch)?;
    Ok(stamp.map_or(0, |stamp| stamp.changed))
}

/// Lets that clock move on, so that an edit just before a build is not taken for one during it.
pub(crate) fn await_tick(scratch: &Path) -> std::io::Result<()> {
    let start = clock(scratch)?;
    for _ in 0..20 {
        if clock(scratch)? > start {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Ok(())
}
