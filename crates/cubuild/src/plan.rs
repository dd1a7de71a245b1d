//! A project with its toolchain, and the plan that comes of the two.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cubuild_os::BuildLock;
use cuda_model::internal::{dependency_of, needed_names, wait_for_lock};
use cuda_model::{
    ActionGraph, Backend, Environment, Event, FilePath, Goal, PlanError, PlanOptions, Product,
    Project, Summary, TargetKind,
};
use cuda_toolchain::Found;
use cuda_toolchain::internal::{EnvFlags, VARIABLES};

use crate::compile_commands::{CompileCommands, Database};
use crate::early_builds::{self, EarlyBuilds};
use crate::error::{Error, RequestError};
use crate::manifest::{ManifestOption, Origins};
use crate::outputs::Outputs;
use crate::packages::{self, Cmake, Package};
use crate::planner_lookups;
use crate::watched::Watched;

/// A project and its toolchain. Each may be changed before [`plan`](Self::plan).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Loaded {
    /// The project, with globs, conditions and variables resolved. It has all targets of its
    /// dependencies, until the plan drops those that nothing needs.
    pub project: Project,
    /// The toolchain, and how it was chosen.
    pub found: Found,
    /// What else the plan depends on.
    pub options: PlanOptions,
    /// What the project was read from.
    pub watched: Watched,
    /// The options that its manifest and those of its dependencies have.
    pub manifest_options: Vec<ManifestOption>,
    pub(crate) env: Environment,
    /// The directory that holds the profiles.
    pub(crate) top: PathBuf,
    pub(crate) compile_commands: CompileCommands,
    /// Where the project's values stand in its manifest, if it has one.
    pub(crate) origins: Option<Arc<Origins>>,
    /// The error to give if the project turns out to need the toolkit that was not found.
    pub(crate) why_no_toolkit: Option<String>,
    pub(crate) packages: Vec<Package>,
    /// What the bare name of each dependency stands for in `deps`.
    pub(crate) aliases: BTreeMap<String, Vec<String>>,
    pub(crate) early: EarlyBuilds,
    pub(crate) is_lazy: bool,
    /// How many batches of checks have been answered. Each has a build directory of its own.
    pub(crate) batches: usize,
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
    /// Finds the libraries that the project names, and the GPUs if it needs them, and plans it.
    pub fn plan(mut self) -> Result<Plan, Error> {
        self.run_folders()?;
        self.prepare(&self.wanted())?;
        // Budgets are for machine code, which an emulated or a lazy build does not have.
        if self.found.toolchain.emulator.is_some() || self.is_lazy {
            crate::budgets::check::remove_all(&mut self.project);
        }
        let mut graph = cuda_model::plan(&self.project, &self.found.toolchain, &self.options)
            .map_err(|error| self.locate(error))?;
        planner_lookups::check_inputs_are_no_outputs(&graph)?;
        graph.notices.splice(0..0, self.found.notices.iter().cloned());
        Ok(Plan { graph, loaded: self })
    }

    /// The variables that the build's tools get.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// Whether a dependency is there. One that is optional, or has a condition, may not be.
    pub fn has_dependency(&self, name: &str) -> bool {
        self.aliases.contains_key(name) || self.project.dependencies.contains_key(name)
    }

    /// Tells the targets and commands that a plan is for: the project's own, and those of its tests.
    pub(crate) fn wanted(&self) -> impl Fn(&str) -> bool + use<> {
        let of_tests: HashSet<String> =
            self.project.tests.iter().flat_map(|test| test.needs.clone()).collect();
        move |name| dependency_of(name).is_none() || of_tests.contains(name)
    }

    /// Drops all that the wanted targets and commands do not need, and finds what the rest names.
    pub(crate) fn prepare(&mut self, is_wanted: &dyn Fn(&str) -> bool) -> Result<(), Error> {
        self.apply_aliases();
        self.keep_needed(is_wanted)?;
        if let Some(why) = self.why_no_toolkit.clone().filter(|_| self.project.needs_toolkit()) {
            return Err(cuda_toolchain::Error::Toolkit(why).into());
        }
        let deps = self.project.external_deps();
        if deps.contains("torch") && self.options.architectures.is_none() {
            let name = "TORCH_CUDA_ARCH_LIST";
            self.options.architectures =
                EnvFlags::architectures(&self.env, name)?.map(|request| (request, name.to_owned()));
        }
        let has_host_code = |kind: TargetKind| !kind.is_device() && kind != TargetKind::Interface;
        if self.project.targets.iter().any(|target| has_host_code(target.kind)) {
            self.found.check_host_code()?;
        }
        self.found.find_libraries(deps.iter().copied());
        let Self { packages, project, options, found, early, watched, .. } = self;
        let cmake = Cmake { early, layout: &options.layout };
        packages::explain_targets(packages, project, options, found, cmake, watched)?;
        planner_lookups::look_up(
            &self.project,
            &mut self.found,
            &mut self.options,
            &mut self.watched,
        );
        if self.found.has_toolkit() && self.options.needs_gpus(&self.project) {
            self.found.probe_gpus();
        }
        Ok(())
    }

    /// Resolves the bare names of dependencies, which targets that were added in Rust may have.
    pub(crate) fn apply_aliases(&mut self) {
        if self.aliases.is_empty() {
            return;
        }
        let external: BTreeSet<String> =
            self.project.external_deps().into_iter().map(str::to_owned).collect();
        let meaning = |name: String| match self.aliases.get(&name) {
            Some(names) if !names.is_empty() && external.contains(&name) => names.clone(),
            _ => vec![name],
        };
        for usage in self.project.all_usage_mut() {
            usage.deps = std::mem::take(&mut usage.deps).into_iter().flat_map(meaning).collect();
        }
    }

    /// The names of the wanted targets and commands, and of all that those need.
    pub(crate) fn needed(&self, is_wanted: &dyn Fn(&str) -> bool) -> HashSet<String> {
        let (options, platform) = (&self.options, &self.found.toolchain.platform);
        needed_names(&self.project, &options.profile, platform, &options.layout, is_wanted)
    }

    fn keep_needed(&mut self, is_wanted: &dyn Fn(&str) -> bool) -> Result<(), Error> {
        let commands = self.project.commands.iter().map(|command| &command.name);
        let mut names = self.project.targets.iter().map(|target| &target.name).chain(commands);
        if names.all(|name| is_wanted(name)) && self.project.dependencies.is_empty() {
            return Ok(());
        }
        let mut needed = self.needed(is_wanted);
        self.project.targets.retain(|target| needed.contains(&target.name));
        self.project.commands.retain(|command| needed.contains(&command.name));
        needed.extend(self.project.targets.iter().filter_map(|target| target.group.clone()));
        self.origins
            .iter()
            .try_for_each(|origins| origins.check_needed(|name| needed.contains(name)))
    }

    /// The same toolchain with `project`, in the directory of the early build `name`.
    pub(crate) fn for_early_build(&self, name: &str, mut project: Project) -> Self {
        let mut options = self.options.clone();
        options.layout = early_builds::move_into(name, &options.layout, &mut project);
        options.relink.clear();
        options.keep = false;
        // A launcher's server would read files unseen.
        options.launcher.clear();
        Self { project, options, watched: Watched::default(), ..self.clone() }
    }

    pub(crate) fn locate(&self, error: PlanError) -> Error {
        match &self.origins {
            Some(origins) => origins.locate(&error),
            None => error.into(),
        }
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
        let turn = wait_for_lock(
            BuildLock::acquire_turn,
            self.graph.layout.build_dir(),
            &backend.cancellation(),
            events,
        )?;
        let mut outputs = Outputs::record(&self.graph, Some(&turn))?;
        self.update_database()?.into_iter().map(Event::Notice).for_each(&mut *events);
        let result = backend.build(&self.graph, goals, &mut |event| {
            if matches!(event, Event::Started { .. }) {
                outputs.begin_writing();
            }
            events(event);
        });
        outputs.end_writing(matches!(result, Ok(Summary { ran: 0, .. })));
        let summary = result.map_err(crate::advice::advise)?;
        crate::budgets::check::check_built(&self.loaded.project, &self.graph, goals, events)?;
        Ok(summary)
    }

    /// The goal of a target or a command.
    pub fn goal(&self, name: &str) -> Result<&Goal, Error> {
        self.graph.goal(name).map_err(|error| match (self.is_declared(name), dependency_of(name)) {
            (true, Some(_)) => RequestError::UnusedTarget { name: name.to_owned() }.into(),
            (true, None) => RequestError::DisabledTarget { name: name.to_owned() }.into(),
            (false, _) => error.into(),
        })
    }

    /// Whether the manifest has such a target or command, even if this plan leaves it out.
    pub(crate) fn is_declared(&self, name: &str) -> bool {
        self.loaded.origins.as_ref().is_some_and(|origins| origins.has(name))
    }

    /// Brings the compilation database up to date, notes what `clean` may delete, and removes the
    /// outputs that only an earlier plan had.
    ///
    /// [`build`](Self::build) does this itself. Call it before generating files for Ninja or Make.
    pub fn prepare(&self) -> Result<(), Error> {
        // Ninja and Make call this while the build that has started them has the turn.
        let turn = BuildLock::try_turn(Path::new(self.graph.layout.build_dir()));
        Outputs::record(&self.graph, turn.as_ref())?.hand_over()?;
        self.update_database().map(drop)
    }

    /// The files and directories whose change calls for a new plan, as Ninja and Make need to know them.
    pub fn planning_inputs(&self) -> Vec<String> {
        let (watched, layout) = (&self.loaded.watched, &self.graph.layout);
        // These folders change all the time, and nobody puts a header there for a check to find.
        let temporary =
            ["/", "/tmp", "/proc", "/dev"].into_iter().chain(self.loaded.env.get("TMPDIR"));
        let temporary: Vec<&Path> = temporary.map(Path::new).collect();
        let of_absent = watched.dirs_of_absent().into_iter().filter(|dir| {
            let dir = Path::new(dir);
            dir == Path::new(layout.root())
                || !(temporary.contains(&dir) || dir.starts_with(self.top_build_dir()))
        });
        // Only a new plan writes a filled template again.
        let filled = self.loaded.project.commands.iter().flat_map(|command| {
            command.texts.iter().map(|(name, _)| layout.absolute(&command.output(name)))
        });
        let inputs =
            watched.files.iter().chain(&watched.dirs).cloned().chain(of_absent).chain(filled);
        let inputs = inputs.chain(watched.paths_in_fetched_trees());
        // Ninja would take `bin/../include` for `include`, and refuse to be told of one file twice.
        let plain = |path: String| match ["/../", "/./", "//"].iter().any(|odd| path.contains(odd))
        {
            true => Path::new(&path).canonicalize().map_or(path.clone(), cubuild_os::path_text),
            false => path,
        };
        cuda_model::internal::unique(inputs.map(plain))
    }

    pub(crate) fn database(&self, style: CompileCommands) -> Database<'_> {
        Database { graph: &self.graph, found: &self.loaded.found, style }
    }

    /// Returns a notice if another tool's database is in the way.
    fn update_database(&self) -> Result<Option<String>, Error> {
        let path = self.top_build_dir().join("compile_commands.json");
        self.database(self.loaded.compile_commands).update_own(&path)
    }

    /// The directory that holds the profiles.
    pub fn top_build_dir(&self) -> &Path {
        &self.loaded.top
    }

    /// The absolute path of a product's program or library.
    pub fn path_of(&self, product: &Product) -> Option<PathBuf> {
        product.file.as_ref().map(|file| self.graph.layout.absolute(file).into())
    }

    /// The absolute path of the `working_dir` of a program or a test. The default is the project's root.
    pub fn working_dir(&self, dir: Option<&FilePath>) -> String {
        let layout = &self.graph.layout;
        dir.map_or(layout.root().to_owned(), |dir| layout.absolute(dir))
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
