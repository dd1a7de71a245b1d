//! Temporary files and directories.
//!
//! The crate `tempfile` does this too, but every build script would have to compile it and `rustix`.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

/// How the name of a temporary file starts. A process that is killed may leave one behind.
pub const SCRATCH_PREFIX: &str = ".tmp-";

/// A new file or directory with a random name. It is removed when this is dropped.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    is_kept: bool,
}

impl Scratch {
    /// A directory in `parent`, whose name starts with `prefix`.
    pub fn dir_in(parent: &Path, prefix: &str) -> io::Result<Self> {
        let path = random_path(parent, prefix)?;
        fs::create_dir(&path).map(|()| Self { path, is_kept: false })
    }

    /// A file that can be renamed to `path`, with the mode that any new file would get. Its directory
    /// is made if need be.
    pub fn file_beside(path: &Path) -> io::Result<(Self, File)> {
        let dir = path.parent().unwrap_or(path);
        let path = random_path(dir, SCRATCH_PREFIX)?;
        let create = || File::create_new(&path);
        let file = create().or_else(|_| fs::create_dir_all(dir).and_then(|()| create()))?;
        Ok((Self { path, is_kept: false }, file))
    }

    /// Its absolute path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Renames it to `path`, where it stays.
    pub fn persist(mut self, path: &Path) -> io::Result<()> {
        fs::rename(&self.path, path).inspect(|()| self.is_kept = true)
    }

    /// Leaves it where it is, and returns its path.
    pub fn keep(mut self) -> PathBuf {
        self.is_kept = true;
        self.path.clone()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_kept && fs::remove_file(&self.path).is_err() {
            drop(fs::remove_dir_all(&self.path));
        }
    }
}

/// A file for reading and writing in `dir`. It has no name, and so is gone once it is closed.
pub fn scratch_file(dir: &Path) -> io::Result<File> {
    let (path, mut options) = (random_path(dir, SCRATCH_PREFIX)?, File::options());
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).write(true).create_new(true).open(&path)?;
    fs::remove_file(path).map(|()| file)
}

/// The name has 64 random bits, so no other process comes to the same one.
fn random_path(dir: &Path, prefix: &str) -> io::Result<PathBuf> {
    std::path::absolute(dir.join(format!("{prefix}{:016x}", RandomState::new().hash_one(()))))
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};

    use super::*;

    #[test]
    fn only_what_is_persisted_or_kept_stays() {
        let top = Scratch::dir_in(&std::env::temp_dir(), "cubuild-").unwrap();
        let (dir, target) = (top.path().join("new"), top.path().join("new/file"));
        let count = || fs::read_dir(&dir).unwrap().count();
        drop(Scratch::file_beside(&target).unwrap());
        drop(Scratch::dir_in(&dir, "").unwrap());
        let mut nameless = scratch_file(&dir).unwrap();
        nameless.write_all(b"text").and_then(|()| nameless.rewind()).unwrap();
        assert_eq!((count(), io::read_to_string(nameless).unwrap()), (0, "text".to_owned()));

        Scratch::file_beside(&target).unwrap().0.persist(&target).unwrap();
        let kept = Scratch::dir_in(&dir, "").unwrap().keep();
        assert!(Scratch::file_beside(&kept).unwrap().0.persist(&kept).is_err());
        assert!(count() == 2 && target.is_file() && kept.is_dir());
        drop(top);
        assert!(!dir.exists());
    }
}
