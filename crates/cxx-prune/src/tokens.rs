//! Preprocessed text as tokens with matched brackets, and the directives between them.

use std::ops::{Index, Range};

use crate::words::{Kind, Name, Words};

/// The place of a token among all.
pub(crate) type Position = usize;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Token {
    pub(crate) kind: Kind,
    pub(crate) name: Name,
    pub(crate) origin: Origin,
    /// Whether its file is one of the C++ standard library's.
    pub(crate) is_standard: bool,
    /// Its offset in the text.
    pub(crate) offset: u32,
    /// For a bracket, the position of its partner.
    pub(crate) partner: u32,
}

/// Whose code a file holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A library's. Its declarations may be left out.
    Library,
    /// The compiler's own, to which generated code may refer. It stays, with all that it includes.
    Compiler,
    /// The user's. It stays, and so does all that it can reach.
    User,
}

/// A line that begins with `#`.
#[derive(Debug, Clone)]
pub(crate) struct Directive {
    /// Its bytes in the text, without the newline.
    pub(crate) bytes: Range<usize>,
    /// The position of the token that follows it.
    pub(crate) before: Position,
    pub(crate) reach: Reach,
}

/// What a directive acts on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// All that follows, whatever stands beside it. A line marker is one of these.
    Rest,
    /// The next declaration or statement alone, with which it stays or goes.
    Next,
    /// That is not known, so the declaration around it or after it stays.
    Unknown,
}

/// The tokens of a text. The first and the last few are [`Kind::End`], so that looking around is safe.
pub(crate) struct Tokens<'t> {
    pub(crate) text: &'t [u8],
    pub(crate) words: Words<'t>,
    pub(crate) list: Vec<Token>,
    pub(crate) directives: Vec<Directive>,
    /// The identifiers in pragmas, which may name anything.
    pub(crate) named_by_pragmas: Vec<Name>,
    /// For each name, whether the declarations that have been parsed so far may make it a template's.
    pub(crate) may_be_template: Vec<bool>,
}

/// The templates that a compiler knows without a declaration.
const BUILT_IN_TEMPLATES: [&[u8]; 3] =
    [b"__builtin_common_type", b"__make_integer_seq", b"__type_pack_element"];

/// How many tokens of [`Kind::End`] stand at each end.
pub(crate) const MARGIN: usize = 4;

impl Index<Position> for Tokens<'_> {
    type Output = Token;

    fn index(&self, at: Position) -> &Token {
        &self.list[at]
    }
}

impl<'t> Tokens<'t> {
    /// The positions of the real tokens.
    pub(crate) fn all(&self) -> Range<Position> {
        MARGIN..self.list.len() - MARGIN
    }

    pub(crate) fn kind(&self, at: Position) -> Kind {
        self.list[at].kind
    }

    pub(crate) fn spelling(&self, at: Position) -> &'t [u8] {
        self.words.spelling(self.list[at].name)
    }

    /// Whether a token after the first in `range` is spelled as that is.
    pub(crate) fn repeats_first(&self, range: Range<Position>) -> bool {
        range.clone().skip(1).any(|at| self[at].name == self[range.start].name)
    }

    /// The position after a token, or after its partner if it opens a bracket.
    pub(crate) fn after(&self, at: Position) -> Position {
        let token = self.list[at];
        if token.kind.opens() { token.partner as usize + 1 } else { at + 1 }
    }

    /// The positions in `range` that are not inside a bracket which opens there.
    pub(crate) fn outermost(&self, range: Range<Position>) -> impl Iterator<Item = Position> {
        std::iter::successors(Some(range.start), |at| {
            (*at < self.all().end).then(|| self.after(*at))
        })
        .take_while(move |at| *at < range.end)
    }

    pub(crate) fn contains(&self, range: Range<Position>, kind: Kind) -> bool {
        self.list[range].iter().any(|token| token.kind == kind)
    }

    /// The position of the token before the qualified name that ends before `end`.
    pub(crate) fn before_name(&self, end: Position) -> Option<Position> {
        (0..end).rfind(|at| !matches!(self.kind(*at), Kind::Word | Kind::Scope))
    }

    /// The position after the attribute that begins at `at`, if one does.
    pub(crate) fn after_attribute(&self, at: Position) -> Option<Position> {
        match (self.kind(at), self.kind(at + 1)) {
            (Kind::Attribute, Kind::OpenParen) => Some(self.after(at + 1)),
            (Kind::OpenBracket, Kind::OpenBracket) => Some(self.after(at)),
            _ => None,
        }
    }

    /// The first position from `at` on that is not in an attribute.
    pub(crate) fn after_attributes(&self, mut at: Position) -> Position {
        while let Some(next) = self.after_attribute(at) {
            at = next;
        }
        at
    }

    /// The position after the `>` that closes the `<` at `open`.
    ///
    /// A comparison such as `N < 3` in there is taken for a list too, if some template is called `N`. Then
    /// the end of the declaration comes before the last `>`, and there is no answer.
    pub(crate) fn after_angles(&self, open: Position) -> Option<Position> {
        let (mut at, mut depth) = (open + 1, 1);
        while depth > 0 {
            match self.kind(at) {
                Kind::Less if self.may_take_arguments(at - 1) => depth += 1,
                Kind::Greater => depth -= 1,
                Kind::OpenBrace if !self.continues_expression(self.after(at)) => return None,
                kind if kind.closes() || matches!(kind, Kind::Semicolon | Kind::End) => {
                    return None;
                }
                _ => {}
            }
            at = self.after(at);
        }
        Some(at)
    }

    /// The items between the commas of a list, whose own brackets or angles are not in `range`.
    pub(crate) fn items(&self, range: Range<Position>) -> Option<Vec<Range<Position>>> {
        let (mut items, mut start, mut at) = (Vec::new(), range.start, range.start);
        while at < range.end {
            match self.kind(at) {
                Kind::Less if self.may_take_arguments(at - 1) => at = self.after_angles(at)?,
                Kind::Comma => {
                    items.push(start..at);
                    (start, at) = (at + 1, at + 1);
                }
                _ => at = self.after(at),
            }
        }
        items.extend((start < range.end).then_some(start..range.end));
        (at == range.end).then_some(items)
    }

    /// Whether a `<` after this token may begin a template's arguments or parameters.
    pub(crate) fn may_take_arguments(&self, at: Position) -> bool {
        match self.kind(at) {
            Kind::Word => {
                self.may_be_template[self[at].name.index()]
                    || self.kind(at - 1) == Kind::Template
                    || BUILT_IN_TEMPLATES.contains(&self.spelling(at))
            }
            kind => kind == Kind::Template || self.spelling(at).ends_with(b"_cast"),
        }
    }

    /// Whether a word after this token can only be a name that is declared there.
    pub(crate) fn ends_type(&self, at: Position) -> bool {
        match self.kind(at) {
            Kind::BuiltInType | Kind::Auto | Kind::Void => true,
            // A word with underscores at its end may be an operator of GCC's, such as `__real__`.
            Kind::Word => !matches!(
                self.spelling(at),
                [.., b'_', b'_'] | b"__real" | b"__imag" | b"__alignof"
            ),
            kind if kind.points() => matches!(self.kind(at - 1), Kind::Auto),
            _ => false,
        }
    }

    /// Whether this token, after a `}`, shows that the braces were no function's body.
    fn continues_expression(&self, at: Position) -> bool {
        use Kind::{And, Comma, Dot, Ellipsis, Greater, OpenParen, Or, Symbol};
        matches!(self.kind(at), And | Comma | Dot | Ellipsis | Greater | OpenParen | Or | Symbol)
    }
}
