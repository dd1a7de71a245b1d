//! Running one program: an explicit environment, collected output, cancellation and peak memory.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

#[cfg(unix)]
use crate::system_call::uninterrupted;
use crate::terminal::terminal_pipe;
use crate::tether::{Ending, Tether};

/// How often a running program's memory is sampled, and a cancellation looked for.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// How long a cancelled program has to remove its temporary files, before it is killed.
const TIME_TO_CLEAN_UP: Duration = Duration::from_millis(500);

/// All variables of a program, by their names.
type Variables = BTreeMap<OsString, OsString>;

/// A program that is ready to run.
#[derive(Debug)]
pub struct Process {
    command: Command,
    stdout: Option<File>,
    cancel: Arc<AtomicBool>,
    has_terminal: bool,
    carriage_return_ends_line: bool,
    decode: fn(&[u8]) -> String,
}

/// How a program ended.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exit {
    /// Its status, or 128 plus the signal that ended it.
    pub code: i32,
    /// What it printed on both streams.
    pub output: String,
    /// Whether that is not the very bytes: some were no UTF-8, or a line ended in another way.
    pub is_altered: bool,
    /// The peak memory in bytes of it or its largest child, or 0 where the system does not tell.
    pub peak_memory: u64,
}

impl Process {
    /// The program `args[0]`, with the variables of `env`. As in a shell, `PWD` follows `dir`.
    pub fn new(args: &[impl AsRef<str>], dir: &Path, env: &impl AsRef<Variables>) -> Self {
        let program = args.first().map_or("", AsRef::as_ref);
        let found = Self::locate(program, dir, env);
        let mut command = Command::new(found.unwrap_or_else(|| program.into()));
        command
            .args(args.iter().skip(1).map(AsRef::as_ref))
            .current_dir(dir)
            .env_clear()
            .envs(env.as_ref());
        // Compilers look at the directory in `PWD`, and a build must not depend on where it was started.
        let is_elsewhere = |named| Path::new(named).canonicalize().ok() != dir.canonicalize().ok();
        if value_of("PWD", env.as_ref()).is_some_and(|named| named != dir && is_elsewhere(named)) {
            command.env("PWD", dir);
        }
        command.into()
    }

    /// The file that a command's first word means, for a command that runs in `dir`.
    pub fn locate(program: &str, dir: &Path, env: &impl AsRef<Variables>) -> Option<PathBuf> {
        match program.contains(['/', '\\']) {
            true => Some(dir.join(program)),
            false => crate::which(program, value_of("PATH", env.as_ref())),
        }
    }

    /// Sends the standard output to a file.
    #[must_use]
    pub fn stdout(mut self, file: Option<File>) -> Self {
        self.stdout = file;
        self
    }

    /// Ends the program and its children once the flag `cancel` is set.
    #[must_use]
    pub fn cancel(mut self, cancel: &impl AsRef<Arc<AtomicBool>>) -> Self {
        self.cancel = cancel.as_ref().clone();
        self
    }

    /// Whether the program is to take what it prints on for a terminal.
    #[must_use]
    pub fn with_terminal(mut self, on: bool) -> Self {
        self.has_terminal = on;
        self
    }

    /// Lets a carriage return end a line too, for a program that redraws a line of progress.
    #[must_use]
    pub fn redrawn_lines(mut self) -> Self {
        self.carriage_return_ends_line = true;
        self
    }

    /// On Windows, reads what it prints in the console's code page, and not as UTF-8.
    #[must_use]
    pub fn in_code_page(mut self) -> Self {
        self.decode = crate::code_page::decode;
        self
    }

    /// Takes the terminal away from the program, so that a question to the user fails at once.
    ///
    /// The program's group is in the background, where reading the terminal would stop it for good.
    #[must_use]
    pub fn without_terminal(mut self) -> Self {
        leave_terminal(&mut self.command);
        self
    }

