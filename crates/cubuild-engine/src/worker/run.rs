//! Runs one command under observation, and checks what it wrote.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cubuild_observe::{Report, Watch};
use cubuild_os::{Exit, Process, Stamp, search};
use cuda_model::{BuildError, Environment};

use super::observed::Observation;
use super::outputs;
use super::process::{ProcessEnd, Start, attempt, may_make_own_calls};
use super::workplace::Workplace;
use super::writes::{Writes, name};
use crate::command::{Command, HeaderList};
use crate::depfile;
use crate::footprint::Group;
use crate::output::{ASIDE_DIR, ListedHeader, Output};
use crate::run_result::RunResult;

/// A way to run commands.
pub trait Runner: Send + Sync {
    /// Has the command of `run` write its outputs, and ends with [`Run::check`].
    ///
    /// If it cannot, the result is a [`RunnerFailure`](crate::RunnerFailure). An error ends the build.
    fn run(&self, run: &Run<'_>) -> Result<RunResult, BuildError>;
}

/// The runner that starts a command's program on this machine.
#[derive(Debug, Clone, Copy)]
pub struct Local;

/// A command whose turn has come. Its files are in place, and its old outputs are gone.
pub struct Run<'r> {
    /// Where it runs.
    pub place: &'r Workplace<'r>,
    /// The command.
    pub command: &'r Command,
    /// Its variables.
    pub env: Environment,
    /// When it began, by the clock that stamps files.
    pub start: i64,
    /// Its program and its declared inputs, each with its stamp from before the run.
    declared: Vec<(String, Option<Stamp>)>,
    ended: &'r dyn Fn(ProcessEnd),
}

/// A process that has ended. A runner may correct it to what the command itself would have done.
pub struct Finished {
    /// Its status and its messages.
    pub exit: Exit,
    /// What it was seen to do.
    pub report: Report,
    /// The facts that the process had found before the command began, and since when it has run.
    pub inherited: Option<(Vec<Group>, i64)>,
    duration: Duration,
}

pub(crate) fn run(
    place: &Workplace<'_>,
    command: &Command,
    runner: &dyn Runner,
    ended: &dyn Fn(ProcessEnd),
) -> Result<RunResult, BuildError> {
    set_up(place, command)?;
    let start = place.machine.files.start_of_step();
    let mut env = place.settings().env.changed(&command.env).changed(&command.tool_env);
    if let Some((name, value)) = command.hints.tuning.filter(|(name, _)| env.get(name).is_none()) {
        env = env.with(name, value);
    }
    let program = Process::locate(command.program(), Path::new(place.cwd()), &env);
    let paths = command.declared.iter().cloned().chain(program.map(cubuild_os::path_text));
    let declared = paths.map(|path| (path.clone(), Stamp::of(path))).collect();
    runner.run(&Run { place, command, env, start, declared, ended })
}

impl Runner for Local {
    fn run(&self, run: &Run<'_>) -> Result<RunResult, BuildError> {
        run.check(run.spawn(&run.env)?)
    }
}

