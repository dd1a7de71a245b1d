//! A project: targets, commands that generate files, and the settings that they share.

use std::collections::{BTreeMap, BTreeSet};

use cuda_arch::{OptLevel, VersionReq};

use crate::budget::Budget;
use crate::command::Command;
use crate::error::{Problem, near_miss};
use crate::path::FilePath;
use crate::settings::{Language, Settings, Usage};
use crate::target::Target;
use crate::testing::Test;

/// All that there is to build.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Project {
    /// The name of the project, and of its installed package.
    pub name: String,
    /// The version of the installed package.
    pub version: Option<String>,
    /// The toolkits that may build it.
    pub cuda: Option<VersionReq>,
    /// Settings for every target.
    pub settings: Settings,
    /// Additions to `release` and `debug`, and further profiles.
    pub profiles: BTreeMap<String, Profile>,
    /// The targets.
    pub targets: Vec<Target>,
    /// The commands that generate sources and headers.
    pub commands: Vec<Command>,
    /// The other source trees that it uses, each with its directory.
    ///
    /// Their targets and commands stand among its own, named as `geometry::mesh`. Those get the
    /// profile and the architectures, but no other setting of the project.
    #[cfg_attr(feature = "serde", serde(default))]
    pub dependencies: BTreeMap<String, FilePath>,
    /// The tests that are commands. Targets can be tests too.
    #[cfg_attr(feature = "serde", serde(default))]
    pub tests: Vec<Test>,
    /// Limits on the kernels of every target of its own.
    #[cfg_attr(feature = "serde", serde(default))]
    pub budgets: Vec<Budget>,
}

/// A named set of settings.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Profile {
    /// The profile that a profile of your own starts from. By default, `release`.
    pub inherits: Option<String>,
    /// Its settings.
    pub settings: Settings,
}

impl Project {
    /// An empty project.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds a target.
    #[must_use]
    pub fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    /// Adds a copy of `target` for each of `files`, named after that file and with it as one more source.
    ///
    /// The name of `target` becomes their [`group`](Target::group).
    #[must_use]
    pub fn each(
        mut self,
        target: &Target,
        files: impl IntoIterator<Item = impl Into<FilePath>>,
    ) -> Self {
        for file in files.into_iter().map(Into::into) {
            let (name, group) = (file.stem().to_owned(), Some(target.name.clone()));
            self.targets.push(Target { name, group, ..target.clone() }.sources([file]));
        }
        self
    }

    /// Adds a command.
    #[must_use]
    pub fn command(mut self, command: Command) -> Self {
        self.commands.push(command);
        self
    }

    /// Changes any setting of the whole project.
    #[must_use]
    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// The target with this name.
    pub fn target_mut(&mut self, name: &str) -> Option<&mut Target> {
        self.targets.iter_mut().find(|target| target.name == name)
    }

    /// The dependencies that are neither targets nor commands, and so must come from the toolchain.
    pub fn external_deps(&self) -> BTreeSet<&str> {
        let names: BTreeSet<&str> = self.names().collect();
        self.all_usage()
            .flat_map(|usage| &usage.deps)
            .map(String::as_str)
            .filter(|name| !names.contains(name))
            .collect()
    }

    /// Whether it has a CUDA source, or uses a library of the toolkit.
    pub fn needs_toolkit(&self) -> bool {
        let mut sources = self.targets.iter().flat_map(Target::all_sources);
        let is_of_toolkit = |name: &str| {
            name == "torch"
                || name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("cuda::"))
        };
        sources.any(|path| Language::of(path) == Some(Language::Cuda))
            || self.all_settings().any(|settings| settings.language == Some(Language::Cuda))
            || self.external_deps().into_iter().any(is_of_toolkit)
    }

    /// Every list of directories, defines, flags and dependencies that the project has, in any profile.
    pub fn all_usage(&self) -> impl Iterator<Item = &Usage> {
        self.all_settings()
            .map(|settings| &settings.usage)
            .chain(self.targets.iter().map(|target| &target.public))
    }

    /// The same lists, to be changed.
    pub fn all_usage_mut(&mut self) -> impl Iterator<Item = &mut Usage> {
        let of_targets = self.targets.iter_mut().flat_map(|target| {
            let files = target.files.iter_mut().map(|files| &mut files.settings);
            let instances = target.instances.iter_mut().map(|instance| &mut instance.settings);
            let levels = files.chain(instances).chain([&mut target.settings]);
            levels.map(|settings| &mut settings.usage).chain([&mut target.public])
        });
        let profiles = self.profiles.values_mut().map(|profile| &mut profile.settings.usage);
        of_targets.chain(profiles).chain([&mut self.settings.usage])
    }

    /// Every level of settings that the project has, in any profile.
    fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        std::iter::once(&self.settings)
            .chain(self.profiles.values().map(|profile| &profile.settings))
            .chain(self.targets.iter().map(|target| &target.settings))
            .chain(self.targets.iter().flat_map(Target::narrower_settings))
    }

    /// The names of the targets, then of the commands.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let commands = self.commands.iter().map(|command| command.name.as_str());
        self.targets.iter().map(|target| target.name.as_str()).chain(commands)
    }

    /// What every target starts from in a profile: its defaults, the project's settings, its own.
    pub(crate) fn base_settings(&self, profile: &str) -> Result<Settings, Problem> {
        self.settings_in(profile, &self.settings)
    }

    /// The same for the targets of dependencies. Of the project's settings they get only those
    /// which say what kind of build this is, or on which all parts of a program must agree.
    pub(crate) fn base_of_dependencies(&self, profile: &str) -> Result<Settings, Problem> {
        let project = &self.settings;
        let shared = Settings {
            architectures: project.architectures.clone(),
            device_debug: project.device_debug,
            lineinfo: project.lineinfo,
            debug: project.debug,
            relative_debug_paths: project.relative_debug_paths,
            opt_level: project.opt_level,
            assertions: project.assertions,
            share_ptx: project.share_ptx,
            runtime: project.runtime,
            msvc_runtime: project.msvc_runtime,
            ..Settings::default()
        };
        let mut base = self.settings_in(profile, &shared)?;
        base.usage.deps.clear();
        Ok(base)
    }

    fn settings_in(&self, profile: &str, of_project: &Settings) -> Result<Settings, Problem> {
        let mut chain = Vec::new();
        let mut name = profile;
        let mut base = Settings::default();
        loop {
            let declared = self.profiles.get(name);
            chain.extend(declared);
            match (name, declared) {
                ("release", _) => {
                    (base.opt_level, base.assertions) = (Some(OptLevel::O3), Some(false));
                    break;
                }
                ("debug", _) => {
                    (base.opt_level, base.debug, base.lineinfo) =
                        (Some(OptLevel::O0), Some(true), Some(true));
                    break;
                }
                _ if chain.len() > self.profiles.len() => {
                    return Err(Problem::new(format!(
                        "the profile `{profile}` inherits from itself"
                    )));
                }
                (_, Some(declared)) => name = declared.inherits.as_deref().unwrap_or("release"),
                (_, None) => {
                    let known = ["release", "debug"]
                        .into_iter()
                        .chain(self.profiles.keys().map(String::as_str));
                    let fix = near_miss(name, known)
                        .unwrap_or_else(|| format!("add a `[profile.{name}]` table"));
                    return Err(Problem::new(format!("there is no profile `{name}`; {fix}")));
                }
            }
        }
        base.merge(of_project);
        chain.iter().rev().for_each(|profile| base.merge(&profile.settings));
        Ok(base)
    }
}
