//! What a translation depends on, besides the PTX.

use std::path::{Path, PathBuf};

/// How the program is being run.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) checks_races: bool,
    pub(crate) has_address_sanitizer: bool,
    pub(crate) has_debugger: bool,
    pub(crate) counts_lines: bool,
}

/// The directories by which the files of a kernel are named and judged.
#[derive(Debug, Clone, Default)]
pub(crate) struct Paths {
    /// Reports name files relative to this one.
    pub(crate) working_dir: PathBuf,
    /// What has been inlined from a header in these counts as the line that calls it.
    pub(crate) library_dirs: Vec<PathBuf>,
}

/// A file that PTX names.
#[derive(Debug, Clone)]
pub(super) struct SourceFile {
    pub(super) path: String,
    /// Its name in reports.
    pub(super) shown: String,
    pub(super) is_of_library: bool,
}

impl Paths {
    pub(super) fn file(&self, named: &str) -> SourceFile {
        let path = Path::new(named).canonicalize().unwrap_or_else(|_| named.into());
        SourceFile {
            shown: cubuild_os::path_text(path.strip_prefix(&self.working_dir).unwrap_or(&path)),
            is_of_library: self.library_dirs.iter().any(|dir| path.starts_with(dir)),
            path: cubuild_os::path_text(&path),
        }
    }
}
