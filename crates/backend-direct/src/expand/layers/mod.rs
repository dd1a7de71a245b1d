//! The shortcuts. Each turns steps into cheaper steps, or declines and says why.
//!
//! Each file opens with the argument for its safety, and `verify` compares them all with plain nvcc.

pub(super) mod host_half;
mod known_text;
pub(super) mod measurements;
mod phase_cache;
pub(super) mod shared_cicc;
mod shared_preprocessing;
pub(super) mod verify;
pub(super) mod whole_file;
