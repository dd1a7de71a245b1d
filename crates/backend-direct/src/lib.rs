//! The backend that runs an action graph itself.
//!
//! It decides freshness by contents, splits each nvcc compile into its phases under one scheduler,
//! and keeps the results in a cache. It sees actions, never targets.
//!
//! ```
//! use backend_direct::Direct;
//! use cuda_model::{Action, ActionGraph, ActionKind, Backend, FilePath, Layout, Platform};
//!
//! let dir = tempfile::tempdir()?;
//! let root = dir.path().to_str().unwrap();
//! let mut graph = ActionGraph::new(Layout::new(root, &format!("{root}/build")), Platform::new("x86_64-unknown-linux-gnu"));
//! let args = ["touch", "build/hello"].map(String::from).to_vec();
//! graph.actions.push(Action::new(ActionKind::Generate, "greet".into(), args, FilePath::build("hello")));
//!
//! let backend = Direct::new(std::env::vars_os().collect()).jobs(2);
//! assert_eq!(backend.build(&graph, &[], &mut |_| {})?.ran, 1);
//! assert_eq!(backend.build(&graph, &[], &mut |_| {})?.ran, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cache;
mod depfile;
mod files;
mod footprint;
mod freshness;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod includes;
mod job;
mod launch;
mod perform;
mod pool;
mod roots;
mod schedule;
mod split;
mod state;
mod whole_file;

use cuda_model::{ActionGraph, Backend, BuildError, Cancel, Environment, Event, Summary};

pub use cache::{Cache, CacheStats};
/// A source of job tokens that is shared with Make or Cargo.
#[doc(no_inline)]
pub use jobserver::Client as Jobserver;
#[doc(hidden)]
pub use launch::Launch;

/// The direct backend and its options.
#[derive(Debug, Clone)]
pub struct Direct {
    env: Environment,
    jobs: Option<usize>,
    jobserver: Option<jobserver::Client>,
    memory: Option<u64>,
    cancel: Cancel,
    cache: Option<Cache>,
    keep_going: bool,
    split: bool,
    verify: bool,
}

impl Direct {
    /// A backend whose tools run in `env`, on every core and without a cache.
    pub fn new(env: Environment) -> Self {
        let (jobs, jobserver, memory, cancel, cache) = Default::default();
        Self {
            env,
            jobs,
            jobserver,
            memory,
            cancel,
            cache,
            keep_going: false,
            split: true,
            verify: false,
        }
    }

    /// Runs this many processes at most.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.jobs = Some(jobs.max(1));
        self
    }

    /// Takes a token from `client` for each process but the first.
    #[must_use]
    pub fn jobserver(mut self, client: jobserver::Client) -> Self {
        self.jobserver = Some(client);
        self
    }

    /// Plans for this many bytes of memory, instead of what the machine or its control group has free.
    #[must_use]
    pub fn memory(mut self, bytes: u64) -> Self {
        self.memory = Some(bytes);
        self
    }

    /// Stops when `cancel` says so.
    #[must_use]
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// Reads and fills this cache.
    #[must_use]
    pub fn cache(mut self, cache: Cache) -> Self {
        self.cache = Some(cache);
        self
    }

    /// After a failure, still does all that does not depend on it.
    #[must_use]
    pub fn keep_going(mut self, on: bool) -> Self {
        self.keep_going = on;
        self
    }

    /// Whether nvcc's compiles are split into phases. Without that they run whole, and are not cached.
    #[must_use]
    pub fn split(mut self, on: bool) -> Self {
        self.split = on;
        self
    }

    /// Does every CUDA compile with plain nvcc too, and fails if the device code differs.
    #[must_use]
    pub fn verify(mut self, on: bool) -> Self {
        self.verify = on;
        self
    }
}

/// The absolute paths of the headers and sources that the last build of `graph` read.
///
/// There is no answer if that is not known of some compile, which must then run in every build.
pub fn discovered_inputs(graph: &ActionGraph) -> Option<std::collections::BTreeSet<String>> {
    let (records, _) = state::load(graph.layout.build_dir());
    let own =
        graph.actions.iter().filter_map(|action| records.get(action.outputs.first()?.as_str()));
    let certain = own.clone().all(|record| record.facts.uncertain.is_none());
    certain.then(|| own.flat_map(|record| record.footprint.paths()).collect())
}

impl Backend for Direct {
    fn build(
        &self,
        graph: &ActionGraph,
        goals: &[String],
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError> {
        schedule::build(self, graph, goals, events)
    }
}
