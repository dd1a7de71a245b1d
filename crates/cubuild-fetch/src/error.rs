//! The one error of this crate: a message with the cause and the fix, and the key at fault.

use std::io;
use std::path::Path;

/// Why a tree could not be had, or the lock file not be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    key: Option<Key>,
}

/// A key of a dependency's table in the manifest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Key {
    Git,
    Rev,
    Submodules,
    Url,
    Sha256,
}

impl Error {
    /// The key of the dependency whose value is at fault, such as `rev` or `sha256`.
    pub fn key(&self) -> Option<&'static str> {
        self.key.map(|key| match key {
            Key::Git => "git",
            Key::Rev => "rev",
            Key::Submodules => "submodules",
            Key::Url => "url",
            Key::Sha256 => "sha256",
        })
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), key: None }
    }

    pub(crate) fn at(key: Key, message: impl Into<String>) -> Self {
        Self { key: Some(key), ..Self::new(message) }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new("the fetch was cancelled")
    }

    /// For `map_err`, where `verb` is what could not be done to `path`.
    pub(crate) fn io(verb: &str, path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::new(format!("cannot {verb} `{}`: {error}", path.display()))
    }

    /// The same error with a further line.
    pub(crate) fn with_advice(self, advice: &str) -> Self {
        Self { message: format!("{}\n{advice}", self.message), ..self }
    }

    /// The same error with `lead` before its message, and with `key` at fault.
    pub(crate) fn within(self, key: Key, lead: &str) -> Self {
        Self { message: format!("{lead}: {}", self.message), key: Some(key) }
    }
}
