//! The state of one evaluation of a manifest. Every fault is collected on the way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cuda_model::{Environment, FilePath, Layout};
use cuda_toolchain::Found;

use super::diagnostics::Diagnostic;
use super::document::Manifest;
use super::option_value::OptionValue;
use super::tree::{Node, Place};
use crate::watched::Watched;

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
}

pub(super) struct Evaluator<'a> {
    pub(super) manifest: &'a Manifest,
    pub(super) context: &'a Context<'a>,
    pub(super) options: BTreeMap<&'a str, OptionValue>,
    pub(super) targets: BTreeMap<&'a str, &'a Node>,
    pub(super) commands: BTreeMap<&'a str, &'a Node>,
    /// The outputs of all commands.
    pub(super) generated: BTreeSet<FilePath>,
    /// The command that is being read, whose directory `${out-dir}` is.
    pub(super) command: Option<&'a str>,
    /// The targets whose files the table being read has named so far, with those files.
    pub(super) mentioned: Vec<(String, FilePath)>,
    /// The targets whose output names are being worked out.
    pub(super) naming: Vec<&'a str>,

    /// Each value that has been read, as the project has it, with its place.
    pub(super) values: Vec<(Place, String)>,
    pub(super) watched: Watched,
    pub(super) diagnostics: Vec<Diagnostic>,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(manifest: &'a Manifest, context: &'a Context<'a>) -> Self {
        let (
            options,
            targets,
            commands,
            generated,
            command,
            mentioned,
            naming,
            values,
            diagnostics,
        ) = Default::default();
        let watched = manifest.watched.clone();
        Self {
            manifest,
            context,
            options,
            targets,
            commands,
            generated,
            command,
            mentioned,
            naming,
            values,
            watched,
            diagnostics,
        }
    }

    pub(super) fn error(&mut self, node: &Node, message: impl ToString) {
        self.diagnostics.push(Diagnostic::at(node, message));
    }

    /// The value, or `None` with the fault on record.
    pub(super) fn check<T>(&mut self, node: &Node, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|why| self.error(node, why)).ok()
    }
}
