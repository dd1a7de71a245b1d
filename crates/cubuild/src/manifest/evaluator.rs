//! The state of one evaluation of one manifest. Every fault is collected on the way.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use cuda_model::internal::{near_miss, qualified};
use cuda_model::{Environment, FilePath, Layout};
use cuda_toolchain::Found;

use super::answers::Answers;
use super::assembly::Assembly;
use super::diagnostics::Diagnostic;
use super::document::Manifest;
use super::option_value::OptionValue;
use super::tree::Node;
use crate::dependency_trees::Trees;
use crate::packages::{Cmake, Searches};

/// What conditions and variables are evaluated against.
pub(crate) struct Context<'a> {
    pub(crate) profile: &'a str,
    /// The options that the user has set, with their values.
    pub(crate) set: &'a [(String, String)],
    pub(crate) env: &'a Environment,
    pub(crate) layout: &'a Layout,
    /// The directory that holds the profiles, which globs pass over.
    pub(crate) top: &'a Path,
    /// Without a toolchain, the conditions about one do not hold.
    pub(crate) found: Option<&'a Found>,
    pub(crate) answers: &'a Answers,
    pub(crate) trees: &'a RefCell<Trees>,
    pub(crate) searches: &'a RefCell<Searches>,
    pub(crate) cmake: Cmake<'a>,
    pub(crate) reach: Reach,
}

/// Which dependencies an evaluation goes into.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// None. Whatever uses one is left out.
    Alone,
    /// Those whose conditions hold.
    Used,
    /// Every source tree, whatever its condition, so that it is fetched. No target is read.
    Declared,
}

/// Whose manifest is evaluated.
pub(super) struct Owner {
    /// The dependency's name in the whole project. The main manifest has none.
    pub(super) name: Option<String>,
    /// Of the profiles that this manifest knows, the one that is nearest to the build's.
    pub(super) profile: String,
    pub(super) set: Vec<(String, String)>,
}

/// A target that a manifest has, enabled or not.
pub(super) struct Declared<'a> {
    /// Its name in the whole project.
    pub(super) name: String,
    pub(super) key: &'a Node,
    pub(super) table: &'a Node,
    pub(super) group: Option<String>,
    pub(super) within: Within<'a>,
}

/// What the table that is being read stands for.
#[derive(Clone, Default)]
pub(super) struct Within<'a> {
    /// The tree that it describes.
    pub(super) tree: Option<DescribedTree<'a>>,
    /// The file of `each` for which it is read.
    pub(super) each: Option<FilePath>,
}

#[derive(Clone)]
pub(super) struct DescribedTree<'a> {
    /// The name of its table in this manifest.
    pub(super) alias: &'a str,
    pub(super) dir: FilePath,
}

/// What has come of one `[dependency.NAME]`.
#[derive(Debug, Clone)]
pub(super) enum Link {
    /// It has this name in the whole project.
    Present(String),
    /// It is not there, for this reason.
    Absent(String),
    /// It waits for a check, or its fault has been reported.
    Unknown,
}

