//! Turning the system's events into the changes that call for a new run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use cubuild_os::{Digest, path_text};
use notify::event::{AccessKind, AccessMode, EventKind};
use tempfile::TempDir;

use super::inputs::{Listing, digest_of};
use super::watched_dirs::{Impact, WatchedDirs};
use crate::config::Config;
use crate::error::{Error, RequestError};
use crate::manifest::Manifest;
use crate::plan::Loaded;

/// One save is several events. The run starts once there has been none for this long.
const QUIET: Duration = Duration::from_millis(20);

/// It starts at the latest this long after the first, even if files keep changing.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// Tells when a run, such as a build or a test, is outdated by a change to what it has read.
pub struct Watcher<'a, E> {
    /// Loads the project as a run does.
    load: Box<dyn Fn() -> Result<Loaded, E> + 'a>,
    dirs: WatchedDirs,
    events: Receiver<notify::Result<notify::Event>>,
    list: PathBuf,
    /// When the last run began, by the clock of files.
    began: i64,
    /// The paths that have changed in this run to no effect so far. The next listing may have them.
    undecided: BTreeSet<PathBuf>,
    /// What planning gives, if this run has ended before it could list anything.
    without_plan: Option<Digest>,
    _dir_of_list: TempDir,
}

impl<'a, E: From<Error> + ToString> Watcher<'a, E> {
    /// Watches the project in the canonical directory `root`, and all else that its runs list.
    ///
    /// `load` loads the project as a run does. That shows whether a new file has changed it.
    pub fn of_project(
        config: &Config,
        root: &Path,
        load: impl Fn() -> Result<Loaded, E> + 'a,
    ) -> Result<Self, Error> {
        let outputs = [root.join("build"), config.top_build_dir(root)].into_iter();
        let outputs = outputs.chain(cuda_toolchain::cache_dir(config.query.env()));
        Self::new(Some(root.to_owned()), outputs.collect(), Box::new(load))
    }

    /// Watches one source, and all else that its runs list, but not the rest of its folder.
    pub fn of_file(
        source: &Path,
        load: impl Fn() -> Result<Loaded, E> + 'a,
    ) -> Result<Self, Error> {
        let mut watcher = Self::new(None, Vec::new(), Box::new(load))?;
        let files = std::path::absolute(source).iter().map(path_text).collect();
        watcher.dirs.take(Listing { files, ..Listing::default() }, i64::MAX);
        Ok(watcher)
    }

    fn new(
        root: Option<PathBuf>,
        outputs: Vec<PathBuf>,
        load: Box<dyn Fn() -> Result<Loaded, E> + 'a>,
    ) -> Result<Self, Error> {
        let dir = tempfile::tempdir().map_err(Error::io("create", "a temporary folder"))?;
        let real_dir = dir.path().canonicalize().map_err(Error::io("find", dir.path()))?;
        let (sender, events) = mpsc::channel();
        let watcher = notify::recommended_watcher(sender)
            .map_err(|error| RequestError::Unwatchable { reason: error.to_string() })?;
        let mut dirs = WatchedDirs::new(watcher, root, outputs);
        dirs.watch(&real_dir);
        let (list, undecided) = (real_dir.join("inputs"), BTreeSet::new());
        Ok(Self {
            load,
            dirs,
            events,
            list,
            began: 0,
            undecided,
            without_plan: None,
            _dir_of_list: dir,
        })
    }

    /// The file that each run must give to [`Plan::list_for_watcher`](crate::Plan::list_for_watcher).
    pub fn list(&self) -> &Path {
        &self.list
    }

    /// Says so if a folder could not be watched. Only the first such folder is named.
    pub fn warning(&self) -> Option<&str> {
        self.dirs.warning.as_deref()
    }

    /// Forgets the last run. Call it before the next one starts.
    pub fn begin_run(&mut self) {
        self.began = cubuild_os::file_clock();
        drop(std::fs::remove_file(&self.list));
        (self.dirs.listing, self.without_plan) = (None, None);
        self.undecided.clear();
    }

    /// Notes that the run has ended by itself, perhaps because its project has no plan.
    pub fn end_run(&mut self) {
        self.without_plan = (!self.list.exists()).then(|| self.planning_result());
    }

    /// The next file whose change matters, if there is one within `time`.
    pub fn next_change(&mut self, time: Duration) -> Option<PathBuf> {
        if let Some(earlier) = self.without_plan {
            let paths = std::mem::take(&mut self.undecided);
            let known = paths
                .iter()
                .find(|path| self.dirs.was_listed(path) || path.ends_with(Manifest::FILE_NAME));
            if let Some(path) =
                known.or_else(|| paths.first().filter(|_| self.planning_result() != earlier))
            {
                return Some(path.clone());
            }
        }
        let (end, mut in_searched_dir) = (Instant::now() + time, None);
        while let Some(Ok(event)) =
            end.checked_duration_since(Instant::now()).map(|left| self.events.recv_timeout(left))
        {
            let Ok(event) = event else { continue };
            // Each header that a compiler opens is an event too.
            if matches!(event.kind, EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write))
            {
                continue;
            }
            let mut changed = event.need_rescan().then(|| PathBuf::from("."));
            let mut paths = event.paths;
            if paths.contains(&self.list)
                && let Some(listing) = Listing::read(&self.list)
            {
                changed = changed.or(self.dirs.take(listing, self.began));
                paths = std::mem::take(&mut self.undecided).into_iter().collect();
            }
            for path in paths {
                match self.dirs.judge(&path) {
                    Impact::Outdated => changed = Some(path.clone()),
                    Impact::MayChangeProject => in_searched_dir = Some(path.clone()),
                    Impact::Nothing => {}
                }
                self.undecided.insert(path);
            }
            if changed.is_some() {
                return changed;
            }
        }
        in_searched_dir.filter(|_| self.project_has_changed())
    }

    /// Waits for a moment without changes, so that one save starts one run.
    pub fn settle(&mut self) {
        let first = Instant::now();
        while first.elapsed() < LONGEST_WAIT && self.next_change(QUIET).is_some() {}
    }

    /// The digest of the project, or of the reason why it has no plan.
    fn planning_result(&self) -> Digest {
        match (self.load)().and_then(|loaded| Ok(loaded.plan()?)) {
            Ok(plan) => digest_of(&plan.loaded.project),
            Err(error) => Digest::of(error.to_string().as_bytes()),
        }
    }

    fn project_has_changed(&self) -> bool {
        let now = (self.load)().ok().map(|loaded| digest_of(&loaded.project));
        now != self.dirs.listing.as_ref().map(|listing| listing.project)
    }
}
