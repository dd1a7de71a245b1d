//! The results of steps in the cache.
//!
//! A step's key leads to a list of candidates. Each has the footprint that its result rests on, and
//! the first whose footprint holds here is a hit. Footprints and results are entries of their own,
//! so that equal ones are stored once.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher};

use super::workplace::Workplace;
use crate::cache::Cache;
use crate::footprint::{Fact, Footprint, Group};
use crate::key::Keys;
use crate::roots::{Root, RootSet};
use crate::step::{Outcome, Step, Summary};
use crate::task::Storage;

/// The candidates that are kept under one key, as for branches with other headers, or other toolkits.
const MOST_CANDIDATES: usize = 24;

#[derive(Clone, Copy, PartialEq)]
struct Candidate {
    /// The roots whose places the result depends on, and the digest of those places.
    ties: RootSet,
    places: Digest,
    footprint: Digest,
    result: Digest,
}

cubuild_os::stored!(Candidate { ties, places, footprint, result });

/// What a result's entry holds before the files: the diagnostics, the summaries and the note.
type Heading = (String, Vec<Summary>, Vec<u8>);

/// Writes the step's outputs from the cache and returns its outcome, or tells why it cannot.
pub(super) fn restore(place: &Workplace<'_>, step: &Step<'_>) -> Result<Outcome, String> {
    let unknown = || "the cache has no result for this source and command".to_owned();
    let cache = place.machine.options.cache.as_ref().ok_or_else(unknown)?;
    let mut cause = None;
    for candidate in candidates(cache, key_of(place, step).0) {
        if candidate.places != places(place, candidate.ties) {
            cause
                .get_or_insert_with(|| "its result names the paths of another checkout".to_owned());
            continue;
        }
        let Some(mut groups) = decoded::<Vec<Group>>(cache, candidate.footprint) else { continue };
        groups.iter_mut().for_each(|group| group.relocate(|path| place.roots.restore(path)));
        if let Some(difference) =
            groups.iter().find_map(|group| place.machine.world().difference(group))
        {
            cause.get_or_insert_with(|| difference.reason(place.cwd(), true).to_string());
        } else if let Some(outcome) = write_result(place, step, cache, candidate.result) {
            return Ok(Outcome {
                footprint: Arc::new(Footprint { groups, ..Footprint::default() }),
                ..outcome
            });
        }
    }
    Err(cause.unwrap_or_else(unknown))
}

fn write_result(
    place: &Workplace<'_>,
    step: &Step<'_>,
    cache: &Cache,
    result: Digest,
) -> Option<Outcome> {
    let parts = cache.get(result)?;
    let paths: Vec<&String> =
        step.outputs.iter().map(|output| &output.path).chain(&step.cached_beside).collect();
    let (heading, files) = parts.split_first().filter(|(_, files)| files.len() == paths.len())?;
    let (printed, summaries, note): Heading = borsh::from_slice(heading).ok()?;
    for (path, bytes) in paths.into_iter().zip(files) {
        place.create_parent(path).and_then(|()| place.write(path, bytes)).ok()?;
    }
    Some(Outcome { printed: place.roots.restore(&printed), summaries, note, ..Outcome::default() })
}

/// Stores a result, unless its footprint may be incomplete. A cache that fails only costs time.
pub(super) fn store(place: &Workplace<'_>, storage: &Storage<'_>) -> Option<()> {
    let Storage { step, outcome, .. } = storage;
    let cache = place.machine.options.cache.as_ref()?;
    if !outcome.succeeded() || outcome.footprint.why_not_cached().is_some() {
        return None;
    }
    let (key, in_key) = key_of(place, step);
    let ties = storage.ties | in_key | ties_of_inputs(place, &outcome.footprint)?;

    let heading: Heading =
        (place.roots.hide_text(&outcome.printed), outcome.summaries.clone(), outcome.note.clone());
    let mut parts = vec![borsh::to_vec(&heading).ok()?];
    for output in &step.outputs {
        let bytes = std::fs::read(place.path(&output.path)).ok();
        parts.push(bytes.or(output.optional.then(Vec::new))?);
    }
    for path in &step.cached_beside {
        parts.push(place.read(path).ok()?);
    }
    let result =
        Hasher::default().add("result").all(parts.iter().map(|part| Digest::of(part))).finish();
    cache.put(result, &parts);

    let mut groups = outcome.footprint.groups.clone();
    groups
        .iter_mut()
        .for_each(|group| group.relocate(|path| place.roots.hide_path(path).into_owned()));
    let footprint = cache.put_by_contents(&borsh::to_vec(&groups).ok()?);

    let new = Candidate { ties, places: places(place, ties), footprint, result };
    let mut all = if storage.replaces { Vec::new() } else { candidates(cache, key) };
    all.retain(|old| Candidate { result, ..*old } != new);
    all.insert(0, new);
    all.truncate(MOST_CANDIDATES);
    cache.put(key, &[borsh::to_vec(&all).ok()?]);
    Some(())
}

/// The roots that the files which a step read tie its result to. There is no answer if one has changed.
///
/// A file that spells a root's path, as in an `#include`, means that very directory in any checkout.
/// A generated file may put its own path into the program, and no flag makes that relative.
fn ties_of_inputs(place: &Workplace<'_>, footprint: &Footprint) -> Option<RootSet> {
    let (machine, mut ties) = (place.machine, RootSet::default());
    for (path, digest) in footprint.files_read() {
        ties |= machine.scans.mentions(&path, digest, &machine.roots)?;
        if machine.files.is_output(&path) && !machine.scans.has_only_directives(&path, digest)? {
            ties |= RootSet::of(&[Root::Build]);
        }
    }
    for (_, fact) in footprint.groups.iter().flat_map(|group| &group.facts) {
        if let Fact::Link { target: Some(target) } = fact {
            ties |= machine.roots.mentioned_in(target.as_bytes());
        }
    }
    Some(ties)
}

/// The step's key in the cache, and the roots whose paths are part of it.
fn key_of(place: &Workplace<'_>, step: &Step<'_>) -> (Digest, RootSet) {
    let mut keys = Keys::new(&place.roots, place.cwd(), &place.machine.options.env);
    (keys.of(step).digest(), keys.mentioned)
}

fn places(place: &Workplace<'_>, ties: RootSet) -> Digest {
    Digest::of_parts(place.roots.places(ties))
}

fn candidates(cache: &Cache, key: Digest) -> Vec<Candidate> {
    decoded(cache, key).unwrap_or_default()
}

fn decoded<T: borsh::BorshDeserialize>(cache: &Cache, key: Digest) -> Option<T> {
    borsh::from_slice(cache.get(key)?.first()?).ok()
}
