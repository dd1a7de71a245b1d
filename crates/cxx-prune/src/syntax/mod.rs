//! Divides the tokens into namespaces and declarations. The bodies of functions are not parsed.

mod declaration;
mod names;
mod namespaces;
mod parser;

use std::ops::{Index, Range};

pub(crate) use self::declaration::{
    Declaration, DeclarationId, Form, NameSort, QualifiedName, Template,
};
pub(crate) use self::names::read_name;
pub(crate) use self::namespaces::{NamespaceId, Namespaces};
use crate::decline::Decline;
use crate::tokens::{Origin, Position, Tokens};
use crate::words::{Kind, Name};

/// Each scope is one call deeper on the stack.
const DEEPEST_SCOPE: usize = 100;

/// A text with its declarations.
pub(crate) struct Syntax<'t> {
    pub(crate) tokens: Tokens<'t>,
    pub(crate) namespaces: Namespaces,
    /// The names of the namespaces that the user's code opens. They may clash with a library's names.
    pub(crate) users_namespaces: Vec<Name>,
    declarations: Vec<Declaration>,
}

/// Where a declaration stands.
#[derive(Clone, Copy)]
struct Place {
    namespace: NamespaceId,
    class: Option<DeclarationId>,
    class_name: Option<Name>,
    is_templated: bool,
    has_c_linkage: bool,
    depth: usize,
}

impl Index<DeclarationId> for Syntax<'_> {
    type Output = Declaration;

    fn index(&self, id: DeclarationId) -> &Declaration {
        &self.declarations[id.0 as usize]
    }
}

impl<'t> Syntax<'t> {
    pub(crate) fn parse(tokens: Tokens<'t>) -> Result<Self, Decline> {
        let (namespaces, users_namespaces, declarations) =
            (Namespaces::new(), Vec::new(), Vec::new());
        let mut syntax = Self { tokens, namespaces, users_namespaces, declarations };
        let global = Place {
            namespace: NamespaceId::GLOBAL,
            class: None,
            class_name: None,
            is_templated: false,
            has_c_linkage: false,
            depth: 0,
        };
        syntax.read_scope(syntax.tokens.all(), global)?;
        Ok(syntax)
    }

    /// All declarations in the order of the text.
    pub(crate) fn declarations(&self) -> impl Iterator<Item = (DeclarationId, &Declaration)> {
        (0..).map(DeclarationId).zip(&self.declarations)
    }

    pub(crate) fn count(&self) -> usize {
        self.declarations.len()
    }

    pub(crate) fn ids(&self) -> impl DoubleEndedIterator<Item = DeclarationId> + use<> {
        (0..self.declarations.len() as u32).map(DeclarationId)
    }

    /// Ends the doubt about a [`Form::FunctionOrVariable`].
    pub(crate) fn settle_as_function(&mut self, id: DeclarationId) {
        self.declarations[id.index()].form = Form::Function;
    }

    /// Whether a function's type may come from its body or from its arguments.
    pub(crate) fn deduces(&self, function: &Declaration) -> bool {
        self.tokens.contains(function.head(), Kind::Auto)
    }

    /// The braces of a function's body, which follow its initialisers of members. A `try` block has none.
    pub(crate) fn statements(&self, function: &Declaration) -> Option<Range<Position>> {
        let body =
            function.function_body().filter(|body| self.tokens.kind(body.start) != Kind::Try)?;
        Some(self.tokens[body.end - 1].partner as Position..body.end)
    }

    /// The positions of the names of a function's parameters, where those are plain to see.
    pub(crate) fn parameter_names(&self, function: &Declaration) -> Vec<Position> {
        let tokens = &self.tokens;
        let open = function.parameters.filter(|_| function.form == Form::Function);
        let list = open.and_then(|open| tokens.items(open + 1..tokens.after(open) - 1));
        let name_of = |parameter: Range<Position>| {
            let default =
                tokens.outermost(parameter.clone()).find(|at| tokens.kind(*at) == Kind::Assign);
            let last = default.unwrap_or(parameter.end) - 1;
            let before = tokens.kind(last - 1);
            let follows_type =
                before.points() || tokens.ends_type(last - 1) || before == Kind::Greater;
            (tokens.kind(last) == Kind::Word && follows_type).then_some(last)
        };
        list.into_iter().flatten().filter_map(name_of).collect()
    }

    /// The positions of the names of an enum's enumerators, if those can be told from their values.
    pub(crate) fn enumerators(&self, declaration: &Declaration) -> Vec<Position> {
        let braces = declaration.body.clone().filter(|_| declaration.form == Form::Enum);
        let items = braces.and_then(|braces| self.tokens.items(braces.start + 1..braces.end - 1));
        // In `size = size` the second word means something else.
        let items =
            items.into_iter().flatten().filter(|item| !self.tokens.repeats_first(item.clone()));
        items.map(|item| item.start).collect()
    }

    /// The `name` in `typedef struct { ... } name;`.
    pub(crate) fn alias_after_body(&self, declaration: &Declaration) -> Option<Name> {
        let is_type = matches!(declaration.form, Form::Class | Form::Enum)
            && declaration.specifiers.is_typedef;
        let at = declaration.body.as_ref().filter(|_| is_type)?.end;
        let is_alone =
            self.tokens.kind(at) == Kind::Word && self.tokens.kind(at + 1) == Kind::Semicolon;
        is_alone.then(|| self.tokens[at].name)
    }

    /// A declaration, and then the classes around it from the inside out.
    pub(crate) fn with_classes(&self, id: DeclarationId) -> impl Iterator<Item = DeclarationId> {
        std::iter::successors(Some(id), |id| self[*id].class)
    }

