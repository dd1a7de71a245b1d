//! What the file system says of a file, and the clock by which it says when the file changed.

use std::fs::{self, Metadata};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::digest::{Digest, Hasher};

/// A file's size, times and inode. While they stay the same, so do its contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// The size in bytes.
    pub size: u64,
    /// When the file last changed, in nanoseconds. On Unix no program can set this back.
    pub changed: i64,
    /// When its contents were last written, in nanoseconds, as far as its owner admits.
    pub modified: i64,
    /// Its number on its file system, or 0 where the system does not tell.
    pub inode: u64,
    /// What sort of file it is.
    pub kind: FileKind,
    /// Whether it has a permission to be executed.
    pub executable: bool,
}

/// What sort of thing a path names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Link,
    /// A device, a pipe or a socket, which has no lasting contents.
    Special,
}

crate::stored!(Stamp { size, changed, modified, inode, kind, executable });
crate::stored!(enum FileKind { 0 => File, 1 => Directory, 2 => Link, 3 => Special });

impl Stamp {
    /// The stamp of what `path` leads to, if anything.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        fs::metadata(path).ok().map(|metadata| Self::from(&metadata))
    }

    /// Like [`of`](Self::of), but a symbolic link at the end of `path` is not followed.
    pub fn of_link(path: impl AsRef<Path>) -> Option<Self> {
        fs::symlink_metadata(path).ok().map(|metadata| Self::from(&metadata))
    }

    /// A digest that changes when one of `paths` does, without reading them.
    pub fn digest_all(paths: impl IntoIterator<Item = impl AsRef<str>>) -> Digest {
        let mut hasher = Hasher::default();
        for path in paths {
            hasher.add(path.as_ref()).all(Self::of(path.as_ref()).map(Self::digest));
        }
        hasher.finish()
    }

    /// The stamp itself as a digest.
    pub fn digest(self) -> Digest {
        Digest::of_parts(
            [self.size, self.changed as u64, self.modified as u64, self.inode]
                .map(u64::to_le_bytes),
        )
    }
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => FileKind::File,
            kind if kind.is_dir() => FileKind::Directory,
            kind if kind.is_symlink() => FileKind::Link,
            _ => FileKind::Special,
        };
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            Self {
                size: metadata.len(),
                changed: nanoseconds(metadata.ctime(), metadata.ctime_nsec()),
                modified: nanoseconds(metadata.mtime(), metadata.mtime_nsec()),
                inode: metadata.ino(),
                kind,
                executable: metadata.mode() & 0o111 != 0,
            }
        }
        #[cfg(not(unix))]
        {
            let modified = metadata.modified().map_or(0, since_epoch);
            let changed = metadata.created().map_or(0, since_epoch).max(modified);
            Self { size: metadata.len(), changed, modified, inode: 0, kind, executable: false }
        }
    }
}

/// A time such that any file that changes from now on has a [`Stamp::changed`] of at least that.
///
/// The kernel stamps files by a clock that lags the true one by up to a tick.
#[allow(unsafe_code)]
pub fn file_clock() -> i64 {
    #[cfg(target_os = "linux")]
    {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live local.
        if unsafe { libc::clock_gettime(libc::CLOCK_REALTIME_COARSE, &mut time) } == 0 {
            return nanoseconds(time.tv_sec, time.tv_nsec);
        }
    }
    const LONGEST_TICK: i64 = 16_000_000;
    since_epoch(SystemTime::now()) - LONGEST_TICK
}

#[cfg(unix)]
fn nanoseconds(seconds: impl Into<i64>, fraction: impl Into<i64>) -> i64 {
    seconds.into().wrapping_mul(1_000_000_000).wrapping_add(fraction.into())
}

fn since_epoch(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