    /// Runs it to its end, and then ends whatever it has left running.
    pub fn run(self) -> io::Result<Exit> {
        self.stream(&mut |_| {})
    }

    /// Like [`run`](Self::run), but hands over each line as it is printed.
    pub fn stream(self, each_line: &mut dyn FnMut(&str)) -> io::Result<Exit> {
        self.run_tethered(&mut Tether::new(Ending::Kill)?, each_line)
    }

    /// Runs it to its end. What it leaves running lives as long as `tether`, which must be new.
    pub fn run_tethered(
        self,
        tether: &mut Tether,
        each_line: &mut dyn FnMut(&str),
    ) -> io::Result<Exit> {
        let Self { mut command, stdout, cancel, has_terminal, carriage_return_ends_line, decode } =
            self;
        let (reader, writer) = if has_terminal { terminal_pipe()? } else { pipe()? };
        let stdout =
            stdout.map_or_else(|| writer.try_clone().map(Stdio::from), |file| Ok(file.into()))?;
        let child = tether.spawn(command.stdin(Stdio::null()).stdout(stdout).stderr(writer));
        drop(command);
        let mut child = child?;
        // Linux starts a child's peak at its parent's, so a smaller one shows only while it runs.
        let inherited = crate::memory::peak_of("self");
        // The reader is not waited for, since a process that has escaped may hold the pipe open.
        let ((sender, lines), process) = (mpsc::channel(), child.id());
        std::thread::Builder::new().spawn(move || {
            let reader: Box<dyn Read> = match carriage_return_ends_line {
                true => Box::new(ReturnsAsLineEnds(reader)),
                false => Box::new(reader),
            };
            let mut reader = BufReader::new(reader);
            loop {
                // A terminal ends with an error, which leaves what was read before it in `line`.
                let mut line = Vec::new();
                drop(reader.read_until(b'\n', &mut line));
                if line.is_empty() || sender.send(line).is_err() {
                    break;
                }
            }
            // A program may close its streams long before it ends, and must be cancelled all the same.
            await_end(process);
        })?;

        let (mut output, mut is_altered, mut sampled_peak) = (String::new(), false, 0);
        let (mut next_look, mut cancelled_at) = (Instant::now() + LOOK_EVERY, None);
        loop {
            match lines.recv_timeout(next_look.saturating_duration_since(Instant::now())) {
                Ok(bytes) => {
                    let line = decode(&bytes);
                    let line = line.trim_end_matches(['\r', '\n']);
                    is_altered |= bytes.strip_suffix(b"\n") != Some(line.as_bytes());
                    each_line(line);
                    output.extend([line, "\n"]);
                }
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if Instant::now() < next_look {
                continue;
            }
            next_look = Instant::now() + LOOK_EVERY;
            sampled_peak = crate::memory::peak_of_tree(&child.id().to_string()).max(sampled_peak);
            match cancelled_at {
                None if cancel.load(Ordering::SeqCst) => {
                    tether.end(Ending::Ask);
                    cancelled_at = Some(Instant::now());
                }
                Some(time) if time.elapsed() > TIME_TO_CLEAN_UP => break,
                _ => {}
            }
        }
        if cancel.load(Ordering::SeqCst) {
            tether.end(Ending::Kill);
            drop(child.kill());
        }
        let (status, counted) = wait(child)?;
        let peak_memory = if counted > inherited + (8 << 20) { counted } else { sampled_peak };
        Ok(Exit { code: Exit::code_of(status), output, is_altered, peak_memory })
    }
}

impl From<Command> for Process {
    fn from(command: Command) -> Self {
        Self {
            command,
            stdout: None,
            cancel: Arc::default(),
            has_terminal: false,
            carriage_return_ends_line: false,
            decode: |bytes| String::from_utf8_lossy(bytes).into_owned(),
        }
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

/// An empty value counts as none.
fn value_of<'v>(name: &str, variables: &'v Variables) -> Option<&'v OsStr> {
    variables.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
}

/// The reading and the writing end of a new pipe.
fn pipe() -> io::Result<(File, File)> {
    #[cfg(unix)]
    use std::os::fd::OwnedFd as End;
    #[cfg(windows)]
    use std::os::windows::io::OwnedHandle as End;

    let (reader, writer) = io::pipe()?;
    Ok((End::from(reader).into(), End::from(writer).into()))
}

/// Waits until a child has ended, and leaves its status to be collected.
#[cfg(unix)]
#[allow(unsafe_code)]
fn await_end(child: u32) {
    let options = libc::WEXITED | libc::WNOWAIT;
    // SAFETY: the answer is plain data, and the pointer is to a live one.
    drop(uninterrupted(|| unsafe {
        libc::waitid(libc::P_PID, child, &mut std::mem::zeroed(), options)
    }));
}

#[cfg(windows)]
#[allow(unsafe_code)]
fn await_end(child: u32) {
    use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};

