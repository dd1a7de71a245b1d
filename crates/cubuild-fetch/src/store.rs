//! The directory of fetched trees, which all of a user's builds share.
//!
//! A tree is made below `work`, and is renamed to `git/COMMIT` or `archives/SHA256` when it is
//! whole. So a tree that exists is complete, and reading one takes no lock. A work directory is
//! named after a file in `locks`, which its maker holds. One whose lock is free is a leftover.
//!
//! A tree's files are read-only, so that an editor does not change them for every project. Its
//! directories stay writable, so that `rm -rf` removes the store.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cubuild_os::{Digest, open_lock};
use tempfile::TempDir;

use crate::error::Error;
use crate::job::Job;
use crate::pin::{Commit, Sha256};

const DIRECTORY: &str = "sources-1";
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub(crate) struct Store {
    root: PathBuf,
}

/// The sole right to do one piece of work, and a private directory for it.
pub(crate) struct Workspace {
    // Fields are dropped in this order, so the directory is gone before the lock is free.
    dir: TempDir,
    _lock: Held,
}

/// A locked file.
struct Held(File);

impl Store {
    pub(crate) fn new(cache: &Path) -> Self {
        let root = cache.join(DIRECTORY);
        Self { root: std::path::absolute(&root).unwrap_or(root) }
    }

    pub(crate) fn place_of_commit(&self, commit: &Commit) -> PathBuf {
        self.root.join("git").join(commit.as_str())
    }

    pub(crate) fn place_of_archive(&self, sha256: &Sha256) -> PathBuf {
        self.root.join("archives").join(sha256.as_str())
    }

    /// Makes the tree at `place`, unless another build does so first.
    ///
    /// `make` gets an empty directory, and returns the directory in it that is the tree.
    pub(crate) fn fill(
        &self,
        place: &Path,
        job: &mut Job<'_>,
        make: impl FnOnce(&Path, &mut Job<'_>) -> Result<PathBuf, Error>,
    ) -> Result<(), Error> {
        let task = place.file_name().unwrap_or_default().to_string_lossy();
        let workspace = self.workspace(&task, job)?;
        if place.is_dir() {
            return Ok(());
        }
        let tree = make(workspace.path(), job)?;
        make_read_only(&tree).map_err(Error::io("protect", &tree))?;
        let parent = place.parent().unwrap_or(place);
        fs::create_dir_all(parent).map_err(Error::io("create", parent))?;
        // Git stops at this file with an error. Without it, git in an unpacked archive would
        // describe a repository that happens to enclose the store.
        let barrier = parent.join(".git");
        cubuild_os::write_if_changed(&barrier, b"These trees belong to no repository.\n")
            .map_err(Error::io("write", &barrier))?;
        match fs::rename(&tree, place) {
            // Where the file system has no locks, another build may have been faster.
            Err(_) if place.is_dir() => Ok(()),
            renamed => renamed.map_err(Error::io("create", place)),
        }
    }

    /// Waits until no other build works on `task`, which is any text that names the work.
    pub(crate) fn workspace(&self, task: &str, job: &mut Job<'_>) -> Result<Workspace, Error> {
        let (locks, work) = (self.root.join("locks"), self.root.join("work"));
        for dir in [&locks, &work] {
            fs::create_dir_all(dir).map_err(Error::io("create", dir))?;
        }
        let name = Digest::of(task.as_bytes()).to_string();
        let path = locks.join(&name);
        let lock = open_lock(&path).map_err(Error::io("open", &path))?;
        let mut has_told = false;
        remove_leftovers(&work, &locks);
        // A file system that has no locks gives another error, and is no reason not to fetch.
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            if !std::mem::replace(&mut has_told, true) {
                job.say("waiting for another build that is fetching it");
            }
            job.check_cancelled()?;
            std::thread::sleep(LOOK_EVERY);
        }
        let dir = tempfile::Builder::new().prefix(&format!("{name}.")).tempdir_in(&work);
        Ok(Workspace { dir: dir.map_err(Error::io("write in", &work))?, _lock: Held(lock) })
    }
}

impl Workspace {
    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // Closing is not enough while a child of another thread is between fork and exec.
        drop(self.0.unlock());
    }
}

/// What cannot be removed now is tried again by the next fetch.
fn remove_leftovers(work: &Path, locks: &Path) {
    for dir in fs::read_dir(work).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(lock) = open_lock(&locks.join(dir.file_stem().unwrap_or_default())) else {
            continue;
        };
        if lock.try_lock().is_ok() {
            let _held = Held(lock);
            drop(fs::remove_dir_all(&dir));
        }
    }
}

/// Links are not followed, since those of a git repository may lead anywhere.
fn make_read_only(tree: &Path) -> io::Result<()> {
    let mut dirs = vec![tree.to_owned()];
    while let Some(dir) = dirs.pop() {
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            if metadata.is_dir() {
                dirs.push(entry.path());
            } else if metadata.is_file() {
                let mut permissions = metadata.permissions();
                permissions.set_readonly(true);
                fs::set_permissions(entry.path(), permissions)?;
            }
        }
    }
    Ok(())
}
