//! The tools and libraries of one machine, as plain data. Every path in it is absolute.

use std::collections::{BTreeMap, BTreeSet};

use cuda_arch::{Arch, Gpus, HostFamily, Standard, Support, Version};

use crate::consumer::Consumer;
use crate::path::is_absolute;
use crate::platform::Platform;
use crate::settings::Language;

/// All that a plan needs to know about the machine.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Toolchain {
    /// The system that the outputs are for.
    pub platform: Platform,
    /// The CUDA toolkit.
    pub toolkit: Toolkit,
    /// What compiles CUDA sources.
    pub cuda_compiler: CudaCompiler,
    /// What compiles C, C++ and the host half of CUDA sources, and links.
    pub host: HostCompiler,
    /// Libraries by the names that `deps` use, or why one cannot be had.
    pub libraries: BTreeMap<String, Result<Library, String>>,
    /// What the libraries that have a [`package`](Library::package) are for each of their users.
    #[cfg_attr(feature = "serde", serde(default))]
    pub consumer_libraries: Vec<ConsumerLibrary>,
    /// The files that a linker can find for the libraries which the project names, by their paths.
    pub library_files: BTreeMap<String, LibraryFile>,
    /// The local GPUs.
    pub gpus: Gpus,
    /// Variables that every compile and link gets, or does without where the value is `None`.
    pub env: Vec<(String, Option<String>)>,
    /// What runs kernels on the CPU, if they are to.
    #[cfg_attr(feature = "serde", serde(default))]
    pub emulator: Option<Emulator>,
}

/// The built parts of the emulator.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Emulator {
    /// The library that stands in for CUDA's runtime and driver.
    pub runtime: String,
    /// The header that each CUDA source starts with, which tells the runtime the device's architecture.
    pub device_choice: String,
}

impl Emulator {
    /// The architecture of its device unless one is asked for. Later ones add what it mostly lacks.
    pub const DEFAULT_DEVICE: Arch = Arch::new(80);

    /// The flags with which reports can name the lines of host code.
    pub fn host_flags(has_debug_information: bool) -> impl Iterator<Item = String> {
        // `addr2line` names the wrong file for some lines of DWARF 5.
        let lines = (!has_debug_information).then_some("-g1");
        ["-fno-optimize-sibling-calls", "-gdwarf-4"].into_iter().chain(lines).map(str::to_owned)
    }

    /// The macro that tells sources of the device.
    pub fn define(device: Arch) -> String {
        format!("CUBUILD_EMULATED={device}")
    }
}

/// One CUDA toolkit.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Toolkit {
    /// Its top directory.
    pub root: String,
    /// The directory that clang takes as `--cuda-path`. It differs from `root` in some layouts.
    pub clang_root: String,
    /// nvcc.
    pub nvcc: String,
    /// Its version and architectures.
    pub support: Support,
    /// Where its headers are, for the platform of the build.
    pub include_dirs: Vec<String>,
    /// Where its libraries are, for the platform of the build. Stubs are not among them.
    pub lib_dirs: Vec<String>,
    /// Flags that every run of nvcc needs with this layout.
    pub nvcc_flags: Vec<String>,
    /// The programs and data that nvcc uses. A change to one rebuilds what it made.
    pub helpers: Vec<String>,
    /// The optimiser for device LTO, if it is not where nvlink looks. The wheels and Debian have it elsewhere.
    pub misplaced_nvvm: Option<String>,
    /// The tool that turns a file into a C array.
    pub bin2c: Option<String>,
}

/// What compiles CUDA sources.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum CudaCompiler {
    /// The toolkit's nvcc.
    #[default]
    Nvcc,
    /// The host compiler, which is clang.
    Clang,
}

