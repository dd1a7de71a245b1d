//! What observing a step tells, as plain data.

use cubuild_os::Stamp;
use cuda_model::Environment;

/// The variable that holds the path of a step's log.
pub(crate) const LOG_VARIABLE: &str = "CUBUILD_OBSERVER";

/// All that the processes of one step did with files.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Report {
    /// Each absolute path with what was done to it, in order. A path may hold `.` and `..`.
    pub accesses: Vec<(String, Access)>,
    /// The programs that have started.
    pub programs: Vec<Program>,
    /// The file names of the libraries that `dlopen` was asked for.
    pub wanted_libraries: Vec<String>,
    /// Why the accesses may not be all, if they may not.
    pub gap: Option<String>,
    /// Whether a process asked for the local time, as a preprocessor does for `__TIME__`.
    pub read_clock: bool,
    /// Whether a process left the step's process group, and so may still be running.
    pub left_group: bool,
}

/// A program that a process has run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    /// Its path, without links.
    pub path: String,
    /// Whether it was started as the interpreter of a script.
    pub runs_script: bool,
    /// The upper half of the address at which it was loaded.
    #[cfg(observable)]
    pub(crate) region: u32,
}

/// One thing that a process did with a path. A stamp is the file's at that moment.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Access {
    /// It opened the file for reading.
    Read(Stamp),
    /// It asked for the file's size and times, which may stand in for its contents.
    Inspected(Stamp),
    /// It ran the program, or loaded the library.
    Loaded(Stamp),
    /// It listed the directory.
    Listed(Stamp),
    /// It asked whether the file exists, and it does.
    Present(Stamp),
    /// It looked for the file in vain.
    Absent,
    /// It asked what the symbolic link holds. There is no target if the path is no link.
    Link(Option<String>),
    /// It asked for the path without links, which is this one.
    Resolved(String),
    /// It made the file or directory, or replaced all that was there.
    Created,
    /// It changed or removed the file, or opened it so that it could.
    Modified,
    /// It opened the file to add to its end, as one does with a log.
    Appended,
    /// A write failed or was cut short, most likely for want of room.
    WriteFailed,
}

/// What becomes of a process that starts a session of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Daemons {
    /// It is killed when the observer is dropped, or when this process dies.
    Ended,
    /// It lives on, as the server of a compiler launcher such as sccache must.
    Allowed,
}

/// The libraries in `LD_PRELOAD`, without those of a cubuild which has started this one.
pub fn users_preload(env: &Environment) -> impl Iterator<Item = &str> {
    let is_observer = |path: &str| {
        (path.starts_with("/proc/") && path.contains("/fd/"))
            || crate::interceptor::is_kept_library(path)
    };
    let listed = env.get("LD_PRELOAD").unwrap_or_default().split([':', ' ']);
    listed.filter(move |path| !path.is_empty() && !is_observer(path))
}

/// Whether a process with these variables runs inside a step that some cubuild observes.
pub fn is_observed(env: &Environment) -> bool {
    env.get(LOG_VARIABLE).is_some()
}
