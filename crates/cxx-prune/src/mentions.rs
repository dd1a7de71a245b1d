//! All that the tokens of one declaration may name.
//!
//! Each identifier counts for every lookup that its neighbours allow: after `.` for the members of any
//! class, after `std::` for that namespace, and alone for all scopes around it. It does not count
//! where it surely declares a local name, or surely means one.

use std::borrow::Cow;
use std::ops::Range;

use crate::fact::Fact;
use crate::program::Program;
use crate::syntax::{Declaration, DeclarationId, Form, NameSort, NamespaceId, QualifiedName};
use crate::tokens::{Origin, Position, Tokens};
use crate::words::{Kind, Name};

/// The operators that may be tried for a token, besides its own.
const REWRITTEN: [(&[u8], &str); 8] = [
    (b"!=", "=="),
    (b"<", "<=>"),
    (b">", "<=>"),
    (b"<=", "<=>"),
    (b">=", "<=>"),
    (b"<=>", "== <"),
    (b"co_return", "co_await"),
    (b"co_yield", "co_await"),
];

/// The operators that a loop over a range calls.
const OPERATORS_OF_LOOP: &str = "!= == ++ *";

/// The parts of a declaration that can stay apart. Only a function has more than the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Head,
    Body,
    /// The start of the body, which initialises a constructor's members.
    Initializers,
}

/// Where an unqualified name is looked for.
#[derive(Default)]
struct Scope<'p> {
    namespaces: Cow<'p, [NamespaceId]>,
    /// The names of the classes around it.
    classes: Vec<Name>,
    /// Whether one of those has bases, which may be any class.
    inherits: bool,
    /// Whether even the namespaces are not known.
    is_unknown: bool,
    /// The parameters of the templates around it, each with the position from which it is in scope.
    template_parameters: Vec<(Name, Position)>,
}

struct Reader<'p, 't, F> {
    program: &'p Program<'t>,
    tokens: &'p Tokens<'t>,
    declaration: &'p Declaration,
    scope: Scope<'p>,
    /// Whether a name that the body declares, or that its class does, hides all others.
    names_hide: bool,
    /// The local names that are in scope, each with the position at which it stops being so.
    locals: Vec<(Name, Position)>,
    tell: F,
}

/// Tells each fact that holds if this part of a declaration stays.
pub(crate) fn read(program: &Program<'_>, id: DeclarationId, part: Part, tell: impl FnMut(Fact)) {
    let (tokens, declaration) = (&program.syntax.tokens, &program.syntax[id]);
    let body = declaration
        .body
        .clone()
        .filter(|_| matches!(declaration.form, Form::Class | Form::Function));
    let whole = declaration.tokens.clone();
    let ranges = match (part, body) {
        (Part::Head, Some(body)) => [whole.start..body.start, body.end..whole.end],
        (Part::Head, None) => [whole, 0..0],
        (Part::Body, Some(body)) if declaration.form == Form::Function => [body, 0..0],
        (Part::Initializers, Some(body)) => {
            [body.start..tokens[body.end - 1].partner as Position, 0..0]
        }
        (Part::Body | Part::Initializers, _) => return,
    };
    let mut scope = Scope::of(program, id);
    // The user's own names count wherever they stand, so that clashes and shadowing are reported.
    let mut names_hide = declaration.origin != Origin::User && declaration.form != Form::Unsure;
    let is_nested = declaration.form != Form::Class && declaration.form != Form::Enum;
    for at in ranges[0].clone() {
        match (tokens.kind(at), tokens.kind(at + 1)) {
            (Kind::Using, Kind::Namespace) => {
                let nominated = program.syntax.nominated_at(at + 1, &scope.namespaces);
                scope
                    .namespaces
                    .to_mut()
                    .extend(program.syntax.namespaces.with_nominated(nominated));
            }
            (Kind::Extern, _) if part != Part::Head => names_hide = false,
            (Kind::ClassKey, _) if is_nested && has_bases(tokens, at) => {
                (scope.inherits, names_hide) = (true, false);
            }
            _ => {}
        }
    }
    scope.inherits |= declaration.form == Form::Unsure;
    let mut reader =
        Reader { program, tokens, declaration, scope, names_hide, locals: Vec::new(), tell };
    let mut parameters = program.syntax.parameter_names(declaration);
    parameters.extend(program.syntax.enumerators(declaration));
    parameters.retain(|_| names_hide);
    if part != Part::Head {
        reader.locals.extend(parameters.iter().map(|at| (tokens[*at].name, Position::MAX)));
    }
    ranges.into_iter().for_each(|range| reader.read(range, part, &parameters));
}

