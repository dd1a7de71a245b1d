//! Whether a toolchain can build for the emulator.

use cuda_arch::HostFamily;

use crate::error::Error;
use crate::found::Found;

/// The first releases that have all of C++20 that the emulator uses.
const OLDEST_GCC: u32 = 11;
const OLDEST_CLANG: u32 = 16;

impl Found {
    /// Says what `--emulate` lacks here, if it lacks anything.
    pub fn check_emulation(&self) -> Result<(), Error> {
        let (platform, host) = (&self.toolchain.platform, &self.toolchain.host);
        if self.cross || platform.is_windows() || platform.cpu() != "x86_64" {
            return Err(Error::Host(format!(
                "kernels can be emulated only on Linux for x86-64, and this build is for `{}`",
                platform.triple()
            )));
        }
        let oldest = if host.family == HostFamily::Clang { OLDEST_CLANG } else { OLDEST_GCC };
        if host.version.major() < oldest {
            return Err(Error::Host(format!(
                "emulation needs g++ {OLDEST_GCC}, clang {OLDEST_CLANG} or a later one, and {} is {}; choose another with --host-compiler or CXX",
                host.cxx, host.version
            )));
        }
        Ok(())
    }
}
