//! What all backends keep in a build directory, and the lock that gives it to one build at a time.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use crate::locks::{lock_waits, open_lock};

/// cubuild's own files, relative to the build directory of a profile.
pub const STATE_DIR: &str = ".cubuild";

/// Holds a file named after the generator whose tool wrote the outputs last.
///
/// Ninja and Make cannot see that another backend has replaced an output. Each of them rebuilds
/// everything when its file is missing, and every backend removes the others' files before it
/// writes.
pub const OWNER_DIR: &str = ".cubuild/owner";

/// The right to write in a build directory. It ends when dropped, or with the process.
#[derive(Debug)]
pub struct BuildLock(File);

impl BuildLock {
    /// Takes the lock. While another build has it, `gives_up` is asked whether to return without it.
    pub fn acquire(
        build_dir: &Path,
        gives_up: &mut dyn FnMut() -> bool,
    ) -> io::Result<Option<Self>> {
        Self::acquire_named("lock", build_dir, gives_up)
    }

    /// The same for a lock that is held longer: from before old outputs are removed, until a backend
    /// has taken the other one and ended.
    pub fn acquire_turn(
        build_dir: &Path,
        gives_up: &mut dyn FnMut() -> bool,
    ) -> io::Result<Option<Self>> {
        Self::acquire_named("turn", build_dir, gives_up)
    }

    /// That lock, unless another build has it.
    pub fn try_turn(build_dir: &Path) -> Option<Self> {
        Self::acquire_turn(build_dir, &mut || true).ok()?
    }

    fn acquire_named(
        name: &str,
        build_dir: &Path,
        gives_up: &mut dyn FnMut() -> bool,
    ) -> io::Result<Option<Self>> {
        let dir = build_dir.join(STATE_DIR);
        fs::create_dir_all(&dir)?;
        let file = open_lock(&dir.join(name))?;
        let has_given_up = lock_waits(|| file.try_lock()).any(|_| gives_up());
        Ok((!has_given_up).then(|| Self(file)))
    }
}

impl Drop for BuildLock {
    fn drop(&mut self) {
        // Closing is not enough while a child of another thread is between fork and exec.
        drop(self.0.unlock());
    }
}
