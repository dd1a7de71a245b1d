//! A footprint: all that a command learned from the file system. While that holds, so does its result.

use std::collections::BTreeMap;

use cubuild_os::{Digest, FileKind};

use crate::root_set::is_name_of_root;
use crate::roots::Roots;

/// The variables along which programs and libraries are searched for.
pub(crate) const PROGRAM_PATH: &str = "PATH";
pub(crate) const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// What stands in place of a directory for the fact about the variables.
pub(crate) const ENVIRONMENT: &str = "environment";

/// Facts by their whole paths, before they are grouped.
pub(crate) type Facts = Vec<(String, Fact)>;

/// The facts that a result rests on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Footprint {
    /// The facts.
    pub groups: Vec<Group>,
    /// Why the facts may not be all, if a process could not be watched.
    pub gap: Option<String>,
    /// Why the result must stay out of the cache, even though the facts are all.
    pub unrepeatable: Option<String>,
}

/// Facts about names in one directory. Most compiles have equal groups for the system's headers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Group {
    /// An absolute path, the name of a variable for [`Fact::OnSearchPath`], or [`ENVIRONMENT`].
    pub(crate) dir: String,
    pub(crate) facts: Vec<(String, Fact)>,
}

/// What a command found at one path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Fact {
    /// The path leads to nothing.
    Absent,
    /// It leads to something, of which nothing else was asked.
    Present { kind: FileKind, executable: bool },
    /// It leads to a file with these contents.
    Contents { digest: Digest, executable: bool, usage: Usage },
    /// It leads to a file with this stamp. A command has looked at its size or its times.
    Status { stamp: Digest },
    /// It leads to a directory with these names in it, each of the same kind.
    Listing { names: Digest },
    /// It is a symbolic link with this text, or else it is no link.
    Link { target: Option<String> },
    /// Without links, it is this path.
    Resolves { real: String },
    /// Those of it and the `others` that a compiler would take for one are as in this pattern.
    ///
    /// It drops an include folder that it has met by another name. With `#pragma once`, GCC takes
    /// equal headers for one if their times are equal, and clang if they are one file.
    Twins { others: Vec<String>, pattern: Digest },
    /// A search for this name along the variable's directories finds this file first, or none.
    OnSearchPath { found: Option<String> },
    /// What the command found is not known, for this cause. Such a fact never holds.
    Unknown { cause: String },
    /// The `declared` variables, or else all, have this digest. A byte of each one's own digest tells
    /// which has changed, and too little of its value to guess that.
    Variables { declared: Option<Vec<String>>, digest: Digest, clues: Vec<(String, u8)> },
}

/// What a command did with a file's contents, from the least telling use to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Usage {
    /// The file was declared as an input or inspected, and was not seen to be opened.
    Named,
    /// It was run as a program, or loaded as a library.
    Loaded,
    /// It was opened for reading.
    Read,
}

cubuild_os::stored!(Group { dir, facts });
cubuild_os::stored!(enum Usage { 0 => Named, 1 => Loaded, 2 => Read });
cubuild_os::stored!(enum Fact {
    0 => Absent,
    1 => Present { kind, executable },
    2 => Contents { digest, executable, usage },
    3 => Status { stamp },
    4 => Listing { names },
    5 => Link { target },
    6 => Resolves { real },
    7 => Twins { others, pattern },
    8 => OnSearchPath { found },
    9 => Unknown { cause },
    10 => Variables { declared, digest, clues },
});

