//! Which folders are watched, and which changes in them call for a new run.
//!
//! WatchedDirs are watched and not files, since many editors save by renaming a new file over the old.
//! An event only says where to look. Whether anything has changed there is decided by the facts that
//! the build's steps rest on, and by loading the project again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use cubuild_os::{Digest, Stamp};
use cuda_model::FilePath;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::inputs::Listing;

/// What a change at some path means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Impact {
    Nothing,
    /// The project must be loaded again, to see whether it is another.
    MayChangeProject,
    Outdated,
}

pub(super) struct WatchedDirs {
    watcher: RecommendedWatcher,
    /// The project, if there is one. A single file's folder may be the user's whole home.
    root: Option<PathBuf>,
    /// Where the build writes.
    outputs: Vec<PathBuf>,
    dirs: HashSet<PathBuf>,
    /// What the current run depends on, once it has made its plan.
    pub(super) listing: Option<Listing>,
    /// Each path that a watch may report, with the spellings that the listing has for it.
    spellings: BTreeMap<PathBuf, Vec<String>>,
    /// What other files held when they were last written. A program may write one in each run.
    others: HashMap<PathBuf, Option<Digest>>,
    /// The warning about the first folder that could not be watched.
    pub(super) warning: Option<String>,
}

impl WatchedDirs {
    pub(super) fn new(
        watcher: RecommendedWatcher,
        root: Option<PathBuf>,
        outputs: Vec<PathBuf>,
    ) -> Self {
        let (dirs, listing, spellings, others) = Default::default();
        let mut watched = Self {
            watcher,
            root: root.clone(),
            outputs,
            dirs,
            listing,
            spellings,
            others,
            warning: None,
        };
        root.iter().for_each(|root| watched.watch_tree(root));
        watched
    }

    /// Takes a new listing. Tells of a file in it that has changed unwatched since the time `since`.
    pub(super) fn take(&mut self, listing: Listing, since: i64) -> Option<PathBuf> {
        let (mut missed, known, mut real_dirs) = (None, self.dirs.clone(), HashMap::new());
        self.spellings.clear();
        let named = listing.files.iter().chain(&listing.searched).map(String::as_str);
        for spelled in named.chain(listing.evidence.iter().flat_map(|evidence| evidence.paths())) {
            for path in as_reported(Path::new(spelled), &mut real_dirs) {
                // The folder itself, or the nearest one in which the file could show.
                let dir = path.ancestors().find(|dir| known.contains(*dir) || dir.is_dir());
                if let Some(dir) =
                    dir.filter(|dir| !known.contains(*dir)).and_then(|dir| dir.canonicalize().ok())
                    && !known.contains(&dir)
                {
                    self.watch(&dir);
                    let is_new = path.is_file()
                        && Stamp::of(&path).is_some_and(|stamp| stamp.changed > since);
                    missed = missed.or(is_new.then(|| path.clone()));
                }
                self.spellings.entry(path).or_default().push(spelled.to_owned());
            }
        }
        self.listing = Some(listing);
        missed
    }

    /// What a change at `path` means. A new folder of the project is watched from now on.
    pub(super) fn judge(&mut self, path: &Path) -> Impact {
        let is_in_project = self.root.as_ref().is_some_and(|root| path.starts_with(root))
            && !self.is_passed_over(path);
        let is_new_dir = path.is_dir() && !self.dirs.contains(path);
        if !path.exists() {
            self.dirs.retain(|dir| !dir.starts_with(path));
        } else if is_new_dir && is_in_project {
            self.watch_tree(path);
        } else if is_new_dir && self.below(path).next().is_some() {
            self.watch(path);
        }
        let Some(listing) = &self.listing else { return Impact::Nothing };
        // A folder that is still the same has events of its own for what is in it.
        let is_same_dir = path.is_dir() && !is_new_dir;
        let at_path: BTreeSet<&str> = self.below(path).filter(|_| !is_same_dir).collect();
        let of_parent = path.parent().and_then(|dir| self.spellings.get(dir)).into_iter().flatten();
        let concerned = || at_path.iter().copied().chain(of_parent.clone().map(String::as_str));
        let is_outdated = match &listing.evidence {
            _ if at_path.iter().any(|file| listing.files.contains(*file)) => true,
            Some(evidence) => evidence.is_outdated_at(concerned()),
            None => {
                is_in_project
                    && is_header(path)
                    && self.others.get(path) != Some(&Digest::of_file(path).ok())
            }
        };
        let is_searched = concerned().any(|dir| listing.searched.contains(dir));
        if listing.evidence.is_none() && is_outdated {
            self.others.insert(path.to_owned(), Digest::of_file(path).ok());
        }
        match (is_outdated, is_searched) {
            (true, _) => Impact::Outdated,
            (false, true) => Impact::MayChangeProject,
            (false, false) => Impact::Nothing,
        }
    }

    /// Whether the last listing had this file.
    pub(super) fn was_listed(&self, path: &Path) -> bool {
        self.spellings.contains_key(path) && !path.is_dir()
    }

    /// The listing's spellings of `path` and of all that lies below it.
    fn below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a str> {
        let below = self
            .spellings
            .range(path.to_owned()..)
            .take_while(move |(listed, _)| listed.starts_with(path));
        below.flat_map(|(_, spellings)| spellings).map(String::as_str)
    }

    pub(super) fn watch(&mut self, dir: &Path) {
        if !self.dirs.insert(dir.to_owned()) {
            return;
        }
        if let Err(error) = self.watcher.watch(dir, RecursiveMode::NonRecursive)
            && dir.is_dir()
        {
            self.warning
                .get_or_insert(format!("changes in {} go unnoticed: {error}", dir.display()));
        }
    }

    fn watch_tree(&mut self, top: &Path) {
        let mut open = vec![top.to_owned()];
        while let Some(dir) = open.pop() {
            self.watch(&dir);
            let entries = std::fs::read_dir(&dir).into_iter().flatten().flatten();
            let dirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            open.extend(dirs.map(|entry| entry.path()).filter(|path| !self.is_passed_over(path)));
        }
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

/// Ninja and Make do not tell which headers were read, so with them a header is known by its extension.
fn is_header(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    FilePath::new(&cubuild_os::path_text(path)).is_header()
        || ["def", "s"].iter().any(|included| extension.eq_ignore_ascii_case(included))
}

/// The paths by which watches may report a change of this one. A link and what it leads to can each be
/// replaced, and so can the links on the way.
fn as_reported(
    path: &Path,
    real_dirs: &mut HashMap<PathBuf, Option<PathBuf>>,
) -> BTreeSet<PathBuf> {
    let mut real = |dir: &Path| {
        real_dirs.entry(dir.to_owned()).or_insert_with(|| dir.canonicalize().ok()).clone()
    };
    let nearest = path
        .ancestors()
        .skip(1)
        .find_map(|dir| Some(real(dir)?.join(path.strip_prefix(dir).ok()?)));
    let as_spelled: PathBuf = path.components().collect();
    let is_plain = !as_spelled.components().any(|part| part == std::path::Component::ParentDir);
    let target = nearest
        .as_ref()
        .filter(|path| path.is_symlink() || path.ends_with(".."))
        .and_then(|path| path.canonicalize().ok());
    nearest.into_iter().chain(target).chain(is_plain.then_some(as_spelled)).collect()
}
