//! Translates one kernel, with all functions that it can call, into C++ for the host compiler.
//!
//! A register becomes a variable, and a branch a `goto`. Plain arithmetic becomes an expression, and all else
//! a call of the runtime. `native/common/prelude.h` has what the text starts with.

mod absent_lanes;
mod accesses;
mod calls;
mod dwarf;
mod flow;
mod function;
mod instructions;
mod kernel;
mod locals;
mod operations;
mod options;
mod reach;
mod scope;
mod table;
mod tables;
#[cfg(test)]
mod tests;
mod values;

pub(crate) use kernel::{Translation, lines_of, translate};
pub(crate) use options::{Options, Paths};
pub(crate) use reach::{FUNCTION_STRIDE, Reach};
pub(crate) use tables::quoted;
