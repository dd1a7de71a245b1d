//! Loading: finding the toolchain, and evaluating a manifest until all its questions are answered.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use cubuild_fetch::Update;
use cuda_arch::VersionReq;
use cuda_model::internal::dependency_of;
use cuda_model::{Check, Project};
use cuda_toolchain::{Found, Query};

use crate::config::Config;
use crate::dependency;
use crate::dependency_trees::Trees;
use crate::emulation::build_emulator;
use crate::error::{Error, RequestError};
use crate::manifest::{Answers, Context, Evaluated, Manifest, Next, Reach};
use crate::packages::{Cmake, Searches};
use crate::plan::Loaded;
use crate::watched::Watched;

const ANY_HOST: &str = "-allow-unsupported-compiler";

/// Each round has learned something, so only options that keep undoing each other get this far.
const MAX_ROUNDS: usize = 1_000;

/// The dependencies that the evaluations of one load have fetched or searched for so far.
struct Sources {
    trees: RefCell<Trees>,
    searches: RefCell<Searches>,
}

impl Config {
    /// Finds the toolchain for a manifest, and evaluates the manifest for it.
    ///
    /// On the way it fetches the dependencies that are missing, answers the checks, and runs the
    /// commands with `folder`.
    pub fn load(&self, manifest: &Manifest) -> Result<Loaded, Error> {
        let query = self.query_for(manifest.requirement(), manifest.mentions(ANY_HOST));
        // A wrong manifest is reported first, since it may be why no toolkit fits.
        let needs_toolkit = || Ok(self.evaluate_alone(manifest)?.0.needs_toolkit());
        let start = self.start(manifest.root(), &query, needs_toolkit)?;
        self.evaluate_fully(&self.with_dependencies(manifest.clone(), None)?, None, start)
    }

    /// Finds the toolchain for a project that was made in Rust, with paths relative to `root`.
    pub fn load_project(&self, project: Project, root: &Path) -> Result<Loaded, Error> {
        let mut flags = project.all_usage().flat_map(|usage| &usage.flags.cuda);
        let query =
            self.query_for(project.cuda.clone(), flags.any(|flag| flag.ends_with(ANY_HOST)));
        drop(flags);
        let root = root.canonicalize().map_err(Error::io("find", root))?;
        let mut start = self.start(&root, &query, || Ok(project.needs_toolkit()))?;
        if self.dependencies.is_empty() {
            start.project = project;
            return Ok(start);
        }
        let manifest = self.with_dependencies(Manifest::empty(&root), Some(&project))?;
        self.evaluate_fully(&manifest, Some(&project), start)
    }

    /// Fetches every remote dependency of a manifest, whatever its condition, and pins it in
    /// `cubuild.lock`. It needs no toolkit. Returns how many there are.
    pub fn fetch(&self, manifest: &Manifest, update: Update) -> Result<usize, Error> {
        let mut config = self.clone();
        config.trees.update = update;
        let manifest = self.with_dependencies(manifest.clone(), None)?;
        let (sources, mut answers) = (config.sources_in(manifest.root())?, Answers::default());
        let found = self.query.find().ok().or_else(|| self.query.find_without_toolkit());
        for _ in 0..MAX_ROUNDS {
            let evaluated =
                self.evaluate(&manifest, found.as_ref(), &answers, &sources, Reach::Declared)?;
            if let Next::Options(requests) = evaluated.next {
                answers.requests = requests;
                continue;
            }
            evaluated.faults.map_or(Ok(()), Err)?;
            return Ok(sources
                .trees
                .into_inner()
                .finish(&evaluated.declared, evaluated.is_complete)?
                .dirs
                .len());
        }
        Err(RequestError::UnstableOptions { rounds: MAX_ROUNDS }.into())
    }

    /// A manifest's own project, as far as it is known without a toolchain and without dependencies.
    pub(crate) fn evaluate_alone(&self, manifest: &Manifest) -> Result<(Project, Watched), Error> {
        let sources = self.sources_in(manifest.root())?;
        let alone = self.evaluate(manifest, None, &Answers::default(), &sources, Reach::Alone)?;
        alone.faults.map_or(Ok((alone.project, alone.watched)), Err)
    }

    /// Builds the emulator for this toolchain, unless the cache has it. It serves an `Interception`.
    pub fn emulator(&self) -> Result<cuda_model::internal::Emulator, Error> {
        build_emulator(&self.query.find()?, self.query.env(), &self.early, &mut Watched::default())
    }

    fn query_for(&self, versions: Option<VersionReq>, any_host: bool) -> Query {
        let query = versions.into_iter().fold(self.query.clone(), Query::requirement);
        if any_host { query.allow_unsupported_host() } else { query }
    }

    /// An empty project with its toolchain. That may lack a toolkit, if the project needs none.
    fn start(
        &self,
        root: &Path,
        query: &Query,
        needs_toolkit: impl FnOnce() -> Result<bool, Error>,
    ) -> Result<Loaded, Error> {
        let (top, options) = self.plan_options(root)?;
        let (mut found, why_no_toolkit) = match query.find() {
            Ok(found) => (found, None),
            Err(error) if needs_toolkit()? => return Err(error.into()),
            Err(error) => match query.find_without_toolkit() {
                Some(found) => (found, Some(error.to_string())),
                None => return Err(error.into()),
            },
        };
        let mut watched = Watched::default();
        if self.emulates && found.has_toolkit() {
            found.toolchain.emulator =
                Some(build_emulator(&found, query.env(), &self.early, &mut watched)?);
        }
        Ok(Loaded {
            project: Project::default(),
            found,
            options,
            watched,
            manifest_options: Vec::new(),
            env: self.query.env().clone(),
            top,
            compile_commands: self.compile_commands,
            origins: None,
            why_no_toolkit,
            packages: Vec::new(),
            aliases: Default::default(),
            early: self.early.clone(),
            is_lazy: self.is_lazy(),
            batches: 0,
        })
    }

