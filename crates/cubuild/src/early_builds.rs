//! The small builds that come before a plan: checks, commands with `folder`, and runs of CMake.
//!
//! The direct backend runs them, whichever backend builds the project, so they are repeated only when
//! something that they read has changed. Each has a build directory of its own inside the profile's.

use std::path::{Path, PathBuf};

use backend_direct::{Direct, LastInputs};
use cubuild_os::BuildLock;
use cuda_model::internal::wait_for_lock;
use cuda_model::{ActionGraph, Backend, Cancel, Environment, Event, Layout, Project};

use crate::backend;
use crate::error::Error;
use crate::events::{Listener, LoadEvent};
use crate::watched::Watched;

/// The directory that holds those build directories, relative to that of the profile.
pub(crate) const EARLY_DIR: &str = ".cubuild/early";

/// The limits under which early builds run, and who is told of them.
#[derive(Debug, Clone, Default)]
pub(crate) struct EarlyBuilds {
    pub(crate) jobs: Option<usize>,
    pub(crate) jobserver: Option<jobserver::Client>,
    pub(crate) without_cache: bool,
    pub(crate) cancel: Cancel,
    pub(crate) listener: Listener,
}

impl EarlyBuilds {
    /// Keeps other builds away from the early work in `layout`, also while its results are read.
    ///
    /// The profile's lock cannot serve, since Ninja and Make plan again while their caller holds it.
    pub(crate) fn lock(&self, layout: &Layout) -> Result<BuildLock, Error> {
        Ok(wait_for_lock(BuildLock::acquire, dir(layout), &self.cancel, &mut |event| {
            self.forward(event)
        })?)
    }

    /// The direct backend with the user's limits, which hold for the project's build too.
    pub(crate) fn direct(&self, env: &Environment) -> Result<Direct, Error> {
        let cache = if self.without_cache { None } else { backend::cache(env)? };
        let direct = cache.into_iter().fold(backend::direct(env)?, Direct::cache);
        let direct = self.jobs.into_iter().fold(direct, Direct::jobs);
        Ok(self.jobserver.iter().cloned().fold(direct, Direct::jobserver))
    }

    /// Builds `graph`, calls `started` with each action that runs, and notes what they all have read.
    pub(crate) fn run(
        &self,
        graph: &ActionGraph,
        env: &Environment,
        watched: &mut Watched,
        started: &mut dyn FnMut(usize),
    ) -> Result<(), Error> {
        let direct = self.direct(env)?.cancel(self.cancel.clone());
        let mut on_event = |event| match event {
            Event::Started { action, .. } => started(action),
            other => self.forward(other),
        };
        direct.build(graph, &[], &mut on_event).map_err(crate::advice::advise)?;

        let layout = &graph.layout;
        let is_outside = |path: &String| !Path::new(path).starts_with(layout.build_dir());
        let declared = graph
            .actions
            .iter()
            .flat_map(|action| &action.inputs)
            .map(|path| layout.absolute(path));
        let LastInputs { read, absent, .. } = LastInputs::of(graph);
        watched
            .files
            .extend(declared.chain(read).chain(graph.tools.iter().cloned()).filter(is_outside));
        watched.absent.extend(absent.into_iter().filter(is_outside));
        Ok(())
    }

    fn forward(&self, event: Event) {
        match event {
            Event::Finished { output, .. } if !output.is_empty() => {
                self.listener.tell(LoadEvent::Output(output))
            }
            Event::Notice(text) => self.listener.tell(LoadEvent::Notice(text)),
            _ => {}
        }
    }
}

fn dir(layout: &Layout) -> PathBuf {
    Path::new(layout.build_dir()).join(EARLY_DIR)
}

/// The layout of the early build `name`, within the build directory of `layout`.
pub(crate) fn layout_of(name: &str, layout: &Layout) -> Layout {
    Layout::new(layout.root(), &cubuild_os::path_text(dir(layout).join(name)))
}

/// The layout of the early build `name`. The paths into the build directory in `project` move there.
pub(crate) fn move_into(name: &str, layout: &Layout, project: &mut Project) -> Layout {
    let inner = layout_of(name, layout);
    let (from, to) = (format!("{}/", layout.build_dir()), format!("{}/", inner.build_dir()));
    let moved = |text: &mut String| *text = text.replace(&from, &to);
    project.commands.iter_mut().flat_map(|command| &mut command.args).for_each(moved);
    for usage in project.all_usage_mut() {
        let flags = &mut usage.flags;
        let lists = [
            &mut flags.cuda,
            &mut flags.host,
            &mut flags.cxx,
            &mut flags.c,
            &mut flags.link,
            &mut usage.defines,
            &mut usage.libs,
        ];
        lists.into_iter().flatten().for_each(moved);
    }
    inner
}
