//! A target: sources, settings, and the kind of thing that is made of them.

use std::collections::BTreeSet;

use cuda_arch::Version;

use crate::budget::Budget;
use crate::instances::Instance;
use crate::names::{dependency_of, folder_name, local_name};
use crate::path::FilePath;
use crate::platform::Platform;
use crate::settings::{Settings, Usage};
use crate::testing::TestSettings;

/// One thing to build.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Target {
    /// The name by which dependents and users know it.
    pub name: String,
    /// What is made.
    pub kind: TargetKind,
    /// The files to compile. Headers among them are passed over.
    pub sources: Vec<FilePath>,
    /// Settings for this target alone.
    pub settings: Settings,
    /// What this target and its dependents both use.
    pub public: Usage,
    /// Settings for some of the sources. Later entries are narrower.
    pub files: Vec<FileSettings>,
    /// The output's name without prefix and suffix, where it is not the target's.
    pub output_name: Option<String>,
    /// Replaces the platform's suffix, such as `.so`.
    pub output_suffix: Option<String>,
    /// Replaces `bin` or `lib`. Relative to the build directory.
    pub output_dir: Option<String>,
    /// The version in a shared library's file name.
    pub version: Option<String>,
    /// The version in a shared library's soname. By default, the first number of `version`.
    pub soversion: Option<String>,
    /// Dependents link every object of this static library, used or not.
    pub whole_archive: bool,
    /// The executable is a test.
    pub test: bool,
    /// Whether it is installed. Tests and objects never are.
    pub install: bool,
    /// Files to place beside the output. [`Target::device_dir`] stands for all device code there.
    pub data: Vec<FilePath>,
    /// Targets that are built before this one is linked, without being linked into it.
    pub build_after: Vec<String>,
    /// Arguments with which the executable is run.
    pub args: Vec<String>,
    /// The directory in which the executable is run.
    pub working_dir: Option<FilePath>,
    /// Sources that are compiled several times, each time with other defines.
    #[cfg_attr(feature = "serde", serde(default))]
    pub instances: Vec<Instance>,
    /// A name under which it is built and tested together with other targets.
    #[cfg_attr(feature = "serde", serde(default))]
    pub group: Option<String>,
    /// The files of its public include directories that are installed. By default, all headers are.
    #[cfg_attr(feature = "serde", serde(default))]
    pub install_headers: Option<Vec<FilePath>>,
    /// More files that are installed with it, each with its folder below the prefix.
    #[cfg_attr(feature = "serde", serde(default))]
    pub install_files: Vec<(String, FilePath)>,
    /// How it is run and judged, if it is a test.
    #[cfg_attr(feature = "serde", serde(default))]
    pub test_settings: TestSettings,
    /// Limits on the kernels in its output.
    #[cfg_attr(feature = "serde", serde(default))]
    pub budgets: Vec<Budget>,
}

/// What a target makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum TargetKind {
    /// A program.
    Executable,
    /// An archive of objects.
    Static,
    /// A shared library.
    Shared,
    /// A shared library that is loaded at run time and never linked.
    Module,
    /// Objects that become part of each dependent.
    Object,
    /// Nothing: it only carries usage requirements.
    Interface,
    /// PTX for each source and architecture.
    Ptx,
    /// Machine code for each source and architecture.
    Cubin,
    /// One file with all architectures for each source.
    Fatbin,
    /// Programs for OptiX in its intermediate form, one file for each source and architecture.
    OptixIr,
}

/// Settings for some sources of a target.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct FileSettings {
    /// The sources.
    pub paths: BTreeSet<FilePath>,
    /// Their settings.
    pub settings: Settings,
}

/// Builder methods that append to a list.
macro_rules! appenders {
    ($($(#[$doc:meta])* $name:ident: $item:ty => $($field:ident).+;)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, items: impl IntoIterator<Item = impl Into<$item>>) -> Self {
            self.$($field).+.extend(items.into_iter().map(Into::into));
            self
        }
    )*};
}

impl Target {
    /// A target without sources or settings.
    pub fn new(name: impl Into<String>, kind: TargetKind) -> Self {
        Self {
            name: name.into(),
            kind,
            sources: Vec::new(),
            settings: Settings::default(),
            public: Usage::default(),
            files: Vec::new(),
            output_name: None,
            output_suffix: None,
            output_dir: None,
            version: None,
            soversion: None,
            whole_archive: false,
            test: false,
            install: true,
            data: Vec::new(),
            build_after: Vec::new(),
            args: Vec::new(),
            working_dir: None,
            instances: Vec::new(),
            group: None,
            install_headers: None,
            install_files: Vec::new(),
            test_settings: TestSettings::default(),
            budgets: Vec::new(),
        }
    }

    /// A program.
    pub fn executable(name: impl Into<String>) -> Self {
        Self::new(name, TargetKind::Executable)
    }

    /// A static library.
    pub fn static_library(name: impl Into<String>) -> Self {
        Self::new(name, TargetKind::Static)
    }

    /// A shared library.
    pub fn shared_library(name: impl Into<String>) -> Self {
        Self::new(name, TargetKind::Shared)
    }

    appenders! {
        /// Adds sources.
        sources: FilePath => sources;
        /// Adds instances, as a [`Matrix`](crate::Matrix) makes them.
        instances: Instance => instances;
        /// Adds include directories that dependents get too.
        public_include_dirs: FilePath => public.include_dirs;
        /// Adds dependencies that dependents get too.
        public_deps: String => public.deps;
    }

    /// Has dependents compiled with this standard of C++ at least, and the target too.
    #[must_use]
    pub fn public_std(mut self, standard: cuda_arch::Standard) -> Self {
        self.public.min_std = Some(standard);
        self
    }

