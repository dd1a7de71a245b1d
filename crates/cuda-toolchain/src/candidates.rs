//! Where toolkits may be, in the order in which they are tried.

use std::fmt;
use std::path::PathBuf;

use cuda_arch::VersionReq;
use cuda_model::Environment;

use crate::dirs::{cache_dir, expand, path_list, usual_cache_dir};
use crate::variables::{CompilerCommand, is_clang, is_launcher};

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
        let name = format!("nvcc{}", std::env::consts::EXE_SUFFIX);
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
        let inside = bins.iter().flat_map(|bin| expand(&self.path, &format!("{bin}/{name}")));
        let on_path = || {
            cubuild_os::which(
                self.path.to_str().filter(|name| !name.contains(['/', '\\']))?,
                env.get_os("PATH"),
            )
        };
        let found = [self.path.clone()]
            .into_iter()
            .chain(inside)
            .find(|path| path.is_file())
            .or_else(on_path)?;
        // nvcc looks for its other half beside the path by which it is called, not beside a link's target.
        let real = found.canonicalize().ok()?;
        if real.file_name().is_some_and(|real| real == name.as_str()) {
            Some(real)
        } else {
            std::path::absolute(found).ok()
        }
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
    let nvcc = format!("nvcc{}", std::env::consts::EXE_SUFFIX);
    // A link from `nvcc` to a launcher leads on to an nvcc later on `PATH`.
    let is_nvcc = |path: &PathBuf| {
        path.is_file() && !path.canonicalize().is_ok_and(|real| is_launcher(&real))
    };
    let on_path = path_list(env, "PATH").into_iter().map(|dir| dir.join(&nvcc)).filter(is_nvcc);
    let mut found: Vec<Candidate> =
        on_path.map(|path| Candidate::new(path, "PATH", Source::Search)).collect();

    let mut add = |origin: &str, base: Option<PathBuf>, pattern: &str| {
        found.extend(
            base.iter()
                .flat_map(|base| expand(base, pattern))
                .map(|path| Candidate::new(path, origin, Source::Search)),
        );
    };
    let variable = |name: &str| env.get_os(name).map(PathBuf::from);
    // pip puts a program into the `bin` of the environment that also gets NVIDIA's wheels.
    let program = std::env::current_exe().ok();
    let own = program.and_then(|program| Some(program.parent()?.parent()?.to_owned()));
    add("the environment that holds this program", own, ".");
    add("the active virtual environment", variable("VIRTUAL_ENV"), ".");
    add("the active conda environment", variable("CONDA_PREFIX"), ".");
    // Tests of discovery put a whole machine into a directory.
    let system = variable("CUBUILD_SYSTEM_ROOT").unwrap_or_else(|| "/".into());
    for pattern in
        ["usr/local/cuda", "usr/local/cuda-*", "opt/cuda*", "usr/lib/nvidia-cuda-toolkit"]
    {
        add("a usual place", Some(system.clone()), pattern);
    }
    add("the HPC SDK", Some(system), "opt/nvidia/hpc_sdk/Linux_*/*/cuda/1*");
    add("a usual place", variable("ProgramFiles"), "NVIDIA GPU Computing Toolkit/CUDA/v*");
    for cache in [cache_dir(env), usual_cache_dir(env)] {
        add("cubuild toolkit install", cache, "toolkits/1*");
    }
    add("pip's user directory", variable("HOME"), ".local/lib/python*/site-packages");
    let python = cubuild_os::which("python3", env.get_os("PATH"));
    add(
        "the Python on PATH",
        python.and_then(|python| Some(python.parent()?.parent()?.to_owned())),
        "lib/python*/site-packages",
    );
    found
}
