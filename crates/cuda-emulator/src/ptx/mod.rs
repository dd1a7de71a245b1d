//! Reads PTX. A text is first divided into its declarations, and a function's body is read when it is needed.

mod body;
mod constants;
mod declarations;
mod program;
mod tokens;
mod types;
mod unit;

pub(crate) use body::{Body, Instruction, Operand, Statement};
pub(crate) use constants::Number;
pub(crate) use declarations::{Element, Space, Variable};
pub(crate) use program::{FunctionId, Program, Symbol};
pub(crate) use tokens::{Tokens, Unreadable};
pub(crate) use types::{Type, names_in_header};
pub(crate) use unit::Unit;
