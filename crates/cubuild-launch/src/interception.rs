//! Has every compiler that a program starts, at any depth, go through a launcher.

use std::fs::File;
use std::io;
use std::path::Path;

use cubuild_engine::Peers;
use cubuild_observe::{Interceptor, memory_file, shared_path};
use cuda_arch::Arch;
use cuda_model::Environment;
use cuda_model::internal::Emulator;

use crate::emulation;
use crate::mark::{MARK_VARIABLE, Mark};
use crate::tally::{EXEC_TALLY_VARIABLE, Tally};

/// The variables under which compilers are launched, and what their launches share until this is dropped.
#[derive(Debug)]
pub struct Interception {
    env: Environment,
    tally_path: String,
    _tally: File,
    interceptor: Interceptor,
    /// As a peer, this process keeps the warm front ends alive between one compile and the next.
    _peers: Option<Peers>,
    mark: Option<Mark>,
}

impl Interception {
    /// Prepares for programs that would otherwise run in `env`. It needs 64-bit Linux with glibc.
    ///
    /// In place of each compiler runs `launcher launch COMMAND…`, as the `cubuild` program takes it.
    pub fn start(env: &Environment, launcher: &Path) -> io::Result<Self> {
        let interceptor = Interceptor::new(cuda_toolchain::cache_dir(env).as_deref())?;
        let tally = memory_file()?;
        let tally_path = shared_path(&tally)?;
        let with_tally = env.clone().with(EXEC_TALLY_VARIABLE, &tally_path);
        let (_peers, env) = (Peers::join(env), interceptor.environment(&with_tally, launcher));
        Ok(Self { env, tally_path, _tally: tally, interceptor, _peers, mark: None })
    }

    /// Has the other build system take the CUDA objects that are made now for out of date in any later build,
    /// unless that is such an interception too. This is for lazy objects, and needs dependency files.
    #[must_use]
    pub fn with_lazy_objects(self) -> Self {
        self.with_mark("lazy")
    }

    /// Has the programs built for this emulator, and for `arch` if that is given. As with lazy objects, a
    /// later build of another kind makes the CUDA objects again.
    #[must_use]
    pub fn with_emulator(mut self, emulator: &Emulator, arch: Option<Arch>) -> Self {
        self.env = emulation::environment(self.env, emulator, arch);
        self.with_mark(&format!(
            "emulating{}",
            arch.map(|arch| format!("-{arch}")).unwrap_or_default()
        ))
    }

    fn with_mark(mut self, kind: &str) -> Self {
        self.mark = cuda_toolchain::cache_dir(&self.env).and_then(|dir| Mark::new(&dir, kind).ok());
        if let Some(mark) = &self.mark {
            self.env = self.env.with(MARK_VARIABLE, &mark.path);
        }
        self
    }

    /// The variables in which to run another build system.
    pub fn environment(&self) -> &Environment {
        &self.env
    }

    /// Ends the interception, and tells what its launches have done.
    pub fn finish(self) -> Tally {
        Tally::of_exempted(self.interceptor.exempted()).record(&self.env);
        Tally::read(self.tally_path.as_ref())
    }
}
