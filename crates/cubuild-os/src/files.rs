//! Looking at files, and writing them so that nobody sees half of one.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Digest, Hasher};

/// What the file system says of a file. While it stays the same, so do the contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    /// The size in bytes.
    pub size: u64,
    /// When the file last changed, in nanoseconds. On Unix no program can set this back.
    pub changed: i64,
    /// Whether it is a directory.
    pub is_dir: bool,
    modified: i64,
    inode: u64,
}

crate::stored!(Stamp { size, changed, is_dir, modified, inode });

impl Stamp {
    /// The stamp of what `path` leads to, if anything.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        let (modified, changed, inode) = times(&metadata);
        Some(Self { size: metadata.len(), changed, is_dir: metadata.is_dir(), modified, inode })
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

#[cfg(unix)]
fn times(metadata: &Metadata) -> (i64, i64, u64) {
    use std::os::unix::fs::MetadataExt;
    let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos);
    (
        nanos(metadata.mtime(), metadata.mtime_nsec()),
        nanos(metadata.ctime(), metadata.ctime_nsec()),
        metadata.ino(),
    )
}

#[cfg(not(unix))]
fn times(metadata: &Metadata) -> (i64, i64, u64) {
    let nanos = |time: io::Result<std::time::SystemTime>| {
        time.ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok())
            .map_or(0, |since| since.as_nanos() as i64)
    };
    let modified = nanos(metadata.modified());
    (modified, modified.max(nanos(metadata.created())), 0)
}

/// A path in the model's form: text with forward slashes.
pub fn path_text(path: impl AsRef<Path>) -> String {
    let text = path.as_ref().to_string_lossy();
    if cfg!(windows) {
        text.trim_start_matches(r"\\?\").replace('\\', "/")
    } else {
        text.into_owned()
    }
}

/// The program `name` in the first directory of `path` that has it.
pub fn which(name: &str, path: Option<&OsStr>) -> Option<PathBuf> {
    let bare = name.strip_suffix(std::env::consts::EXE_SUFFIX).unwrap_or(name);
    let file = [bare, std::env::consts::EXE_SUFFIX].concat();
    let found =
        std::env::split_paths(path?).map(|dir| dir.join(&file)).find(|file| is_program(file))?;
    std::path::absolute(found).ok()
}

fn is_program(path: &Path) -> bool {
    #[cfg(unix)]
    let runs = |metadata: &Metadata| {
        std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & 0o111 != 0
    };
    #[cfg(not(unix))]
    let runs = |_: &Metadata| true;
    fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && runs(&metadata))
}

/// Replaces a file in one step, and makes its directory if need be.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Only for names that no other thread has. It holds no state of any build.
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let dir = path.parent().unwrap_or(Path::new("."));
    let scratch =
        dir.join(format!(".tmp-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed)));
    let write = || fs::write(&scratch, bytes);
    let written = write().or_else(|_| fs::create_dir_all(dir).and_then(|()| write()));
    written
        .and_then(|()| fs::rename(&scratch, path))
        .inspect_err(|_| drop(fs::remove_file(&scratch)))
}

/// Writes a file unless it has these bytes already, and tells whether it did.
pub fn write_if_changed(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(false);
    }
    write_atomically(path, bytes).map(|()| true)
}

/// Removes a file that need not exist.
pub fn remove_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
