//! What can be wrong with an architecture, a version or a flag.

/// A value that cannot be used. Each message names the value and the fix.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// Text that is not the kind of value expected.
    Syntax {
        /// The text as given.
        text: String,
        /// What was expected.
        expected: &'static str,
        /// How to write it.
        fix: String,
    },
    /// Architectures that the toolkit cannot build.
    Unsupported(String),
    /// `native` was asked for and no GPU is known.
    NoGpu(String),
    /// An argument that nvcc cannot take.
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

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Syntax { text, expected, fix } => write!(f, "`{text}` is not {expected}; {fix}"),
            Self::Unsupported(text) => f.write_str(text),
            Self::NoGpu(why) => write!(
                f,
                "the architecture `native` needs a local GPU, but {why}; name the architectures instead, \
                 as in `architectures = [\"80\", \"90\"]` or `--arch 80,90`"
            ),
            Self::Refused { text, reason } => write!(f, "nvcc cannot take `{text}`: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
