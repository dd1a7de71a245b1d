//! The choices that the caller makes for a plan.

use std::collections::BTreeMap;

use cuda_arch::nvcc::Arguments;
use cuda_arch::{Flags, Request};

use crate::path::{FilePath, Layout};
use crate::project::Project;
use crate::target::Target;

/// What a plan depends on besides the project and the toolchain.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct PlanOptions {
    /// Where the project lies and where it is built.
    pub layout: Layout,
    /// The profile. By default, `release`.
    pub profile: String,
    /// Architectures that replace the project's and the profile's, with where they come from.
    pub architectures: Option<(Request, String)>,
    /// Flags that follow the project's own, as from `CUDAFLAGS` and `LDFLAGS`.
    pub flags: Flags,
    /// Flags that stand first in every run of nvcc.
    pub nvcc_prepend: Vec<String>,
    /// Flags that stand last in every run of nvcc.
    pub nvcc_append: Vec<String>,
    /// A command that every compile is run through, such as `sccache`.
    pub launcher: Vec<String>,
    /// Whether each separable static library gets a [`device_link`](crate::Product::device_link),
    /// for users outside the project.
    pub export_device_links: bool,
    /// Whether each product's [`link`](crate::Product::link) is worked out. It is on by default.
    /// Building needs none, and for a long chain of libraries they are most of the plan.
    pub describe_links: bool,
    /// The words of the options files that flags for nvcc name, by their paths as written.
    pub options_files: BTreeMap<String, Vec<String>>,
    /// Whether the toolkit's, the build's and outside headers' directories are kept out of
    /// `__FILE__` and of the host's debug information, as the project's root always is of the first.
    #[cfg_attr(feature = "serde", serde(default))]
    pub hide_paths: bool,
    /// Targets that are linked a second time, into `relinked/NAME`, each with its run path there.
    /// That replaces the entries which lead to this machine's directories.
    #[cfg_attr(feature = "serde", serde(default))]
    pub relink: BTreeMap<String, Vec<String>>,
    /// The folder below the prefix into which libraries are installed, if it is not `lib`. Binaries then get a
    /// run path that holds there too.
    #[cfg_attr(feature = "serde", serde(default))]
    pub installed_lib_dir: Option<String>,
    /// Whether nvcc keeps its intermediate files, below `keep` in the build directory.
    #[cfg_attr(feature = "serde", serde(default))]
    pub keep: bool,
}

impl PlanOptions {
    /// The options for a release build.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            profile: "release".to_owned(),
            architectures: None,
            flags: Flags::default(),
            nvcc_prepend: Vec::new(),
            nvcc_append: Vec::new(),
            launcher: Vec::new(),
            export_device_links: false,
            describe_links: true,
            options_files: BTreeMap::new(),
            hide_paths: false,
            relink: BTreeMap::new(),
            installed_lib_dir: None,
            keep: false,
        }
    }

    /// The place below the prefix of what has this `path` in the build directory.
    pub fn installed_path(&self, path: &str) -> String {
        let below_lib =
            path.strip_prefix("lib").filter(|rest| rest.is_empty() || rest.starts_with('/'));
        match (&self.installed_lib_dir, below_lib) {
            (Some(dir), Some(rest)) => FilePath::build(&[dir, rest].concat()).to_string(),
            _ => path.to_owned(),
        }
    }

    /// Reads some flags for nvcc, with the options files that they name.
    pub(super) fn read_nvcc_flags<'a>(
        &self,
        flags: impl IntoIterator<Item = &'a String>,
    ) -> Arguments {
        Arguments::new(flags, &self.options_files)
    }

    /// Whether a plan of `project` depends on the local GPUs, so that they must be probed.
    pub fn needs_gpus(&self, project: &Project) -> bool {
        let base = project.base_settings(&self.profile).unwrap_or_default();
        let common =
            self.architectures.as_ref().map(|(request, _)| request).or(base.architectures.as_ref());
        let needs_gpus = |target: &Target| {
            let mut of_files = target.narrower_settings().flat_map(|level| &level.architectures);
            target.settings.architectures.as_ref().or(common).is_none_or(Request::needs_gpus)
                || of_files.any(Request::needs_gpus)
        };
        project.targets.iter().filter(|target| target.has_sources()).any(needs_gpus)
    }
}
