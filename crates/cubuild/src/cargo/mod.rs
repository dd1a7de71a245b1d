//! CUDA from a Cargo build script.
//!
//! ```no_run
//! // In build.rs, with a manifest:
//! cubuild::cargo::Build::from_manifest("cubuild.toml")?.compile()?;
//!
//! // Or without one:
//! cubuild::cargo::Build::new("kernels").sources(["cuda/*.cu"]).deps(["cuda::cublas"]).compile()?;
//! # Ok::<(), cubuild::Error>(())
//! ```
//!
//! Libraries are linked into the crate. Device code to load at run time arrives through
//! `include!(concat!(env!("OUT_DIR"), "/cubuild.rs"))`.

mod directives;
mod host;
mod link;
mod module;
mod rerun;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cubuild_os::Digest;
use cuda_arch::{ArchSet, Standard};
use cuda_model::{Environment, Event, FilePath, Outcome, Project, Target, TargetKind};

use self::directives::Directives;
use self::host::Cargo;
use crate::globs::Glob;
use crate::manifest::Context;
use crate::{CompileCommands, Config, Error, Loaded, Manifest, Plan, Watched};

type Choice = Arc<dyn Fn(&mut Config)>;
type Amendment = Arc<dyn Fn(&mut Project) -> Result<(), Error>>;

/// What a build script builds. Settings apply to every target, and paths are relative to the
/// manifest, or without one to the crate.
#[derive(Clone)]
#[must_use]
pub struct Build {
    name: String,
    manifest: Option<Manifest>,
    /// The targets that the builder adds, with their patterns.
    targets: Vec<(String, TargetKind, Vec<String>)>,
    amendments: Vec<Amendment>,
    configure: Vec<Choice>,
    compile_commands: Option<PathBuf>,
    env: Option<Environment>,
}

/// What [`Build::compile`] has made.
#[derive(Debug)]
#[non_exhaustive]
pub struct Built {
    /// The plan, with every target's files and architectures. There is none on docs.rs.
    pub plan: Option<Plan>,
    /// The lines that were printed for Cargo.
    pub directives: Vec<String>,
}

impl Build {
    /// A build without a manifest. `name` is that of its static library.
    pub fn new(name: &str) -> Self {
        let (manifest, targets, amendments, configure, compile_commands, env) = Default::default();
        Self {
            name: name.to_owned(),
            manifest,
            targets,
            amendments,
            configure,
            compile_commands,
            env,
        }
    }

