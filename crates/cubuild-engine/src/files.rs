//! What the build knows of the file system, so that no file is read or looked at twice without cause.

use std::fs::DirEntry;
use std::hash::Hasher as _;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cubuild_os::{Digest, FileKind, Hasher, Stamp, file_clock, path_text};
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::cache::Cache;
use crate::mutex::lock;
use crate::roots::is_within;

/// From this size on, a file's digest is kept in the cache for other builds. Compilers are larger.
const LARGE: u64 = 256 << 10;

/// Above this size, a file that the build does not make goes by its stamp. Only links read such files.
const HUGE: u64 = 256 << 20;

pub(crate) const SECOND: i64 = 1_000_000_000;

/// For each directory, the digest that each of its files had with a stamp. It is kept between builds.
pub(crate) type Digests = Vec<(String, Vec<(String, Stamp, Digest)>)>;

/// Stamps and digests by absolute path, shared by all threads of a build.
#[derive(Default)]
pub(crate) struct Files {
    build_dir: String,
    cache: Option<Cache>,
    dirs: Mutex<FxHashMap<String, Arc<Mutex<Names>>>>,
    /// Large files that are being hashed, so that other threads wait instead of doing it too.
    large: Mutex<FxHashMap<Stamp, Arc<OnceLock<Option<Digest>>>>>,
    /// The stamps of the files that this build has made.
    made: Mutex<FxHashSet<Stamp>>,
    /// It goes up after each action that may have written anywhere.
    epoch: AtomicU32,
    /// It holds for the build directory, and goes up after every action.
    epoch_of_outputs: AtomicU32,
    /// The time at which `epoch` last went up.
    quiet_since: AtomicI64,
    has_new_digests: AtomicBool,
}

/// A span of the build in which no file is known to have changed. Each has a number of its own, from 1.
pub(crate) type Epoch = u32;

/// One directory, through which many of its files are looked at cheaply.
pub(crate) struct Dir<'a> {
    files: &'a Files,
    pub(crate) path: &'a str,
    epoch: Epoch,
    names: Arc<Mutex<Names>>,
}

#[derive(Default)]
struct Names {
    entries: FxHashMap<String, Entry>,
    /// The directory's path without links, if it exists, as seen in some epoch.
    real_path: Option<(Epoch, Option<String>)>,
    /// The sorted hashes of the names in it, if it could be listed, as seen in some epoch.
    listed: Option<(Epoch, Option<Vec<u64>>)>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The epoch of `stamp` and `is_link`. It is 0 for an entry from the state file.
    seen_in: Epoch,
    stamp: Option<Stamp>,
    is_link: bool,
    /// The digest that goes with `stamp`.
    digest: Option<Digest>,
}

/// An output as its action left it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Made {
    pub(crate) digest: Digest,
    pub(crate) executable: bool,
}

cubuild_os::stored!(Made { digest, executable });

impl Files {
    pub(crate) fn new(build_dir: &str, cache: Option<Cache>, digests: Digests) -> Self {
        let entry = |(name, stamp, digest)| {
            (name, Entry { stamp: Some(stamp), digest: Some(digest), ..Entry::default() })
        };
        let dirs = digests.into_iter().map(|(dir, files)| {
            let entries = files.into_iter().map(entry).collect();
            (dir, Arc::new(Mutex::new(Names { entries, ..Names::default() })))
        });
        let files = Self {
            build_dir: build_dir.to_owned(),
            cache,
            dirs: Mutex::new(dirs.collect()),
            ..Self::default()
        };
        files.forget_everything();
        files
    }

    pub(crate) fn dir<'a>(&'a self, path: &'a str) -> Dir<'a> {
        let mut dirs = lock(&self.dirs);
        let known = dirs.get(path).cloned();
        let names = known.unwrap_or_else(|| dirs.entry(path.to_owned()).or_default().clone());
        Dir { files: self, path, epoch: self.epoch(path), names }
    }

