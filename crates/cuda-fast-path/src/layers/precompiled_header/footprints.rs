//! The footprint of a precompiled header's making, which lies in a file beside it.

use std::sync::Arc;

use cubuild_engine::{Footprint, Group, Workplace};
use cubuild_os::Digest;
use rustc_hash::FxHashMap;

pub(super) fn keep(
    place: &Workplace<'_>,
    header: &str,
    footprint: &Footprint,
) -> Result<(), String> {
    let bytes = borsh::to_vec(&footprint.groups).map_err(|error| error.to_string())?;
    place.write(&format!("{header}.footprint"), &bytes).map_err(|error| error.to_string())
}

/// The footprint of a header, if it still holds.
pub(super) fn recall(place: &Workplace<'_>, header: &str) -> Result<Arc<Footprint>, String> {
    let bytes = place.read(&format!("{header}.footprint")).map_err(|error| error.to_string())?;
    let groups: Vec<Group> = borsh::from_slice(&bytes).map_err(|error| error.to_string())?;
    match place.changed_file(&groups) {
        Some(path) => Err(format!("{path} has changed since it was precompiled")),
        None => Ok(Arc::new(Footprint { groups, ..Footprint::default() })),
    }
}

/// A file that `rest` has read, and whose text `head` has read in other files only.
///
/// GCC would take the two for the same `#pragma once` file.
pub(super) fn twin(head: &Footprint, rest: &Footprint) -> Option<String> {
    let mut in_head: FxHashMap<Digest, Vec<String>> = FxHashMap::default();
    head.files_read().for_each(|(path, digest)| in_head.entry(digest).or_default().push(path));
    let real = |path: &String| std::fs::canonicalize(path).ok();
    let is_same = |one: &String, other: &String| {
        one == other || real(one).is_some_and(|one| Some(one) == real(other))
    };
    let is_twin = |(path, digest): &(String, Digest)| {
        in_head.get(digest).is_some_and(|paths| !paths.iter().any(|other| is_same(path, other)))
    };
    rest.files_read().find(is_twin).map(|(path, _)| path)
}
