//! What workers are given: the things that a whole build shares, and those of one action.

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use cubuild_observe::{Observer, Watch};
use cubuild_os::{Digest, Tether, path_text};
use cuda_model::{Action, ActionGraph, BuildError};
use memchr::memmem::Finder;

use super::scans::Scans;
use crate::cache::Listing;
use crate::expand::headers_dir;
use crate::files::{Files, lock};
use crate::freshness::World;
use crate::group::LaunchGroup;
use crate::options::Direct;
use crate::roots::{Roots, is_within};

/// What all workers of a build share. Dropping it ends every process that the build has started.
pub(crate) struct Machine<'a> {
    pub(crate) graph: &'a ActionGraph,
    pub(crate) options: &'a Direct,
    pub(crate) files: &'a Files,
    pub(super) roots: Roots,
    pub(super) scans: Scans,
    /// A number that no other build has.
    pub(super) nonce: u64,
    /// The directory of the precompiled headers, or the end of its path.
    headers_dir: String,
    message_style: OnceLock<Digest>,
    observer: OnceLock<Result<Observer, String>>,
    /// What steps have left running in the background. A later step may rely on it.
    survivors: Mutex<Vec<(Tether, Option<Watch>)>>,
}

/// The action that a task is for, and its private directory.
pub(crate) struct Workplace<'a> {
    pub(super) machine: &'a Machine<'a>,
    pub(super) action: &'a Action,
    /// The private directory, as commands name it.
    pub(super) work: String,
    /// Finds the last component of that directory, which no other has.
    work_name: Finder<'static>,
    pub(super) roots: Roots,
    /// The results of its phases that are in the cache, and that other machines could use.
    pub(super) phase_results: Mutex<Vec<Listing>>,
}

impl<'a> Machine<'a> {
    pub(crate) fn new(graph: &'a ActionGraph, options: &'a Direct, files: &'a Files) -> Self {
        let (scans, message_style, observer, survivors) = Default::default();
        let headers_dir = options.group().map_or_else(headers_dir, LaunchGroup::headers_dir) + "/";
        let (roots, nonce) =
            (Roots::of(graph, options.source_root()), RandomState::new().hash_one(()));
        Self {
            graph,
            options,
            files,
            roots,
            scans,
            nonce,
            headers_dir,
            message_style,
            observer,
            survivors,
        }
    }

    pub(crate) fn world(&self) -> World<'a> {
        World { files: self.files, env: &self.options.env, cwd: self.graph.layout.root() }
    }

    /// The digest of all that decides how tools print their messages.
    pub(super) fn message_style(&self) -> Digest {
        *self.message_style.get_or_init(|| {
            cubuild_os::message_style(&self.options.env, self.options.has_terminal())
        })
    }

    /// The build's observer, or why it has none. It is made when the first process is about to start.
    pub(super) fn observer(&self) -> Result<&Observer, &String> {
        let make = || match self.options.observe {
            true => Observer::new().map_err(|error| format!("no tool can be watched: {error}")),
            false => Err("observing is switched off".to_owned()),
        };
        self.observer.get_or_init(make).as_ref()
    }

    pub(super) fn keep_until_the_end(&self, tether: Tether, watch: Option<Watch>) {
        lock(&self.survivors).push((tether, watch));
    }
}

impl<'a> Workplace<'a> {
    pub(crate) fn new(machine: &'a Machine<'a>, action: &'a Action, work: String) -> Self {
        let work_name = Finder::new(work.rsplit('/').next().unwrap_or(&work)).into_owned();
        let roots = machine.roots.with_work(&work, &machine.graph.layout);
        Self { machine, action, work, work_name, roots, phase_results: Mutex::default() }
    }

    pub(super) fn cwd(&self) -> &'a str {
        self.machine.graph.layout.root()
    }

    /// The absolute form of a path as a command names it.
    pub(super) fn path(&self, path: &str) -> String {
        path_text(Path::new(self.cwd()).join(path))
    }

    /// Whether `path` lies in the private directory, however it is spelled, or is a precompiled header.
    pub(super) fn is_private(&self, path: &str) -> bool {
        self.work_name.find(path.as_bytes()).is_some() || path.contains(&self.machine.headers_dir)
    }

    /// Whether a header is the project's own, and not part of a package that is installed in it.
    pub(super) fn is_own_header(&self, path: &str) -> bool {
        let (graph, path) = (self.machine.graph, self.path(path));
        let own = [self.cwd(), graph.layout.build_dir()];
        own.into_iter().chain(self.machine.options.source_root()).any(|dir| is_within(&path, dir))
            && !graph.toolkit_root.as_ref().is_some_and(|toolkit| is_within(&path, toolkit))
            && !path.contains("/site-packages/")
    }

    pub(super) fn read(&self, path: &str) -> Result<Vec<u8>, BuildError> {
        let path = self.path(path);
        std::fs::read(&path).map_err(BuildError::io("read", &path))
    }

    pub(super) fn write(&self, path: &str, bytes: &[u8]) -> Result<(), BuildError> {
        let path = self.path(path);
        std::fs::write(&path, bytes).map_err(BuildError::io("write", &path))
    }

    /// Makes the directory that `path` is to lie in.
    pub(super) fn create_parent(&self, path: &str) -> Result<(), BuildError> {
        let path = self.path(path);
        let dir = Path::new(&path).parent().unwrap_or(Path::new(&path));
        std::fs::create_dir_all(dir).map_err(BuildError::io("create", dir))
    }
}
