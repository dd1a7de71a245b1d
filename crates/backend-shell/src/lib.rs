//! What the Ninja and Make backends share: an action as a shell command, and running a build tool.
//!
//! It is an inner part of cubuild. Only what those two crates re-export stays as it is.
//!
//! ```
//! use backend_shell::Shell;
//! use cuda_model::{Action, ActionGraph, ActionKind, FilePath, Layout, Platform};
//!
//! let graph = ActionGraph::new(Layout::new("/src", "/src/build"), Platform::new("x86_64-unknown-linux-gnu"));
//! let action = Action::new(ActionKind::Generate, String::new(), vec!["echo".into(), "$HOME".into()], FilePath::build("x"));
//! assert_eq!(Shell::new(&graph, "Ninja").command(&action)?, "echo '$HOME'");
//! # Ok::<(), cuda_model::BuildError>(())
//! ```

mod generated;
mod paths;
mod shell;
mod tool;

pub use generated::{Generated, Regenerate, TOOLS_FILE};
pub use paths::Paths;
pub use shell::Shell;
pub use tool::ToolOptions;
