//! Waiting for other processes.

use std::time::{Duration, Instant};

/// Returns once `done` is true, and panics if that has not happened within a minute.
#[track_caller]
pub fn wait_for(what: &str, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "{what} did not happen");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process with this id is gone, or only waits for its parent to notice.
pub fn has_ended(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/stat")).map_or(true, |stat| stat.contains(") Z "))
}
