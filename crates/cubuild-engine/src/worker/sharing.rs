//! Which results go to the remote cache, and what one that comes from there must be like.

use std::io::Cursor;

use cubuild_os::{Digest, Hasher};

use super::observed::is_virtual;
use super::workplace::Workplace;
use crate::cache::{Cache, Heading, Listing, Origin, Upload};
use crate::cache_key::{CacheKey, Reach};
use crate::files::Files;
use crate::footprint::{Fact, Group};
use crate::mutex::lock;
use crate::output::Output;

/// Whether a remote result is one that the command of `key` could have given. Later commands rely on that.
pub(super) fn fits(key: &CacheKey, heading: &Heading, files: &[Vec<u8>]) -> bool {
    let is_sound = |(output, bytes): (&Output, &Vec<u8>)| {
        (output.optional && bytes.is_empty())
            || output.format.as_ref().is_none_or(|format| format.is_whole(&mut Cursor::new(bytes)))
    };
    let outputs = &key.command.outputs;
    files.len() == outputs.len() + key.beside.len()
        && heading.summaries.len() >= outputs.iter().filter(|output| output.summarized).count()
        && outputs.iter().zip(files).all(is_sound)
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

/// Counts a result that a command has used or made, and has it uploaded if the remote cache may lack it.
pub(super) fn share(
    place: &Workplace<'_>,
    key: &CacheKey,
    cache: &Cache,
    listing: Listing,
    origin: Origin,
) {
    if key.reach == Reach::Local {
        return;
    }
    let is_whole_compile = key.reach == Reach::SharedWhole;
    if !is_whole_compile {
        lock(&place.part_results).push(listing);
    } else if origin == Origin::Built {
        remember_phases(place, cache, listing);
    }
    let Some(remote) = cache.remote() else { return };
    let phases_wait = place.machine.settings.delays_uploads;
    if origin == Origin::RemoteCache {
        remote.count_hit(|stats| {
            stats.compiles += usize::from(is_whole_compile);
            stats.phases += usize::from(!is_whole_compile && !key.command.outputs.is_empty());
        });
    } else if remote.takes_uploads() && (is_whole_compile || !phases_wait) {
        let brings_phases = is_whole_compile && (phases_wait || origin == Origin::LocalCache);
        let phases = if brings_phases { cache.decoded(phases_key(listing)) } else { None };
        remote.upload(Upload { listing, origin, phases: phases.unwrap_or_default() });
    }
}

/// A hit for a whole compile looks up none of its phases. This list lets it upload them all the same.
fn remember_phases(place: &Workplace<'_>, cache: &Cache, compile: Listing) {
    let phases = std::mem::take(&mut *lock(&place.part_results));
    if !phases.is_empty()
        && let Ok(list) = borsh::to_vec(&phases)
    {
        cache.put(phases_key(compile), &[list]);
    }
}

fn phases_key(Listing { key, candidate }: Listing) -> Digest {
    Hasher::default().add("the phases of a compile").add(key).add(candidate.result).finish()
}
