//! Where the values of a project stand in its manifest, so that the planner's problems get a caret.

use std::collections::HashMap;
use std::sync::Arc;

use cuda_model::{PlanError, Problem};

use super::diagnostics::Diagnostic;
use super::document::Manifest;
use super::tree::{Node, Place};
use crate::error::Error;

/// A manifest, and the place of each value that its evaluation has read.
#[derive(Debug, Clone)]
pub(crate) struct Origins {
    manifest: Manifest,
    values: Arc<[(Place, String)]>,
}

/// Where in the manifest's tables a key or a value stands.
#[derive(Debug, Clone)]
struct Setting<'a> {
    /// The target or command.
    owner: Option<&'a str>,
    /// The innermost key, as `runtime`, or as `files.runtime` within a `files` entry.
    key: String,
}

/// The keys and the values of a manifest, by what a problem says of them.
#[derive(Default)]
struct Index<'a> {
    /// The place of each key, by its owner, which is empty outside targets and commands.
    keys: HashMap<&'a str, HashMap<String, &'a Place>>,
    settings: HashMap<&'a Place, Setting<'a>>,
    places: HashMap<&'a str, Vec<&'a Place>>,
}

impl Origins {
    pub(super) fn new(manifest: Manifest, values: Vec<(Place, String)>) -> Self {
        Self { manifest, values: values.into() }
    }

    /// Whether the manifest has such a target, enabled or not.
    pub(crate) fn has_target(&self, name: &str) -> bool {
        let mut tables = self.manifest.files.iter().filter_map(|file| file.tree.get("target"));
        tables.any(|targets| targets.get(name).is_some())
    }

    /// The planner's problems, each pointed at its place in the manifest.
    pub(crate) fn locate(&self, error: &PlanError) -> Error {
        let mut index = Index::default();
        for (kind, table) in self.manifest.files.iter().flat_map(|file| file.tree.entries()) {
            if !["target", "command", "profile"].contains(&kind.name()) {
                index.add(table, None, "");
                continue;
            }
            for (name, table) in table.entries() {
                let owner = (kind.name() != "profile").then(|| name.name());
                let setting = Setting { owner, key: "name".to_owned() };
                index.add_key(&setting, &name.place);
                index.settings.insert(&name.place, setting);
                index.places.entry(name.name()).or_default().push(&name.place);
                index.add(table, owner, "");
            }
        }
        for (place, value) in self.values.iter() {
            index.places.entry(value).or_default().push(place);
        }
        let diagnostic = |problem: &Problem| Diagnostic {
            place: index.place_of(problem).cloned(),
            message: problem.message.clone(),
        };
        self.manifest.report(error.problems().iter().map(diagnostic).collect())
    }
}

impl<'a> Index<'a> {
    fn add(&mut self, table: &'a Node, owner: Option<&'a str>, prefix: &str) {
        for (key, value) in table.entries() {
            let setting = Setting { owner, key: format!("{prefix}{}", key.name()) };
            self.add_key(&setting, &key.place);
            for node in value.items().iter().chain([value]) {
                self.settings.insert(&node.place, setting.clone());
            }
            let prefix = if key.name() == "files" { "files." } else { prefix };
            value.items().iter().for_each(|item| self.add(item, owner, prefix));
        }
    }

    fn add_key(&mut self, setting: &Setting<'a>, place: &'a Place) {
        let keys = self.keys.entry(setting.owner.unwrap_or_default()).or_default();
        keys.entry(setting.key.clone()).or_insert(place);
    }

    /// The value at fault if it is written somewhere, else its key, else the name of its target.
    fn place_of(&self, problem: &Problem) -> Option<&'a Place> {
        let (owner, key) = (problem.target.as_deref(), problem.key.as_deref());
        let written = problem.value.as_deref().and_then(|value| self.places.get(value));
        let candidates = written.into_iter().flatten().filter_map(|place| {
            let setting = self.settings.get(place)?;
            let innermost = setting.key.trim_start_matches("files.");
            key.map_or(innermost != "name", |key| key == innermost).then_some((setting, *place))
        });
        let of_value = candidates.min_by_key(|(setting, _)| setting.owner != owner);
        let of_key = |owner: Option<&str>, key: &str| {
            self.keys.get(owner.unwrap_or_default())?.get(key).copied()
        };
        let names_something = key.is_some() || problem.value.is_some();
        (of_value.map(|(_, place)| place))
            .or_else(|| of_key(owner, key?))
            .or_else(|| of_key(Some(owner?), "name").filter(|_| names_something))
    }
}
