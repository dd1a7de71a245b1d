//! Which results go to the remote cache, and what one that comes from there must be like.

use std::io::Cursor;

use cubuild_os::{Digest, Hasher};
use nvcc_phases::Tool;

use super::observed::is_virtual;
use super::whole::is_whole;
use super::workplace::Workplace;
use crate::cache::{Cache, Heading, Listing, Origin, Upload};
use crate::files::{Files, lock};
use crate::footprint::{Fact, Group};
use crate::step::{Output, Role, Step};

/// Whether a step's results are worth a round trip.
///
/// Those of the preprocessor and the text that cudafe++ writes serve only one checkout, and making
/// them again takes about as long as fetching them. What is cached beside a result is source text.
pub(super) fn is_shared(step: &Step<'_>) -> bool {
    match step.role {
        _ if !step.cached_beside.is_empty() => false,
        Role::Phase(Tool::Preprocess) => false,
        Role::Phase(Tool::FrontEnd) => step.outputs.is_empty(),
        _ => true,
    }
}

/// Whether a remote result is one that `step` could have given. Later steps rely on that.
pub(super) fn fits(step: &Step<'_>, heading: &Heading, files: &[Vec<u8>]) -> bool {
    let is_sound = |(output, bytes): (&Output, &Vec<u8>)| {
        (output.optional && bytes.is_empty()) || is_whole(Cursor::new(bytes), output.format)
    };
    files.len() == step.outputs.len() + step.cached_beside.len()
        && heading.summaries.len() >= step.outputs.iter().filter(|own| own.summarized).count()
        && step.outputs.iter().zip(files).all(is_sound)
}

/// Whether checking these facts would read a file that the kernel makes up, by whatever links.
///
/// Pipes and devices are never opened. But some files below `/proc` pass for regular ones, and
/// reading them does not end.
pub(super) fn reads_virtual_file(files: &Files, groups: &[Group]) -> bool {
    groups.iter().any(|group| {
        let dir = files.dir(&group.dir);
        let mut read = group.facts.iter().filter(|(_, fact)| matches!(fact, Fact::Contents { .. }));
        read.any(|(name, _)| {
            name.contains('/') || dir.real_path(name).is_some_and(|real| is_virtual(&real))
        })
    })
}

/// Counts a result that `step` has used or made, and has it uploaded if the remote cache may lack it.
pub(super) fn share(
    place: &Workplace<'_>,
    step: &Step<'_>,
    cache: &Cache,
    listing: Listing,
    origin: Origin,
) {
    if !is_shared(step) {
        return;
    }
    let is_whole_compile = matches!(step.role, Role::Nvcc | Role::Action(_));
    if !is_whole_compile {
        lock(&place.phase_results).push(listing);
    } else if origin == Origin::Built {
        remember_phases(place, cache, listing);
    }
    let Some(remote) = cache.remote() else { return };
    // Under `--verify`, phases wait for their compile, which is stored only once it has passed.
    let phases_wait = place.machine.options.verify;
    if origin == Origin::RemoteCache {
        remote.count_hit(|stats| {
            stats.compiles += usize::from(is_whole_compile);
            stats.phases += usize::from(!is_whole_compile && !step.outputs.is_empty());
        });
    } else if remote.takes_uploads() && (is_whole_compile || !phases_wait) {
        let brings_phases = is_whole_compile && (phases_wait || origin == Origin::LocalCache);
        let phases = if brings_phases { cache.decoded(phases_key(listing)) } else { None };
        remote.upload(Upload { listing, origin, phases: phases.unwrap_or_default() });
    }
}

/// A hit for a whole compile looks up none of its phases. This list lets it upload them all the same.
fn remember_phases(place: &Workplace<'_>, cache: &Cache, compile: Listing) {
    let phases = std::mem::take(&mut *lock(&place.phase_results));
    if !phases.is_empty()
        && let Ok(list) = borsh::to_vec(&phases)
    {
        cache.put(phases_key(compile), &[list]);
    }
}

fn phases_key(Listing { key, candidate }: Listing) -> Digest {
    Hasher::default().add("the phases of a compile").add(key).add(candidate.result).finish()
}
