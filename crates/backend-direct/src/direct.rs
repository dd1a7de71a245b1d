//! The engine with the fast path as its strategy, and the choices that a user can make about both.

use std::sync::Arc;

use cubuild_engine::{Cache, LookAhead, RemoteStats, Settings};
use cuda_fast_path::{FastPath, Shortcut};
use cuda_model::{ActionGraph, Backend, BuildError, Cancel, Environment, Event, Summary};

/// The direct backend and its options.
#[derive(Debug, Clone)]
pub struct Direct {
    settings: Settings,
    fast_path: FastPath,
    look_ahead: Option<Arc<LookAhead>>,
}

impl Backend for Direct {
    fn build(
        &self,
        graph: &ActionGraph,
        goals: &[String],
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError> {
        let look_ahead = self.look_ahead.as_deref();
        cubuild_engine::build(graph, goals, &self.settings, &self.fast_path, look_ahead, events)
    }

    fn cancellation(&self) -> Cancel {
        self.settings.cancel.clone()
    }
}

impl Direct {
    /// A backend whose tools run in `env`, on every core and without a cache.
    pub fn new(env: Environment) -> Self {
        Self { settings: Settings::new(env), fast_path: FastPath::default(), look_ahead: None }
    }

    /// What the builds of this backend and of its clones have taken from the remote cache and given
    /// to it. There is no answer if it has no remote cache.
    pub fn remote_stats(&self) -> Option<RemoteStats> {
        self.settings.cache.as_ref()?.remote_stats()
    }

    /// What it tells the engine and the fast path. Those are inner crates, whose types may change in
    /// any release.
    pub fn into_parts(self) -> (Settings, FastPath) {
        (self.settings, self.fast_path)
    }

    /// Runs this many processes at most.
    #[must_use]
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.settings.jobs = Some(jobs.max(1));
        self
    }

    /// Takes a token from `client` for each process but the first.
    #[must_use]
    pub fn jobserver(mut self, client: jobserver::Client) -> Self {
        self.settings.jobserver = Some(client);
        self
    }

    /// Plans for this many bytes of memory, instead of what the machine or its control group has free.
    #[must_use]
    pub fn memory(mut self, bytes: u64) -> Self {
        self.settings.memory = Some(bytes);
        self
    }

    /// Stops when `cancel` says so.
    #[must_use]
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.settings.cancel = cancel;
        self
    }

    /// Reads and fills this cache.
    #[must_use]
    pub fn cache(mut self, cache: Cache) -> Self {
        self.settings.cache = Some(cache);
        self
    }

    /// After a failure, still does all that does not depend on it.
    #[must_use]
    pub fn keep_going(mut self, on: bool) -> Self {
        self.settings.keep_going = on;
        self
    }

    /// Whether nvcc's compiles are split into phases. Without that they run whole, and are not cached.
    #[must_use]
    pub fn split(mut self, on: bool) -> Self {
        self.fast_path.no_split = !on;
        self
    }

    /// Does every CUDA compile with plain nvcc too, and fails if the device code differs.
    #[must_use]
    pub fn verify(mut self, on: bool) -> Self {
        self.fast_path.verify = on;
        // A compile is stored only once it has passed, and its phases must not be shared before that.
        self.settings.delays_uploads = on;
        self
    }

    /// Whether the files that tools read are observed. Without that, a compile depends on its
    /// dependency file alone, as under Ninja, and nothing enters the cache.
    #[must_use]
    pub fn observe(mut self, on: bool) -> Self {
        self.settings.observe = on;
        self
    }

    /// Whether warm front ends outlive the build, until they have been idle for 15 minutes or memory
    /// runs short. [`stop_warm_front_ends`](crate::stop_warm_front_ends) ends them sooner.
    #[must_use]
    pub fn keep_warm(mut self, on: bool) -> Self {
        self.fast_path.keep_warm = on;
        self
    }

    /// Whether the commands of another build system get flags that keep their directories out of `__FILE__`
    /// and of the host's debug information. A plan has an option of its own for that.
    #[must_use]
    pub fn hide_paths(mut self, on: bool) -> Self {
        self.fast_path.hide_paths = on;
        self
    }

    /// Makes objects without kernels. When a program first uses one, it has the `cubuild` program with this
    /// path compile it, or else the one on `PATH`.
    #[must_use]
    pub fn lazy(mut self, program: impl Into<String>) -> Self {
        self.fast_path.lazy = Some(program.into());
        self
    }

    /// Switches one shortcut off.
    #[must_use]
    pub fn without(mut self, shortcut: Shortcut) -> Self {
        self.fast_path.without.push(shortcut);
        self
    }

    /// Whether each shortcut is taken even where it costs time, so that small projects can test it.
    #[must_use]
    pub fn eager(mut self, on: bool) -> Self {
        self.fast_path.eager = on;
        self
    }

    /// Whether each CUDA source that is parsed gives an [`Event::Parsed`](cuda_model::Event::Parsed).
    #[must_use]
    pub fn weigh_includes(mut self, on: bool) -> Self {
        self.fast_path.weigh_includes = on;
        self
    }

    /// Has the next build start from what `look_ahead` has seen.
    #[must_use]
    pub fn look_ahead(mut self, look_ahead: LookAhead) -> Self {
        self.look_ahead = Some(Arc::new(look_ahead));
        self
    }
}
