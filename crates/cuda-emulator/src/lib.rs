//! The emulator, which runs CUDA kernels on the CPU.
//!
//! It is written in C++, and has two parts. A plugin for clang translates a source's device code for
//! the CPU, and a runtime library runs the threads and stands in for CUDA's. Both must fit the user's
//! clang and toolkit, so this crate carries their sources, and describes the project that builds them.
//!
//! It is an inner part of cubuild, and no interface for other programs.
//!
//! ```
//! use cuda_arch::{Arch, Version};
//! use cuda_model::{Platform, Toolchain};
//!
//! let platform = Platform::new("x86_64-unknown-linux-gnu");
//! let architectures = cuda_arch::Support::new(Version::new(13, 0, 88), [Arch::new(80)], Arch::new(80));
//! let toolchain = Toolchain::classic(platform.clone(), "/usr/local/cuda", architectures);
//! let emulator = cuda_emulator::Support { llvm_prefix: "/usr/lib/llvm-22", toolkit: &toolchain.toolkit };
//!
//! // The caller writes these files into a folder, and builds the project there.
//! assert!(emulator.files().iter().any(|(path, _text)| path == "plugin.cpp"));
//! assert!(emulator.project(&platform).targets.iter().any(|target| target.name == cuda_emulator::PLUGIN));
//! ```

mod overlay;

use std::path::PathBuf;

use cubuild_os::Hasher;
use cuda_arch::{Arch, Multiprocessor, OptLevel, Standard};
use cuda_model::{Command, FilePath, Platform, Project, Runtime, Target, TargetKind, Toolkit};

/// Each file below `native`, with its text.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The target of the plugin.
pub const PLUGIN: &str = "plugin";

/// The target of the runtime library.
pub const RUNTIME: &str = "cubuild-emulator";

/// The folder of the headers that emulated sources start with, relative to the project's root.
pub const INCLUDE_DIR: &str = "include";

/// The emulator for one installation of LLVM and one toolkit.
#[derive(Debug, Clone, Copy)]
pub struct Support<'a> {
    /// The directory that has LLVM's `bin` and `include`.
    pub llvm_prefix: &'a str,
    /// The toolkit whose runtime API it has.
    pub toolkit: &'a Toolkit,
}

impl Support<'_> {
    /// A name that differs whenever the files or the project do.
    pub fn identity(&self) -> String {
        let mut hasher = Hasher::default();
        hasher.all(self.files().into_iter().flat_map(|(path, text)| [path, text]));
        hasher.add(env!("CARGO_PKG_VERSION")).add(self.llvm_prefix).add(&self.toolkit.root);
        format!("{:.16}", hasher.finish().to_string())
    }

    /// What must lie in the project's root: each file's relative path, and its text.
    pub fn files(&self) -> Vec<(String, String)> {
        let own = SOURCES.iter().map(|(path, text)| ((*path).to_owned(), (*text).to_owned()));
        let generated = [
            ("plugin.cpp", all_sources_in("plugin/")),
            ("runtime.cpp", all_sources_in("runtime/")),
            ("runtime/devices.inc", device_table()),
        ];
        let overlay = overlay::files(&self.toolkit.include_dirs).into_iter();
        own.chain(generated.map(|(path, text)| (path.to_owned(), text)))
            .chain(overlay.map(|(name, text)| (format!("{INCLUDE_DIR}/{name}"), text)))
            .collect()
    }

    /// The toolkit's files that some of [`files`](Self::files) are made from.
    pub fn copied_headers(&self) -> Vec<PathBuf> {
        overlay::replaced_headers(&self.toolkit.include_dirs)
    }

    /// The project that builds the plugin and the runtime. Its host compiler must be LLVM's clang.
    pub fn project(&self, platform: &Platform) -> Project {
        let describer = Target::executable("describe-toolkit")
            .sources(["tools/describe_toolkit.cpp"])
            .deps(["cuda::cudart_static"]);
        let program = describer.output(platform);
        let args = program.iter().map(|file| format!("{BUILD_DIR}/{}", file.as_str()));
        let mut description =
            Command::new("description", args.chain(self.toolkit.include_dirs.iter().cloned()))
                .stdout("toolkit.inc");
        description.inputs.extend(program);

        let mut project = Project::new("emulator")
            .target(describer)
            .command(description)
            .target(self.plugin())
            .target(self.runtime())
            .target(driver_stand_in());
        project.settings.std = Standard::cxx("c++20").ok();
        project.settings.usage.flags.cxx =
            ["-fno-exceptions", "-fvisibility=hidden"].map(str::to_owned).to_vec();
        project
    }

    fn plugin(&self) -> Target {
        let headers = self.toolkit.include_dirs.first().unwrap_or(&self.toolkit.root);
        let mut plugin = Target::new(PLUGIN, TargetKind::Module)
            .sources(["plugin.cpp"])
            .system_include_dirs([format!("{}/include", self.llvm_prefix)])
            .defines([
                format!("EMULATOR_TOOLKIT_HEADERS={headers:?}"),
                format!("EMULATOR_TOOLKIT_MAJOR={}", self.toolkit.version().major()),
            ]);
        // Its time is LLVM's own, and the user waits while it is compiled.
        plugin.settings.opt_level = Some(OptLevel::O1);
        plugin
    }

    fn runtime(&self) -> Target {
        let symbolizer = format!("{}/bin/llvm-symbolizer", self.llvm_prefix);
        let mut runtime = Target::shared_library(RUNTIME)
            .sources(["runtime.cpp", "stand_ins/missing_functions.cpp"])
            .deps(["description", "threads"])
            .libs(["dl"])
            .system_include_dirs(self.toolkit.include_dirs.iter().map(|dir| FilePath::new(dir)))
            .defines([format!("EMULATOR_SYMBOLIZER={symbolizer:?}")])
            .cxx_flags(["-fno-omit-frame-pointer", "-ffp-contract=off"])
            // Its threads outlive a library that has loaded it.
            .link_flags(["-Wl,-z,nodelete,-z,defs"]);
        // A debugger finds `threadIdx` and its kin through this library's debug information.
        (runtime.settings.debug, runtime.settings.runtime) = (Some(true), Some(Runtime::None));
        runtime.settings.opt_level = Some(OptLevel::O2);
        runtime
    }
}

/// The project's build directory, relative to its root.
pub const BUILD_DIR: &str = "build";

fn driver_stand_in() -> Target {
    let mut driver =
        Target::shared_library("cuda").sources(["stand_ins/driver.cpp"]).deps([RUNTIME]);
    driver.version = Some("1".to_owned());
    driver
}

/// One source that includes all those of a folder. LLVM's headers are then read only once.
fn all_sources_in(folder: &str) -> String {
    let paths = SOURCES.iter().map(|(path, _)| path);
    let own = paths.filter(|path| path.starts_with(folder) && path.ends_with(".cpp"));
    own.map(|path| format!("#include \"{path}\"\n")).collect()
}

/// The rows of `Device` in the runtime's `device.h`.
fn device_table() -> String {
    let known =
        (0..1000).filter_map(|number| Some((number, Multiprocessor::of(Arch::new(number))?)));
    known
        .map(|(number, own)| {
            format!("{{{number}, {}, {}, {}}},\n", own.warps, own.blocks, own.shared_kib)
        })
        .collect()
}
