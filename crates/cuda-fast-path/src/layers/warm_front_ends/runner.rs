//! The runner for fork servers and their forks, whose files go by aliases.

use std::fs;
use std::time::Duration;

use cubuild_engine::{Finished, Run, RunResult, Runner, RunnerFailure, Workplace};
use cubuild_observe::{Access, NAME_FILE, PRINTED, Pause, Server};
use cubuild_os::{Digest, Stamp, search};
use cuda_model::{BuildError, Environment};
use nvcc_phases::{ALIAS, Divided, FORCED_HEADERS, FrontEnd, NO_FOLDER, Tool};

use super::servers::{Label, Lifetime, ServerId};

/// A kept server ends when it has not been used for this long.
const IDLE_SECONDS: u32 = 15 * 60;

/// Runs a front end up to a cut and leaves it there as a server, or runs it as a fork of that server.
#[derive(Clone)]
pub(super) struct Warm {
    pub(super) front_end: FrontEnd,
    /// Where in its input the server stands.
    pub(super) cut: Digest,
    pub(super) server: ServerId,
    /// Whether the run is to become the server.
    pub(super) is_start: bool,
}

impl Runner for Warm {
    fn run(&self, run: &Run<'_>) -> Result<RunResult, BuildError> {
        let staged = match WarmRun::stage(run.place, self) {
            Ok(staged) => staged,
            Err(failure) => return Ok(failure.into()),
        };
        let mut finished = match &staged.origin {
            Some((server, _)) => run.start_by(Server::FORK, &|watch| {
                server.fork(&staged.dir, run.place.cwd(), watch, &run.place.settings().cancel)
            })?,
            None => run.spawn(&staged.environment(&run.env))?,
        };
        if let Err(failure) = staged.conclude(run, &mut finished) {
            return Ok(failure.into());
        }
        let result = run.check(finished)?;
        match result.succeeded() {
            true => Ok(staged.accept(result, run.start).unwrap_or_else(RunResult::from)),
            false => Ok(result),
        }
    }
}

/// A run whose input has been put into a directory of its own, divided at the server's cut.
struct WarmRun<'r> {
    place: &'r Workplace<'r>,
    warm: &'r Warm,
    server_name: String,
    dir: String,
    divided: Divided,
    /// The path of the input, and its stamp from before it was read.
    input: (String, Stamp),
    /// The server to fork from, unless this run is to become one.
    origin: Option<(Server, Label)>,
}

impl<'r> WarmRun<'r> {
    fn stage(place: &'r Workplace<'r>, warm: &'r Warm) -> Result<Self, RunnerFailure> {
        let server_name = warm.server.name(place);
        let origin = (!warm.is_start).then(|| find_server(place, &server_name)).transpose()?;
        if let Some(path) =
            in_working_dir(place, &warm.front_end).find(|path| Stamp::of(path).is_some())
        {
            return Err(RunnerFailure::new(format!("it would include {path}")));
        }
        let path = place.path(&warm.front_end.input());
        let changed = || RunnerFailure::new(format!("{path} has changed"));
        let stamp = Stamp::of(&path).ok_or_else(changed)?;
        let input = fs::read(&path).map_err(RunnerFailure::new)?;
        let mut divided = warm.front_end.divide(&input, warm.cut).ok_or_else(changed)?;

        let dir = place.path(&format!("{}/warm-{}", place.work, warm.server.digest));
        drop(fs::remove_dir_all(&dir));
        fs::create_dir_all(&dir).map_err(RunnerFailure::new)?;
        let (name, module_id) = warm.front_end.module_id_file();
        let may_read_id = origin.is_some() || warm.front_end.shares_module_id_file();
        let module_id = may_read_id.then(|| (name, module_id.into()));
        let main_file =
            warm.front_end.placeholder().map(|(_, name)| (NAME_FILE.to_owned(), name.into()));
        let files =
            std::mem::take(&mut divided.files).into_iter().chain(module_id).chain(main_file);
        for (name, bytes) in files {
            fs::write(format!("{dir}/{name}"), bytes).map_err(RunnerFailure::new)?;
        }
        Ok(Self { place, warm, server_name, dir, divided, input: (path, stamp), origin })
    }

    /// `env` with the variables that make the front end a server.
    fn environment(&self, env: &Environment) -> Environment {
        let lifetime = self.warm.server.lifetime;
        let peers = self.place.settings().peers.as_ref().filter(|_| lifetime == Lifetime::Peers);
        let lease = peers.map(|peers| peers.lease());
        let placeholder = self.warm.front_end.placeholder().map(|(placeholder, _)| placeholder);
        let pause = Pause {
            name: &self.server_name,
            dir: &self.dir,
            prefix: ALIAS,
            file: &self.divided.pause_file,
            offset: self.divided.pause_offset,
            placeholder: placeholder.as_deref(),
            has_terminal: self.place.settings().has_terminal(),
            idle_seconds: (lifetime != Lifetime::Build).then_some(IDLE_SECONDS),
            lease: lease.as_deref(),
        };
        pause.environment(env)
    }