/// Whether the keyword `class` or `struct` at `at` begins a definition with a list of bases.
fn has_bases(tokens: &Tokens<'_>, at: Position) -> bool {
    let mut at = tokens.after_attributes(at + 1);
    while tokens.kind(at) == Kind::Word {
        at += 1;
    }
    tokens.kind(at) == Kind::Colon
}

impl<'p> Scope<'p> {
    fn of(program: &'p Program<'_>, id: DeclarationId) -> Self {
        let syntax = &program.syntax;
        let namespaces = Cow::Borrowed(program.visible_from(syntax[id].namespace));
        let mut scope = Self { namespaces, ..Self::default() };
        for around in syntax.with_classes(id) {
            let (tokens, parameters) = (&syntax.tokens, &syntax[around].template_parameters);
            for (number, at) in parameters.iter().enumerate() {
                // A parameter is not in scope in its own default, which ends before the next name.
                let name = syntax[around].name.as_ref().map(|name| name.position);
                let next = parameters
                    .get(number + 1)
                    .copied()
                    .or(name)
                    .unwrap_or(syntax[around].tokens.end);
                if tokens.kind(at + 1) != Kind::Assign || !tokens.repeats_first(*at..next) {
                    scope.template_parameters.push((tokens[*at].name, *at));
                }
            }
            if around != id {
                scope.enter_class(&syntax[around]);
            }
            scope.enter_qualifiers(program, around);
        }
        scope
    }

    fn enter_class(&mut self, class: &Declaration) {
        self.classes.push(class.identifier().unwrap_or_default());
        self.inherits |= class.specifiers.has_bases;
    }

    /// Enters the scopes that a declaration names before its own name.
    fn enter_qualifiers(&mut self, program: &Program<'_>, id: DeclarationId) {
        let (declaration, details) = (&program.syntax[id], program.details(id));
        if declaration.qualifiers().is_empty() || declaration.form == Form::Using {
            return;
        }
        self.is_unknown |= details.entities.is_empty() && details.owners.is_empty();
        let mut homes =
            Vec::from_iter(details.entities.iter().map(|entity| program.entity(*entity).home));
        for owner in &details.owners {
            for class in program.syntax.with_classes(*owner) {
                self.enter_class(&program.syntax[class]);
                self.enter_qualifiers(program, class);
            }
            homes.push(program.syntax[*owner].namespace);
        }
        for visible in homes.into_iter().flat_map(|home| program.visible_from(home)) {
            if !self.namespaces.contains(visible) {
                self.namespaces.to_mut().push(*visible);
            }
        }
        self.classes.dedup();
    }
}

impl<F: FnMut(Fact)> Reader<'_, '_, F> {
    fn read(&mut self, range: Range<Position>, part: Part, parameters: &[Position]) {
        let (tokens, declaration) = (self.tokens, self.declaration);
        // `friend class A;` needs no earlier declaration of `A`.
        let is_plain = |name: &QualifiedName| {
            name.qualifiers.is_empty() && name.arguments.is_none() && !name.is_global
        };
        let is_declared_here = match declaration.specifiers.is_friend {
            true => {
                declaration.form == Form::Class && declaration.name.as_ref().is_some_and(is_plain)
            }
            false => declaration.form != Form::Using && !self.scope.is_unknown,
        };
        let own_name = declaration
            .name
            .as_ref()
            .filter(|name| self.names_hide && is_declared_here && name.sort != NameSort::Operator);
        let own_name = own_name.map(|name| name.position);
        // A using-declaration in a body hides the class's members, and then arguments are searched too.
        let members_hide =
            part == Part::Body && self.names_hide && !tokens.contains(range.clone(), Kind::Using);
        let mut bracket_ends = vec![Position::MAX];
        for at in range {
            let token = tokens[at];
            let follows_literal = matches!(tokens.kind(at - 1), Kind::String | Kind::Literal);
            if (follows_literal || token.kind == Kind::Literal)
                && !self.program.entities_named(token.name).is_empty()
            {
                (self.tell)(Fact::Suffix(token.name));
                self.program
                    .entities_named(token.name)
                    .iter()
                    .for_each(|id| (self.tell)(Fact::Named(*id)));
            }
            match token.kind {
                Kind::Word if Some(at) == own_name => {}
                Kind::Word if parameters.contains(&at) => {
                    self.locals.push((token.name, Position::MAX))
                }
                Kind::Word if self.declares_local(at, &bracket_ends) => {
                    self.locals.extend(bracket_ends.last().map(|end| (token.name, *end)));
                }
                Kind::Word => self.word(at, members_hide),
                kind if kind.opens() => {
                    bracket_ends.push(token.partner as Position);
                    self.implicit_calls(at);
                }
                kind if kind.closes() => {
                    bracket_ends.pop();
                    while self.locals.pop_if(|(_, end)| *end <= at).is_some() {}
                }
                Kind::Literal | Kind::String => {}
                _ => self.operator(at),
            }
        }
    }

