//! A kernel's PTX: the one in its binary, or else what its compile makes on the way.

use std::path::Path;

use cubuild::Plan;
use cubuild::arch::Arch;
use cubuild::model::{Action, BuildError, CudaCompiler, Environment};
use cubuild_os::{Process, path_text};
use cuda_kernels::{Kernel, Line, ptx_listing, ptx_texts};

use crate::error::Error;

/// The kernel in the PTX of its own architecture that `bytes` has, if there is such.
pub(super) fn embedded(bytes: &[u8], kernel: &Kernel) -> Option<Vec<Line>> {
    let mut texts = ptx_texts(bytes).filter(|(arch, _)| *arch == kernel.arch);
    texts.find_map(|(_, text)| ptx_listing(&text, &kernel.symbol))
}

/// Compiles the kernel's source again in a temporary folder, where nvcc keeps its PTX.
pub(super) fn compiled(
    plan: &Plan,
    kernel: &Kernel,
    owners: &[String],
    env: &Environment,
) -> Result<Option<Vec<Line>>, Error> {
    let layout = &plan.graph.layout;
    let is_nvcc = plan.loaded.found.toolchain.cuda_compiler == CudaCompiler::Nvcc;
    let has_kernel = |action: &&Action| {
        let kernels = std::fs::read(layout.absolute(&action.outputs[0]))
            .ok()
            .and_then(|bytes| cuda_kernels::kernels(&bytes).ok());
        kernels
            .into_iter()
            .flatten()
            .any(|other| other.name == kernel.name && other.arch == kernel.arch)
    };
    let mut compiles: Vec<&Action> =
        plan.graph.actions.iter().filter(|action| is_nvcc && action.compile.is_some()).collect();
    compiles.sort_by_key(|action| {
        !owners.iter().any(|owner| action.description.ends_with(&format!("({owner})")))
    });
    let Some(action) = compiles.into_iter().find(has_kernel) else { return Ok(None) };
    tell!("note: the binary has no PTX for sm_{}, so it is made now", kernel.arch);

    let scratch = tempfile::tempdir().map_err(BuildError::io("create", "a temporary folder"))?;
    let (dir, mut args) = (path_text(scratch.path()), action.args.clone());
    for at in 1..args.len() {
        match args[at - 1].as_str() {
            "-o" | "-MF" => args[at] = format!("{dir}/out{}", args[at - 1]),
            "--keep-dir" => args[at].clone_from(&dir),
            _ => {}
        }
    }
    if !args.iter().any(|arg| arg == "--keep-dir") {
        args.extend(["--keep", "--keep-dir", &dir].map(str::to_owned));
    }
    let run = Process::new(&args, Path::new(layout.root()), &env.changed(&action.env)).run();
    let exit = run.map_err(BuildError::io("run", &args[0]))?;
    if !exit.success() {
        return Err(Error::PtxCompile { output: exit.output });
    }
    let files =
        std::fs::read_dir(scratch.path()).into_iter().flatten().flatten().map(|entry| entry.path());
    let texts = files
        .filter(|path| path.extension().is_some_and(|extension| extension == "ptx"))
        .filter_map(|path| std::fs::read(path).ok());
    let mut texts: Vec<(Arch, String)> =
        texts.flat_map(|bytes| ptx_texts(&bytes).collect::<Vec<_>>()).collect();
    texts.sort_by_key(|(arch, _)| std::cmp::Reverse(*arch));
    let below = texts.iter().filter(|(arch, _)| arch.number() <= kernel.arch.number());
    // The symbol of a static kernel tells its module, which plain nvcc names otherwise.
    Ok(below
        .into_iter()
        .find_map(|(_, text)| ptx_listing(text, &cuda_kernels::entry_named(text, &kernel.name)?)))
}