impl Run<'_> {
    /// Starts the command's program with the variables `env`, and waits for its end.
    pub fn spawn(&self, env: &Environment) -> Result<Finished, BuildError> {
        self.finish(Start::Spawn(env))
    }

    /// Has `start` run a process to its end under a watch. The report knows that as `program`.
    pub fn start_by(
        &self,
        program: &str,
        start: &dyn Fn(&Watch) -> io::Result<Exit>,
    ) -> Result<Finished, BuildError> {
        self.finish(Start::By(start, program))
    }

    fn finish(&self, how: Start<'_>) -> Result<Finished, BuildError> {
        let (place, command, start) = (self.place, self.command, Instant::now());
        let mut run = attempt(place, command, how, may_make_own_calls(place))?;
        if run.was_hindered {
            outputs::prepare(place).and_then(|()| set_up(place, command))?;
            run = attempt(place, command, how, false)?;
        }
        let duration = start.elapsed();
        (self.ended)(ProcessEnd { start, duration, peak_memory: run.exit.peak_memory });
        Ok(Finished { exit: run.exit, report: run.report, inherited: None, duration })
    }

    /// Checks and summarizes the outputs, and turns what the process did into a footprint.
    pub fn check(&self, finished: Finished) -> Result<RunResult, BuildError> {
        let (place, command) = (self.place, self.command);
        let Finished { exit, report, inherited, duration } = finished;
        if place.settings().is_verbatim() && exit.is_altered {
            return Err(BuildError::Request("what it prints is no plain text".to_owned()));
        }
        let (printed, headers) = printed_and_headers(place, command, &exit);
        let (code, peak_memory) = (exit.code, exit.peak_memory);
        let mut result =
            RunResult { code, printed, headers, duration, peak_memory, ..RunResult::default() };
        if command.kind.is_check && is_an_answer(&exit) {
            let answer = format!("{code}\n{}", std::mem::take(&mut result.printed));
            place.write(&command.outputs[0].path, answer.as_bytes())?;
            // A tool that has failed does not say which files it looked for.
            result.headers.take_if(|_| !exit.success());
            result.code = 0;
        }
        let writes = Writes::new(place, command, &report);
        if result.succeeded() {
            match fault_in_outputs(place, command, &writes)? {
                Some(fault) => (result.code, result.printed) = (1, result.printed + &fault + "\n"),
                None => self.summarize(&mut result)?,
            }
        }
        result.depends_on_output_path |=
            command.outputs.iter().any(|output| has_side_files(place, output));
        let absolute = |header: &ListedHeader| place.path(&header.path);
        let observation = Observation {
            place,
            command,
            report: &report,
            writes: &writes,
            start: self.start,
            declared: &self.declared,
            headers: result.headers.as_ref().map(|listed| listed.iter().map(absolute).collect()),
            inherited: inherited.as_ref(),
        };
        result.footprint = Arc::new(observation.footprint());
        // Only a dependency file that is passed on needs the list, which would take room in the cache.
        result.headers.take_if(|_| !place.settings().is_verbatim());
        Ok(result)
    }

    fn summarize(&self, result: &mut RunResult) -> Result<(), BuildError> {
        let place = self.place;
        for output in self.command.outputs.iter().filter(|output| output.summarized) {
            let Some(format) = &output.format else { continue };
            let mut bytes = place.read(&output.path)?;
            if let Some(rewritten) = format.rewritten(&bytes, place.cwd()) {
                bytes = rewritten;
                place.write(&output.path, &bytes)?;
            }
            let (summary, headers) = format.summarize(&bytes, &place.roots);
            result.summaries.push(summary);
            result.depends_on_output_path |= search::contains(&bytes, ASIDE_DIR);
            if self.command.header_list == HeaderList::InOutput && !headers.is_empty() {
                result.headers = Some(headers);
            }
        }
        Ok(())
    }
}

/// Whether a check's program has judged its input. One that was killed, or had no room, has not.
fn is_an_answer(exit: &Exit) -> bool {
    const MISHAPS: [&str; 8] = [
        "internal compiler error",
        "terminated program",
        "died due to signal",
        "terminated with signal",
        "unable to execute command",
        "No space left on device",
        "Cannot allocate memory",
        "out of memory",
    ];
    // Shells report a program that cannot be run, and one that a signal has ended, in this range.
    let was_cut_short = (126..160).contains(&exit.code);
    exit.success() || !(was_cut_short || MISHAPS.iter().any(|text| exit.output.contains(text)))
}

