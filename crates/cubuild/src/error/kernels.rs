//! Why a kernel or its code cannot be shown.

use std::path::PathBuf;

use cuda_arch::Arch;

/// Why the module [`kernels`](crate::kernels) has no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum KernelError {
    /// A pattern matches no kernel.
    #[error("no kernel matches `{pattern}`; {fix}")]
    Unknown { pattern: String, fix: String },
    /// A file is damaged, or is from a later version.
    #[error("`{path}` is no baseline that can be used: {reason}; write one with --save-baseline")]
    Baseline { path: PathBuf, reason: String },
    /// The compile that was to give a kernel's PTX has failed.
    #[error("the PTX cannot be made:\n{}", output.trim_end())]
    PtxCompile { output: String },
    /// nvdisasm was not found.
    #[error("{reason}")]
    NoDisassembler { reason: String },
    /// nvdisasm has failed.
    #[error(
        "`{program}` cannot read the code for sm_{arch}; use the nvdisasm of the toolkit that has built it: {reason}"
    )]
    Disassembly { program: String, arch: Arch, reason: String },
}
