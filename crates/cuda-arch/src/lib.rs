//! GPU architectures and compiler options as types, and the nvcc flags that they stand for.
//!
//! The crate is pure: what a toolkit supports and which GPUs exist are arguments.
//!
//! ```
//! use cuda_arch::{Arch, Gpus, Request, Support, Version};
//!
//! let toolkit = Support::new(Version::new(13, 0, 88), [75, 80, 86, 90].map(Arch::new), Arch::new(75));
//! let request: Request = "8.0;Hopper".parse()?;
//! let resolved = request.resolve(&toolkit, &Gpus::NotProbed)?;
//! assert_eq!(
//!     resolved.set.gencode_flags(),
//!     ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]
//! );
//! # Ok::<(), cuda_arch::Error>(())
//! ```

mod arch;
mod error;
pub mod escape;
mod flags;
mod multiprocessor;
pub mod nvcc;
mod options;
mod request;
mod resolve;
#[cfg(feature = "serde")]
mod serde_text;
mod set;
mod standard;
mod supports;
mod version;

pub use arch::{Arch, Variant};
pub use error::Error;
pub use flags::Flags;
pub use multiprocessor::Multiprocessor;
pub use options::{DeviceCode, DeviceDebug, HostFamily, MsvcRuntime, OptLevel, Options};
pub use request::Request;
pub use resolve::{Gpus, Resolved, Support};
pub use set::{ArchSet, Emit};
pub use standard::Standard;
pub use supports::Supports;
pub use version::{Version, VersionReq};
