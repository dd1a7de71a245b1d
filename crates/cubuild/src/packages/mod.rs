//! The CMake packages of a project: finding them while a manifest is evaluated, and asking what the
//! targets mean that the project names.

mod runs;
mod targets;

pub(crate) use self::runs::{Cmake, Searches};
pub(crate) use self::targets::{Package, explain_targets};
