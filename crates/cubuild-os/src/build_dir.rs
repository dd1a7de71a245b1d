//! What all backends keep in a build directory, and the lock that gives it to one build at a time.

use std::fs::{self, File};
use std::path::Path;

use cuda_model::{BuildError, Cancel, Event};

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
    /// Takes the lock. If another build has it, says so and waits.
    pub fn acquire(
        build_dir: &Path,
        cancel: &Cancel,
        events: &mut dyn FnMut(Event),
    ) -> Result<Self, BuildError> {
        Self::acquire_named("lock", build_dir, cancel, events)
    }

    /// The same for a lock that is held longer: from before old outputs are removed, until a backend
    /// has taken the other one and ended.
    pub fn acquire_turn(
        build_dir: &Path,
        cancel: &Cancel,
        events: &mut dyn FnMut(Event),
    ) -> Result<Self, BuildError> {
        Self::acquire_named("turn", build_dir, cancel, events)
    }

    /// That lock, unless another build has it.
    pub fn try_turn(build_dir: &Path) -> Option<Self> {
        let at_once = Cancel::default();
        at_once.cancel();
        Self::acquire_turn(build_dir, &at_once, &mut |_| {}).ok()
    }

    fn acquire_named(
        name: &str,
        build_dir: &Path,
        cancel: &Cancel,
        events: &mut dyn FnMut(Event),
    ) -> Result<Self, BuildError> {
        let dir = build_dir.join(STATE_DIR);
        fs::create_dir_all(&dir).map_err(BuildError::io("create", &dir))?;
        let path = dir.join(name);
        let file = open_lock(&path).map_err(BuildError::io("open", &path))?;
        for (number, _) in lock_waits(|| file.try_lock()).enumerate() {
            if number == 0 {
                events(Event::Notice(format!(
                    "waiting for another build in {}",
                    build_dir.display()
                )));
            }
            if cancel.is_cancelled() {
                return Err(BuildError::Cancelled);
            }
        }
        Ok(Self(file))
    }
}

impl Drop for BuildLock {
    fn drop(&mut self) {
        // Closing is not enough while a child of another thread is between fork and exec.
        drop(self.0.unlock());
    }
}
