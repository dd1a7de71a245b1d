//! The commands that a launcher runs without the engine: links, and all that it passes through.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use cuda_arch::nvcc::{self, Argument};
use cuda_model::Environment;
use nvcc_phases::Driver;

use crate::reading::find_toolchain;
use crate::variables::NVCC_FLAG_VARIABLES;

/// The link `args` as it must run after the compiles that were taken out of its command.
pub(crate) fn after_compiles(args: &[String], env: &Environment, dir: &Path) -> Command {
    // Their flags are among the arguments.
    let folded = NVCC_FLAG_VARIABLES.into_iter().filter(|_| is_nvcc(args));
    let env = folded.fold(env.clone(), Environment::without);
    with_link_time_optimizer(args, &env, dir).unwrap_or_else(|| command(args, &env, dir))
}

/// A link with device LTO, for a toolkit whose nvlink would not find its optimiser.
pub(crate) fn with_link_time_optimizer(
    args: &[String],
    env: &Environment,
    dir: &Path,
) -> Option<Command> {
    let options = nvcc::parse(args.get(1..).filter(|_| is_nvcc(args))?);
    let is_built =
        |file: &Argument| [".o", ".a", ".so"].iter().any(|end| file.name().ends_with(end));
    let mut files = options.iter().filter(|option| option.is_file()).peekable();
    let only_links = files.peek().is_some() && files.all(is_built);
    if !only_links || !options.iter().any(Argument::asks_for_lto) {
        return None;
    }
    let (flags, env) =
        find_toolchain(args, dir, env).ok()?.with_optimizer_for_nvlink(env).ok()??;
    Some(command(&[args, &flags].concat(), &env, dir))
}

/// The program `args[0]` in `dir`, with the variables of `env` and what a linker needs besides.
pub(crate) fn command(args: &[impl AsRef<OsStr>], env: &Environment, dir: &Path) -> Command {
    let mut command = Command::new(args.first().map_or(OsStr::new(""), AsRef::as_ref));
    let env = cuda_toolchain::internal::with_driver_stubs(env);
    command.args(args.iter().skip(1)).current_dir(dir).env_clear().envs(env.iter());
    if sets_run_path(args, dir) {
        command.args(cuda_toolchain::internal::run_path_flags(&env));
    }
    command
}

/// Whether a compiler's command links, and gives the linker a run path.
fn sets_run_path(args: &[impl AsRef<OsStr>], dir: &Path) -> bool {
    let args: Vec<_> = args.iter().map(|arg| arg.as_ref().to_string_lossy()).collect();
    let names_one = |text: &str| text.replace("-rpath-link", "").contains("-rpath");
    let in_file = |file| std::fs::read_to_string(dir.join(file)).is_ok_and(|text| names_one(&text));
    args.first().and_then(|program| Driver::of(program)).is_some()
        && !args.iter().any(|arg| ["-c", "-dc", "-S", "-E"].contains(&&**arg))
        && args.iter().any(|arg| names_one(arg) || arg.strip_prefix('@').is_some_and(in_file))
}

fn is_nvcc(args: &[String]) -> bool {
    args.first().and_then(|program| Driver::of(program)) == Some(Driver::Nvcc)
}
