//! A file that a command writes, and what later commands need to know of it.

use std::fmt::Debug;
use std::io::{Read, Seek};
use std::sync::Arc;

use cubuild_os::Digest;

use crate::root_set::RootSet;
use crate::roots::Roots;

/// The folder of an action's private directory in which its outputs are written, to be renamed.
pub(crate) const ASIDE_DIR: &str = "cubuild-aside";

/// The name of the directory in which the actions of a build keep files for each other.
pub(crate) const SHARED_DIR: &str = "cubuild-shared";

/// A file that a command writes.
#[derive(Debug, Clone)]
pub struct Output {
    /// Its path, as the command names it.
    pub path: String,
    /// Without a format, all that is checked is that the file exists.
    pub format: Option<Arc<dyn OutputFormat>>,
    /// Whether the command may leave it out.
    pub optional: bool,
    /// Whether a [`Summary`] of it is wanted. That needs a format.
    pub summarized: bool,
    /// Whether it is text whose paths only name files, so that the cache may move them with the roots.
    pub is_relocatable: bool,
}

/// What is known of one kind of file.
pub trait OutputFormat: Debug + Send + Sync {
    /// Whether `file` holds all that it must. A tool may claim success although the disk was full.
    fn is_whole(&self, file: &mut dyn ReadSeek) -> bool;

    /// Whether such a file may quote the source, and so must be masked in a remote cache.
    fn quotes_source(&self) -> bool;

    /// The bytes that are to replace those which a tool has written in the directory `cwd`, if any.
    fn rewritten(&self, bytes: &[u8], cwd: &str) -> Option<Vec<u8>>;

    /// The summary of a file, and the headers that it names as its own sources.
    fn summarize(&self, bytes: &[u8], roots: &Roots) -> (Summary, Vec<ListedHeader>);
}

/// A file, or bytes in memory.
pub trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}

/// What later commands need to know of an output. It is cached with the result.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Summary {
    /// The digest of its contents. For source, the roots go by name in its line markers.
    pub digest: Digest,
    /// For source, the digest without line numbers and file names, unless the code can see them.
    pub loose_digest: Option<Digest>,
    /// The roots whose paths it holds.
    pub roots: RootSet,
    /// For source, those that its code holds or can learn.
    pub roots_in_code: RootSet,
    /// Flags whose meaning its format defines.
    pub marks: u8,
}

/// A file as a dependency file names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedHeader {
    /// Its path, as the compiler spells it.
    pub path: String,
    /// Whether it is known to be a system header. A compiler's own list has them only if asked to.
    pub is_system: bool,
}

cubuild_os::stored!(Summary { digest, loose_digest, roots, roots_in_code, marks });
cubuild_os::stored!(ListedHeader { path, is_system });

/// An output that was written aside, and its place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// Where it was written.
    pub from: String,
    /// Where it belongs.
    pub to: String,
}

impl Output {
    /// An output of no known format that must be written.
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            format: None,
            optional: false,
            summarized: false,
            is_relocatable: false,
        }
    }

    /// The same output with its summary wanted.
    #[must_use]
    pub fn summarized(self) -> Self {
        Self { summarized: true, ..self }
    }

    /// Whether it may quote the source. Nothing is known of the side files that a tool may leave out.
    pub(crate) fn quotes_source(&self) -> bool {
        self.optional || self.format.as_ref().is_some_and(|format| format.quotes_source())
    }
}
