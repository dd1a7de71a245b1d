//! What this process has inherited from the one that started it: limits, and signals to ignore.

/// How many more files this process may open, if there is a limit and it can be told.
#[cfg(target_os = "linux")]
pub fn spare_descriptors() -> Option<usize> {
    let limit = soft_limit(libc::RLIMIT_NOFILE as _)?;
    let open = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    Some(usize::try_from(limit).ok()?.saturating_sub(open))
}

/// How many more files this process may open, if there is a limit and it can be told.
#[cfg(not(target_os = "linux"))]
pub fn spare_descriptors() -> Option<usize> {
    None
}

/// The size beyond which this process may write no file, if there is one.
#[cfg(target_os = "linux")]
pub fn file_size_limit() -> Option<u64> {
    soft_limit(libc::RLIMIT_FSIZE as _)
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn soft_limit(resource: u8) -> Option<u64> {
    let mut limit = libc::rlimit64 { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a live local.
    let is_known = unsafe { libc::getrlimit64(resource.into(), &mut limit) } == 0;
    Some(limit.rlim_cur).filter(|current| is_known && *current != u64::MAX)
}

/// Whether this process ignores a signal, as it does `SIGHUP` under `nohup`.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn ignores_signal(signal: i32) -> bool {
    // SAFETY: an action is plain data, and with no new one the call only fills in the old.
    unsafe {
        let mut old: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut old) == 0
            && old.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends this process by a signal, as a child has ended. It leaves no core dump of its own.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn die_of(signal: i32) {
    // SAFETY: the only pointer is to a live value.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
