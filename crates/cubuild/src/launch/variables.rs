//! The variables that a launched compile depends on, and that its keys must hold.

use std::io::Read;
use std::path::Path;

use cubuild_os::path_text;
use cuda_model::Environment;
use cuda_toolchain::internal::EnvFlags;
use nvcc_phases::Driver;

/// nvcc adds the flags in these variables before and behind its arguments.
pub(super) const NVCC_FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// The variables that tools read by themselves, but only when they link.
const LINK_VARIABLES: [&str; 3] = ["LIBRARY_PATH", "LD_RUN_PATH", "NVLINK_FLAGS"];

/// How the variables start that shells, Make and cubuild keep for themselves, and change all the time.
const BOOKKEEPING: [&str; 8] =
    ["PWD", "OLDPWD", "SHLVL", "MAKE", "MFLAGS", "CUBUILD_", "LD_PRELOAD", "ASAN_OPTIONS"];

/// What stands behind a compiler's name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Program {
    Compiler,
    /// A wrapper such as those of Nix and Spack.
    Script,
    /// Another program, such as ccache or mpicxx.
    Other,
}

impl Program {
    pub(super) fn at(path: &Path) -> Self {
        let mut start = [0; 2];
        let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
        let real = path.canonicalize().map(path_text).unwrap_or_default();
        match Driver::of(&real) {
            _ if read.is_ok() && start == *b"#!" => Self::Script,
            Some(_) => Self::Compiler,
            None => Self::Other,
        }
    }
}

/// Each variable that the compiles in `dir` are pinned to, with its value or none.
///
/// Nobody can see which variables a wrapper reads, so behind one they all count.
pub(super) fn pinned(
    driver: Driver,
    has_wrapper: bool,
    env: &Environment,
    dir: &Path,
) -> Result<Vec<(String, Option<String>)>, String> {
    let mut pinned: Vec<(&str, Option<&str>)> = Vec::new();
    for (name, value) in env.iter().filter(|_| has_wrapper) {
        let (name, value) = name.to_str().zip(value.to_str()).ok_or("a variable is not UTF-8")?;
        if name != "_" && !BOOKKEEPING.iter().any(|start| name.starts_with(start)) {
            pinned.push((name, Some(value)));
        }
    }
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
    Ok(pinned
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value.map(str::to_owned)))
        .collect())
}
