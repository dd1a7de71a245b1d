//! An action graph as a `build.ninja` for Ninja 1.10 or newer, and a backend that runs it.
//!
//! ```
//! use cuda_model::{Action, ActionGraph, ActionKind, FilePath, Layout, Platform};
//!
//! let mut graph = ActionGraph::new(Layout::new("/src", "/src/build"), Platform::new("x86_64-unknown-linux-gnu"));
//! let args = vec!["touch".to_owned(), "build/hello".to_owned()];
//! graph.actions.push(Action::new(ActionKind::Generate, "greet".into(), args, FilePath::build("hello")));
//! assert!(backend_ninja::render(&graph, None, &|_| true)?.main().contains("touch build/hello"));
//! # Ok::<(), cuda_model::BuildError>(())
//! ```

mod render;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use backend_shell::{Generated, Regenerate, ToolOptions};
use cuda_model::{ActionGraph, Backend, BuildError, Cancel, Event, Summary};
pub use render::render;

/// The Ninja backend.
#[derive(Debug, Clone)]
pub struct Ninja(ToolOptions);

impl Ninja {
    /// A backend with these options.
    pub fn new(options: ToolOptions) -> Self {
        Self(options)
    }

    /// Writes `build.ninja` and the files beside it. Those that are unchanged are left alone.
    pub fn generate(&self, graph: &ActionGraph) -> Result<(), BuildError> {
        render(graph, self.0.regeneration(), &|path| Path::new(path).is_file())?.write(graph)
    }
}

impl Backend for Ninja {
    fn cancellation(&self) -> Cancel {
        self.0.cancellation()
    }

    fn build(
        &self,
        graph: &ActionGraph,
        goals: &[String],
        events: &mut dyn FnMut(Event),
    ) -> Result<Summary, BuildError> {
        self.0.run(
            &["ninja", "ninja-build"],
            &[],
            ["-k0", "-v", "-dexplain"],
            (graph, goals),
            &|| self.generate(graph),
            events,
        )
    }
}
