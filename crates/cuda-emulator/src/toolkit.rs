//! What the runtime must know of a toolkit's headers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The headers whose functions the runtime has, or stops at.
const HEADERS: [&str; 8] = [
    "cuda.h",
    "cuda_runtime_api.h",
    "cuda_gl_interop.h",
    "cuda_egl_interop.h",
    "cudaProfiler.h",
    "cublas_api.h",
    "cublasLt.h",
    "cublasXt.h",
];

/// A function's name follows its calling convention.
const CONVENTIONS: [&str; 3] = ["CUDAAPI", "CUDARTAPI", "CUBLASWINAPI"];

/// The texts of those headers that a toolkit has.
#[derive(Debug)]
pub(crate) struct Headers(Vec<String>);

impl Headers {
    pub(crate) fn paths(include_dirs: &[String]) -> impl Iterator<Item = PathBuf> {
        include_dirs.iter().flat_map(|dir| HEADERS.map(|name| Path::new(dir).join(name)))
    }

    pub(crate) fn read(include_dirs: &[String]) -> Self {
        let files = Self::paths(include_dirs).filter_map(|path| std::fs::read(path).ok());
        Self(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect())
    }

    /// The lines of `functions.inc`: each function that they declare, or that a macro renames another to.
    pub(crate) fn functions(&self) -> String {
        let mut names = BTreeSet::from(["__cudaLaunchKernel"]);
        for text in &self.0 {
            for convention in CONVENTIONS {
                names.extend(text.split(convention).skip(1).filter_map(|rest| words(rest).next()));
            }
            let renamings = text.lines().filter(|line| line.contains("#define cu"));
            names.extend(renamings.flat_map(words).filter(|word| word.contains("_v")));
        }
        let is_plain = |name: &&str| !name.ends_with("_ptsz") && !name.ends_with("_ptds");
        let functions =
            names.into_iter().filter(|name| name.trim_start_matches('_').starts_with("cu"));
        functions.filter(is_plain).map(|name| format!("FUNCTION({name})\n")).collect()
    }

    /// The lines of `driver_errors.inc`.
    pub(crate) fn driver_errors(&self) -> String {
        let error = |line: &str| {
            let (name, code) = line.trim().trim_end_matches(',').split_once('=')?;
            let (name, code) = (name.trim(), code.trim().parse::<u32>().ok()?);
            let is_error = name.starts_with("CUDA_ERROR_") || name == "CUDA_SUCCESS";
            is_error.then(|| format!("{{{code}, \"{name}\"}},\n"))
        };
        self.0.iter().flat_map(|text| text.lines()).filter_map(error).collect()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|sign: char| !sign.is_ascii_alphanumeric() && sign != '_')
        .filter(|word| !word.is_empty())
}
