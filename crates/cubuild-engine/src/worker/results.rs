//! The results of commands in the cache.
//!
//! A command's key leads to a list of candidates. Each has the footprint that its result rests on, and
//! the first whose footprint holds here is a hit. Footprints and results are entries of their own,
//! so that equal ones are stored once.
//!
//! The remote cache has lists of its own. It is asked whenever no local candidate is a hit, so a
//! local list never hides what others have added. A remote hit is copied into the local cache.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher};

use super::masking::Mask;
use super::sharing;
use super::workplace::Workplace;
use crate::cache::{Cache, Candidate, Heading, Listing, Origin, Remote, result_address};
use crate::cache_key::{CacheKey, Miss, Reach, Storage};
use crate::footprint::{Fact, Footprint, Group};
use crate::key::Keys;
use crate::output::Output;
use crate::root_set::{Root, RootSet};
use crate::roots::{Roots, is_within};
use crate::run_result::RunResult;

/// The newest remote candidate is the likeliest, and is asked for alone. The footprints of the
/// others are fetched this many at a time, so that a long list costs few round trips.
const FOOTPRINTS_AT_ONCE: usize = 8;

const UNKNOWN: &str = "the cache has no result for this source and command";
const OTHER_PATHS: &str = "its result names the paths of another checkout or environment";
const OTHER_STYLE: &str = "its messages are for another locale or terminal";

/// The search for one command's result.
struct Search<'s, 'a> {
    place: &'s Workplace<'a>,
    wanted: &'s CacheKey,
    cache: &'s Cache,
    key: Digest,
    /// Why the first candidate that was turned down is no hit.
    cause: Option<String>,
    /// The newest candidate that is tied to other places of the roots.
    tied: Option<Candidate>,
}

/// Writes the command's outputs from the cache and returns its result, or tells why it cannot.
pub(crate) fn restore(place: &Workplace<'_>, wanted: &CacheKey) -> Result<RunResult, Miss> {
    let Some(cache) = &place.machine.settings.cache else { return Err(Miss::default()) };
    let key = key_of(place, wanted).0;
    let mut search = Search { place, wanted, cache, key, cause: None, tied: None };
    let remote = cache.remote().filter(|_| wanted.reach != Reach::Local);
    let hit = search.in_local_cache().or_else(|| search.in_remote_cache(remote?));
    hit.ok_or_else(|| search.miss())
}

impl Search<'_, '_> {
    fn in_local_cache(&mut self) -> Option<RunResult> {
        let cache = self.cache;
        self.for_these_roots(cache.candidates(self.key)).into_iter().find_map(|candidate| {
            let groups = self.if_true_here(self.relocated(cache.decoded(candidate.footprint)?))?;
            let result = self.write_result(&cache.get(candidate.result)?, groups)?;
            self.share(candidate, Origin::LocalCache);
            Some(result)
        })
    }

    fn in_remote_cache(&mut self, remote: &Remote) -> Option<RunResult> {
        let cancel = &self.place.machine.settings.cancel;
        let candidates = self.for_these_roots(remote.candidates(self.key, cancel));
        let (newest, older) = candidates.split_at_checked(1)?;
        [newest].into_iter().chain(older.chunks(FOOTPRINTS_AT_ONCE)).find_map(|batch| {
            let mut fetched = batch.iter().zip(remote.footprints(batch, cancel));
            fetched.find_map(|(candidate, groups)| self.take_remote(remote, *candidate, groups?))
        })
    }

    fn take_remote(
        &mut self,
        remote: &Remote,
        candidate: Candidate,
        groups: Vec<Group>,
    ) -> Option<RunResult> {
        let (machine, wanted) = (self.place.machine, self.wanted);
        let groups = self.relocated(groups);
        if sharing::reads_virtual_file(machine.files, &groups) {
            return None;
        }
        let groups = self.if_true_here(groups)?;
        let fits = |heading: &Heading, files: &[Vec<u8>]| sharing::fits(wanted, heading, files);
        let parts = remote.result(candidate.result, fits, &machine.settings.cancel)?;
        let result = self.write_result(&parts, groups)?;
        self.cache.add_candidate(self.key, candidate, false);
        self.share(candidate, Origin::RemoteCache);
        Some(result)
    }

    fn share(&self, candidate: Candidate, origin: Origin) {
        let listing = Listing { key: self.key, candidate };
        sharing::share(self.place, self.wanted, self.cache, listing, origin);
    }

