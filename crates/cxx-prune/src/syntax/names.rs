//! Reads qualified names, such as `std::vector<int>::size` and `A::operator()`.

use super::declaration::{NameSort, QualifiedName};
use crate::tokens::{Position, Tokens};
use crate::words::Kind;

/// The name that begins at `start`, and the position after it. A `::*` after it is left there.
pub(crate) fn read_name(tokens: &Tokens<'_>, start: Position) -> Option<(QualifiedName, Position)> {
    let is_global = tokens.kind(start) == Kind::Scope;
    let (mut at, mut qualifiers) = (start + usize::from(is_global), Vec::new());
    loop {
        at += usize::from(tokens.kind(at) == Kind::Template && at > start);
        let (sort, position, mut end) = match (tokens.kind(at), tokens.kind(at + 1)) {
            (Kind::Word, _) => (NameSort::Identifier, at, at + 1),
            (Kind::Tilde, Kind::Word) => (NameSort::Destructor, at + 1, at + 2),
            (Kind::Operator, Kind::String) => (NameSort::Suffix, at + 2, at + 3),
            (Kind::Operator, _) => (NameSort::Operator, at + 1, after_operator(tokens, at + 1)?),
            _ => return None,
        };
        let mut arguments = None;
        if tokens.kind(end) == Kind::Less {
            let open = end;
            end = tokens.after_angles(open)?;
            arguments = Some(open + 1..end - 1);
        }
        let last = tokens[position].name;
        let goes_on = tokens.kind(end) == Kind::Scope && tokens.kind(end + 1) != Kind::Star;
        if !goes_on || sort != NameSort::Identifier {
            let name = QualifiedName { qualifiers, is_global, last, position, sort, arguments };
            return Some((name, end));
        }
        qualifiers.push(last);
        at = end + 1;
    }
}

/// The position after the symbol or the type at `start`, which follows the keyword `operator`.
fn after_operator(tokens: &Tokens<'_>, start: Position) -> Option<Position> {
    let mut at = match tokens.kind(start) {
        Kind::OpenParen | Kind::OpenBracket => return Some(tokens.after(start)),
        Kind::Greater => return Some(start + tokens.spelling(start).len()),
        Kind::Less | Kind::Symbol | Kind::Assign | Kind::Comma | Kind::Arrow | Kind::Tilde => {
            return Some(start + 1);
        }
        Kind::Star | Kind::Ampersand | Kind::And | Kind::Or => return Some(start + 1),
        _ => start,
    };
    // This is `new[]` or its like, or the type of a conversion.
    loop {
        at = match tokens.kind(at) {
            Kind::OpenParen | Kind::Semicolon => return Some(at),
            Kind::Less => tokens.after_angles(at)?,
            Kind::TypeOf | Kind::Attribute => tokens.after(at + 1),
            Kind::OpenBrace | Kind::CloseBrace | Kind::End => return None,
            _ => tokens.after(at),
        };
    }
}