    /// The innermost declaration that has the token at `at`.
    pub(crate) fn innermost_at(&self, at: Position) -> Option<DeclarationId> {
        let begun = self.declarations.partition_point(|declaration| declaration.tokens.start <= at);
        let last = DeclarationId(begun.checked_sub(1)? as u32);
        self.with_classes(last).find(|id| self[*id].tokens.contains(&at))
    }

    /// The members of a class, with those of the classes in it.
    pub(crate) fn members(&self, class: DeclarationId) -> impl Iterator<Item = DeclarationId> {
        let (later, end) = (class.0 + 1..self.declarations.len() as u32, self[class].tokens.end);
        later.map(DeclarationId).take_while(move |id| self[*id].tokens.start < end)
    }

    /// The namespaces that the using-directive may mean whose keyword `namespace` is at `at`.
    pub(crate) fn nominated_at(&self, at: Position, visible: &[NamespaceId]) -> Vec<NamespaceId> {
        match read_name(&self.tokens, at + 1) {
            Some((name, _)) if name.qualifiers.is_empty() => {
                self.namespaces.named_in(name.last, visible)
            }
            Some((name, _)) => self.namespaces.named(name.last).collect(),
            None => Vec::new(),
        }
    }

    fn read_scope(&mut self, range: Range<Position>, place: Place) -> Result<(), Decline> {
        if place.depth > DEEPEST_SCOPE {
            return Err(Decline::TooDeep);
        }
        let (mut at, inner) = (range.start, Place { depth: place.depth + 1, ..place });
        while at < range.end {
            at = match [0, 1, 2].map(|ahead| self.tokens.kind(at + ahead)) {
                [Kind::Semicolon, ..] => at + 1,
                [Kind::Access, Kind::Colon, _] => at + 2,
                [Kind::Extern, Kind::String, Kind::OpenBrace] => {
                    let has_c_linkage = parser::is_c_linkage(&self.tokens, at + 1);
                    self.read_braces(at + 2, Place { has_c_linkage, ..inner })?
                }
                _ => match self.open_namespace(at, place.namespace) {
                    Some((namespace, open)) => {
                        self.read_braces(open, Place { namespace, ..inner })?
                    }
                    None => self.read_declaration(at..range.end, inner)?,
                },
            };
        }
        Ok(())
    }

    fn read_braces(&mut self, open: Position, place: Place) -> Result<Position, Decline> {
        let end = self.tokens.after(open);
        self.read_scope(open + 1..end - 1, place).map(|()| end)
    }

    /// The namespace whose definition begins at `start`, if one does, and the position of its `{`.
    fn open_namespace(
        &mut self,
        start: Position,
        mut namespace: NamespaceId,
    ) -> Option<(NamespaceId, Position)> {
        let tokens = &self.tokens;
        let mut is_inline = tokens.kind(start) == Kind::Inline;
        let mut at = start + usize::from(is_inline);
        if tokens.kind(at) != Kind::Namespace {
            return None;
        }
        let mut path = Vec::new();
        loop {
            at = tokens.after_attributes(at + 1);
            match tokens.kind(at) {
                Kind::Word => path.push((tokens[at].name, std::mem::take(&mut is_inline))),
                Kind::Inline => is_inline = true,
                Kind::Scope => {}
                Kind::OpenBrace => break,
                _ => return None,
            }
        }
        if path.is_empty() {
            path.push((Name::default(), true));
        }
        for (name, is_inline) in path {
            namespace = self.namespaces.open(namespace, name, is_inline);
            self.users_namespaces.extend((tokens[at].origin == Origin::User).then_some(name));
        }
        Some((namespace, at))
    }

    /// Reads the first declaration in `range`, and returns where it ends.
    fn read_declaration(
        &mut self,
        range: Range<Position>,
        place: Place,
    ) -> Result<Position, Decline> {
        let declaration = parser::parse(&self.tokens, range, place);
        let (id, tokens) =
            (DeclarationId(self.declarations.len() as u32), declaration.tokens.clone());
        let members = declaration.body.clone().filter(|_| declaration.form == Form::Class);
        let inside = Place {
            class: Some(id),
            class_name: declaration.identifier(),
            is_templated: declaration.is_templated,
            has_c_linkage: false,
            ..place
        };
        self.note_templates(&declaration);
        self.declarations.push(declaration);
        match members {
            Some(braces) => drop(self.read_braces(braces.start, inside)?),
            None => self.note_namespace_keywords(tokens.clone(), place.namespace),
        }
        Ok(tokens.end)
    }

    /// Notes the names that a declaration may give to templates.
    fn note_templates(&mut self, declaration: &Declaration) {
        let names = match (&declaration.name, declaration.form) {
            (Some(name), _) if declaration.template != Template::None => {
                name.position..name.position + 1
            }
            (_, Form::Unsure) => declaration.tokens.clone(),
            _ => return,
        };
        for token in &self.tokens.list[names] {
            self.tokens.may_be_template[token.name.index()] = true;
        }
    }

    /// Notes the aliases of namespaces in a declaration, and the using-directive that it may be.
    fn note_namespace_keywords(&mut self, range: Range<Position>, within: NamespaceId) {
        let tokens = &self.tokens;
        for at in range.clone().filter(|at| tokens.kind(*at) == Kind::Namespace) {
            if tokens.kind(at + 2) == Kind::Assign
                && let Some((target, _)) = read_name(tokens, at + 3)
            {
                self.namespaces.add_alias(tokens[at + 1].name, target.last);
            } else if tokens.outermost(range.clone()).any(|outer| outer == at) {
                let nominated = self.nominated_at(at, &self.namespaces.visible_from(within));
                self.namespaces.add_directive(within, nominated);
            }
        }
    }
}
