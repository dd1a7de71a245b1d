//! The three kinds of entry that hold the results of commands, and what one from elsewhere must be like.
//!
//! An entry is a list of parts. A list of candidates lies under its command's key. A footprint and a
//! result each lie under the digest of their contents, which is their address.
//!
//! Raise `RULES` in `key.rs` when any type in an entry changes. Otherwise, versions that share a
//! remote cache would take each other's entries for damaged.

use cubuild_os::{Digest, Hasher};

use crate::footprint::{ENVIRONMENT, Fact, Group, LIBRARY_PATH, PROGRAM_PATH};
use crate::output::{ListedHeader, Summary};
use crate::root_set::{RootSet, is_name_of_root};

/// The candidates that are kept under one key, as for branches with other headers, or other toolkits.
const MOST_CANDIDATES: usize = 24;

/// A result has a part for each output of its command, and no command has nearly so many.
const MOST_PARTS: usize = 256;

/// The bytes that a remote entry of each kind may have, once it is unpacked.
pub(super) const LARGEST_LIST: usize = 4 << 10;
pub(super) const LARGEST_FOOTPRINT: usize = 16 << 20;
pub(super) const LARGEST_RESULT: usize = 256 << 20;

/// The bytes that a remote result may spend on its diagnostics, summaries, headers and note.
const LARGEST_HEADING: usize = 4 << 20;

/// No system takes a longer path.
const LONGEST_PATH: usize = 4096;

/// An earlier result of a command, and the circumstances in which it serves.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Candidate {
    /// The roots whose places the result depends on.
    pub(crate) ties: RootSet,
    /// Whether it has messages, and so depends on the locale and the terminal.
    pub(crate) has_messages: bool,
    /// The digest of those places, and of the messages' style.
    pub(crate) places: Digest,
    pub(crate) footprint: Digest,
    pub(crate) result: Digest,
}

/// A candidate, and the key in whose list it belongs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Listing {
    pub(crate) key: Digest,
    pub(crate) candidate: Candidate,
}

/// The first part of a result. The command's files follow it.
#[derive(Debug, Default)]
pub(crate) struct Heading {
    /// Its messages, which quote the source and so are masked.
    pub(crate) printed: Vec<u8>,
    pub(crate) summaries: Vec<Summary>,
    pub(crate) headers: Option<Vec<ListedHeader>>,
    pub(crate) note: Vec<u8>,
}

cubuild_os::stored!(Candidate { ties, has_messages, places, footprint, result });
cubuild_os::stored!(Listing { key, candidate });
cubuild_os::stored!(Heading { printed, summaries, headers, note });

/// A list that starts with `new`, and has no other candidate for the same circumstances.
pub(super) fn put_first(new: Candidate, mut others: Vec<Candidate>) -> Vec<Candidate> {
    others.retain(|old| Candidate { result: new.result, ..*old } != new);
    others.insert(0, new);
    others.truncate(MOST_CANDIDATES);
    others
}

pub(crate) fn result_address(parts: &[Vec<u8>]) -> Digest {
    Hasher::default().add("result").all(parts.iter().map(|part| Digest::of(part))).finish()
}

/// Gives `join` the bytes of an entry as pieces: each part, behind its length.
pub(crate) fn with_lengths<T>(parts: &[impl AsRef<[u8]>], join: impl FnOnce(&[&[u8]]) -> T) -> T {
    let lengths: Vec<[u8; 8]> =
        parts.iter().map(|part| (part.as_ref().len() as u64).to_le_bytes()).collect();
    let pieces = lengths.iter().zip(parts).flat_map(|(length, part)| [length, part.as_ref()]);
    join(&pieces.collect::<Vec<_>>())
}

/// The parts in the bytes of an entry.
pub(crate) fn split_parts(mut rest: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut parts = Vec::new();
    while !rest.is_empty() && parts.len() < MOST_PARTS {
        let (length, tail) = rest.split_first_chunk()?;
        let (part, tail) =
            tail.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        parts.push(part.to_vec());
        rest = tail;
    }
    rest.is_empty().then_some(parts)
}

/// The candidates in an entry, if it is a list that may be shared.
pub(crate) fn checked_candidates(parts: &[Vec<u8>]) -> Option<Vec<Candidate>> {
    let [list] = parts else { return None };
    borsh::from_slice(list).ok().filter(|list: &Vec<Candidate>| list.len() <= MOST_CANDIDATES)
}

/// The groups in an entry, if it is a footprint that may be shared.
pub(crate) fn checked_footprint(parts: &[Vec<u8>]) -> Option<Vec<Group>> {
    let [groups] = parts else { return None };
    borsh::from_slice(groups).ok().filter(|groups: &Vec<Group>| groups.iter().all(is_plain_group))
}

