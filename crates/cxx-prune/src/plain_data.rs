//! The variables that no code runs for, and that no other object can name.
//!
//! Such a variable is of no consequence until something names it. Headers have many: C's constants, and
//! tables of functions that would otherwise keep a whole library.

use crate::program::Program;
use crate::syntax::{Declaration, DeclarationId, Form, read_name};
use crate::tokens::Position;
use crate::words::{Kind, is_assignment};

/// Types and constants that rest on more others than this are not looked into.
const DEEPEST: usize = 8;

/// Whether a variable of a namespace has internal linkage, given that nothing declares it `extern`.
pub(crate) fn is_private(program: &Program<'_>, variable: &Declaration) -> bool {
    let (tokens, specifiers) = (&program.syntax.tokens, variable.specifiers);
    let Some(name) = &variable.name else { return false };
    // The last `*` or `const` before the name tells whether the variable itself is constant.
    let mut before_name = (variable.tokens.start..name.position).rev();
    let last = before_name.find(|at| {
        tokens.kind(*at).points() || matches!(tokens.kind(*at), Kind::Qualifier | Kind::Greater)
    });
    let is_constant =
        last.is_some_and(|at| tokens.spelling(at) == b"const") && !is_volatile(program, variable);
    specifiers.is_static || is_constant && !specifiers.is_inline && !specifiers.has_c_linkage
}

/// Whether a `constexpr` variable has external linkage all the same, as a reference does.
pub(crate) fn escapes_constness(program: &Program<'_>, variable: &Declaration) -> bool {
    let tokens = &program.syntax.tokens;
    let is_reference = tokens
        .outermost(variable.head())
        .any(|at| matches!(tokens.kind(at), Kind::Ampersand | Kind::And));
    !variable.specifiers.is_static
        && !variable.specifiers.is_inline
        && (is_reference || is_volatile(program, variable))
}

fn is_volatile(program: &Program<'_>, variable: &Declaration) -> bool {
    has_word(program, variable, &[b"volatile", b"__volatile", b"__volatile__"])
}

fn has_word(program: &Program<'_>, declaration: &Declaration, words: &[&[u8]]) -> bool {
    declaration.head().any(|at| words.contains(&program.syntax.tokens.spelling(at)))
}

/// Whether neither making nor destroying a variable runs any code.
///
/// Its initialiser may call nothing, change nothing, and have no value of a class for which an operator
/// could be overloaded. It may name no symbol of another object, which would make a linker fetch that.
pub(crate) fn is_inert(program: &Program<'_>, variable: &Declaration) -> bool {
    let tokens = &program.syntax.tokens;
    let is_harmless =
        |at: Position| match (tokens.kind(at - 1), tokens.kind(at), tokens.kind(at + 1)) {
            _ if program.may_be_suffix(at) => false,
            // The words before the last part of a name are looked at with that.
            (_, Kind::Word, next) => next == Kind::Scope || is_harmless_name(program, variable, at),
            (_, Kind::Keyword, _) => matches!(
                tokens.spelling(at),
                b"sizeof" | b"reinterpret_cast" | b"static_cast" | b"const_cast"
            ),
            (Kind::Word | Kind::CloseParen, Kind::OpenParen | Kind::OpenBrace, _) => false,
            (before, Kind::Star, next) => {
                before == Kind::Literal || matches!(next, Kind::Greater | Kind::CloseParen)
            }
            (_, Kind::Symbol, _) => {
                let symbol = tokens.spelling(at);
                !is_assignment(symbol) && !matches!(symbol, b"++" | b"--")
            }
            (_, kind, _) => !matches!(
                kind,
                Kind::Assign
                    | Kind::OpenBracket
                    | Kind::Noexcept
                    | Kind::Dot
                    | Kind::Arrow
                    | Kind::Operator
            ),
        };
    // The first token is the `=` or the `{`.
    let mut initializer = variable.body.clone().unwrap_or_default().skip(1);
    variable.form == Form::Variable
        && !is_volatile(program, variable)
        && has_plain_type(program, variable, DEEPEST)
        && initializer.all(is_harmless)
}

/// Whether the word at `at` in an initialiser is a plain type, or a function, a number or an address of this text.
fn is_harmless_name(program: &Program<'_>, user: &Declaration, at: Position) -> bool {
    let (syntax, tokens) = (&program.syntax, &program.syntax.tokens);
    let mut start = at;
    while tokens.kind(start - 1) == Kind::Scope {
        start -= if tokens.kind(start - 2) == Kind::Word { 2 } else { 1 };
    }
    let is_measured =
        tokens.spelling(start - 2) == b"sizeof" && tokens.kind(at + 1) == Kind::CloseParen;
    let is_harmless = |id: &DeclarationId| match &syntax[*id] {
        Declaration { form: Form::Function, .. } => true,
        variable @ Declaration { form: Form::Variable, name: Some(name), .. } => {
            // To use a variable of a thread runs its initialiser.
            (variable.specifiers.is_scalar || tokens.kind(name.position + 1) == Kind::OpenBracket)
                && !is_volatile(program, variable)
                && !has_word(program, variable, &[b"thread_local"])
        }
        _ => is_plain(program, *id, DEEPEST),
    };
    let meanings = meanings_at(program, user, start);
    let is_elsewhere = |id: &DeclarationId| {
        let meaning = &syntax[*id];
        meaning.body.is_none() && (meaning.form == Form::Function || meaning.specifiers.is_extern)
    };
    is_measured
        || !meanings.is_empty() && meanings.iter().all(|id| is_harmless(id) && !is_elsewhere(id))
}

/// Whether a declaration is of a type such as C has.
fn is_plain(program: &Program<'_>, id: DeclarationId, depth: usize) -> bool {
    let (syntax, declaration) = (&program.syntax, &program.syntax[id]);
    let is_plain_field = |id: DeclarationId| {
        let field = &syntax[id];
        field.form == Form::Variable
            && field.body.is_none()
            && has_plain_type(program, field, depth)
    };
    match declaration.form {
        _ if declaration.is_templated => false,
        Form::Class if declaration.body.is_none() => !declaration.specifiers.has_declarators,
        Form::Class => !declaration.specifiers.has_bases && syntax.members(id).all(is_plain_field),
        Form::Alias => has_plain_type(program, declaration, depth),
        _ => false,
    }
}

fn has_plain_type(program: &Program<'_>, declaration: &Declaration, depth: usize) -> bool {
    let is_plain_type = |start: Position| {
        // The fields of a plain class declare no types, so their lookups begin outside it.
        let class = declaration.class.map(|class| &program.syntax[class]);
        let meanings = meanings_at(program, class.unwrap_or(declaration), start);
        let is_itself = |id: &DeclarationId| program.syntax[*id].tokens == declaration.tokens;
        !meanings.is_empty()
            && meanings.iter().all(|id| is_itself(id) || is_plain(program, *id, depth - 1))
    };
    declaration.specifiers.is_scalar
        || depth > 0 && declaration.type_name.is_some_and(is_plain_type)
}

fn meanings_at(program: &Program<'_>, user: &Declaration, start: Position) -> Vec<DeclarationId> {
    let name =
        read_name(&program.syntax.tokens, start).filter(|(name, _)| name.arguments.is_none());
    name.map(|(name, _)| program.meanings(user, &name)).unwrap_or_default()
}
