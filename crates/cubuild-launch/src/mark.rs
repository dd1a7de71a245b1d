//! A file that exists only while a lazy or an emulating `exec` runs, and that each of its CUDA objects depends on.
//!
//! Another build system keeps those objects and ordinary ones in one place, and sees the same command for both.
//! Without this file it takes the former to be out of date, so an ordinary build replaces them.

use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cubuild_observe::{memory_file, shared_path};
use cubuild_os::{CacheFolder, Scratch, path_text};

/// The variable that tells launches the path of the mark.
pub(crate) const MARK_VARIABLE: &str = "CUBUILD_EXEC_MARK";

/// A link to a file in this process's memory, so that it leads nowhere however the process ends.
#[derive(Debug)]
pub(crate) struct Mark {
    pub(crate) path: String,
    _file: File,
}

impl Mark {
    pub(crate) fn new(cache: &Path, kind: &str) -> io::Result<Self> {
        let (path, file) =
            (CacheFolder::USED_KERNELS.path_in(cache).join(format!("{kind}-exec")), memory_file()?);
        // It is older than any object. To Ninja, a time of zero would mean that it is missing.
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1))?;
        let (link, _) = Scratch::file_beside(&path)?;
        std::fs::remove_file(link.path())?;
        symlink(shared_path(&file)?, link.path())?;
        link.persist(&path)?;
        Ok(Self { path: path_text(path), _file: file })
    }
}

/// Whether `file` was written after the `exec` had begun whose mark has this path.
pub(crate) fn is_newer(file: &Path, mark: &str) -> bool {
    let times = [file.metadata(), Path::new(mark).symlink_metadata()];
    matches!(times.map(|status| status?.modified()), [Ok(file), Ok(mark)] if file > mark)
}
