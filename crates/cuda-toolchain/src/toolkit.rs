//! A toolkit's directories. What nvcc reports is verified, since the wheels' nvcc reports wrongly.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use cubuild_os::path_text;
use cuda_arch::Version;
use cuda_model::{HostCompiler, Platform, Toolkit};

use crate::dirs::{dir_with, expand, real_dirs, wheels_dir};
use crate::nvcc::Nvcc;
use crate::probe::macro_value;

/// Which of NVIDIA's two aarch64 platforms a cross build is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArmFlavor {
    /// Arm servers: `targets/sbsa-linux`.
    Server,
    /// Jetson and other Tegra boards: `targets/aarch64-linux`.
    Jetson,
}

impl ArmFlavor {
    pub(crate) fn dir(self) -> &'static str {
        match self {
            Self::Server => "sbsa-linux",
            Self::Jetson => "aarch64-linux",
        }
    }
}

/// Reads `server` or `jetson`.
impl std::str::FromStr for ArmFlavor {
    type Err = crate::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "server" | "sbsa" => Ok(Self::Server),
            "jetson" | "tegra" => Ok(Self::Jetson),
            _ => Err(crate::Error::Toolkit(format!(
                "`{text}` is no Arm platform; write `server` or `jetson`"
            ))),
        }
    }
}

/// The header and library directories of the toolkit at `root`, from its tree alone.
///
/// `target` is a directory under `targets`, for a cross build.
pub fn survey(
    root: &Path,
    platform: &Platform,
    target: Option<&str>,
) -> (Vec<String>, Vec<String>) {
    let mut tops: Vec<PathBuf> = match target {
        Some(target) => vec![root.join("targets").join(target)],
        None => {
            let names = target_names(platform, None);
            let mut dirs = names.iter().map(|name| root.join("targets").join(name));
            dirs.find(|dir| dir.is_dir()).into_iter().collect()
        }
    };
    // A conda environment's own include and lib hold everything else that is installed in it.
    if target.is_none() && (tops.is_empty() || !root.join("conda-meta").is_dir()) {
        tops.push(root.to_owned());
    }
    // The HPC SDK has cuda/12.4 beside math_libs/12.4.
    if let Some((sdk, release)) = root.parent().and_then(Path::parent).zip(root.file_name()) {
        let math = sdk.join("math_libs").join(release);
        tops.push(target.map_or(math.clone(), |target| math.join("targets").join(target)));
    }
    let below = |names: &[&str]| {
        real_dirs(tops.iter().flat_map(|top| names.iter().map(move |name| top.join(name))))
    };
    let libs: &[&str] = if platform.is_windows() { &["lib/x64", "lib"] } else { &["lib64", "lib"] };
    (below(&["include", "include/cccl"]), below(libs))
}

/// The directory under `targets` that serves a cross build for `platform`.
pub(crate) fn target_dir(
    root: &Path,
    platform: &Platform,
    flavor: Option<ArmFlavor>,
) -> Result<String, String> {
    let wanted = target_names(platform, flavor);
    let present: Vec<&String> =
        wanted.iter().filter(|name| root.join("targets").join(name).is_dir()).collect();
    match present[..] {
        [name] => Ok(name.clone()),
        [] => Err(format!(
            "it has no `targets/{}`; install the cross packages, or run `cubuild toolkit install 13.0 --target {}`",
            wanted.join("` or `targets/"),
            platform.triple()
        )),
        _ => Err("it has libraries both for Arm servers and for Jetson; choose with `--arm server` or `--arm jetson`".to_owned()),
    }
}

/// The names that a platform's directory under `targets` may have.
fn target_names(platform: &Platform, flavor: Option<ArmFlavor>) -> Vec<String> {
    match (platform.cpu(), flavor) {
        ("aarch64", Some(flavor)) => vec![flavor.dir().to_owned()],
        ("aarch64", None) => {
            [ArmFlavor::Server, ArmFlavor::Jetson].map(|flavor| flavor.dir().to_owned()).to_vec()
        }
        (cpu, _) => vec![format!("{cpu}-linux")],
    }
}

pub(crate) fn root(nvcc: &Nvcc) -> PathBuf {
    let bin = nvcc.bin().canonicalize().unwrap_or_else(|_| nvcc.bin().to_owned());
    bin.parent().unwrap_or(&bin).to_owned()
}

