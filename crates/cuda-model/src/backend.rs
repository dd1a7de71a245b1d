//! What it takes to run an action graph, and the ways in which that fails.

use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_arch::escape;

use crate::event::Event;
use crate::graph::ActionGraph;
use crate::path::FilePath;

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
    /// No target or command has the name of a goal.
    #[error("there is no target `{name}`; {fix}")]
    UnknownGoal {
        /// The name as given.
        name: String,
        /// A similar name, or some that exist.
        fix: String,
    },
    /// A file that an action reads is not there, and no action makes it.
    #[error("cannot {action}: `{path}` is missing or cannot be read")]
    MissingInput {
        /// The action's description.
        action: String,
        /// The file.
        path: FilePath,
    },
    /// The program that the backend runs, such as `ninja`, is not installed.
    #[error("there is no `{0}` on PATH; install it, or use the direct backend")]
    MissingProgram(String),
    /// What was asked cannot be done for another reason, which only a person can act on.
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
        source: io::Error,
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

/// The flag behind a handle.
impl AsRef<Arc<AtomicBool>> for Cancel {
    fn as_ref(&self) -> &Arc<AtomicBool> {
        &self.0
    }
}

impl BuildError {
    /// A function for `map_err` that names the file and what was tried.
    pub fn io(doing: &'static str, path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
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

/// A line for this machine's shell that runs `args` in `dir`.
pub fn shell_line(args: &[String], dir: &str) -> String {
    let quote = if cfg!(windows) { escape::windows } else { escape::posix };
    let words: Vec<String> = args.iter().map(|arg| quote(arg)).collect();
    format!("cd {} && {}", quote(dir), words.join(" "))
}

/// Takes a lock on a build directory by `acquire`, which asks whether to give up while another build
/// has that lock. The user is told of the wait, and can cancel it.
pub fn wait_for_lock<Lock>(
    acquire: impl FnOnce(&Path, &mut dyn FnMut() -> bool) -> io::Result<Option<Lock>>,
    build_dir: impl AsRef<Path>,
    cancel: &Cancel,
    events: &mut dyn FnMut(Event),
) -> Result<Lock, BuildError> {
    let (dir, mut has_told) = (build_dir.as_ref(), false);
    let mut gives_up = || {
        if !std::mem::replace(&mut has_told, true) {
            events(Event::Notice(format!("waiting for another build in {}", dir.display())));
        }
        cancel.is_cancelled()
    };
    acquire(dir, &mut gives_up)
        .map_err(BuildError::io("write in", dir))?
        .ok_or(BuildError::Cancelled)
}
