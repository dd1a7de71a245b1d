//! Locks on files, and the one way to wait for them.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

/// A lock that is held for a moment only has a holder that was stopped, once this time has passed.
const PATIENCE: Duration = Duration::from_secs(10);

const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// Opens a file for reading, writing and locking. It is made if need be, and keeps its contents.
pub fn open_lock(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

/// Tries a lock again and again, and yields the time so far whenever another has it.
///
/// It ends once the lock is had, or with any error: a file system without locks is no reason not to build.
pub fn lock_waits(
    mut attempt: impl FnMut() -> Result<(), TryLockError>,
) -> impl Iterator<Item = Duration> {
    let (start, mut pause) = (Instant::now(), Duration::ZERO);
    std::iter::from_fn(move || {
        std::thread::sleep(pause);
        pause = LONGEST_PAUSE.min(Duration::from_micros(200) + start.elapsed() / 8);
        matches!(attempt(), Err(TryLockError::WouldBlock)).then(|| start.elapsed())
    })
}

/// Takes a lock that others hold for a moment only. It fails if its holder seems to have been stopped.
pub fn lock_patiently(mut attempt: impl FnMut() -> Result<(), TryLockError>) -> io::Result<()> {
    let mut last = Ok(());
    let attempt = || {
        last = attempt();
        if matches!(last, Err(TryLockError::WouldBlock)) {
            Err(TryLockError::WouldBlock)
        } else {
            Ok(())
        }
    };
    lock_waits(attempt).find(|waited| *waited > PATIENCE);
    Ok(last?)
}

/// Locks one byte of a file until that is closed, unless another holds it. The file need not be so long.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn try_lock_byte(file: &File, offset: u64) -> Result<(), TryLockError> {
    // SAFETY: a lock's description is plain integers, and the pointer is to a live one.
    let result = crate::system_call::uninterrupted(|| unsafe {
        let lock = libc::flock {
            l_type: libc::F_WRLCK as _,
            l_start: offset as _,
            l_len: 1,
            ..std::mem::zeroed()
        };
        libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(file), libc::F_OFD_SETLK, &lock)
    });
    result.map(drop).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => TryLockError::WouldBlock,
        _ => TryLockError::Error(error),
    })
}

/// This system has no such locks.
#[cfg(not(target_os = "linux"))]
pub fn try_lock_byte(_: &File, _: u64) -> Result<(), TryLockError> {
    Err(TryLockError::Error(io::ErrorKind::Unsupported.into()))
}
