//! A kernel's machine code, and its PTX: the one in its binary, or else what its compile makes on the way.

use std::fs;
use std::path::Path;

use cubuild_os::{Process, path_text};
use cuda_arch::Arch;
use cuda_kernels::{Kernel, Line, entry_named, ptx_listing, ptx_texts};
use cuda_model::{Action, CudaCompiler, Environment};
use cuda_toolchain::Found;

use super::survey::{FoundKernel, damaged, read};
use crate::error::{Error, KernelError};
use crate::plan::Plan;

impl FoundKernel {
    /// Its machine code, as the nvdisasm of `tools` prints it.
    pub fn machine_code(&self, tools: &Found, env: &Environment) -> Result<Vec<Line>, Error> {
        let Self { kernel, path, .. } = self;
        let cubin =
            cuda_kernels::cubin_of(&read(path)?, kernel).map_err(|why| damaged(path, why))?;
        let program =
            tools.tool("nvdisasm").map_err(|reason| KernelError::NoDisassembler { reason })?;
        let file = tempfile::NamedTempFile::new()
            .and_then(|file| fs::write(file.path(), cubin).map(|()| file))
            .map_err(Error::io("write", "a temporary file"))?;
        let function = kernel.symbol_index.to_string();
        let args = [&program, "-c", "-g", "-fun", &function, &path_text(file.path())];
        let run = Process::new(&args, Path::new("."), env).run();
        let exit = run.map_err(Error::io("run", &program))?;
        let lines = cuda_kernels::sass_listing(&exit.output, &kernel.symbol);
        if exit.success() && !lines.is_empty() {
            return Ok(lines);
        }
        let reason = exit.output.lines().next_back().unwrap_or_default().to_owned();
        Err(KernelError::Disassembly { program, arch: kernel.arch, reason }.into())
    }

    /// Its PTX, if its binary has that for the kernel's own architecture.
    pub fn embedded_ptx(&self) -> Result<Option<Vec<Line>>, Error> {
        let bytes = read(&self.path)?;
        let mut texts = ptx_texts(&bytes).filter(|(arch, _)| *arch == self.kernel.arch);
        Ok(texts.find_map(|(_, text)| ptx_listing(&text, &self.kernel.symbol)))
    }

    /// Its PTX, for which its source is compiled again in a temporary folder. `started` is called then.
    ///
    /// There is none unless `plan` has nvcc compile this kernel.
    pub fn compiled_ptx(
        &self,
        plan: &Plan,
        started: impl FnOnce(),
    ) -> Result<Option<Vec<Line>>, Error> {
        let Some(action) = self.compile_in(plan) else { return Ok(None) };
        started();
        let scratch = tempfile::tempdir().map_err(Error::io("create", "a temporary folder"))?;
        let args = keeping_files_in(&path_text(scratch.path()), action.args.clone());
        let env = plan.loaded.env.changed(&action.env);
        let run = Process::new(&args, Path::new(plan.graph.layout.root()), &env).run();
        let exit = run.map_err(Error::io("run", &args[0]))?;
        if !exit.success() {
            return Err(KernelError::PtxCompile { output: exit.output }.into());
        }
        let mut texts: Vec<(Arch, String)> = Vec::new();
        for path in
            fs::read_dir(scratch.path()).into_iter().flatten().flatten().map(|file| file.path())
        {
            if path.extension().is_some_and(|extension| extension == "ptx") {
                texts.extend(ptx_texts(&fs::read(path).unwrap_or_default()));
            }
        }
        texts.sort_by_key(|(arch, _)| std::cmp::Reverse(*arch));
        let mut below = texts.iter().filter(|(arch, _)| arch.number() <= self.kernel.arch.number());
        // The symbol of a static kernel tells its module, which plain nvcc names otherwise.
        Ok(below.find_map(|(_, text)| ptx_listing(text, &entry_named(text, &self.kernel.name)?)))
    }

    /// The compile whose output has this kernel. Those of its owners are tried first.
    fn compile_in<'a>(&self, plan: &'a Plan) -> Option<&'a Action> {
        let is_nvcc = plan.loaded.found.toolchain.cuda_compiler == CudaCompiler::Nvcc;
        let mut compiles: Vec<&Action> = plan
            .graph
            .actions
            .iter()
            .filter(|action| is_nvcc && action.compile.is_some())
            .collect();
        compiles.sort_by_key(|action| {
            !self.owners.iter().any(|owner| action.description.ends_with(&format!("({owner})")))
        });
        let is_same =
            |other: &Kernel| other.name == self.kernel.name && other.arch == self.kernel.arch;
        compiles.into_iter().find(|action| {
            let bytes =
                fs::read(plan.graph.layout.absolute(&action.outputs[0])).unwrap_or_default();
            cuda_kernels::kernels(&bytes).is_ok_and(|kernels| kernels.iter().any(is_same))
        })
    }
}

/// The arguments of nvcc, changed so that its outputs and its intermediate files go to `dir`.
fn keeping_files_in(dir: &str, mut args: Vec<String>) -> Vec<String> {
    for at in 1..args.len() {
        match args[at - 1].as_str() {
            "-o" | "-MF" => args[at] = format!("{dir}/out{}", args[at - 1]),
            "--keep-dir" => args[at] = dir.to_owned(),
            _ => {}
        }
    }
    if !args.iter().any(|arg| arg == "--keep-dir") {
        args.extend(["--keep", "--keep-dir", dir].map(str::to_owned));
    }
    args
}
