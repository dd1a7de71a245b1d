//! A file that exists only while a lazy `exec` runs, and that each of its CUDA objects depends on.
//!
//! Another build system keeps lazy and ordinary objects in one place, and sees the same command for both.
//! Without this file it takes the lazy ones to be out of date, so an ordinary build replaces them.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cubuild_observe::{memory_file, shared_path};
use cubuild_os::{CacheFolder, Scratch, path_text};

/// The variable that tells launches the path of the mark.
pub(crate) const LAZY_MARK_VARIABLE: &str = "CUBUILD_LAZY_MARK";

/// A link to a file in this process's memory, so that it leads nowhere however the process ends.
#[derive(Debug)]
pub(crate) struct LazyMark {
    pub(crate) path: String,
    _file: File,
}

impl LazyMark {
    pub(crate) fn new(cache: &Path) -> io::Result<Self> {
        let (path, file) =
            (CacheFolder::USED_KERNELS.path_in(cache).join("lazy-exec"), memory_file()?);
        // It is older than any object. To Ninja, a time of zero would mean that it is missing.
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))?;
        let ((link, _), target) = (Scratch::file_beside(&path)?, shared_path(&file)?);
        std::fs::remove_file(link.path())?;
        #[cfg(unix)]
        std::os::unix::fs::symlink(&target, link.path())?;
        drop(target);
        link.persist(&path)?;
        Ok(Self { path: path_text(path), _file: file })
    }
}
