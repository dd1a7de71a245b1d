//! The built-ins that are default arguments, as in `std::source_location::current`.
//!
//! Only a call that leaves the argument out evaluates one, and a call must spell the function's name. So each
//! word of that spelling is looked at, and any that is not plainly something else counts as such a call.

use std::ops::Range;

use super::calls::Calls;
use super::{BuiltIns, statements};
use crate::options::Reader;
use crate::program::Program;
use crate::syntax::{DeclarationId, Form, Syntax};
use crate::tokens::{Position, Tokens};
use crate::words::{Kind, Name};

const TELL_PLACE: [&[u8]; 4] =
    [b"__builtin_FILE", b"__builtin_LINE", b"__builtin_COLUMN", b"__builtin_source_location"];

/// How the names of the functions start or end that the language calls without naming them.
const CALLED_UNNAMED: [&str; 8] =
    ["begin", "end", "get", "await_", "_suspend", "return_", "yield_value", "unhandled_exception"];

/// The positions of those built-ins that may be default arguments.
pub(super) fn after_equals_signs(tokens: &Tokens<'_>) -> Vec<Position> {
    let follows_sign =
        |at: &Position| tokens.kind(at - 1) == Kind::Assign && tokens.kind(*at) == Kind::Word;
    tokens
        .all()
        .filter(follows_sign)
        .filter(|at| TELL_PLACE.contains(&tokens.spelling(*at)))
        .collect()
}

pub(super) fn judge(
    program: &Program<'_>,
    calls: &mut Calls<'_, '_>,
    reader: Reader,
    positions: &[Position],
) -> BuiltIns {
    let (syntax, tokens, mut found) =
        (&program.syntax, &program.syntax.tokens, BuiltIns::default());
    for at in positions {
        let Some((function, number)) = parameter_of(syntax, *at) else { continue };
        let uses = tokens
            .all()
            .filter(|other| tokens[*other].name == function && may_omit(syntax, *other, number));
        let uses: Vec<Position> = uses.collect();
        let bytes =
            tokens[*at].offset as usize..tokens[*at].offset as usize + tokens.spelling(*at).len();
        let mut is_for_running = |name: &Position| {
            let around = syntax
                .innermost_at(*name)
                .filter(|id| statements::runs_with(syntax, &syntax[*id], *name));
            around.is_some_and(|id| reader != Reader::CudaDevice || is_only_for_host(program, id))
                || call_at(tokens, *name).is_some_and(|call| calls.only_hand_on(call))
        };
        if uses.is_empty() {
            found.unused.push(bytes);
        } else if uses.iter().all(&mut is_for_running) {
            found.for_running.push(bytes);
        }
    }
    found
}

/// Whether no function with the name of this one is for the device. A definition need not repeat that.
fn is_only_for_host(program: &Program<'_>, function: DeclarationId) -> bool {
    let syntax = &program.syntax;
    let name_of = |id: DeclarationId| syntax[id].name.as_ref().map(|name| name.last);
    let mut namesakes = syntax.ids().filter(|id| name_of(*id) == name_of(function));
    namesakes.all(|id| {
        !program.details(id).of_head.is_on_device && !program.details(id).of_head.is_kernel
    })
}

/// The ordinary function that has the built-in at `at` as a whole default argument, and the number of that.
fn parameter_of(syntax: &Syntax<'_>, at: Position) -> Option<(Name, usize)> {
    let (tokens, function) = (&syntax.tokens, &syntax[syntax.innermost_at(at)?]);
    let open = function.parameters.filter(|_| function.form == Form::Function)?;
    let parameters = tokens.items(open + 1..tokens.after(open) - 1)?;
    let is_its = |parameter: &Range<Position>| {
        parameter.contains(&at) && parameter.end == tokens.after(at + 1)
    };
    let number = parameters.iter().position(is_its)?;
    let name = function.identifier()?;
    let spelling = tokens.words.spelling(name);
    let is_unnamed = CALLED_UNNAMED
        .iter()
        .map(|it| it.as_bytes())
        .any(|it| spelling.starts_with(it) || spelling.ends_with(it));
    (!is_unnamed && !tokens.contains(open..at, Kind::Ellipsis)).then_some((name, number))
}

/// Whether the name at `at` may begin a call without the argument that has this number.
fn may_omit(syntax: &Syntax<'_>, at: Position, number: usize) -> bool {
    let tokens = &syntax.tokens;
    let around = syntax.innermost_at(at).map(|id| &syntax[id]);
    let is_declared =
        around.is_some_and(|it| it.name.as_ref().is_some_and(|name| name.position == at));
    let initializers =
        around.and_then(|it| Some(it.function_body()?.start..syntax.statements(it)?.start));
    let is_initialized = matches!(tokens.kind(at - 1), Kind::Colon | Kind::Comma)
        && initializers.is_some_and(|list| tokens.outermost(list).any(|other| other == at));
    match tokens.kind(at + 1) {
        _ if is_declared || is_initialized => false,
        Kind::OpenParen => {
            let list = at + 2..tokens.after(at + 1) - 1;
            // A comma between angles may be taken for one between arguments.
            let is_plain = !tokens.contains(list.clone(), Kind::Ellipsis)
                && !tokens.contains(list.clone(), Kind::Less);
            tokens
                .items(list)
                .filter(|_| is_plain)
                .is_none_or(|arguments| arguments.len() <= number)
        }
        Kind::Less => tokens.may_take_arguments(at),
        _ => (at + 1..)
            .find(|next| tokens.kind(*next) != Kind::CloseParen)
            .is_some_and(|next| tokens.kind(next) == Kind::OpenParen),
    }
}

/// The tokens of the call such as `a::b::c(…)` whose last name is at `name`.
fn call_at(tokens: &Tokens<'_>, name: Position) -> Option<Range<Position>> {
    let before = tokens.before_name(name)?;
    (tokens.kind(name + 1) == Kind::OpenParen).then(|| before + 1..tokens.after(name + 1))
}
