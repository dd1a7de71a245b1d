//! The clang and the LLVM that the emulator is built on.

use std::path::Path;

use cuda_arch::HostFamily;
use cuda_model::HostCompiler;

use crate::error::Error;
use crate::found::Found;
use crate::host;

/// LLVM changes its interface in every release, and the emulator's plugin is written for this one.
const MAJOR: u32 = 22;

/// Headers that the emulator needs. Each comes in a package of its own.
const HEADERS: [&str; 2] =
    ["include/llvm/Plugins/PassPlugin.h", "lib/clang/22/include/sanitizer/asan_interface.h"];

/// One installation of LLVM.
#[derive(Debug, Clone)]
pub struct Llvm {
    /// Its compiler.
    pub clang: HostCompiler,
    /// The directory that has its `bin` and `include`.
    pub prefix: String,
}

impl Found {
    /// The LLVM for `--emulate`: that of the host compiler if it fits, or else one on `PATH`.
    pub fn llvm(&self) -> Result<Llvm, Error> {
        let platform = &self.toolchain.platform;
        if self.cross || platform.is_windows() || platform.cpu() != "x86_64" {
            return Err(Error::Host(format!(
                "kernels can be emulated only on Linux for x86-64, and this build is for `{}`",
                platform.triple()
            )));
        }
        let chosen = &self.toolchain.host;
        let names = [format!("clang++-{MAJOR}"), "clang++".to_owned()];
        let on_path =
            names.iter().flat_map(|name| host::probe(&self.prober, name, Vec::new(), None));
        let mut why = format!("no clang {MAJOR} is on PATH");
        for clang in [chosen.clone()].into_iter().chain(on_path.map(|(clang, _)| clang)) {
            if clang.family != HostFamily::Clang || clang.version.major() != MAJOR {
                continue;
            }
            let program = Path::new(&clang.cxx).canonicalize().unwrap_or_default();
            let prefix = program.ancestors().nth(2).unwrap_or(&program);
            match HEADERS.iter().find(|header| !prefix.join(header).is_file()) {
                None => return Ok(Llvm { clang, prefix: cubuild_os::path_text(prefix) }),
                Some(header) => why = format!("`{}` has no `{header}`", prefix.display()),
            }
        }
        Err(Error::Host(format!(
            "emulation needs clang {MAJOR} with LLVM's headers, but {why}\n  \
             With apt, install clang-{MAJOR}, llvm-{MAJOR}-dev and libclang-rt-{MAJOR}-dev.\n  \
             With conda, install clangxx={MAJOR}, llvmdev={MAJOR} and compiler-rt={MAJOR}, and activate the environment."
        )))
    }
}
