//! Runs a compiler command of another build system through cubuild's fast path and cache.
//!
//! [`launch`] takes one command of nvcc, GCC or clang. It does the compiles in that command as the
//! compiler would, and hands back whatever is left to run. An [`Interception`] has every compiler that
//! another program starts go that way.
//!
//! ```no_run
//! use backend_direct::{Cache, Direct};
//!
//! let direct = Direct::new(std::env::vars_os().collect()).cache(Cache::new("/tmp/cache"));
//! let args = ["nvcc", "-arch=sm_90", "-c", "kernel.cu", "-o", "kernel.o"];
//! let mut launched = cubuild_launch::launch(direct, &args, ".".as_ref(), false, &mut |_| {})?;
//! eprint!("{}", launched.printed);
//! let succeeded = match &mut launched.remaining {
//!     Some(command) => command.status()?.success(),
//!     None => launched.status == 0,
//! };
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod command_line;
mod compiles;
mod emulation;
mod entry;
mod hidden_paths;
mod interception;
mod link;
mod mark;
mod reading;
mod small_sources;
mod tally;
mod variables;

pub use emulation::for_emulator;
pub use entry::{Launched, launch, launch_lazily};
pub use interception::Interception;
pub use tally::Tally;

/// No command makes the parser panic. Each options file holds its own name, which may be more options.
#[cfg(feature = "fuzzing")]
pub fn fuzz(args: &[String]) {
    for driver in [nvcc_phases::Driver::Nvcc, nvcc_phases::Driver::Gcc] {
        drop(command_line::CommandLine::parse(driver, args, &mut |name| Some(name.to_owned())));
    }
}
