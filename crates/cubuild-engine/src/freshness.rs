//! Whether the facts of a footprint still hold, and which is the first that does not.

use cubuild_os::{Digest, FileKind, Hasher, Stamp, path_text};
use cuda_model::{Environment, Reason};
use rustc_hash::FxHashMap;

use crate::files::{Dir, Files, SECOND, listing};
use crate::footprint::{Fact, Group, PROGRAM_PATH};

/// From this many absent names on, listing their directory is cheaper than asking for each.
const WORTH_LISTING: usize = 4;

/// The file system and the environment, as the commands of this build would find them.
#[derive(Clone, Copy)]
pub(crate) struct World<'a> {
    pub(crate) files: &'a Files,
    pub(crate) env: &'a Environment,
    /// The directory in which commands run.
    pub(crate) cwd: &'a str,
}

/// A fact that no longer holds.
pub(crate) struct Difference<'a> {
    pub(crate) path: String,
    pub(crate) fact: &'a Fact,
}

impl World<'_> {
    /// The first fact of `group` that no longer holds.
    pub(crate) fn difference<'g>(&self, group: &'g Group) -> Option<Difference<'g>> {
        let all_absent = group.facts.iter().all(|(_, fact)| *fact == Fact::Absent);
        // A compiler looks for `sys/types.h` in every include directory, and most have no `sys`.
        if all_absent && !group.dir.is_empty() {
            let (parent, name) = self.files.split(&group.dir);
            if parent.lacks(name) {
                return None;
            }
        }
        let dir = self.files.dir(&group.dir);
        if all_absent && group.facts.len() >= WORTH_LISTING {
            dir.list();
        }
        let (name, fact) = group.facts.iter().find(|(name, fact)| !self.holds(&dir, name, fact))?;
        Some(Difference { path: group.path_of(name), fact })
    }

    /// Whether `fact` is true of the file `name` in `dir`.
    pub(crate) fn holds(&self, dir: &Dir<'_>, name: &str, fact: &Fact) -> bool {
        match fact {
            Fact::Absent => dir.lacks(name),
            Fact::Present { .. } => dir.stamp(name).is_some_and(|stamp| presence(stamp) == *fact),
            Fact::Contents { digest, executable, .. } => dir
                .contents(name)
                .is_some_and(|(stamp, now)| now == *digest && stamp.executable == *executable),
            Fact::Status { stamp } => dir.stamp(name).map(Stamp::digest) == Some(*stamp),
            Fact::Listing { names } => listing(&dir.path_of(name)) == Some(*names),
            Fact::Link { target } => dir.link_target(name) == *target,
            Fact::Resolves { real } => dir.real_path(name).as_ref() == Some(real),
            Fact::Twins { others, pattern } => {
                let path = dir.path_of(name);
                self.pattern_of_twins([&path].into_iter().chain(others)) == Some(*pattern)
            }
            Fact::OnSearchPath { found } => self.search(dir.path, name) == *found,
            Fact::Unknown { .. } => false,
            Fact::Variables { declared, digest, .. } => {
                Digest::of_variables(&self.env.readable(declared.as_deref())) == *digest
            }
        }
    }

    /// Which of these folders are one, or which of these files are one or have one time.
    pub(crate) fn pattern_of_twins<'p>(
        &self,
        paths: impl Iterator<Item = &'p String>,
    ) -> Option<Digest> {
        let (mut first_with, mut pattern) = (FxHashMap::default(), Hasher::default());
        for (number, path) in paths.enumerate() {
            let (dir, name) = self.files.split(path);
            let stamp = dir.stamp(name)?;
            let marks = match stamp.kind {
                FileKind::Directory => vec![Digest::of(dir.real_path(name)?.as_bytes())],
                _ => vec![
                    stamp.digest(),
                    Digest::of(&stamp.modified.div_euclid(SECOND).to_le_bytes()),
                ],
            };
            pattern.all(
                marks
                    .into_iter()
                    .map(|mark| first_with.entry(mark).or_insert(number as u64).to_le_bytes()),
            );
        }
        Some(pattern.finish())
    }

    /// The fact that the `declared` variables, or else all, are as they are now.
    pub(crate) fn variables(&self, declared: Option<&[String]>) -> Fact {
        let digest = Digest::of_variables(&self.env.readable(declared));
        Fact::Variables {
            declared: declared.map(<[_]>::to_vec),
            digest,
            clues: self.clues(declared),
        }
    }

    fn clues(&self, declared: Option<&[String]>) -> Vec<(String, u8)> {
        let variables = self.env.readable(declared).into_iter();
        variables
            .map(|(name, value)| (path_text(name), Digest::of(value.as_encoded_bytes()).0[0]))
            .collect()
    }

    /// A difference as the reason for an action to run, with a path relative to the root if inside.
    pub(crate) fn reason(&self, difference: &Difference<'_>, is_compile: bool) -> Reason {
        let inside = difference.path.strip_prefix(self.cwd).and_then(|rest| rest.strip_prefix('/'));
        let path = inside.unwrap_or(&difference.path).to_owned();
        match difference.fact {
            Fact::Unknown { cause } => Reason::Uncertain(cause.clone()),
            Fact::OnSearchPath { .. } => Reason::ToolChanged,
            Fact::Variables { declared, clues: old, .. } => {
                let new = self.clues(declared.as_deref());
                let mut changed = old
                    .iter()
                    .chain(&new)
                    .filter(|clue| !(old.contains(clue) && new.contains(clue)));
                match changed.next().filter(|_| declared.is_some() || !old.is_empty()) {
                    Some((name, _)) => Reason::VariableChanged(name.clone()),
                    None => Reason::Uncertain("a variable changed, and it may read any".to_owned()),
                }
            }
            Fact::Absent | Fact::Present { .. } if is_compile => Reason::IncludeChanged(path),
            _ => Reason::InputChanged(path),
        }
    }

    /// The absolute paths of the directories that a variable lists.
    pub(crate) fn search_dirs(&self, variable: &str) -> impl Iterator<Item = String> {
        let dirs = self.env.get_os(variable).into_iter().flat_map(std::env::split_paths);
        dirs.map(|dir| path_text(std::path::Path::new(self.cwd).join(dir)))
    }

    /// The first file of this name in the directories that a variable lists.
    pub(crate) fn search(&self, variable: &str, name: &str) -> Option<String> {
        let mut paths =
            self.search_dirs(variable).map(|dir| format!("{}/{name}", dir.trim_end_matches('/')));
        let is_fit = |stamp: Stamp| {
            stamp.kind == FileKind::File && (stamp.executable || variable != PROGRAM_PATH)
        };
        paths.find(|path| self.files.stamp(path).is_some_and(is_fit))
    }
}

/// The fact that a file with this stamp exists.
pub(crate) fn presence(stamp: Stamp) -> Fact {
    Fact::Present { kind: stamp.kind, executable: stamp.executable && stamp.kind == FileKind::File }
}
