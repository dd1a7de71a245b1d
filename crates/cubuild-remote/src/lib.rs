//! cubuild's remote cache: bytes by key in a directory, on an HTTP server or in an S3 bucket.
//!
//! This crate moves bytes, bounds every wait, and keeps credentials out of every message. What the
//! bytes mean is the engine's business. Programs get it through the feature `remote` of `cubuild`,
//! and its own names may change in any release.
//!
//! As cubuild's only HTTP client, it also downloads the archives that projects depend on.
//!
//! ```
//! use cubuild_remote::RemoteCache;
//! use cuda_model::{Cancel, Environment};
//!
//! let (shared, local) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! let env = Environment::default().with("CUBUILD_REMOTE_CACHE", shared.path()).with("CUBUILD_REMOTE_WRITE", "1");
//! let cache = RemoteCache::from_env(&env, local.path())?.expect("the variable is set");
//! // This uploads a trial entry, and reads it back.
//! cache.check(&Cancel::default())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backoff;
mod bucket;
mod client;
mod directory;
mod download;
mod health;
mod http;
mod pieces;
mod remote_cache;
mod s3;
mod server;
mod settings;
mod transport;
mod variables;

pub use download::{Download, DownloadError};
#[cfg(feature = "fuzzing")]
pub use pieces::fuzz;
pub use remote_cache::RemoteCache;
pub use variables::WrongVariable;
