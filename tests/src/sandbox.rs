//! A scratch project with a home and a cache of its own, and what commands print in it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use cubuild::model::Environment;
use cubuild::toolchain::internal::{EnvFlags, VARIABLES};
use tempfile::TempDir;

/// A project's directory. It sees CUDA 13 through `CUDA_HOME`, and no GPU.
#[derive(Clone)]
pub struct Sandbox {
    temp: Arc<TempDir>,
    /// The project's root.
    pub root: PathBuf,
    /// The variables of every command.
    pub env: Environment,
}

/// A command that has ended.
pub struct Run {
    /// Its exit status.
    pub status: i32,
    /// Its standard output.
    pub stdout: String,
    /// Its standard output, and then its standard error.
    pub text: String,
}

impl Sandbox {
    /// An empty project in a directory with this name.
    pub fn named(name: &str) -> Self {
        let temp = Arc::new(
            tempfile::Builder::new().prefix("cubuild-").tempdir().expect("a temporary directory"),
        );
        let top = temp.path().canonicalize().expect("it exists");
        let mut env: Environment = std::env::vars_os().collect();
        let home = PathBuf::from(env.get("HOME").unwrap_or_default());
        for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            env = if env.get(name).is_none() { env.with(name, home.join(default)) } else { env };
        }
        let foreign = [
            "LD_LIBRARY_PATH",
            "MAKEFLAGS",
            "CARGO_MAKEFLAGS",
            "XDG_CACHE_HOME",
            "XDG_CONFIG_HOME",
            "DESTDIR",
            "CUBUILD_CACHE_SIZE",
            "CUBUILD_REMOTE_CACHE",
            "CUBUILD_REMOTE_WRITE",
            "CUBUILD_REMOTE_TOKEN",
            "CUBUILD_REMOTE_CREDENTIALS",
            "CUBUILD_REMOTE_TIMEOUT",
            "CUBUILD_OBSERVE",
            "CUBUILD_KEEP_WARM",
            "CUBUILD_WITHOUT",
            "CUBUILD_EAGER",
            "CUBUILD_EMULATE",
            "CUBUILD_EMULATE_CHECK",
            "CUBUILD_EMULATE_CORES",
            "CUBUILD_EMULATE_SEED",
            "CUBUILD_HIDE_PATHS",
            "CUBUILD_JOBS",
            "CUBUILD_LAZY",
            "CUBUILD_VERIFY",
            "CUBUILD_OFFLINE",
            "CUBUILD_OVERRIDE",
            "CARGO_NET_OFFLINE",
        ];
        let env = VARIABLES
            .iter()
            .chain(EnvFlags::tool_variables())
            .chain(&foreign)
            .fold(env, |env, name| env.without(name));
        let env = env
            .with("HOME", top.join("home"))
            .with("CUBUILD_CACHE_DIR", top.join("cache"))
            .with("CUBUILD_SYSTEM_ROOT", top.join("system"));
        let env = env.with("CUDA_HOME", crate::tools::cuda13()).with("CUDA_VISIBLE_DEVICES", "-1");
        std::fs::create_dir_all(top.join(name)).expect("a directory");
        Self { temp, root: top.join(name), env }
    }

    /// A project with this manifest and these files.
    pub fn new(manifest: &str, files: &[(&str, &str)]) -> Self {
        let sandbox = Self::named("project");
        sandbox.fill(manifest, files);
        sandbox
    }

    /// A copy of one of the examples.
    pub fn example(name: &str) -> Self {
        let sandbox = Self::named(name);
        let examples = crate::repository().join("examples");
        sandbox
            .sh(&format!(
                "cp -r '{0}/{name}/.' . && cp -r '{0}/common' .. && rm -rf build",
                examples.display()
            ))
            .ok();
        sandbox
    }

    /// Another directory beside this one, with the same home and cache.
    pub fn sibling(&self, name: &str) -> Self {
        std::fs::create_dir_all(self.outside(name)).expect("a directory");
        Self { root: self.outside(name), ..self.clone() }
    }

    /// The same project with a variable set. An empty value removes it.
    pub fn with(&self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        let env = if value.as_ref().is_empty() {
            self.env.clone().without(name)
        } else {
            self.env.clone().with(name, value.as_ref())
        };
        Self { env, ..self.clone() }
    }

    /// The same project with `dir` first on `PATH`.
    pub fn with_path(&self, dir: impl AsRef<Path>) -> Self {
        self.with(
            "PATH",
            format!("{}:{}", dir.as_ref().display(), self.env.get("PATH").unwrap_or_default()),
        )
    }

    /// A path in the project.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    /// A path beside the project, such as `cache`.
    pub fn outside(&self, relative: &str) -> PathBuf {
        self.temp.path().canonicalize().expect("it exists").join(relative)
    }

    /// Writes the manifest and files.
    pub fn fill(&self, manifest: &str, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, text)| self.write_now(path, text));
        self.write("cubuild.toml", manifest);
    }

    /// Writes a file, with a later time than any that a finished build has written.
    pub fn write(&self, relative: &str, text: impl AsRef<[u8]>) {
        std::thread::sleep(Duration::from_millis(12));
        self.write_now(relative, text);
    }

    /// Writes a file at once.
    pub fn write_now(&self, relative: &str, text: impl AsRef<[u8]>) {
        let path = self.path(relative);
        std::fs::create_dir_all(path.parent().expect("a file")).expect("a directory");
        std::fs::write(path, text).expect("a written file");
    }

    /// Writes a shell script that can be run, and returns its path.
    pub fn script(&self, relative: &str, body: &str) -> String {
        // Written by another process, so that no thread of this one holds it open when it is run.
        self.write(&format!("{relative}.text"), format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!("rm -f '{relative}' && cp '{relative}.text' '{relative}' && rm '{relative}.text' && chmod +x '{relative}'")).ok();
        self.path(relative).canonicalize().expect("it exists").display().to_string()
    }

    /// Copies the compiler, the headers and the runtime of CUDA 13, and returns the new root.
    pub fn copy_of_the_toolkit(&self) -> PathBuf {
        let (from, to) = (crate::tools::cuda13(), self.outside("toolkit"));
        let parts = "bin include nvvm lib/libcudart* lib/libcudadevrt.a";
        let script = format!("mkdir \"$1\" && cp -a --parents {parts} \"$1\"");
        Run::of(self.command("sh").args(["-c", &script, "sh"]).arg(&to).current_dir(from)).ok();
        to
    }

    /// A file's text.
    pub fn read(&self, relative: &str) -> String {
        String::from_utf8_lossy(&self.bytes(relative)).into_owned()
    }

    /// A file's bytes.
    pub fn bytes(&self, relative: &str) -> Vec<u8> {
        std::fs::read(self.path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
    }

    /// Replaces text that must be in a file.
    pub fn edit(&self, relative: &str, from: &str, to: &str) {
        let text = self.read(relative);
        assert!(text.contains(from), "{relative} has no `{from}`");
        self.write(relative, text.replace(from, to));
    }

    /// A program, set up to run in the project.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().envs(self.env.iter());
        command
    }

    /// `cubuild` with these arguments, which are split as a shell would.
    pub fn cubuild_command(&self, args: &str) -> Command {
        let mut command = self.command(crate::program());
        command.args(shlex::split(args).expect("closed quotes"));
        command
    }

    /// Runs `cubuild`.
    pub fn cubuild(&self, args: &str) -> Run {
        Run::of(&mut self.cubuild_command(args))
    }

    /// Runs a line of the shell.
    pub fn sh(&self, line: &str) -> Run {
        Run::of(self.command("/bin/sh").args(["-c", line]))
    }

    /// `text` without the paths of this machine, for a snapshot.
    pub fn scrub(&self, text: &str) -> String {
        let cuda = crate::tools::cuda13();
        let places = [
            (&self.root, "[root]"),
            (&self.outside("").components().collect(), "[temp]"),
            (&cuda, "[cuda]"),
        ];
        places.iter().fold(text.to_owned(), |text, (path, name)| {
            text.replace(&path.display().to_string(), name)
        })
    }
}

