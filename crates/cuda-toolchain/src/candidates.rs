//! Where toolkits may be, in the order in which they are tried.

use std::fmt;
use std::path::{Path, PathBuf};

use cubuild_os::which;
use cuda_arch::VersionReq;
use cuda_model::Environment;

use crate::dirs::{cache_dir, expand, path_list, prefix_of, system_root, usual_cache_dir};
use crate::variables::{CompilerCommand, is_clang, is_launcher};

/// The name of nvcc's file.
pub(crate) const NVCC: &str = if cfg!(windows) { "nvcc.exe" } else { "nvcc" };

/// How the user chooses a toolkit. Made from text: `auto`, a version, or else a path.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Selection {
    /// The first that fits.
    #[default]
    Auto,
    /// The first of this version.
    Version(VersionReq),
    /// nvcc itself, or a directory that holds a toolkit.
    Path(PathBuf),
}

/// A place that may hold a toolkit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Candidate {
    /// The place as it was given or found.
    pub path: PathBuf,
    /// Who named it, such as `CUDA_HOME` or `PATH`.
    pub origin: String,
    pub(crate) source: Source,
}

/// How a place came to be a candidate, which decides what happens if it does not serve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    /// An option or a variable names it, so that is an error.
    Named,
    /// A variable names it, but `--cuda` asks for a version, so it is passed over.
    Overruled,
    /// It is the saved default, so the user is told.
    SavedDefault,
    /// A search found it.
    Search,
}

impl From<&str> for Selection {
    fn from(text: &str) -> Self {
        match text.parse() {
            _ if text.eq_ignore_ascii_case("auto") => Self::Auto,
            Ok(version) => Self::Version(version),
            Err(_) => Self::Path(text.into()),
        }
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Version(version) => version.fmt(f),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

impl Candidate {
    pub(crate) fn new(path: impl Into<PathBuf>, origin: &str, source: Source) -> Self {
        Self { path: path.into(), origin: origin.to_owned(), source }
    }

    /// The nvcc in this place.
    pub(crate) fn nvcc(&self, env: &Environment) -> Option<PathBuf> {
        // A root, a bin directory, a conda environment on Windows, pip's target, a virtual environment.
        let bins = [
            "bin",
            ".",
            "Library/bin",
            "nvidia/cu*/bin",
            "lib/python*/site-packages/nvidia/cu*/bin",
            "lib64/python*/site-packages/nvidia/cu*/bin",
            "lib/python*/dist-packages/nvidia/cu*/bin",
            "Lib/site-packages/nvidia/cu*/bin",
        ];
        let inside = bins.iter().flat_map(|bin| expand(&self.path, &format!("{bin}/{NVCC}")));
        let bare_name = self.path.to_str().filter(|name| !name.contains(['/', '\\']));
        let mut places = [self.path.clone()].into_iter().chain(inside);
        let found = places.find(|path| path.is_file());
        let found = found.or_else(|| which(bare_name?, env.get_os("PATH")))?;
        // nvcc looks for its other half beside the path by which it is called, not beside a link's target.
        let real = found.canonicalize().ok()?;
        if real.ends_with(NVCC) { Some(real) } else { std::path::absolute(found).ok() }
    }
}

/// The toolkits that the environment names.
pub(crate) fn from_variables(env: &Environment) -> impl Iterator<Item = Candidate> + '_ {
    let compiler = CompilerCommand::read(env, "CUDACXX").ok().flatten();
    let roots = ["CUDA_PATH", "CUDA_HOME", "CUDAToolkit_ROOT"].into_iter();
    let roots =
        roots.filter_map(|name| Some(Candidate::new(env.get_os(name)?, name, Source::Named)));
    let compiler =
        compiler.map(|command| Candidate::new(command.program, "CUDACXX", Source::Named));
    compiler.into_iter().chain(roots).filter(|candidate| !is_clang(&candidate.path))
}

/// The toolkits on `PATH`, then those in the known places.
pub(crate) fn discovered(env: &Environment) -> Vec<Candidate> {
    // A link from `nvcc` to a launcher leads on to an nvcc later on `PATH`.
    let is_nvcc = |path: &PathBuf| {
        path.is_file() && !path.canonicalize().is_ok_and(|real| is_launcher(&real))
    };
    let on_path = path_list(env, "PATH").into_iter().map(|dir| dir.join(NVCC)).filter(is_nvcc);
    let mut found: Vec<Candidate> =
        on_path.map(|path| Candidate::new(path, "PATH", Source::Search)).collect();

    let mut add = |origin: &str, base: Option<&Path>, pattern: &str| {
        let paths = base.into_iter().flat_map(|base| expand(base, pattern));
        found.extend(paths.map(|path| Candidate::new(path, origin, Source::Search)));
    };
    let variable = |name: &str| env.get_os(name).map(Path::new);
    // pip puts a program into the `bin` of the environment that also gets NVIDIA's wheels.
    let of_this_program = std::env::current_exe().ok().and_then(prefix_of);
    add("the environment that holds this program", of_this_program.as_deref(), ".");
    add("the active virtual environment", variable("VIRTUAL_ENV"), ".");
    add("the active conda environment", variable("CONDA_PREFIX"), ".");
    for pattern in
        ["usr/local/cuda", "usr/local/cuda-*", "opt/cuda*", "usr/lib/nvidia-cuda-toolkit"]
    {
        add("a usual place", Some(system_root(env)), pattern);
    }
    add("the HPC SDK", Some(system_root(env)), "opt/nvidia/hpc_sdk/Linux_*/*/cuda/1*");
    add("a usual place", variable("ProgramFiles"), "NVIDIA GPU Computing Toolkit/CUDA/v*");
    for cache in [cache_dir(env), usual_cache_dir(env)] {
        add("cubuild toolkit install", cache.as_deref(), "toolkits/1*");
    }
    add("pip's user directory", variable("HOME"), ".local/lib/python*/site-packages");
    let of_python = which("python3", env.get_os("PATH")).and_then(prefix_of);
    add("the Python on PATH", of_python.as_deref(), "lib/python*/site-packages");
    found
}
