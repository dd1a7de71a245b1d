//! All that can go wrong, and whose fault it is.

mod cargo;
#[cfg(feature = "kernels")]
mod kernels;
mod manifest;
mod request;
#[cfg(feature = "testing")]
mod run;

use std::fmt;

use cuda_model::{BuildError, PlanError};

pub use self::cargo::CargoError;
#[cfg(feature = "kernels")]
pub use self::kernels::KernelError;
pub use self::manifest::{Fault, ManifestError, Position};
pub use self::request::RequestError;
#[cfg(feature = "testing")]
pub use self::run::RunError;

/// Why nothing was built, or not everything.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The manifest is wrong.
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    /// A path, a name or a variable is wrong.
    #[error(transparent)]
    Request(#[from] RequestError),
    /// An architecture, a standard or a version cannot be read.
    #[error(transparent)]
    Value(#[from] cuda_arch::Error),
    /// `cubuild.lock` cannot be brought up to date.
    #[error(transparent)]
    LockFile(#[from] cubuild_fetch::Error),
    /// A build script asks for something that cannot be done.
    #[error(transparent)]
    Cargo(#[from] CargoError),
    /// No toolchain fits.
    #[error(transparent)]
    Toolchain(#[from] cuda_toolchain::Error),
    /// A project that was made in Rust is wrong.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The build failed.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// Kernels are over their budget. Each string describes one excess.
    #[error("{}", .0.join("\n"))]
    Budget(Vec<String>),
    /// A program or a test cannot be run as asked.
    #[cfg(feature = "testing")]
    #[error(transparent)]
    Run(#[from] RunError),
    /// A kernel or its code cannot be shown.
    #[cfg(feature = "kernels")]
    #[error(transparent)]
    Kernel(#[from] KernelError),
}

impl Error {
    /// 2 if the request is wrong or no toolkit fits, 130 after cancellation, and 1 if a tool failed.
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Build(BuildError::Cancelled) => 130,
            Self::Build(BuildError::Failed(_) | BuildError::Io { .. }) | Self::Budget(_) => 1,
            Self::Toolchain(
                cuda_toolchain::Error::Install(_) | cuda_toolchain::Error::Io { .. },
            ) => 1,
            _ => 2,
        }
    }

    pub(crate) fn io(
        doing: &'static str,
        path: impl AsRef<std::path::Path>,
    ) -> impl FnOnce(std::io::Error) -> Self {
        move |source| BuildError::io(doing, path)(source).into()
    }
}

/// The same as `Display`, since this is what `?` in `main` and `unwrap` show of a build script's error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
