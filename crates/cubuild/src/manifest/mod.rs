//! `cubuild.toml`: read as a tree with positions, then evaluated for one toolchain and profile.

mod conditions;
mod diagnostics;
mod document;
mod evaluator;
mod keys;
mod option_value;
mod options;
mod origins;
mod project;
mod schema;
mod settings;
mod targets;
mod tree;
mod values;
mod variables;

pub use self::document::Manifest;
pub(crate) use self::evaluator::Context;
pub(crate) use self::origins::Origins;
pub(crate) use self::project::Evaluated;
