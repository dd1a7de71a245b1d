//! What the three kinds of remote cache have in common: small files by name, in one flat folder.

use std::time::Duration;

/// A place that keeps files by name. Its calls may block for any time.
pub(crate) trait Server: Send + Sync {
    /// The answer is `None` if the file to be read or looked for does not exist. Only `Get` gives bytes.
    fn request(&self, operation: Operation<'_>, name: &str) -> Result<Option<Vec<u8>>, Failure>;
}

/// What a request is to do with a file.
#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    /// Reads so many bytes at most.
    Get(usize),
    /// Only asks whether it exists.
    Head,
    Put(&'a [u8]),
}

/// Why a request has failed. Each text ends a sentence about the remote cache.
///
/// No text holds a URL or any of the server's own words, since either may hold credentials.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Failure {
    /// The same request may well succeed a moment later.
    #[error("{0}")]
    Passing(String),
    /// The server wants fewer requests, or has lost patience with this one. It may say when to return.
    #[error("{text}")]
    Busy { text: String, retry_after: Option<Duration> },
    /// Other requests of this kind would fail too.
    #[error("{0}")]
    Refused(String),
    #[error("refused an upload as too large; let it take 1 MiB, as with `client_max_body_size 1m`")]
    TooLarge,
    #[error("did not answer in time")]
    TimedOut,
    #[error("was not waited for, since the build was stopped")]
    Cancelled,
    #[error("was not asked, because of its earlier trouble")]
    LeftAlone,
}
