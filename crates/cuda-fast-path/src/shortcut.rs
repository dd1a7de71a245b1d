//! The shortcuts that a user can switch off by name.

use std::fmt;
use std::str::FromStr;

/// A way in which a compile saves time. Without it the result is the same.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortcut {
    /// Host code is compiled apart from the device code, which is put into the object afterwards.
    HostHalf,
    /// Headers that several sources begin with are preprocessed and parsed once.
    WarmFrontEnds,
    /// Device code is not optimised again after an edit that leaves it as it was.
    DeviceCutOff,
    /// The compilers get huge pages, and GCC collects its garbage later where there is memory to spare.
    MemoryTuning,
    /// The declarations of libraries that a source cannot reach are not compiled.
    Pruning,
    /// ptxas spreads a file's kernels over idle cores.
    PtxasThreads,
    /// Host code is compiled while cicc still optimises, if a core is idle.
    EarlyStubs,
}

/// A name that no [`Shortcut`] has.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("there is no shortcut `{0}`; there are {names}", names = Shortcut::ALL.iter().map(|shortcut| shortcut.name()).collect::<Vec<_>>().join(", "))]
pub struct UnknownShortcut(String);

impl Shortcut {
    /// Every shortcut.
    pub const ALL: &[Self] = &[
        Self::HostHalf,
        Self::WarmFrontEnds,
        Self::DeviceCutOff,
        Self::MemoryTuning,
        Self::Pruning,
        Self::PtxasThreads,
        Self::EarlyStubs,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::HostHalf => "host-half",
            Self::WarmFrontEnds => "warm-front-ends",
            Self::DeviceCutOff => "device-cut-off",
            Self::MemoryTuning => "memory-tuning",
            Self::Pruning => "pruning",
            Self::PtxasThreads => "ptxas-threads",
            Self::EarlyStubs => "early-stubs",
        }
    }
}

impl fmt::Display for Shortcut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Shortcut {
    type Err = UnknownShortcut;

    fn from_str(name: &str) -> Result<Self, UnknownShortcut> {
        let found = Self::ALL.iter().find(|shortcut| shortcut.name() == name);
        found.copied().ok_or_else(|| UnknownShortcut(name.to_owned()))
    }
}