/// A C and C++ compiler with its linker and archiver.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct HostCompiler {
    /// Its flag dialect.
    pub family: HostFamily,
    /// Its version.
    pub version: Version,
    /// The standard of C++ that it takes when it is told none, if that is known.
    pub default_std: Option<Standard>,
    /// The C++ driver.
    pub cxx: String,
    /// The C driver. Without one, the C++ driver compiles C.
    pub cc: Option<String>,
    /// The command that runs the C++ driver for C++ sources, as from `CXX="ccache g++"`.
    pub cxx_launcher: Vec<String>,
    /// The command that runs the C driver.
    pub cc_launcher: Vec<String>,
    /// What links: the C++ driver, or link.exe.
    pub linker: String,
    /// `ar` or lib.exe.
    pub archiver: String,
    /// Flags for every compile and link, such as a sysroot.
    pub flags: Vec<String>,
    /// The directories that it searches for headers unasked, whether they exist or not. Other paths
    /// by which the project names one of them are here too.
    pub include_dirs: Vec<String>,
    /// The directories that it searches for libraries unasked.
    pub lib_dirs: Vec<String>,
    /// The programs that the drivers run. A change to one rebuilds what it made.
    pub helpers: Vec<String>,
}

/// A library from outside the project, with all that it depends on.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Library {
    /// Where its headers are.
    pub include_dirs: Vec<String>,
    /// The macros that its users need.
    pub defines: Vec<String>,
    /// The earliest standard of C++ with which its headers compile.
    pub min_std: Option<Standard>,
    /// Flags for the host compiler, in every language.
    pub compile_flags: Vec<String>,
    /// Flags for nvcc.
    pub cuda_flags: Vec<String>,
    /// What to link, in order.
    pub link: Vec<LinkItem>,
    /// Where its shared objects are when the program runs.
    pub runtime_dirs: Vec<String>,
    /// Whether it is part of the driver, which a machine that builds may lack.
    pub of_driver: bool,
    /// Whether it loads the shared CUDA runtime, which its users then take too, with its headers.
    pub shared_runtime: bool,
    /// Archives whose device code must reach the device link.
    pub device_archives: Vec<String>,
    /// Flags for the host compiler that only CUDA sources get.
    #[cfg_attr(feature = "serde", serde(default))]
    pub host_flags: Vec<String>,
    /// Flags for nvcc's device link.
    #[cfg_attr(feature = "serde", serde(default))]
    pub device_link_flags: Vec<String>,
    /// For a target of a CMake package, a name that it shares with all targets that CMake can be
    /// asked about together. The other fields then tell what it is for a program in C++.
    #[cfg_attr(feature = "serde", serde(default))]
    pub package: Option<String>,
}

/// What all the libraries of a consumer come to, for its sources of one language and for its link.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ConsumerLibrary {
    /// Who uses it.
    pub consumer: Consumer,
    /// One of the consumer's languages.
    pub language: Language,
    /// The flags and the libraries.
    pub library: Library,
}

/// What the file of a library is, as far as it matters to a device link.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum LibraryFile {
    /// A shared library, or an archive without relocatable device code.
    Plain,
    /// An archive with relocatable device code.
    DeviceArchive,
}

/// One thing on a link line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum LinkItem {
    /// A library by its absolute path.
    File(String),
    /// A library that the linker finds by name.
    Name(String),
    /// A directory in which the linker looks.
    Dir(String),
    /// A flag for the driver that links.
    Flag(String),
}

impl Toolchain {
    /// A toolchain without libraries or GPUs.
    pub fn new(platform: Platform, toolkit: Toolkit, host: HostCompiler) -> Self {
        let (cuda_compiler, libraries, library_files, gpus, env) = Default::default();
        let (consumer_libraries, emulator) = Default::default();
        Self {
            platform,
            toolkit,
            cuda_compiler,
            host,
            libraries,
            consumer_libraries,
            library_files,
            gpus,
            env,
            emulator,
        }
    }