    /// Evaluates `manifest` until nothing is left to ask. With `in_rust`, the manifest has only
    /// the dependencies of that project.
    fn evaluate_fully(
        &self,
        manifest: &Manifest,
        in_rust: Option<&Project>,
        mut loaded: Loaded,
    ) -> Result<Loaded, Error> {
        let (sources, mut answers) = (self.sources_in(manifest.root())?, Answers::default());
        for _ in 0..MAX_ROUNDS {
            let evaluated =
                self.evaluate(manifest, Some(&loaded.found), &answers, &sources, Reach::Used)?;
            loaded.project = match in_rust {
                Some(in_rust) => with_dependencies_of(evaluated.project, in_rust.clone()),
                None => evaluated.project,
            };
            (loaded.packages, loaded.aliases) = (evaluated.packages, evaluated.aliases);
            loaded.origins = Some(Arc::new(evaluated.origins));
            match evaluated.next {
                Next::Options(requests) => answers.requests = requests,
                Next::Checks(unanswered, head) => {
                    let head = in_rust.cloned().unwrap_or(*head);
                    let project = with_dependencies_of(std::mem::take(&mut loaded.project), head);
                    let checks: Vec<Check> =
                        unanswered.iter().map(|question| question.check.clone()).collect();
                    let results = loaded.answer(&project, &checks)?;
                    answers
                        .checks
                        .extend(unanswered.into_iter().map(|question| question.key).zip(results));
                }
                Next::Nothing => {
                    evaluated.faults.map_or(Ok(()), Err)?;
                    // The commands of a project that was made in Rust are its maker's to run.
                    let is_planned = loaded.wanted();
                    let is_wanted = |name: &str| {
                        is_planned(name)
                            && in_rust.is_none_or(|in_rust| {
                                in_rust.commands.iter().all(|command| command.name != name)
                            })
                    };
                    let filled = loaded.run_next_folder(&is_wanted)?;
                    if let Some(filled) = filled
                        .filter(|filled| in_rust.is_none() || dependency_of(&filled.name).is_some())
                    {
                        answers.folders.insert(filled.name.clone(), filled);
                        continue;
                    }
                    loaded.manifest_options = evaluated.options;
                    loaded.watched.extend(&evaluated.watched);
                    loaded.watched.extend(&sources.searches.into_inner().watched);
                    loaded.watched.extend(
                        &sources
                            .trees
                            .into_inner()
                            .finish(&evaluated.declared, evaluated.is_complete)?,
                    );
                    loaded.found.notices.extend(cuda_model::internal::unique(evaluated.notices));
                    return Ok(loaded);
                }
            }
        }
        Err(RequestError::UnstableOptions { rounds: MAX_ROUNDS }.into())
    }

    fn evaluate(
        &self,
        manifest: &Manifest,
        found: Option<&Found>,
        answers: &Answers,
        sources: &Sources,
        reach: Reach,
    ) -> Result<Evaluated, Error> {
        let (top, options) = self.plan_options(manifest.root())?;
        let (profile, set, env) = (self.profile.as_str(), self.set.as_slice(), self.query.env());
        let layout = &options.layout;
        let evaluated = manifest.evaluate(&Context {
            profile,
            set,
            env,
            layout,
            top: &top,
            found,
            answers,
            trees: &sources.trees,
            searches: &sources.searches,
            cmake: Cmake { early: &self.early, layout },
            reach,
        });
        match self.early.cancel.is_cancelled() {
            true => Err(cuda_model::BuildError::Cancelled.into()),
            false => evaluated,
        }
    }

    fn sources_in(&self, root: &Path) -> Result<Sources, Error> {
        let early = &self.early;
        let trees =
            Trees::new(root, &self.trees, self.query.env(), &early.listener, &early.cancel)?;
        Ok(Sources { trees: RefCell::new(trees), searches: RefCell::default() })
    }

    /// `manifest` with the dependencies that were given in Rust, for `project` if that was made there too.
    fn with_dependencies(
        &self,
        manifest: Manifest,
        project: Option<&Project>,
    ) -> Result<Manifest, Error> {
        match self.dependencies.is_empty() {
            true => Ok(manifest),
            false => manifest.including(
                "(dependencies given in Rust)",
                dependency::manifest_text(&self.dependencies, project),
            ),
        }
    }
}

/// `project` with the dependencies of `other`, and with their targets and commands.
fn with_dependencies_of(other: Project, mut project: Project) -> Project {
    project.dependencies.extend(other.dependencies);
    project
        .targets
        .extend(other.targets.into_iter().filter(|target| target.dependency().is_some()));
    project.commands.extend(
        other.commands.into_iter().filter(|command| dependency_of(&command.name).is_some()),
    );
    project
}
