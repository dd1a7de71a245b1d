//! Reads one declaration: where it ends, what it declares, and where its body is.
//!
//! The parser does not know which words are types. Where the grammar alone leaves a doubt, or the
//! tokens do not follow it, the declaration is [`Form::Unsure`].

use std::ops::Range;

use super::Place;
use super::declaration::{Declaration, Form, NameSort, QualifiedName, Specifiers, Template};
use super::names::read_name;
use crate::tokens::{Origin, Position, Tokens};
use crate::words::Kind;

/// A declaration as far as it has been read. Each method gives `None` where it is unsure.
struct Parser<'a, 't> {
    tokens: &'a Tokens<'t>,
    place: Place,
    at: Position,
    found: Declaration,
    /// The last token of the declaration's type, once that has been read.
    end_of_type: Option<Kind>,
}

/// The first declaration in `range`.
pub(super) fn parse(tokens: &Tokens<'_>, range: Range<Position>, place: Place) -> Declaration {
    let blank = Declaration {
        form: Form::Unsure,
        tokens: range.clone(),
        origin: Origin::User,
        namespace: place.namespace,
        class: place.class,
        name: None,
        specifiers: Specifiers { has_c_linkage: place.has_c_linkage, ..Specifiers::default() },
        template: Template::None,
        template_parameters: Vec::new(),
        is_templated: place.is_templated,
        type_name: None,
        parameters: None,
        body: None,
    };
    let mut parser =
        Parser { tokens, place, at: range.start, found: blank.clone(), end_of_type: None };
    let (mut found, end) = match parser.declaration() {
        Some(form) if parser.at <= range.end => (Declaration { form, ..parser.found }, parser.at),
        _ => (blank, end_of_unsure(tokens, range.clone())),
    };
    found.tokens.end = end;
    found.origin = (range.start..end).map(|at| tokens[at].origin).max().unwrap_or(Origin::User);
    found
}

/// Whether the string at `at`, which follows `extern`, is `"C"`.
pub(super) fn is_c_linkage(tokens: &Tokens<'_>, at: Position) -> bool {
    tokens.text[tokens[at].offset as usize..].starts_with(b"\"C\"")
}

/// The first position after the start of `range` at which a declaration surely begins.
fn end_of_unsure(tokens: &Tokens<'_>, range: Range<Position>) -> Position {
    let begins_declaration = |at: &Position| {
        matches!(
            [at - 1, *at, at + 1].map(|at| tokens.kind(at)),
            [Kind::Semicolon, ..]
                | [
                    Kind::CloseBrace,
                    Kind::Template | Kind::Namespace | Kind::Using | Kind::Access,
                    _
                ]
                | [Kind::CloseBrace, Kind::Inline, Kind::Namespace]
                | [Kind::CloseBrace, Kind::Extern, Kind::String]
        )
    };
    tokens.outermost(range.clone()).skip(1).find(begins_declaration).unwrap_or(range.end)
}

impl Parser<'_, '_> {
    fn kind(&self) -> Kind {
        self.tokens.kind(self.at)
    }

    fn next_kind(&self) -> Kind {
        self.tokens.kind(self.at + 1)
    }

    /// Steps over the next token, or over its whole bracket, if it is of this kind.
    fn skip(&mut self, kind: Kind) -> bool {
        let is_there = self.kind() == kind;
        if is_there {
            self.at = self.tokens.after(self.at);
        }
        is_there
    }

    fn skip_attributes(&mut self) {
        self.at = self.tokens.after_attributes(self.at);
    }

    /// Steps to the next `;`, and over it.
    fn skip_to_end(&mut self) -> Option<()> {
        while !self.skip(Kind::Semicolon) {
            if self.kind().closes() || self.kind() == Kind::End {
                return None;
            }
            self.at = self.tokens.after(self.at);
        }
        Some(())
    }