    /// The directory of a path, and the name in it.
    pub(crate) fn split<'a>(&'a self, path: &'a str) -> (Dir<'a>, &'a str) {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        (self.dir(dir), name)
    }

    /// See [`Dir::stamp`].
    pub(crate) fn stamp(&self, path: &str) -> Option<Stamp> {
        let (dir, name) = self.split(path);
        dir.stamp(name)
    }

    /// See [`Dir::contents`].
    pub(crate) fn contents(&self, path: &str) -> Option<(Stamp, Digest)> {
        let (dir, name) = self.split(path);
        dir.contents(name)
    }

    /// The digest that a file has with this stamp. There is none if it no longer has the stamp.
    pub(crate) fn digest(&self, path: &str, stamp: Stamp) -> Option<Digest> {
        if let Some(digest) = self.known_digest(path, stamp) {
            return Some(digest);
        }
        // Otherwise another write within the same tick could leave the stamp as it is.
        let settled =
            !may_have_changed_since(stamp, file_clock()) || lock(&self.made).contains(&stamp);
        let digest = match stamp.size {
            _ if !settled || self.is_output(path) => read_digest(path, stamp),
            0..LARGE => read_digest(path, stamp),
            LARGE..HUGE => self.digest_of_large_file(path, stamp),
            _ => Some(stamp.digest()),
        }?;
        if settled {
            let (dir, name) = self.split(path);
            let mut names = lock(&dir.names);
            let entry = names.entries.entry(name.to_owned()).or_default();
            let seen_in = if entry.stamp == Some(stamp) { entry.seen_in } else { 0 };
            *entry = Entry { seen_in, stamp: Some(stamp), digest: Some(digest), ..*entry };
            self.has_new_digests.store(true, Relaxed);
        }
        Some(digest)
    }

    /// Like [`digest`](Self::digest), but only if the file has been read while it had this stamp.
    pub(crate) fn known_digest(&self, path: &str, stamp: Stamp) -> Option<Digest> {
        let (dir, name) = self.split(path);
        lock(&dir.names).entries.get(name).filter(|entry| entry.stamp == Some(stamp))?.digest
    }

    fn digest_of_large_file(&self, path: &str, stamp: Stamp) -> Option<Digest> {
        let shared = lock(&self.large).entry(stamp).or_default().clone();
        *shared.get_or_init(|| {
            let key = Hasher::default().add("the digest of a file").add(stamp.digest()).finish();
            let cached =
                self.cache.as_ref().and_then(|cache| cache.get(key)?.pop()?.try_into().ok());
            if let Some(bytes) = cached {
                return Some(Digest(bytes));
            }
            let digest = read_digest(path, stamp)?;
            self.cache.iter().for_each(|cache| cache.put(key, &[digest]));
            Some(digest)
        })
    }

    /// Notes a file that this build has just written.
    pub(crate) fn made(&self, path: &str) -> Option<Made> {
        let stamp = Stamp::of(path).filter(|stamp| stamp.kind == FileKind::File)?;
        lock(&self.made).insert(stamp);
        Some(Made { digest: self.digest(path, stamp)?, executable: stamp.executable })
    }

    /// Whether the file may have changed since a command began, other than by this build's making it.
    pub(crate) fn changed_since(&self, stamp: Stamp, start: i64) -> bool {
        // A time in the future comes from another machine's clock, and tells nothing.
        may_have_changed_since(stamp, start)
            && stamp.changed < file_clock() + SECOND
            && !lock(&self.made).contains(&stamp)
    }

    /// Whether `path` lies in the build directory.
    pub(crate) fn is_output(&self, path: &str) -> bool {
        is_within(path, &self.build_dir)
    }

    /// The epoch in which what is seen in `dir` now will hold.
    pub(crate) fn epoch(&self, dir: &str) -> Epoch {
        if self.is_output(dir) { &self.epoch_of_outputs } else { &self.epoch }.load(Relaxed)
    }

    /// Whether what was seen in this epoch still holds.
    pub(crate) fn is_current(&self, epoch: Epoch) -> bool {
        epoch == self.epoch.load(Relaxed) || epoch == self.epoch_of_outputs.load(Relaxed)
    }

    /// Has the build directory looked at again, after an action has written its outputs.
    pub(crate) fn forget_outputs(&self) {
        self.epoch_of_outputs.fetch_add(1, Relaxed);
    }

    /// Has every file looked at again, after an action that may have written anywhere.
    pub(crate) fn forget_everything(&self) {
        self.epoch.store(self.epoch_of_outputs.fetch_add(2, Relaxed) + 1, Relaxed);
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        self.quiet_since.store(now.map_or(0, |since| since.as_nanos() as i64), Relaxed);
    }

    /// The time at which a command starts. It first lets the clock tick, if need be, so that an edit
    /// just before the build is not taken for one during the command.
    pub(crate) fn start_of_step(&self) -> i64 {
        let quiet_since = self.quiet_since.load(Relaxed);
        for _ in 0..100 {
            if file_clock() > quiet_since {
                break;
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        file_clock()
    }

    pub(crate) fn has_new_digests(&self) -> bool {
        self.has_new_digests.load(Relaxed)
    }

    /// Those of the known digests that a later build will want.
    pub(crate) fn digests(&self, wanted: impl Fn(&Digest) -> bool) -> Digests {
        let kept = |(name, entry): (&String, &Entry)| {
            Some((name.clone(), entry.stamp?, entry.digest.filter(&wanted)?))
        };
        let mut all: Digests = lock(&self.dirs)
            .iter()
            .map(|(dir, names)| {
                (dir.clone(), lock(names).entries.iter().filter_map(kept).collect())
            })
            .collect();
        all.retain(|(_, files)| !files.is_empty());
        all
    }
}

impl Dir<'_> {
    /// The stamp of what `name` leads to, as it was first seen in this epoch.
    pub(crate) fn stamp(&self, name: &str) -> Option<Stamp> {
        self.entry(name).stamp
    }

    /// Lists the directory, so that [`lacks`](Self::lacks) need not ask the system about each name.
    pub(crate) fn list(&self) {
        let mut names = lock(&self.names);
        if names.listed.as_ref().is_none_or(|(epoch, _)| *epoch != self.epoch) {
            let hash = |entry: DirEntry| name_hash(entry.file_name().as_encoded_bytes());
            let entries = std::fs::read_dir(self.path_of(""));
            let mut hashes = entries.and_then(|entries| {
                entries.map(|entry| entry.map(hash)).collect::<Result<Vec<_>, _>>()
            });
            hashes.iter_mut().for_each(|hashes| hashes.sort_unstable());
            names.listed = Some((self.epoch, hashes.ok()));
        }
    }

    /// Whether `name` leads to nothing.
    pub(crate) fn lacks(&self, name: &str) -> bool {
        // A file system may take other spellings of such a name for the same.
        let is_plain = name.is_ascii() && !name.is_empty() && !name.ends_with('.');
        let is_unlisted = match &lock(&self.names).listed {
            Some((epoch, Some(hashes))) if is_plain && *epoch == self.epoch => {
                hashes.binary_search(&name_hash(name.as_bytes())).is_err()
            }
            _ => false,
        };
        is_unlisted || self.stamp(name).is_none()
    }

    /// The stamp and the digest of a regular file, as it was first seen in this epoch.
    pub(crate) fn contents(&self, name: &str) -> Option<(Stamp, Digest)> {
        let entry = self.entry(name);
        let stamp = entry.stamp.filter(|stamp| stamp.kind == FileKind::File)?;
        Some((stamp, entry.digest.or_else(|| self.files.digest(&self.path_of(name), stamp))?))
    }

    /// The file's path without symbolic links, if it exists.
    pub(crate) fn real_path(&self, name: &str) -> Option<String> {
        let entry = self.entry(name);
        entry.stamp?;
        match name {
            "" | "." => self.own_real_path(),
            _ if entry.is_link || name == ".." => canonical(&self.path_of(name)),
            _ => Some([self.own_real_path()?.trim_end_matches('/'), "/", name].concat()),
        }
    }

    /// It follows from the parent's, so that the system is asked about each folder only once.
    fn own_real_path(&self) -> Option<String> {
        if let Some((_, known)) =
            lock(&self.names).real_path.as_ref().filter(|(epoch, _)| *epoch == self.epoch)
        {
            return known.clone();
        }
        let real = match cfg!(unix) && self.path.starts_with('/') {
            true => {
                let (parent, name) = self.files.split(self.path);
                parent.real_path(name)
            }
            false => canonical(&self.path_of("")),
        };
        lock(&self.names).real_path = Some((self.epoch, real.clone()));
        real
    }

    /// The text of the symbolic link `name`, if it is one.
    pub(crate) fn link_target(&self, name: &str) -> Option<String> {
        self.entry(name)
            .is_link
            .then(|| std::fs::read_link(self.path_of(name)).ok().map(path_text))?
    }

    pub(crate) fn path_of(&self, name: &str) -> String {
        [self.path, "/", name].concat()
    }

    fn entry(&self, name: &str) -> Entry {
        let mut names = lock(&self.names);
        let old = names.entries.get_mut(name);
        if let Some(entry) = old.as_ref().filter(|entry| entry.seen_in == self.epoch) {
            return **entry;
        }
        let path = self.path_of(name);
        let unfollowed = Stamp::of_link(&path);
        let is_link = unfollowed.is_some_and(|stamp| stamp.kind == FileKind::Link);
        let stamp = if is_link { Stamp::of(&path) } else { unfollowed };
        let digest =
            old.as_ref().filter(|entry| entry.stamp == stamp).and_then(|entry| entry.digest);
        let new = Entry { seen_in: self.epoch, stamp, is_link, digest };
        match old {
            Some(entry) => *entry = new,
            None => names.entries.extend([(name.to_owned(), new)]),
        }
        new
    }
}

