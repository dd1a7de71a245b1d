//! The system that a build is for.

use cuda_arch::escape::Shell;

/// A target triple, such as `x86_64-unknown-linux-gnu`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Platform(String);

impl Platform {
    /// From a triple in Rust's spelling or in GCC's.
    pub fn new(triple: &str) -> Self {
        Self(triple.to_owned())
    }

    /// The triple.
    pub fn triple(&self) -> &str {
        &self.0
    }

    /// The processor, such as `x86_64` or `aarch64`.
    pub fn cpu(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    /// Whether the system is Windows.
    pub fn is_windows(&self) -> bool {
        self.0.contains("windows")
    }

    /// The shell that runs commands there.
    pub fn shell(&self) -> Shell {
        if self.is_windows() { Shell::Windows } else { Shell::Posix }
    }

    /// `.exe`, or nothing.
    pub(crate) fn exe_suffix(&self) -> &'static str {
        if self.is_windows() { ".exe" } else { "" }
    }
}
