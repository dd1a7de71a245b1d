//! The paths in a text that only a running program can read.
//!
//! A path gets into code as a string literal, from `__FILE__`, or through a built-in such as `__builtin_FILE`.
//! Where neither a type nor a constant can depend on it, it is only data that is handed on at run time.

mod built_ins;
mod calls;
mod statements;
#[cfg(test)]
mod tests;

use std::ops::Range;

use self::calls::Calls;
use crate::decline::Decline;
use crate::lexer;
use crate::options::Reader;
use crate::program::Program;
use crate::syntax::Syntax;
use crate::tokens::{Origin, Position};
use crate::words::Kind;

/// Where such paths stand in a text, as ranges of bytes.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RunTimePaths {
    /// The string literals. Device code can only have one by holding all of its text.
    pub literals: Vec<Range<usize>>,
    /// The built-ins that tell a place in the source.
    pub built_ins: BuiltIns,
}

/// The names of built-ins that are default arguments, which tell the place of each call.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BuiltIns {
    /// Those that no call evaluates.
    pub unused: Vec<Range<usize>>,
    /// Those whose values are only used when the program runs, and for [`Reader::CudaDevice`] only on the host.
    pub for_running: Vec<Range<usize>>,
}

/// Examines the built-ins of a preprocessed `text`, and those of its string literals that are wanted.
pub fn run_time_paths(
    text: &[u8],
    reader: Reader,
    is_wanted: impl Fn(&[u8]) -> bool,
) -> Result<RunTimePaths, Decline> {
    let tokens = lexer::read(text, &mut |_, _| Origin::Library)?;
    let bytes_of = |at: Position| {
        let start = tokens[at].offset as usize;
        start..start + lexer::quoted_length(&text[start..]).unwrap_or(0)
    };
    let is_plain = |at: &Position| {
        tokens.kind(*at) == Kind::String && text[tokens[*at].offset as usize] == b'"'
    };
    let mut literals: Vec<_> = tokens.all().filter(is_plain).map(|at| (at, bytes_of(at))).collect();
    literals.retain(|(_, bytes)| is_wanted(&text[bytes.clone()]));
    let defaults = built_ins::after_equals_signs(&tokens);
    if literals.is_empty() && defaults.is_empty() {
        return Ok(RunTimePaths::default());
    }
    let program = Program::index(Syntax::parse(tokens)?);
    let mut calls = Calls::new(&program);
    literals.retain(|(at, _)| calls.only_hand_on_literal(*at));
    Ok(RunTimePaths {
        literals: literals.into_iter().map(|(_, bytes)| bytes).collect(),
        built_ins: built_ins::judge(&program, &mut calls, reader, &defaults),
    })
}
