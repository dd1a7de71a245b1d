//! What each argument of a compiler's command is for, whichever driver takes it.

use std::path::Path;

use cuda_model::Language;
use nvcc_phases::DepfileOption;

/// One argument, as one or two words.
#[derive(Debug, Clone)]
pub(super) struct Argument {
    pub(super) words: Vec<String>,
    pub(super) role: Role,
}

/// What an argument is for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Role {
    Source(Language),
    /// A file that is no source, such as an object.
    OtherFile,
    Output(String),
    OutputDir(String),
    /// It asks for no link, but for a file with this extension from each source.
    StopsAt(&'static str),
    Depfile(DepfileOption),
    /// It names the language of the files, which would be wrong for their objects.
    Language,
    /// An option that no compile has a use for.
    ForLink,
    Option,
}

pub(super) fn extension(path: &str) -> &str {
    Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or_default()
}