    /// The libraries and the device code of a manifest. Its programs are built only if those need them.
    pub fn from_manifest(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { manifest: Some(Manifest::read(path)?), ..Self::new("cuda") })
    }

    /// Adds sources, as paths or globs, to the library that is linked into the crate.
    pub fn sources(self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let name = self.name.clone();
        self.target(&name, TargetKind::Static, patterns)
    }

    /// Embeds a fatbin of each source, with all architectures, in the module `name`.
    pub fn fatbin(self, name: &str, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.target(name, TargetKind::Fatbin, patterns)
    }

    /// Embeds PTX for each source and architecture in the module `name`.
    pub fn ptx(self, name: &str, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.target(name, TargetKind::Ptx, patterns)
    }

    /// Embeds machine code for each source and architecture in the module `name`.
    pub fn cubin(self, name: &str, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.target(name, TargetKind::Cubin, patterns)
    }

    /// Sets the architectures, such as `"80;90"`. `CUDAARCHS` and `CUDA_COMPUTE_CAP` replace them.
    pub fn architectures(self, list: &str) -> Self {
        let list = list.to_owned();
        self.try_amend(move |project| {
            project.settings.architectures = Some(list.parse()?);
            Ok(())
        })
    }

    /// Sets the C++ standard, such as `"c++17"`.
    pub fn std(self, standard: &str) -> Self {
        let standard = Standard::cxx(standard);
        self.try_amend(move |project| {
            project.settings.std = Some(standard.clone()?);
            Ok(())
        })
    }

    /// Turns relocatable device code on or off. The device link follows by itself.
    pub fn separable(self, on: bool) -> Self {
        self.amend(move |project| project.settings.separable = Some(on))
    }

    /// Adds include directories.
    pub fn include_dirs(self, dirs: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let dirs: Vec<FilePath> =
            dirs.into_iter().map(|dir| FilePath::new(&cubuild_os::path_text(dir))).collect();
        self.amend(move |project| project.settings.usage.include_dirs.extend_from_slice(&dirs))
    }

    /// Adds defines, as `NAME` or `NAME=VALUE`.
    pub fn defines(self, defines: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.extend(defines, |project| &mut project.settings.usage.defines)
    }

    /// Adds flags for nvcc.
    pub fn cuda_flags(self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.extend(flags, |project| &mut project.settings.usage.flags.cuda)
    }

    /// Adds dependencies, such as `cuda::cublas`.
    pub fn deps(self, deps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.extend(deps, |project| &mut project.settings.usage.deps)
    }

    /// Sets an option of the manifest.
    pub fn set(self, option: &str, value: impl ToString) -> Self {
        let pair = (option.to_owned(), value.to_string());
        self.configure(move |config| config.set.push(pair.clone()))
    }

    /// Changes anything in the project, after the manifest and the globs are evaluated.
    pub fn amend(self, change: impl Fn(&mut Project) + 'static) -> Self {
        self.try_amend(move |project| {
            change(project);
            Ok(())
        })
    }

    /// Changes the choice of toolkit, profile or launcher, after Cargo's settings are applied.
    pub fn configure(mut self, change: impl Fn(&mut Config) + 'static) -> Self {
        self.configure.push(Arc::new(change));
        self
    }

    /// Writes a compilation database for clangd to this path. `CUBUILD_COMPILE_COMMANDS` does too.
    pub fn compile_commands(mut self, path: impl Into<PathBuf>) -> Self {
        self.compile_commands = Some(path.into());
        self
    }

    /// Takes Cargo's variables and all others from `env`, not from the process.
    pub fn env(mut self, env: Environment) -> Self {
        self.env = Some(env);
        self
    }

    /// The architectures that the CUDA sources would be built for. Nothing is compiled.
    ///
    /// On docs.rs there are none.
    pub fn resolved_architectures(&self) -> Result<ArchSet, Error> {
        let cargo = self.cargo()?;
        if cargo.is_docs_rs() {
            return Ok(ArchSet::default());
        }
        Ok(module::all_architectures(&self.load(&cargo)?.plan()?.graph.products))
    }

    /// Builds, and tells Cargo what to link and when to run the script again.
    ///
    /// A script may compile several builds, each with a name or a manifest of its own.
    pub fn compile(&self) -> Result<Built, Error> {
        let cargo = self.cargo()?;
        if self.env.is_none() && module::is_written(&cargo.out_dir, &self.dir_name()) {
            return Err(Error::Request("this script has compiled a build of that name or manifest already; give each its own".to_owned()));
        }
        let mut directives = Directives::default();
        directives.rerun_if_env_changed("DOCS_RS");
        let (plan, part) = match cargo.is_docs_rs() {
            true => {
                let (project, watched) = self.project_without_toolkit(&cargo)?;
                watched.files.iter().for_each(|path| directives.rerun_if_changed(path));
                (None, module::placeholders(&project, &mut directives))
            }
            false => {
                let plan = self.build(&cargo, &mut directives)?;
                let part = module::of_plan(&plan, &mut directives);
                (Some(plan), part)
            }
        };
        module::write(&cargo.out_dir, self.dir_name(), part)?;
        Ok(Built { plan, directives: directives.print()? })
    }

    fn build(&self, cargo: &Cargo, directives: &mut Directives) -> Result<Plan, Error> {
        let jobserver = self.env.is_none().then(crate::inherited_jobserver).flatten();
        let mut loaded = self.load(cargo)?;
        // Module ids derive from this name, and any two crates may end up in one program.
        let package = ["CARGO_PKG_NAME", "CARGO_PKG_VERSION"]
            .map(|name| cargo.env.get(name).unwrap_or("crate"));
        loaded.project.name = format!("{}-{}", package.join("-"), loaded.project.name);
        let archive = host::gather_libraries(&mut loaded.project);
        let plan = loaded.plan()?;
        let wanted = plan
            .graph
            .products
            .iter()
            .filter(|product| product.kind.is_device() || product.kind == TargetKind::Shared);
        let goals: Vec<String> =
            wanted.map(|product| product.name.clone()).chain(archive.clone()).collect();
        if goals.is_empty() {
            return Err(Error::Request(
                "there is nothing for Cargo to link or embed; add sources, or a library target"
                    .to_owned(),
            ));
        }
        if let Some(path) = self
            .compile_commands
            .clone()
            .or(cargo.env.get("CUBUILD_COMPILE_COMMANDS").map(PathBuf::from))
        {
            crate::compile_commands::update(
                &plan,
                CompileCommands::Clangd,
                &cargo.crate_dir.join(path),
            )?;
        }
        let backend = jobserver
            .into_iter()
            .fold(self.config(cargo)?.direct()?.jobs(cargo.jobs()), |direct, client| {
                direct.jobserver(client)
            });
        // What the user asked for needs no warning on every build. What was chosen for them does.
        let asked = |notice: &&String| {
            notice.ends_with("(as the project asks)")
                || notice.contains(" (from ")
                || notice.contains(" is built for ")
        };
        plan.graph
            .notices
            .iter()
            .filter(|notice| !asked(notice))
            .for_each(|notice| directives.warning(notice));
        plan.build(&backend, &goals, &mut |event| match event {
            Event::Finished { outcome, output, .. } if outcome != Outcome::Failed => {
                directives.warning(&output)
            }
            Event::Notice(text) => directives.warning(&text),
            _ => {}
        })?;

        if let Some(product) = archive.and_then(|name| plan.graph.product(&name)) {
            link::link(&plan, product, cargo, directives)?;
        }
        directives.metadata(&plan, cargo);
        rerun::watch(&plan, cargo, directives);
        Ok(plan)
    }

    /// The name of its directory, which no other build of the script has.
    fn dir_name(&self) -> String {
        let manifest = self.manifest.as_ref().map(|manifest| manifest.path());
        let name = manifest.as_deref().map_or(self.name.clone(), cubuild_os::path_text);
        format!("{:.8}", Digest::of(name.as_bytes()).to_string())
    }

    fn cargo(&self) -> Result<Cargo, Error> {
        Cargo::new(self.env.clone().unwrap_or_else(|| std::env::vars_os().collect()))
    }

    fn config(&self, cargo: &Cargo) -> Result<Config, Error> {
        let mut config = cargo.config(&self.dir_name())?;
        self.configure.iter().for_each(|change| change(&mut config));
        Ok(config)
    }

    fn load(&self, cargo: &Cargo) -> Result<Loaded, Error> {
        let config = self.config(cargo)?;
        let mut loaded = match &self.manifest {
            Some(manifest) => {
                let mut loaded = config.load(manifest)?;
                self.complete(
                    &mut loaded.project,
                    &loaded.options.layout,
                    cargo,
                    &mut loaded.watched,
                )?;
                loaded
            }
            None => {
                let (project, watched) = self.project_without_toolkit(cargo)?;
                let mut loaded = config.load_project(project, &cargo.crate_dir)?;
                loaded.watched = watched;
                loaded
            }
        };
        cargo.apply_profile(&mut loaded.project, &config.profile);
        Ok(loaded)
    }

    fn project_without_toolkit(&self, cargo: &Cargo) -> Result<(Project, Watched), Error> {
        let config = self.config(cargo)?;
        let (top, options) = config.plan_options(
            self.manifest.as_ref().map_or(&cargo.crate_dir, |manifest| manifest.root()),
        )?;
        let context = Context { config: &config, layout: &options.layout, top: &top, found: None };
        let evaluated =
            self.manifest.as_ref().map(|manifest| manifest.evaluate(&context)).transpose()?;
        let (mut project, mut watched) =
            evaluated.unwrap_or_else(|| (Project::new(&self.name), Watched::default()));
        self.complete(&mut project, &options.layout, cargo, &mut watched)?;
        Ok((project, watched))
    }

    /// Adds the builder's targets and applies its amendments.
    fn complete(
        &self,
        project: &mut Project,
        layout: &cuda_model::Layout,
        cargo: &Cargo,
        watched: &mut Watched,
    ) -> Result<(), Error> {
        for (name, kind, patterns) in &self.targets {
            let mut sources = Vec::new();
            for pattern in patterns {
                let glob =
                    Glob::new(&FilePath::new("."), pattern, layout).map_err(Error::Request)?;
                let found = glob.expand(layout, &cargo.out_dir, &[], &mut watched.dirs);
                if found.is_empty() {
                    return Err(Error::Request(format!(
                        "no file matches `{pattern}` in {}",
                        layout.root()
                    )));
                }
                sources.extend(found);
            }
            match project.target_mut(name).filter(|target| target.kind == *kind) {
                Some(target) => target.sources.extend(sources),
                None => project.targets.push(Target::new(name, *kind).sources(sources)),
            }
        }
        self.amendments.iter().try_for_each(|amend| amend(project))
    }

    fn target(
        mut self,
        name: &str,
        kind: TargetKind,
        patterns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.targets.push((name.to_owned(), kind, patterns.into_iter().map(Into::into).collect()));
        self
    }

    fn extend(
        self,
        items: impl IntoIterator<Item = impl Into<String>>,
        list: fn(&mut Project) -> &mut Vec<String>,
    ) -> Self {
        let items: Vec<String> = items.into_iter().map(Into::into).collect();
        self.amend(move |project| list(project).extend_from_slice(&items))
    }

    fn try_amend(mut self, change: impl Fn(&mut Project) -> Result<(), Error> + 'static) -> Self {
        self.amendments.push(Arc::new(change));
        self
    }
}
