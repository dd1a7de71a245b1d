//! One run of a test, with all processes that it starts.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cubuild_os::{Ending, Exit, Strays, Tether};
use tempfile::NamedTempFile;

/// Every process of a test inherits this variable, even one that has left the test's process group.
const MARK: &str = "CUBUILD_TEST_RUN";

/// Of a longer output, this much of the start and of the end is kept.
const HALF_OF_OUTPUT: u64 = 16 << 20;

pub(super) struct Running {
    child: Child,
    tether: Tether,
    mark: String,
    /// This is a file, since a pipe would stay open while any process that the test has left behind runs.
    output: NamedTempFile,
    started: Instant,
}

impl Running {
    pub(super) fn start(command: &mut Command) -> io::Result<Self> {
        let output = tempfile::Builder::new().append(true).tempfile()?;
        let mut tether = Tether::new(Ending::Kill)?;
        // No other test has a file of this name while this one runs.
        let name = output.path().file_name().unwrap_or_default();
        let mark = format!("{}{}", std::process::id(), name.display());
        command.env(MARK, &mark).stdin(Stdio::null());
        command.stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
        let child = tether.spawn(command)?;
        Ok(Self { child, tether, mark: format!("{MARK}={mark}"), output, started: Instant::now() })
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Its status, once its first process has ended.
    pub(super) fn status(&mut self) -> Option<i32> {
        self.child.try_wait().map_or(Some(1), |status| status.map(Exit::code_of))
    }

    /// Ends whatever of it still runs, and returns its status and what it has printed.
    pub(super) fn finish(mut self) -> (i32, String) {
        if self.status().is_none() {
            let below = Strays::below(self.child.id());
            drop(self.child.kill());
            below.kill();
        }
        let status = self.child.wait().map_or(1, Exit::code_of);
        drop(self.tether);
        // One of them may start another while it is being ended.
        for _ in (0..100).take_while(|_| Strays::marked(&self.mark).kill()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let unreadable = |error| format!("its output cannot be read: {error}\n");
        (status, read(&self.output).unwrap_or_else(unreadable))
    }
}

fn read(output: &NamedTempFile) -> io::Result<String> {
    let (mut file, mut bytes) = (output.reopen()?, Vec::new());
    let left_out = file.metadata()?.len().saturating_sub(2 * HALF_OF_OUTPUT);
    file.by_ref().take(HALF_OF_OUTPUT).read_to_end(&mut bytes)?;
    if left_out > 0 {
        bytes.extend(format!("\n[{left_out} bytes are left out]\n").bytes());
        io::Seek::seek(&mut file, io::SeekFrom::Start(HALF_OF_OUTPUT + left_out))?;
    }
    file.take(HALF_OF_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).lines().flat_map(|line| [line, "\n"]).collect())
}
