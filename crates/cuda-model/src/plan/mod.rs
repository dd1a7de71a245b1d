//! From a project and a toolchain to the one graph of actions, in three passes.
//!
//! 1. `resolve` makes a node of each target and command, and finds what each name stands for.
//! 2. `compile` plans the compiles of a node. Its result says what dependents compile against.
//! 3. `link` plans what a node makes of its objects. Its result says what dependents link.
//!
//! A pass only reads the results of earlier passes and of earlier nodes. It adds its actions and
//! its problems to the one `Draft`. `passes.rs` runs them, and the other files here serve several.

mod architectures;
mod checks;
mod compile;
mod context;
mod draft;
mod keep;
mod libraries;
mod link;
mod long_lines;
mod lookups;
mod named_files;
mod options;
mod passes;
mod preprocessor;
mod relocatable;
mod resolve;
#[cfg(test)]
mod tests;
mod validate;

pub use self::checks::{PlannedChecks, check_target, plan_checks, project_of_checks};
pub use self::compile::prefix_maps;
pub use self::keep::KEEP_MARKER;
pub use self::lookups::{Lookups, options_files};
pub use self::options::PlanOptions;
pub use self::passes::plan;
pub use self::resolve::{dependency_problems, needed_names, package_consumers};
