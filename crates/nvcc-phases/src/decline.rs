//! The answer of this crate wherever it is unsure.

use cuda_arch::nvcc::Unclear;

/// Why a shortcut is not taken. The full work always remains possible.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Decline(String);

impl Decline {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self(reason.into())
    }
}

impl From<Unclear> for Decline {
    fn from(reason: Unclear) -> Self {
        Self(reason.to_string())
    }
}
