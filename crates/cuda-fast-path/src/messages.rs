//! What a split compile prints, and which headers it lists, from the log of its phases.

use std::collections::BTreeMap;

use cubuild_engine::ListedHeader;
use nvcc_phases::{Phases, Tool};

use crate::pipeline::{PhaseLog, PhaseResult};

/// Each message once, for a build whose output is cubuild's own.
pub(crate) fn without_repeats(phases: &Phases, entries: &[PhaseResult]) -> String {
    let outputs = entries.iter().map(|entry| entry.printed.as_str());
    nvcc_phases::merge_diagnostics([phases.warnings.as_str()].into_iter().chain(outputs))
}

/// The phases as nvcc would have run them: one after another, until one fails.
///
/// If it `lists_headers`, it first preprocesses for each architecture, and then for the host.
pub(crate) fn in_nvccs_order(log: &PhaseLog, lists_headers: bool) -> Vec<&PhaseResult> {
    let mut by_number: BTreeMap<usize, &PhaseResult> =
        log.entries.iter().map(|entry| (entry.number, entry)).collect();
    for (number, leader) in &log.served {
        by_number.extend(by_number.get(leader).map(|entry| (*number, *entry)));
    }
    let mut entries: Vec<&PhaseResult> = by_number.into_values().collect();
    if lists_headers {
        entries.sort_by_key(|entry| {
            (entry.tool != Tool::Preprocess, entry.tool == Tool::Preprocess && entry.arch.is_none())
        });
    }
    let failed = entries.iter().position(|entry| entry.code != 0);
    entries.truncate(failed.map_or(entries.len(), |place| place + 1));
    entries
}

/// The source, and the headers that those phases have read, if they have all listed them.
pub(crate) fn headers(source: &str, entries: &[&PhaseResult]) -> Option<Vec<ListedHeader>> {
    let mut headers = vec![ListedHeader { path: source.to_owned(), is_system: false }];
    let mut seen = rustc_hash::FxHashSet::default();
    for entry in entries.iter().filter(|entry| entry.tool == Tool::Preprocess) {
        headers.extend(
            entry
                .headers
                .as_ref()?
                .iter()
                .filter(|header| seen.insert((&header.path, header.is_system)))
                .cloned(),
        );
    }
    Some(headers)
}
