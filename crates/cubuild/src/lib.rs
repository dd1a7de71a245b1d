//! Builds CUDA C++ projects: from a `cubuild.toml`, from Rust values, or from a Cargo build script.
//!
//! A [`Config`] finds a toolchain and makes a [`Plan`] of a project. Any [`Backend`](model::Backend)
//! then runs the plan. Nothing here prints, exits or reads the process's environment, except the
//! [`cargo`] module and [`build`].
//!
//! What a build script does not need is behind features. `testing`, `kernels`, `watch`, `editors` and
//! `launch` each add the module of that name, and `budgets` adds the check of budgets.
//!
//! ```no_run
//! use cubuild::{Config, Manifest};
//!
//! let config = Config::new(std::env::vars_os().collect());
//! let plan = config.load(&Manifest::read("cubuild.toml")?)?.plan()?;
//! plan.build(&config.direct()?, &[], &mut |event| println!("{event:?}"))?;
//! # Ok::<(), cubuild::Error>(())
//! ```

mod advice;
mod backend;
mod budgets;
pub mod cargo;
mod checks;
mod clean;
mod compile_commands;
mod config;
pub mod credentials;
mod dependency;
mod dependency_trees;
mod early_builds;
#[cfg(feature = "editors")]
pub mod editors;
mod emulation;
mod error;
mod events;
mod folder_commands;
mod globs;
mod goal_actions;
mod install;
#[cfg(feature = "kernels")]
pub mod kernels;
mod load;
mod manifest;
mod outputs;
mod packages;
mod plan;
mod planner_lookups;
mod remote;
#[cfg(feature = "testing")]
pub mod testing;
#[cfg(feature = "watch")]
pub mod watch;
mod watched;

pub use backend_direct as direct;
#[cfg(feature = "launch")]
pub use cubuild_launch as launch;
pub use cuda_arch as arch;
pub use cuda_model as model;
pub use cuda_toolchain as toolchain;

#[cfg(feature = "budgets")]
pub use budgets::actions::check_budget;
pub use clean::{Cleaned, KERNELS_PAGE, TIMING_FILES, clean, profile_dirs};
pub use compile_commands::CompileCommands;
pub use config::{Config, EMULATE_VARIABLE, LAZY_VARIABLE, inherited_jobserver};
pub use cubuild_fetch::Update;
pub use dependency::Dependency;
#[cfg(feature = "kernels")]
pub use error::KernelError;
#[cfg(feature = "testing")]
pub use error::RunError;
pub use error::{CargoError, Error, Fault, ManifestError, Position, RequestError};
pub use events::{FetchProgress, LoadEvent};
pub use manifest::{Manifest, ManifestOption};
pub use plan::{Loaded, Plan};
pub use watched::Watched;

/// Builds every target of the manifest at `path` with the defaults, in this process's environment.
pub fn build(path: impl AsRef<std::path::Path>) -> Result<Plan, Error> {
    let config = Config::new(std::env::vars_os().collect());
    let plan = config.load(&Manifest::read(path)?)?.plan()?;
    plan.build(&config.direct()?, &[], &mut |_| {})?;
    Ok(plan)
}
