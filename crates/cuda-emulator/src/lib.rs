//! The emulator, which runs CUDA kernels on the CPU.
//!
//! A program is built by nvcc as always, and linked to a runtime library that stands in for CUDA's. At a
//! kernel's first use, the translator in this crate turns its PTX into C++ for the host compiler. The runtime
//! is C++ and must fit the user's toolkit, so this crate carries its sources, and describes the project that
//! builds them.
//!
//! It is an inner part of cubuild, and no interface for other programs.
//!
//! ```
//! use cuda_arch::{Arch, Version};
//! use cuda_model::{Platform, Toolchain};
//!
//! let platform = Platform::new("x86_64-unknown-linux-gnu");
//! let architectures = cuda_arch::Support::new(Version::new(13, 0, 88), [Arch::new(80)], Arch::new(80));
//! let toolchain = Toolchain::classic(platform, "/usr/local/cuda", architectures);
//! let emulator = cuda_emulator::Support::new(&toolchain);
//!
//! // The caller writes these files into a folder, and builds the project there.
//! assert!(emulator.files("/tmp/emulator").iter().any(|(path, _text)| path == "common/prelude.h"));
//! assert!(!emulator.project().targets.is_empty());
//! ```

mod ptx;
mod server;
mod support;
mod toolkit;
mod translate;

pub use support::{BUILD_DIR, DEVICE_CHOICE, RUNTIME, Support, TRANSLATOR};

/// No text makes the translator panic.
#[cfg(feature = "fuzzing")]
pub fn fuzz(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Ok(program) = ptx::Program::read([&*text]) else { return };
    let is_on = |bit: u8| bytes.first().is_some_and(|first| first >> bit & 1 == 1);
    let options = translate::Options {
        checks_races: is_on(0),
        has_address_sanitizer: is_on(1),
        has_debugger: is_on(2),
        counts_lines: is_on(3),
    };
    for id in (0..program.functions.len()).filter(|id| program.functions[*id].item.is_kernel) {
        let Ok(reach) = translate::Reach::of(&program, id, options) else { continue };
        drop(translate::translate(&program, &reach, options, &translate::Paths::default()));
    }
}
