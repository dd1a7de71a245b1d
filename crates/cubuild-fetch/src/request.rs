//! What a caller asks for, and what it is told meanwhile.

use std::fmt;
use std::path::Path;

use cuda_model::Cancel;

use crate::address::Address;
use crate::selection::Submodules;

/// Where a tree comes from. A `url` may be a path, and a relative one starts at the lock file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// A commit of a git repository.
    Git {
        /// Any address that git understands.
        url: String,
        /// A full or short commit, a tag or a branch.
        rev: String,
        /// The submodules that come with it.
        submodules: Submodules,
    },
    /// The contents of a tar or zip file.
    Archive {
        /// An `http`, `https` or `file` URL, or a path.
        url: String,
        /// The SHA-256 of the file, in hexadecimal digits of either case.
        sha256: String,
    },
}

/// It is shown without credentials.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |url| Address::new(url, Path::new(""));
        match self {
            Self::Git { url, rev, submodules } => {
                write!(f, "`{rev}` of {}", shown(url))?;
                match submodules {
                    Submodules::All => Ok(()),
                    Submodules::Only(paths) if paths.is_empty() => write!(f, " without submodules"),
                    Submodules::Only(paths) => {
                        write!(f, " with the submodules {:?}", Vec::from_iter(paths))
                    }
                }
            }
            Self::Archive { url, sha256 } => write!(f, "{} with the SHA-256 {sha256}", shown(url)),
        }
    }
}

/// What a fetch is doing. A tree that is pinned and intact in the store gives none of these.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The store's tree is not as it was fetched, and is being restored.
    Restoring {
        /// The dependency.
        name: String,
        /// What is wrong with the tree.
        damage: String,
    },
    /// The work on a dependency begins.
    Started {
        /// The dependency.
        name: String,
        /// Its address, with any credentials removed.
        url: String,
    },
    /// More of an archive has arrived.
    Received {
        /// The dependency.
        name: String,
        /// The number of bytes so far.
        bytes: u64,
        /// The size of the archive, if it is known.
        total: Option<u64>,
    },
    /// A line of git's own progress, or the news that another build is being waited for.
    Message {
        /// The dependency.
        name: String,
        /// The line. It takes the place of the one before.
        text: String,
    },
    /// The tree is in the store. A fetch that fails ends with its error instead.
    Finished {
        /// The dependency.
        name: String,
    },
}

/// What a fetcher may do.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Whether only the store may be used.
    pub offline: bool,
    /// Whether any change to the lock file is an error.
    pub locked: bool,
    /// Which branches and tags are looked up again.
    pub update: Update,
    /// Stops a fetch from another thread.
    pub cancel: Cancel,
}

/// The dependencies that leave their pinned commit for the one that their `rev` means now.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub enum Update {
    /// All stay where they are pinned.
    #[default]
    None,
    /// Every dependency is looked up again.
    All,
    /// The dependencies with these names are looked up again.
    Only(Vec<String>),
}

impl Update {
    pub(crate) fn covers(&self, name: &str) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Only(names) => names.iter().any(|given| given == name),
        }
    }
}
