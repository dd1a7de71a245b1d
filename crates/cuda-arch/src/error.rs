//! What can be wrong with an architecture, a version or a flag.

/// A value that cannot be used. Each message names the value and the fix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Text that is not the kind of value expected.
    #[error("`{text}` is not {expected}; {fix}")]
    Syntax {
        /// The text as given.
        text: String,
        /// What was expected.
        expected: &'static str,
        /// How to write it.
        fix: String,
    },
    /// Architectures that the toolkit cannot build.
    #[error("{0}")]
    Unsupported(String),
    /// `native` was asked for and no GPU is known.
    #[error(
        "the architecture `native` needs a local GPU, but {0}; name the architectures instead, \
         as in `architectures = [\"80\", \"90\"]` or `--arch 80,90`"
    )]
    NoGpu(String),
    /// An argument that nvcc cannot take.
    #[error("nvcc cannot take `{text}`: {reason}")]
    Refused {
        /// The argument as given.
        text: String,
        /// Why, and what to do instead.
        reason: String,
    },
}

impl Error {
    pub(crate) fn syntax(text: &str, expected: &'static str, fix: impl Into<String>) -> Self {
        Self::Syntax { text: text.to_owned(), expected, fix: fix.into() }
    }

    pub(crate) fn refused(text: &str, reason: impl Into<String>) -> Self {
        Self::Refused { text: text.to_owned(), reason: reason.into() }
    }
}
