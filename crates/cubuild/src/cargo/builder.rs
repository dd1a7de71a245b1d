//! What a build script asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cuda_arch::Standard;
use cuda_model::internal::near_miss;
use cuda_model::{Check, Environment, FilePath, Project, Target, TargetKind};

use crate::config::Config;
use crate::dependency::Dependency;
use crate::error::{CargoError, Error};
use crate::manifest::Manifest;
use crate::plan::Plan;

pub(super) type Choice = Arc<dyn Fn(Config) -> Config>;
pub(super) type Consequence = Arc<dyn Fn(&mut Project, bool)>;
pub(super) type Amendment = Arc<dyn Fn(&mut Project) -> Result<(), Error>>;

/// What a build script builds. Settings apply to every target, and paths are relative to the
/// manifest, or without one to the crate.
#[derive(Clone)]
#[must_use]
pub struct Build {
    pub(super) name: String,
    pub(super) manifest: Option<Manifest>,
    /// The targets that the builder adds, with their patterns.
    pub(super) targets: Vec<(String, TargetKind, Vec<String>)>,
    pub(super) excluded: Vec<String>,
    pub(super) amendments: Vec<Amendment>,
    pub(super) checks: Vec<(Check, Consequence)>,
    pub(super) configure: Vec<Choice>,
    pub(super) compile_commands: Option<PathBuf>,
    pub(super) env: Option<Environment>,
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
            excluded: Vec::new(),
            amendments,
            checks: Vec::new(),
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

    /// Embeds OptiX IR for each source and architecture in the module `name`.
    pub fn optix_ir(
        self,
        name: &str,
        patterns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.target(name, TargetKind::OptixIr, patterns)
    }

    /// Leaves the sources that these paths or globs match out of every target.
    pub fn exclude(mut self, patterns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.excluded.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Changes one target, as in `.for_target("gemm", |gemm| gemm.cuda_flags(["-maxrregcount=64"]))`.
    pub fn for_target(self, name: &str, change: impl Fn(Target) -> Target + 'static) -> Self {
        let name = name.to_owned();
        self.try_amend(move |project| {
            let Some(target) = project.target_mut(&name) else {
                let names = || project.targets.iter().map(|target| target.name.as_str());
                let fix = near_miss(&name, names()).unwrap_or_else(|| {
                    format!("there are {}", names().collect::<Vec<_>>().join(", "))
                });
                return Err(CargoError::UnknownTarget { name: name.clone(), fix }.into());
            };
            *target = change(target.clone());
            Ok(())
        })
    }

    /// Adds a dependency, which [`deps`](Self::deps) can then name.
    pub fn dependency(self, dependency: Dependency) -> Self {
        self.configure(move |config| config.dependency(dependency.clone()))
    }

    /// Asks a check, and changes the project by its answer. On docs.rs neither happens.
    pub fn check(mut self, check: Check, change: impl Fn(&mut Project, bool) + 'static) -> Self {
        self.checks.push((check, Arc::new(change)));
        self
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

    /// Turns `assert` on or off, in host and device code. It is on in every profile unless told.
    pub fn assertions(self, on: bool) -> Self {
        self.amend(move |project| project.settings.assertions = Some(on))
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
        self.configure(move |config| config.set(&pair.0, &pair.1))
    }

    /// Changes anything in the project, after the manifest and the globs are evaluated.
    pub fn amend(self, change: impl Fn(&mut Project) + 'static) -> Self {
        self.try_amend(move |project| {
            change(project);
            Ok(())
        })
    }

    /// Changes the choice of toolkit, profile or launcher, after Cargo's settings are applied.
    pub fn configure(mut self, change: impl Fn(Config) -> Config + 'static) -> Self {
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
