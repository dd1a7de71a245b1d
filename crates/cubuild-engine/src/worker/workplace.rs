//! What workers are given: the things that a whole build shares, and those of one action.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use cubuild_observe::{Observer, Report, Watch};
use cubuild_os::{Digest, Stamp, Tether, path_text};
use cuda_model::{Action, ActionGraph, BuildError, FilePath, Layout};
use memchr::memmem::Finder;
use rustc_hash::FxHashMap;

use super::message_style::message_style;
use crate::cache::Listing;
use crate::files::Files;
use crate::footprint::{Fact, Footprint, Group, Usage};
use crate::freshness::World;
use crate::mutex::lock;
use crate::roots::{Roots, is_in_python_package, is_within};
use crate::settings::Settings;

/// What workers may take for granted about the tools of a build.
#[derive(Debug, Clone, Copy)]
pub struct ToolKnowledge {
    /// Whether only programs have run of which it is known which variables they read.
    pub are_known_programs: fn(&Report) -> bool,
    /// Whether a file with this text cannot put its own path into what is compiled from it.
    pub hides_own_path: fn(&[u8]) -> bool,
    /// The directories in which a compile looks for headers, as its command names them.
    pub include_dirs: fn(&Action, &Layout) -> Vec<String>,
}

/// The result of each scan so far, by the digests of its name and of its text.
type Scans = FxHashMap<(Digest, Digest), Box<dyn Any + Send>>;

/// What all workers of a build share. Dropping it ends every process that the build has started.
pub(crate) struct Machine<'a> {
    pub(crate) graph: &'a ActionGraph,
    pub(crate) settings: &'a Settings,
    pub(crate) files: &'a Files,
    /// Where actions keep files for each other, if they can.
    pub(crate) shared_dir: Option<FilePath>,
    pub(super) knowledge: ToolKnowledge,
    pub(super) roots: Roots,
    scans: Mutex<Scans>,
    nonce: u64,
    message_style: OnceLock<Digest>,
    observer: OnceLock<Result<Observer, String>>,
    /// What commands have left running in the background. A later command may rely on it.
    survivors: Mutex<Vec<(Tether, Option<Watch>)>>,
}

/// The machine as a worker sees it for one action. Paths are as that action's commands name them.
pub struct Workplace<'a> {
    pub(super) machine: &'a Machine<'a>,
    pub(super) action: &'a Action,
    /// The action's private directory.
    pub work: String,
    /// The roots, with that directory among them.
    pub roots: Roots,
    /// Find the private and the shared directory in a path, however it starts.
    private_names: Vec<Finder<'static>>,
    /// The results of its parts that are in the cache, and that other machines could use.
    pub(super) part_results: Mutex<Vec<Listing>>,
}

impl ToolKnowledge {
    /// Nothing is known.
    pub const NONE: Self = Self {
        are_known_programs: |_| false,
        hides_own_path: |_| false,
        include_dirs: |_, _| Vec::new(),
    };
}

impl<'a> Machine<'a> {
    pub(crate) fn new(
        graph: &'a ActionGraph,
        settings: &'a Settings,
        files: &'a Files,
        shared_dir: Option<FilePath>,
        knowledge: ToolKnowledge,
    ) -> Self {
        Self {
            graph,
            settings,
            files,
            shared_dir,
            knowledge,
            roots: Roots::of(graph, settings.source_root.as_deref()),
            scans: Mutex::default(),
            nonce: RandomState::new().hash_one(()),
            message_style: OnceLock::new(),
            observer: OnceLock::new(),
            survivors: Mutex::default(),
        }
    }

