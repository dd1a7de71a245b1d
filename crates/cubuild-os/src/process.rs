//! Running one program: an explicit environment, collected output, cancellation and peak memory.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use cuda_arch::escape;
use cuda_model::{Cancel, Environment};

/// A program that is ready to run.
#[derive(Debug)]
pub struct Process {
    command: Command,
    stdout: Option<File>,
    cancel: Cancel,
}

/// How a program ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exit {
    /// Its status, or 128 plus the signal that ended it.
    pub code: i32,
    /// What it printed on both streams.
    pub output: String,
    /// The peak memory in bytes of it or its largest child, or 0 where the system does not tell.
    pub peak_memory: u64,
}

impl Process {
    /// The program `args[0]`, with exactly the variables of `env`.
    pub fn new(args: &[impl AsRef<str>], dir: &Path, env: &Environment) -> Self {
        let program = args.first().map_or("", AsRef::as_ref);
        let found = match program.contains(['/', '\\']) {
            true => Some(dir.join(program)),
            false => crate::which(program, env.get_os("PATH")),
        };
        let mut command = Command::new(found.unwrap_or_else(|| program.into()));
        command
            .args(args.iter().skip(1).map(AsRef::as_ref))
            .current_dir(dir)
            .env_clear()
            .envs(env.iter());
        command.into()
    }

    /// Sends the standard output to a file.
    #[must_use]
    pub fn stdout(mut self, file: Option<File>) -> Self {
        self.stdout = file;
        self
    }

    /// Kills the program and its children when `cancel` says so.
    #[must_use]
    pub fn cancel(mut self, cancel: &Cancel) -> Self {
        self.cancel = cancel.clone();
        self
    }

    /// Runs it to its end.
    pub fn run(self) -> io::Result<Exit> {
        self.stream(&mut |_| {})
    }

    /// Runs it to its end, and hands over each line as it is printed.
    pub fn stream(self, each_line: &mut dyn FnMut(&str)) -> io::Result<Exit> {
        let Self { mut command, stdout, cancel } = self;
        let (reader, writer) = io::pipe()?;
        let stdout =
            stdout.map_or_else(|| writer.try_clone().map(Stdio::from), |file| Ok(file.into()))?;
        // The child stays in our process group, so that Ctrl-C reaches it even in a build script.
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(writer).spawn();
        drop(command);
        let child = child?;
        // Linux starts a child's peak at its parent's, so a smaller one shows only while it runs.
        let inherited = crate::memory::peak_of("self");
        let mut output = String::new();
        let (reading, done) = mpsc::channel::<()>();
        let id = child.id();
        let sampled = std::thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                let mut peak = 0;
                while done.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout)
                {
                    peak = peak.max(crate::memory::peak_of_tree(&id.to_string()));
                    if cancel.is_cancelled() {
                        kill_tree(id);
                    }
                }
                peak
            });
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                each_line(line.trim_end_matches('\r'));
                output.extend([line.trim_end_matches('\r'), "\n"]);
            }
            drop(reading);
            watcher.join().unwrap_or(0)
        });
        let (status, counted) = wait(child)?;
        let peak_memory = if counted > inherited + (8 << 20) { counted } else { sampled };
        Ok(Exit { code: Exit::code_of(status), output, peak_memory })
    }

    /// A line for this machine's shell that runs `args` in `dir`.
    pub fn shell_line(args: &[String], dir: &str) -> String {
        let quote = if cfg!(windows) { escape::windows } else { escape::posix };
        format!(
            "cd {} && {}",
            quote(dir),
            args.iter().map(|arg| quote(arg)).collect::<Vec<_>>().join(" ")
        )
    }
}

impl From<Command> for Process {
    fn from(command: Command) -> Self {
        Self { command, stdout: None, cancel: Cancel::default() }
    }
}

impl Exit {
    /// Whether the program succeeded.
    pub fn success(&self) -> bool {
        self.code == 0
    }

    /// A status as a shell reports it.
    pub fn code_of(status: ExitStatus) -> i32 {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return 128 + signal;
        }
        status.code().unwrap_or(1)
    }
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn wait(child: Child) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is a value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((std::os::unix::process::ExitStatusExt::from_raw(status), usage.ru_maxrss as u64 * 1024))
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> io::Result<(ExitStatus, u64)> {
    Ok((child.wait()?, 0))
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn kill_tree(id: u32) {
    // SAFETY: kill takes no pointer. The process has not been waited for, or its parent is stopped,
    // so its id has not passed to another.
    let signal = |signal| unsafe { libc::kill(id as libc::pid_t, signal) };
    // Stopped, it starts no child between the listing and its death.
    signal(libc::SIGSTOP);
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(other) = entry.file_name().to_str().and_then(|name| name.parse().ok()) else {
            continue;
        };
        let stat = std::fs::read_to_string(entry.path().join("stat")).unwrap_or_default();
        let parent =
            stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(1)?.parse().ok());
        if parent == Some(id) {
            kill_tree(other);
        }
    }
    signal(libc::SIGKILL);
}

#[cfg(not(unix))]
fn kill_tree(id: u32) {
    drop(Command::new("taskkill").args(["/T", "/F", "/PID", &id.to_string()]).output());
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn a_childs_peak_is_not_its_parents() {
        let held = std::hint::black_box(vec![1_u8; 200 << 20]);
        let mut command = std::process::Command::new("sleep");
        command.arg("0.5");
        let peak = super::Process::from(command).run().unwrap().peak_memory;
        assert!(peak < held.len() as u64 / 2, "{peak}");
    }
}
