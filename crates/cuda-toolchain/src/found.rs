//! The result of a search. Other files add what can be asked of it, such as libraries and GPUs.

use std::sync::{Arc, OnceLock};

use cuda_model::{Platform, Toolchain};

use crate::error::Error;
use crate::interpreter::Python;
use crate::probe::Prober;

/// A toolchain, and how it was chosen. It has no libraries or GPUs until they are asked for.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Found {
    /// The toolchain.
    pub toolchain: Toolchain,
    /// Who named the toolkit, such as `CUDA_HOME` or `PATH`.
    pub origin: String,
    /// Each toolkit that stood before it, and why it was passed over.
    pub skipped: Vec<String>,
    /// What the user should know of the choice.
    pub notices: Vec<String>,
    /// Whether the build is for another processor than this machine's.
    pub cross: bool,
    /// Whether an option or a variable led to the toolkit, so that `PATH` had no say.
    pub named: bool,
    /// The system that was asked for.
    pub(crate) target: Option<Platform>,
    pub(crate) prober: Prober,
    pub(crate) python: Option<String>,
    /// What the Python interpreter says of itself, once it has been asked.
    pub(crate) interpreter: Arc<OnceLock<Result<Python, String>>>,
    /// Likewise, the program behind it and the folders from which it imports.
    pub(crate) import_places: Arc<OnceLock<Result<Vec<String>, String>>>,
}

impl Found {
    /// Whether there is a toolkit. Only
    /// [`find_without_toolkit`](crate::Query::find_without_toolkit) gives a toolchain without one.
    pub fn has_toolkit(&self) -> bool {
        !self.toolchain.toolkit.nvcc.is_empty()
    }

    /// Refuses a target whose C library the toolkit is not made for. Device code alone suits any.
    pub fn check_host_code(&self) -> Result<(), Error> {
        match self.target.as_ref().filter(|target| !has_cuda(target)) {
            Some(target) => Err(Error::Host(format!(
                "cannot build host code for `{}`, since CUDA's libraries are for Linux with glibc and for Windows; \
                 build for `{}-unknown-linux-gnu`, or make device code only",
                target.triple(),
                target.cpu()
            ))),
            None => Ok(()),
        }
    }
}

/// Whether CUDA's libraries exist for the platform's system and C library.
pub(crate) fn has_cuda(platform: &Platform) -> bool {
    let has = |part: &str| platform.triple().split('-').any(|word| word.starts_with(part));
    let other_libc = ["musl", "android", "uclibc", "ohos", "gnux32"].into_iter().any(has);
    platform.is_windows() || (has("linux") && !other_libc)
}
