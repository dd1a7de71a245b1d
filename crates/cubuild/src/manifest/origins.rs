//! Where the values of a project stand in its manifest, so that the planner's problems get a caret.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cuda_model::{PlanError, Problem};

use super::diagnostics::{self, Diagnostic};
use super::tree::{File, Node, Place};
use crate::error::Error;

/// The manifests of a project and of its dependencies, and what their evaluation has noted of places.
#[derive(Debug, Default)]
pub(crate) struct Origins {
    pub(super) files: Vec<Arc<File>>,
    /// Each value that has been read, as the project has it, with its place.
    pub(super) values: Vec<(Place, String)>,
    /// Each target, command and check, enabled or not, with the place of its table's name.
    pub(super) owners: BTreeMap<String, Place>,
    /// The faults of dependencies' targets and commands. They count only if that one is needed.
    pub(super) dormant: BTreeMap<String, Vec<Diagnostic>>,
}

/// Where in the manifest's tables a key or a value stands.
#[derive(Debug, Clone)]
struct Setting<'a> {
    /// The name of the target, command or check.
    owner: Option<&'a Place>,
    /// The innermost key, as `runtime`, or as `files.runtime` within a `files` entry.
    key: String,
}

/// The keys and the values of a manifest, by what a problem says of them.
#[derive(Default)]
struct Index<'a> {
    /// The place of each key, by its owner.
    keys: HashMap<Option<&'a Place>, HashMap<String, &'a Place>>,
    settings: HashMap<&'a Place, Setting<'a>>,
    places: HashMap<&'a str, Vec<&'a Place>>,
}

impl Origins {
    /// Whether a manifest has such a target or command, enabled or not.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.owners.contains_key(name)
    }

    /// Reports the faults that were put aside for those targets and commands which are needed.
    pub(crate) fn check_needed(&self, is_needed: impl Fn(&str) -> bool) -> Result<(), Error> {
        let needed = self.dormant.iter().filter(|(name, _)| is_needed(name));
        let faults: Vec<Diagnostic> = needed.flat_map(|(_, faults)| faults).cloned().collect();
        if faults.is_empty() { Ok(()) } else { Err(self.report(faults)) }
    }

    /// The planner's problems, each pointed at its place in the manifest.
    pub(crate) fn locate(&self, error: &PlanError) -> Error {
        let mut index = Index::default();
        for (kind, table) in self.files.iter().flat_map(|file| file.tree.entries()) {
            match kind.name() {
                "target" | "command" | "check" | "dependency" => index.add_named(table, true),
                "profile" => index.add_named(table, false),
                _ => index.add(table, None, ""),
            }
        }
        for (place, value) in &self.values {
            index.places.entry(value).or_default().push(place);
        }
        let diagnostic = |problem: &Problem| {
            let owner = problem.target.as_ref().and_then(|name| self.owners.get(name));
            // A target that was added in Rust has no place to tell its name.
            let message =
                if owner.is_some() { problem.message.clone() } else { problem.to_string() };
            Diagnostic { place: index.place_of(problem, owner).cloned(), message }
        };
        self.report(error.problems().iter().map(diagnostic).collect())
    }

    pub(super) fn report(&self, diagnostics: Vec<Diagnostic>) -> Error {
        diagnostics::report(diagnostics, &self.files).into()
    }
}

impl<'a> Index<'a> {
    fn add_named(&mut self, tables: &'a Node, are_owners: bool) {
        for (name, table) in tables.entries() {
            let owner = are_owners.then_some(&name.place);
            let setting = Setting { owner, key: "name".to_owned() };
            self.add_key(&setting, &name.place);
            self.settings.insert(&name.place, setting);
            self.places.entry(name.name()).or_default().push(&name.place);
            self.add(table, owner, "");
        }
    }

    fn add(&mut self, table: &'a Node, owner: Option<&'a Place>, prefix: &str) {
        for (key, value) in table.entries() {
            if key.name() == "target" {
                self.add_named(value, true);
                continue;
            }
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
        let keys = self.keys.entry(setting.owner).or_default();
        keys.entry(setting.key.clone()).or_insert(place);
    }

    /// The value at fault if it is written somewhere, else its key, else the name of its target.
    fn place_of(&self, problem: &Problem, owner: Option<&'a Place>) -> Option<&'a Place> {
        let key = problem.key.as_deref();
        let written = problem.value.as_deref().and_then(|value| self.places.get(value));
        let candidates = written.into_iter().flatten().filter_map(|place| {
            let setting = self.settings.get(place)?;
            let innermost = setting.key.trim_start_matches("files.");
            key.map_or(innermost != "name", |key| key == innermost).then_some((setting, *place))
        });
        let of_value = candidates.min_by_key(|(setting, _)| setting.owner != owner);
        let of_key = |owner: Option<&'a Place>, key: &str| self.keys.get(&owner)?.get(key).copied();
        let names_something = key.is_some() || problem.value.is_some();
        (of_value.map(|(_, place)| place))
            .or_else(|| of_key(owner, key?))
            .or_else(|| of_key(Some(owner?), "name").filter(|_| names_something))
    }
}
