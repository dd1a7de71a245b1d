//! nvcc's command line as typed values. It is for cubuild's other crates, and may change in any release.

mod argument;
mod table;

pub use argument::{Argument, parse};
pub use table::{Artifact, Handling, NvccOption, Steps, Value};
