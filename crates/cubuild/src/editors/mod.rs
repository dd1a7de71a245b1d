//! The files with which an editor builds, navigates and debugs a project. It needs the feature `editors`.
//!
//! They all have the `cubuild` program do the building. A file of the user's own is never replaced.
//!
//! ```no_run
//! let plan = cubuild::build("cubuild.toml")?;
//! for file in cubuild::editors::vs_code(&plan, &["build".into()])? {
//!     println!("{}: {}", file.path.display(), if file.written { "written" } else { "kept" });
//! }
//! # Ok::<(), cubuild::Error>(())
//! ```

mod msbuild;
mod settings;

pub use self::msbuild::solution;
pub use self::settings::{Generated, visual_studio, vs_code};