impl Footprint {
    /// The footprint of these facts, each about an absolute path.
    pub(crate) fn of<'a>(facts: impl IntoIterator<Item = (&'a str, Fact)>) -> Self {
        Self::of_names(facts.into_iter().map(|(path, fact)| {
            let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
            (dir, name, fact)
        }))
    }

    /// The footprint of a result that rests on all of `parts`.
    ///
    /// If two of them saw a file in different states, it has both facts, and so never holds.
    pub fn union<'a>(parts: impl IntoIterator<Item = &'a Self> + Clone) -> Self {
        let mut groups: Vec<&Group> =
            parts.clone().into_iter().flat_map(|part| &part.groups).collect();
        // The architectures of one compile have mostly read the same files.
        groups.sort_by(|one, other| (&one.dir, &one.facts).cmp(&(&other.dir, &other.facts)));
        groups.dedup();
        let facts = groups.into_iter().flat_map(|group| {
            group.facts.iter().map(|(name, fact)| (group.dir.as_str(), name.as_str(), fact.clone()))
        });
        Self {
            gap: parts.clone().into_iter().find_map(|part| part.gap.clone()),
            unrepeatable: parts.into_iter().find_map(|part| part.unrepeatable.clone()),
            ..Self::of_names(facts)
        }
    }

    fn of_names<'a>(facts: impl Iterator<Item = (&'a str, &'a str, Fact)>) -> Self {
        // Absent names stand apart, since the compiles of one folder's sources share just those.
        let mut by_dir: BTreeMap<(&str, bool), Vec<(&str, Fact)>> = BTreeMap::new();
        for (dir, name, fact) in facts {
            by_dir.entry((dir, fact == Fact::Absent)).or_default().push((name, fact));
        }
        let group = |((dir, _), mut facts): ((&str, bool), Vec<(&str, Fact)>)| {
            facts.sort_unstable_by(|one, other| other.cmp(one));
            facts.dedup_by(|later, kept| later.0 == kept.0 && kept.1.implies(&later.1));
            let facts = facts.into_iter().rev().map(|(name, fact)| (name.to_owned(), fact));
            Group { dir: dir.to_owned(), facts: facts.collect() }
        };
        Self { groups: by_dir.into_iter().map(group).collect(), ..Self::default() }
    }

    /// The absolute path and the digest of each file that was opened for reading.
    pub fn files_read(&self) -> impl Iterator<Item = (String, Digest)> + '_ {
        self.groups.iter().flat_map(Group::files_read)
    }

    /// Each set of files with equal contents of which a fact says whether a compiler takes them for one.
    pub fn twin_files(&self) -> Vec<Vec<String>> {
        let sets = self.groups.iter().flat_map(|group| {
            let is_read = |name: &str| {
                group
                    .facts
                    .iter()
                    .any(|(other, fact)| other == name && matches!(fact, Fact::Contents { .. }))
            };
            group.facts.iter().filter_map(move |(name, fact)| match fact {
                Fact::Twins { others, .. } if is_read(name) => {
                    Some([&[group.path_of(name)], &others[..]].concat())
                }
                _ => None,
            })
        });
        sets.collect()
    }

    /// This footprint without the facts about these sets of [twins](Self::twin_files).
    #[must_use]
    pub fn without_twins(&self, sets: &[Vec<String>]) -> Self {
        let mut footprint = self.clone();
        for group in &mut footprint.groups {
            group.facts.retain(|(_, fact)| !matches!(fact, Fact::Twins { others, .. } if sets.iter().any(|set| set[1..] == *others)));
        }
        footprint
    }

    /// Whether it has a fact that never holds.
    pub(crate) fn is_uncertain(&self) -> bool {
        self.groups.iter().any(|group| group.unknown().is_some())
    }

    /// Why a result with this footprint may not enter the cache, if it may not.
    pub fn why_not_cached(&self) -> Option<&str> {
        let unknown = self.groups.iter().find_map(Group::unknown);
        unknown.or(self.gap.as_deref()).or(self.unrepeatable.as_deref())
    }
}

impl Group {
    pub(crate) fn path_of(&self, name: &str) -> String {
        [&self.dir, "/", name].concat()
    }

