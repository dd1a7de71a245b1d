//! Programs that run with this process's terminal and streams, as if the user had started them.

use std::ffi::OsStr;
use std::io;
use std::process::{Command, ExitStatus};

use cubuild::model::Environment;
use cubuild_os::Exit;

/// The program `args[0]`, with exactly the variables of `env`.
pub(crate) fn command(args: &[impl AsRef<OsStr>], env: &Environment) -> Command {
    let mut command = Command::new(&args[0]);
    command.args(&args[1..]).env_clear().envs(env.iter());
    command
}

/// Runs a program in this process's place, so that signals and its status are its own.
pub(crate) fn hand_over(command: &mut Command) -> io::Result<u8> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    return run(command);
}

/// Runs a program to its end, and returns its status. A request to end is passed on to it.
#[cfg(unix)]
pub(crate) fn run(command: &mut Command) -> io::Result<u8> {
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithRawSiginfo;

    // It starts before any handler is set, so that it inherits what `nohup` has had ignored.
    let mut child = command.spawn()?;
    let mut signals =
        SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status_byte(status));
        }
        // What the terminal sends, the child has got too. What a process sends has no positive code.
        for signal in signals.wait().filter(|signal| signal.si_code <= 0) {
            cubuild_os::send_signal(&child, signal.si_signo);
        }
    }
}

#[cfg(not(unix))]
pub(crate) fn run(command: &mut Command) -> io::Result<u8> {
    command.status().map(status_byte)
}

fn status_byte(status: ExitStatus) -> u8 {
    u8::try_from(Exit::code_of(status)).unwrap_or(1)
}
