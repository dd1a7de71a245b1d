//! Noticing when a build is out of date. It needs the feature `watch`.
//!
//! The build lists what it has read in a file, so it may run in another process, as it does under
//! `cubuild watch`.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use cubuild::watch::Watcher;
//! use cubuild::{Config, Manifest};
//!
//! let (config, root) = (Config::new(std::env::vars_os().collect()), std::fs::canonicalize(".")?);
//! let load = || config.load(&Manifest::read(&root)?);
//! let mut watcher = Watcher::of_project(&config, &root, load)?;
//! loop {
//!     watcher.begin_run();
//!     if let Ok(plan) = load().and_then(cubuild::Loaded::plan) {
//!         let built = plan.build(&config.direct()?, &[], &mut |_| {});
//!         plan.list_for_watcher(watcher.list(), &[], true);
//!         println!("{built:?}");
//!     }
//!     watcher.end_run();
//!     while watcher.next_change(Duration::from_millis(20)).is_none() {}
//!     watcher.settle();
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod inputs;
mod watched_dirs;
mod watcher;

pub use self::watcher::Watcher;
