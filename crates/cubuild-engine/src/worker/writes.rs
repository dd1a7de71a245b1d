//! What a command was seen to write: its outputs, its scratch files, and files that it should not touch.

use std::path::Path;

use cubuild_observe::{Access, Report};
use cubuild_os::is_same_file;
use rustc_hash::{FxHashMap, FxHashSet};

use super::workplace::Workplace;
use crate::command::Command;
use crate::roots::is_within;

/// The writes of one run.
pub(super) struct Writes<'a> {
    place: &'a Workplace<'a>,
    command: &'a Command,
    accesses: &'a [(String, Access)],
    /// For each path that was written, the number of the first access that replaced it whole.
    written: FxHashMap<&'a str, Option<usize>>,
    /// The command's outputs and its dependency file.
    outputs: Vec<String>,
    /// For each file name among those and the written paths, the directories that have it.
    dirs_by_name: FxHashMap<String, Vec<String>>,
    /// Every directory above a written path.
    folders: FxHashSet<&'a str>,
}

impl<'a> Writes<'a> {
    pub(super) fn new(place: &'a Workplace<'a>, command: &'a Command, report: &'a Report) -> Self {
        let mut written: FxHashMap<&str, Option<usize>> = FxHashMap::default();
        for (number, (path, access)) in report.accesses.iter().enumerate() {
            if matches!(access, Access::Created | Access::Modified | Access::Appended) {
                let created = written.entry(path).or_default();
                *created = created.or((*access == Access::Created).then_some(number));
            }
        }
        let outputs =
            command.outputs.iter().map(|output| &output.path).chain(command.header_list.file());
        let outputs: Vec<String> = outputs.map(|path| place.path(path)).collect();
        let mut dirs_by_name: FxHashMap<String, Vec<String>> = FxHashMap::default();
        for path in written.keys().copied().chain(outputs.iter().map(String::as_str)) {
            let path = path.trim_end_matches('/');
            dirs_by_name.entry(name(path).to_owned()).or_default().push(parent(path).to_owned());
        }
        let folders = written.keys().flat_map(|path| folders_above(path)).collect();
        Self { place, command, accesses: &report.accesses, written, outputs, dirs_by_name, folders }
    }

    /// A file that could not be written whole, and whose damage may have reached the build.
    ///
    /// A tool's own cache on a full disk elsewhere is no reason to fail.
    pub(super) fn harmful_failure(&self) -> Option<&str> {
        let is_read_after = |path: &String, number: usize| {
            let mut later = self.accesses[number..].iter();
            later.any(|(other, access)| other == path && matches!(access, Access::Read(_)))
        };
        self.accesses.iter().enumerate().find_map(|(number, (path, access))| {
            let harms = *access == Access::WriteFailed
                && (self.is_output(path)
                    || self.place.machine.files.is_output(path)
                    || is_read_after(path, number));
            harms.then_some(path.as_str())
        })
    }

    /// Why a cache hit could not stand in for this run: it wrote a side file, or met a full disk.
    pub(super) fn why_unrepeatable(&self) -> Option<String> {
        let is_named = |path: &str| self.command.args.iter().any(|arg| arg.contains(name(path)));
        self.accesses.iter().find_map(|(path, access)| {
            // The other files are a wrapper's log or its own cache, which nobody misses after a hit.
            let is_wanted = match access {
                Access::WriteFailed => return Some(format!("`{path}` could not be written whole")),
                Access::Created | Access::Modified => !self.is_bookkeeping(path) || is_named(path),
                Access::Appended => is_named(path),
                _ => false,
            };
            let is_side_file = is_wanted && !self.is_output(path) && Path::new(path).is_file();
            is_side_file.then(|| format!("it also writes `{path}`"))
        })
    }

    /// Whether `path` is one of the command's outputs, or lies in its private directory.
    pub(super) fn is_output(&self, path: &str) -> bool {
        self.place.is_private(path) || self.outputs.iter().any(|output| output == path)
    }

    /// Whether the command had replaced the file before the access with this number.
    pub(super) fn replaced_before(&self, path: &str, number: usize) -> bool {
        self.written.get(path).is_some_and(|created| created.is_some_and(|first| first < number))
    }

    /// Whether the command wrote `path` at any time, by this spelling or another.
    pub(super) fn include(&self, path: &str) -> bool {
        let path = path.trim_end_matches('/');
        let Some(dirs) = self.dirs_by_name.get(name(path)) else { return false };
        dirs.iter().any(|dir| dir == parent(path))
            || dirs.iter().any(|dir| is_same_file(dir, parent(path)))
    }

    /// Whether the command wrote a file directly in `dir`.
    pub(super) fn reach_into(&self, dir: &str) -> bool {
        let dir = dir.trim_end_matches("/.");
        let parents: FxHashSet<&str> = self.written.keys().map(|path| parent(path)).collect();
        parents.contains(dir) || parents.iter().any(|parent| is_same_file(parent, dir))
    }

    /// Whether the command wrote anything below `dir`.
    pub(super) fn lie_below(&self, dir: &str) -> bool {
        self.folders.contains(dir.trim_end_matches('/'))
    }

    /// Whether `path` lies in a directory that the command has made, or moved there.
    pub(super) fn made_folder_of(&self, path: &str) -> bool {
        folders_above(path).any(|dir| self.written.get(dir).is_some_and(Option::is_some))
    }

    /// Whether a file that is written lies where tools keep their own records, such as ccache's
    /// statistics, git's index and Python's bytecode: outside the project, or in a hidden folder.
    pub(super) fn is_bookkeeping(&self, path: &str) -> bool {
        let layout = &self.place.machine.graph.layout;
        let inside =
            [layout.build_dir(), layout.root()].into_iter().find(|dir| is_within(path, dir));
        let is_hidden = |folder: &str| {
            folder == "__pycache__"
                || (folder.starts_with('.') && !folder.trim_matches('.').is_empty())
        };
        inside.is_none_or(|dir| parent(&path[dir.len()..]).split('/').any(is_hidden))
    }
}

/// The directory of an absolute path.
pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(dir, _)| dir)
}

fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// The last component of a path.
pub(super) fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}
