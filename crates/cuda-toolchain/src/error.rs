//! Why no toolchain can be had.

/// Each message names the thing, the value and the fix.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No toolkit fits, or the one that was named is unusable.
    #[error("{0}")]
    Toolkit(String),
    /// No host compiler fits, or the one that was named is unusable.
    #[error("{0}")]
    Host(String),
    /// An environment variable has a value that cannot be used.
    #[error("the variable {name} is wrong: {reason}")]
    Variable {
        /// Its name.
        name: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// pip failed.
    #[error("{0}")]
    Install(String),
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
}

impl Error {
    pub(crate) fn io(
        doing: &'static str,
        path: impl AsRef<std::path::Path>,
    ) -> impl FnOnce(std::io::Error) -> Self {
        move |source| Self::Io { doing, path: path.as_ref().display().to_string(), source }
    }
}
