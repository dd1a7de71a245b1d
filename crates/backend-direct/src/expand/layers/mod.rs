//! The shortcuts. Each turns steps into cheaper steps, or declines and says why.
//!
//! Each file opens with the argument for its safety, and `verify` compares them all with plain nvcc.

pub(super) mod device_cut_off;
pub(super) mod host_half;
mod known_text;
mod late_collection;
pub(super) mod measurements;
pub(super) mod native_processor;
mod phase_cache;
pub(super) mod portable;
pub(super) mod precompiled_header;
mod self_check;
pub(super) mod shared_cicc;
mod shared_preprocessing;
pub(super) mod verify;
mod warm_front_ends;
pub(super) mod whole_file;
