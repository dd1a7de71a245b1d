//! Starts the process of a step under observation, and waits for its end.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use cubuild_observe::{Daemons, Report, Server, Watch};
use cubuild_os::{Ending, Exit, Process, Tether};
use cuda_model::{BuildError, Environment};

use super::warm::WarmRun;
use super::workplace::Workplace;
use crate::step::{Role, Step};

/// When a process ran, and what it needed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ProcessEnd {
    pub(crate) start: Instant,
    pub(crate) duration: Duration,
    pub(crate) peak_memory: u64,
}

/// One run of a step's process.
struct Attempt {
    exit: Exit,
    report: Report,
    /// Whether the kernel's watch may have kept a program such as `sudo` from working.
    was_hindered: bool,
}

/// Runs the step with the variables of `env`. `ended` is called as soon as it has ended.
///
/// If it must run a second time, `start_afresh` is called in between.
pub(super) fn run_process(
    place: &Workplace<'_>,
    step: &Step<'_>,
    warm_run: Option<&WarmRun<'_>>,
    env: &Environment,
    start_afresh: &dyn Fn() -> Result<(), BuildError>,
    ended: &dyn Fn(ProcessEnd),
) -> Result<(Exit, Report), BuildError> {
    let start = Instant::now();
    let mut run = attempt(place, step, warm_run, env, may_make_own_calls(place))?;
    if run.was_hindered {
        start_afresh()?;
        run = attempt(place, step, warm_run, env, false)?;
    }
    ended(ProcessEnd { start, duration: start.elapsed(), peak_memory: run.exit.peak_memory });
    Ok((run.exit, run.report))
}

/// Compilers go through the C library for their files. A user's command may not.
fn may_make_own_calls(place: &Workplace<'_>) -> bool {
    place.action.is_users_command() && !place.action.complete_inputs
}

fn attempt(
    place: &Workplace<'_>,
    step: &Step<'_>,
    warm_run: Option<&WarmRun<'_>>,
    env: &Environment,
    is_supervised: bool,
) -> Result<Attempt, BuildError> {
    let (machine, name) = (place.machine, step.args.first().map_or("", String::as_str));
    let mut tether = Tether::new(Ending::Kill).map_err(BuildError::io("run", name))?;
    let daemons = if step.allows_daemons { Daemons::Allowed } else { Daemons::Ended };
    let watch = machine.observer().ok().map(|observer| observer.watch(&tether, daemons));
    let watch = watch.transpose().map_err(BuildError::io("watch", name))?;
    let env = watch.as_ref().map_or(env.clone(), |watch| watch.environment(env));
    let env = warm_run.map_or(env.clone(), |run| run.environment(&env));
    let stdout = stdout_of(place, step)?;
    let process = Process::new(&step.args, Path::new(place.cwd()), &env)
        .stdout(
            stdout
                .as_ref()
                .map(File::try_clone)
                .transpose()
                .map_err(BuildError::io("run", name))?,
        )
        .with_terminal(machine.options.has_terminal())
        .in_code_page()
        .cancel(&machine.options.cancel);

    let forked = warm_run.zip(watch.as_ref()).and_then(|(run, watch)| run.fork(watch));
    let first_program = if forked.is_some() { Server::FORK } else { name };
    let run = || process.run_tethered(&mut tether, &mut |_| {});
    let exit = forked.unwrap_or_else(|| match watch.as_ref().filter(|_| is_supervised) {
        Some(watch) => watch.supervise(run),
        None => run(),
    });
    let mut exit = exit.unwrap_or_else(|error| Exit {
        code: 127,
        output: format!("cannot run `{name}`: {error}\n"),
        ..Exit::default()
    });
    if machine.options.cancel.is_cancelled() {
        return Err(BuildError::Cancelled);
    }
    let has_printed = |file: &File| file.metadata().is_ok_and(|file| file.len() > 0);
    if step.stdout.is_none() && step.role != Role::Probe && stdout.as_ref().is_some_and(has_printed)
    {
        return Err(BuildError::Request("it prints on its standard output".to_owned()));
    }
    if let Ok(observer) = machine.observer() {
        exit.output = observer.without_complaints(exit.output);
    }
    if (129..160).contains(&exit.code) && exit.output.is_empty() {
        exit.output = format!("`{name}` died of signal {}\n", exit.code - 128);
    }
    let report =
        report_of(place, watch.as_ref(), first_program).map_err(BuildError::io("observe", name))?;
    let was_hindered =
        watch.as_ref().is_some_and(|own| own.may_have_barred_privileges(&report, !exit.success()));
    if tether.has_members() || (report.left_group && report.gap.is_some()) {
        machine.keep_until_the_end(tether, watch);
    }
    Ok(Attempt { exit, report, was_hindered })
}

/// The file that takes the standard output, unless that is to be among the step's messages.
///
/// A launch must keep the two streams apart. Its command runs as it is if it uses both.
fn stdout_of(place: &Workplace<'_>, step: &Step<'_>) -> Result<Option<File>, BuildError> {
    match step.stdout.as_ref().map(|path| place.path(path)) {
        Some(path) => File::create(&path).map(Some).map_err(BuildError::io("write", &path)),
        None if place.machine.options.launching.is_none() => Ok(None),
        None => {
            cubuild_observe::memory_file().map(Some).map_err(BuildError::io("run", &step.args[0]))
        }
    }
}

fn report_of(
    place: &Workplace<'_>,
    watch: Option<&Watch>,
    first_program: &str,
) -> std::io::Result<Report> {
    let (observer, watch) = match (place.machine.observer(), watch) {
        (Ok(observer), Some(watch)) => (observer, watch),
        (observer, _) => return Ok(Report { gap: observer.err().cloned(), ..Report::default() }),
    };
    let mut report = watch.report(first_program)?;
    if report.gap.is_none() && may_make_own_calls(place) {
        let caller = observer.unseen_caller(watch, &report);
        report.gap = caller.map(|path| format!("`{path}` seems to make system calls of its own"));
    }
    Ok(report)
}
