//! An action graph as a `Makefile` for GNU Make 4.3 or newer, and a backend that runs it.
//!
//! ```
//! use cuda_model::{Action, ActionGraph, ActionKind, FilePath, Layout, Platform};
//!
//! let mut graph = ActionGraph::new(Layout::new("/src", "/src/build"), Platform::new("x86_64-unknown-linux-gnu"));
//! let args = vec!["touch".to_owned(), "build/hello".to_owned()];
//! graph.actions.push(Action::new(ActionKind::Generate, "greet".into(), args, FilePath::build("hello")));
//! assert!(backend_make::render(&graph, None, &|_| true)?.main().contains("touch build/hello"));
//! # Ok::<(), cuda_model::BuildError>(())
//! ```

mod render;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use backend_shell::{Generated, Regenerate, ToolOptions};
use cuda_model::{ActionGraph, Backend, BuildError, Cancel, Event, Summary};
pub use render::render;

/// The Make backend.
#[derive(Debug, Clone)]
pub struct Make(ToolOptions);

impl Make {
    /// A backend with these options.
    pub fn new(options: ToolOptions) -> Self {
        Self(options)
    }

    /// Writes the `Makefile` and the files beside it. Those that are unchanged are left alone.
    pub fn generate(&self, graph: &ActionGraph) -> Result<(), BuildError> {
        render(graph, self.0.regeneration(), &|path| Path::new(path).is_file())?.write(graph)?;
        let stamp = Path::new(graph.layout.build_dir()).join(render::GENERATED_STAMP);
        cubuild_os::write_atomically(&stamp, b"").map_err(BuildError::io("write", &stamp))
    }
}

impl Backend for Make {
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
            &["make", "gmake"],
            &["--output-sync=target"],
            ["-k", "V=1", "--trace"],
            (graph, goals),
            &|| self.generate(graph),
            events,
        )
    }
}
