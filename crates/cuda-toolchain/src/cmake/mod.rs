//! Installed CMake packages. CMake itself is asked for them, and for what their targets mean.
//!
//! There are two questions. The first finds one package, and the second explains the targets of
//! several to their users. This module words the questions and reads the answers. Its caller runs
//! CMake as a step of a build, so an answer is kept for as long as all that CMake has read stays.

mod answer;
pub(crate) mod libraries;
mod package;
mod probes;
mod question;

pub use self::answer::CmakeAnswer;
pub use self::package::{CmakePackage, CmakeRequest};
pub use self::question::CmakeRun;
