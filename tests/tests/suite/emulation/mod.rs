//! Kernels on the CPU.

mod builds;
mod exec;
mod findings;
mod mistakes;
mod races;
mod results;

use cubuild_tests::Sandbox;

/// The status of a program in which the emulator has found something.
const FINDING: i32 = 86;

const APP: &str = "[target.app]\nkind = 'executable'\nsources = '*.cu'\n";

/// `project` with a cache that these tests share, so that the emulator is built once.
pub(crate) fn sharing_the_emulator(project: Sandbox) -> Sandbox {
    project.with("CUBUILD_CACHE_DIR", format!("{}/emulator-cache", env!("CARGO_TARGET_TMPDIR")))
}

/// A project that has one program of this source. `more` goes into the program's table.
fn program(more: &str, source: &str) -> Sandbox {
    sharing_the_emulator(Sandbox::new(&format!("{APP}{more}"), &[("main.cu", source)]))
}
