//! How a watched program is told to become a fork server, as plain data.
//!
//! A fork server is a program that has done the work which several runs have in common, and then
//! waits. For each run it forks, and the fork goes on from there. The program is not changed: the
//! preloaded library stops it when it asks for the first input that differs between the runs.
//!
//! A fork has the server's arguments, so those name every file of a run below [`RUN_DIR`]. That path
//! leads to another directory in each fork. Files that were open at the pause are opened there anew.

use cubuild_os::user;
use cuda_model::Environment;

/// The path by which a server and each of its forks reach their own directories.
pub const RUN_DIR: &str = "/proc/self/fd/199";

/// The file in that directory which holds all that the program has printed.
pub const PRINTED: &str = "printed";

/// The file in that directory which holds the name that a fork is to have for the placeholder.
pub const NAME_FILE: &str = "name";

/// Where a program is to pause, and what it is to be then.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pause<'a> {
    /// The server's name, of at most 80 bytes. Each user has names of their own.
    pub name: &'a str,
    /// The absolute path that [`RUN_DIR`] stands for until the pause.
    pub dir: &'a str,
    /// A file whose name starts with this lies in that directory, wherever it is looked for.
    pub prefix: &'a str,
    /// The name of the file at which the program pauses.
    pub file: &'a str,
    /// How many bytes of it the program reads first. Without a number it pauses before opening it.
    pub offset: Option<usize>,
    /// A name in that file's first line. Each fork overwrites it in memory with its [`NAME_FILE`].
    pub placeholder: Option<&'a str>,
    /// Whether the program is to take its standard error for a terminal.
    pub has_terminal: bool,
    /// With this, the server outlives the build, until it has been idle for so many seconds.
    pub idle_seconds: Option<u32>,
    /// With this too, it ends as soon as no process holds a lock on this file.
    pub lease: Option<&'a str>,
}

impl Pause<'_> {
    /// `env` with the variables that have a watched program pause. It exits with 0 once it serves.
    pub fn environment(&self, env: &Environment) -> Environment {
        let variables = [
            ("CUBUILD_FORK_SOCKET", Some(socket_name(self.name))),
            ("CUBUILD_FORK_DIR", Some(self.dir.to_owned())),
            ("CUBUILD_FORK_PREFIX", Some(self.prefix.to_owned())),
            ("CUBUILD_FORK_FILE", Some(self.file.to_owned())),
            ("CUBUILD_FORK_OFFSET", self.offset.map(|offset| offset.to_string())),
            ("CUBUILD_FORK_PLACEHOLDER", self.placeholder.map(str::to_owned)),
            ("CUBUILD_FORK_TERMINAL", self.has_terminal.then(|| "1".to_owned())),
            ("CUBUILD_FORK_IDLE", self.idle_seconds.map(|seconds| seconds.to_string())),
            ("CUBUILD_FORK_LEASE", self.lease.map(str::to_owned)),
            ("TMPDIR", Some(RUN_DIR.to_owned())),
        ];
        env.changed(&variables.map(|(name, value)| (name.to_owned(), value)))
    }
}

/// The name of a server's socket, which has no file.
pub(crate) fn socket_name(name: &str) -> String {
    format!("cubuild-{}-{name}", user())
}
