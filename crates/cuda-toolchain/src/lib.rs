//! Finding, probing and installing CUDA toolkits, host compilers, libraries and GPUs.
//!
//! This is the only crate that looks for tools. It reads the [`Environment`](cuda_model::Environment)
//! that it is given, never the process's own, and its result is plain data.
//!
//! ```
//! use cuda_toolchain::Query;
//!
//! match Query::new(std::env::vars_os().collect()).find() {
//!     Ok(found) => println!("CUDA {} ({})", found.toolchain.toolkit.version(), found.origin),
//!     Err(error) => println!("{error}"),
//! }
//! ```

mod candidates;
mod catalog;
mod dirs;
mod error;
mod gpus;
mod host;
mod host_limits;
mod inspect;
mod install;
mod libraries;
mod msvc;
mod nvcc;
mod probe;
mod python;
mod query;
mod toolkit;
mod variables;

pub use candidates::{Candidate, Selection};
pub use dirs::{cache_dir, default_file, save_default, saved_default};
pub use error::Error;
pub use gpus::{Driver, parse_gpus};
pub use inspect::{Image, ImageKind, inspect};
pub use install::Install;
pub use python::Python;
pub use query::{Examined, Found, Query};
pub use toolkit::{ArmFlavor, survey};
pub use variables::{EnvFlags, VARIABLES};
