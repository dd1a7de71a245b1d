//! Recognises `assert` as it is in C++ since glibc 2.38, where built-ins tell its place.
//!
//! Nothing computes with that place, so an output has the file's name whole or not at all. And unless it is in a
//! default argument, the place is that of the assertion itself, whatever other lines move.

use memchr::memmem;

/// How an assertion ends.
pub(crate) const ENDING: &[u8] =
    b"__builtin_FILE (), __builtin_LINE (), __extension__ __PRETTY_FUNCTION__)";

/// Where the second built-in stands in that.
pub(crate) const OFFSET_OF_LINE: usize = "__builtin_FILE (), ".len();

/// An assertion that is longer than this is not recognised.
const LONGEST: usize = 8 << 10;

/// Whether `code` has the ending of an assertion that is a statement at `at`.
///
/// The preprocessor spreads one over several lines. What stands between two bytes of 0 is no code.
pub(crate) fn ends_at(code: &[u8], at: usize) -> bool {
    if !code[at..].starts_with(ENDING) {
        return false;
    }
    let pieces = code[at.saturating_sub(LONGEST)..at].rsplit(|byte| *byte == 0).step_by(2);
    let mut before = pieces.collect::<Vec<_>>();
    before.reverse();
    let before =
        Vec::from_iter(before.concat().into_iter().filter(|byte| !byte.is_ascii_whitespace()));
    let is_statement = || {
        let call = memmem::rfind(&before, b"?void(0):__assert_fail(\"")?;
        let arguments = before[call..].strip_prefix(b"?void(0):__assert_fail(")?;
        let start = memmem::rfind(&before[..call], b"(static_cast<bool>(")?;
        let follows_statement = !b"(,=?".contains(before[..start].last()?);
        Some(follows_statement && is_one_string(arguments.strip_suffix(b",")?))
    };
    is_statement() == Some(true)
}

fn is_one_string(code: &[u8]) -> bool {
    let mut at = 1;
    while code.get(at).is_some_and(|byte| *byte != b'"') {
        at += if code[at] == b'\\' { 2 } else { 1 };
    }
    at + 1 == code.len()
}
