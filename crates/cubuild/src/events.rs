//! What is told of the work that comes before a plan: fetching, checks, and commands with `folder`.

use std::fmt;
use std::sync::Arc;

pub use cubuild_fetch::Progress as FetchProgress;

/// Something that has happened while a project was loaded or planned.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LoadEvent {
    /// A dependency is being fetched.
    Fetch(FetchProgress),
    /// A check has its answer.
    #[non_exhaustive]
    Checked {
        /// The check.
        name: String,
        /// The answer.
        holds: bool,
        /// Whether a compiler had to run for it. Otherwise an earlier answer still held.
        ran: bool,
        /// Why the answer is no, which is mostly what the compiler printed.
        reason: String,
    },
    /// A command with `folder` has run.
    #[non_exhaustive]
    Generated {
        /// The command.
        name: String,
        /// How many files it has written.
        files: usize,
    },
    /// What a tool printed on the way to such a command, or that command itself.
    Output(String),
    /// Something that the user should know.
    Notice(String),
}

type Callback = dyn Fn(LoadEvent) + Send + Sync + std::panic::RefUnwindSafe;

/// Who gets those events, if anybody.
#[derive(Clone, Default)]
pub(crate) struct Listener(pub(crate) Option<Arc<Callback>>);

impl Listener {
    pub(crate) fn tell(&self, event: LoadEvent) {
        if let Some(listener) = &self.0 {
            listener(event);
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}
