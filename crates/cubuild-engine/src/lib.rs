//! Runs the commands of a build: it observes what each reads, schedules them, and caches their results.
//!
//! The engine knows no compiler. A [`Strategy`] turns each stale action into commands, and asks for
//! them through a [`Context`]. [`Plain`] runs each action just as it is planned.
//!
//! It is an inner part of cubuild, whose interface may change in any release.
//!
//! ```
//! use cubuild_engine::{Plain, Settings, build};
//! use cuda_model::{Action, ActionGraph, ActionKind, FilePath, Layout, Platform};
//!
//! let dir = tempfile::tempdir()?;
//! let root = dir.path().to_str().unwrap();
//! let layout = Layout::new(root, &format!("{root}/build"));
//! let mut graph = ActionGraph::new(layout, Platform::new("x86_64-unknown-linux-gnu"));
//! let args = ["touch", "build/hello"].map(String::from).to_vec();
//! graph.actions.push(Action::new(ActionKind::Generate, "greet".into(), args, FilePath::build("hello")));
//!
//! let settings = Settings::new(std::env::vars_os().collect());
//! assert_eq!(build(&graph, &[], &settings, &Plain, None, &mut |_| {})?.ran, 1);
//! assert_eq!(build(&graph, &[], &settings, &Plain, None, &mut |_| {})?.ran, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agenda;
mod board;
mod build;
mod cache;
mod cache_key;
mod command;
mod depfile;
mod evidence;
mod executor;
mod expansion;
mod files;
mod footprint;
mod freshness;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod judge;
mod key;
mod last_inputs;
mod look_ahead;
mod mutex;
mod output;
mod peers;
mod pool;
mod root_set;
mod roots;
mod run_result;
mod settings;
mod state;
mod strategy;
mod worker;

pub use board::{Board, Hold, HoldId, SharedTable};
pub use build::{ActionReport, build, private_dir_beside, run_once};
pub use cache::{
    Cache, CacheStats, RemoteStats, RemoteStore, Repetition, Unavailable, seal, unseal,
};
pub use cache_key::{CacheKey, Miss, Reach, Storage};
pub use command::{Command, HeaderList, Hints, Input, Kind, Variables, declared_inputs};
pub use evidence::Evidence;
pub use expansion::{
    Answer, Built, Context, Effect, EffectId, Expansion, ExpansionFuture, Memo, Placement,
    Progress, Request, all, aside_path, both, planned_command, run_planned, until,
};
pub use files::Made;
pub use footprint::{Footprint, Group};
pub use key::RULES;
pub use last_inputs::{LastInputs, discovered_inputs, variables_read};
pub use look_ahead::LookAhead;
pub use output::{ListedHeader, Move, Output, OutputFormat, ReadSeek, Summary};
pub use peers::{Peers, temporary_dir};
pub use root_set::{Root, RootSet};
pub use roots::{Roots, is_in_python_package, is_within};
pub use run_result::{RunResult, RunnerFailure};
pub use settings::{Messages, Settings};
pub use strategy::{Plain, Strategy};
pub use worker::{Finished, Local, Run, Runner, ToolKnowledge, Workplace};
