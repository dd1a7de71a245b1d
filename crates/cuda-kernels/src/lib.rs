//! The device code in a CUDA binary: its architectures, and its kernels with the resources that each uses.
//!
//! Every figure is read from the machine code's own records. So no tool is run, nothing is compiled
//! again, and a binary from elsewhere tells as much as one that cubuild has built.
//!
//! It is an inner part of cubuild. Other programs get it through the module `cubuild::kernels`.
//!
//! ```no_run
//! use cuda_kernels::{Launch, kernels};
//!
//! let launch = Launch { block_size: 256, dynamic_shared: 0 };
//! for kernel in kernels(&std::fs::read("build/release/bin/app")?)? {
//!     let blocks = kernel.occupancy(launch).map(|occupancy| occupancy.blocks);
//!     println!("{}: {} registers, {blocks:?} blocks at once", kernel.name, kernel.registers);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary;
mod budget;
mod cubin;
mod images;
mod kernel;
mod listing;
mod names;
mod occupancy;
mod spills;

pub use binary::{Damaged, cubin_of, kernels, ptx_kernels, ptx_texts};
pub use budget::{Audit, audit};
pub use images::{Image, ImageKind, inspect, runnable};
pub use kernel::Kernel;
pub use listing::{Line, entry_named, ptx_listing, sass_listing};
pub use names::{demangle, matches_glob, short_name};
pub use occupancy::{Launch, Limit, Occupancy};
