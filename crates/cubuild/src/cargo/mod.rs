//! CUDA from a Cargo build script.
//!
//! ```no_run
//! // In build.rs, with a manifest:
//! cubuild::cargo::Build::from_manifest("cubuild.toml")?.compile()?;
//!
//! // Or without one:
//! cubuild::cargo::Build::new("kernels").sources(["cuda/*.cu"]).deps(["cuda::cublas"]).compile()?;
//! # Ok::<(), cubuild::Error>(())
//! ```
//!
//! Libraries are linked into the crate. Device code to load at run time arrives through
//! `include!(concat!(env!("OUT_DIR"), "/cubuild.rs"))`.

mod builder;
mod compile;
mod directives;
mod host;
mod link;
mod module;
mod rerun;

pub use self::builder::{Build, Built};
