//! The choices that a user of the backend can make.

use std::sync::Arc;

use cuda_model::{Cancel, Environment};
use nvcc_phases::Depfile;

use crate::cache::Cache;
use crate::group::LaunchGroup;
use crate::look_ahead::LookAhead;
use crate::shortcut::{Shortcut, Without};

/// The direct backend and its options.
#[derive(Debug, Clone)]
pub struct Direct {
    pub(crate) env: Environment,
    pub(crate) jobs: Option<usize>,
    pub(crate) jobserver: Option<jobserver::Client>,
    pub(crate) memory: Option<u64>,
    pub(crate) cancel: Cancel,
    pub(crate) cache: Option<Cache>,
    pub(crate) keep_going: bool,
    pub(crate) split: bool,
    pub(crate) verify: bool,
    pub(crate) observe: bool,
    pub(crate) keep_warm: bool,
    pub(crate) eager: bool,
    pub(crate) weigh_includes: bool,
    pub(crate) without: Without,
    pub(crate) look_ahead: Option<Arc<LookAhead>>,
    pub(crate) launching: Option<Launching>,
}

/// What the engine must know of a command that another build system has launched.
#[derive(Debug, Clone)]
pub(crate) struct Launching {
    /// The top of its source tree, unless that lies in its working directory.
    pub(crate) source_root: Option<String>,
    /// For each action, the dependency file that its command asks for.
    pub(crate) depfiles: Vec<Option<Depfile>>,
    /// Whether its messages go to a terminal.
    pub(crate) has_terminal: bool,
    /// The other launches of this user, unless they cannot be reached.
    pub(crate) group: Option<Arc<LaunchGroup>>,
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
            observe: true,
            keep_warm: false,
            eager: false,
            weigh_includes: false,
            without: Without::default(),
            look_ahead: None,
            launching: None,
        }
    }

    pub(crate) fn source_root(&self) -> Option<&str> {
        self.launching.as_ref()?.source_root.as_deref()
    }

    pub(crate) fn has_terminal(&self) -> bool {
        self.launching.as_ref().is_some_and(|own| own.has_terminal)
    }

    pub(crate) fn group(&self) -> Option<&LaunchGroup> {
        self.launching.as_ref()?.group.as_deref()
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

    /// Whether the files that tools read are observed. Without that, a compile depends on its
    /// dependency file alone, as under Ninja, and nothing enters the cache.
    #[doc(hidden)]
    #[must_use]
    pub fn observe(mut self, on: bool) -> Self {
        self.observe = on;
        self
    }

    /// Whether warm front ends outlive the build, until they have been idle for 15 minutes or memory
    /// runs short. [`stop_warm_front_ends`](crate::stop_warm_front_ends) ends them sooner.
    #[must_use]
    pub fn keep_warm(mut self, on: bool) -> Self {
        self.keep_warm = on;
        self
    }

    /// Switches one shortcut off.
    #[must_use]
    pub fn without(mut self, shortcut: Shortcut) -> Self {
        self.without.add(shortcut);
        self
    }

    /// Whether each shortcut is taken even where it costs time, so that small projects can test it.
    #[doc(hidden)]
    #[must_use]
    pub fn eager(mut self, on: bool) -> Self {
        self.eager = on;
        self
    }

    /// Whether each CUDA source that is parsed gives an [`Event::Parsed`](cuda_model::Event::Parsed).
    #[doc(hidden)]
    #[must_use]
    pub fn weigh_includes(mut self, on: bool) -> Self {
        self.weigh_includes = on;
        self
    }

    /// Has the next build start from what `look_ahead` has seen.
    #[doc(hidden)]
    #[must_use]
    pub fn look_ahead(mut self, look_ahead: LookAhead) -> Self {
        self.look_ahead = Some(Arc::new(look_ahead));
        self
    }
}
