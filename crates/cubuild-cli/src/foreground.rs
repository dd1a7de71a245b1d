//! Programs that run with this process's terminal and streams, as if the user had started them.

use std::io;
use std::process::{Command, ExitStatus};

use cubuild_os::Exit;

/// Runs a program in this process's place, so that signals and its status are its own.
pub(crate) fn hand_over(command: &mut Command) -> io::Result<u8> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    return run(command).map(end_as);
}

/// Runs a program to its end. It gets the signals that are sent to this process alone, and dies with it.
#[cfg(unix)]
pub(crate) fn run(command: &mut Command) -> io::Result<ExitStatus> {
    use signal_hook::consts::{
        SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
    };
    use signal_hook::iterator::Signals;

    // It starts before any handler is set, so that it inherits what `nohup` has had ignored.
    let mut child = cubuild_os::end_with_parent(command, cubuild_os::Ending::Kill).spawn()?;
    let mut signals =
        Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM])?;
    let mut bystander = Bystander::new();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|signal| *signal != SIGCHLD) {
            if !bystander.was_hit() {
                cubuild_os::send_signal(&child, signal);
            }
        }
    }
}

#[cfg(not(unix))]
pub(crate) fn run(command: &mut Command) -> io::Result<ExitStatus> {
    command.status()
}

/// An idle process in this one's group. A signal that ends it has reached the whole group, as Ctrl-C does.
#[cfg(unix)]
struct Bystander(Option<std::process::Child>);

#[cfg(unix)]
impl Bystander {
    fn new() -> Self {
        use std::process::Stdio;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "trap exit QUIT; read line"]).env_clear();
        Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok())
    }

    /// Whether it has ended within a moment. Another then takes its place.
    fn was_hit(&mut self) -> bool {
        let mut has_ended = |_| {
            std::thread::sleep(std::time::Duration::from_millis(2));
            self.0.as_mut().is_some_and(|child| matches!(child.try_wait(), Ok(Some(_))))
        };
        let was_hit = (0..25).any(&mut has_ended);
        if was_hit {
            *self = Self::new();
        }
        was_hit
    }
}

#[cfg(unix)]
impl Drop for Bystander {
    fn drop(&mut self) {
        // Waiting closes its input first, which ends it.
        self.0.iter_mut().for_each(|child| drop(child.wait()));
    }
}

/// The status with which to exit as a program has. If a signal has ended that, it ends this process too.
pub(crate) fn end_as(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return end_by(signal);
    }
    u8::try_from(Exit::code_of(status)).unwrap_or(1)
}

/// Ends this process by a signal. Where that cannot be done, the result is the status that tells of it.
pub(crate) fn end_by(signal: i32) -> u8 {
    #[cfg(unix)]
    cubuild_os::die_of(signal);
    u8::try_from(128 + signal).unwrap_or(1)
}
