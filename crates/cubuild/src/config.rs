//! The choices that are the user's and not the project's: toolkit, profile, options, directories.

use std::path::{Path, PathBuf};

use backend_direct::{Cache, Direct, LookAhead};
use cuda_arch::{Request, VersionReq};
use cuda_model::{Environment, Layout, PlanOptions, Project};
use cuda_toolchain::internal::EnvFlags;
use cuda_toolchain::{Found, Query};

use crate::compile_commands::CompileCommands;
use crate::error::Error;
use crate::manifest::{Context, Evaluated, Manifest};
use crate::plan::Loaded;
use crate::remote;
use crate::watched::Watched;

const ANY_HOST: &str = "-allow-unsupported-compiler";

/// How a project is to be built.
#[derive(Debug, Clone)]
pub struct Config {
    pub(crate) query: Query,
    pub(crate) profile: String,
    pub(crate) architectures: Option<(Request, String)>,
    pub(crate) set: Vec<(String, String)>,
    pub(crate) build_dir: Option<PathBuf>,
    pub(crate) launcher: Vec<String>,
    pub(crate) compile_commands: CompileCommands,
}

impl Config {
    /// A release build with the first toolkit that `env` leads to.
    pub fn new(env: Environment) -> Self {
        let (architectures, set, build_dir, launcher, compile_commands) = Default::default();
        Self {
            query: Query::new(env),
            profile: "release".to_owned(),
            architectures,
            set,
            build_dir,
            launcher,
            compile_commands,
        }
    }

    /// Changes which toolchain is wanted.
    #[must_use]
    pub fn toolchain(mut self, change: impl FnOnce(Query) -> Query) -> Self {
        self.query = change(self.query);
        self
    }

