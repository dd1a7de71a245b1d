//! The backend that runs an action graph itself.
//!
//! It observes which files each tool reads, and runs an action again when one of them changes. It
//! splits each nvcc compile into its phases, and keeps the results in a cache. It sees actions,
//! never targets.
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

mod direct;
#[cfg(all(test, target_os = "linux"))]
mod tests;

pub use cubuild_engine::{
    Cache, CacheStats, Evidence, LastInputs, LookAhead, RemoteStats, RemoteStore, Repetition,
    Unavailable, discovered_inputs, variables_read,
};
pub use cuda_fast_path::{
    LazyCompile, LazyError, LazyFile, LazyModule, Shortcut, UnknownShortcut, has_lazy_code,
    stop_warm_front_ends,
};
pub use direct::Direct;
/// A source of job tokens that is shared with Make or Cargo.
#[doc(no_inline)]
pub use jobserver::Client as Jobserver;
