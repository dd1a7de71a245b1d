//! What all passes read and none changes, and how the commands of the toolchain start.

use std::sync::Arc;

use cuda_arch::escape::{self, Shell};
use cuda_arch::nvcc::Arguments;
use cuda_arch::{Error, HostFamily, Options};

use super::options::PlanOptions;
use crate::action::Action;
use crate::lists::{flag_if, strings};
use crate::path::Layout;
use crate::project::Project;
use crate::toolchain::Toolchain;

pub(super) struct Context<'a> {
    pub(super) project: &'a Project,
    pub(super) toolchain: &'a Toolchain,
    pub(super) options: &'a PlanOptions,
    pub(super) layout: &'a Layout,
    /// Whether the host compiler is MSVC.
    pub(super) msvc: bool,
    /// The shell through which nvcc runs its phases.
    pub(super) shell: Shell,
    env: Arc<[(String, Option<String>)]>,
    cuda_tools: Arc<[String]>,
    host_tools: Arc<[String]>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        project: &'a Project,
        toolchain: &'a Toolchain,
        options: &'a PlanOptions,
    ) -> Self {
        // nvcc would read these unseen. Their values are in the arguments instead.
        let folded = ["NVCC_APPEND_FLAGS", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS"]
            .map(|name| (name.to_owned(), None));
        Self {
            project,
            toolchain,
            options,
            layout: &options.layout,
            msvc: toolchain.host.family == HostFamily::Msvc,
            shell: toolchain.platform.shell(),
            env: toolchain.env.iter().cloned().chain(folded).collect(),
            cuda_tools: toolchain.cuda_tools().into(),
            host_tools: toolchain.host_tools().into(),
        }
    }

    pub(super) fn is_windows(&self) -> bool {
        self.toolchain.platform.is_windows()
    }

    pub(super) fn object_suffix(&self) -> &'static str {
        if self.msvc { ".obj" } else { ".o" }
    }

    /// Gives `action` the toolchain's variables, and its tools with or without those for CUDA.
    pub(super) fn with_tools(&self, action: Action, cuda: bool) -> Action {
        let tools = if cuda { &self.cuda_tools } else { &self.host_tools };
        Action { env: self.env.clone(), tools: tools.clone(), ..action }
    }

    /// The free-form flags of a run of nvcc: `flags`, and those from the environment around them.
    pub(super) fn nvcc_words<'f>(
        &'f self,
        flags: &'f [String],
    ) -> impl Iterator<Item = &'f String> {
        self.options.nvcc_prepend.iter().chain(flags).chain(&self.options.nvcc_append)
    }

    /// What the free-form flags of a run of nvcc say, with those from the environment.
    pub(super) fn user_flags(&self, flags: &[String]) -> Arguments {
        self.options.read_nvcc_flags(self.nvcc_words(flags))
    }

    /// How every run of nvcc starts.
    pub(super) fn nvcc(&self, options: &Options) -> Result<Vec<String>, Error> {
        let Toolchain { toolkit, host, .. } = self.toolchain;
        escape::check_path(&format!("{}/", self.layout.root()))?;
        let mut args = vec![toolkit.nvcc.clone()];
        args.extend_from_slice(&self.options.nvcc_prepend);
        args.extend(strings(["-ccbin", &host.cxx]));
        args.extend_from_slice(&toolkit.nvcc_flags);
        args.extend(self.through_nvcc(&host.flags)?);
        self.nvcc_words(&[]).try_for_each(|flag| escape::check_flag(flag))?;
        args.extend(options.nvcc_flags(host.family));
        Ok(args)
    }

    /// The arguments with which nvcc hands `flags` to the host compiler.
    pub(super) fn through_nvcc(&self, flags: &[String]) -> Result<Vec<String>, Error> {
        flags.iter().map(|flag| escape::host_flag(flag, self.shell)).collect()
    }

    /// Keeps the host code that nvcc generates out of the host compiler's LTO. The code of each file
    /// has a label `fatbinData`, and those labels collide once the files are merged.
    pub(super) fn no_host_lto(&self, host_flags: &[String], user: &Arguments) -> Option<String> {
        let given = host_flags.iter().chain(&self.toolchain.host.flags).cloned();
        let has_lto = given.chain(user.host_flags()).any(|flag| flag.starts_with("-flto"));
        flag_if(has_lto, "-Xcompiler=-fno-lto")
    }
}
