//! The errors of the program: those of the library, and mistakes on the command line.

use std::io;
use std::path::{Path, PathBuf};

use cubuild::RequestError;
use cubuild::model::{BuildError, Failure};

/// Why a command has failed. All but the library's errors have the exit status 2.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Library(cubuild::Error),

    #[error("{option} takes {form}; write `{option} {example}`")]
    NoPair { option: &'static str, form: &'static str, example: String },
    #[error("a quote in {option} `{line}` is not closed")]
    OpenQuote { option: &'static str, line: String },
    #[error("--arch: {0}")]
    Arch(cubuild::arch::Error),
    #[error("-C cannot enter `{0}`: {1}")]
    Directory(PathBuf, io::Error),
    #[error("--launcher names `{0}`, which was not found; install it, or give its path")]
    NoLauncher(String),
    #[error("--dep is for a single source; in a project, write `deps` in the manifest")]
    DepInProject,
    #[error("{0} are for the direct backend; leave out --backend")]
    NeedsDirectBackend(&'static str),
    #[error(
        "`{0}` needs a build for a GPU; leave out --emulate, or if it is remembered, add --ignore-configured"
    )]
    CommandNeedsGpu(&'static str),
    #[error(
        "`{0}` needs all kernels, and a lazy build has none; leave out --lazy, or unset CUBUILD_LAZY"
    )]
    CommandNeedsKernels(&'static str),
    #[error(
        "{0} needs a GPU; with --emulate, `--sanitize address` checks the accesses of kernels, and `--sanitize racecheck` finds races"
    )]
    SanitizerNeedsGpu(&'static str),
    #[error("{0} is for emulated kernels; add --emulate")]
    NeedsEmulation(&'static str),
    #[error(
        "a single file is built in the cache; set HOME or CUBUILD_CACHE_DIR, or give --build-dir"
    )]
    NoDirForSingleFile,
    #[error("`{path}` cannot be built: {reason}")]
    UnbuildableSource { path: String, reason: &'static str },

    #[error("there is nothing to install: tests and object targets are not installed")]
    NothingToInstall,
    #[error("--prefix cannot be used: {0}")]
    Prefix(io::Error),
    #[error("--{0} is for one command, and is not remembered; leave it out")]
    CannotRemember(&'static str),
    #[error("`{0}` is not remembered; `cubuild configure` shows what is")]
    NotRemembered(String),
    #[error("the options in `{path}` cannot be used: {reason}; run `cubuild configure --reset`")]
    RememberedOptions { path: PathBuf, reason: String },
    #[error("`{dir}` cannot name {kind}; choose another")]
    ProjectName { dir: PathBuf, kind: &'static str },
    #[error("`{0}` exists already; choose another name")]
    Exists(PathBuf),
    #[error("`cubuild exec` cannot work here: {0}")]
    Exec(io::Error),

    #[error("`{0}` holds no CUDA device code; if it is a program, try its shared libraries")]
    NoDeviceCode(PathBuf),
    #[error(
        "`{0}` is of a lazy build, whose kernels are compiled when they run; build it without --lazy"
    )]
    LazyCode(PathBuf),
    #[error(
        "{0} has no kernel with machine code; `cubuild inspect` shows what device code a file has, and `cubuild asm --ptx` its PTX"
    )]
    NoKernel(String),
    #[error("{0} has no kernel with machine code for {1}; leave out --only, or build with --arch")]
    NoKernelFor(String, cubuild::arch::Supports),
    #[error("{count} kernels match; give more of the name of one:{listed}")]
    AmbiguousKernel { count: usize, listed: String },
    #[error("there is no build before this one to compare with; change the source, and ask again")]
    NoEarlierBuild,
    #[error("{}", .0.join("\n"))]
    NoPtx(Vec<String>),
}

impl<E: Into<cubuild::Error>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Library(error.into())
    }
}

impl Error {
    pub(crate) fn exit_status(&self) -> u8 {
        if let Self::Library(error) = self { error.exit_status() } else { 2 }
    }

    /// The actions whose tools have failed, if that is what this error is about.
    pub(crate) fn failures(&self) -> Option<&[Failure]> {
        let Self::Library(cubuild::Error::Build(BuildError::Failed(failures))) = self else {
            return None;
        };
        Some(failures)
    }

    /// For `map_err`, where the user has named `path`.
    pub(crate) fn unusable(doing: &'static str, path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |source| RequestError::Unreadable { doing, path: path.into(), source }.into()
    }
}
