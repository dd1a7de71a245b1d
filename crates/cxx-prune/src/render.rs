//! Writes a text without what goes. Each token that stays keeps its line and its column.

use std::borrow::Cow;
use std::ops::Range;

use crate::reach::Fate;
use crate::syntax::{Declaration, NameSort, Syntax};
use crate::tokens::{Directive, Position, Reach, Tokens};

/// The statements of a function that is never to run.
pub(crate) const HOLLOW: &[u8] = b"{for(;;);}";

/// Copies a text, with other text in the place of some of its tokens.
pub(crate) struct Writer<'a, 't> {
    tokens: &'a Tokens<'t>,
    text: Vec<u8>,
    /// The offset in the old text up to which it has been copied or blanked.
    done: usize,
    /// The directives from there on.
    directives: &'a [Directive],
}

pub(crate) struct Rendered {
    pub(crate) text: Vec<u8>,
    /// How many tokens it has lost.
    pub(crate) lost: usize,
    /// Where the statements that stay only for running are in it.
    pub(crate) host_bodies: Vec<Range<usize>>,
}

pub(crate) fn render(syntax: &Syntax<'_>, fates: &[Fate]) -> Rendered {
    let tokens = &syntax.tokens;
    let mut writer = Writer::new(tokens);
    let (mut lost, mut next, mut host_bodies) = (0, 0, Vec::new());
    for ((_, declaration), fate) in syntax.declarations().zip(fates) {
        let (range, replacement) = match (fate, declaration.function_body()) {
            (Fate::Goes, _) => (declaration.tokens.clone(), Cow::from(&b""[..])),
            (Fate::Placeholder, _) => {
                (declaration.tokens.clone(), placeholder(tokens, declaration).into())
            }
            (Fate::LosesBody, Some(body)) => (body, b";".into()),
            (Fate::Hollow, Some(body)) => {
                (tokens[body.end - 1].partner as Position..body.end, HOLLOW.into())
            }
            (Fate::StaysForRunning, Some(body)) if body.start >= next => {
                let close = tokens[body.end - 1];
                let ends = [tokens[close.partner as Position].offset, close.offset + 1];
                let [start, end] = ends.map(|old| writer.text.len() + old as usize - writer.done);
                host_bodies.push(start..end);
                continue;
            }
            _ => continue,
        };
        // The members of a class that has gone are gone already.
        if range.start >= next {
            writer.replace(range.clone(), &replacement);
            (lost, next) = (lost + range.len(), range.end);
        }
    }
    Rendered { text: writer.finish(), lost, host_bodies }
}

/// A function with the name of this one. Its second template parameter cannot be deduced.
fn placeholder(tokens: &Tokens<'_>, function: &Declaration) -> Vec<u8> {
    let name = function.name.as_ref().map_or(&b""[..], |name| tokens.spelling(name.position));
    let is_operator = function.has_name_of_sort(NameSort::Operator);
    let is_unary = !is_operator || matches!(name, b"!" | b"~" | b"++" | b"--" | b"co_await");
    let (keyword, parameters) =
        (if is_operator { "operator " } else { "" }, if is_unary { "_T&" } else { "_T&,_T&" });
    [
        b"extern\"C++\" template<class _T,int>void ",
        keyword.as_bytes(),
        name,
        b"(",
        parameters.as_bytes(),
        b");",
    ]
    .concat()
}

impl<'a, 't> Writer<'a, 't> {
    pub(crate) fn new(tokens: &'a Tokens<'t>) -> Self {
        let text = Vec::with_capacity(tokens.text.len() / 2);
        Self { tokens, text, done: 0, directives: &tokens.directives }
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.copy_up_to(self.tokens.text.len());
        self.text
    }

    /// Adds `new` at this offset of the old text.
    pub(crate) fn insert(&mut self, offset: usize, new: &[u8]) {
        self.copy_up_to(offset);
        self.text.extend_from_slice(new);
    }

    /// Puts `replacement` in the place of some tokens, the last of which is a `;` or a `}`.
    pub(crate) fn replace(&mut self, range: Range<Position>, replacement: &[u8]) {
        let old = self.tokens.text;
        let (start, end) = (
            self.tokens[range.start].offset as usize,
            self.tokens[range.end - 1].offset as usize + 1,
        );
        let first = self.directives.partition_point(|directive| directive.before < range.start);
        let last = self.directives.partition_point(|directive| directive.before < range.end);
        let (before, inside) = self.directives[first..last].split_at(
            self.directives[first..last]
                .partition_point(|directive| directive.before == range.start),
        );
        self.directives = &self.directives[last..];
        for pragma in before.iter().filter(|directive| directive.reach == Reach::Next) {
            self.copy_up_to(pragma.bytes.start);
            self.done = pragma.bytes.end;
        }
        self.copy_up_to(start);
        self.text.extend_from_slice(replacement);
        for directive in inside.iter().filter(|directive| directive.reach != Reach::Next) {
            self.blank_up_to(directive.bytes.start);
            self.copy_up_to(directive.bytes.end);
        }
        self.blank_up_to(end);
        if old.get(end).is_some_and(|next| *next != b'\n') {
            let line = memchr::memrchr(b'\n', &old[start..end]).map(|newline| start + newline + 1);
            let width = end - line.unwrap_or(start + replacement.len()).min(end);
            self.text.resize(self.text.len() + width, b' ');
        }
    }

    fn copy_up_to(&mut self, end: usize) {
        self.text.extend_from_slice(&self.tokens.text[self.done..end]);
        self.done = end;
    }

    /// Keeps only the ends of lines.
    fn blank_up_to(&mut self, end: usize) {
        let lines = memchr::memchr_iter(b'\n', &self.tokens.text[self.done..end]).count();
        self.text.resize(self.text.len() + lines, b'\n');
        self.done = end;
    }
}
