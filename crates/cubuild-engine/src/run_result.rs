//! What a command's run tells, whether it ran now or its result came from the cache.

use std::sync::Arc;
use std::time::Duration;

use crate::footprint::Footprint;
use crate::output::{ListedHeader, Summary};

/// The result of one command.
#[derive(Debug, Clone, Default)]
pub struct RunResult {
    /// The exit status. It is 1 also if the program claimed success, but an output is not whole.
    pub code: i32,
    /// Its messages.
    pub printed: String,
    /// All that it found in the file system.
    pub footprint: Arc<Footprint>,
    /// One for each output that is summarized, in order.
    pub summaries: Vec<Summary>,
    /// The files that a compiler has listed as read, in its order, if it has listed them.
    pub headers: Option<Vec<ListedHeader>>,
    /// Whether the tool derived something from its output's path, such as the name of a side file.
    pub depends_on_output_path: bool,
    /// Data of the strategy's own that is cached with the result.
    pub note: Vec<u8>,
    /// Why a special runner has no result, so that the command must run in the usual way.
    pub runner_failure: Option<RunnerFailure>,
    /// How long it ran. It is zero after a cache hit.
    pub duration: Duration,
    /// The most bytes that it held.
    pub peak_memory: u64,
}

/// Why a runner could not do a command. It says nothing of the command itself.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RunnerFailure {
    /// The reason, for `--explain`.
    pub cause: String,
    /// Whether the cause lies in the command's input, so that it would happen again.
    pub would_recur: bool,
}

impl RunResult {
    /// Whether the command has exited with status 0, and its outputs are whole.
    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    /// This result if the command has succeeded, and else the first words on why it has not.
    pub fn into_success(self) -> Result<Self, String> {
        match self.runner_failure {
            Some(failure) => Err(failure.cause),
            None if self.succeeded() => Ok(self),
            None => Err(self.printed.lines().next().unwrap_or("it failed").to_owned()),
        }
    }

    /// The summary of the summarized output with this number. A command that succeeded has them all.
    pub fn summary(&self, index: usize) -> Summary {
        self.summaries[index]
    }
}

impl From<RunnerFailure> for RunResult {
    fn from(failure: RunnerFailure) -> Self {
        Self { code: 1, runner_failure: Some(failure), ..Self::default() }
    }
}

impl RunnerFailure {
    /// A failure that may not happen again.
    pub fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), would_recur: false }
    }

    /// A failure that the same input would cause again.
    pub fn recurring(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), would_recur: true }
    }
}
