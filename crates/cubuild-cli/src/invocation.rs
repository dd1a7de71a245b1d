//! How a built program or a test is started: by itself, by `--runner`, or by compute-sanitizer.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use clap::Args;
use cubuild::arch::Gpus;
use cubuild::model::{Environment, Product};
use cubuild::{Error, Plan};

use crate::options::Options;
use crate::sanitizers::{FINDING, Sanitizers};

#[derive(Args, Default)]
pub(crate) struct RunnerOption {
    /// Start the program through this command, such as ncu or "mpirun -n 2"
    #[arg(long, value_name = "COMMAND")]
    runner: Option<String>,
    /// With --emulate, shuffle the order of threads and blocks by this number
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

/// A command that is ready to start.
#[derive(Clone)]
pub(crate) struct Invocation {
    pub(crate) args: Vec<OsString>,
    /// By default, this process's.
    pub(crate) dir: Option<PathBuf>,
    pub(crate) env: Environment,
}

/// What stands before a program.
pub(crate) struct Wrapper {
    runner: Vec<String>,
    /// compute-sanitizer with its arguments.
    checker: Vec<String>,
    pub(crate) sanitizers: Sanitizers,
    seed: Option<u64>,
}

impl Invocation {
    /// A product with its own `args`, in its `working-dir`.
    pub(crate) fn of(plan: &Plan, product: &Product, env: &Environment) -> Result<Self, Error> {
        let command = plan
            .command(product)
            .ok_or_else(|| Error::Request(format!("`{}` makes no program", product.name)))?;
        let path =
            command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value);
        Ok(Self {
            args: [command.get_program()]
                .into_iter()
                .chain(command.get_args())
                .map(OsString::from)
                .collect(),
            dir: command.get_current_dir().map(PathBuf::from),
            env: path.into_iter().fold(env.clone(), |env, path| env.with("PATH", path)),
        })
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = crate::foreground::command(&self.args, &self.env);
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        command
    }
}

impl Wrapper {
    /// Finds the programs, so that one that is missing is reported before anything is built.
    pub(crate) fn new(plan: &Plan, given: &RunnerOption, options: &Options) -> Result<Self, Error> {
        let (found, sanitizers) = (&plan.loaded.found, Sanitizers::new(&options.sanitize)?);
        if given.seed.is_some() && !options.emulate {
            return Err(Error::Request("--seed is for emulated kernels; add --emulate".to_owned()));
        }
        let line = given.runner.as_deref().unwrap_or_default();
        let open = || Error::Request(format!("a quote in --runner `{line}` is not closed"));
        let mut runner = shlex::split(line).ok_or_else(open)?;
        if let Some(program) = runner.first_mut() {
            let located = match program.contains(['/', '\\']) {
                true => (std::path::absolute(&*program).ok().filter(|path| path.is_file()))
                    .map(cubuild_os::path_text)
                    .ok_or_else(|| format!("`{program}` does not exist")),
                false => found.tool(program),
            };
            *program =
                located.map_err(|why| Error::Request(format!("--runner cannot be used: {why}")))?;
        }
        let mut checker = Vec::new();
        if let Some(tool) = sanitizers.device {
            checker.push(found.tool("compute-sanitizer").map_err(Error::Request)?);
            // A test need not use CUDA at all, and may be a script that starts the program which does.
            let settings = [
                "--tool",
                &tool.name(),
                "--error-exitcode",
                &FINDING.to_string(),
                "--require-cuda-init",
                "no",
                "--target-processes",
                "all",
            ];
            checker.extend(settings.map(str::to_owned));
        }
        Ok(Self { runner, checker, sanitizers, seed: given.seed })
    }

    pub(crate) fn has_runner(&self) -> bool {
        !self.runner.is_empty()
    }

    pub(crate) fn wrap(&self, mut invocation: Invocation) -> Invocation {
        invocation.args.splice(0..0, self.runner.iter().chain(&self.checker).map(OsString::from));
        invocation.env = self.sanitizers.for_run(invocation.env);
        if let Some(seed) = self.seed {
            invocation.env = invocation.env.with("CUBUILD_EMULATE_SEED", seed.to_string());
        }
        invocation
    }
}

/// Points to `--emulate` if the project has kernels, and this machine has no GPU for them.
pub(crate) fn suggest_emulation(plan: &Plan, options: &Options, command: &str) {
    let found = &plan.loaded.found;
    let has_kernels = plan.graph.products.iter().any(|product| !product.sources.is_empty());
    if options.emulate || options.json() || found.cross || cfg!(windows) || !has_kernels {
        return;
    }
    let mut found = found.clone();
    if found.toolchain.gpus == Gpus::default() {
        found.probe_gpus();
    }
    if !matches!(found.toolchain.gpus, Gpus::Found(_)) {
        tell!("note: no GPU was found; `cubuild {command} --emulate` runs kernels on the CPU");
    }
}