    /// Whether the word at `at` surely declares a local variable.
    fn declares_local(&self, at: Position, bracket_ends: &[Position]) -> bool {
        use Kind::{Assign, CloseParen, Colon, Comma, OpenBrace, Semicolon};
        let [_, .., end] = bracket_ends else { return false };
        let is_followed_rightly = match self.tokens.kind(at + 1) {
            // The variable of a loop is not in scope in its range.
            Colon => !self.tokens.repeats_first(at..*end),
            next => matches!(next, Assign | CloseParen | Comma | OpenBrace | Semicolon),
        };
        is_followed_rightly && self.tokens.ends_type(at - 1) && self.names_hide
    }

    /// Reads the bracket at `open`, if it is that of a loop over a range or of a structured binding.
    fn implicit_calls(&mut self, open: Position) {
        let (tokens, words) = (self.tokens, &self.tokens.words);
        if tokens.kind(open) == Kind::OpenBracket {
            let is_specifier = |at: &Position| {
                tokens.kind(*at).points()
                    || matches!(tokens.kind(*at), Kind::Qualifier | Kind::Static | Kind::Specifier)
            };
            let before = (0..open).rev().find(|at| !is_specifier(at));
            if before.is_some_and(|at| tokens.kind(at) == Kind::Auto) {
                words
                    .names_in("get")
                    .flat_map(|get| [Fact::Called(get), Fact::Undeduced(get)])
                    .for_each(&mut self.tell);
            }
        } else if tokens.spelling(open - 1) == b"for"
            && tokens
                .outermost(open + 1..tokens.after(open))
                .any(|at| tokens.kind(at) == Kind::Colon)
        {
            words.names_in("begin end").map(Fact::Called).for_each(&mut self.tell);
            words.names_in(OPERATORS_OF_LOOP).for_each(|name| self.look_up_in_namespaces(name));
        }
    }

    fn word(&mut self, at: Position, members_hide: bool) {
        let (tokens, name) = (self.tokens, self.tokens[at].name);
        let is_destructor = tokens.kind(at - 1) == Kind::Tilde;
        let before = at - 1 - usize::from(is_destructor || tokens.kind(at - 1) == Kind::Template);
        let may_be_type = is_destructor || matches!(tokens.kind(at + 1), Kind::Scope | Kind::Less);
        match (tokens.kind(before - 1), tokens.kind(before)) {
            (_, Kind::Scope) => {
                self.qualified(before - 1, at);
                if is_destructor {
                    self.unqualified(at, false);
                }
            }
            (object, access @ (Kind::Dot | Kind::Arrow)) => {
                (self.tell)(Fact::Member(name));
                // An arrow may also begin a return type.
                let is_object = access == Kind::Dot
                    || tokens.spelling(before - 1) == b"this"
                    || object == Kind::Word && !tokens.spelling(before - 1).starts_with(b"_");
                if may_be_type || !is_object {
                    self.look_up(name);
                }
            }
            _ => self.unqualified(at, members_hide),
        }
    }

    /// Reads the name at `at`, whose `::` follows the token at `qualifier`.
    fn qualified(&mut self, qualifier: Position, at: Position) {
        let (program, tokens, name) = (self.program, self.tokens, self.tokens[at].name);
        let outer = tokens[qualifier].name;
        let is_word = tokens.kind(qualifier) == Kind::Word;
        if !is_word || !program.is_only_a_namespace(outer) {
            // Unless it is a namespace, the word may also be the type before a name that begins with `::`.
            self.name_in(program.visible_from(NamespaceId::GLOBAL), name);
            if is_word || matches!(tokens.kind(qualifier), Kind::Greater | Kind::CloseParen) {
                (self.tell)(Fact::Member(name));
            }
        }
        self.name_in(program.searched_after(outer), name);
        self.note_use(at);
    }

