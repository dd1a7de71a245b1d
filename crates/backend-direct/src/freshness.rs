//! Whether the facts of a footprint still hold, and which is the first that does not.

use cubuild_os::{FileKind, Stamp, path_text};
use cuda_model::{Environment, Reason};

use crate::files::{Dir, Files, listing};
use crate::footprint::{Fact, Group};
pub(crate) use crate::footprint::{LIBRARY_PATH, PROGRAM_PATH};

/// From this many absent names on, listing their directory is cheaper than asking for each.
const WORTH_LISTING: usize = 4;

/// The file system and the environment, as the steps of this build would find them.
#[derive(Clone, Copy)]
pub(crate) struct World<'a> {
    pub(crate) files: &'a Files,
    pub(crate) env: &'a Environment,
    /// The directory in which steps run.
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
            Fact::Twin { other, .. } => dir
                .stamp(name)
                .zip(self.files.stamp(other))
                .is_some_and(|(own, its)| twinship(own, other, its) == *fact),
            Fact::OnSearchPath { found } => self.search(dir.path, name) == *found,
            Fact::Unknown { .. } => false,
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
        paths.find(|path| self.files.stamp(path).is_some_and(|stamp| stamp.kind == FileKind::File))
    }
}

impl Difference<'_> {
    /// The difference as the reason for an action to run, with a path relative to `root` if inside.
    pub(crate) fn reason(&self, root: &str, is_compile: bool) -> Reason {
        let inside = self.path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/'));
        let path = inside.unwrap_or(&self.path).to_owned();
        match self.fact {
            Fact::Unknown { cause } => Reason::Uncertain(cause.clone()),
            Fact::OnSearchPath { .. } => Reason::ToolChanged,
            Fact::Absent | Fact::Present { .. } if is_compile => Reason::IncludeChanged(path),
            _ => Reason::InputChanged(path),
        }
    }
}

/// The fact that a file with this stamp exists.
pub(crate) fn presence(stamp: Stamp) -> Fact {
    let directory = stamp.kind == FileKind::Directory;
    Fact::Present { directory, executable: stamp.executable && !directory }
}

/// How a file with the stamp `own` compares with `other`, which has the stamp `its`.
pub(crate) fn twinship(own: Stamp, other: &str, its: Stamp) -> Fact {
    let seconds = |stamp: Stamp| stamp.modified.div_euclid(1_000_000_000);
    let (same_time, same_file) = (seconds(own) == seconds(its), own == its);
    Fact::Twin { other: other.to_owned(), same_time, same_file }
}
