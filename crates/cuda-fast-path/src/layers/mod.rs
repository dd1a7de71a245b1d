//! The layers. Each turns commands into cheaper commands, or declines and says why.
//!
//! Each folder opens with the argument for its safety, and `verify` compares them all with plain nvcc.

pub(crate) mod device_cut_off;
pub(crate) mod early_stubs;
pub(crate) mod host_half;
pub(crate) mod huge_pages;
pub(crate) mod known_text;
pub(crate) mod late_collection;
pub(crate) mod lazy;
pub(crate) mod native_processor;
pub(crate) mod phase_cache;
pub(crate) mod portable;
pub(crate) mod pruning;
pub(crate) mod ptxas_threads;
pub(crate) mod run_time_paths;
pub(crate) mod shared_cicc;
pub(crate) mod shared_preprocessing;
pub(crate) mod verify;
pub(crate) mod warm_front_ends;
pub(crate) mod whole_file;