    fn unqualified(&mut self, at: Position, members_hide: bool) {
        let (tokens, name) = (self.tokens, self.tokens[at].name);
        // These lookups ignore variables and functions.
        let ignores_values = tokens.kind(at + 1) == Kind::Scope
            || matches!(tokens.kind(at - 1), Kind::ClassKey | Kind::Enum);
        if !ignores_values && self.locals.iter().any(|(local, _)| *local == name) {
            return;
        }
        let is_member = |class| !self.program.members_named(class, name).is_empty();
        if members_hide && !ignores_values && self.declaration.class.is_some_and(is_member) {
            return (self.tell)(Fact::MemberOf(self.scope.classes[0], name));
        }
        let is_parameter = |(parameter, from): &(Name, Position)| *parameter == name && *from <= at;
        if self.names_hide && self.scope.template_parameters.iter().any(is_parameter) {
            return self.look_up_in_classes(name);
        }
        if tokens.kind(at + 1) == Kind::Scope
            && !self.program.may_name_type(name, &self.scope.namespaces)
            && !self.scope.is_unknown
        {
            return self.look_up_in_classes(name);
        }
        self.look_up(name);
        let is_launch = tokens.spelling(at + 1) == b"<<" && tokens.kind(at + 2) == Kind::Less;
        let may_be_call = is_launch || matches!(tokens.kind(at + 1), Kind::OpenParen | Kind::Less);
        if may_be_call && !self.declares_function(at) {
            (self.tell)(Fact::Called(name));
        }
        self.note_use(at);
    }

    /// Whether the word at `at` is the name of the function that is being declared.
    fn declares_function(&self, at: Position) -> bool {
        let name = self.declaration.name.as_ref();
        self.declaration.form == Form::Function && name.is_some_and(|name| name.position == at)
    }

    /// Notes if the name at `at` may be a function whose first argument takes no part in deduction.
    fn note_use(&mut self, at: Position) {
        let tokens = self.tokens;
        let is_plain = match (tokens.kind(at + 1), tokens.kind(at + 2)) {
            (Kind::OpenParen, first) => first != Kind::OpenBrace,
            (Kind::Semicolon, _) => {
                let is_path = |at: &Position| matches!(tokens.kind(*at), Kind::Word | Kind::Scope);
                (0..at)
                    .rev()
                    .find(|at| !is_path(at))
                    .is_some_and(|at| tokens.kind(at) == Kind::Using)
            }
            _ => false,
        };
        // An instance that is declared here names its types, and so keeps its template.
        let is_declared = self.declaration.name.as_ref().is_some_and(|name| name.position == at);
        if !is_plain && !is_declared && !self.program.entities_named(tokens[at].name).is_empty() {
            (self.tell)(Fact::Undeduced(tokens[at].name));
        }
    }

    /// Reads any other token, which may call an operator of its name.
    fn operator(&mut self, at: Position) {
        let (program, tokens, name) = (self.program, self.tokens, self.tokens[at].name);
        if matches!(tokens.kind(at), Kind::Less | Kind::Greater | Kind::Symbol | Kind::Keyword) {
            let rewritten = REWRITTEN.iter().find(|(operator, _)| *operator == tokens.spelling(at));
            for other in rewritten.into_iter().flat_map(|(_, others)| tokens.words.names_in(others))
            {
                self.look_up_in_namespaces(other);
            }
        }
        self.look_up_in_namespaces(name);
        if tokens.kind(at - 1) == Kind::Operator {
            let is_declared =
                self.declaration.name.as_ref().is_some_and(|name| name.position == at);
            if tokens.kind(at - 2) == Kind::Scope {
                self.name_in(program.searched_after(tokens[at - 3].name), name);
            }
            // With explicit template arguments or in braces, its operands take no part in deduction.
            let next =
                at + if tokens.kind(at) == Kind::Greater { tokens.spelling(at).len() } else { 1 };
            if !is_declared
                && (tokens.kind(next) == Kind::Less
                    || tokens.contains(next..tokens.after(next), Kind::OpenBrace)
                        && tokens.kind(next) == Kind::OpenParen)
            {
                (self.tell)(Fact::Undeduced(name));
            }
        }
    }

    fn look_up(&mut self, name: Name) {
        self.look_up_in_classes(name);
        self.look_up_in_namespaces(name);
    }

    fn look_up_in_classes(&mut self, name: Name) {
        if self.scope.inherits || self.scope.is_unknown {
            return (self.tell)(Fact::Member(name));
        }
        self.scope.classes.iter().for_each(|class| (self.tell)(Fact::MemberOf(*class, name)));
    }

    fn look_up_in_namespaces(&mut self, name: Name) {
        for id in self.program.entities_named(name) {
            if self.scope.is_unknown
                || self.scope.namespaces.contains(&self.program.entity(*id).home)
            {
                (self.tell)(Fact::Named(*id));
            }
        }
    }

    fn name_in(&mut self, homes: &[NamespaceId], name: Name) {
        self.program.entities_in(homes, name).for_each(|id| (self.tell)(Fact::Named(id)));
    }
}
