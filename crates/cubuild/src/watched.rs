//! What a project was read from.

use std::collections::BTreeSet;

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
}
