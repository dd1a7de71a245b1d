//! Typed compile options, and the flags that each compiler wants for them.

use std::str::FromStr;

use crate::error::Error;
use crate::standard::Standard;

/// The options that mean the same for every compiler.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Options {
    /// Optimisation of host code. Device code is optimised unless it is built for debugging.
    pub opt_level: Option<OptLevel>,
    /// Debug information in host code.
    pub debug: bool,
    /// Debug information in device code.
    pub device_debug: DeviceDebug,
    /// Whether device code is linked across files.
    pub device_code: DeviceCode,
    /// The standard of the source's language.
    pub standard: Option<Standard>,
    /// Position-independent code.
    pub pic: bool,
    /// Faster and less exact maths in device code.
    pub fast_math: bool,
    /// MSVC's C runtime.
    pub msvc_runtime: MsvcRuntime,
}

/// The flag dialect of a host compiler.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum HostFamily {
    /// GCC.
    Gnu,
    /// Clang with GCC's flags.
    Clang,
    /// Microsoft's cl.exe.
    Msvc,
}

/// How device code is linked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum DeviceCode {
    /// Each file is complete by itself.
    #[default]
    Whole,
    /// Files may call each other, after a device link.
    Relocatable,
    /// Relocatable, and optimised across files by the device link.
    Lto,
}

/// Debug information in device code.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum DeviceDebug {
    /// None.
    #[default]
    None,
    /// Line numbers for profilers. The machine code stays optimised.
    LineInfo,
    /// All that a debugger needs. The machine code is not optimised.
    Full,
}

/// An optimisation level. Parses from `0` to `3`, or `s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum OptLevel {
    /// `-O0`.
    O0,
    /// `-O1`.
    O1,
    /// `-O2`.
    O2,
    /// `-O3`.
    O3,
    /// `-Os`.
    Size,
}

/// MSVC's C runtime. Parses from `MD`, `MDd`, `MT` or `MTd`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum MsvcRuntime {
    /// `/MD`.
    #[default]
    Dynamic,
    /// `/MDd`.
    DynamicDebug,
    /// `/MT`.
    Static,
    /// `/MTd`.
    StaticDebug,
}

impl Options {
    /// The flags for nvcc in front of `host`, architectures aside.
    pub fn nvcc_flags(&self, host: HostFamily) -> Vec<String> {
        let mut flags = Vec::new();
        flags.extend(
            self.standard.map(|standard| format!("-std={}", standard.without_extensions())),
        );
        if host == HostFamily::Msvc {
            let behind = Self { standard: None, ..self.clone() }.host_flags(host);
            flags.extend(behind.iter().map(|flag| format!("-Xcompiler={flag}")));
        } else {
            flags.extend(self.opt_level.map(|level| match level {
                OptLevel::Size => "-Xcompiler=-Os".to_owned(),
                _ => level.flag(host).to_owned(),
            }));
            flags.extend(self.debug.then(|| "-g".to_owned()));
            flags.extend(self.pic.then(|| "-Xcompiler=-fPIC".to_owned()));
        }
        let switches = [
            (self.device_debug == DeviceDebug::LineInfo, "-lineinfo"),
            (self.device_debug == DeviceDebug::Full, "-G"),
            (self.device_code != DeviceCode::Whole, "-rdc=true"),
            (self.fast_math, "--use_fast_math"),
        ];
        flags.extend(chosen(switches));
        flags
    }

    /// The flags for clang as the CUDA compiler, architectures aside.
    pub fn clang_cuda_flags(&self) -> Vec<String> {
        let mut flags = self.host_flags(HostFamily::Clang);
        if self.device_debug == DeviceDebug::Full {
            flags.extend(["-Xarch_device", "-g", "--cuda-noopt-device-debug"].map(str::to_owned));
        } else {
            // As with nvcc, the host's level does not decide how fast kernels are.
            flags.extend(["-Xarch_device", "-O3"].map(str::to_owned));
        }
        if self.device_debug == DeviceDebug::LineInfo {
            flags.extend(["-Xarch_device", "-gline-tables-only"].map(str::to_owned));
        }
        if self.fast_math {
            flags.extend(
                ["-fgpu-approx-transcendentals", "-fgpu-flush-denormals-to-zero"]
                    .map(str::to_owned),
            );
        }
        flags
    }

    /// The flags for a C or C++ source.
    pub fn host_flags(&self, host: HostFamily) -> Vec<String> {
        let mut flags = Vec::new();
        flags.extend(self.standard.map(|standard| standard_flag(standard, host)));
        flags.extend(self.opt_level.map(|level| level.flag(host).to_owned()));
        if host == HostFamily::Msvc {
            // /Z7 keeps debug information in the object, so parallel compiles share no file.
            flags.extend(chosen([
                (self.debug, "/Z7"),
                (true, "/EHsc"),
                (true, self.msvc_runtime.flag()),
            ]));
        } else {
            flags.extend(chosen([(self.debug, "-g"), (self.pic, "-fPIC")]));
        }
        flags
    }
}

fn standard_flag(standard: Standard, host: HostFamily) -> String {
    if host == HostFamily::Msvc { standard.msvc_flag() } else { format!("-std={standard}") }
}

fn chosen<const N: usize>(switches: [(bool, &str); N]) -> impl Iterator<Item = String> {
    switches.into_iter().filter(|(on, _)| *on).map(|(_, flag)| flag.to_owned())
}

impl OptLevel {
    fn flag(self, host: HostFamily) -> &'static str {
        match (self, host) {
            (Self::O0, HostFamily::Msvc) => "/Od",
            (Self::O1 | Self::Size, HostFamily::Msvc) => "/O1",
            (Self::O2 | Self::O3, HostFamily::Msvc) => "/O2",
            (Self::O0, _) => "-O0",
            (Self::O1, _) => "-O1",
            (Self::O2, _) => "-O2",
            (Self::O3, _) => "-O3",
            (Self::Size, _) => "-Os",
        }
    }
}

impl FromStr for OptLevel {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "0" => Ok(Self::O0),
            "1" => Ok(Self::O1),
            "2" => Ok(Self::O2),
            "3" => Ok(Self::O3),
            "s" | "z" => Ok(Self::Size),
            _ => Err(Error::syntax(text, "an optimisation level", "write 0, 1, 2, 3 or \"s\"")),
        }
    }
}

impl MsvcRuntime {
    fn flag(self) -> &'static str {
        match self {
            Self::Dynamic => "/MD",
            Self::DynamicDebug => "/MDd",
            Self::Static => "/MT",
            Self::StaticDebug => "/MTd",
        }
    }
}

impl FromStr for MsvcRuntime {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.trim_start_matches(['/', '-']).to_ascii_lowercase().as_str() {
            "md" | "dynamic" | "shared" => Ok(Self::Dynamic),
            "mdd" | "dynamic-debug" | "shared-debug" => Ok(Self::DynamicDebug),
            "mt" | "static" => Ok(Self::Static),
            "mtd" | "static-debug" => Ok(Self::StaticDebug),
            _ => Err(Error::syntax(text, "an MSVC runtime", "write `MD`, `MDd`, `MT` or `MTd`")),
        }
    }
}
