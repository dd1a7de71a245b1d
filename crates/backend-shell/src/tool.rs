//! Running Ninja or Make on generated files.

use std::collections::HashSet;
use std::path::Path;

use cubuild_os::{BuildLock, Ending, Process, Tether};
use cuda_model::internal::{shell_line, wait_for_lock};
use cuda_model::{ActionGraph, BuildError, Cancel, Environment, Event, Failure, FilePath, Summary};

use crate::generated::{Regenerate, TOOLS_FILE};
use crate::shell::{Shell, has_changed};

/// How a generator's files are made, and how its tool runs.
#[derive(Debug, Clone, Default)]
pub struct ToolOptions {
    env: Environment,
    jobs: Option<usize>,
    keep_going: bool,
    verbose: bool,
    explain: bool,
    cancel: Cancel,
    regenerate: Option<Regenerate>,
}

impl ToolOptions {
    /// The defaults, for a tool that runs in `env` and is found on its `PATH`.
    pub fn new(env: Environment) -> Self {
        Self { env, ..Self::default() }
    }

    /// Runs this many commands at once, not one for each core.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Some(jobs.max(1));
        self
    }

    /// After a failure, still does all that does not depend on it.
    #[must_use]
    pub fn keep_going(mut self, on: bool) -> Self {
        self.keep_going = on;
        self
    }

    /// Has the tool print its commands.
    #[must_use]
    pub fn verbose(mut self, on: bool) -> Self {
        self.verbose = on;
        self
    }

    /// Has the tool say why it runs each command.
    #[must_use]
    pub fn explain(mut self, on: bool) -> Self {
        self.explain = on;
        self
    }

    /// Stops the tool when `cancel` says so.
    #[must_use]
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// Has the files bring themselves up to date.
    #[must_use]
    pub fn regenerate(mut self, how: Regenerate) -> Self {
        self.regenerate = Some(how);
        self
    }

    /// What stops the tool.
    pub fn cancellation(&self) -> Cancel {
        self.cancel.clone()
    }

    /// How the files bring themselves up to date, if they do.
    pub fn regeneration(&self) -> Option<&Regenerate> {
        self.regenerate.as_ref()
    }

    /// Has the commands run again that may read a variable which has changed since the last build.
    /// If one of the toolchain's programs is a script, those are all of them.
    fn notice_variables(&self, graph: &ActionGraph) -> std::io::Result<()> {
        let (shell, tools) =
            (Shell::new(graph, ""), Path::new(graph.layout.build_dir()).join(TOOLS_FILE));
        for action in graph.actions.iter().filter(|action| action.is_users_command()) {
            shell.notice_variables(action, &self.env)?;
        }
        let digest = cubuild_os::Digest::of_variables(&self.env.readable(None));
        if graph.tools.iter().any(|tool| cubuild_os::is_script(Path::new(tool)))
            && has_changed(&tools.with_extension("variables"), digest)?
        {
            cubuild_os::remove_file(&tools)?;
        }
        Ok(())
    }

    /// Takes the build directory's lock, calls `generate`, and runs the first of `programs` that exists,
    /// with the flags `always` and those for the options that are on.
    pub fn run(
        &self,
        programs: &[&str],
        always: &[&str],
        [keep_going, verbose, explain]: [&str; 3],
        (graph, goals): (&ActionGraph, &[String]),
        generate: &dyn Fn() -> Result<(), BuildError>,
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError> {
        let producers = graph.producers();
        let mut wanted = Vec::new();
        for name in goals {
            let outputs = graph.goal(name)?.outputs.iter().map(FilePath::to_string);
            match Shell::has_name(name, &producers) {
                true => wanted.push(name.clone()),
                false => wanted.extend(outputs),
            }
        }
        let missing = || BuildError::MissingProgram(programs[0].to_owned());
        let program = programs
            .iter()
            .find(|name| cubuild_os::which(name, self.env.get_os("PATH")).is_some())
            .ok_or_else(missing)?;
        let dir = graph.layout.build_dir();
        let _lock = wait_for_lock(BuildLock::acquire, dir, &self.cancel, events)?;
        self.notice_variables(graph).map_err(BuildError::io("write in", dir))?;
        generate()?;

        let jobs = format!(
            "-j{}",
            self.jobs
                .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
        );
        let flags =
            [(self.keep_going, keep_going), (self.verbose, verbose), (self.explain, explain)];
        let args: Vec<String> = [*program, &jobs]
            .iter()
            .chain(always)
            .chain(flags.iter().filter(|(on, _)| *on).map(|(_, flag)| flag))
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
        // Ninja gives each command a process group of its own, which only Ninja can end.
        let ending = if programs[0] == "ninja" { Ending::Ask } else { Ending::Kill };
        let mut tether = Tether::new(ending).map_err(BuildError::io("run", program))?;
        let exit = Process::new(&args, Path::new(dir), &env)
            .cancel(&self.cancel)
            .run_tethered(&mut tether, &mut each_line)
            .map_err(BuildError::io("run", program))?;
        match exit.success() {
            _ if self.cancel.is_cancelled() => Err(BuildError::Cancelled),
            true => Ok(summary),
            false => Err(BuildError::Failed(vec![Failure::new(
                (*program).to_owned(),
                exit.output,
                shell_line(&args, dir),
            )])),
        }
    }
}
