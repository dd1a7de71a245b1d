//! A budget: the most that some kernels may use.

use cuda_arch::Supports;

/// Limits on the kernels in a target's output. A kernel that passes one fails the build.
///
/// ```
/// use cuda_model::{Budget, Target};
///
/// let budget = Budget::default().kernels(["gemm*"]).registers(128).spill_bytes(0);
/// let target = Target::static_library("kernels").sources(["gemm.cu"]).budget(budget);
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Budget {
    /// Patterns for the names of the kernels that it is for. Without one, it is for all.
    pub kernels: Vec<String>,
    /// The architectures that it is for. By default, all.
    pub architectures: Option<Supports>,
    /// The registers of a thread.
    pub registers: Option<u64>,
    /// The bytes that are spilled.
    pub spill_bytes: Option<u64>,
    /// The stack of a thread.
    pub stack_bytes: Option<u64>,
    /// The static shared memory of a block.
    pub shared_bytes: Option<u64>,
}

impl Budget {
    /// Adds patterns for the names of kernels.
    #[must_use]
    pub fn kernels(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.kernels.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Limits the registers of a thread.
    #[must_use]
    pub fn registers(self, most: u64) -> Self {
        Self { registers: Some(most), ..self }
    }

    /// Limits spills. With 0 there may be none.
    #[must_use]
    pub fn spill_bytes(self, most: u64) -> Self {
        Self { spill_bytes: Some(most), ..self }
    }
}
