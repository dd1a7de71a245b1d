//! `cubuild.toml`: read as a tree with positions, then evaluated for one toolchain and profile.
//!
//! An evaluation runs no compiler and no command. What rests on a check that has no answer yet is
//! left out, and the check is handed back. `load.rs` evaluates again until nothing is left to ask.

mod answers;
mod assembly;
mod budgets;
mod checks;
mod commands;
mod conditions;
mod declaration;
mod dependencies;
mod diagnostics;
mod document;
mod each;
mod evaluation;
mod evaluator;
mod flag_paths;
mod instances;
mod keys;
mod names;
mod option_requests;
mod option_value;
mod options;
mod origins;
mod project;
#[cfg(feature = "editors")]
mod schema;
mod settings;
mod shapes;
mod subprojects;
mod targets;
mod templates;
mod testing;
mod tree;
mod values;
mod variables;

pub(crate) use self::answers::Answers;
pub use self::document::Manifest;
pub(crate) use self::evaluation::{Evaluated, Next};
pub(crate) use self::evaluator::{Context, Reach};
pub use self::option_value::ManifestOption;
pub(crate) use self::origins::Origins;