    fn files_read(&self) -> impl Iterator<Item = (String, Digest)> + '_ {
        self.facts.iter().filter_map(|(name, fact)| match fact {
            Fact::Contents { digest, usage: Usage::Read, .. } => {
                Some((self.path_of(name), *digest))
            }
            _ => None,
        })
    }

    /// The cause of the first fact that is not known.
    fn unknown(&self) -> Option<&str> {
        self.facts.iter().find_map(|(_, fact)| match fact {
            Fact::Unknown { cause } => Some(cause.as_str()),
            _ => None,
        })
    }

    /// `groups` with the names of the roots in place of their paths, for use elsewhere.
    ///
    /// A fact about a root itself becomes a group of its own, in which it has an empty name.
    pub(crate) fn hide_roots(mut groups: Vec<Self>, roots: &Roots) -> Vec<Self> {
        for (_, dir) in roots.dirs() {
            let Some((parent, own_name)) = dir.rsplit_once('/') else { continue };
            let beside = groups.iter_mut().filter(|group| group.dir == parent);
            let own =
                beside.flat_map(|group| group.facts.extract_if(.., |(name, _)| name == own_name));
            let facts: Vec<_> = own.map(|(_, fact)| (String::new(), fact)).collect();
            groups.push(Self { dir: dir.to_owned(), facts });
        }
        groups.retain(|group| !group.facts.is_empty());
        groups
            .iter_mut()
            .for_each(|group| group.relocate(|path| roots.hide_path(path).into_owned()));
        groups
    }

    /// Undoes [`hide_roots`](Self::hide_roots), for the places that the roots have here.
    pub(crate) fn restore_roots(&mut self, roots: &Roots) {
        let is_root = self.dir.chars().all(is_name_of_root)
            && self.facts.iter().all(|(name, _)| name.is_empty());
        self.relocate(|path| roots.restore(path));
        if is_root && let Some((parent, own_name)) = self.dir.rsplit_once('/') {
            self.facts.iter_mut().for_each(|(name, _)| own_name.clone_into(name));
            self.dir = parent.to_owned();
        }
    }

    fn relocate(&mut self, rename: impl Fn(&str) -> String) {
        self.dir = rename(&self.dir);
        for (_, fact) in &mut self.facts {
            match fact {
                Fact::Resolves { real: path } | Fact::OnSearchPath { found: Some(path) } => {
                    *path = rename(path)
                }
                Fact::Twins { others, .. } => {
                    others.iter_mut().for_each(|path| *path = rename(path))
                }
                // A remote cache is to learn nothing of single variables.
                Fact::Variables { clues, .. } => clues.clear(),
                _ => {}
            }
        }
    }
}

impl Fact {
    /// Whether `other` adds nothing to this fact about the same path.
    fn implies(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Contents { digest, executable, usage },
                Self::Contents { digest: its_digest, executable: its_mode, usage: its_usage },
            ) => (digest, executable) == (its_digest, its_mode) && usage >= its_usage,
            (
                Self::Contents { executable, .. },
                Self::Present { kind: FileKind::File, executable: its_mode },
            ) => executable == its_mode,
            _ => self == other,
        }
    }
}

#[cfg(test)]
mod tests {
    use cubuild_os::{Digest, FileKind};

    use super::{Fact, Footprint, Usage};

    fn contents(text: &str, usage: Usage) -> Fact {
        Fact::Contents { digest: Digest::of(text.as_bytes()), executable: false, usage }
    }

    #[test]
    fn a_union_drops_what_is_implied_and_keeps_what_disagrees() {
        let present = Fact::Present { kind: FileKind::File, executable: false };
        let one = Footprint::of([
            ("/d/a", contents("1", Usage::Named)),
            ("/d/a", present),
            ("/d/b", contents("1", Usage::Read)),
        ]);
        let other = Footprint::of([
            ("/d/a", contents("1", Usage::Read)),
            ("/d/b", contents("2", Usage::Read)),
        ]);
        let mut read: Vec<String> =
            Footprint::union([&one, &other]).files_read().map(|(path, _)| path).collect();
        read.sort();
        assert_eq!(read, ["/d/a", "/d/b", "/d/b"]);
        assert_eq!(Footprint::union([&one, &other]).groups[0].facts.len(), 3);
    }
}
