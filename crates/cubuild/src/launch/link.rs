//! The commands that a launcher runs without the engine: links, and all that it passes through.

use std::path::Path;

use backend_direct::Launch;
use cuda_arch::nvcc::{self, Argument};
use cuda_model::Environment;
use nvcc_phases::Driver;

use super::{NVCC_FLAG_VARIABLES, find_toolchain};
use crate::config::Config;

/// A program's arguments, with all of its variables.
type PlainCommand = (Vec<String>, Environment);

impl Config {
    /// The link that must follow the compiles of a launch in `dir`, if there is one.
    #[doc(hidden)]
    pub fn link_of(&self, launch: &Launch, dir: &Path) -> Option<PlainCommand> {
        let (args, env) = (launch.link()?, self.query.env());
        // Their flags are among the arguments.
        let folded = NVCC_FLAG_VARIABLES.into_iter().filter(|_| is_nvcc(args));
        let env = folded.fold(env.clone(), Environment::without);
        Some(with_link_time_optimizer(args, &env, dir).unwrap_or((args.to_vec(), env)))
    }

    /// What to run in place of a command that is passed through, if it could not work as it is.
    #[doc(hidden)]
    pub fn mended(&self, args: &[String], dir: &Path) -> Option<PlainCommand> {
        with_link_time_optimizer(args, self.query.env(), dir)
    }
}

fn is_nvcc(args: &[String]) -> bool {
    args.first().and_then(|program| Driver::of(program)) == Some(Driver::Nvcc)
}

/// A link with device LTO, for a toolkit whose nvlink would not find its optimiser.
fn with_link_time_optimizer(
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
