//! `run`, and the options that it shares with `test`.

use std::ffi::OsString;

use clap::Args;
use cubuild::Plan;
use cubuild::arch::Gpus;
use cubuild::model::BuildError;
use cubuild::testing::{Invocation, Runner, Sanitizers};

use crate::building::Build;
use crate::error::Error;
use crate::foreground::hand_over;
use crate::options::{Options, split_command};
use crate::session::{Session, given};

#[derive(Args)]
pub(crate) struct RunnerOptions {
    /// Start the program through this command, such as ncu or "mpirun -n 2"
    #[arg(long, value_name = "COMMAND")]
    runner: Option<String>,
    /// With --emulate, shuffle the order of threads and blocks by this number
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

pub(crate) fn run(
    session: &Session,
    options: &Options,
    target: Option<&str>,
    args: &[OsString],
    runner_options: &RunnerOptions,
) -> Result<u8, Error> {
    let build = Build::new(session, options)?;
    let plan = &build.plan;
    let product = plan.program(target)?;
    let runner = runner_options.runner(plan, options)?;
    build.run(std::slice::from_ref(&product.name))?;
    if !runner_options.has_command() {
        suggest_emulation(plan, options, "run");
    }
    let mut command = runner.command(&Invocation::of(plan, product, &session.env)?);
    command.args(args);
    hand_over(&mut command)
        .map_err(|error| BuildError::io("run", command.get_program())(error).into())
}

impl RunnerOptions {
    pub(crate) fn runner(&self, plan: &Plan, options: &Options) -> Result<Runner, Error> {
        if self.seed.is_some() && !options.emulate {
            return Err(Error::NeedsEmulation("--seed"));
        }
        let command = split_command("--runner", self.runner.as_deref().unwrap_or_default())?;
        let runner = Runner::new(plan, Sanitizers::new(&options.sanitize)?, command)?;
        Ok(given(runner, self.seed, Runner::seed))
    }

    /// Whether `--runner` names a command. An empty one counts as none.
    pub(crate) fn has_command(&self) -> bool {
        self.runner.as_deref().and_then(shlex::split).is_some_and(|words| !words.is_empty())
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
