//! A TOML document in which every key and value knows its place.

use std::ops::Range;

use cuda_model::FilePath;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A file by its index, and bytes in it.
pub(super) type Place = (usize, Range<usize>);

/// One manifest file.
#[derive(Debug)]
pub(super) struct File {
    /// Its path, relative to the project's root.
    pub(super) path: FilePath,
    pub(super) text: String,
    pub(super) tree: Node,
}

#[derive(Debug)]
pub(super) struct Node {
    pub(super) place: Place,
    pub(super) value: Value,
}

#[derive(Debug)]
pub(super) enum Value {
    Text(String),
    /// As it is written, since `8.0` and `12.10` are no floating-point numbers to their authors.
    Number(String),
    Bool(bool),
    List(Vec<Node>),
    Table(Vec<(Node, Node)>),
}

/// A table, followed by those of its `when` blocks whose conditions hold.
pub(super) struct Blocks<'a>(pub(super) Vec<&'a Node>);

impl<'a> Blocks<'a> {
    /// The value of `key` in each block that has it. Lists add up in this way.
    pub(super) fn all(&self, key: &'static str) -> impl Iterator<Item = &'a Node> {
        self.0.iter().filter_map(move |block| block.get(key))
    }

    /// The items of all those values.
    pub(super) fn items(&self, key: &'static str) -> impl Iterator<Item = &'a Node> {
        self.all(key).flat_map(Node::items)
    }

    /// The value that counts for a key that is no list.
    pub(super) fn last(&self, key: &'static str) -> Option<&'a Node> {
        self.all(key).last()
    }
}

/// The document, and the errors of its syntax. If it has any, it is empty.
pub(super) fn parse(text: &str, file: usize) -> (Node, Vec<(Place, String)>) {
    let mut messages = Vec::new();
    let (document, errors) = DeTable::parse_recoverable(text);
    let mut lines = std::collections::BTreeSet::new();
    for error in &errors {
        let span = error.span().unwrap_or(0..0);
        let start =
            text.get(..span.start).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
        let line = text[start..].lines().next().unwrap_or_default();
        let hint = if line.contains(['“', '”', '‘', '’']) {
            "; write straight quotes, not typographic ones"
        } else if line.contains('\u{a0}') {
            "; the line has a no-break space, where a plain one is needed"
        } else if line.starts_with("```") {
            "; remove the lines of backticks, which belong to Markdown"
        } else if line.contains('\\') {
            "; in a path, write `/` for `\\`, or put it in single quotes"
        } else {
            ""
        };
        // What follows the first error of a line is only the parser's confusion.
        if lines.insert(start) {
            messages.push(((file, span), format!("{}{hint}", error.message())));
        }
    }
    let entries =
        if errors.is_empty() { table(document.get_ref(), text, file) } else { Vec::new() };
    (Node { place: (file, 0..0), value: Value::Table(entries) }, messages)
}

fn table(table: &DeTable<'_>, text: &str, file: usize) -> Vec<(Node, Node)> {
    let key = |key: &Spanned<std::borrow::Cow<'_, str>>| Node {
        place: (file, key.span()),
        value: Value::Text(key.get_ref().to_string()),
    };
    let mut entries: Vec<_> =
        table.iter().map(|(name, value)| (key(name), node(value, text, file))).collect();
    entries.sort_by_key(|(key, _)| key.place.1.start);
    entries
}

fn node(spanned: &Spanned<DeValue<'_>>, text: &str, file: usize) -> Node {
    let value = match spanned.get_ref() {
        DeValue::String(string) => Value::Text(string.to_string()),
        DeValue::Boolean(on) => Value::Bool(*on),
        DeValue::Array(items) => {
            Value::List(items.iter().map(|item| node(item, text, file)).collect())
        }
        DeValue::Table(entries) => Value::Table(table(entries, text, file)),
        _ => Value::Number(text[spanned.span()].replace('_', "")),
    };
    Node { place: (file, spanned.span()), value }
}

impl File {
    /// The directory to which its paths are relative.
    pub(super) fn dir(&self) -> FilePath {
        FilePath::new(self.path.as_str().rsplit_once('/').map_or(".", |(dir, _)| dir))
    }
}

impl Node {
    /// A string or a number as text.
    pub(super) fn scalar(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) | Value::Number(text) => Some(text),
            _ => None,
        }
    }

    /// The key of this table that has this name.
    pub(super) fn key(&self, name: &str) -> Option<&Node> {
        self.entries().iter().map(|(key, _)| key).find(|key| key.name() == name)
    }

    /// The text of a key.
    pub(super) fn name(&self) -> &str {
        self.scalar().unwrap_or_default()
    }

    /// The items of a list. Any other value counts as a list of one.
    pub(super) fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn entries(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Table(entries) => entries,
            _ => &[],
        }
    }

    pub(super) fn get(&self, name: &str) -> Option<&Node> {
        self.entries().iter().find(|(key, _)| key.name() == name).map(|(_, value)| value)
    }

    /// The items under the key `name`. There are none if the key is missing.
    pub(super) fn items_of(&self, name: &str) -> &[Node] {
        self.get(name).map_or(&[], Node::items)
    }

    /// The entries of the table under the key `name`. There are none if the key is missing.
    pub(super) fn entries_of(&self, name: &str) -> &[(Node, Node)] {
        self.get(name).map_or(&[], Node::entries)
    }

    /// The first key or value in this one that is `wanted`.
    pub(super) fn find(&self, wanted: &dyn Fn(&Node) -> bool) -> Option<&Node> {
        let inner = match &self.value {
            Value::List(items) => items.iter().find_map(|item| item.find(wanted)),
            Value::Table(entries) => entries
                .iter()
                .find_map(|(key, value)| value.find(wanted).or_else(|| key.find(wanted))),
            _ => None,
        };
        inner.or_else(|| wanted(self).then_some(self))
    }
}