impl Run {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
    }

    /// Asserts the exit status.
    #[track_caller]
    pub fn status(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// Asserts success.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.status(0)
    }

    /// Asserts that it printed `text`.
    #[track_caller]
    pub fn has(self, text: &str) -> Self {
        assert!(self.text.contains(text), "expected `{text}` in:\n{}", self.text);
        self
    }

    /// Asserts that `--explain` calls this front end a fork, of a server that it has found or has started.
    #[track_caller]
    pub fn forked(self, front_end: &str) -> Self {
        let is_first = self.text.contains(&format!("{front_end} reads the shared headers"));
        if is_first { self } else { self.has(&format!("{front_end} starts warm")) }
    }

    /// Asserts that it did not print `text`.
    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.text.contains(text), "expected no `{text}` in:\n{}", self.text);
        self
    }

    /// The steps that a build of any backend says it did, sorted.
    pub fn steps(&self) -> Vec<&str> {
        let lines = self.text.lines().map(|line| {
            line.strip_prefix('[')
                .and_then(|rest| rest.split_once("] "))
                .map_or(line, |(_, step)| step)
        });
        let kinds = [
            "compile ",
            "link ",
            "archive ",
            "device-link ",
            "generate ",
            "copy ",
            "embed ",
            "symlink ",
        ];
        let mut steps: Vec<&str> =
            lines.filter(|line| kinds.iter().any(|kind| line.starts_with(kind))).collect();
        steps.sort_unstable();
        steps
    }

    /// Asserts that the build succeeded, and compiled exactly these sources.
    #[track_caller]
    pub fn compiled(self, sources: &[&str]) -> Self {
        let compiled: Vec<&str> = self
            .steps()
            .iter()
            .filter_map(|step| step.strip_prefix("compile ")?.split(" (").next())
            .collect();
        assert_eq!(compiled, sources, "{}", self.text);
        self.ok()
    }

    /// Asserts that the build succeeded and did nothing.
    #[track_caller]
    pub fn idle(self) -> Self {
        assert_eq!(self.steps(), [""; 0], "{}", self.text);
        self.ok()
    }
}

impl From<std::process::Output> for Run {
    fn from(output: std::process::Output) -> Self {
        let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
        let text = stdout.clone() + &String::from_utf8_lossy(&output.stderr);
        Self { status: output.status.code().unwrap_or(-1), stdout, text }
    }
}
