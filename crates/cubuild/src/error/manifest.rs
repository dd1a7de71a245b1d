//! The faults of a manifest, with their positions.

/// All that is wrong with a manifest. Its text shows each fault with a caret.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{text}")]
#[non_exhaustive]
pub struct ManifestError {
    /// The faults that the text shows, which are the first 50.
    pub faults: Vec<Fault>,
    pub(crate) text: String,
}

/// One fault of a manifest.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What is wrong, and how to fix it.
    pub message: String,
    /// Where it starts. There is none if the fault is that something is missing altogether.
    pub position: Option<Position>,
}

/// A place in a manifest.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Position {
    /// The manifest's path. A relative one starts at the project's root.
    pub file: String,
    /// The line, counted from 1.
    pub line: usize,
    /// The character within the line, counted from 1.
    pub column: usize,
}
