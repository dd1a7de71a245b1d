//! Mistakes in a Cargo build script.

use std::path::PathBuf;

/// Why a [build script](crate::cargo) cannot do what it asks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum CargoError {
    /// Cargo has not started this program.
    #[error(
        "{variable} is not set; `cubuild::cargo` is for build scripts, and `cubuild::Config` for other programs"
    )]
    NoBuildScript { variable: &'static str },
    /// Two builds of one script have the same name or manifest.
    #[error("this script has compiled a build of that name or manifest already; give each its own")]
    DuplicateBuild,
    /// The build has neither a library nor device code.
    #[error("there is nothing for Cargo to link or embed; add sources, or a library target")]
    NothingToLink,
    /// A pattern of sources matches no file.
    #[error("no file matches `{pattern}` in {root}")]
    NoMatch { pattern: String, root: String },
    /// `for_target` names a target that does not exist.
    #[error("there is no target `{name}` to change; {fix}")]
    UnknownTarget { name: String, fix: String },
    /// `CUBUILD_LAUNCHER` cannot be split into words.
    #[error("a quote in CUBUILD_LAUNCHER, `{value}`, is not closed")]
    LauncherQuote { value: String },
    /// A line for Cargo would have a line break.
    #[error("Cargo cannot be told `{}`, which has a line break; remove it", line.escape_debug())]
    LineBreak { line: String },
    /// `-l` or `-L` stands alone.
    #[error("the link flag `{flag}` has no value; add it")]
    FlagWithoutValue { flag: String },
    /// A link flag acts on the libraries after it, and rustc would move it.
    #[error(
        "rustc cannot keep the link flag `{flag}` before its libraries; remove it, and print `cargo::rustc-link-arg` lines for the flag and then for those libraries"
    )]
    PositionalFlag { flag: String },
    /// Two shared libraries have the same file name.
    #[error("`{first}` and `{second}` have one name, so a program could load only one; rename one")]
    LibraryClash { first: PathBuf, second: PathBuf },
}