    fn name(&mut self) -> Option<QualifiedName> {
        let (name, end) = read_name(self.tokens, self.at)?;
        self.at = end;
        Some(name)
    }

    fn declaration(&mut self) -> Option<Form> {
        self.template_heads()?;
        match self.kind() {
            Kind::StaticAssert | Kind::Asm | Kind::Namespace => {
                self.skip_to_end().map(|()| Form::Fixed)
            }
            Kind::Using => self.using(),
            Kind::Concept => {
                self.at += 1;
                (self.found.name, self.found.specifiers.is_constexpr) = (Some(self.name()?), true);
                self.skip_to_end().map(|()| Form::Variable)
            }
            _ => self.specifiers_and_declarator(),
        }
    }

    fn template_heads(&mut self) -> Option<()> {
        loop {
            match (self.kind(), self.next_kind()) {
                (Kind::Specifier, _) => self.at += 1,
                (Kind::Extern, Kind::String) => {
                    self.found.specifiers.has_c_linkage = is_c_linkage(self.tokens, self.at + 1);
                    self.found.specifiers.is_extern = true;
                    self.at += 2;
                }
                (Kind::Extern, Kind::Template) => {
                    (self.found.template, self.at) = (Template::ExternInstantiation, self.at + 2);
                }
                (Kind::Template, Kind::Less) => self.template_parameters()?,
                (Kind::Template, _) => {
                    (self.found.template, self.at) = (Template::Instantiation, self.at + 1);
                }
                (Kind::Requires, _) => self.requires_clause()?,
                _ => return Some(()),
            }
        }
    }

    fn template_parameters(&mut self) -> Option<()> {
        let (tokens, open) = (self.tokens, self.at + 1);
        self.at = tokens.after_angles(open)?;
        let parameters = tokens.items(open + 1..self.at - 1)?;
        self.found.is_templated |= !parameters.is_empty();
        self.found.template = match parameters.is_empty() {
            true => Template::Specialization,
            false => Template::Generic,
        };
        for parameter in parameters {
            let default =
                tokens.outermost(parameter.clone()).find(|at| tokens.kind(*at) == Kind::Assign);
            let last = default.unwrap_or(parameter.end) - 1;
            let has_type = last > parameter.start
                && !matches!(tokens.kind(last - 1), Kind::Scope | Kind::Qualifier | Kind::Enum);
            if tokens.kind(last) == Kind::Word && has_type {
                self.found.template_parameters.push(last);
            }
        }
        Some(())
    }

    fn requires_clause(&mut self) -> Option<()> {
        self.at += 1;
        loop {
            if self.skip(Kind::Requires) {
                self.skip(Kind::OpenParen);
                self.skip(Kind::OpenBrace).then_some(())?;
            } else if !self.skip(Kind::OpenParen) && !self.skip(Kind::Literal) {
                // A built-in trait has its arguments in parentheses.
                self.name()?;
                self.skip(Kind::OpenParen);
            }
            if !self.skip(Kind::And) && !self.skip(Kind::Or) {
                return Some(());
            }
        }
    }

    fn using(&mut self) -> Option<Form> {
        self.at += 1;
        self.skip(Kind::Typename);
        let Some(name) = self.name() else { return self.skip_to_end().map(|()| Form::Fixed) };
        self.skip_attributes();
        let form = match self.kind() {
            Kind::Assign => Form::Alias,
            Kind::Semicolon => Form::Using,
            _ => Form::Fixed,
        };
        self.found.name = (form != Form::Fixed).then_some(name);
        self.skip_to_end().map(|()| form)
    }

