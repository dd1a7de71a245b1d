//! A store of results by key, which many processes may use at once.
//!
//! An entry is one file, written by rename and checked on reading. Any fault is a miss.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use cubuild_os::Digest;

const MAGIC: &[u8] = b"cubuild entry 1\n";

/// A cache directory with a bound on its size.
#[derive(Debug, Clone)]
pub struct Cache {
    dir: PathBuf,
    limit: u64,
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

impl Cache {
    /// The cache below `dir`, of 10 GiB at most. Nothing is created before the first write.
    pub fn new(dir: impl AsRef<Path>) -> Self {
        Self { dir: dir.as_ref().join("compiles-1"), limit: 10 << 30, written: Arc::default() }
    }

    /// Sets the bound in bytes.
    #[must_use]
    pub fn limit(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }

    /// The directory that holds the entries.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Counts the entries.
    pub fn stats(&self) -> CacheStats {
        let entries = self.entries();
        CacheStats {
            entries: entries.len(),
            bytes: entries.iter().map(|(_, size, _)| size).sum(),
            limit: self.limit,
        }
    }

    /// Removes every entry, and nothing else.
    pub fn clean(&self) -> io::Result<()> {
        self.entries().iter().try_for_each(|(.., path)| cubuild_os::remove_file(path))?;
        cubuild_os::remove_file(&self.dir.join("size"))
    }

    pub(crate) fn get(&self, key: Digest) -> Option<Vec<Vec<u8>>> {
        let mut file = File::open(self.path(key)).ok()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let mut rest = unseal(MAGIC, &bytes)?.strip_prefix(&key.0)?;
        let mut parts = Vec::new();
        while let Some((length, tail)) = rest.split_first_chunk() {
            let (part, tail) =
                tail.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
            parts.push(part.to_vec());
            rest = tail;
        }
        // The time of modification tells eviction when the entry was last of use.
        drop(file.set_modified(SystemTime::now()));
        Some(parts)
    }

    pub(crate) fn put(&self, key: Digest, parts: &[impl AsRef<[u8]>]) {
        let lengths: Vec<[u8; 8]> =
            parts.iter().map(|part| (part.as_ref().len() as u64).to_le_bytes()).collect();
        let pieces = lengths.iter().zip(parts).flat_map(|(length, part)| [length, part.as_ref()]);
        let entry = seal(MAGIC, &[key.as_ref()].into_iter().chain(pieces).collect::<Vec<_>>());
        if cubuild_os::write_atomically(&self.path(key), &entry).is_ok()
            && self.written.fetch_add(entry.len() as u64, Ordering::Relaxed) > self.limit / 10
        {
            self.settle();
        }
    }

    /// Adds what was written to the shared count, and evicts if that passes the bound.
    pub(crate) fn settle(&self) {
        let written = self.written.swap(0, Ordering::Relaxed);
        let update = || -> io::Result<()> {
            let mut file = File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(self.dir.join("size"))?;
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
        let mut entries = self.entries();
        entries.sort_unstable();
        let mut size: u64 = entries.iter().map(|(_, size, _)| size).sum();
        let goal = if size > self.limit { self.limit / 5 * 4 } else { size };
        for (_, own, path) in entries {
            if size > goal && fs::remove_file(path).is_ok() {
                size -= own;
            }
        }
        size
    }

    /// The files that a cache has made, with their time and size. No link is followed.
    fn entries(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let list = |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten();
        let is_hex = |entry: &fs::DirEntry, length: usize| {
            entry.file_name().to_str().is_some_and(|name| {
                name.len() == length && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            })
        };
        let shards = list(&self.dir)
            .filter(|shard| is_hex(shard, 2) && shard.file_type().is_ok_and(|kind| kind.is_dir()));
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok().filter(fs::Metadata::is_file)?;
            let time = metadata.modified().ok()?;
            let abandoned = entry.file_name().to_string_lossy().starts_with(".tmp-")
                && time.elapsed().is_ok_and(|age| age > Duration::from_secs(3600));
            (is_hex(&entry, 30) || abandoned).then(|| (time, metadata.len(), entry.path()))
        };
        shards.flat_map(|shard| list(&shard.path())).filter_map(describe).collect()
    }

    fn path(&self, key: Digest) -> PathBuf {
        let name = key.to_string();
        self.dir.join(&name[..2]).join(&name[2..])
    }
}

/// The pieces of a payload behind a format line and a checksum. They are copied only once.
pub(crate) fn seal(magic: &[u8], payload: &[&[u8]]) -> Vec<u8> {
    let room = Digest::default();
    let mut sealed = [&[magic, room.as_ref()], payload].concat().concat();
    let (checksum, payload) = sealed[magic.len()..].split_at_mut(room.0.len());
    checksum.copy_from_slice(&Digest::of(payload).0);
    sealed
}

/// What [`seal`] was given, if `bytes` are whole and of this format.
pub(crate) fn unseal<'a>(magic: &[u8], bytes: &'a [u8]) -> Option<&'a [u8]> {
    let (checksum, payload) = bytes.strip_prefix(magic)?.split_first_chunk()?;
    (Digest::of(payload).0 == *checksum).then_some(payload)
}
