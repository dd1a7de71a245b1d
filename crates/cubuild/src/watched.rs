//! What a project was read from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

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
    /// The directories of the remote dependencies, which loading has checked.
    pub(crate) fetched_trees: BTreeSet<PathBuf>,
}

impl Watched {
    pub(crate) fn extend(&mut self, other: &Self) {
        self.files.extend(other.files.iter().cloned());
        self.dirs.extend(other.dirs.iter().cloned());
        self.variables.extend(other.variables.iter().cloned());
        self.absent.extend(other.absent.iter().cloned());
        self.fetched_trees.extend(other.fetched_trees.iter().cloned());
    }

    /// The files and folders in the fetched trees. A change to one calls for a check of its tree.
    ///
    /// Names that a build file might not be able to hold are left out, and so is git's own folder.
    pub(crate) fn paths_in_fetched_trees(&self) -> Vec<String> {
        let is_plain = |name: &str| {
            let is_portable = |c: char| c.is_alphanumeric() || " ._-+,@".contains(c);
            name.chars().all(is_portable) && ![".git", "__pycache__"].contains(&name)
        };
        let (mut paths, mut folders) = (Vec::new(), Vec::from_iter(self.fetched_trees.clone()));
        while let Some(folder) = folders.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                // A link may lead nowhere, which the build tool would take for a loss.
                let kind = entry.file_type().ok().filter(|kind| !kind.is_symlink());
                if let Some(kind) = kind
                    && entry.file_name().to_str().is_some_and(is_plain)
                {
                    paths.push(cubuild_os::path_text(entry.path()));
                    folders.extend(kind.is_dir().then(|| entry.path()));
                }
            }
        }
        paths.sort_unstable();
        paths
    }

    /// The directories to watch for the [`absent`](Self::absent) files: for each, the nearest that exists.
    pub fn dirs_of_absent(&self) -> BTreeSet<String> {
        let parents: BTreeSet<&Path> =
            self.absent.iter().filter_map(|path| Path::new(path).parent()).collect();
        let nearest =
            parents.into_iter().filter_map(|dir| dir.ancestors().find(|dir| dir.is_dir()));
        nearest.filter_map(|dir| dir.canonicalize().ok()).map(cubuild_os::path_text).collect()
    }
}
