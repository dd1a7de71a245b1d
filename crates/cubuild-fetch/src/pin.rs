//! What a dependency is pinned to. These values name directories, so only valid ones can be made.

use std::fmt;

/// The full id of a git commit, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Commit(String);

/// The SHA-256 of an archive, in lower case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Sha256(String);

/// One entry of the lock file. Its `url` has no credentials.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Pin {
    Git { url: String, rev: String, commit: Commit },
    Archive { url: String, sha256: Sha256 },
}

impl Commit {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        (matches!(text.len(), 40 | 64) && is_hex(text)).then(|| Self(text.to_ascii_lowercase()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The hash function of the commit's repository, by git's name for it.
    pub(crate) fn object_format(&self) -> &'static str {
        if self.0.len() == 40 { "sha1" } else { "sha256" }
    }
}

impl Sha256 {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        (text.len() == 64 && is_hex(text)).then(|| Self(text.to_ascii_lowercase()))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
