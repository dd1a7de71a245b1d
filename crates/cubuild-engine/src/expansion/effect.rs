//! What an expansion can ask for. Each effect is done by a worker thread.

use std::any::Any;
use std::sync::Arc;

use cuda_model::BuildError;

use crate::cache_key::{CacheKey, Storage};
use crate::command::Command;
use crate::footprint::Footprint;
use crate::output::Move;
use crate::worker::{self, ProcessEnd, Runner, Workplace};

/// One piece of work that touches the machine. Only [`Run`](Self::Run) starts a process.
///
/// Each has a method of [`Context`](super::Context), whose result is the type of its answer.
pub enum Effect {
    /// Runs a command.
    Run(Arc<Command>, Arc<dyn Runner>),
    /// Takes a result from the cache, and writes its outputs.
    Restore(Box<CacheKey>),
    /// Puts a result into the cache, unless its footprint forbids that.
    Store(Box<Storage>),
    /// Reads the text in this file.
    Read(String),
    /// Writes a file.
    Write {
        /// Its path.
        path: String,
        /// Its text.
        text: String,
    },
    /// Joins the footprints of several commands.
    Join(Vec<Arc<Footprint>>),
    /// Renames each output into its place, and takes the digests of the action's outputs.
    Publish(Vec<Move>),
    /// Calls a function that reads or writes files.
    Compute {
        /// What it does, in a few words. A scripted test answers it by this.
        name: String,
        /// The function.
        work: Work,
    },
}

/// The result of an effect.
pub type Answer = Box<dyn Any + Send>;

type Work = Box<dyn FnOnce(&Workplace<'_>) -> Result<Answer, BuildError> + Send>;

/// The number of an effect among those of its expansion.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct EffectId(pub(super) u32);

impl Effect {
    pub(crate) fn compute<T: Send + 'static>(
        name: impl Into<String>,
        work: impl FnOnce(&Workplace<'_>) -> Result<T, BuildError> + Send + 'static,
    ) -> Self {
        Self::Compute { name: name.into(), work: Box::new(|place| Ok(Box::new(work(place)?))) }
    }

    /// Does the effect. If that starts a process, `ended` is called as soon as the process has ended.
    pub(crate) fn perform(
        self,
        place: &Workplace<'_>,
        ended: &dyn Fn(ProcessEnd),
    ) -> Result<Answer, BuildError> {
        match self {
            Self::Run(command, runner) => answer(worker::run(place, &command, &*runner, ended)?),
            Self::Restore(key) => answer(worker::restore(place, &key)),
            Self::Store(storage) => answer(worker::store(place, &storage).is_some()),
            Self::Read(path) => answer(place.read_with_footprint(&path)),
            Self::Write { path, text } => place.write_new(&path, text.as_bytes()).and_then(answer),
            Self::Join(parts) => answer(Arc::new(Footprint::union(parts.iter().map(Arc::as_ref)))),
            Self::Publish(moves) => answer(worker::publish(place, &moves)?),
            Self::Compute { work, .. } => work(place),
        }
    }
}

fn answer(value: impl Any + Send) -> Result<Answer, BuildError> {
    Ok(Box::new(value))
}
