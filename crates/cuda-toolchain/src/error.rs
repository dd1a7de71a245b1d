//! Why no toolchain can be had.

/// Each message names the thing, the value and the fix.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// No toolkit fits, or the one that was named is unusable.
    Toolkit(String),
    /// No host compiler fits, or the one that was named is unusable.
    Host(String),
    /// An environment variable has a value that cannot be used.
    Variable {
        /// Its name.
        name: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// pip failed.
    Install(String),
    /// A file could not be read or written.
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

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Toolkit(text) | Self::Host(text) | Self::Install(text) => f.write_str(text),
            Self::Variable { name, reason } => write!(f, "the variable {name} is wrong: {reason}"),
            Self::Io { doing, path, source } => write!(f, "cannot {doing} `{path}`: {source}"),
        }
    }
}

impl std::error::Error for Error {}
