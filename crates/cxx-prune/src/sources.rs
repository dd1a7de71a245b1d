//! The declarations whose mere instantiation, or mere mention, has an effect.

use rustc_hash::FxHashMap;

use crate::program::Program;
use crate::syntax::{Declaration, DeclarationId, Form, NameSort, Template};
use crate::tokens::Origin;
use crate::words::{Kind, Name};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// An initialiser runs when the program starts, a symbol is emitted, a friend gets its definition, or a
    /// specialisation of the user's becomes an error.
    OnHost,
    /// The device code gets a kernel or a variable.
    OnDevice,
}

pub(crate) fn find(program: &Program<'_>) -> Vec<(DeclarationId, Effect)> {
    let syntax = &program.syntax;
    let mut bodiless: FxHashMap<Name, Vec<&Declaration>> = FxHashMap::default();
    for (_, declaration) in syntax.declarations() {
        let is_free = declaration.class.is_none() || declaration.specifiers.is_friend;
        if let (Some(name), Some(_), None) =
            (&declaration.name, declaration.parameters, &declaration.body)
            && is_free
        {
            bodiless.entry(name.last).or_default().push(declaration);
        }
    }
    let mut sources = Vec::new();
    for (id, declaration) in syntax.declarations() {
        let details = program.details(id);
        let is_device_variable = details.of_head.is_on_device
            && declaration.may_be_variable()
            && (declaration.is_templated || !declaration.specifiers.is_constexpr);
        let is_unsure = declaration.form == Form::Unsure
            && syntax.tokens.contains(declaration.tokens.clone(), Kind::Template);
        if details.of_head.is_kernel
            || is_device_variable
            || details.of_body.has_static_on_device
            || is_unsure && details.of_head.has_static_on_device
        {
            sources.push((id, Effect::OnDevice));
        }
        // The standard lets no program observe which of its library's templates are instantiated.
        let has_effect = || {
            details.of_head.emits
                || details.of_body.emits
                || may_hide_variable(program, declaration)
                || has_initializer_that_runs(program, id)
                || is_injected_friend(program, declaration, &bodiless)
        };
        if (declaration.is_templated || is_unsure)
            && has_effect()
            && !program.is_standard(declaration)
            || may_come_too_late(program, id)
        {
            sources.push((id, Effect::OnHost));
        }
    }
    sources
}

/// The declarations that spell the name of a kernel, or of a variable on the device.
pub(crate) fn namers_of_device_entities(program: &Program<'_>) -> Vec<DeclarationId> {
    let (syntax, tokens) = (&program.syntax, &program.syntax.tokens);
    let mut is_on_device = vec![false; tokens.words.count()];
    for (id, declaration) in syntax.declarations() {
        let attributes = program.details(id).of_head;
        if let Some(name) = declaration.identifier()
            && (attributes.is_kernel || attributes.is_on_device && declaration.may_be_variable())
        {
            is_on_device[name.index()] = true;
        }
    }
    let names = tokens.all().filter(|at| is_on_device[tokens[*at].name.index()]);
    names.filter_map(|at| syntax.innermost_at(at)).collect()
}

/// Whether the user specialises a library's template for types that the library could have used it with.
/// That is an error once it has.
fn may_come_too_late(program: &Program<'_>, id: DeclarationId) -> bool {
    let (syntax, details) = (&program.syntax, program.details(id));
    let (declaration, is_users) =
        (&syntax[id], |id: &DeclarationId| syntax[*id].origin == Origin::User);
    let is_users_type = |at| {
        let classes = program.classes_named(syntax.tokens[at].name);
        !classes.is_empty() && classes.iter().all(is_users)
    };
    let firsts = details.entities.iter().map(|entity| &program.entity(*entity).declarations[0]);
    is_users(&id)
        && declaration.is_instance()
        && matches!(declaration.template, Template::Generic | Template::Specialization)
        && !firsts.chain(&details.owners).all(is_users)
        && !declaration.head().any(is_users_type)
}