fn set_up(place: &Workplace<'_>, command: &Command) -> Result<(), BuildError> {
    for path in command.outputs.iter().map(|output| &output.path).chain(command.header_list.file())
    {
        place.create_parent(path)?;
        // A tool that fails to write must not find an old file taken for its own, and `ar` would add to it.
        let path = place.path(path);
        cubuild_os::remove_file(Path::new(&path)).map_err(BuildError::io("replace", &path))?;
    }
    for (path, text) in command.texts.iter().filter(|(path, _)| place.is_private(path)) {
        place.write_new(path, text.as_bytes())?;
    }
    for (from, to) in &command.copies {
        let to = place.path(to);
        fs::copy(place.path(from), &to).map_err(BuildError::io("write", &to))?;
    }
    Ok(())
}

/// What the command printed for the user, and the headers that it says it read, if it says.
fn printed_and_headers(
    place: &Workplace<'_>,
    command: &Command,
    exit: &Exit,
) -> (String, Option<Vec<ListedHeader>>) {
    let mut printed = command.kind.tidy_messages.unwrap_or(str::to_owned)(&exit.output);
    // On Windows, compilers always print the name of their source.
    if let Some(hints) = place.action.compile.as_ref().filter(|_| cfg!(windows)) {
        let others = printed.lines().filter(|line| *line != hints.source.file_name());
        printed = others.flat_map(|line| [line, "\n"]).collect();
    }
    let text_of = |path: &String| fs::read_to_string(place.path(path)).ok();
    let paths = match &command.header_list {
        HeaderList::None => Some(Vec::new()),
        HeaderList::File(path) => text_of(path).and_then(|text| depfile::prerequisites(&text)),
        HeaderList::Json(path) => {
            text_of(path).and_then(|text| depfile::source_dependencies(&text))
        }
        HeaderList::InOutput => None,
    };
    let listed = |path| ListedHeader { path, is_system: false };
    (printed, paths.map(|paths| paths.into_iter().map(listed).collect()))
}

/// What is wrong with the outputs of a command that has claimed success, if anything.
fn fault_in_outputs(
    place: &Workplace<'_>,
    command: &Command,
    writes: &Writes<'_>,
) -> Result<Option<String>, BuildError> {
    let program = name(command.program());
    if let Some(path) = writes.harmful_failure() {
        return Ok(Some(format!("`{program}` could not write all of `{path}`; is the disk full?")));
    }
    for output in &command.outputs {
        let (path, shown) = (place.path(&output.path), place_of(place, output));
        match fs::symlink_metadata(&path) {
            Err(_) if output.optional => continue,
            Err(_) => {
                return Ok(Some(format!("the command succeeded, but did not write `{shown}`")));
            }
            Ok(_) if Path::new(&path).is_dir() => {
                drop(fs::remove_dir_all(&path));
                let text = format!(
                    "`{shown}` is a folder, whose changes would go unseen; list its files in `outputs`"
                );
                return Err(BuildError::Request(text));
            }
            Ok(_) => {}
        }
        let Some(format) = &output.format else { continue };
        let whole = File::open(&path).map(|mut file| format.is_whole(&mut file));
        if !whole.map_err(BuildError::io("read", &path))? {
            return Ok(Some(format!(
                "`{program}` succeeded, but `{shown}` is incomplete; is the disk full?"
            )));
        }
    }
    Ok(None)
}

/// The path by which the user knows an output.
fn place_of(place: &Workplace<'_>, output: &Output) -> String {
    let name = output.path.rsplit_once(ASIDE_DIR).map(|(_, name)| name.trim_start_matches('/'));
    let planned = place.action.outputs.iter().find(|planned| Some(planned.file_name()) == name);
    planned.map_or_else(
        || place.path(&output.path),
        |planned| place.machine.graph.layout.absolute(planned),
    )
}

/// Whether the tool has put other files beside an output that it wrote aside.
fn has_side_files(place: &Workplace<'_>, output: &Output) -> bool {
    let dir = output.path.rsplit_once('/').map_or("", |(dir, _)| dir);
    dir.ends_with(ASIDE_DIR)
        && fs::read_dir(place.path(dir)).is_ok_and(|entries| entries.count() > 1)
}
