//! Single values: text, lists, booleans, paths and globs. A wrong shape has been reported already.

use std::path::Path;

use cuda_model::FilePath;
use cuda_model::internal::near_miss;

use super::evaluator::Evaluator;
use super::option_value::parse_bool;
use super::tree::{Node, Value};
use crate::globs::{Glob, is_pattern, join};

impl Evaluator<'_> {
    /// There is none if it is wrong, or rests on something that is not known yet.
    pub(super) fn text(&mut self, node: &Node) -> Option<String> {
        let written = node.scalar()?;
        let expanded = self.if_known(|this| this.expand(written, node))?;
        let text = self.check(node, expanded)?;
        self.note_value(node, text.clone());
        Some(text)
    }

    /// Like `text`, with the given words for `false` and `true`.
    pub(super) fn scalar(&mut self, node: &Node, booleans: [&str; 2]) -> Option<String> {
        match node.value {
            Value::Bool(on) => Some(booleans[usize::from(on)].to_owned()),
            _ => self.text(node),
        }
    }

    /// The value of a key that is `true` or `false`, or else `false`.
    pub(super) fn is_on(&mut self, table: &Node, key: &str) -> bool {
        table.get(key).and_then(|node| self.boolean(node)).unwrap_or(false)
    }

    /// The entries of a table like `{ NAME = VALUE }`, with a pair for each value of a list.
    pub(super) fn pairs(&mut self, table: Option<&Node>) -> Vec<(String, String)> {
        let entries = table.into_iter().flat_map(Node::entries);
        let items =
            entries.flat_map(|(key, list)| list.items().iter().map(move |item| (key, item)));
        items
            .filter_map(|(key, item)| {
                Some((key.name().to_owned(), self.scalar(item, ["false", "true"])?))
            })
            .collect()
    }

    pub(super) fn texts(&mut self, node: &Node) -> Vec<String> {
        node.items().iter().filter_map(|item| self.text(item)).collect()
    }

    /// The strings under a key of `table`. There are none if the key is missing.
    pub(super) fn texts_of(&mut self, table: &Node, key: &str) -> Vec<String> {
        table.get(key).map(|node| self.texts(node)).unwrap_or_default()
    }

    /// Stores a list as one value. Its items are tried alone first, so that the caret finds the wrong one.
    pub(super) fn joined<T: Default>(
        &mut self,
        node: &Node,
        store: fn(&mut T, &str) -> Result<(), cuda_arch::Error>,
        into: &mut T,
    ) -> Option<()> {
        let mut words = Vec::new();
        for item in node.items() {
            let text = self.text(item)?;
            self.check(item, store(&mut T::default(), &text))?;
            words.extend(
                text.split([';', ',', ' ']).filter(|word| !word.is_empty()).map(str::to_owned),
            );
        }
        let whole = words.join(";");
        self.check(node, store(into, &whole))?;
        self.note_value(node, whole);
        Some(())
    }

    /// The text of `node` as `parse` reads it. If that fails, the fault is recorded.
    pub(super) fn parsed<T, E: ToString>(
        &mut self,
        node: &Node,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Option<T> {
        let text = self.text(node)?;
        self.check(node, parse(&text))
    }

    pub(super) fn boolean(&mut self, node: &Node) -> Option<bool> {
        match &node.value {
            Value::Bool(on) => Some(*on),
            Value::Text(text) if text.contains("${") => self.parsed(node, |text| {
                parse_bool(text).ok_or(format!("`{text}` is neither true nor false"))
            }),
            _ => None,
        }
    }

    pub(super) fn choice<T: Copy>(
        &mut self,
        node: &Node,
        what: &str,
        choices: &[(&str, T)],
    ) -> Option<T> {
        let text = self.text(node)?;
        let names = || choices.iter().map(|(name, _)| *name);
        let found = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text.trim()))
            .map(|(_, value)| *value);
        let fix = || {
            near_miss(&text, names()).unwrap_or_else(|| {
                format!("expected one of {}", names().collect::<Vec<_>>().join(", "))
            })
        };
        self.check(node, found.ok_or_else(|| format!("`{text}` is no {what}; {}", fix())))
    }

    /// The directory to which the paths in `node` are relative.
    pub(super) fn dir(&self, node: &Node) -> FilePath {
        match &self.within.tree {
            Some(tree) => tree.dir.clone(),
            None => self.manifest.file_of(node).dir(),
        }
    }

    pub(super) fn path(&mut self, node: &Node) -> Option<FilePath> {
        let text = self.path_text(node)?;
        let path = self.context.layout.classify(&join(&self.dir(node), &text));
        if path.as_str() != text {
            self.note_value(node, path.to_string());
        }
        Some(path)
    }

    pub(super) fn paths(&mut self, node: &Node) -> Vec<FilePath> {
        node.items().iter().filter_map(|item| self.path(item)).collect()
    }

    fn path_text(&mut self, node: &Node) -> Option<String> {
        self.parsed(node, |text| match text.contains(char::is_control) {
            false => Ok(text.to_owned()),
            true => Err(format!(
                "`{}` has a control character, as `\\n` or `\\t` in double quotes gives; write `/` between folders",
                text.escape_debug()
            )),
        })
    }

    pub(super) fn glob(&mut self, node: &Node) -> Option<Glob> {
        let text = self.path_text(node)?;
        self.check(node, Glob::new(&self.dir(node), &text, self.context.layout))
    }

    /// The files that a list of paths and globs names. Each item must name one at least.
    pub(super) fn files(&mut self, node: &Node) -> Vec<FilePath> {
        let mut files = Vec::new();
        for item in node.items() {
            let Some((glob, path)) = self.glob(item).zip(self.path(item)) else { continue };
            let found = glob.expand(
                self.context.layout,
                self.context.top,
                &self.assembly.generated,
                &mut self.assembly.watched.dirs,
            );
            match path {
                _ if !found.is_empty() => files.extend(found),
                // The planner knows which of the targets' outputs exist.
                FilePath::Build(_) if !is_pattern(path.as_str()) => files.push(path),
                // The pattern itself shows that its user waits for that folder.
                FilePath::Build(_) if self.assembly.is_in_unfilled_folder(&path) => {
                    files.push(path)
                }
                _ => {
                    let why = self.why_missing(&path);
                    self.error(item, why);
                }
            }
        }
        files
    }

    pub(super) fn why_missing(&self, path: &FilePath) -> String {
        let absolute = self.context.layout.absolute(path);
        let absolute = Path::new(&absolute);
        if absolute.is_dir() {
            return format!("`{path}` is a folder; name its files, as in `{path}/*.cu`");
        }
        // The first component that does not exist, and what stands beside it.
        let gap = absolute.ancestors().take_while(|dir| !dir.exists()).last().unwrap_or(absolute);
        let siblings = gap.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let beside: Vec<String> =
            siblings.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let name = gap.file_name().unwrap_or_default().to_string_lossy();
        let guess =
            near_miss(&name, beside.iter().map(String::as_str)).filter(|_| !is_pattern(&name));
        let (problem, hint) = match is_pattern(path.as_str()) {
            true => (
                format!("no file matches `{path}`"),
                "`*` stays within a folder, and `**/` goes below it",
            ),
            false => (format!("`{path}` does not exist"), "paths are relative to their manifest"),
        };
        format!("{problem}; {}", guess.as_deref().unwrap_or(hint))
    }
}