    /// Sets the profile.
    #[must_use]
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profile = name.into();
        self
    }

    /// Replaces the project's architectures. Messages say that they come from `origin`, such as `--arch`.
    #[must_use]
    pub fn architectures(mut self, request: Request, origin: &str) -> Self {
        self.architectures = Some((request, origin.to_owned()));
        self
    }

    /// Sets an option of the manifest.
    #[must_use]
    pub fn set(mut self, option: &str, value: impl ToString) -> Self {
        self.set.push((option.to_owned(), value.to_string()));
        self
    }

    /// Sets the directory that holds the profiles, in place of `build` in the project's root.
    #[must_use]
    pub fn build_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.build_dir = Some(dir.into());
        self
    }

    /// Runs every compile through a command, such as `sccache`.
    #[must_use]
    pub fn launcher(mut self, command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.launcher = command.into_iter().map(Into::into).collect();
        self
    }

    /// Sets which compilation database a build keeps current.
    #[must_use]
    pub fn compile_commands(mut self, style: CompileCommands) -> Self {
        self.compile_commands = style;
        self
    }

    /// The environment, and the toolchain that is wanted.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// Finds the toolchain for a manifest, and evaluates the manifest for it.
    pub fn load(&self, manifest: &Manifest) -> Result<Loaded, Error> {
        let found = self.find(manifest.requirement(), manifest.mentions(ANY_HOST));
        let (top, options) = self.plan_options(manifest.root())?;
        // A wrong manifest is reported first, since it may be why no toolkit fits.
        let Evaluated { project, watched, origins } =
            manifest.evaluate(&self.context(&options.layout, &top, found.as_ref().ok()))?;
        Ok(Loaded { watched, origins: Some(origins), ..self.loaded(project, found?, options, top) })
    }

    /// Finds the toolchain for a project that was made in Rust, with paths relative to `root`.
    pub fn load_project(&self, project: Project, root: &Path) -> Result<Loaded, Error> {
        let any_host = project
            .all_usage()
            .flat_map(|usage| &usage.flags.cuda)
            .any(|flag| flag.ends_with(ANY_HOST));
        let found = self.find(project.cuda.clone(), any_host)?;
        let (top, options) =
            self.plan_options(&root.canonicalize().map_err(Error::io("find", root))?)?;
        Ok(self.loaded(project, found, options, top))
    }

    /// The direct backend with the user's cache, and with the remote cache that
    /// `CUBUILD_REMOTE_CACHE` names. That needs the feature `remote`; without it, builds give a notice.
    pub fn direct(&self) -> Result<Direct, Error> {
        let remote = remote::store(self.query.env())?;
        let cache = self.cache()?.map(|local| remote.into_iter().fold(local, Cache::with_remote));
        Ok(cache.into_iter().fold(self.direct_without_cache()?, Direct::cache))
    }

    /// The direct backend without a cache, and with the choices that variables make.
    #[doc(hidden)]
    pub fn direct_without_cache(&self) -> Result<Direct, Error> {
        let env = self.query.env();
        let is_on = |name| env.get(name).is_some_and(|value| !["", "0"].contains(&value));
        let direct = Direct::new(env.clone())
            .observe(env.get("CUBUILD_OBSERVE") != Some("0"))
            .keep_warm(is_on("CUBUILD_KEEP_WARM"))
            .eager(is_on("CUBUILD_EAGER"));
        let names = env.get("CUBUILD_WITHOUT").unwrap_or_default().split([',', ' ']);
        let wrong =
            |error| Error::Request(format!("the variable CUBUILD_WITHOUT is wrong: {error}"));
        names
            .filter(|name| !name.is_empty())
            .try_fold(direct, |direct, name| Ok(direct.without(name.parse().map_err(wrong)?)))
    }

    /// Begins to look at the files of a manifest's last build, for [`Direct::look_ahead`].
    #[doc(hidden)]
    pub fn look_ahead(&self, manifest: &Manifest, cache: Option<Cache>) -> Option<LookAhead> {
        let (_, options) = self.plan_options(manifest.root()).ok()?;
        Some(LookAhead::start(options.layout, self.query.env().clone(), cache))
    }

    /// The user's local cache, bounded by `CUBUILD_CACHE_SIZE`. There is none without a home directory.
    pub fn cache(&self) -> Result<Option<Cache>, Error> {
        let cache = cuda_toolchain::cache_dir(self.query.env()).map(Cache::new);
        let Some(text) = self.query.env().get("CUBUILD_CACHE_SIZE") else { return Ok(cache) };
        let wrong = || {
            Error::Request(format!(
                "the variable CUBUILD_CACHE_SIZE is wrong: write `{text}` like `500M` or `20G`"
            ))
        };
        let upper = text.trim().to_ascii_uppercase();
        let digits = upper.trim_end_matches(['I', 'B']);
        let power =
            "KMGT".find(digits.chars().next_back().ok_or_else(wrong)?).map_or(0, |at| at + 1);
        let number: f64 = digits[..digits.len() - power.min(1)]
            .trim()
            .parse()
            .ok()
            .filter(|number| *number > 0.0)
            .ok_or_else(wrong)?;
        Ok(cache.map(|cache| cache.limit((number * 1024_f64.powi(power as i32)) as u64)))
    }

    /// The directory that holds the profiles of a project in `root`. It need not exist.
    pub fn top_build_dir(&self, root: &Path) -> PathBuf {
        resolve(&self.build_dir.clone().unwrap_or_else(|| root.join("build")))
    }

    /// What a manifest is evaluated against.
    pub(crate) fn context<'a>(
        &'a self,
        layout: &'a Layout,
        top: &'a Path,
        found: Option<&'a Found>,
    ) -> Context<'a> {
        Context {
            profile: &self.profile,
            set: &self.set,
            env: self.query.env(),
            layout,
            top,
            found,
        }
    }

    fn loaded(&self, project: Project, found: Found, options: PlanOptions, top: PathBuf) -> Loaded {
        Loaded {
            project,
            found,
            options,
            watched: Watched::default(),
            env: self.query.env().clone(),
            top,
            compile_commands: self.compile_commands,
            origins: None,
        }
    }

    fn find(
        &self,
        versions: Option<VersionReq>,
        any_host: bool,
    ) -> Result<Found, cuda_toolchain::Error> {
        let query = versions.into_iter().fold(self.query.clone(), Query::requirement);
        if any_host { query.allow_unsupported_host() } else { query }.find()
    }

    pub(crate) fn plan_options(&self, root: &Path) -> Result<(PathBuf, PlanOptions), Error> {
        let top = self.top_build_dir(root);
        let triple = self.query.cross().map(|platform| platform.triple());
        for name in triple.into_iter().chain([self.profile.as_str()]) {
            if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', ':']) {
                return Err(Error::Request(format!(
                    "`{name}` cannot name a build directory; give a plain name such as `release`"
                )));
            }
        }
        let build = resolve(&top.join(triple.unwrap_or_default()).join(&self.profile));
        let text = |path: &Path| match path.to_str() {
            Some(_) => Ok(cubuild_os::path_text(path)),
            None => Err(Error::Request(format!(
                "the path `{}` is not UTF-8; rename it",
                path.display()
            ))),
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
/// Call this before opening any file, or another's descriptor could be taken for the pipe.
#[allow(unsafe_code)]
pub fn inherited_jobserver() -> Option<jobserver::Client> {
    // SAFETY: the descriptors are checked to be pipes, and are duplicated, never closed.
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