    /// Also installs these files, into the folder `dir` below the prefix.
    #[must_use]
    pub fn install_files(
        mut self,
        dir: &str,
        files: impl IntoIterator<Item = impl Into<FilePath>>,
    ) -> Self {
        self.install_files.extend(files.into_iter().map(|file| (dir.to_owned(), file.into())));
        self
    }

    /// Installs only these files of its public include directories.
    #[must_use]
    pub fn install_headers(mut self, files: impl IntoIterator<Item = impl Into<FilePath>>) -> Self {
        self.install_headers.get_or_insert_default().extend(files.into_iter().map(Into::into));
        self
    }

    /// Adds limits on the kernels in its output.
    #[must_use]
    pub fn budget(mut self, budget: Budget) -> Self {
        self.budgets.push(budget);
        self
    }

    /// The dependency that it belongs to, unless it is the project's own.
    pub fn dependency(&self) -> Option<&str> {
        dependency_of(&self.name)
    }

    /// Changes any setting.
    #[must_use]
    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Changes settings for some of the sources.
    #[must_use]
    pub fn configure_files(
        mut self,
        paths: impl IntoIterator<Item = impl Into<FilePath>>,
        change: impl FnOnce(&mut Settings),
    ) -> Self {
        let mut settings = Settings::default();
        change(&mut settings);
        self.files
            .push(FileSettings { paths: paths.into_iter().map(Into::into).collect(), settings });
        self
    }

    /// The program or library that this target makes, for the kinds that make one file.
    pub fn output(&self, platform: &Platform) -> Option<FilePath> {
        let (dir, prefix, suffix) = match (self.kind, platform.is_windows()) {
            (TargetKind::Executable, _) => ("bin", "", platform.exe_suffix()),
            (TargetKind::Static, false) => ("lib", "lib", ".a"),
            (TargetKind::Static, true) => ("lib", "", ".lib"),
            (TargetKind::Shared, false) => ("lib", "lib", ".so"),
            (TargetKind::Shared, true) => ("bin", "", ".dll"),
            (TargetKind::Module, false) => ("lib", "", ".so"),
            (TargetKind::Module, true) => ("lib", "", ".dll"),
            _ => return None,
        };
        let suffix = self.output_suffix.as_deref().unwrap_or(suffix);
        // Two projects may use one name. Only a library that is loaded by its name must keep it.
        let (dir, prefix) = match (self.dependency(), self.kind, self.output_dir.as_deref()) {
            (Some(dependency), TargetKind::Static, _) => {
                (dir.to_owned(), format!("{prefix}{dependency}-"))
            }
            (Some(dependency), TargetKind::Executable, given) => {
                (format!("deps/{dependency}/{}", given.unwrap_or(dir)), prefix.to_owned())
            }
            (.., given) => (given.unwrap_or(dir).to_owned(), prefix.to_owned()),
        };
        Some(FilePath::build(&format!("./{dir}/{prefix}{}{suffix}", self.base_name())))
    }

    /// The directory of its PTX, cubins or fatbins.
    pub fn device_dir(&self) -> FilePath {
        FilePath::build(&format!("device/{}", folder_name(&self.name)))
    }

    pub(crate) fn base_name(&self) -> &str {
        self.output_name.as_deref().unwrap_or(local_name(&self.name))
    }

    /// Its sources, and those of its instances.
    pub fn all_sources(&self) -> impl Iterator<Item = &FilePath> {
        self.sources.iter().chain(self.instances.iter().map(|instance| &instance.source))
    }

    pub(crate) fn has_sources(&self) -> bool {
        self.all_sources().next().is_some()
    }

    /// Every list of directories, defines, flags and dependencies that it has.
    pub fn all_usage(&self) -> impl Iterator<Item = &Usage> {
        let levels = self.narrower_settings().chain([&self.settings]);
        levels.map(|settings| &settings.usage).chain([&self.public])
    }

    /// The settings of its `files` entries and of its instances.
    pub(crate) fn narrower_settings(&self) -> impl Iterator<Item = &Settings> {
        let of_instances = self.instances.iter().map(|instance| &instance.settings);
        self.files.iter().map(|files| &files.settings).chain(of_instances)
    }

    /// The suffixes of a versioned shared library's file and of its soname.
    pub(crate) fn version_suffixes(&self) -> (String, String) {
        let major = || Some(self.version.as_deref()?.parse::<Version>().ok()?.major().to_string());
        let dotted = |version: Option<String>| {
            version.map_or_else(String::new, |version| format!(".{version}"))
        };
        (
            dotted(self.version.clone().or(self.soversion.clone())),
            dotted(self.soversion.clone().or_else(major)),
        )
    }
}

impl TargetKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Executable,
        Self::Static,
        Self::Shared,
        Self::Module,
        Self::Object,
        Self::Interface,
        Self::Ptx,
        Self::Cubin,
        Self::Fatbin,
        Self::OptixIr,
    ];

    /// The name in a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Executable => "executable",
            Self::Static => "static",
            Self::Shared => "shared",
            Self::Module => "module",
            Self::Object => "object",
            Self::Interface => "interface",
            Self::Ptx => "ptx",
            Self::Cubin => "cubin",
            Self::Fatbin => "fatbin",
            Self::OptixIr => "optix-ir",
        }
    }

    /// Whether its outputs are for virtual architectures, and so named as `compute_80`.
    pub fn is_virtual(self) -> bool {
        matches!(self, Self::Ptx | Self::OptixIr)
    }

    /// Whether the linker makes it.
    pub fn is_linked(self) -> bool {
        matches!(self, Self::Executable | Self::Shared | Self::Module)
    }

    /// Whether it is device code alone.
    pub fn is_device(self) -> bool {
        matches!(self, Self::Ptx | Self::Cubin | Self::Fatbin | Self::OptixIr)
    }
}
