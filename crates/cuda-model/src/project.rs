//! A project: targets, commands that generate files, and the settings that they share.

use std::collections::{BTreeMap, BTreeSet};

use cuda_arch::{OptLevel, VersionReq};

use crate::internal::near_miss;
use crate::{FilePath, Problem, Settings, Target, Usage};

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

/// A program that is run to generate files.
///
/// A target that lists its name in `deps` has [`dir`](Self::dir) on its include path.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Command {
    /// The name by which targets depend on it.
    pub name: String,
    /// The program and its arguments. No shell reads them. It runs in the project's root.
    pub args: Vec<String>,
    /// The files whose change makes it run again. Outputs of the build among them are built first.
    pub inputs: Vec<FilePath>,
    /// The files that it writes, relative to [`dir`](Self::dir).
    pub outputs: Vec<String>,
    /// The output, among `outputs` or not, that receives what the program prints.
    pub stdout: Option<String>,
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
        let own: BTreeSet<&str> = self.names().collect();
        self.all_usage()
            .flat_map(|usage| &usage.deps)
            .map(String::as_str)
            .filter(|name| !own.contains(name))
            .collect()
    }

    /// Every list of directories, defines, flags and dependencies that the project has, in any profile.
    #[doc(hidden)]
    pub fn all_usage(&self) -> impl Iterator<Item = &Usage> {
        self.all_settings()
            .map(|settings| &settings.usage)
            .chain(self.targets.iter().map(|target| &target.public))
    }

    /// Every level of settings that the project has, in any profile.
    fn all_settings(&self) -> impl Iterator<Item = &Settings> {
        let files =
            self.targets.iter().flat_map(|target| &target.files).map(|files| &files.settings);
        std::iter::once(&self.settings)
            .chain(self.profiles.values().map(|profile| &profile.settings))
            .chain(self.targets.iter().map(|target| &target.settings))
            .chain(files)
    }

    /// The names of the targets, then of the commands.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let commands = self.commands.iter().map(|command| command.name.as_str());
        self.targets.iter().map(|target| target.name.as_str()).chain(commands)
    }

    /// What every target starts from in a profile: its defaults, the project's settings, its own.
    pub(crate) fn base_settings(&self, profile: &str) -> Result<Settings, Problem> {
        let mut chain = Vec::new();
        let mut name = profile;
        let mut base = Settings::default();
        loop {
            let own = self.profiles.get(name);
            chain.extend(own);
            match (name, own) {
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
                (_, Some(own)) => name = own.inherits.as_deref().unwrap_or("release"),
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
        base.merge(&self.settings);
        chain.iter().rev().for_each(|profile| base.merge(&profile.settings));
        Ok(base)
    }
}

impl Command {
    /// A command without inputs or outputs.
    pub fn new(name: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            name: name.into(),
            args: args.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// The directory that holds its outputs.
    pub fn dir(&self) -> FilePath {
        FilePath::build(&format!("gen/{}", self.name))
    }

    /// The path of one output, for use as a source.
    pub fn output(&self, name: &str) -> FilePath {
        FilePath::build(&format!("{}/{name}", self.dir()))
    }

    /// The path of every output.
    pub fn all_outputs(&self) -> Vec<FilePath> {
        let printed = self.stdout.iter().filter(|name| !self.outputs.contains(name));
        self.outputs.iter().chain(printed).map(|name| self.output(name)).collect()
    }
}
