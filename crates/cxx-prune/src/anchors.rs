//! The types without which a specialisation or an overload can never be chosen.
//!
//! `hash<Shape>` is of use only if the class `Shape` exists, and `operator==(const list<T>&, ...)` only
//! if some `list` does. Such a type is an *anchor*. A type is none if the compiler could get there from
//! another: through an alias, a default argument or a conversion.

use std::ops::Range;

use crate::fact::Fact;
use crate::program::Program;
use crate::syntax::{Declaration, DeclarationId, Form, NameSort, QualifiedName, read_name};
use crate::tokens::Position;
use crate::words::{Kind, Name, is_assignment};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Anchor {
    pub(crate) name: Name,
    /// All that its name may mean. There is at least one.
    pub(crate) declarations: Vec<DeclarationId>,
    /// Whether an argument could still get there by a template such as `operator T()`.
    pub(crate) yields_to_conversions: bool,
}

impl Anchor {
    /// What holds if code that stays can have this type.
    pub(crate) fn premise(&self, program: &Program<'_>) -> Fact {
        let mut entities = self.declarations.iter().map(|id| &program.details(*id).entities[..]);
        match entities.next() {
            Some(&[entity]) if entities.all(|others| others == [entity]) => Fact::Named(entity),
            _ => Fact::Type(self.name),
        }
    }
}

pub(crate) fn of(program: &Program<'_>, id: DeclarationId) -> Vec<Anchor> {
    let (tokens, declaration) = (&program.syntax.tokens, &program.syntax[id]);
    let Some(name) = declaration.name.as_ref().filter(|_| program.details(id).owners.is_empty())
    else {
        return Vec::new();
    };
    match (declaration.form, declaration.parameters, name.arguments.clone()) {
        (Form::Class | Form::Variable, _, Some(arguments)) => {
            exact_types(program, declaration, arguments)
        }
        // An instance has the very types that it is declared with.
        (_, Some(open), arguments) if !declaration.template.declares_overload() => {
            let lists =
                arguments.into_iter().chain(std::iter::once(open + 1..tokens.after(open) - 1));
            lists.flat_map(|list| exact_types(program, declaration, list)).collect()
        }
        (Form::Function, Some(open), None) if declaration.template.declares_overload() => {
            // A call can give any other argument in braces, from which nothing is deduced.
            let count = match name.sort {
                NameSort::Operator if !is_assignment(tokens.spelling(name.position)) => 2,
                NameSort::Operator | NameSort::Identifier => 1,
                _ => 0,
            };
            let parameters = tokens.items(open + 1..tokens.after(open) - 1).into_iter().flatten();
            parameters
                .take(count)
                .filter_map(|parameter| of_parameter(program, declaration, parameter))
                .collect()
        }
        _ => Vec::new(),
    }
}

/// The classes and enums in a list of types, and in their template arguments.
fn exact_types(program: &Program<'_>, user: &Declaration, list: Range<Position>) -> Vec<Anchor> {
    let (mut anchors, mut lists) = (Vec::new(), vec![list]);
    while let Some(list) = lists.pop() {
        let items = program.syntax.tokens.items(list).into_iter().flatten();
        for (name, declarations) in items.filter_map(|item| plain_type(program, user, item)) {
            anchors.push(Anchor { name: name.last, declarations, yields_to_conversions: false });
            lists.extend(name.arguments);
        }
    }
    anchors
}

fn of_parameter(
    program: &Program<'_>,
    function: &Declaration,
    parameter: Range<Position>,
) -> Option<Anchor> {
    let tokens = &program.syntax.tokens;
    let (name, meanings) = plain_type(program, function, parameter.clone())?;
    let is_template_parameter = |argument: &Range<Position>| {
        let mut parameters = function.template_parameters.iter();
        (argument.start + 1..argument.end).all(|at| tokens.kind(at) == Kind::Ellipsis)
            && parameters.any(|at| tokens[*at].name == tokens[argument.start].name)
    };
    let arguments = name.arguments.and_then(|arguments| tokens.items(arguments));
    let deduced: Vec<_> = arguments.into_iter().flatten().filter(is_template_parameter).collect();
    let list = function.parameters.map(|open| open..tokens.after(open))?;
    let others_have =
        |word: Name| list.clone().any(|at| !parameter.contains(&at) && tokens[at].name == word);
    // Nothing is deduced from the name of overloaded functions, so that converts if the rest is enough.
    let has_no_other_source = |argument: &Range<Position>| {
        let word = tokens[argument.start].name;
        let has_default =
            |at: &Position| tokens[*at].name == word && tokens.kind(at + 1) == Kind::Assign;
        function.has_name_of_sort(NameSort::Operator) && others_have(name.last)
            || !others_have(word) && !function.template_parameters.iter().any(has_default)
    };
    let has = |kind| tokens.contains(parameter.clone(), kind);
    let refuses_temporaries = has(Kind::Ampersand) && !has(Kind::Qualifier);
    let is_anchor = refuses_temporaries
        || deduced.iter().any(has_no_other_source)
        || !meanings.iter().any(|class| has_converting_constructor(program, *class));
    let yields_to_conversions = deduced.is_empty();
    is_anchor.then_some(Anchor { name: name.last, declarations: meanings, yields_to_conversions })
}

