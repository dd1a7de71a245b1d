//! The directory of fetched trees, which all of a user's builds share.
//!
//! A tree is made below `work`, and is renamed to `git/COMMIT` or `archives/SHA256` when it is
//! whole. Its inventory lies beside it, and a tree is used only while it matches that. Reading one
//! takes no lock. A work directory is named after a file in `locks`, which its maker holds. One
//! whose lock is free is a leftover.
//!
//! A tree's files are read-only, so that an editor does not change them for every project. Its
//! directories stay writable, so that `rm -rf` removes the store.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cubuild_os::{Digest, Scratch, open_lock};

use crate::error::Error;
use crate::inventory::{Difference, Inventory};
use crate::job::Job;
use crate::pin::{Commit, Sha256};
use crate::selection::Submodules;

#[derive(Debug)]
pub(crate) struct Store {
    root: PathBuf,
}

/// What the store has at the place of a tree.
pub(crate) enum Condition {
    Intact,
    Absent,
    /// The text says what is wrong.
    Damaged(String),
}

/// The sole right to do one piece of work, and a private directory for it.
pub(crate) struct Workspace {
    // Fields are dropped in this order, so the directory is gone before the lock is free.
    dir: Scratch,
    _lock: Held,
}

/// A locked file.
struct Held(File);

impl Store {
    pub(crate) fn new(cache: &Path) -> Self {
        let root = cubuild_os::CacheFolder::SOURCES.path_in(cache);
        Self { root: std::path::absolute(&root).unwrap_or(root) }
    }

    pub(crate) fn place_of_commit(&self, commit: &Commit, submodules: &Submodules) -> PathBuf {
        self.root.join("git").join(format!("{commit}{}", submodules.suffix()))
    }

    pub(crate) fn place_of_archive(&self, sha256: &Sha256) -> PathBuf {
        self.root.join("archives").join(sha256.as_str())
    }

    /// Compares the tree at `place` with what was fetched, and removes what has been added to it.
    pub(crate) fn check(&self, place: &Path, job: &mut Job<'_>) -> Result<Condition, Error> {
        if fs::symlink_metadata(place).is_err() {
            return Ok(Condition::Absent);
        }
        // A cache that cannot be written has the barrier that it was made with.
        drop(write_barrier(place));
        let Some(first_look) = difference(place) else { return Ok(Condition::Intact) };
        // Another build may have been replacing the tree, so look again under the lock.
        let Ok(_workspace) = self.workspace(&task_of(place), job) else {
            job.check_cancelled()?;
            return Ok(Condition::Damaged(first_look.text));
        };
        let Some(Difference { text, added }) = difference(place) else {
            return Ok(Condition::Intact);
        };
        if added.is_empty() || added.iter().try_for_each(|path| remove(path)).is_err() {
            return Ok(Condition::Damaged(text));
        }
        job.announce_restoring(text);
        Ok(Condition::Intact)
    }

    /// Makes the tree at `place`, in place of any damaged one, unless another build does so first.
    ///
    /// `make` gets an empty directory, and returns the directory in it that is the tree.
    pub(crate) fn fill(
        &self,
        place: &Path,
        job: &mut Job<'_>,
        make: impl FnOnce(&Path, &mut Job<'_>) -> Result<PathBuf, Error>,
    ) -> Result<(), Error> {
        let workspace = self.workspace(&task_of(place), job)?;
        if difference(place).is_none() {
            return Ok(());
        }
        let tree = make(workspace.path(), job)?;
        make_read_only(&tree).map_err(Error::io("protect", &tree))?;
        let inventory = Inventory::of(&tree).map_err(Error::io("read", &tree))?;
        // Where the file system has no locks, another build may have been faster.
        if difference(place).is_none() {
            return Ok(());
        }
        write_barrier(place)?;
        if fs::symlink_metadata(place).is_ok() {
            let discarded = workspace.path().join("damaged");
            fs::rename(place, discarded).map_err(Error::io("remove", place))?;
        }
        let file = inventory_file(place);
        inventory.write(&file).map_err(Error::io("write", &file))?;
        match fs::rename(&tree, place) {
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
        remove_leftovers(&work, &locks);
        for (number, _) in cubuild_os::lock_waits(|| lock.try_lock()).enumerate() {
            if number == 0 {
                job.say("waiting for another build that is fetching it");
            }
            job.check_cancelled()?;
        }
        let dir = Scratch::dir_in(&work, &format!("{name}."));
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

fn task_of(place: &Path) -> String {
    place.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn inventory_file(place: &Path) -> PathBuf {
    place.with_extension("inventory")
}

fn difference(place: &Path) -> Option<Difference> {
    let file = inventory_file(place);
    match Inventory::read(&file) {
        Some(inventory) => inventory.compare(place, &file),
        None => Some(Difference::damage("the list of its files is missing".to_owned())),
    }
}

/// Git stops at this file with an error. Without it, git in an unpacked archive would describe a
/// repository that happens to enclose the store.
fn write_barrier(place: &Path) -> Result<(), Error> {
    let barrier = place.with_file_name(".git");
    let written = cubuild_os::write_if_changed(&barrier, b"These trees belong to no repository.\n");
    written.map(drop).map_err(Error::io("write", &barrier))
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path)?.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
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
