//! The kinds of file that compilers write, and what can be noticed in them.

use cubuild_engine::Summary;

/// A kind of output.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    /// Nothing is known of it.
    Any,
    /// C or C++ with line markers, from the preprocessor or from cicc.
    Source,
    /// What cudafe++ leaves for the host compiler. The device code in it is no part of its digests.
    HostSource,
    /// An object or a cubin: ELF, or LLVM's bitcode under LTO.
    Object,
    /// What an archiver or a linker writes, or a compiler for any system.
    Linked,
    Ptx,
    /// PTX in whose line information the project's root is to be replaced by `.`.
    RelativePtx,
    Fatbin,
    OptixIr,
}

/// Something that the summary of a file tells. Its number is its bit there.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Mark {
    /// It has names that are made from positions in the source.
    ShowsPositions,
    /// Its code can learn the path of a file.
    SeesPaths,
    /// Its host code can learn that when it runs, and as the host compiler's prefix maps have it.
    HostSeesPaths,
    /// The host compiler could compute with the module id in it.
    SeesModuleId,
    /// It prints a macro that holds architectures.
    NamesArchMacro,
    /// An assertion in it may put the path of any of its files into the output.
    Asserts,
    /// It has been pruned.
    IsPruned,
}

impl Mark {
    pub(crate) fn is_on(self, summary: Summary) -> bool {
        summary.marks & self.bit_if(true) != 0
    }

    pub(crate) fn bit_if(self, is_on: bool) -> u8 {
        u8::from(is_on) << self as u8
    }
}