/// The heading of an entry, if it is a result that may be shared.
pub(crate) fn checked_heading(parts: &[Vec<u8>]) -> Option<Heading> {
    let heading = parts.first().filter(|heading| heading.len() <= LARGEST_HEADING)?;
    // The headers go into a dependency file.
    let is_plain =
        |header: &ListedHeader| is_plain_path(&header.path) || is_plain_text(&header.path);
    borsh::from_slice(heading)
        .ok()
        .filter(|heading: &Heading| heading.headers.iter().flatten().all(is_plain))
}

/// Whether a compile could have left these facts. Their paths go into messages.
fn is_plain_group(group: &Group) -> bool {
    if group.dir == ENVIRONMENT {
        return group.facts.iter().all(|(_, fact)| matches!(fact, Fact::Variables { .. }));
    }
    let is_variable = [PROGRAM_PATH, LIBRARY_PATH].contains(&group.dir.as_str());
    let is_plain_fact = |fact: &Fact| match fact {
        Fact::Unknown { .. } => false,
        Fact::OnSearchPath { found } => is_variable && found.as_deref().is_none_or(is_plain_path),
        _ if is_variable => false,
        Fact::Resolves { real } => is_plain_path(real),
        Fact::Twins { others, .. } => others.iter().all(|path| is_plain_path(path)),
        _ => true,
    };
    (is_variable || is_plain_path(&group.dir))
        && group.facts.iter().all(|(name, fact)| is_plain_text(name) && is_plain_fact(fact))
}

/// Whether a path is absolute or starts with the name of a root.
fn is_plain_path(path: &str) -> bool {
    let below_root = path.strip_prefix(is_name_of_root);
    let rest = below_root.unwrap_or(path);
    (rest.is_empty() || rest.starts_with('/')) && is_plain_text(rest)
}

fn is_plain_text(text: &str) -> bool {
    text.len() <= LONGEST_PATH && !text.contains(|c: char| c.is_control() || is_name_of_root(c))
}

#[cfg(test)]
mod tests {
    use cubuild_os::Digest;

    use super::{Candidate, MOST_CANDIDATES, checked_footprint, put_first, split_parts};
    use crate::footprint::{Fact, Group};
    use crate::root_set::RootSet;

    fn is_accepted(dir: &str, name: &str, fact: Fact) -> bool {
        let groups = vec![Group { dir: dir.to_owned(), facts: vec![(name.to_owned(), fact)] }];
        checked_footprint(&[borsh::to_vec(&groups).unwrap()]).is_some()
    }

    #[test]
    fn a_footprint_from_elsewhere_holds_only_what_a_compile_could_leave() {
        let search = || Fact::OnSearchPath { found: None };
        assert!(is_accepted("/usr/include", "a.h", Fact::Absent));
        assert!(is_accepted("\u{fdd0}/src", "a b.h", Fact::Absent));
        assert!(is_accepted("LD_LIBRARY_PATH", "libc.so.6", search()));

        assert!(!is_accepted("relative", "a.h", Fact::Absent));
        assert!(!is_accepted("/usr", "a.h\nall: ; touch x", Fact::Absent));
        assert!(!is_accepted(&"\u{fdd0}".repeat(100), "a.h", Fact::Absent));
        assert!(!is_accepted("/usr", &"a".repeat(5000), Fact::Absent));
        assert!(!is_accepted("AWS_SECRET_ACCESS_KEY", "a", search()));
        assert!(!is_accepted("/usr", "a.h", Fact::Unknown { cause: "any text".to_owned() }));
    }

    #[test]
    fn a_length_in_an_entry_is_not_believed() {
        assert_eq!(split_parts(&[&1_u64.to_le_bytes()[..], b"a"].concat()), Some(vec![vec![b'a']]));
        assert_eq!(split_parts(&u64::MAX.to_le_bytes()), None);
        assert_eq!(split_parts(&[0; 8 * 1000]), None);
        assert_eq!(checked_footprint(&[u32::MAX.to_le_bytes().to_vec()]), None);
    }

    #[test]
    fn a_list_keeps_the_newest_result_for_each_of_the_latest_footprints() {
        let candidate = |footprint: u8, result: u8| Candidate {
            ties: RootSet::default(),
            places: Digest::default(),
            footprint: Digest([footprint; 16]),
            result: Digest([result; 16]),
            has_messages: false,
        };
        let list = put_first(candidate(1, 3), vec![candidate(2, 2), candidate(1, 1)]);
        assert_eq!(list, [candidate(1, 3), candidate(2, 2)]);
        let long = (0..100).fold(list, |list, number| put_first(candidate(number, 0), list));
        assert_eq!((long.len(), long[0]), (MOST_CANDIDATES, candidate(99, 0)));
    }
}
