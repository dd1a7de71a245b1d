//! Which folders are watched, and which changes in them call for a new run.
//!
//! Folders are watched and not files, since many editors save by renaming a new file over the old.
//! A build says which files it has read. That is not known of one that failed or of a new file, so any
//! file of the project counts too if it is named like a source.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use cubuild_os::{Digest, Stamp};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

const SOURCES: [&str; 19] = [
    "cu", "cuh", "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inl", "inc", "tpp",
    "ipp", "def", "s", "in", "toml",
];

pub(super) struct Files {
    watcher: RecommendedWatcher,
    /// The project, if there is one. A single file's folder may be the user's whole home.
    root: Option<PathBuf>,
    /// Where the build writes.
    outputs: Vec<PathBuf>,
    dirs: HashSet<PathBuf>,
    inputs: HashSet<PathBuf>,
    /// What the other sources held when they were last written. A program may write one in each run.
    others: HashMap<PathBuf, Option<Digest>>,
    has_warned: bool,
}

impl Files {
    pub(super) fn new(
        watcher: RecommendedWatcher,
        root: Option<PathBuf>,
        outputs: Vec<PathBuf>,
    ) -> Self {
        let (dirs, inputs, others) = Default::default();
        let mut files =
            Self { watcher, root: root.clone(), outputs, dirs, inputs, others, has_warned: false };
        if let Some(root) = &root {
            files.watch_tree(root);
        }
        files
    }

    /// Adds what a build has read. Tells of one that has changed unwatched since the time `since`.
    pub(super) fn add_inputs(
        &mut self,
        listed: impl Iterator<Item = PathBuf>,
        since: i64,
    ) -> Option<PathBuf> {
        let (mut missed, known) = (None, self.dirs.clone());
        // A link and the file that it leads to can each be replaced.
        for path in listed.flat_map(|path| [path.canonicalize().ok(), in_real_dir(&path)]).flatten()
        {
            let Some(stamp) = Stamp::of(&path) else { continue };
            let dir = if path.is_dir() { &path } else { path.parent().unwrap_or(&path) };
            if !known.contains(dir) {
                self.watch(dir);
                missed = missed.or((path.is_file() && stamp.changed > since).then(|| path.clone()));
            }
            self.inputs.extend(path.is_file().then_some(path));
        }
        missed
    }

    /// Whether a change at `path` may change the result. A new folder is watched from now on.
    pub(super) fn matters(&mut self, path: &Path) -> bool {
        if self.inputs.contains(path) {
            return true;
        }
        if !path.exists() && self.dirs.contains(path) {
            self.dirs.retain(|dir| !dir.starts_with(path));
            return self.inputs.iter().any(|input| input.starts_with(path));
        }
        if self.is_passed_over(path) {
            return false;
        }
        if path.is_dir() {
            let is_needed = |own: &Self| own.inputs.iter().any(|input| input.starts_with(path));
            let is_own = self.root.as_ref().is_some_and(|root| path.starts_with(root));
            return !self.dirs.contains(path)
                && (is_own || is_needed(self))
                && self.watch_tree(path);
        }
        let digest = || Digest::of_file(path).ok();
        is_source(path) && self.others.insert(path.to_owned(), digest()) != Some(digest())
    }

    pub(super) fn watch(&mut self, dir: &Path) {
        if !self.dirs.insert(dir.to_owned()) {
            return;
        }
        if let Err(error) = self.watcher.watch(dir, RecursiveMode::NonRecursive)
            && dir.is_dir()
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tell!("warning: changes in {} go unnoticed: {error}", dir.display());
        }
    }

    /// Tells whether there is a source in it.
    fn watch_tree(&mut self, top: &Path) -> bool {
        let (mut open, mut has_source) = (vec![top.to_owned()], false);
        while let Some(dir) = open.pop() {
            self.watch(&dir);
            for entry in std::fs::read_dir(&dir).into_iter().flatten().flatten() {
                match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    true => {
                        open.extend(Some(entry.path()).filter(|path| !self.is_passed_over(path)))
                    }
                    false => has_source |= is_source(&entry.path()),
                }
            }
        }
        has_source
    }

    /// Hidden files, among them those of editors, and what any build or package manager has made.
    fn is_passed_over(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let marks =
            [cubuild_os::STATE_DIR, "CACHEDIR.TAG", "CMakeCache.txt", "pyvenv.cfg", "conda-meta"];
        name.starts_with(['.', '#'])
            || name == "node_modules"
            || self.outputs.iter().any(|dir| path.starts_with(dir))
            || marks.iter().any(|mark| path.join(mark).exists())
    }
}

fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| SOURCES.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

/// The path as a watch of its folder would report it.
fn in_real_dir(path: &Path) -> Option<PathBuf> {
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}