pub(super) struct Evaluator<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) context: &'a Context<'a>,
    pub(super) owner: Owner,
    /// A dependency's evaluator has it for as long as it runs.
    pub(super) assembly: Assembly,

    pub(super) options: BTreeMap<&'a str, OptionValue>,
    /// The options whose defaults come from checks, and whether those have answered.
    pub(super) options_from_checks: BTreeMap<&'a str, bool>,
    pub(super) dependencies: BTreeMap<&'a str, Link>,
    /// The targets by the names that this manifest uses for them.
    pub(super) targets: BTreeMap<String, Rc<Declared<'a>>>,
    /// Likewise, the names of the targets that each table with `each` has made.
    pub(super) groups: BTreeMap<String, Vec<String>>,
    pub(super) commands: BTreeSet<&'a str>,
    /// The checks that have been used, and have no answer.
    pub(super) wanted_checks: BTreeSet<&'a str>,
    /// How often the answer of a check has been used.
    pub(super) answers_read: usize,

    pub(super) within: Within<'a>,
    /// The command that is being read, whose directory `${out-dir}` is.
    pub(super) command: Option<&'a str>,
    /// The targets whose files the table being read has named so far, with those files.
    pub(super) mentioned: Vec<(String, FilePath)>,
    /// Whether the name of a target's output is being worked out.
    pub(super) is_naming: bool,
    /// Whether the settings for checks are being read. Those leave out all that comes after checks.
    pub(super) is_for_checks: bool,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(
        manifest: &'a Manifest,
        context: &'a Context<'a>,
        owner: Owner,
        mut assembly: Assembly,
    ) -> Self {
        assembly.watched.extend(&manifest.watched);
        Self {
            manifest,
            context,
            owner,
            assembly,
            options: BTreeMap::new(),
            options_from_checks: BTreeMap::new(),
            dependencies: BTreeMap::new(),
            targets: BTreeMap::new(),
            groups: BTreeMap::new(),
            commands: manifest.named("command").map(|(key, _)| key.name()).collect(),
            wanted_checks: BTreeSet::new(),
            answers_read: 0,
            within: Within::default(),
            command: None,
            mentioned: Vec::new(),
            is_naming: false,
            is_for_checks: false,
        }
    }

    /// The name in the whole project of one of this manifest's targets, commands or checks.
    pub(super) fn global(&self, name: &str) -> String {
        self.owner.name.as_ref().map_or_else(|| name.to_owned(), |owner| qualified(owner, name))
    }

    /// Where the relative paths in flags start, if that is not where commands run.
    pub(super) fn foreign_root(&self) -> Option<FilePath> {
        let of_manifest = || self.owner.name.as_ref().map(|_| self.manifest.files[0].dir());
        self.within.tree.as_ref().map(|tree| tree.dir.clone()).or_else(of_manifest)
    }

    pub(super) fn error(&mut self, node: &Node, message: impl ToString) {
        self.assembly.diagnostics.push(Diagnostic::at(node, message));
    }

    /// The value, or `None` with the fault on record.
    pub(super) fn check<T>(&mut self, node: &Node, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|why| self.error(node, why)).ok()
    }

    pub(super) fn note_value(&mut self, node: &Node, value: String) {
        self.assembly.origins.values.push((node.place.clone(), value));
    }

    /// Stands in for a value that a later evaluation will know.
    pub(super) fn unknown<T: Default>(&mut self) -> T {
        self.assembly.unknowns += 1;
        T::default()
    }

    /// The result of `read`, unless it has used such a value.
    pub(super) fn if_known<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let unknowns = self.assembly.unknowns;
        let result = read(self);
        (self.assembly.unknowns == unknowns).then_some(result)
    }

    /// The result of `read`, and apart from the others the faults that it has found.
    pub(super) fn with_faults<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> T,
    ) -> (T, Vec<Diagnostic>) {
        let known = self.assembly.diagnostics.len();
        let result = read(self);
        (result, self.assembly.diagnostics.split_off(known))
    }

    /// Reads a part of the target or command `name`. A dependency's faults there are put aside,
    /// since its tests and examples often need what its user does not have.
    pub(super) fn faults_of<T>(&mut self, name: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let (result, faults) = self.with_faults(read);
        if self.owner.name.is_none() {
            self.assembly.diagnostics.extend(faults);
        } else if !faults.is_empty() {
            self.assembly.origins.dormant.entry(name.to_owned()).or_default().extend(faults);
        }
        result
    }
}

/// The message for a name that no table of the kind `what` has.
pub(super) fn missing<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    format!(
        "there is no {what} `{name}`; {}",
        near_miss(name, known).unwrap_or_else(|| format!("add a `[{what}.{name}]` table"))
    )
}
