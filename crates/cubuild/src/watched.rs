//! What a project was read from.

use std::collections::BTreeSet;
use std::path::Path;

/// What a project was read from. A change to any of it calls for a new plan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watched {
    /// The absolute paths of the manifests, and of the other files that planning read.
    pub files: BTreeSet<String>,
    /// The absolute paths of the directories that globs listed.
    pub dirs: BTreeSet<String>,
    /// The variables that the manifest names.
    pub variables: BTreeSet<String>,
    /// The absolute paths at which a condition or a check has looked for a file in vain.
    pub absent: BTreeSet<String>,
}

impl Watched {
    pub(crate) fn extend(&mut self, other: &Self) {
        self.files.extend(other.files.iter().cloned());
        self.dirs.extend(other.dirs.iter().cloned());
        self.variables.extend(other.variables.iter().cloned());
        self.absent.extend(other.absent.iter().cloned());
    }

    /// The existing directories in which one of the absent files would first show.
    #[doc(hidden)]
    pub fn dirs_of_absent(&self) -> BTreeSet<String> {
        let parents: BTreeSet<&Path> =
            self.absent.iter().filter_map(|path| Path::new(path).parent()).collect();
        let nearest =
            parents.into_iter().filter_map(|dir| dir.ancestors().find(|dir| dir.is_dir()));
        nearest.filter_map(|dir| dir.canonicalize().ok()).map(cubuild_os::path_text).collect()
    }
}