fn canonical(path: &str) -> Option<String> {
    Path::new(path).canonicalize().ok().map(path_text)
}

/// The digest of the names in a directory, with the kind of each. A listing tells a program both.
pub(crate) fn listing(dir: &str) -> Option<Digest> {
    let described = |entry: std::io::Result<DirEntry>| {
        let (name, kind) =
            entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))).ok()?;
        let kind = [kind.is_file(), kind.is_dir(), kind.is_symlink()].map(u8::from);
        Some([name.as_encoded_bytes(), &kind].concat())
    };
    let mut entries: Vec<_> = std::fs::read_dir(dir).ok()?.map(described).collect::<Option<_>>()?;
    entries.sort_unstable();
    Some(Digest::of_parts(entries))
}

/// Some file systems ignore case, so the hash does too.
fn name_hash(name: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    name.iter().for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
    hasher.finish()
}

/// Hashes a file, and makes sure afterwards that it still has the stamp.
fn read_digest(path: &str, stamp: Stamp) -> Option<Digest> {
    let digest = Digest::of_file(Path::new(path)).ok()?;
    (Stamp::of(path) == Some(stamp)).then_some(digest)
}

/// Some file systems, such as Lustre, keep whole seconds only.
fn may_have_changed_since(stamp: Stamp, time: i64) -> bool {
    let resolution = if stamp.changed % SECOND == 0 { SECOND } else { 1 };
    stamp.changed.saturating_add(resolution) > time
}