    /// Those of the candidates that are tied to no root which lies elsewhere here, and to no other style.
    fn for_these_roots(&mut self, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
        let place = self.place;
        let serves = |candidate: &Candidate| {
            candidate.places == places(place, candidate.ties, candidate.has_messages)
        };
        let mut others = candidates.extract_if(.., |candidate| !serves(candidate));
        self.tied = self.tied.or(others.next());
        others.for_each(drop);
        candidates
    }

    fn relocated(&self, mut groups: Vec<Group>) -> Vec<Group> {
        groups.iter_mut().for_each(|group| group.restore_roots(&self.place.roots));
        groups
    }

    /// Why the search has found nothing. Ties are the cause only if no file has changed as well.
    fn miss(mut self) -> Miss {
        let mut tied = self.tied;
        let footprint = tied.filter(|_| self.wanted.reach == Reach::SharedWhole);
        if let Some(groups) = footprint.and_then(|tied| self.cache.decoded(tied.footprint))
            && self.if_true_here(self.relocated(groups)).is_none()
        {
            tied = None;
        }
        let has_paths = |ties: RootSet| !(ties - self.place.roots.among_sources()).is_empty();
        let cause = match tied {
            Some(Candidate { ties, has_messages: true, .. }) if !has_paths(ties) => {
                OTHER_STYLE.to_owned()
            }
            Some(Candidate { ties, .. }) if !has_paths(ties) => UNKNOWN.to_owned(),
            Some(Candidate { has_messages: true, .. }) => {
                format!("{OTHER_PATHS}, or {OTHER_STYLE}")
            }
            Some(_) => OTHER_PATHS.to_owned(),
            None => self.cause.unwrap_or_else(|| UNKNOWN.to_owned()),
        };
        Miss { cause, is_for_paths: tied.is_some_and(|tied| has_paths(tied.ties)) }
    }

    /// A footprint's groups, if all their facts hold.
    fn if_true_here(&mut self, groups: Vec<Group>) -> Option<Vec<Group>> {
        let world = self.place.machine.world();
        let Some(difference) = groups.iter().find_map(|group| world.difference(group)) else {
            return Some(groups);
        };
        self.cause.get_or_insert_with(|| world.reason(&difference, true).to_string());
        None
    }

    /// An entry holds no path to write to. Its files go to the command's own outputs, in their order.
    fn write_result(&self, parts: &[Vec<u8>], groups: Vec<Group>) -> Option<RunResult> {
        let (place, wanted) = (self.place, self.wanted);
        let paths: Vec<&String> = wanted
            .command
            .outputs
            .iter()
            .map(|output| &output.path)
            .chain(&wanted.beside)
            .collect();
        let (heading, files) =
            parts.split_first().filter(|(_, files)| files.len() == paths.len())?;
        let Heading { printed, summaries, mut headers, note } = borsh::from_slice(heading).ok()?;
        let unmasked = |bytes: &[u8]| match bytes {
            [] => Some(Vec::new()),
            _ => Mask::of(place, wanted.reach, self.key)?.take_off(bytes),
        };
        for (number, (path, bytes)) in paths.into_iter().zip(files).enumerate() {
            let mut text = if is_masked(wanted, number) { Some(unmasked(bytes)?) } else { None };
            if wanted.command.outputs.get(number).is_some_and(|output| output.is_relocatable) {
                let hidden = str::from_utf8(text.as_ref().unwrap_or(bytes)).ok()?;
                text = Some(place.roots.restore(hidden).into_bytes());
            }
            place.write_new(path, text.as_ref().unwrap_or(bytes)).ok()?;
        }
        let footprint = Arc::new(Footprint { groups, ..Footprint::default() });
        let printed = place.roots.restore(&String::from_utf8(unmasked(&printed)?).ok()?);
        headers
            .iter_mut()
            .flatten()
            .for_each(|header| header.path = place.roots.restore(&header.path));
        Some(RunResult { printed, summaries, headers, note, footprint, ..RunResult::default() })
    }
}

