//! The commands that a launcher runs without the engine: links, and all that it passes through.

use std::path::Path;

use cuda_arch::nvcc::{self, Argument};
use cuda_model::Environment;
use nvcc_phases::Driver;

use crate::command_line::find_toolchain;
use crate::variables::NVCC_FLAG_VARIABLES;

/// A program's arguments, with all of its variables.
type PlainCommand = (Vec<String>, Environment);

/// The link `args` as it must run after the compiles that were taken out of its command.
pub(crate) fn after_compiles(args: &[String], env: &Environment, dir: &Path) -> PlainCommand {
    // Their flags are among the arguments.
    let folded = NVCC_FLAG_VARIABLES.into_iter().filter(|_| is_nvcc(args));
    let env = folded.fold(env.clone(), Environment::without);
    with_link_time_optimizer(args, &env, dir).unwrap_or((args.to_vec(), env))
}

fn is_nvcc(args: &[String]) -> bool {
    args.first().and_then(|program| Driver::of(program)) == Some(Driver::Nvcc)
}

/// A link with device LTO, for a toolkit whose nvlink would not find its optimiser.
pub(crate) fn with_link_time_optimizer(
    args: &[String],
    env: &Environment,
    dir: &Path,
) -> Option<PlainCommand> {
    let options = nvcc::parse(args.get(1..).filter(|_| is_nvcc(args))?);
    let is_built =
        |file: &Argument| [".o", ".a", ".so"].iter().any(|end| file.name().ends_with(end));
    let mut files = options.iter().filter(|option| option.is_file()).peekable();
    let only_links = files.peek().is_some() && files.all(is_built);
    if !only_links || !options.iter().any(|option| ["-dlto", "-lto"].contains(&option.name())) {
        return None;
    }
    let (flags, env) =
        find_toolchain(args, dir, env).ok()?.with_optimizer_for_nvlink(env).ok()??;
    Some(([args, &flags].concat(), env))
}
