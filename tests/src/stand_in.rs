//! Runs programs without a GPU, on a stand-in for CUDA's runtime that tells which code each use finds.

use crate::{Sandbox, repository, tools};

impl Sandbox {
    /// This sandbox with the stand-in built, for programs that use the shared runtime of CUDA `version`.
    pub fn with_stand_in(self, version: u32) -> Self {
        let source = repository().join("tests/lazy/stand_in.c");
        let flags = format!("-shared -fPIC -Wall -Wextra -Werror -DVERSION={version}");
        self.sh(&format!("gcc {flags} '{}' -o ../stand_in.so", source.display())).ok();
        self
    }

    /// The start of a shell's command whose program sees a GPU with this compute capability.
    pub fn on_gpu(&self, capability: u32) -> String {
        let (stand_in, libraries) = (self.outside("stand_in.so"), tools::cuda13().join("lib"));
        let [stand_in, libraries] = [stand_in.display(), libraries.display()];
        format!("STAND_IN={capability} LD_LIBRARY_PATH='{libraries}' LD_PRELOAD='{stand_in}'")
    }
}