    /// A toolkit as NVIDIA's installer lays it out, with its runtime and the usual host compiler.
    ///
    /// Nothing is checked. It serves to plan for a machine that is not at hand.
    pub fn classic(platform: Platform, root: &str, support: Support) -> Self {
        let windows = platform.is_windows();
        let lib = format!("{root}/{}", if windows { "lib/x64" } else { "lib64" });
        let mut toolkit =
            Toolkit::new(root, &format!("{root}/bin/nvcc{}", platform.exe_suffix()), support);
        toolkit.include_dirs = vec![format!("{root}/include")];
        toolkit.bin2c = Some(format!("{root}/bin/bin2c{}", platform.exe_suffix()));
        let host = match windows {
            true => HostCompiler {
                linker: "link.exe".to_owned(),
                ..HostCompiler::new(HostFamily::Msvc, "cl.exe", "lib.exe")
            },
            false => HostCompiler {
                cc: Some("gcc".to_owned()),
                ..HostCompiler::new(HostFamily::Gnu, "g++", "ar")
            },
        };
        let mut toolchain = Self::new(platform, toolkit, host);
        for (name, suffix) in [("cudart", "so"), ("cudart_static", "a"), ("cudadevrt", "a")] {
            let file = if windows {
                format!("{lib}/{name}.lib")
            } else {
                format!("{lib}/lib{name}.{suffix}")
            };
            let mut library = Library { link: vec![LinkItem::File(file)], ..Library::default() };
            match name {
                "cudart" => library.runtime_dirs.push(if windows {
                    format!("{root}/bin")
                } else {
                    lib.clone()
                }),
                "cudart_static" if !windows => {
                    library.link.extend(
                        ["rt", "pthread", "dl"].map(|name| LinkItem::Name(name.to_owned())),
                    );
                }
                _ => {}
            }
            toolchain.libraries.insert(format!("cuda::{name}"), Ok(library));
        }
        toolchain.toolkit.lib_dirs.push(lib);
        toolchain
    }

    /// The programs that a compile or a link of host code may run.
    pub(crate) fn host_tools(&self) -> Vec<String> {
        let host = &self.host;
        let drivers = [&host.cxx, &host.linker, &host.archiver].into_iter().chain(&host.cc);
        let tools = drivers.chain(&host.helpers).filter(|tool| is_absolute(tool));
        tools.cloned().collect::<BTreeSet<String>>().into_iter().collect()
    }

    /// The programs that a run of nvcc may use.
    pub(crate) fn cuda_tools(&self) -> Vec<String> {
        let of_toolkit = [&self.toolkit.nvcc].into_iter().chain(&self.toolkit.helpers);
        of_toolkit.filter(|tool| !tool.is_empty()).cloned().chain(self.host_tools()).collect()
    }
}

impl Toolkit {
    /// A toolkit without directories or helpers.
    pub fn new(root: &str, nvcc: &str, support: Support) -> Self {
        let (include_dirs, lib_dirs, nvcc_flags, helpers, misplaced_nvvm, bin2c) =
            Default::default();
        Self {
            root: root.to_owned(),
            clang_root: root.to_owned(),
            nvcc: nvcc.to_owned(),
            support,
            include_dirs,
            lib_dirs,
            nvcc_flags,
            helpers,
            misplaced_nvvm,
            bin2c,
        }
    }

    /// Its version.
    pub fn version(&self) -> Version {
        self.support.version()
    }
}

impl HostCompiler {
    /// The standard of C++ that it takes when it is told none. If that is unknown, the usual one.
    pub(crate) fn assumed_std(&self) -> Standard {
        let usual = if self.family == HostFamily::Msvc { "c++14" } else { "c++17" };
        self.default_std.unwrap_or_else(|| Standard::cxx(usual).expect("both are standards"))
    }

    /// A compiler whose C++ driver also compiles C and links.
    pub fn new(family: HostFamily, cxx: &str, archiver: &str) -> Self {
        let (version, default_std, cc, flags, include_dirs, lib_dirs, helpers) = Default::default();
        let (cxx_launcher, cc_launcher) = Default::default();
        let (cxx, linker, archiver) = (cxx.to_owned(), cxx.to_owned(), archiver.to_owned());
        Self {
            family,
            version,
            default_std,
            cxx,
            cc,
            cxx_launcher,
            cc_launcher,
            linker,
            archiver,
            flags,
            include_dirs,
            lib_dirs,
            helpers,
        }
    }
}
