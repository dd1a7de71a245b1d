//! Runs one step under observation, and checks what it wrote.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use cubuild_os::{Digest, Exit, Process, Stamp};
use cuda_model::BuildError;
use memchr::memmem;
use nvcc_phases::{HEADERS_DIR, Preprocessed};

use super::observed::Observation;
use super::process::{ProcessEnd, run_process};
use super::warm::WarmRun;
use super::whole::is_whole;
use super::workplace::Workplace;
use super::writes::Writes;
use super::{huge_pages, outputs};
use crate::depfile;
use crate::step::{
    ASIDE_DIR, Format, HeaderList, ListedHeader, Outcome, Output, Role, Step, Summary,
};

pub(super) fn run(
    place: &Workplace<'_>,
    step: &Step<'_>,
    ended: &dyn Fn(ProcessEnd),
) -> Result<Outcome, BuildError> {
    set_up(place, step)?;
    let start = place.machine.files.start_of_step();
    let Some(warm) = &step.warm else { return run_and_check(place, step, None, start, ended) };
    let warm_run = match WarmRun::stage(place, step, warm) {
        Ok(staged) => staged,
        Err(surprise) => return Ok(surprise.into()),
    };
    let outcome = run_and_check(place, step, Some(&warm_run), start, ended)?;
    match outcome.succeeded() {
        true => Ok(warm_run.accept(outcome, start).unwrap_or_else(Outcome::from)),
        false => Ok(outcome),
    }
}