/// Whether a declaration without a single name may define a static variable or a friend.
fn may_hide_variable(program: &Program<'_>, declaration: &Declaration) -> bool {
    let tokens = &program.syntax.tokens;
    let has = |kind| tokens.contains(declaration.tokens.clone(), kind);
    let defines_static = has(Kind::Static) && has(Kind::Inline) && !has(Kind::Constexpr);
    let ends_as_variable = tokens.kind(declaration.tokens.end - 1) == Kind::Semicolon;
    match declaration.form {
        Form::Unsure if declaration.class.is_none() && ends_as_variable => {
            !has(Kind::Using) || has(Kind::OpenBrace)
        }
        Form::Unsure => defines_static || has(Kind::Friend) && has(Kind::OpenBrace),
        Form::Fixed => defines_static,
        _ => declaration.specifiers.has_declarators && declaration.specifiers.is_static,
    }
}

/// Whether it defines a variable with static storage, whose initialiser may run code.
fn has_initializer_that_runs(program: &Program<'_>, id: DeclarationId) -> bool {
    let (syntax, declaration) = (&program.syntax, &program.syntax[id]);
    let specifiers = declaration.specifiers;
    let is_definition = match declaration.class {
        Some(_) => specifiers.is_static && specifiers.is_inline,
        None => !specifiers.is_extern || declaration.body.is_some(),
    };
    if !is_definition || specifiers.is_constexpr || !declaration.may_be_variable() {
        return false;
    }
    let is_code = |at| {
        matches!(syntax.tokens.kind(at), Kind::Word | Kind::Keyword | Kind::OpenBracket)
            || program.may_be_suffix(at)
    };
    match (declaration.body.clone(), declaration.identifier()) {
        (Some(mut initializer), _) => !specifiers.is_scalar || initializer.any(is_code),
        (None, Some(name)) if declaration.parameters.is_none() && !specifiers.is_scalar => {
            // An initialiser inside the class is a constant.
            let owners = program.details(id).owners.iter();
            let mut inside =
                owners.flat_map(|owner| program.members_named(*owner, name)).peekable();
            inside.peek().is_none() || inside.any(|member| syntax[*member].body.is_none())
        }
        (None, _) => !specifiers.is_scalar,
    }
}

/// Whether it defines a friend that code can also reach without the class, through another declaration.
fn is_injected_friend(
    program: &Program<'_>,
    friend: &Declaration,
    bodiless: &FxHashMap<Name, Vec<&Declaration>>,
) -> bool {
    let (syntax, tokens) = (&program.syntax, &program.syntax.tokens);
    let is_definition = friend.specifiers.is_friend && friend.function_body().is_some();
    let (true, Some(name), Some(class)) = (is_definition, &friend.name, friend.class) else {
        return false;
    };
    let words = |function: &Declaration| {
        let list = function.parameters.map(|open| open..tokens.after(open)).unwrap_or_default();
        // The word before a comma or the end may be a type too, unless a type stands before it.
        let is_type = |at: &usize| {
            matches!(
                tokens.kind(at - 1),
                Kind::OpenParen | Kind::Comma | Kind::Qualifier | Kind::Scope | Kind::Less
            )
        };
        list.filter(|at| tokens.kind(*at) == Kind::Word)
            .filter(is_type)
            .map(|at| tokens[at].name)
            .collect::<Vec<_>>()
    };
    let own_words = words(friend);
    // To pass an object of the class itself is to instantiate it.
    if syntax[class].identifier().is_some_and(|class| own_words.contains(&class)) {
        return false;
    }
    let home = |declaration: &Declaration| syntax.namespaces.home(declaration.namespace);
    let may_be_same = |other: &&Declaration| {
        home(other) == home(friend)
            && (name.sort == NameSort::Identifier
                || words(other).iter().any(|word| own_words.contains(word)))
    };
    bodiless.get(&name.last).is_some_and(|others| others.iter().any(may_be_same))
}
