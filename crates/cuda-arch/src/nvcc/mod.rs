//! nvcc's command line as typed values. It is for cubuild's other crates, and may change in any release.

mod argument;
mod arguments;
mod clang;
mod options_file;
mod table;

pub use self::argument::{Argument, parse};
pub use self::arguments::{Arguments, Unclear};
pub use self::options_file::OptionsFile;
pub use self::table::{Artifact, Handling, NvccOption, Steps, Value};
