//! What it takes to run an action graph, and the ways in which that fails.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::event::Event;
use crate::graph::ActionGraph;

/// Brings the outputs of an action graph up to date.
pub trait Backend {
    /// Builds `goals`, or everything if there are none. `events` is called on the caller's thread.
    fn build(
        &self,
        graph: &ActionGraph,
        goals: &[String],
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError>;

    /// What stops its builds. A caller that waits before a build heeds it too.
    fn cancellation(&self) -> Cancel {
        Cancel::default()
    }
}

/// What a successful build did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Summary {
    /// The actions that were out of date.
    pub ran: usize,
    /// Those of them that came whole from the cache.
    pub cached: usize,
}

/// Stops a build from any thread. Clones share their state.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

/// Why a build did not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// Tools failed.
    #[error("{}", .0.iter().map(Failure::to_string).collect::<Vec<_>>().join("\n"))]
    Failed(Vec<Failure>),
    /// What was asked cannot be done.
    #[error("{0}")]
    Request(String),
    /// The backend's file format has no way to hold this text.
    #[error(
        "{backend} cannot express {character:?} in `{text}`; change it, or use the direct backend"
    )]
    Inexpressible {
        /// The backend.
        backend: &'static str,
        /// The path or argument.
        text: String,
        /// The character at fault.
        character: char,
    },
    /// A file could not be read or written.
    #[error("cannot {doing} `{path}`: {source}")]
    Io {
        /// What was tried, such as `write`.
        doing: &'static str,
        /// The file.
        path: String,
        /// What the system said.
        source: std::io::Error,
    },
    /// The build was cancelled.
    #[error("the build was interrupted")]
    Cancelled,
}

/// One action that failed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Failure {
    /// The action's description, which names the file.
    pub description: String,
    /// What the tool printed.
    pub output: String,
    /// A shell command that runs it again.
    pub command: String,
    /// The tool's exit status.
    pub code: i32,
    /// What else is known of the cause, and the fix.
    pub notes: Vec<String>,
}

impl Cancel {
    /// Asks the build to stop its children and return.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Whether the build was asked to stop.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

/// A handle that cancels when the flag is set, as by a signal handler.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

impl BuildError {
    /// A function for `map_err` that names the file and what was tried.
    pub fn io(
        doing: &'static str,
        path: impl AsRef<std::path::Path>,
    ) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { doing, path: path.as_ref().display().to_string(), source }
    }
}

impl Failure {
    /// A failure without notes.
    pub fn new(description: String, output: String, command: String) -> Self {
        Self { description, output, command, code: 1, notes: Vec::new() }
    }

    /// The report without the tool's output, for those who have shown that already.
    pub fn summary(&self) -> String {
        let notes: String = self.notes.iter().map(|note| format!("\n  note: {note}")).collect();
        format!("failed: {}{notes}\n  to run it again: {}", self.description, self.command)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}", self.summary(), self.output.trim_end())
    }
}