    fn specifiers_and_declarator(&mut self) -> Option<Form> {
        loop {
            self.skip_attributes();
            let (kind, next, specifiers) =
                (self.kind(), self.next_kind(), &mut self.found.specifiers);
            match kind {
                Kind::Static => specifiers.is_static = true,
                Kind::Inline => specifiers.is_inline = true,
                Kind::Constexpr => specifiers.is_constexpr = true,
                Kind::Extern => specifiers.is_extern = true,
                Kind::Friend => specifiers.is_friend = true,
                Kind::Typedef => specifiers.is_typedef = true,
                Kind::Virtual => specifiers.is_virtual = true,
                Kind::Qualifier | Kind::Specifier | Kind::Typename => {}
                Kind::Explicit => self.at += usize::from(next == Kind::OpenParen),
                Kind::BuiltInType | Kind::Void | Kind::Auto => self.end_of_type = Some(kind),
                _ if kind.points() => self.end_of_type = Some(kind),
                Kind::TypeOf => {
                    (self.end_of_type, self.at) =
                        (Some(Kind::Word), self.tokens.after(self.at + 1));
                    if self.kind() == Kind::Scope {
                        self.name()?;
                    }
                    continue;
                }
                Kind::ClassKey | Kind::Enum => match self.class_or_enum()? {
                    Some(form) => return Some(form),
                    None => continue,
                },
                Kind::OpenParen if self.end_of_type.is_some() => {
                    return self.declarator_in_parentheses();
                }
                // This is `friend T;` or a bit-field without a name.
                Kind::Semicolon | Kind::Colon => return self.skip_to_end().map(|()| Form::Fixed),
                _ => match self.type_or_declared_name()? {
                    Some(name) => return self.after_declared_name(name),
                    None => continue,
                },
            }
            self.at = self.tokens.after(self.at);
        }
    }

    /// Reads a name, and returns it unless it is part of the type.
    fn type_or_declared_name(&mut self) -> Option<Option<QualifiedName>> {
        let (start, mut name) = (self.at, self.name()?);
        if self.skip(Kind::Scope) {
            // It is the class of a pointer to a member.
            return Some(None);
        }
        if self.end_of_type.is_some() || name.sort != NameSort::Identifier {
            return Some(Some(name));
        }
        let open = self.tokens.after_attributes(self.at);
        let class = name.qualifiers.last().copied().or(self.place.class_name);
        let is_guide = || self.tokens.kind(self.tokens.after(open)) == Kind::Arrow;
        let is_pointer = self.tokens.kind(open + 1).points();
        if self.tokens.kind(open) == Kind::OpenParen
            && !is_pointer
            && (class == Some(name.last) || is_guide())
        {
            name.sort = NameSort::Constructor;
            return Some(Some(name));
        }
        (self.end_of_type, self.found.type_name) = (Some(Kind::Word), Some(start));
        Some(None)
    }

    /// Reads from `class` or `enum` on. It gives a form, unless that was only the type of a declaration.
    fn class_or_enum(&mut self) -> Option<Option<Form>> {
        let form = if self.kind() == Kind::Enum { Form::Enum } else { Form::Class };
        self.at += 1;
        self.found.specifiers.is_scoped = self.skip(Kind::ClassKey);
        self.skip_attributes();
        let (name_start, is_named) = (self.at, matches!(self.kind(), Kind::Word | Kind::Scope));
        let name = if is_named { Some(self.name()?) } else { None };
        if matches!(self.next_kind(), Kind::Colon | Kind::OpenBrace)
            && matches!(self.tokens.spelling(self.at), b"final" | b"__final")
        {
            self.at += 1;
        }
        self.found.specifiers.has_bases = self.skip(Kind::Colon);
        while self.found.specifiers.has_bases
            && !matches!(self.kind(), Kind::OpenBrace | Kind::Semicolon)
        {
            self.step_in_type()?;
        }
        let start = self.at;
        if self.skip(Kind::OpenBrace) {
            self.found.body = Some(start..self.at);
            self.skip_attributes();
        } else if self.kind() != Kind::Semicolon {
            (self.end_of_type, self.found.type_name) = (Some(Kind::Word), Some(name_start));
            return Some(None);
        }
        (self.found.name, self.found.specifiers.has_declarators) =
            (name, self.kind() != Kind::Semicolon);
        self.skip_to_end().map(|()| Some(form))
    }

