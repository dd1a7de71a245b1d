//! The user of some targets of a CMake package, as far as their meaning can depend on it.

use cuda_arch::Standard;

use crate::settings::Language;
use crate::target::TargetKind;

/// A target of the project, described so that CMake can be asked what it gets from a package.
///
/// Targets that look alike to a package have equal consumers, and so share one answer.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Consumer {
    /// What it builds.
    pub kind: TargetKind,
    /// Some of C, C++ and CUDA, in this order. There is at least one.
    pub languages: Vec<Language>,
    /// The standard of its C++ and CUDA sources, before a package raises it.
    pub std: Standard,
    /// The standard of its C sources, if it sets one.
    pub c_std: Option<Standard>,
    /// The package's targets that it uses, by their names in `deps` and in their order.
    pub libraries: Vec<String>,
}
