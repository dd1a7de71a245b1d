//! Turns a git revision or an archive into a local directory, which is checked before each use.
//!
//! Trees are kept in a store that all of a user's projects share, named by their commit or hash.
//! A project's `cubuild.lock` says which commit each branch or tag meant when it was fetched.
//!
//! It is an inner part of cubuild, and no interface for other programs.
//!
//! ```no_run
//! use cubuild_fetch::{Fetcher, Options, Source, Submodules};
//!
//! let env = std::env::vars_os().collect();
//! let mut fetcher = Fetcher::new(env, Some("cache".into()), "cubuild.lock".into(), Options::default());
//! let submodules = Submodules::All;
//! let source = Source::Git { url: "../geometry".into(), rev: "main".into(), submodules };
//! let tree = fetcher.tree("geometry", &source, &mut |_progress| {})?;
//! fetcher.save(None)?;
//! println!("the sources are in {}", tree.display());
//! # Ok::<(), cubuild_fetch::Error>(())
//! ```

mod address;
#[cfg(feature = "archives")]
mod archive;
mod error;
mod fetcher;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod git;
mod inventory;
mod job;
mod lock_file;
mod pin;
mod request;
mod selection;
mod store;

pub use error::Error;
pub use fetcher::Fetcher;
pub use request::{Options, Progress, Source, Update};
pub use selection::Submodules;
