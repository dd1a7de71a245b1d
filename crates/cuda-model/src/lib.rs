//! The model of a CUDA project, and [`plan`], which turns it into one graph of actions.
//!
//! The crate is pure: it touches no file, process, environment or clock, and equal input gives an
//! equal graph. A [`Toolchain`] is plain data, so any platform can be planned on any other.
//!
//! ```
//! use cuda_arch::{Arch, Support, Version};
//! use cuda_model::{Layout, PlanOptions, Platform, Project, Target, Toolchain, plan};
//!
//! let support = Support::new(Version::new(13, 0, 88), [75, 80, 90].map(Arch::new), Arch::new(75));
//! let toolchain = Toolchain::classic(Platform::new("x86_64-unknown-linux-gnu"), "/usr/local/cuda", support);
//! let project = Project::new("demo")
//!     .architectures("80;90".parse()?)
//!     .target(Target::executable("demo").sources(["main.cu"]));
//!
//! let graph = plan(&project, &toolchain, &PlanOptions::new(Layout::new("/src", "/src/build/release")))?;
//! assert_eq!(graph.actions.len(), 2);
//! assert_eq!(graph.actions[0].args[0], "/usr/local/cuda/bin/nvcc");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The samples of the tests name this crate as the other crates that include them do.
#[cfg(test)]
extern crate self as cuda_model;

mod action;
mod backend;
mod budget;
mod check;
mod command;
mod consumer;
mod declare;
mod environment;
mod error;
mod event;
mod goals;
mod graph;
mod instances;
mod link_flags;
mod lists;
mod names;
mod path;
mod plan;
mod platform;
mod product;
mod project;
mod settings;
mod target;
mod template;
mod testing;
mod toolchain;

/// What cubuild's other crates need to load a manifest, find its libraries, answer its checks and run its plan.
///
/// It may change in any release.
pub mod internal {
    pub use cuda_arch::Arch;

    pub use crate::backend::{shell_line, wait_for_lock};
    pub use crate::consumer::Consumer;
    pub use crate::declare::{Form, SettingKey};
    pub use crate::error::{near_miss, nearest};
    pub use crate::link_flags::{LinkerState, self_contained_words};
    pub use crate::lists::unique;
    pub use crate::names::{dependency_of, local_name, name_fault, qualified};
    pub use crate::plan::{
        KEEP_MARKER, Lookups, PlannedChecks, check_target, dependency_problems, needed_names,
        options_files, package_consumers, plan_checks, prefix_maps, project_of_checks,
    };
    pub use crate::product::identifier;
    pub use crate::settings::{SETTING_KEYS, USAGE_KEYS};
    pub use crate::toolchain::{ConsumerLibrary, Emulator};
}

pub use action::{Action, ActionKind, CompileHints, Dependencies};
pub use backend::{Backend, BuildError, Cancel, Failure, Summary};
pub use budget::Budget;
pub use check::{Check, Question};
pub use command::Command;
pub use environment::Environment;
pub use error::{PlanError, Problem};
pub use event::{Event, Outcome, Reason, Span};
pub use graph::{ActionGraph, Goal, NoticeKind};
pub use instances::{Instance, Matrix};
pub use path::{FilePath, Layout};
pub use plan::{PlanOptions, plan};
pub use platform::Platform;
pub use product::{DeviceFile, Product, SourceReport};
pub use project::{Profile, Project};
pub use settings::{Language, Runtime, Settings, Usage};
pub use target::{FileSettings, Target, TargetKind};
pub use template::{Template, TemplateError};
pub use testing::{Test, TestSettings};
pub use toolchain::{
    CudaCompiler, HostCompiler, Library, LibraryFile, LinkItem, Toolchain, Toolkit,
};
