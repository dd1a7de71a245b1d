//! What a caller asks of the toolchain. `search.rs` finds one that fits.

use std::path::{Path, PathBuf};

use cuda_arch::VersionReq;
use cuda_model::{CudaCompiler, Environment, Platform};

use crate::candidates::Selection;
use crate::found::has_cuda;
use crate::toolkit::ArmFlavor;
use crate::variables::{CompilerCommand, is_clang};

/// What toolchain is wanted.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Query {
    pub(crate) env: Environment,
    pub(crate) cuda: Selection,
    pub(crate) requirement: Option<VersionReq>,
    pub(crate) host_compiler: Option<String>,
    pub(crate) cuda_compiler: CudaCompiler,
    pub(crate) allow_unsupported_host: bool,
    pub(crate) target: Option<Platform>,
    pub(crate) arm: Option<ArmFlavor>,
    pub(crate) sysroot: Option<PathBuf>,
    pub(crate) python: Option<String>,
}

impl Query {
    /// The first toolkit that the environment leads to, for this machine.
    pub fn new(env: Environment) -> Self {
        Self { env, ..Self::default() }
    }

    /// Takes the user's choice of toolkit.
    #[must_use]
    pub fn cuda(mut self, selection: Selection) -> Self {
        self.cuda = selection;
        self
    }

    /// Takes only a toolkit that the project accepts.
    #[must_use]
    pub fn requirement(mut self, versions: VersionReq) -> Self {
        self.requirement = Some(versions);
        self
    }

    /// Takes this host compiler, by its path or its name.
    #[must_use]
    pub fn host_compiler(mut self, program: impl Into<String>) -> Self {
        self.host_compiler = Some(program.into());
        self
    }

    /// Sets what compiles CUDA sources. It is clang also when `CUDACXX` names clang.
    #[must_use]
    pub fn cuda_compiler(mut self, compiler: CudaCompiler) -> Self {
        self.cuda_compiler = compiler;
        self
    }

    /// Takes a host compiler that the toolkit refuses too, as when nvcc is told to.
    #[must_use]
    pub fn allow_unsupported_host(mut self) -> Self {
        self.allow_unsupported_host = true;
        self
    }

    /// Sets the system to build for.
    #[must_use]
    pub fn target(mut self, platform: Platform) -> Self {
        self.target = Some(platform);
        self
    }

    /// Chooses the aarch64 libraries of a cross build, where the toolkit has both kinds.
    #[must_use]
    pub fn arm(mut self, flavor: ArmFlavor) -> Self {
        self.arm = Some(flavor);
        self
    }

    /// Sets the root of the target's headers and libraries.
    #[must_use]
    pub fn sysroot(mut self, dir: impl Into<PathBuf>) -> Self {
        self.sysroot = Some(dir.into());
        self
    }

    /// Sets the interpreter that the dependencies `python` and `torch` are asked of.
    #[must_use]
    pub fn python(mut self, program: impl Into<String>) -> Self {
        self.python = Some(program.into());
        self
    }

    /// The variables that it goes by.
    pub fn env(&self) -> &Environment {
        &self.env
    }

    /// The target, if it is another processor or system than this machine's. For a system without
    /// CUDA only device code can be built, and this machine's own tools do that.
    pub fn cross(&self) -> Option<&Platform> {
        self.target.as_ref().filter(|target| has_cuda(target)).filter(|target| {
            target.cpu() != std::env::consts::ARCH || target.is_windows() != cfg!(windows)
        })
    }

    pub(crate) fn clang_in_env(&self) -> Option<String> {
        let command = CompilerCommand::read(&self.env, "CUDACXX").ok()??;
        is_clang(Path::new(&command.program)).then_some(command.program)
    }

    pub(crate) fn clang(&self) -> bool {
        self.cuda_compiler == CudaCompiler::Clang || self.clang_in_env().is_some()
    }
}
