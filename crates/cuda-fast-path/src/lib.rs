//! Turns one compile into cheaper commands, with the same machine code.
//!
//! [`FastPath`] is the strategy that cubuild gives its engine. It splits each of nvcc's compiles into
//! its phases, and puts those through the *layers*, each of which spares some work or declines.
//!
//! It is an inner part of cubuild, whose interface may change in any release.
//!
//! ```
//! use cuda_fast_path::{FastPath, Shortcut};
//!
//! let fast_path = FastPath { without: vec![Shortcut::HostHalf], ..FastPath::default() };
//! assert!(fast_path.allows(Shortcut::WarmFrontEnds) && !fast_path.allows(Shortcut::HostHalf));
//! ```

mod compile;
mod context;
mod format;
mod inspection;
mod known_programs;
mod layers;
mod messages;
mod options;
mod pipeline;
mod placement;
mod promises;
mod role;
#[cfg(test)]
mod script;
mod shortcut;
mod split;
mod strategy;
#[cfg(test)]
mod tests;

#[cfg(feature = "fuzzing")]
pub use inspection::fuzz_output;
pub use layers::lazy::first_use::{LazyCompile, LazyError, LazyFile, LazyModule};
pub use layers::lazy::library::has_lazy_code;
pub use layers::warm_front_ends::stop_warm_front_ends;
pub use options::{FastPath, PathPolicy};
pub use role::is_compiler;
pub use shortcut::{Shortcut, UnknownShortcut};