    /// Steps over one token of a type, or over its template arguments.
    fn step_in_type(&mut self) -> Option<()> {
        self.at = match self.kind() {
            Kind::Less => self.tokens.after_angles(self.at)?,
            kind if kind.closes() || matches!(kind, Kind::Greater | Kind::End) => return None,
            _ => self.tokens.after(self.at),
        };
        Some(())
    }

    /// Reads `(name)(parameters)`, a pointer such as `(*name)(parameters)`, or `(&name(parameters))[2]`.
    fn declarator_in_parentheses(&mut self) -> Option<Form> {
        let (tokens, open, end) = (self.tokens, self.at, self.tokens.after(self.at));
        self.at = end;
        if let Some((name, after)) = read_name(tokens, open + 1)
            && after == end - 1
            && self.kind() == Kind::OpenParen
        {
            return self.after_declared_name(name);
        }
        let inside = tokens.outermost(open + 1..end - 1);
        let pointer = inside.map(|at| tokens.kind(at)).filter(|kind| kind.points()).last();
        (pointer.is_some() || self.found.specifiers.is_typedef).then_some(())?;
        self.skip(Kind::OpenParen);
        self.end_of_type = pointer.or(self.end_of_type);
        let last = tokens[end - 2];
        let parameters = (last.kind == Kind::CloseParen).then_some(last.partner as Position);
        let name = parameters.unwrap_or(end - 1) - 1;
        (tokens.kind(name) == Kind::Word && tokens.kind(name - 1) != Kind::Scope).then_some(())?;
        self.found.name = Some(read_name(tokens, name)?.0);
        if parameters.is_none() {
            return self.variable();
        }
        // It is a function that returns such a pointer.
        while self.skip(Kind::OpenBracket) {}
        self.found.parameters = parameters;
        self.after_parameters(true)
    }

    fn after_declared_name(&mut self, name: QualifiedName) -> Option<Form> {
        self.found.name = Some(name);
        self.skip_attributes();
        match self.kind() {
            Kind::OpenParen if !self.found.specifiers.is_typedef => self.function(),
            Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace | Kind::Assign => self.variable(),
            Kind::Semicolon | Kind::Comma | Kind::Colon | Kind::Asm => self.variable(),
            _ => None,
        }
    }

    fn variable(&mut self) -> Option<Form> {
        let (tokens, start) = (self.tokens, self.at);
        self.skip_to_end()?;
        let rest = start..self.at - 1;
        let has_comma = tokens.outermost(rest.clone()).any(|at| tokens.kind(at) == Kind::Comma);
        if has_comma && tokens.items(rest.clone()).is_none_or(|declarators| declarators.len() > 1) {
            self.found.name = None;
            return Some(Form::Fixed);
        }
        let initializes =
            |at: &Position| matches!(tokens.kind(*at), Kind::Assign | Kind::OpenBrace);
        self.found.body =
            tokens.outermost(rest.clone()).find(initializes).map(|start| start..rest.end);
        self.found.specifiers.is_scalar =
            matches!(self.end_of_type, Some(Kind::BuiltInType | Kind::Star));
        Some(if self.found.specifiers.is_typedef { Form::Alias } else { Form::Variable })
    }

    fn function(&mut self) -> Option<Form> {
        let open = self.at;
        (self.found.parameters, self.at) = (Some(open), self.tokens.after(open));
        let is_surely_function = self.place.class.is_some()
            || self.end_of_type.is_none_or(|kind| kind == Kind::Void)
            || self.found.identifier().is_none()
            || has_parameter(self.tokens, open);
        self.after_parameters(is_surely_function)
    }

