//! Mistakes in a path, a name or a variable that cubuild was given.

use std::io;
use std::path::PathBuf;

/// Why a project cannot be loaded, planned or installed as asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum RequestError {
    /// Neither the directory nor one above it has a manifest.
    #[error(
        "there is no cubuild.toml in `{dir}` or above it; run `cubuild new NAME`, or name the project with `-C DIR`"
    )]
    NoManifest { dir: PathBuf },
    /// A file or a directory that was named cannot be read.
    #[error("cannot {doing} `{path}`: {source}")]
    Unreadable { doing: &'static str, path: PathBuf, source: io::Error },
    /// A manifest has another encoding than UTF-8.
    #[error("`{path}` is not UTF-8 text; save it as UTF-8")]
    ManifestEncoding { path: PathBuf },
    /// A manifest is too large.
    #[error(
        "`{path}` is larger than {limit_mib} MiB, which is the limit for a manifest; use globs"
    )]
    ManifestTooLarge { path: PathBuf, limit_mib: u64 },
    /// A manifest includes too many others.
    #[error("a project may have {limit} manifests at most; merge some")]
    TooManyManifests { limit: usize },
    /// The options that dependencies set for each other keep changing.
    #[error(
        "the manifest has been evaluated {rounds} times, and still changes; set the options of its dependencies in the main manifest"
    )]
    UnstableOptions { rounds: usize },
    /// A dependency to override or to update is in no manifest.
    #[error("there is no dependency `{name}`; {fix}")]
    UnknownDependency { name: String, fix: String },
    /// The goal is a target that the manifest disables.
    #[error("the target `{name}` is disabled; see its `enabled`, and set the option with `--set`")]
    DisabledTarget { name: String },
    /// The goal is a dependency's target that the plan leaves out.
    #[error(
        "`{name}` is disabled, or nothing in the project needs it; add it to the `deps` of a target"
    )]
    UnusedTarget { name: String },
    /// A glob has a wrong syntax.
    #[error("`{pattern}` is no pattern: {reason}")]
    Pattern { pattern: String, reason: &'static str },
    /// The braces of a glob expand to too many patterns.
    #[error("`{pattern}` has too many alternatives; write several patterns")]
    TooManyAlternatives { pattern: String },
    /// An environment variable has a value that cannot be used.
    #[error("the variable {name} is wrong: {fix}")]
    Variable { name: &'static str, fix: String },
    /// The variables of the remote cache are wrong.
    #[error("{reason}")]
    RemoteCache { reason: String },
    /// The user's cache is needed, and no variable says where it is.
    #[error("{need}; set HOME or CUBUILD_CACHE_DIR")]
    NoCacheDir { need: &'static str },
    /// A feature of this crate is needed, and is turned off.
    #[error("{consequence}; turn on the feature `{feature}` of the crate cubuild")]
    MissingFeature { feature: &'static str, consequence: String },
    /// The name of a profile or a platform cannot be that of a directory.
    #[error("`{name}` cannot name a build directory; give a plain name such as `release`")]
    BuildDirName { name: String },
    /// The path of the project or of its build directory is not UTF-8.
    #[error("the path `{path}` is not UTF-8; rename it")]
    PathEncoding { path: PathBuf },
    /// A command with `folder` has left its folder empty.
    #[error(
        "the command `{name}` has written no file; give its program `${{out-dir}}` as the folder to fill"
    )]
    EmptyFolder { name: String },
    /// An action would overwrite the file that it reads.
    #[error(
        "writing `{output}` would replace `{input}`, since a symbolic link makes them one file; remove the link, or move the file"
    )]
    OutputIsInput { output: String, input: String },
    /// The kernels of a binary cannot be read.
    #[error("cannot read `{path}`: {reason}")]
    DamagedBinary { path: PathBuf, reason: String },
    /// The check of a budget was given an argument that no action has.
    #[error("`{argument}` is no argument of a budget's check")]
    BudgetArgument { argument: String },
    /// The system does not let this process watch files.
    #[error("files cannot be watched: {reason}")]
    Unwatchable { reason: String },
    /// The plan was not made for installing.
    #[error("a plan to install needs `describe_links` in its options")]
    LinksNotDescribed,
    /// An installed target needs one that is not installed.
    #[error(
        "`{user}` is installed and needs `{library}`, which has `install = false`; install both or neither"
    )]
    NotInstalled { user: String, library: String },
    /// A target that is to be installed is one of those that never are.
    #[error(
        "`{name}` is a test, an object library, a dependency's or has `install = false`; name another target"
    )]
    NotInstallable { name: String },
    /// A folder to install into would lie outside the prefix.
    #[error(
        "`{dir}` is no folder below the prefix; write a relative path without `..`, such as `lib64` or `share/doc`"
    )]
    OutsidePrefix { dir: String },
    /// A lazy build cannot name the program that is to compile its kernels.
    #[error("a lazy build needs the `cubuild` program on PATH; install it, or unset CUBUILD_LAZY")]
    NoProgramForLazyBuild,
    /// A file that is to be installed holds a lazy object.
    #[error(
        "`{path}` has objects of a lazy build, which hold source text and no kernels; build it, and all that it links, without --lazy"
    )]
    LazyObject { path: String },
    /// Two files would be installed at one path.
    #[error("`{first}` and `{second}` would both be installed as `{path}`; rename one")]
    InstallClash { first: String, second: String, path: String },
}