/// Runs a step that began at `start`, and finds out all that its outcome tells.
fn run_and_check(
    place: &Workplace<'_>,
    step: &Step<'_>,
    warm_run: Option<&WarmRun<'_>>,
    start: i64,
    ended: &dyn Fn(ProcessEnd),
) -> Result<Outcome, BuildError> {
    let env = place.machine.options.env.changed(&step.env).changed(&step.phase_env);
    let env = huge_pages::environment(env, step.role, place.machine.options.without);
    let name = step.args.first().map_or("", String::as_str);
    let program = Process::locate(name, Path::new(place.cwd()), &env).map(cubuild_os::path_text);
    let with_stamp = |path: &String| (path.clone(), Stamp::of(path));
    let declared: Vec<_> = step.declared.iter().chain(&program).map(with_stamp).collect();

    let began = Instant::now();
    let start_afresh = || outputs::prepare(place).and_then(|()| set_up(place, step));
    let (mut exit, mut report) = run_process(place, step, warm_run, &env, &start_afresh, ended)?;
    let (duration, peak_memory) = (began.elapsed(), exit.peak_memory);
    if let Some(Err(surprise)) = warm_run.map(|run| run.conclude(step, &mut exit, &mut report)) {
        return Ok(surprise.into());
    }
    let is_launched = place.machine.options.launching.is_some();
    if is_launched && exit.is_altered {
        return Err(BuildError::Request("what it prints is no plain text".to_owned()));
    }
    let (printed, mut headers) = printed_and_headers(place, step, &exit);
    let mut outcome =
        Outcome { code: exit.code, printed, duration, peak_memory, ..Outcome::default() };
    outcome.headers = headers.clone().filter(|_| is_launched);
    if step.asks && is_an_answer(&exit) {
        let answer = format!("{}\n{}", exit.code, std::mem::take(&mut outcome.printed));
        place.write(&step.outputs[0].path, answer.as_bytes())?;
        // A tool that has failed does not say which files it looked for.
        headers = headers.filter(|_| exit.success());
        outcome.code = 0;
    }
    let writes = Writes::new(place, step, &report);
    if outcome.succeeded()
        && let Some(fault) = fault_in_outputs(place, step, &writes)?
    {
        outcome = Outcome { code: 1, printed: outcome.printed + &fault + "\n", ..outcome };
    }
    let has_succeeded = outcome.succeeded();
    for output in step.outputs.iter().filter(|output| output.summarized && has_succeeded) {
        let mut bytes = place.read(&output.path)?;
        if output.format == Format::RelativePtx {
            bytes = nvcc_phases::with_relative_files(&bytes, place.cwd());
            place.write(&output.path, &bytes)?;
        }
        let (summary, marked) = summarize(place, output.format, &bytes);
        outcome.summaries.push(summary);
        outcome.depends_on_output_path |= [ASIDE_DIR, HEADERS_DIR]
            .iter()
            .any(|dir| memmem::find(&bytes, dir.as_bytes()).is_some());
        if step.header_list == HeaderList::LineMarkers && !marked.is_empty() {
            headers = Some(marked);
            outcome.headers = headers.clone().filter(|_| is_launched);
        }
    }
    outcome.depends_on_output_path |=
        step.outputs.iter().any(|output| has_side_files(place, output));
    let headers = headers.map(|listed| listed.iter().map(|own| place.path(&own.path)).collect());
    let (report, writes, declared) = (&report, &writes, &declared);
    let inherited = warm_run.and_then(WarmRun::inherited);
    let observation =
        Observation { place, step, report, writes, start, declared, headers, inherited };
    outcome.footprint = Arc::new(observation.footprint());
    Ok(outcome)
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

fn set_up(place: &Workplace<'_>, step: &Step<'_>) -> Result<(), BuildError> {
    for path in step.outputs.iter().map(|output| &output.path).chain(step.header_list.file()) {
        place.create_parent(path)?;
        // A tool that fails to write must not find an old file taken for its own, and `ar` would add to it.
        let path = place.path(path);
        cubuild_os::remove_file(Path::new(&path)).map_err(BuildError::io("replace", &path))?;
    }
    for (path, text) in step.texts.iter().filter(|(path, _)| place.is_private(path)) {
        place.create_parent(path)?;
        place.write(path, text.as_bytes())?;
    }
    for (from, to) in &step.copies {
        let to = place.path(to);
        fs::copy(place.path(from), &to).map_err(BuildError::io("write", &to))?;
    }
    Ok(())
}

/// What the step printed for the user, and the headers that it says it read, if it says.
fn printed_and_headers(
    place: &Workplace<'_>,
    step: &Step<'_>,
    exit: &Exit,
) -> (String, Option<Vec<ListedHeader>>) {
    let mut printed = match step.role {
        Role::Nvcc if place.machine.options.launching.is_none() => {
            nvcc_phases::without_repeats(&exit.output)
        }
        _ => exit.output.clone(),
    };
    // On Windows, cl and nvcc always print the name of their source.
    if let Some(hints) = place.action.compile.as_ref().filter(|_| cfg!(windows)) {
        let others = printed.lines().filter(|line| *line != hints.source.file_name());
        printed = others.flat_map(|line| [line, "\n"]).collect();
    }
    let text_of = |path: &String| fs::read_to_string(place.path(path)).ok();
    let paths = match &step.header_list {
        HeaderList::None => Some(Vec::new()),
        HeaderList::File(path) => text_of(path).and_then(|text| depfile::prerequisites(&text)),
        HeaderList::Json(path) => {
            text_of(path).and_then(|text| depfile::source_dependencies(&text))
        }
        HeaderList::LineMarkers => None,
    };
    let listed = |path| ListedHeader { path, is_system: false };
    (printed, paths.map(|paths| paths.into_iter().map(listed).collect()))
}

/// What is wrong with the outputs of a step that has claimed success, if anything.
fn fault_in_outputs(
    place: &Workplace<'_>,
    step: &Step<'_>,
    writes: &Writes<'_>,
) -> Result<Option<String>, BuildError> {
    let program =
        step.args.first().map_or("", |program| program.rsplit('/').next().unwrap_or(program));
    if let Some(path) = writes.harmful_failure() {
        return Ok(Some(format!("`{program}` could not write all of `{path}`; is the disk full?")));
    }
    for output in &step.outputs {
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
            Ok(_) if output.format == Format::Any => continue,
            Ok(_) => {}
        }
        let whole: io::Result<bool> = File::open(&path).map(|file| is_whole(file, output.format));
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

/// The summary of an output, and the headers that its line markers name.
pub(super) fn summarize(
    place: &Workplace<'_>,
    format: Format,
    bytes: &[u8],
) -> (Summary, Vec<ListedHeader>) {
    let roots = place.roots.mentioned_in(bytes);
    let text = match format {
        Format::Source => Preprocessed::read(bytes),
        Format::HostSource => Preprocessed::read_host_code(bytes),
        _ => {
            let (digest, shows_positions) =
                (Digest::of(bytes), Preprocessed::shows_positions(bytes));
            return (Summary { digest, roots, shows_positions, ..Summary::default() }, Vec::new());
        }
    };
    let summary = Summary {
        digest: text.exact,
        loose_digest: text.loose,
        roots,
        roots_in_code: if text.sees_file { roots } else { place.roots.mentioned_in(&text.code) },
        shows_positions: true,
        sees_paths: text.sees_file,
        sees_module_id: text.sees_module_id,
        names_arch_macro: text.names_arch_macro,
    };
    (
        summary,
        text.headers
            .into_iter()
            .map(|(path, is_system)| ListedHeader { path, is_system })
            .collect(),
    )
}
