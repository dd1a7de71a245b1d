//! This machine's store of entries by key, which many processes may use at once.
//!
//! An entry is one file, written by rename and checked on reading. Any fault is a miss.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use cubuild_os::{CacheFolder, Digest, SCRATCH_PREFIX};

use super::entries::{split_parts, with_lengths};

const MAGIC: &[u8] = b"cubuild entry 2\n";

/// The file that holds the size of the entries.
const SIZE_FILE: &str = "size";

/// A cache directory with a bound on its size.
#[derive(Debug, Clone)]
pub(super) struct Local {
    pub(super) dir: PathBuf,
    pub(super) limit: u64,
    /// Bytes written that the size file does not count yet.
    written: Arc<AtomicU64>,
}

/// What a cache holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheStats {
    /// The number of entries.
    pub entries: usize,
    /// Their size in bytes.
    pub bytes: u64,
    /// The size above which the least recently used are removed.
    pub limit: u64,
}

impl Local {
    pub(super) fn new(dir: &Path) -> Self {
        Self { dir: CacheFolder::COMPILES.path_in(dir), limit: 10 << 30, written: Arc::default() }
    }

    pub(super) fn stats(&self) -> CacheStats {
        let entries = entries_in(&self.dir);
        CacheStats {
            entries: entries.len(),
            bytes: entries.iter().map(|entry| entry.size).sum(),
            limit: self.limit,
        }
    }

    pub(super) fn clean(&self) -> io::Result<()> {
        entries_in(&self.dir).iter().try_for_each(|entry| cubuild_os::remove_file(&entry.path))?;
        cubuild_os::remove_file(&self.dir.join(SIZE_FILE))?;
        CacheFolder::remove_other_versions(&self.dir.with_file_name(""))
    }

    pub(super) fn get(&self, key: Digest) -> Option<Vec<Vec<u8>>> {
        let mut file = File::open(self.path(key)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let parts = split_parts(unseal(MAGIC, &bytes)?.strip_prefix(&key.0)?)?;
        // The time of modification tells eviction when the entry was last of use.
        drop(file.set_modified(SystemTime::now()));
        Some(parts)
    }

    pub(super) fn put(&self, key: Digest, parts: &[impl AsRef<[u8]>]) {
        let entry = with_lengths(parts, |pieces| seal(MAGIC, &[&[key.as_ref()], pieces].concat()));
        if cubuild_os::write_atomically(&self.path(key), &entry).is_ok()
            && self.written.fetch_add(entry.len() as u64, Ordering::Relaxed) > self.limit / 10
        {
            self.settle();
        }
    }

    /// Adds what was written to the shared count, and evicts if that passes the bound.
    pub(super) fn settle(&self) {
        let written = self.written.swap(0, Ordering::Relaxed);
        let update = || -> io::Result<()> {
            let mut file = cubuild_os::open_lock(&self.dir.join(SIZE_FILE))?;
            drop(file.lock());
            let counted = io::read_to_string(&file).ok().and_then(|text| text.parse::<u64>().ok());
            let size = counted
                .map(|size| size.saturating_add(written))
                .filter(|size| *size <= self.limit)
                .unwrap_or_else(|| self.evict());
            file.set_len(0)?;
            file.rewind()?;
            file.write_all(size.to_string().as_bytes())?;
            file.unlock()
        };
        if written > 0 {
            drop(update());
        }
    }

    /// Removes the least recently used entries if there are too many, and returns the size left.
    fn evict(&self) -> u64 {
        drop(CacheFolder::remove_other_versions(&self.dir.with_file_name("")));
        let mut entries = entries_in(&self.dir);
        entries.sort_unstable_by_key(|entry| entry.used);
        let mut size: u64 = entries.iter().map(|entry| entry.size).sum();
        let goal = if size > self.limit { self.limit / 5 * 4 } else { size };
        for entry in entries {
            if size > goal && fs::remove_file(entry.path).is_ok() {
                size -= entry.size;
            }
        }
        size
    }

    fn path(&self, key: Digest) -> PathBuf {
        let name = key.to_string();
        self.dir.join(&name[..2]).join(&name[2..])
    }
}

/// One file of a cache.
struct EntryFile {
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

/// The files that a cache has made in `dir`. No link is followed.
fn entries_in(dir: &Path) -> Vec<EntryFile> {
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
        let used = metadata.modified().ok()?;
        let abandoned = entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX)
            && used.elapsed().is_ok_and(|age| age > Duration::from_secs(3600));
        let size = metadata.len();
        (has_hex_name(&entry, 30) || abandoned).then(|| EntryFile {
            path: entry.path(),
            size,
            used,
        })
    };
    shards_in(dir).flat_map(|shard| list(&shard)).filter_map(describe).collect()
}

/// The directories among which entries are spread, by the first two digits of their keys.
fn shards_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_shard = |entry: &fs::DirEntry| {
        has_hex_name(entry, 2) && entry.file_type().is_ok_and(|kind| kind.is_dir())
    };
    list(dir).filter(is_shard).map(|shard| shard.path())
}

fn list(dir: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

fn has_hex_name(entry: &fs::DirEntry, length: usize) -> bool {
    let is_hex = |name: &str| name.bytes().all(|byte| byte.is_ascii_hexdigit());
    entry.file_name().to_str().is_some_and(|name| name.len() == length && is_hex(name))
}

/// The pieces of a payload behind a format line and a checksum. They are copied only once.
pub fn seal(magic: &[u8], payload: &[&[u8]]) -> Vec<u8> {
    let room = Digest::default();
    let mut sealed = [&[magic, room.as_ref()], payload].concat().concat();
    let (checksum, payload) = sealed[magic.len()..].split_at_mut(room.0.len());
    checksum.copy_from_slice(&Digest::of(payload).0);
    sealed
}

/// What [`seal`] was given, if `bytes` are whole and of this format.
pub fn unseal<'a>(magic: &[u8], bytes: &'a [u8]) -> Option<&'a [u8]> {
    let (checksum, payload) = bytes.strip_prefix(magic)?.split_first_chunk()?;
    (Digest::of(payload).0 == *checksum).then_some(payload)
}
