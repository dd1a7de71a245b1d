//! Reading the state and looking at its files on another core, while the project is being planned.
//!
//! What is seen then counts as seen at the start of the build. It is thrown away if cubuild has
//! written in the build directory meanwhile, whether in this process or in another.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use cubuild_os::{OWNER_DIR, STATE_DIR, Stamp};
use cuda_model::{Environment, Layout};

use crate::cache::Cache;
use crate::files::Files;
use crate::freshness::World;
use crate::mutex::lock;
use crate::state::State;

/// A look at one build directory that is under way.
#[derive(Debug)]
pub struct LookAhead {
    layout: Layout,
    /// The stamps of the folders in which every build and every new plan leaves a trace.
    traces: [Option<Stamp>; 2],
    stop: Arc<AtomicBool>,
    thread: Mutex<Option<JoinHandle<(State, Files)>>>,
}

impl LookAhead {
    /// Begins to look, for a build that will have this environment and this cache.
    pub fn start(layout: Layout, env: Environment, cache: Option<Cache>) -> Self {
        let (traces, stop) = (traces(&layout), Arc::new(AtomicBool::new(false)));
        // Ninja or Make may be writing here at this moment, and would leave no new trace.
        let owners = std::fs::read_dir(Path::new(layout.build_dir()).join(OWNER_DIR));
        let is_ours =
            traces[0].is_some() && !owners.is_ok_and(|mut owners| owners.next().is_some());
        let (its_layout, its_stop) = (layout.clone(), stop.clone());
        let look = move || look(&its_layout, &env, cache, &its_stop);
        let thread = if is_ours { std::thread::Builder::new().spawn(look).ok() } else { None };
        Self { layout, traces, stop, thread: Mutex::new(thread) }
    }

    /// What has been seen so far, if it is of use to a build in `layout` that holds the lock.
    pub(crate) fn finish(&self, layout: &Layout) -> Option<(State, Files)> {
        self.stop.store(true, Ordering::Relaxed);
        let seen = lock(&self.thread).take()?.join().ok()?;
        (self.layout == *layout && self.traces == traces(layout)).then_some(seen)
    }
}

impl Drop for LookAhead {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
    }
}

fn traces(layout: &Layout) -> [Option<Stamp>; 2] {
    [STATE_DIR, OWNER_DIR].map(|dir| Stamp::of(Path::new(layout.build_dir()).join(dir)))
}

fn look(
    layout: &Layout,
    env: &Environment,
    cache: Option<Cache>,
    stop: &AtomicBool,
) -> (State, Files) {
    let (state, digests) = State::load(layout.build_dir());
    let files = Files::new(layout.build_dir(), cache, digests);
    let world = World { files: &files, env, cwd: layout.root() };
    for id in state.group_ids().take_while(|_| !stop.load(Ordering::Relaxed)) {
        state.difference_in(id, world);
    }
    (state, files)
}
