//! The part of a run that is particular to a fork server or to a fork: its files go by aliases.

use std::fs;
use std::time::Duration;

use cubuild_observe::{Access, NAME_FILE, PRINTED, Pause, Report, Server, Watch};
use cubuild_os::{Exit, Stamp};
use cuda_model::Environment;
use nvcc_phases::{ALIAS, Divided, Tool};

use super::servers::{self, Label};
use super::workplace::Workplace;
use super::writes::name;
use crate::group::LaunchGroup;
use crate::step::{Lifetime, Outcome, Role, Step, Surprise, Warm};

/// A kept server ends when it has not been used for this long.
const IDLE_SECONDS: u32 = 15 * 60;

/// A run whose input has been put into a directory of its own, divided at the server's cut.
pub(super) struct WarmRun<'r> {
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
    pub(super) fn stage(
        place: &'r Workplace<'r>,
        step: &Step<'_>,
        warm: &'r Warm,
    ) -> Result<Self, Surprise> {
        let server_name = servers::name(place.machine, warm.server);
        let origin = match step.role {
            Role::WarmUp(_) => None,
            _ => Some(find_server(place, &server_name)?),
        };
        let path = place.path(&warm.front_end.input());
        let changed = || Surprise::new(format!("{path} has changed"));
        let stamp = Stamp::of(&path).ok_or_else(changed)?;
        let input = fs::read(&path).map_err(Surprise::new)?;
        let mut divided = warm.front_end.divide(&input, warm.cut).ok_or_else(changed)?;

        let dir = place.path(&format!("{}/warm-{}", place.work, warm.server.digest));
        drop(fs::remove_dir_all(&dir));
        fs::create_dir_all(&dir).map_err(Surprise::new)?;
        let (name, module_id) = warm.front_end.module_id_file();
        let may_read_id = origin.is_some() || warm.front_end.shares_module_id_file();
        let module_id = may_read_id.then(|| (name, module_id.into()));
        let main_file =
            warm.front_end.placeholder().map(|(_, name)| (NAME_FILE.to_owned(), name.into()));
        let files =
            std::mem::take(&mut divided.files).into_iter().chain(module_id).chain(main_file);
        for (name, bytes) in files {
            fs::write(format!("{dir}/{name}"), bytes).map_err(Surprise::new)?;
        }
        Ok(Self { place, warm, server_name, dir, divided, input: (path, stamp), origin })
    }

    /// The label of the server that this run is forked from.
    pub(super) fn inherited(&self) -> Option<&Label> {
        self.origin.as_ref().map(|(_, label)| label)
    }

    /// `env` with the variables that make the front end a server.
    pub(super) fn environment(&self, env: &Environment) -> Environment {
        let lifetime = self.warm.server.lifetime;
        let group = self.place.machine.options.group().filter(|_| lifetime == Lifetime::Group);
        let lease = group.map(LaunchGroup::lease);
        let placeholder = self.warm.front_end.placeholder().map(|(placeholder, _)| placeholder);
        let pause = Pause {
            name: &self.server_name,
            dir: &self.dir,
            prefix: ALIAS,
            file: &self.divided.pause_file,
            offset: self.divided.pause_offset,
            placeholder: placeholder.as_deref(),
            has_terminal: self.place.machine.options.has_terminal(),
            idle_seconds: (lifetime != Lifetime::Build).then_some(IDLE_SECONDS),
            lease: lease.as_deref(),
        };
        pause.environment(env)
    }

    /// Runs a fork to its end. There is no answer if this run is no fork.
    pub(super) fn fork(&self, watch: &Watch) -> Option<std::io::Result<Exit>> {
        let (server, _) = self.origin.as_ref()?;
        Some(server.fork(&self.dir, self.place.cwd(), watch, &self.place.machine.options.cancel))
    }

    /// Makes the run's outputs, messages and report those of a cold run.
    pub(super) fn conclude(
        &self,
        step: &Step<'_>,
        exit: &mut Exit,
        report: &mut Report,
    ) -> Result<(), Surprise> {
        let front_end = &self.warm.front_end;
        if let Some(gap) = &report.gap {
            return Err(Surprise::new(gap));
        }
        // A time would be the server's, or that of a file which only stands for the source.
        if report.read_clock && front_end.tool() == Tool::Preprocess {
            return Err(Surprise::new("it read the clock"));
        }
        let (module_id, _) = front_end.module_id_file();
        if self.origin.is_none()
            && !front_end.shares_module_id_file()
            && report.accesses.iter().any(|(path, _)| path.ends_with(&module_id))
        {
            let cause = "the headers define something that needs the source's own id";
            return Err(Surprise { would_recur: true, ..Surprise::new(cause) });
        }
        let is_alias = |path: &str| name(path).starts_with(ALIAS);
        report.accesses.retain(|(path, access)| !is_alias(path) || *access == Access::WriteFailed);
        if self.origin.is_none() && !exit.success() {
            return Err(Surprise::new("it could not be paused behind the headers"));
        }
        if !exit.output.is_empty() {
            return Err(Surprise::new(format!("it ended with status {}", exit.code)));
        }
        if self.origin.is_none() {
            return Ok(());
        }
        report.accesses.push((self.input.0.clone(), Access::Read(self.input.1)));
        let printed = fs::read(format!("{}/{PRINTED}", self.dir)).map_err(Surprise::new)?;
        exit.output = front_end.restore_messages(&printed, exit.code).map_err(Surprise::new)?;
        exit.is_altered = str::from_utf8(&printed).is_err();
        for (number, (name, output)) in front_end.outputs().zip(&step.outputs).enumerate() {
            let Ok(bytes) = fs::read(format!("{}/{name}", self.dir)) else { continue };
            let restored = front_end.restore(&self.divided, number, &bytes);
            let restored =
                restored.map_err(|why| Surprise { would_recur: true, ..Surprise::new(why) })?;
            self.place.write(&output.path, &restored).map_err(Surprise::new)?;
        }
        drop(fs::remove_dir_all(&self.dir));
        Ok(())
    }

    /// Accepts the outcome of a run that began at `start`. A new server is labelled with it.
    pub(super) fn accept(&self, mut outcome: Outcome, start: i64) -> Result<Outcome, Surprise> {
        if let Some(cause) = outcome.footprint.why_not_cached() {
            return Err(Surprise::new(cause));
        }
        if let Some(label) = self.inherited() {
            outcome.duration += Duration::from_millis(label.millis);
            return Ok(outcome);
        }
        let paths = self.divided.headers.iter().map(|header| self.place.path(header));
        let label = Label {
            id: self.warm.server.digest,
            groups: outcome.footprint.groups.clone(),
            headers: paths.map(|path| (path.clone(), Stamp::of(path))).collect(),
            start,
            millis: outcome.duration.as_millis() as u64,
            memory: outcome.peak_memory,
        };
        let server =
            Server::find(&self.server_name).map_err(|_| Surprise::new("it did not pause"))?;
        label.attach(&server).map_err(Surprise::new)?;
        Ok(outcome)
    }
}

fn find_server(place: &Workplace<'_>, name: &str) -> Result<(Server, Label), Surprise> {
    let server = Server::find(name).map_err(|_| Surprise::new("the warm one has ended"))?;
    let label = Label::of(&server).ok_or_else(|| Surprise::new("the warm one is not ready"))?;
    match label.changed_file(place.machine) {
        Some(path) => Err(Surprise::new(format!("{path} has changed since the warm one read it"))),
        None => Ok((server, label)),
    }
}
