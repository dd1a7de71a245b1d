//! The settings that may stand on a project, a profile, a target or some files.

use cuda_arch::{Flags, MsvcRuntime, OptLevel, Request, Standard, Supports};

use crate::FilePath;

/// How to build. Where levels disagree the narrowest wins, and the lists in `usage` add up.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The GPU architectures. A list replaces those of wider levels.
    pub architectures: Option<Request>,
    /// Keeps only the requested architectures that the sources can serve.
    pub supports: Option<Supports>,
    /// Upgrades these architectures to their `a` or `f` variants.
    pub prefer_specific: Option<Supports>,
    /// The standard of C++ and CUDA sources.
    pub std: Option<Standard>,
    /// The standard of C sources.
    pub c_std: Option<Standard>,
    /// The language, for sources whose names do not tell it.
    pub language: Option<Language>,
    /// Relocatable device code. Off by default.
    pub separable: Option<bool>,
    /// Link-time optimisation of device code. It implies `separable`.
    pub device_lto: Option<bool>,
    /// Whether the target has a device link. Left out, the graph decides.
    pub device_link: Option<bool>,
    /// Device code for debuggers. It replaces `lineinfo`.
    pub device_debug: Option<bool>,
    /// Line numbers in device code.
    pub lineinfo: Option<bool>,
    /// Debug information in host code.
    pub debug: Option<bool>,
    /// Optimisation of host code.
    pub opt_level: Option<OptLevel>,
    /// Faster and less exact maths in device code.
    pub fast_math: Option<bool>,
    /// Position-independent code. On by default.
    pub pic: Option<bool>,
    /// Whether architectures may share one run of the device compiler. On by default.
    pub share_ptx: Option<bool>,
    /// How the CUDA runtime is linked. Static by default.
    pub runtime: Option<Runtime>,
    /// MSVC's C runtime. All that is linked together must agree on it.
    pub msvc_runtime: Option<MsvcRuntime>,
    /// Directories, defines, flags and dependencies.
    pub usage: Usage,
}

/// The lists that a target uses itself, or hands to its dependents.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Usage {
    /// Directories searched for headers.
    pub include_dirs: Vec<FilePath>,
    /// Likewise, but their headers give no warnings.
    pub system_include_dirs: Vec<FilePath>,
    /// Macros, as `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Flags for each tool.
    pub flags: Flags,
    /// System libraries, by name or by path.
    pub libs: Vec<String>,
    /// Directories searched for `libs`.
    pub lib_dirs: Vec<FilePath>,
    /// More directories for the run path, as written.
    pub rpath: Vec<String>,
    /// Targets, commands and the toolchain's libraries, by name.
    pub deps: Vec<String>,
}

/// The language of a source file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// CUDA C++.
    Cuda,
    /// C++.
    Cxx,
    /// C.
    C,
    /// The host's assembly, after the preprocessor. It takes the flags of C.
    Assembly,
}

/// How the CUDA runtime is linked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Runtime {
    /// Into the binary.
    #[default]
    Static,
    /// As a shared library.
    Shared,
    /// Not at all.
    None,
}

impl Settings {
    /// Lays the settings of a narrower level over these.
    pub(crate) fn merge(&mut self, narrower: &Settings) {
        macro_rules! replace {
            ($($field:ident)*) => { $(if narrower.$field.is_some() { self.$field.clone_from(&narrower.$field); })* };
        }
        replace!(architectures supports prefer_specific std c_std language separable device_lto device_link);
        replace!(device_debug lineinfo debug opt_level fast_math pic share_ptx runtime msvc_runtime);
        self.usage.extend(&narrower.usage);
    }
}

impl Usage {
    /// Appends each of `other`'s lists to the same list here.
    pub(crate) fn extend(&mut self, other: &Usage) {
        self.include_dirs.extend_from_slice(&other.include_dirs);
        self.system_include_dirs.extend_from_slice(&other.system_include_dirs);
        self.defines.extend_from_slice(&other.defines);
        self.flags.extend(&other.flags);
        self.libs.extend_from_slice(&other.libs);
        self.lib_dirs.extend_from_slice(&other.lib_dirs);
        self.rpath.extend_from_slice(&other.rpath);
        self.deps.extend_from_slice(&other.deps);
    }
}

impl Language {
    /// The language that a file's name tells, if any.
    pub fn of(path: &FilePath) -> Option<Self> {
        match path.file_name().rsplit_once('.')?.1 {
            "cu" => Some(Self::Cuda),
            "cpp" | "cc" | "cxx" | "c++" | "C" | "CPP" => Some(Self::Cxx),
            "c" => Some(Self::C),
            "S" | "s" => Some(Self::Assembly),
            _ => None,
        }
    }
}
