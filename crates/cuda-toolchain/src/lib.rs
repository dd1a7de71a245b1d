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
mod cmake;
mod dirs;
mod driver_stub;
mod emulation;
mod error;
mod flag_words;
mod for_other_tools;
mod found;
mod gpu_tools;
mod gpus;
mod host;
mod host_choice;
mod host_limits;
mod install;
mod interpreter;
mod libraries;
mod library_files;
mod mpi;
mod msvc;
mod nvcc;
mod pkg_config;
mod probe;
mod python;
mod python_package;
mod query;
mod search;
mod toolkit;
mod torch;
mod variables;

/// What cubuild's other crates and its tests need of the search for tools.
///
/// It may change in any release.
pub mod internal {
    pub use crate::dirs::default_file;
    pub use crate::for_other_tools::{run_path_flags, with_driver_stubs};
    pub use crate::gpus::parse_gpus;
    pub use crate::toolkit::survey;
    pub use crate::variables::{EnvFlags, VARIABLES};
}

pub use candidates::{Candidate, Selection};
#[cfg(feature = "fuzzing")]
pub use cmake::libraries::fuzz;
pub use cmake::{CmakeAnswer, CmakePackage, CmakeRequest, CmakeRun};
pub use dirs::{cache_dir, save_default, saved_default};
pub use error::Error;
pub use found::Found;
pub use gpus::Driver;
pub use install::Install;
pub use interpreter::Python;
pub use python_package::PythonPackage;
pub use query::Query;
pub use toolkit::ArmFlavor;
