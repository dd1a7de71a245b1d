//! One action while it runs: its processes, its events and what they cost.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use cubuild_os::{Exit, Process};
use cuda_arch::Arch;
use cuda_model::{Action, ActionGraph, BuildError, Environment, Event, Failure, Span};

use crate::files::{Files, lock};
use crate::pool::{Need, Pool};
use crate::roots::Roots;
use crate::split::Measurements;
use crate::state::{Cost, Facts};
use crate::{Cache, Direct};

/// What all actions of a build share.
pub(crate) struct Build<'a> {
    pub(crate) graph: &'a ActionGraph,
    pub(crate) options: &'a Direct,
    pub(crate) files: &'a Files,
    pub(crate) pool: Pool,
    pub(crate) roots: Roots,
    pub(crate) measurements: Measurements,
    started: Instant,
}

pub(crate) struct Job<'a> {
    pub(crate) build: &'a Build<'a>,
    pub(crate) index: usize,
    pub(crate) action: &'a Action,
    /// The command, tools and inputs as they were before it began.
    pub(crate) facts: Facts,
    pub(crate) env: Environment,
    pub(crate) events: &'a (dyn Fn(Event) + Sync),
    /// The time in milliseconds that it is expected to take, and that must follow it.
    pub(crate) estimate: (u64, u64),
    pub(crate) earlier: Cost,
    pub(crate) cost: Mutex<Cost>,
    /// Set once it has failed in a way that makes its other processes pointless.
    pub(crate) abandoned: AtomicBool,
}

/// One process of a job.
pub(crate) struct Step<'a> {
    pub(crate) args: &'a [String],
    pub(crate) env: &'a Environment,
    pub(crate) phase: &'static str,
    pub(crate) arch: Option<Arch>,
    /// The share in percent of the job's time that still lies ahead when this step starts.
    pub(crate) ahead: u64,
    pub(crate) stdout: Option<&'a Path>,
}

/// Why a job has no result.
pub(crate) enum Stop {
    Failed(Failure),
    Error(BuildError),
}

impl From<BuildError> for Stop {
    fn from(error: BuildError) -> Self {
        Self::Error(error)
    }
}

impl<'a> Build<'a> {
    pub(crate) fn new(graph: &'a ActionGraph, options: &'a Direct, files: &'a Files) -> Self {
        let (pool, roots) = (Pool::new(options), Roots::new(&graph.layout));
        Self {
            graph,
            options,
            files,
            pool,
            roots,
            measurements: Measurements::default(),
            started: Instant::now(),
        }
    }
}

impl<'a> Job<'a> {
    pub(crate) fn new(
        build: &'a Build<'a>,
        index: usize,
        facts: Facts,
        events: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let action = &build.graph.actions[index];
        let env = build.options.env.changed(&action.env);
        let (earlier, cost, abandoned) = Default::default();
        Self {
            build,
            index,
            action,
            facts,
            env,
            events,
            estimate: (1000, 0),
            earlier,
            cost,
            abandoned,
        }
    }

    pub(crate) fn cwd(&self) -> &'a str {
        self.build.graph.layout.root()
    }

    /// A path as one of its commands names it.
    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        Path::new(self.cwd()).join(relative)
    }

    pub(crate) fn cache(&self) -> Option<&'a Cache> {
        self.build.options.cache.as_ref()
    }

    pub(crate) fn explain(&self, text: impl Into<String>) {
        (self.events)(Event::Explained { action: self.index, text: text.into() });
    }

    pub(crate) fn failure(&self, code: i32, output: String) -> Failure {
        let command = Process::shell_line(&self.action.args, self.cwd());
        let mut failure = Failure::new(self.action.description.clone(), output, command);
        failure.code = code;
        failure
    }

    /// Runs one process when its turn comes. One that dies for want of memory is tried again alone.
    pub(crate) fn run(&self, step: &Step<'_>) -> Result<Exit, BuildError> {
        let exit = self.run_once(step, false)?;
        if !out_of_memory(&exit) {
            return Ok(exit);
        }
        let notice = format!(
            "{}: {} was killed or ran out of memory; trying it again alone",
            self.action.description, step.phase
        );
        (self.events)(Event::Notice(notice));
        self.run_once(step, true)
    }

    fn run_once(&self, step: &Step<'_>, alone: bool) -> Result<Exit, BuildError> {
        let peak =
            self.earlier.peaks.iter().find(|(phase, _)| phase == step.phase).map(|(_, peak)| *peak);
        let urgency = self.estimate.1 + self.estimate.0 * step.ahead / 100;
        let slot = self
            .build
            .pool
            .acquire(Need { urgency, kind: step.phase, peak, alone })
            .ok_or(BuildError::Cancelled)?;
        if self.abandoned.load(Ordering::Relaxed) {
            return Err(BuildError::Cancelled);
        }
        let stdout = step
            .stdout
            .map(|path| File::create(path).map_err(BuildError::io("write", path)))
            .transpose()?;
        let cancel = &self.build.options.cancel;
        let start = self.build.started.elapsed();
        let mut exit = Process::new(step.args, Path::new(self.cwd()), step.env)
            .stdout(stdout)
            .cancel(cancel)
            .run()
            .unwrap_or_else(|error| Exit {
                code: 127,
                output: format!(
                    "cannot run `{}`: {error}\n",
                    step.args.first().map_or("", String::as_str)
                ),
                peak_memory: 0,
            });
        let duration = self.build.started.elapsed() - start;
        slot.observe(exit.peak_memory);
        drop(slot);
        if cancel.is_cancelled() {
            return Err(BuildError::Cancelled);
        }
        if exit.code > 128 && exit.code < 160 && exit.output.is_empty() {
            exit.output = format!("`{}` died of signal {}\n", step.args[0], exit.code - 128);
        }

        let mut cost = lock(&self.cost);
        cost.millis += duration.as_millis() as u64;
        match cost.peaks.iter_mut().find(|(phase, _)| phase == step.phase) {
            Some((_, peak)) => *peak = exit.peak_memory.max(*peak),
            None => cost.peaks.push((step.phase.to_owned(), exit.peak_memory)),
        }
        let mut span = Span::default();
        (span.action, span.start, span.duration, span.peak_memory) =
            (self.index, start, duration, exit.peak_memory);
        (span.phase, span.arch) = (step.phase.to_owned(), step.arch);
        (self.events)(Event::Span(span));
        Ok(exit)
    }
}

fn out_of_memory(exit: &Exit) -> bool {
    let signs = [
        "Killed signal",
        "due to signal 9",
        "Killed\n",
        "out of memory",
        "Out of memory",
        "Cannot allocate memory",
        "std::bad_alloc'",
    ];
    // An indented line quotes the user's source, which may well speak of memory.
    let says_so = || {
        exit.output
            .split_inclusive('\n')
            .any(|line| !line.starts_with(' ') && signs.iter().any(|sign| line.contains(sign)))
    };
    exit.code == 128 + 9 || (!exit.success() && says_so())
}