    /// Makes the run's outputs, messages and report those of a cold run.
    fn conclude(&self, run: &Run<'_>, finished: &mut Finished) -> Result<(), RunnerFailure> {
        let (front_end, Finished { exit, report, inherited, .. }) =
            (&self.warm.front_end, finished);
        if let Some(gap) = &report.gap {
            return Err(RunnerFailure::new(gap));
        }
        // A time would be the server's, or that of a file which only stands for the source.
        if report.read_clock && front_end.tool() == Tool::Preprocess {
            return Err(RunnerFailure::new("it read the clock"));
        }
        let (module_id, _) = front_end.module_id_file();
        if self.origin.is_none()
            && !front_end.shares_module_id_file()
            && report.accesses.iter().any(|(path, _)| path.ends_with(&module_id))
        {
            let cause = "the headers define something that needs the source's own id";
            return Err(RunnerFailure::recurring(cause));
        }
        let is_alias =
            |path: &str| path.rsplit('/').next().is_some_and(|name| name.starts_with(ALIAS));
        report.accesses.retain(|(path, access)| !is_alias(path) || *access == Access::WriteFailed);
        if report.accesses.iter().any(|(path, _)| path.starts_with(NO_FOLDER)) {
            return Err(RunnerFailure::new("it has looked for a header beside the source"));
        }
        // Each fork answers for its own working directory.
        let own: Vec<String> = in_working_dir(self.place, front_end).collect();
        let is_own = |path: &str| own.contains(&path.replace("/./", "/"));
        report.accesses.retain(|(path, access)| *access != Access::Absent || !is_own(path));
        if self.origin.is_none() && !exit.success() {
            return Err(RunnerFailure::new("it could not be paused behind the headers"));
        }
        if !exit.output.is_empty() {
            return Err(RunnerFailure::new(format!("it ended with status {}", exit.code)));
        }
        let Some((_, label)) = &self.origin else { return Ok(()) };
        report.accesses.extend(own.into_iter().map(|path| (path, Access::Absent)));
        *inherited = Some((label.groups.clone(), label.start));
        report.accesses.push((self.input.0.clone(), Access::Read(self.input.1)));
        let printed = fs::read(format!("{}/{PRINTED}", self.dir)).map_err(RunnerFailure::new)?;
        exit.output =
            front_end.restore_messages(&printed, exit.code).map_err(RunnerFailure::new)?;
        exit.is_altered = str::from_utf8(&printed).is_err();
        for (number, (name, output)) in front_end.outputs().zip(&run.command.outputs).enumerate() {
            let Ok(bytes) = fs::read(format!("{}/{name}", self.dir)) else { continue };
            let restored = front_end.restore(&self.divided, number, &bytes);
            let restored = restored.map_err(RunnerFailure::recurring)?;
            self.place.write(&output.path, &restored).map_err(RunnerFailure::new)?;
        }
        drop(fs::remove_dir_all(&self.dir));
        Ok(())
    }

    /// Accepts the result of a run that began at `start`. A new server is labelled with it.
    fn accept(&self, mut result: RunResult, start: i64) -> Result<RunResult, RunnerFailure> {
        if let Some(cause) = result.footprint.why_not_cached() {
            return Err(RunnerFailure::new(cause));
        }
        if let Some((_, label)) = &self.origin {
            result.duration += Duration::from_millis(label.millis);
            return Ok(result);
        }
        for name in self.warm.front_end.deferred_macros() {
            let spells_it = |(path, digest): &(String, Digest)| {
                self.place.scan(name, path, *digest, |text| search::contains(text, name))
                    != Some(false)
            };
            if let Some((path, _)) = result.footprint.files_read().find(spells_it) {
                return Err(RunnerFailure::recurring(format!("{path} may use {name}")));
            }
        }
        let paths = self.divided.headers.iter().map(|header| self.place.path(header));
        let label = Label {
            id: self.warm.server.digest,
            groups: result.footprint.groups.clone(),
            headers: paths.map(|path| (path.clone(), Stamp::of(path))).collect(),
            start,
            millis: result.duration.as_millis() as u64,
            memory: result.peak_memory,
        };
        let server =
            Server::find(&self.server_name).map_err(|_| RunnerFailure::new("it did not pause"))?;
        label.attach(&server).map_err(RunnerFailure::new)?;
        Ok(result)
    }
}

/// The files that a server for any folder must not find in the working directory.
fn in_working_dir(place: &Workplace<'_>, front_end: &FrontEnd) -> impl Iterator<Item = String> {
    let looks_there = front_end.is_movable() && front_end.tool() == Tool::Preprocess;
    FORCED_HEADERS.iter().filter(move |_| looks_there).map(|name| place.path(name))
}

fn find_server(place: &Workplace<'_>, name: &str) -> Result<(Server, Label), RunnerFailure> {
    let server = Server::find(name).map_err(|_| RunnerFailure::new("the warm one has ended"))?;
    let label =
        Label::of(&server).ok_or_else(|| RunnerFailure::new("the warm one is not ready"))?;
    match place.changed_file(&label.groups) {
        Some(path) => {
            Err(RunnerFailure::new(format!("{path} has changed since the warm one read it")))
        }
        None => Ok((server, label)),
    }
}