/// The class or enum that `range` spells, with qualifiers, a reference and a parameter's name at most.
fn plain_type(
    program: &Program<'_>,
    user: &Declaration,
    range: Range<Position>,
) -> Option<(QualifiedName, Vec<DeclarationId>)> {
    let tokens = &program.syntax.tokens;
    let start = range.clone().find(|at| tokens.kind(*at) != Kind::Qualifier)?;
    let (name, end) = read_name(tokens, start)?;
    // A pointer is no anchor, since `nullptr` converts to it.
    let is_decoration =
        |at| matches!(tokens.kind(at), Kind::Qualifier | Kind::Ampersand | Kind::And | Kind::Word);
    let meanings = (end..range.end).all(is_decoration).then(|| program.meanings(user, &name))?;
    let is_type = |id: &DeclarationId| {
        let meaning = &program.syntax[*id];
        meaning.has_name_of_sort(NameSort::Constructor)
            || matches!(meaning.form, Form::Class | Form::Enum)
                && meaning.identifier() == Some(name.last)
    };
    (!meanings.is_empty() && meanings.iter().all(is_type)).then_some((name, meanings))
}

/// Whether a class may be made from one value of another type, with no cast.
fn has_converting_constructor(program: &Program<'_>, class: DeclarationId) -> bool {
    let (syntax, tokens) = (&program.syntax, &program.syntax.tokens);
    let converts = |member: &Declaration| {
        let is_constructor = member.has_name_of_sort(NameSort::Constructor);
        let Some(open) = member.parameters.filter(|_| is_constructor) else {
            return matches!(member.form, Form::Using | Form::Unsure | Form::Fixed)
                && !matches!(tokens.kind(member.tokens.start), Kind::StaticAssert | Kind::Friend);
        };
        let is_explicit =
            |at| tokens.kind(at) == Kind::Explicit && tokens.kind(at + 1) != Kind::OpenParen;
        let Some(parameters) = tokens.items(open + 1..tokens.after(open) - 1) else { return true };
        let is_optional = |parameter: &Range<Position>| {
            parameter.clone().any(|at| matches!(tokens.kind(at), Kind::Assign | Kind::Ellipsis))
        };
        let is_copy = |parameter: &Range<Position>| {
            let at = parameter.start + usize::from(tokens.kind(parameter.start) == Kind::Qualifier);
            Some(tokens[at].name) == syntax[class].identifier()
                && tokens.kind(at + 1).points()
                && tokens.kind(at + 1) != Kind::Star
        };
        !(member.tokens.start..open).any(is_explicit)
            && parameters.first().is_some_and(|first| !is_copy(first))
            && parameters[1..].iter().all(is_optional)
    };
    program.details(class).has_late_defaults
        || syntax
            .members(class)
            .map(|id| &syntax[id])
            .any(|member| member.class == Some(class) && converts(member))
}

/// Whether a declaration is a conversion to a type that is deduced, or may hold one.
pub(crate) fn converts_to_anything(program: &Program<'_>, declaration: &Declaration) -> bool {
    let tokens = &program.syntax.tokens;
    match (&declaration.name, declaration.parameters) {
        (Some(name), Some(open)) if name.sort == NameSort::Operator => {
            let is_deduced = |at: Position| {
                declaration
                    .template_parameters
                    .iter()
                    .any(|parameter| tokens[*parameter].name == tokens[at].name)
            };
            let mut words = (name.position..open).filter(|at| tokens.kind(*at) == Kind::Word);
            // `operator vector<T>()` names its class.
            let template = (name.position..open).find(|at| tokens.kind(at + 1) == Kind::Less);
            let is_class = |at: Position| {
                !is_deduced(at)
                    && !program.classes_named(tokens[at].name).is_empty()
                    && !program.may_be_alias_template(tokens[at].name)
            };
            !template.is_some_and(is_class) && words.any(is_deduced)
        }
        _ => {
            declaration.form == Form::Unsure
                && tokens.contains(declaration.tokens.clone(), Kind::Operator)
        }
    }
}