pub(crate) fn describe(
    nvcc: &Nvcc,
    platform: &Platform,
    target: Option<&str>,
    host: &HostCompiler,
) -> Result<Toolkit, String> {
    let root = root(nvcc);
    let mut toolkit = Toolkit::new(&path_text(&root), &nvcc.path, nvcc.support.clone());
    let (surveyed_includes, surveyed_libs) = survey(&root, platform, target);
    let mut includes = real_dirs([nvcc.dirs("INCLUDES"), nvcc.dirs("SYSTEM_INCLUDES")].concat());
    let mut libs = [nvcc.dirs("LIBRARIES"), surveyed_libs].concat();
    // Debian's nvcc names no directory, and relies on those of the system.
    let has_runtime = |dir: &String| Path::new(dir).join("cuda_runtime.h").is_file();
    let system = !includes.iter().any(has_runtime);
    includes.extend(surveyed_includes);
    let prefix =
        Path::new(&nvcc.path).ancestors().find(|dir| dir.join("include/cuda_runtime.h").is_file());
    if let Some(prefix) = prefix.filter(|_| system).map(path_text) {
        includes.push(format!("{prefix}/include"));
        libs.push(format!("{prefix}/lib/{}-linux-gnu", platform.cpu()));
        libs.push(format!("{prefix}/lib64"));
    } else if system {
        includes.extend(host.include_dirs.iter().filter(|dir| has_runtime(dir)).cloned());
    }
    (toolkit.include_dirs, toolkit.lib_dirs) = (real_dirs(includes), real_dirs(libs));
    toolkit.lib_dirs.retain(|dir| !dir.ends_with("/stubs"));
    toolkit.helpers = nvcc.helpers();
    toolkit.helpers.retain(|helper| *helper != nvcc.path);
    // clang wants the headers and the device library below one directory.
    let tops = [
        Some(root.clone()),
        nvcc.variable("TOP").map(PathBuf::from),
        prefix.map(|prefix| prefix.join("lib/cuda")),
    ];
    let whole = |top: &PathBuf| {
        top.join("nvvm/libdevice").is_dir() && (system || top.join("include/cuda.h").is_file())
    };
    toolkit.clang_root =
        real_dirs(tops.into_iter().flatten().find(whole)).pop().unwrap_or(toolkit.clang_root);
    let nvvm = nvcc.variable("NVVMIR_LIBRARY_DIR").and_then(|dir| Path::new(dir).parent());
    if nvvm.is_some_and(|dir| !dir.join("lib64/libnvvm.so").exists()) {
        // It runs on this machine, so a cross build's libraries do not serve.
        let native = toolkit.lib_dirs.iter().filter(|_| target.is_none()).map(PathBuf::from);
        let mut found =
            native.chain([root.join("lib")]).flat_map(|dir| expand(&dir, "libnvvm.so*"));
        toolkit.misplaced_nvvm = found.next().map(path_text);
    }
    toolkit.bin2c = nvcc.tool("bin2c");
    if !toolkit.include_dirs.iter().any(has_runtime) {
        return Err("it has no cuda_runtime.h; install the runtime's headers (pip: nvidia-cuda-runtime, conda: cuda-cudart-dev)".to_owned());
    }
    if nvcc.tool("cicc").is_none() {
        return Err("it has no cicc; install the device compiler (pip: nvidia-nvvm, conda: cuda-nvvm-tools)".to_owned());
    }
    check_one_version(&toolkit).map(|()| toolkit)
}

/// Parts of different releases give errors that name none of them.
fn check_one_version(toolkit: &Toolkit) -> Result<(), String> {
    let wheels = ["nvidia_nvvm", "nvidia_cuda_crt"].map(|name| version_of_wheel(toolkit, name));
    let mut parts = [version_of_runtime(toolkit)].into_iter().chain(wheels).flatten();
    let release = toolkit.version().release();
    match parts.find(|(_, version)| version.release() != release) {
        Some((part, version)) => Err(format!(
            "it mixes versions: nvcc is {release}, but {part} is {}; install all parts from one release",
            version.release()
        )),
        None => Ok(()),
    }
}

/// The path of the runtime's header, and the version that it states.
fn version_of_runtime(toolkit: &Toolkit) -> Option<(String, Version)> {
    let name = "cuda_runtime_api.h";
    let (header, mut head) =
        (format!("{}/{name}", dir_with(&toolkit.include_dirs, name)?), Vec::new());
    // The version stands near the top of a large file.
    File::open(&header).ok()?.take(32 << 10).read_to_end(&mut head).ok()?;
    let number = macro_value(&String::from_utf8_lossy(&head), "CUDART_VERSION")?;
    Some((header, Version::new(number / 1000, number % 1000 / 10, 0)))
}

/// A description of the toolkit's wheel with this name, and its version.
fn version_of_wheel(toolkit: &Toolkit, name: &str) -> Option<(String, Version)> {
    let records = expand(wheels_dir(&toolkit.root)?.parent()?, &format!("{name}-*"));
    let file = records.first()?.file_name()?.to_str()?;
    let version = file[name.len() + 1..].trim_end_matches(".dist-info").parse().ok()?;
    Some((format!("the wheel {}", name.replace('_', "-")), version))
}
