//! What a target comes to, for those who run it, install it or link it into something else.

use cuda_arch::{Arch, ArchSet, Standard};

use crate::path::FilePath;
use crate::target::TargetKind;
use crate::toolchain::LinkItem;

/// The planned result of one target.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Product {
    /// The target's name.
    pub name: String,
    /// The target's kind.
    pub kind: TargetKind,
    /// The program or library, under the name by which it is run or linked.
    pub file: Option<FilePath>,
    /// Every file that users take from it: `file`, versioned names, objects, device code, data.
    pub artifacts: Vec<FilePath>,
    /// Its PTX, cubins or fatbins.
    pub device_files: Vec<DeviceFile>,
    /// What each CUDA source is built for.
    pub sources: Vec<SourceReport>,
    /// The include directories that dependents get from the project.
    pub include_dirs: Vec<FilePath>,
    /// The include directories that dependents get from the toolchain, and the system ones.
    pub system_include_dirs: Vec<FilePath>,
    /// The defines that dependents get.
    pub defines: Vec<String>,
    /// The earliest standard of C++ with which dependents can be compiled.
    pub min_std: Option<Standard>,
    /// What a program outside the project links to use it, in order. It is empty without
    /// [`describe_links`](crate::PlanOptions::describe_links).
    pub link: Vec<LinkItem>,
    /// For a static library, the files that a linker may read for the names and flags in `link`.
    pub link_candidates: Vec<FilePath>,
    /// The entries that the project adds to its run path.
    pub rpath: Vec<String>,
    /// Where the shared libraries that it loads are.
    pub runtime_dirs: Vec<FilePath>,
    /// An archive with the device link of a separable static library, for users who do none themselves.
    pub device_link: Option<FilePath>,
    /// Whether it is a test.
    pub test: bool,
    /// The arguments with which it is run.
    pub args: Vec<String>,
    /// The directory in which it is run.
    pub working_dir: Option<FilePath>,
    /// The name under which it is built and tested together with other targets.
    #[cfg_attr(feature = "serde", serde(default))]
    pub group: Option<String>,
}

impl Product {
    /// Its files that can hold device code: its program or library, its objects, or its device files.
    pub fn code_files(&self) -> Vec<FilePath> {
        let is_object =
            |path: &&FilePath| self.kind == TargetKind::Object && path.as_str().starts_with("obj/");
        let objects = self.artifacts.iter().filter(is_object);
        self.file
            .iter()
            .chain(objects)
            .chain(self.device_files.iter().map(|file| &file.path))
            .cloned()
            .collect()
    }
}

/// One file of device code.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct DeviceFile {
    /// The file.
    pub path: FilePath,
    /// The source that it is made from.
    pub source: FilePath,
    /// Its architecture. A fatbin has several, and so none here.
    pub arch: Option<Arch>,
    /// An identifier for it, unique in its target, such as `saxpy_sm_80`.
    pub symbol: String,
    /// The values of its instance as a part of an identifier, such as `float_64`.
    #[cfg_attr(feature = "serde", serde(default))]
    pub instance: Option<String>,
}

/// What one CUDA source is built for.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct SourceReport {
    /// The source.
    pub path: FilePath,
    /// Its architectures.
    pub architectures: ArchSet,
    /// Whether they follow from `supports` or `prefer-specific`.
    pub restricted: bool,
    /// Whether it is left out, because it serves no requested architecture.
    pub omitted: bool,
    /// The values of its instance as a part of an identifier, such as `float_64`.
    #[cfg_attr(feature = "serde", serde(default))]
    pub instance: Option<String>,
}

impl SourceReport {
    /// The path below `root` without its extension as an identifier, such as `src_hopper_gemm`.
    pub(crate) fn symbol(&self, root: Option<&FilePath>) -> String {
        let below_root = root.and_then(|root| self.path.as_str().strip_prefix(root.as_str()));
        let path = below_root.filter(|rest| rest.starts_with('/')).unwrap_or(self.path.as_str());
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let label = self.instance.iter().flat_map(|label| ["_", label]);
        identifier(
            &[stem.trim_start_matches(['.', '/'])].into_iter().chain(label).collect::<String>(),
        )
    }
}

/// `text` as an identifier of C and of Rust.
pub fn identifier(text: &str) -> String {
    let lead = if text.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "n" };
    lead.chars()
        .chain(text.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }))
        .collect()
}
