//! Running Ninja or Make on generated files.

use std::collections::HashSet;
use std::path::Path;

use cubuild_os::{BuildLock, Process};
use cuda_model::{ActionGraph, BuildError, Cancel, Environment, Event, Failure, FilePath, Summary};

use crate::Regenerate;

/// How a generator's files are made, and how its tool runs.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ToolOptions {
    /// The variables of the tool. It is found on their `PATH`.
    pub env: Environment,
    /// How many commands run at once. By default, one for each core.
    pub jobs: Option<usize>,
    /// Whether all that does not depend on a failure is still done.
    pub keep_going: bool,
    /// Whether commands are printed.
    pub verbose: bool,
    /// Whether the tool says why it runs each command.
    pub explain: bool,
    /// Stops the tool.
    pub cancel: Cancel,
    /// How the files bring themselves up to date. Without it they do not.
    pub regenerate: Option<Regenerate>,
}

impl ToolOptions {
    /// The defaults, for a tool that runs in `env`.
    pub fn new(env: Environment) -> Self {
        Self { env, ..Self::default() }
    }

    /// Takes the build directory's lock, calls `generate`, and runs the first of `programs` that exists.
    pub fn run(
        &self,
        programs: &[&str],
        flags: &[&str],
        (graph, goals): (&ActionGraph, &[String]),
        generate: &dyn Fn() -> Result<(), BuildError>,
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError> {
        let producers = graph.producers();
        let mut wanted = Vec::new();
        for name in goals {
            let outputs = graph.goal(name)?.outputs.iter().map(FilePath::to_string);
            // Where an output has the goal's name, the tool knows that name for this one file.
            match producers.contains_key(&FilePath::build(name)) {
                true => wanted.extend(outputs),
                false => wanted.push(name.clone()),
            }
        }
        let missing = || {
            BuildError::Request(format!(
                "there is no `{}` on PATH; install it, or use the direct backend",
                programs[0]
            ))
        };
        let program = programs
            .iter()
            .find(|name| cubuild_os::which(name, self.env.get_os("PATH")).is_some())
            .ok_or_else(missing)?;
        let dir = graph.layout.build_dir();
        let _lock = BuildLock::acquire(Path::new(dir), &self.cancel, events)?;
        generate()?;

        let jobs = format!(
            "-j{}",
            self.jobs
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
        );
        let args: Vec<String> = [*program, &jobs]
            .iter()
            .chain(flags)
            .map(|arg| (*arg).to_owned())
            .chain(wanted)
            .collect();
        let env = ["MAKEFLAGS", "MFLAGS", "NINJA_STATUS"]
            .iter()
            .fold(self.env.clone(), |env, name| env.without(name));
        let descriptions: HashSet<&str> =
            graph.actions.iter().map(|action| action.description.as_str()).collect();
        let mut summary = Summary::default();
        let mut each_line = |line: &str| {
            let counted =
                line.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map(|(_, rest)| rest);
            summary.ran += usize::from(
                descriptions.contains(counted.unwrap_or(line))
                    || (self.verbose && counted.is_some()),
            );
            events(Event::Output(line.to_owned()));
        };
        let exit = Process::new(&args, Path::new(dir), &env)
            .cancel(&self.cancel)
            .stream(&mut each_line)
            .map_err(BuildError::io("run", program))?;
        match exit.success() {
            _ if self.cancel.is_cancelled() => Err(BuildError::Cancelled),
            true => Ok(summary),
            false => Err(BuildError::Failed(vec![Failure::new(
                (*program).to_owned(),
                exit.output,
                Process::shell_line(&args, dir),
            )])),
        }
    }
}
