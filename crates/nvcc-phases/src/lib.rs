//! One nvcc command as a graph of its phases, and which of those phases are the same work.
//!
//! This is the only crate that knows nvcc's insides, which are no stable interface. Where it is
//! unsure it answers with a [`Decline`], and the caller runs nvcc itself. It runs no process: the
//! caller runs [`Invocation::dry_run`] in the command's own directory and environment, and hands
//! the output to [`Phases::parse`].
//!
//! It is an inner part of cubuild, whose interface may change in any release.
//!
//! ```
//! use nvcc_phases::Invocation;
//!
//! let args = ["nvcc", "-DN=1\\,2", "-c", "k.cu", "-o", "k.o"].map(String::from);
//! let invocation = Invocation::parse(&args, &mut |_options_file| None)?;
//! assert_eq!(invocation.host_args(), ["-DN=1,2"]);
//! assert!(invocation.dry_run("work")?.contains(&"--dryrun".to_owned()));
//! # Ok::<(), nvcc_phases::Decline>(())
//! ```

mod alignment;
mod arch_uses;
mod assertions;
mod comments;
mod compare;
mod cut;
mod decline;
mod depfile;
mod diagnostics;
mod driver;
mod dry_run;
mod embedding;
mod front_end_flags;
mod function_names;
mod header_shape;
mod host_bodies;
mod host_flags;
mod include_dirs;
mod includes;
mod invocation;
mod lazy;
mod markers;
mod module_id;
mod paths;
mod phases;
mod preamble;
mod preprocessed;
mod probe;
mod programs;
mod reach;
mod warm;

pub use alignment::align;
pub use arch_uses::ArchUses;
pub use comments::has_only_directives;
pub use compare::{Comparison, compare, compare_links, compare_objects};
pub use cut::Cut;
pub use decline::Decline;
pub use depfile::{Depfile, DepfileOption};
pub use diagnostics::{merge_diagnostics, without_repeats};
pub use driver::Driver;
pub use embedding::{embed_fatbin, replace_section};
pub use header_shape::HeaderShape;
pub use host_bodies::{WithoutBodies, put_bodies_back, take_bodies_out};
pub use host_flags::{path_use, unknown_host_flag};
pub use include_dirs::include_dirs;
pub use includes::include_shares;
pub use invocation::{Invocation, flags_for_host_source, host_args};
pub use lazy::{
    PACKAGE_SECTION, PLACEHOLDER, Ptx, registers_variables, unoptimized,
    why_kernel_cannot_stand_alone, why_stubs_cannot_wait, with_stub_overrides,
};
pub use module_id::{
    anonymous_namespace_flag, exclusive_symbols, is_module_id, module_id, with_host_module_id,
};
pub use paths::{PathUse, PrefixMaps, strings_of_ptx, with_relative_files};
pub use phases::{Device, Host, Phase, Phases, Tool};
pub use preprocessed::Preprocessed;
pub use probe::Probe;
pub use programs::compare_programs;
pub use reach::{BuiltIn, reached_built_ins};
pub use warm::{ALIAS, Divided, FORCED_HEADERS, FrontEnd, NO_FOLDER, SelfCheck};
