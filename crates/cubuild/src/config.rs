//! The choices that are the user's and not the project's: toolkit, profile, options, directories.

use std::panic::RefUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use backend_direct::{Cache, Direct, LookAhead};
use cuda_arch::Request;
use cuda_model::{Cancel, Environment, Layout, PlanOptions};
use cuda_toolchain::Query;
use cuda_toolchain::internal::EnvFlags;

use crate::backend;
use crate::clean::LAZY_DIR;
use crate::compile_commands::CompileCommands;
use crate::dependency::Dependency;
use crate::dependency_trees::TreeChoices;
use crate::early_builds::EarlyBuilds;
use crate::emulation::EMULATED_DIR;
use crate::error::{Error, RequestError};
use crate::events::{Listener, LoadEvent};
use crate::manifest::Manifest;

/// The variable that asks for a lazy build.
pub const LAZY_VARIABLE: &str = "CUBUILD_LAZY";

/// The variable that asks a build script or `exec` to build for the emulator.
pub const EMULATE_VARIABLE: &str = "CUBUILD_EMULATE";

/// How a project is to be built.
#[derive(Debug, Clone)]
#[must_use]
pub struct Config {
    pub(crate) query: Query,
    pub(crate) profile: String,
    pub(crate) architectures: Option<(Request, String)>,
    pub(crate) set: Vec<(String, String)>,
    pub(crate) build_dir: Option<PathBuf>,
    pub(crate) launcher: Vec<String>,
    pub(crate) compile_commands: CompileCommands,
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) trees: TreeChoices,
    pub(crate) early: EarlyBuilds,
    pub(crate) emulates: bool,
    lazy: bool,
    program: Option<PathBuf>,
    /// Follows the profile's name in that of the build directory, as in `release+address`.
    pub(crate) dir_suffix: String,
}

impl Config {
    /// A release build with the first toolkit that `env` leads to.
    ///
    /// The remote cache's credentials in `env` reach no program that a build runs, and no manifest.
    pub fn new(env: Environment) -> Self {
        let (architectures, set, build_dir, launcher, compile_commands) = Default::default();
        Self {
            lazy: env.switch(LAZY_VARIABLE).unwrap_or(false),
            program: None,
            query: Query::new(crate::credentials::withhold(env)),
            profile: "release".to_owned(),
            architectures,
            set,
            build_dir,
            launcher,
            compile_commands,
            dependencies: Vec::new(),
            trees: TreeChoices::default(),
            early: EarlyBuilds::default(),
            emulates: false,
            dir_suffix: String::new(),
        }
    }

    /// Changes which toolchain is wanted.
    pub fn toolchain(mut self, change: impl FnOnce(Query) -> Query) -> Self {
        self.query = change(self.query);
        self
    }

