//! A command that goes on running, and whose lines are waited for.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

/// Far longer than anything here takes, so that only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);

/// It is killed when dropped.
pub struct Background {
    child: Child,
    lines: Receiver<String>,
}

impl Background {
    /// Starts a command, with both its streams in one.
    pub fn start(mut command: Command) -> Self {
        let (reader, writer) = std::io::pipe().expect("a pipe");
        command
            .stdin(std::process::Stdio::null())
            .stdout(writer.try_clone().expect("a descriptor"))
            .stderr(writer);
        let child = command.spawn().expect("a program that starts");
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(reader)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    /// All that it prints from here on, up to and with the next line that has `text`.
    #[track_caller]
    pub fn until(&self, text: &str) -> String {
        let mut seen = String::new();
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("expected `{text}` after:\n{seen}")
            };
            seen.extend([&line, "\n"]);
            if line.contains(text) {
                return seen;
            }
        }
    }

    /// Sends a signal, such as `INT`, and returns the status with which the command ends.
    pub fn end_by(&mut self, signal: &str) -> i32 {
        let line = format!("kill -{signal} {}", self.child.id());
        assert!(
            Command::new("sh").args(["-c", &line]).status().is_ok_and(|status| status.success())
        );
        self.child.wait().expect("a child").code().unwrap_or(-1)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}
