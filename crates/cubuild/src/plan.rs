//! A project with its toolchain, and the plan that comes of the two.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_model::{
    ActionGraph, Backend, Environment, Event, Goal, PlanOptions, Product, Project, Summary,
};
use cuda_toolchain::Found;
use cuda_toolchain::internal::{EnvFlags, VARIABLES};

use crate::{CompileCommands, Config, Error, Manifest, clean, compile_commands};

/// A project and its toolchain. Each may be changed before [`plan`](Self::plan).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// The project, with globs, conditions and variables resolved.
    pub project: Project,
    /// The toolchain, and how it was chosen.
    pub found: Found,
    /// What else the plan depends on.
    pub options: PlanOptions,
    /// What the project was read from.
    pub watched: Watched,
    env: Environment,
    top: PathBuf,
    compile_commands: CompileCommands,
    manifest: Option<Manifest>,
}

/// What a project was read from. A change to any of it calls for a new plan.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watched {
    /// The absolute paths of the manifests.
    pub files: BTreeSet<String>,
    /// The absolute paths of the directories that globs listed.
    pub dirs: BTreeSet<String>,
    /// The variables that the manifest names.
    pub variables: BTreeSet<String>,
}

/// The actions of a project, ready for a backend.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The actions, goals, products and notices.
    pub graph: ActionGraph,
    /// What they were made from.
    pub loaded: Loaded,
}

impl Loaded {
    pub(crate) fn new(
        config: &Config,
        project: Project,
        found: Found,
        options: PlanOptions,
        top: PathBuf,
        watched: Watched,
        manifest: Option<Manifest>,
    ) -> Self {
        Self {
            project,
            found,
            options,
            watched,
            env: config.query.env().clone(),
            top,
            compile_commands: config.compile_commands,
            manifest,
        }
    }

    /// Finds the libraries that the project names, and the GPUs if it needs them, and plans it.
    pub fn plan(mut self) -> Result<Plan, Error> {
        let deps = self.project.external_deps();
        if deps.contains("torch") && self.options.architectures.is_none() {
            let name = "TORCH_CUDA_ARCH_LIST";
            self.options.architectures =
                EnvFlags::architectures(&self.env, name)?.map(|request| (request, name.to_owned()));
        }
        self.found.find_libraries(deps);
        if self.options.needs_gpus(&self.project) {
            self.found.probe_gpus();
        }
        let mut graph = cuda_model::plan(&self.project, &self.found.toolchain, &self.options)
            .map_err(|error| match &self.manifest {
                Some(manifest) => manifest.locate(&error),
                None => error.into(),
            })?;
        let ignored = self
            .found
            .skipped
            .iter()
            .filter(|line| line.contains("(the saved default)"))
            .map(|line| format!("passed over {line}"));
        graph.notices.splice(0..0, ignored.chain(self.found.notices.iter().cloned()));
        Ok(Plan { graph, loaded: self })
    }

    /// The variables that decide what the plan is, with their values.
    pub fn variables(&self) -> Vec<(String, Option<String>)> {
        let known = VARIABLES.iter().chain(EnvFlags::tool_variables()).copied();
        let names: BTreeSet<&str> =
            known.chain(self.watched.variables.iter().map(String::as_str)).collect();
        names
            .into_iter()
            .map(|name| (name.to_owned(), self.env.get(name).map(str::to_owned)))
            .collect()
    }
}

impl Plan {
    /// Builds `goals`, or everything if there are none.
    pub fn build(
        &self,
        backend: &dyn Backend,
        goals: &[String],
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, Error> {
        goals.iter().try_for_each(|name| self.goal(name).map(drop))?;
        self.prepare()?;
        Ok(backend.build(&self.graph, goals, events).map_err(crate::advice::advise)?)
    }

    /// The goal of a target or a command.
    pub fn goal(&self, name: &str) -> Result<&Goal, Error> {
        self.graph.goal(name).map_err(|error| match &self.loaded.manifest {
Some(manifest) if manifest.has_target(name) => Error::Request(format!("the target `{name}` is disabled; see its `enabled`, and set the option with `--set`")),
_ => error.into(),
})
    }

    /// Brings the compilation database up to date, notes what `clean` may delete, and removes the
    /// headers and libraries that only an earlier plan had.
    ///
    /// [`build`](Self::build) does this itself. Call it before generating files for Ninja or Make.
    pub fn prepare(&self) -> Result<(), Error> {
        clean::record(&self.graph)?;
        compile_commands::update(
            self,
            self.loaded.compile_commands,
            &self.top_build_dir().join("compile_commands.json"),
        )
    }

    /// The directory that holds the profiles.
    pub fn top_build_dir(&self) -> &Path {
        &self.loaded.top
    }

    /// The absolute path of a product's program or library.
    pub fn path_of(&self, product: &Product) -> Option<PathBuf> {
        product.file.as_ref().map(|file| self.graph.layout.absolute(file).into())
    }

    /// The command that runs an executable with its `args`, in its `working-dir`.
    ///
    /// On Windows, which has no run path, the directories of its DLLs lead `PATH`.
    pub fn command(&self, product: &Product) -> Option<std::process::Command> {
        let (layout, env) = (&self.graph.layout, &self.loaded.env);
        let mut command = std::process::Command::new(self.path_of(product)?);
        command.args(&product.args).env_clear().envs(env.iter());
        if let Some(dir) = &product.working_dir {
            command.current_dir(layout.absolute(dir));
        }
        if self.graph.platform.is_windows() {
            let dirs = product
                .runtime_dirs
                .iter()
                .map(|dir| layout.absolute(dir))
                .chain(env.get("PATH").map(str::to_owned));
            command.env("PATH", dirs.collect::<Vec<_>>().join(";"));
        }
        Some(command)
    }
}