    fn after_parameters(&mut self, mut is_surely_function: bool) -> Option<Form> {
        loop {
            self.skip_attributes();
            match self.kind() {
                Kind::Semicolon => {
                    self.at += 1;
                    return Some(if is_surely_function {
                        Form::Function
                    } else {
                        Form::FunctionOrVariable
                    });
                }
                Kind::OpenBrace | Kind::Colon | Kind::Try => return self.function_body(),
                Kind::Comma => {
                    (self.found.name, self.found.parameters) = (None, None);
                    return self.skip_to_end().map(|()| Form::Fixed);
                }
                Kind::Qualifier | Kind::Ampersand | Kind::And => self.at += 1,
                Kind::Noexcept | Kind::Asm => {
                    self.at += 1;
                    self.skip(Kind::OpenParen);
                }
                Kind::Word if matches!(self.tokens.spelling(self.at), b"override" | b"final") => {
                    (self.found.specifiers.is_virtual, self.at) = (true, self.at + 1);
                }
                Kind::Requires => self.requires_clause()?,
                Kind::Arrow => {
                    use Kind::{Assign, Comma, OpenBrace, Requires, Semicolon, Try};
                    while !matches!(
                        self.kind(),
                        Assign | Comma | OpenBrace | Requires | Semicolon | Try
                    ) {
                        self.step_in_type()?;
                    }
                }
                Kind::Assign => {
                    self.found.specifiers.is_defaulted =
                        self.tokens.spelling(self.at + 1) == b"default";
                    self.at += 2;
                }
                _ => return None,
            }
            is_surely_function = true;
        }
    }

    fn function_body(&mut self) -> Option<Form> {
        let start = self.at;
        self.skip(Kind::Try);
        while self.skip(Kind::Colon) || self.skip(Kind::Comma) {
            if self.skip(Kind::TypeOf) {
                self.skip(Kind::OpenParen);
            } else {
                self.name()?;
            }
            (self.skip(Kind::OpenParen) || self.skip(Kind::OpenBrace)).then_some(())?;
            self.skip(Kind::Ellipsis);
        }
        self.skip(Kind::OpenBrace).then_some(())?;
        while self.skip(Kind::Catch) {
            (self.skip(Kind::OpenParen) && self.skip(Kind::OpenBrace)).then_some(())?;
        }
        self.found.body = Some(start..self.at);
        Some(Form::Function)
    }
}

/// Whether the parentheses at `open` hold something that cannot be an expression.
fn has_parameter(tokens: &Tokens<'_>, open: Position) -> bool {
    let later = tokens.items(open + 1..tokens.after(open) - 1).into_iter().flatten();
    later.map(|item| item.start).chain([open + 1]).any(|start| begins_parameter(tokens, start))
}

fn begins_parameter(tokens: &Tokens<'_>, start: Position) -> bool {
    let after_type = match tokens.kind(start) {
        Kind::CloseParen | Kind::Qualifier | Kind::ClassKey | Kind::Enum | Kind::Ellipsis => {
            return true;
        }
        Kind::BuiltInType | Kind::Void | Kind::Auto => {
            let is_pointer =
                tokens.kind(start + 2).points() && tokens.kind(start + 3) == Kind::CloseParen;
            return is_pointer
                || !matches!(tokens.kind(start + 1), Kind::OpenParen | Kind::OpenBrace);
        }
        _ => match read_name(tokens, start + usize::from(tokens.kind(start) == Kind::Typename)) {
            // A word with an underscore may be an operator of GCC's, such as `__real__`.
            Some((name, _)) if tokens.words.spelling(name.last).ends_with(b"__") => return false,
            Some((_, end)) => end,
            None => return false,
        },
    };
    match (tokens.kind(after_type), tokens.kind(after_type + 1)) {
        (Kind::Word | Kind::Qualifier, _) => true,
        (Kind::Comma | Kind::CloseParen, _) => tokens.kind(start) == Kind::Typename,
        (first, Kind::Comma | Kind::CloseParen | Kind::Qualifier | Kind::Ellipsis) => {
            first.points()
        }
        _ => false,
    }
}
