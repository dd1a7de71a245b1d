//! The places in a function at which no constant is asked for, so that a value there is only used at run time.

use crate::syntax::{Declaration, Form, Syntax};
use crate::tokens::{Position, Tokens};
use crate::words::Kind;

/// The keywords whose statements have a block, directly or behind parentheses.
const BEFORE_BLOCK: [&[u8]; 9] =
    [b"catch", b"constexpr", b"do", b"else", b"for", b"if", b"switch", b"try", b"while"];

/// Whether the token at `at` is in an ordinary statement or a default argument of `function`, and that is not `constexpr`.
pub(super) fn runs_with(syntax: &Syntax<'_>, function: &Declaration, at: Position) -> bool {
    let tokens = &syntax.tokens;
    let Some(parameters) = function.parameters.filter(|_| function.form == Form::Function) else {
        return false;
    };
    let body = syntax.statements(function).filter(|body| body.contains(&at));
    let is_parameter = (parameters..tokens.after(parameters)).contains(&at);
    let start = match body {
        _ if function.specifiers.is_constexpr => return false,
        Some(body) => body.start,
        None if is_parameter => return is_whole_default(tokens, parameters, at),
        None => return false,
    };
    let (mut before, mut is_in_statement) = (at, true);
    while before > start + 1 {
        before -= 1;
        let token = tokens[before];
        match token.kind {
            // A lambda is `constexpr` without saying so, and a local class has members of its own.
            Kind::OpenBrace if !opens_block(tokens, before) => return false,
            Kind::OpenBrace => is_in_statement = false,
            Kind::OpenBracket => return false,
            kind if kind.closes() => {
                before = token.partner as Position;
                is_in_statement &= kind != Kind::CloseBrace || !opens_block(tokens, before);
            }
            Kind::Semicolon => is_in_statement = false,
            _ if is_in_statement && may_ask_for_constant(tokens, before, at) => return false,
            _ => {}
        }
    }
    true
}

/// Whether the name at `at` ends a qualified one that follows the `=` of one of the `parameters`.
fn is_whole_default(tokens: &Tokens<'_>, parameters: Position, at: Position) -> bool {
    let sign = tokens.before_name(at);
    let mut outermost = tokens.outermost(parameters + 1..at);
    sign.is_some_and(|sign| {
        tokens.kind(sign) == Kind::Assign && outermost.any(|other| other == sign)
    })
}

fn opens_block(tokens: &Tokens<'_>, brace: Position) -> bool {
    match tokens[brace - 1] {
        token if token.kind == Kind::CloseParen => {
            let keyword = token.partner as Position - 1;
            BEFORE_BLOCK.contains(&tokens.spelling(keyword))
        }
        token => {
            matches!(token.kind, Kind::Semicolon | Kind::OpenBrace | Kind::CloseBrace | Kind::Colon)
                || token.kind != Kind::Constexpr
                    && BEFORE_BLOCK.contains(&tokens.spelling(brace - 1))
        }
    }
}

/// Whether the token at `word` may make a constant of what stands at `later` in its statement.
fn may_ask_for_constant(tokens: &Tokens<'_>, word: Position, later: Position) -> bool {
    use Kind::{
        Asm, Attribute, ClassKey, Constexpr, Enum, Qualifier, Requires, StaticAssert, TypeOf,
        Typedef, Using,
    };
    match tokens.kind(word) {
        Kind::Less => {
            tokens.may_take_arguments(word - 1)
                && tokens.after_angles(word).is_none_or(|end| end > later)
        }
        Asm | Attribute | ClassKey | Constexpr | Enum | Qualifier | Requires | StaticAssert
        | TypeOf | Typedef | Using => true,
        _ => matches!(tokens.spelling(word), b"case" | b"constinit" | b"noexcept"),
    }
}
