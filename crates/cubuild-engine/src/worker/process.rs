//! Starts the process of a command under observation, and waits for its end.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use cubuild_observe::{Daemons, Report, Watch};
use cubuild_os::{Ending, Exit, Process, Tether};
use cuda_model::{BuildError, Environment};

use super::workplace::Workplace;
use crate::command::Command;

/// When a process ran, and what it needed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct ProcessEnd {
    pub(crate) start: Instant,
    pub(crate) duration: Duration,
    pub(crate) peak_memory: u64,
}

/// One run of a command's process.
pub(super) struct Attempt {
    pub(super) exit: Exit,
    pub(super) report: Report,
    /// Whether the kernel's watch may have kept a program such as `sudo` from working.
    pub(super) was_hindered: bool,
}

/// How a command's process comes to be.
#[derive(Clone, Copy)]
pub(super) enum Start<'s> {
    /// Its program is started, with these variables.
    Spawn(&'s Environment),
    /// This function starts it under a watch and waits for it. It goes by this name in the report.
    By(&'s dyn Fn(&Watch) -> std::io::Result<Exit>, &'s str),
}

/// Compilers go through the C library for their files. A user's command may not.
pub(super) fn may_make_own_calls(place: &Workplace<'_>) -> bool {
    place.action.is_users_command() && !place.action.complete_inputs
}

/// Runs the command's process once. If it `is_supervised`, the kernel watches it too.
pub(super) fn attempt(
    place: &Workplace<'_>,
    command: &Command,
    how: Start<'_>,
    is_supervised: bool,
) -> Result<Attempt, BuildError> {
    let (machine, name) = (place.machine, command.program());
    let mut tether = Tether::new(Ending::Kill).map_err(BuildError::io("run", name))?;
    let daemons = if command.kind.allows_daemons { Daemons::Allowed } else { Daemons::Ended };
    let watch = machine.observer().ok().map(|observer| observer.watch(&tether, daemons));
    let watch = watch.transpose().map_err(BuildError::io("watch", name))?;
    let stdout = stdout_of(place, command)?;
    let (exit, first_program) = match how {
        Start::Spawn(env) => {
            let env = watch.as_ref().map_or(env.clone(), |watch| watch.environment(env));
            let its_stdout = stdout.as_ref().map(File::try_clone).transpose();
            let process = Process::new(&command.args, Path::new(place.cwd()), &env)
                .stdout(its_stdout.map_err(BuildError::io("run", name))?)
                .with_terminal(machine.settings.has_terminal())
                .in_code_page()
                .cancel(&machine.settings.cancel);
            let run = || process.run_tethered(&mut tether, &mut |_| {});
            match watch.as_ref().filter(|_| is_supervised) {
                Some(watch) => (watch.supervise(run), name),
                None => (run(), name),
            }
        }
        Start::By(start, first_program) => {
            let unwatched = || Err(std::io::Error::other("it cannot be watched"));
            (watch.as_ref().map_or_else(unwatched, start), first_program)
        }
    };
    let mut exit = exit.unwrap_or_else(|error| Exit {
        code: 127,
        output: format!("cannot run `{name}`: {error}\n"),
        ..Exit::default()
    });
    if machine.settings.cancel.is_cancelled() {
        return Err(BuildError::Cancelled);
    }
    let has_printed = |file: &File| file.metadata().is_ok_and(|file| file.len() > 0);
    if command.stdout.is_none()
        && !command.kind.is_probe
        && stdout.as_ref().is_some_and(has_printed)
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
    let was_hindered = watch
        .as_ref()
        .is_some_and(|watch| watch.may_have_barred_privileges(&report, !exit.success()));
    if tether.has_members() || (report.left_group && report.gap.is_some()) {
        machine.keep_until_the_end(tether, watch);
    }
    Ok(Attempt { exit, report, was_hindered })
}

/// The file that takes the standard output, unless that is to be among the command's messages.
///
/// Messages that are passed on verbatim must not have the two streams mixed.
fn stdout_of(place: &Workplace<'_>, command: &Command) -> Result<Option<File>, BuildError> {
    match command.stdout.as_ref().map(|path| place.path(path)) {
        Some(path) => File::create(&path).map(Some).map_err(BuildError::io("write", &path)),
        None if !place.settings().is_verbatim() => Ok(None),
        None => cubuild_observe::memory_file()
            .map(Some)
            .map_err(BuildError::io("run", &command.args[0])),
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
