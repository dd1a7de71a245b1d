//! What the manifests of a project and of its dependencies build up together in one evaluation.

use std::collections::{BTreeMap, BTreeSet};

use cuda_model::{Command, FilePath, Target};

use super::answers::Unanswered;
use super::diagnostics::Diagnostic;
use super::option_requests::OptionRequests;
use super::option_value::ManifestOption;
use super::origins::Origins;
use crate::packages::Package;
use crate::watched::Watched;

#[derive(Default)]
pub(super) struct Assembly {
    /// Every dependency by its name in the whole project, which the first to declare it has given.
    pub(super) resolved: BTreeMap<String, Resolved>,
    /// The manifests that are being evaluated, outermost first, each with a name and its identity.
    pub(super) chain: Vec<(String, String)>,
    pub(super) packages: Vec<Package>,
    /// The targets and commands of the dependencies.
    pub(super) targets: Vec<Target>,
    pub(super) commands: Vec<Command>,
    /// The outputs of all commands.
    pub(super) generated: BTreeSet<FilePath>,
    /// The directories of the commands with `folder` that have not been run.
    pub(super) unfilled_folders: Vec<FilePath>,

    pub(super) options: Vec<ManifestOption>,
    pub(super) requests: OptionRequests,
    pub(super) unknown_options: Vec<UnknownOption>,
    /// The names of all dependencies, used or not, each with whether the lock file may pin it.
    pub(super) declared: BTreeMap<String, bool>,
    /// Whether a dependency was passed over or replaced, so that its own are not known.
    pub(super) is_partial: bool,

    /// How often a value was asked for that is not known yet.
    pub(super) unknowns: usize,
    pub(super) unanswered: Vec<Unanswered>,
    /// The checks that wait for other answers, as faults in case that those never come.
    pub(super) waiting: Vec<Diagnostic>,

    pub(super) origins: Origins,
    pub(super) watched: Watched,
    pub(super) notices: Vec<String>,
    /// Faults that may go away once everything is known.
    pub(super) diagnostics: Vec<Diagnostic>,
    /// Faults that no check and no command can mend.
    pub(super) certain: Vec<Diagnostic>,
}

/// A dependency that has been found.
#[derive(Debug, Clone)]
pub(super) struct Resolved {
    pub(super) content: Content,
    /// Equal for two declarations of the same thing.
    pub(super) identity: String,
    /// Its source as the declaration has it, for messages and to spare a second fetch.
    pub(super) source: String,
    /// The dependency that has declared it first, unless that is the main manifest.
    pub(super) declarer: Option<String>,
    pub(super) overrides: bool,
    /// The options with which its manifest has been evaluated, once it has.
    pub(super) set: Option<Vec<(String, String)>>,
    /// The name in its manifest's `[project]`.
    pub(super) project_name: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) enum Content {
    /// A tree with a manifest.
    Project { dir: FilePath, manifest: FilePath },
    /// A tree that its user describes. A Python package knows where its headers are.
    Tree { dir: FilePath, headers: Option<FilePath> },
    /// An installed CMake package.
    Package { dir: Option<FilePath> },
}

/// A value for an option that its manifest does not have.
pub(super) struct UnknownOption {
    pub(super) dependency: Option<String>,
    pub(super) name: String,
    pub(super) message: String,
}

impl Assembly {
    pub(super) fn is_in_unfilled_folder(&self, path: &FilePath) -> bool {
        let is_below = |dir: &FilePath| {
            path.as_str().strip_prefix(dir.as_str()).is_some_and(|rest| rest.starts_with('/'))
        };
        matches!(path, FilePath::Build(_)) && self.unfilled_folders.iter().any(is_below)
    }
}

impl Resolved {
    pub(super) fn new(content: Content, identity: String, source: String) -> Self {
        let (declarer, overrides, set, project_name) = (None, false, None, None);
        Self { content, identity, source, declarer, overrides, set, project_name }
    }
}

impl Content {
    pub(super) fn dir(&self) -> Option<&FilePath> {
        match self {
            Self::Project { dir, .. } | Self::Tree { dir, .. } => Some(dir),
            Self::Package { dir } => dir.as_ref(),
        }
    }
}