    /// Sets the profile.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profile = name.into();
        self
    }

    /// Replaces the project's architectures. Messages say that they come from `origin`, such as `--arch`.
    pub fn architectures(mut self, request: Request, origin: &str) -> Self {
        self.architectures = Some((request, origin.to_owned()));
        self
    }

    /// Sets an option of the manifest, or as `DEPENDENCY::NAME` one of a dependency.
    pub fn set(mut self, option: &str, value: impl ToString) -> Self {
        self.set.push((option.to_owned(), value.to_string()));
        self
    }

    /// Sets the directory that holds the profiles, in place of `build` in the project's root.
    pub fn build_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.build_dir = Some(dir.into());
        self
    }

    /// Builds programs whose kernels run on the CPU, in `emulated` below the build directory.
    ///
    /// That needs the feature `emulate`. The running program is copied into the cache, where it translates their kernels.
    pub fn emulate(mut self, on: bool) -> Self {
        self.emulates = on;
        self
    }

    /// Builds programs whose kernels compile at their first use, in `lazy` below the build directory.
    ///
    /// `CUBUILD_LAZY=1` asks for that too. Only the [`direct`](Self::direct) backend does it, and the
    /// programs need the [`cubuild` program](Self::program). Emulated and cross builds are never lazy.
    pub fn lazy(mut self, on: bool) -> Self {
        self.lazy = on;
        self
    }

    /// Names the `cubuild` program that lazy programs start, in place of the one on `PATH`.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.program = Some(path.into());
        self
    }

    /// Runs every compile through a command, such as `sccache`.
    pub fn launcher(mut self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.launcher = command.into_iter().map(Into::into).collect();
        self
    }

    /// Sets which compilation database a build keeps current.
    pub fn compile_commands(mut self, style: CompileCommands) -> Self {
        self.compile_commands = style;
        self
    }

    /// Adds a dependency to the manifest or the project that is loaded.
    pub fn dependency(mut self, dependency: Dependency) -> Self {
        self.dependencies.push(dependency);
        self
    }

    /// Takes a dependency from a folder, whatever the manifests say. Its pin stays as it is.
    pub fn override_dependency(mut self, name: &str, dir: impl Into<PathBuf>) -> Self {
        self.trees.overrides.push((name.to_owned(), dir.into()));
        self
    }

    /// Makes it an error if a dependency would have to be downloaded.
    pub fn offline(mut self, on: bool) -> Self {
        self.trees.offline = on;
        self
    }

    /// Makes it an error if `cubuild.lock` would have to change.
    pub fn locked(mut self, on: bool) -> Self {
        self.trees.locked = on;
        self
    }

    /// Calls `listener` with what happens while a project is loaded and planned.
    pub fn listen(
        mut self,
        listener: impl Fn(LoadEvent) + Send + Sync + RefUnwindSafe + 'static,
    ) -> Self {
        self.early.listener = Listener(Some(Arc::new(listener)));
        self
    }

    /// Lets another thread stop a fetch, the checks, or a command with `folder`.
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.early.cancel = cancel;
        self
    }

    /// Limits how many processes run at once, both while loading and in [`direct`](Self::direct).
    pub fn jobs(mut self, count: usize) -> Self {
        self.early.jobs = Some(count);
        self
    }

    /// Has those processes take their tokens from a jobserver, such as the [`inherited_jobserver`].
    pub fn jobserver(mut self, client: jobserver::Client) -> Self {
        self.early.jobserver = Some(client);
        self
    }

    /// Neither reads nor fills a cache, both while loading and in [`direct`](Self::direct).
    pub fn no_cache(mut self, on: bool) -> Self {
        self.early.without_cache = on;
        self
    }

    /// The environment, and the toolchain that is wanted.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The direct backend with the user's cache, and with the remote cache that
    /// `CUBUILD_REMOTE_CACHE` names. That needs the feature `remote`; without it, builds give a notice.
    pub fn direct(&self) -> Result<Direct, Error> {
        let (env, direct) = (self.query.env(), self.early.direct(self.query.env())?);
        if !self.is_lazy() {
            return Ok(direct);
        }
        let program =
            self.program.clone().or_else(|| cubuild_os::which("cubuild", env.get_os("PATH")));
        Ok(direct.lazy(cubuild_os::path_text(program.ok_or(RequestError::NoProgramForLazyBuild)?)))
    }

    pub(crate) fn is_lazy(&self) -> bool {
        self.lazy && !self.emulates && self.query.cross().is_none()
    }

    /// Starts checking the files of a manifest's last build on another thread.
    ///
    /// Call it before [`load`](Self::load), and give the result to `Direct::look_ahead`. Drop it instead
    /// if loading has fetched a dependency, since it may have seen the files from before that.
    pub fn look_ahead(&self, manifest: &Manifest) -> Result<Option<LookAhead>, Error> {
        let cache = if self.early.without_cache { None } else { self.cache()? };
        let Ok((_, options)) = self.plan_options(manifest.root()) else { return Ok(None) };
        Ok(Some(LookAhead::start(options.layout, self.query.env().clone(), cache)))
    }

    /// The user's local cache, bounded by `CUBUILD_CACHE_SIZE`. There is none without a home directory.
    pub fn cache(&self) -> Result<Option<Cache>, Error> {
        backend::local_cache(self.query.env())
    }

    /// The directory that holds the profiles of a project in `root`. It need not exist.
    pub fn top_build_dir(&self, root: &Path) -> PathBuf {
        resolve(&self.build_dir.clone().unwrap_or_else(|| root.join("build")))
    }

    pub(crate) fn plan_options(&self, root: &Path) -> Result<(PathBuf, PlanOptions), Error> {
        let top = self.top_build_dir(root);
        let triple = self.query.cross().map(|platform| platform.triple());
        for name in triple.into_iter().chain([self.profile.as_str()]) {
            if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', ':']) {
                return Err(RequestError::BuildDirName { name: name.to_owned() }.into());
            }
        }
        let name = format!("{}{}", self.profile, self.dir_suffix);
        let folder = if self.emulates { Some(EMULATED_DIR) } else { triple };
        let folder = folder.or(self.is_lazy().then_some(LAZY_DIR));
        let build = resolve(&top.join(folder.unwrap_or_default()).join(name));
        let text = |path: &Path| match path.to_str() {
            Some(_) => Ok(cubuild_os::path_text(path)),
            None => Err(RequestError::PathEncoding { path: path.to_owned() }),
        };
        let mut options = PlanOptions::new(Layout::new(&text(root)?, &text(&build)?));
        let env = self.query.env();
        let from_env = EnvFlags::read(env)?;
        (options.flags, options.nvcc_prepend, options.nvcc_append) =
            (from_env.flags, from_env.nvcc_prepend, from_env.nvcc_append);
        options.architectures = match &self.architectures {
            Some(given) => Some(given.clone()),
            None => EnvFlags::architectures(env, "CUDAARCHS")?
                .map(|request| (request, "CUDAARCHS".to_owned())),
        };
        options.profile.clone_from(&self.profile);
        options.launcher.clone_from(&self.launcher);
        Ok((top, options))
    }
}

/// The jobserver of the Make or Cargo that started this process, if its pipe is really open.
///
/// # Safety
///
/// Make may name descriptors that it has closed. So unless they are known to be open, this process
/// must not have opened a pipe yet, which could be taken for the jobserver's.
#[allow(unsafe_code)]
pub unsafe fn inherited_jobserver() -> Option<jobserver::Client> {
    // SAFETY: the caller vouches for the descriptors. They are duplicated, and never closed.
    unsafe { jobserver::Client::from_env_ext(true) }.client.ok()
}

/// `path` without symbolic links, as far as it exists.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let existing = path
        .ancestors()
        .find_map(|dir| Some((dir.canonicalize().ok()?, path.strip_prefix(dir).ok()?)));
    existing.map_or(path.clone(), |(real, rest)| {
        rest.iter().fold(real, |dir, part| {
            if part == ".." { dir.parent().unwrap_or(&dir).to_owned() } else { dir.join(part) }
        })
    })
}