/// Stores a result, unless its footprint may be incomplete. A cache that fails only costs time.
pub(crate) fn store(place: &Workplace<'_>, storage: &Storage) -> Option<()> {
    let Storage { key: wanted, result, .. } = storage;
    let cache = place.machine.settings.cache.as_ref()?;
    if !result.succeeded() || result.footprint.why_not_cached().is_some() {
        return None;
    }
    let (key, in_key) = key_of(place, wanted);
    let (groups, in_use) = footprint_for_elsewhere(&place.roots, &result.footprint);
    let ties = storage.ties | in_key | in_use | ties_of_inputs(place, &result.footprint)?;

    let masked = |text: &[u8]| match text {
        [] => Some(Vec::new()),
        _ => Some(Mask::of(place, wanted.reach, key)?.put_on(text)),
    };
    let mut headers = result.headers.clone();
    for header in headers.iter_mut().flatten().filter(|header| header.path.starts_with('/')) {
        header.path = place.roots.hide_path(&header.path).into_owned();
    }
    let heading = Heading {
        printed: masked(place.roots.hide_text(&result.printed).as_bytes())?,
        summaries: result.summaries.clone(),
        headers,
        note: result.note.clone(),
    };
    let mut parts = vec![borsh::to_vec(&heading).ok()?];
    for (number, output) in wanted.command.outputs.iter().enumerate() {
        let mut bytes =
            std::fs::read(place.path(&output.path)).ok().or(output.optional.then(Vec::new))?;
        if output.is_relocatable {
            bytes = place.roots.hide_absolute_paths(str::from_utf8(&bytes).ok()?).into_bytes();
        }
        parts.push(if is_masked(wanted, number) { masked(&bytes)? } else { bytes });
    }
    for path in &wanted.beside {
        parts.push(place.read(path).ok()?);
    }
    let address = result_address(&parts);
    cache.put(address, &parts);

    let footprint = cache.put_by_contents(&borsh::to_vec(&groups).ok()?);

    let has_messages = !result.printed.is_empty();
    let places = places(place, ties, has_messages);
    let candidate = Candidate { ties, has_messages, places, footprint, result: address };
    cache.add_candidate(key, candidate, storage.replaces);
    sharing::share(place, wanted, cache, Listing { key, candidate }, Origin::Built);
    Some(())
}

/// A footprint with names for the roots, and the include directories among the sources that it is tied to.
///
/// A source may have led into such a directory without the option that names it. So the directory may only
/// lie elsewhere if nothing was found in it, and if what was missing there is missing in both places.
fn footprint_for_elsewhere(roots: &Roots, footprint: &Footprint) -> (Vec<Group>, RootSet) {
    let (mut in_use, mut missing) = (RootSet::NONE, Vec::new());
    for (root, dir) in roots.dirs().filter(|(root, _)| roots.among_sources().contains(*root)) {
        let inside = footprint.groups.iter().filter(|group| is_within(&group.dir, dir));
        match inside.clone().flat_map(|group| &group.facts).all(|(_, fact)| *fact == Fact::Absent) {
            true => missing.extend(inside.cloned()),
            false => in_use |= RootSet::of(&[root]),
        }
    }
    let mut groups = Group::hide_roots(footprint.groups.clone(), roots);
    groups.extend(Group::hide_roots(missing, &roots.without(roots.among_sources())));
    (groups, in_use)
}

/// The roots that the files which a command read tie its result to. There is no answer if one has changed.
///
/// A file that spells a root's path, as in an `#include`, means that very directory in any checkout.
/// A generated file may put its own path into the program, and no flag makes that relative.
fn ties_of_inputs(place: &Workplace<'_>, footprint: &Footprint) -> Option<RootSet> {
    let (machine, mut ties) = (place.machine, RootSet::default());
    let roots = place.roots.without(place.roots.among_sources() | RootSet::of(&[Root::Work]));
    let question = roots.digest();
    for (path, digest) in footprint.files_read() {
        ties |= place.scan(question, &path, digest, |text| roots.mentioned_in(text))?;
        if machine.files.is_output(&path) && place.may_show_own_path(&path, digest) {
            ties |= RootSet::of(&[Root::Build]);
        }
    }
    for (_, fact) in footprint.groups.iter().flat_map(|group| &group.facts) {
        if let Fact::Link { target: Some(target) } = fact {
            ties |= roots.mentioned_in(target.as_bytes());
        }
    }
    Some(ties)
}

/// The command's key in the cache, and the roots whose paths are part of it.
fn key_of(place: &Workplace<'_>, wanted: &CacheKey) -> (Digest, RootSet) {
    let mut keys = Keys::new(&place.roots, place.cwd(), &place.machine.settings.env);
    (keys.of(wanted).digest(), keys.mentioned)
}

fn places(place: &Workplace<'_>, ties: RootSet, has_messages: bool) -> Digest {
    let style = has_messages.then(|| place.message_style());
    Hasher::default().all(place.roots.places(ties)).all(style).finish()
}

/// Whether the command's output with this number is stored under a mask.
fn is_masked(wanted: &CacheKey, number: usize) -> bool {
    wanted.reach != Reach::Local
        && wanted.command.outputs.get(number).is_some_and(Output::quotes_source)
}
