//! Templates that ask whether a class is complete yet.
//!
//! The first instantiation of such a trait fixes its answer for the rest of the text. So code that may ask
//! about a class before its definition stays, even if nothing uses that code.

use crate::program::Program;
use crate::syntax::{Declaration, DeclarationId, Form};
use crate::tokens::{Position, Tokens};
use crate::words::Kind;

/// Whether a template asks for a size where a failure is no error, and any size will do.
fn asks_itself(tokens: &Tokens<'_>, template: &Declaration) -> bool {
    let is_sizeof =
        |at: &Position| tokens.spelling(*at) == b"sizeof" && tokens.kind(at + 1) == Kind::OpenParen;
    let ignores_size = |at: Position| {
        let is_default = tokens.kind(at - 1) == Kind::Assign
            && template.name.as_ref().is_some_and(|name| at < name.position);
        let is_dropped = matches!(tokens.spelling(at - 2), b"decltype" | b"void" | b"bool");
        let operand = tokens[tokens.after(at + 1) + 1];
        let is_compared_with_zero =
            operand.kind == Kind::Literal && tokens.text[operand.offset as usize] == b'0';
        let names = |open: Position| (open..tokens.after(open)).map(|at| tokens[at].name);
        let other = tokens.after(at + 1) + 1;
        let is_compared_with_itself = is_sizeof(&other) && names(at + 1).eq(names(other + 1));
        is_default
            || is_dropped
            || is_compared_with_zero
            || is_compared_with_itself
            || tokens.spelling(at - 1) == b"!"
    };
    let is_requirement = |at: Position| {
        tokens.kind(at - 1) == Kind::OpenBrace
            && tokens.kind(tokens.after(at + 1)) == Kind::Semicolon
    };
    match template.form {
        Form::Fixed => false,
        Form::Class => template.head().filter(is_sizeof).any(ignores_size),
        _ => {
            template.head().filter(is_sizeof).any(ignores_size)
                || template.tokens.clone().filter(is_sizeof).any(is_requirement)
        }
    }
}

/// The declarations that name both such a template, or one that uses it, and a class whose definition is
/// yet to come.
pub(crate) fn early_askers(program: &Program<'_>) -> Vec<DeclarationId> {
    let (syntax, tokens) = (&program.syntax, &program.syntax.tokens);
    // For each name, whether it asks, and the position up to which it means a class that is incomplete.
    let (mut asks, mut unfinished) =
        (vec![false; tokens.words.count()], vec![0; tokens.words.count()]);
    let mut found = Vec::new();
    for (id, declaration) in
        syntax.declarations().filter(|(_, declaration)| !program.is_standard(declaration))
    {
        let range = if declaration.form == Form::Class {
            declaration.head()
        } else {
            declaration.tokens.clone()
        };
        let is_member = |at: &Position| matches!(tokens.kind(at - 1), Kind::Dot | Kind::Arrow);
        let mut names = range.filter(|at| !is_member(at)).map(|at| tokens[at].name.index());
        let until = names.clone().map(|name| unfinished[name]).max().unwrap_or_default();
        let is_asking = names.any(|name| asks[name]);
        let outermost = &syntax[syntax.with_classes(id).last().unwrap_or(id)];
        if !declaration.is_templated {
            found.extend((is_asking && until >= declaration.tokens.end).then_some(id));
        } else if let Some(name) =
            outermost.identifier().filter(|_| is_asking || asks_itself(tokens, declaration))
        {
            asks[name.index()] = true;
        }
        let Some(name) = declaration.identifier().filter(|_| declaration.class.is_none()) else {
            continue;
        };
        let entities = program.details(id).entities.iter().map(|entity| program.entity(*entity));
        let mut others =
            entities.flat_map(|entity| &entity.declarations).map(|other| &syntax[*other]);
        let until = match (declaration.form, &declaration.body) {
            (Form::Alias, _) => until,
            (Form::Class, None) => {
                others.find(|other| other.body.is_some()).map_or(0, |class| class.tokens.start)
            }
            _ => continue,
        };
        unfinished[name.index()] = until.max(unfinished[name.index()]);
    }
    found
}
