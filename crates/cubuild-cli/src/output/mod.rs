//! What all commands show of loading and building, as text or as JSON.

pub(crate) mod json;
pub(crate) mod loading;
pub(crate) mod progress;
mod ranking;
pub(crate) mod timings;
