//! What lets one server serve compiles in other folders, as those of a run-time compiler are.
//!
//! A fork runs in its own compile's folder. So a server is tied to its folder only by what it has found through a
//! relative path, or has recorded of the folder's name. A command with neither is *movable*. The preprocessor
//! still looks for nvcc's own header there, which the caller must rule out for each folder.

use crate::include_dirs::include_dirs;
use crate::phases::{Phase, Phases, Tool};

/// The header that nvcc includes first, and the precompiled one that GCC would take for it.
pub const FORCED_HEADERS: [&str; 2] = ["cuda_runtime.h", "cuda_runtime.h.gch"];

/// The variables in which the preprocessor finds more include directories.
const SEARCH_VARIABLES: [&str; 3] = ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"];

/// Whether `phase` of the compile of `source` does the same in any folder, under the variables `env`.
pub(super) fn is_movable(
    phases: &Phases,
    phase: &Phase,
    source: &str,
    env: &[(String, Option<String>)],
) -> bool {
    let is_absolute = |path: &str| path.starts_with('/');
    let searched = env.iter().filter(|(name, _)| SEARCH_VARIABLES.contains(&name.as_str()));
    let names_relative_file = |pair: &[String]| match pair[0].as_str() {
        "-include" => pair[1] != FORCED_HEADERS[0] && !is_absolute(&pair[1]),
        word => ["-include", "-imacros", "-B"].iter().any(|option| word.starts_with(option)),
    };
    let reads_relative_path = || {
        !include_dirs(&phase.args, "/".as_ref()).iter().all(|dir| is_absolute(dir))
            || !searched
                .flat_map(|(_, list)| list)
                .flat_map(|list| list.split(':'))
                .all(is_absolute)
            || phase.args.windows(2).any(names_relative_file)
    };
    is_absolute(source)
        && (is_absolute(&phase.args[0]) || !phase.args[0].contains('/'))
        && phases.keeps_lines().is_none()
        && !(phase.tool == Tool::Preprocess && reads_relative_path())
}
