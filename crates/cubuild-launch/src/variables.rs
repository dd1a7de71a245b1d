//! The variables that a launched compile depends on, and that its keys must hold.

use std::path::Path;

use cuda_model::Environment;
use cuda_toolchain::internal::EnvFlags;
use nvcc_phases::Driver;

/// nvcc adds the flags in these variables before and behind its arguments.
pub(crate) const NVCC_FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// It names the emulator's runtime library, if launches are to build for that.
pub(crate) const EMULATOR_VARIABLE: &str = "CUBUILD_EMULATOR_RUNTIME";

/// The variables that tools read by themselves, but only when they link.
const LINK_VARIABLES: [&str; 3] = ["LIBRARY_PATH", "LD_RUN_PATH", "NVLINK_FLAGS"];

/// Each variable that the compiles in `dir` are pinned to, with its value or none.
pub(crate) fn pinned(
    driver: Driver,
    env: &Environment,
    dir: &Path,
) -> Vec<(String, Option<String>)> {
    let mut pinned: Vec<(&str, Option<&str>)> = Vec::new();
    let of_nvcc = ["NVCC_CCBIN"].into_iter().filter(|_| driver == Driver::Nvcc);
    let read = EnvFlags::tool_variables().iter().copied().chain(of_nvcc);
    pinned
        .extend(read.map(|name| (name, env.get(name).filter(|_| !LINK_VARIABLES.contains(&name)))));
    pinned.extend(NVCC_FLAG_VARIABLES.map(|name| (name, None)));
    // Debug information names the working directory as this variable does, if it leads there.
    let other_spelling = env.get("PWD").filter(|spelled| {
        Path::new(spelled) != dir && Path::new(spelled).canonicalize().is_ok_and(|real| real == dir)
    });
    pinned.extend(other_spelling.map(|spelled| ("PWD", Some(spelled))));
    pinned.into_iter().map(|(name, value)| (name.to_owned(), value.map(str::to_owned))).collect()
}