    use windows_sys::Win32::System::Threading::{
        INFINITE, OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
    };
    // SAFETY: the handle is new or null, and is waited for while it is owned.
    unsafe {
        let opened = HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, child));
        if let Ok(handle) = OwnedHandle::try_from(opened) {
            WaitForSingleObject(handle.as_raw_handle(), INFINITE);
        }
    }
}

/// Turns each carriage return that it reads into a line feed.
struct ReturnsAsLineEnds(File);

impl Read for ReturnsAsLineEnds {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        buffer[..count].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(count)
    }
}

/// A new session would do this too, but would take the program out of its tether's group.
#[cfg(unix)]
#[allow(unsafe_code)]
fn leave_terminal(command: &mut Command) {
    // SAFETY: the closure makes three system calls, which are all allowed between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            let terminal = libc::open(c"/dev/tty".as_ptr(), libc::O_RDONLY);
            if terminal >= 0 {
                libc::ioctl(terminal, libc::TIOCNOTTY as _);
                libc::close(terminal);
            }
            Ok(())
        })
    };
}

#[cfg(windows)]
fn leave_terminal(command: &mut Command) {
    let flag = windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;
    std::os::windows::process::CommandExt::creation_flags(command, flag);
}

/// Sends a signal to a child that has not been waited for.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn send_signal(child: &Child, signal: i32) {
    // SAFETY: kill takes no pointer.
    unsafe { libc::kill(child.id() as libc::pid_t, signal) };
}

#[cfg(unix)]
#[allow(unsafe_code)]
fn wait(child: Child) -> io::Result<(ExitStatus, u64)> {
    let mut status = 0;
    // SAFETY: `rusage` is plain integers, for which zero is a value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    uninterrupted(|| unsafe {
        libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage)
    })?;
    Ok((std::os::unix::process::ExitStatusExt::from_raw(status), usage.ru_maxrss as u64 * 1024))
}

#[cfg(not(unix))]
fn wait(mut child: Child) -> io::Result<(ExitStatus, u64)> {
    Ok((child.wait()?, 0))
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

    #[test]
    fn what_a_program_leaves_running_ends_with_its_tether() {
        let mut command = std::process::Command::new("sh");
        command.args(["-c", "trap '' TERM; sleep 600 >/dev/null 2>&1 & echo $!"]);
        let mut tether = super::Tether::new(super::Ending::Kill).unwrap();
        let exit = super::Process::from(command).run_tethered(&mut tether, &mut |_| {}).unwrap();
        let is_alive = || {
            std::fs::read_to_string(format!("/proc/{}/stat", exit.output.trim()))
                .is_ok_and(|stat| !stat.contains(") Z "))
        };
        assert!(tether.has_members() && is_alive());
        drop(tether);
        assert!((0..3000).any(|_| {
            std::thread::sleep(super::Duration::from_millis(10));
            !is_alive()
        }));
    }
}
