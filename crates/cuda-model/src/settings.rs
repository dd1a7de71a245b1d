//! The settings that may stand on a project, a profile, a target or some files.
//!
//! Each is declared once, here. Its field, its builder methods, the way it merges, its key in the
//! manifest and its entry in the schema all follow from that declaration (see `declare.rs`).

use cuda_arch::{
    DeviceCode, DeviceDebug, Flags, MsvcRuntime, OptLevel, Options, Request, Standard, Supports,
};

use crate::declare::{AddUp, Choice, Form, SettingKey, declare_settings, declare_usage};
use crate::path::FilePath;

declare_settings! {
    /// The GPU architectures. A list replaces those of wider levels.
    "architectures" => architectures: Request = words;
    /// Keeps only the requested architectures that the sources can serve.
    "supports" => supports: Supports = words;
    /// Upgrades these architectures to their `a` or `f` variants.
    "prefer-specific" => prefer_specific: Supports = words;
    /// The standard of C++ and CUDA sources, such as `c++17`. A dependency can raise it.
    "std" => std: Standard = text(Standard::cxx);
    /// The standard of C sources, such as `c11`.
    "c-std" => c_std: Standard = text(Standard::c);
    /// The language, for sources whose names do not tell it.
    "language" => language: Language = choice;
    /// Relocatable device code. It is off by default.
    "separable" => separable: bool = switch;
    /// Link-time optimisation of device code. It implies `separable`.
    "device-lto" => device_lto: bool = switch;
    /// Whether the target has a device link. Left out, the graph decides.
    "device-link" => device_link: bool = switch, whole_target;
    /// Device code for debuggers (`-G`). It replaces `lineinfo`.
    "device-debug" => device_debug: bool = switch;
    /// Line numbers in device code.
    "lineinfo" => lineinfo: bool = switch;
    /// Debug information in host code.
    "debug" => debug: bool = switch;
    /// Paths in debug and line information are relative to the project's root.
    "relative-debug-paths" => relative_debug_paths: bool = switch;
    /// Optimisation of host code: 0 to 3, or s.
    "opt-level" => opt_level: OptLevel = text(str::parse);
    /// Whether `assert` is checked, in host and device code. Without it, `NDEBUG` is defined.
    "assertions" => assertions: bool = switch;
    /// Faster and less exact maths in device code.
    "fast-math" => fast_math: bool = switch;
    /// Position-independent code. It is on by default.
    "pic" => pic: bool = switch;
    /// Whether architectures may share one run of the device compiler. It is on by default.
    "share-ptx" => share_ptx: bool = switch;
    /// How the CUDA runtime is linked. It is static by default.
    "runtime" => runtime: Runtime = choice, whole_target;
    /// MSVC's C runtime: MD, MDd, MT or MTd. All that is linked together must agree on it.
    "msvc-runtime" => msvc_runtime: MsvcRuntime = text(str::parse), whole_target;
}

declare_usage! {
    lists {
        /// Directories searched for headers.
        "include-dirs" => include_dirs: FilePath = Paths;
        /// Directories searched for headers that give no warnings.
        "system-include-dirs" => system_include_dirs: FilePath = Paths;
        /// Macros, as `NAME` or `NAME=VALUE`.
        "defines" => defines: String = Texts;
        /// System libraries, by name or by path.
        "libs" => libs: String = Libraries;
        /// Directories searched for `libs`.
        "lib-dirs" => lib_dirs: FilePath = Paths;
        /// More directories for the run path, as written.
        "rpath" => rpath: String = Texts;
        /// Targets, commands, `DEPENDENCY::NAME`, `cuda::NAME`, `pkg::NAME`, `openmp`, `threads`, `mpi`, `python` or `torch`.
        "deps" => deps: String = Texts;
    }
    flags {
        /// Flags for nvcc, in its own grammar. Those that belong to a link reach it.
        "cuda-flags" => cuda_flags: cuda;
        /// Flags for the host compiler behind nvcc.
        "host-flags" => host_flags: host;
        /// Flags for ptxas.
        "ptxas-flags" => ptxas_flags: ptxas;
        /// Flags for C++ sources.
        "cxx-flags" => cxx_flags: cxx;
        /// Flags for C and assembly sources.
        "c-flags" => c_flags: c;
        /// Short for the same flags in `host-flags`, `cxx-flags` and `c-flags`.
        "compile-flags" => compile_flags: host, cxx, c;
        /// Flags for the link.
        "link-flags" => link_flags: link;
        /// Flags for nvcc's device link.
        "device-link-flags" => device_link_flags: device_link;
    }
    minimums {
        /// The earliest standard of C++ that will do. It raises `std`, and never lowers it.
        "min-std" => min_std: Standard = Standard::cxx;
    }
}

/// The language of a source file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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
    /// The typed options that these settings come to, the standard aside.
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.opt_level = self.opt_level;
        options.debug = self.debug == Some(true);
        options.pic = self.pic != Some(false);
        options.fast_math = self.fast_math == Some(true);
        options.msvc_runtime = self.msvc_runtime.unwrap_or_default();
        options.device_debug = match (self.device_debug, self.lineinfo) {
            (Some(true), _) => DeviceDebug::Full,
            (_, Some(true)) => DeviceDebug::LineInfo,
            _ => DeviceDebug::None,
        };
        options.device_code = match (self.device_lto, self.separable) {
            (Some(true), _) => DeviceCode::Lto,
            (_, Some(true)) => DeviceCode::Relocatable,
            _ => DeviceCode::Whole,
        };
        options
    }
}

impl Choice for Language {
    const WHAT: &str = "language";
    const NAMES: &[&str] = &["cuda", "c++", "c", "assembly"];
    const VALUES: &[Self] = &[Self::Cuda, Self::Cxx, Self::C, Self::Assembly];
}

impl Choice for Runtime {
    const WHAT: &str = "way to link the runtime";
    const NAMES: &[&str] = &["static", "shared", "none"];
    const VALUES: &[Self] = &[Self::Static, Self::Shared, Self::None];
}

impl Language {
    /// The language that a file's name tells, if any.
    pub fn of(path: &FilePath) -> Option<Self> {
        // Letter case tells `.c` from `.C`, and means nothing in the other extensions.
        match path.file_name().rsplit_once('.')?.1 {
            "c" => Some(Self::C),
            extension => match extension.to_ascii_lowercase().as_str() {
                "cu" => Some(Self::Cuda),
                "cpp" | "cc" | "cxx" | "c++" | "c" => Some(Self::Cxx),
                "s" => Some(Self::Assembly),
                _ => None,
            },
        }
    }
}