    pub(crate) fn world(&self) -> World<'a> {
        World { files: self.files, env: &self.settings.env, cwd: self.graph.layout.root() }
    }

    /// The build's observer, or why it has none. It is made when the first process is about to start.
    pub(super) fn observer(&self) -> Result<&Observer, &String> {
        let make = || match self.settings.observe {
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
        // No other directory has the last component of the private one.
        let work_name = work.rsplit('/').next().unwrap_or(&work).to_owned();
        let names =
            machine.shared_dir.iter().map(|dir| format!("{}/", dir.as_str())).chain([work_name]);
        let private_names = names.map(|name| Finder::new(&name).into_owned()).collect();
        let layout = &machine.graph.layout;
        let include_dirs = (machine.knowledge.include_dirs)(action, layout);
        let variables = action.env.iter().filter_map(|(_, value)| value.as_deref());
        let roots = machine.roots.with_headers(&include_dirs, &Vec::from_iter(variables), layout);
        let (roots, part_results) = (roots.with_work(&work, layout), Mutex::default());
        Self { machine, action, work, roots, private_names, part_results }
    }

    /// The build's settings.
    pub fn settings(&self) -> &'a Settings {
        self.machine.settings
    }

    /// A number that no other build has.
    pub fn build_id(&self) -> u64 {
        self.machine.nonce
    }

    /// The digest of all that decides how tools print their messages.
    pub fn message_style(&self) -> Digest {
        let style = || message_style(&self.settings().env, self.settings().has_terminal());
        *self.machine.message_style.get_or_init(style)
    }

    /// The directory in which commands run.
    pub fn cwd(&self) -> &'a str {
        self.machine.graph.layout.root()
    }

    /// The absolute form of a path.
    pub fn path(&self, path: &str) -> String {
        path_text(Path::new(self.cwd()).join(path))
    }

    /// Whether `path` lies in the private or the shared directory, however it is spelled.
    pub(super) fn is_private(&self, path: &str) -> bool {
        self.private_names.iter().any(|name| name.find(path.as_bytes()).is_some())
    }

    /// Whether a file is the project's own, and not part of a package that is installed in it.
    pub fn is_projects_own(&self, path: &str) -> bool {
        let (graph, path) = (self.machine.graph, self.path(path));
        let dirs = [self.cwd(), graph.layout.build_dir()].into_iter();
        dirs.chain(self.settings().source_root.as_deref()).any(|dir| is_within(&path, dir))
            && !graph.toolkit_root.as_ref().is_some_and(|toolkit| is_within(&path, toolkit))
            && !is_in_python_package(&path)
    }

    /// The bytes of a file.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, BuildError> {
        let path = self.path(path);
        std::fs::read(&path).map_err(BuildError::io("read", &path))
    }

    pub(crate) fn read_with_footprint(&self, path: &str) -> (Option<String>, Arc<Footprint>) {
        let (bytes, path) = (self.read(path).ok(), self.path(path));
        let executable = Stamp::of(&path).is_some_and(|stamp| stamp.executable);
        let digest = bytes.as_deref().map(Digest::of);
        let contents = |digest| Fact::Contents { digest, executable, usage: Usage::Read };
        let footprint = Footprint::of([(path.as_str(), digest.map_or(Fact::Absent, contents))]);
        (bytes.and_then(|bytes| String::from_utf8(bytes).ok()), Arc::new(footprint))
    }

    /// Writes a file in a directory that exists.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<(), BuildError> {
        let path = self.path(path);
        std::fs::write(&path, bytes).map_err(BuildError::io("write", &path))
    }

    /// Writes a file, and makes its directory first.
    pub fn write_new(&self, path: &str, bytes: &[u8]) -> Result<(), BuildError> {
        self.create_parent(path).and_then(|()| self.write(path, bytes))
    }

    pub(super) fn create_parent(&self, path: &str) -> Result<(), BuildError> {
        let path = self.path(path);
        let dir = Path::new(&path).parent().unwrap_or(Path::new(&path));
        std::fs::create_dir_all(dir).map_err(BuildError::io("create", dir))
    }

    /// The stamp of the file with this absolute path, as the build has first seen it.
    pub fn stamp(&self, path: &str) -> Option<Stamp> {
        self.machine.files.stamp(path)
    }

    /// The path of the first of these facts that no longer holds.
    pub fn changed_file(&self, groups: &[Group]) -> Option<String> {
        Some(groups.iter().find_map(|group| self.machine.world().difference(group))?.path)
    }

    /// What `scan` finds in the file with this absolute path, unless that no longer has this digest.
    ///
    /// The build calls the scan with this `name` only once for each digest. No scan decides what a
    /// tool has read. It only asks what the files that the tool did read can tell apart.
    pub fn scan<T: Clone + Send + 'static>(
        &self,
        name: impl AsRef<[u8]>,
        path: &str,
        digest: Digest,
        scan: impl FnOnce(&[u8]) -> T,
    ) -> Option<T> {
        let name = Digest::of(name.as_ref());
        if let Some(known) = lock(&self.machine.scans).get(&(name, digest)) {
            return known.downcast_ref().cloned();
        }
        let result = scan(&std::fs::read(path).ok().filter(|text| Digest::of(text) == digest)?);
        lock(&self.machine.scans).insert((name, digest), Box::new(result.clone()));
        Some(result)
    }

    /// Whether the file with this absolute path and digest can put its own path into a program.
    pub fn may_show_own_path(&self, path: &str, digest: Digest) -> bool {
        self.scan("own path", path, digest, self.machine.knowledge.hides_own_path) != Some(true)
    }
}
