//! What a caller must know of the user's own code before it compiles a pruned text.

use crate::tokens::{Origin, Position, Tokens};
use crate::words::Kind;

/// A program that only tests its headers or its compiler has fewer tokens than this.
const LONGEST_CHECK: usize = 300;

/// A source that only includes something has fewer.
const LONGEST_EMPTY_SOURCE: usize = 12;

/// Whether it is next to nothing, or a short `main`, as the programs are with which a build system asks
/// whether some header compiles.
pub(crate) fn is_like_a_check(tokens: &Tokens<'_>) -> bool {
    let own: Vec<Position> = positions(tokens).take(LONGEST_CHECK).collect();
    let has_main = own.iter().any(|at| tokens.spelling(*at) == b"main");
    own.len() < if has_main { LONGEST_CHECK } else { LONGEST_EMPTY_SOURCE }
}

/// Whether a statement that follows an `if`, `else`, `for` or `while` without braces may seem to belong to it.
///
/// GCC warns of that by `-Wmisleading-indentation` and `-Wmultistatement-macros`, but only if it has
/// done the preprocessing itself. Here a statement is beyond doubt if it begins a line, under the
/// start of the line on which the one before it begins.
pub(crate) fn may_mislead(tokens: &Tokens<'_>) -> bool {
    let mut checked_up_to = 0;
    positions(tokens).any(|at| {
        let body = match tokens.spelling(at) {
            b"else" => at + 1,
            b"if" | b"for" | b"while" => {
                tokens.after(at + 1 + usize::from(tokens.kind(at + 1) == Kind::Constexpr))
            }
            _ => return false,
        };
        let ends_do = tokens.kind(at - 1) == Kind::CloseBrace
            && tokens.spelling(tokens[at - 1].partner as Position - 1) == b"do";
        let is_chained = tokens.spelling(at) == b"else" && tokens.spelling(body) == b"if";
        if tokens.kind(body) == Kind::OpenBrace || ends_do || is_chained || at == checked_up_to {
            return false;
        }
        checked_up_to = body;
        let next = after_statement(tokens, body);
        tokens.kind(next) != Kind::CloseBrace && !begins_line_as(tokens, next, at)
    })
}

fn positions(tokens: &Tokens<'_>) -> impl Iterator<Item = Position> {
    tokens.all().filter(|at| tokens[*at].origin == Origin::User)
}

/// The position after the statement that begins at `start`, and after each `else` that follows.
fn after_statement(tokens: &Tokens<'_>, start: Position) -> Position {
    let ends_before = |at: &Position| {
        let is_end = match tokens.kind(at - 1) {
            Kind::Semicolon => true,
            Kind::CloseBrace => tokens.kind(*at) != Kind::Semicolon,
            _ => false,
        };
        is_end && tokens.spelling(*at) != b"else" || tokens.kind(*at).closes()
    };
    tokens.outermost(start..tokens.all().end).skip(1).find(ends_before).unwrap_or(tokens.all().end)
}

/// Whether the token at `at` is the first of its line, and is indented as the line of `other` is.
fn begins_line_as(tokens: &Tokens<'_>, at: Position, other: Position) -> bool {
    let line_before = |at: Position| {
        let before = &tokens.text[..tokens[at].offset as usize];
        &before[memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1)..]
    };
    let indentation =
        line_before(other).iter().take_while(|byte| byte.is_ascii_whitespace()).count();
    line_before(at) == &line_before(other)[..indentation]
}
