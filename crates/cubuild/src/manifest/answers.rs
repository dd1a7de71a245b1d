//! What one evaluation of a manifest has learned for the next.

use std::collections::BTreeMap;

use cuda_model::{Check, Command};

use super::option_requests::OptionRequests;

/// What earlier evaluations have asked for.
#[derive(Debug, Default)]
pub(crate) struct Answers {
    pub(crate) checks: BTreeMap<CheckKey, bool>,
    /// Each command with `folder` that has been run, as one that has those files.
    pub(crate) folders: BTreeMap<String, Command>,
    /// The values that manifests give to the options of their dependencies.
    pub(crate) requests: OptionRequests,
}

/// A check, with the options that its manifest was given, since its question may use them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CheckKey {
    pub(super) name: String,
    pub(super) set: Vec<(String, String)>,
}

/// A check whose answer an evaluation lacks.
#[derive(Debug)]
pub(crate) struct Unanswered {
    pub(crate) key: CheckKey,
    pub(crate) check: Check,
}
