//! What this process has inherited from the one that started it: limits, and signals to ignore.

/// How many more files this process may open, if there is a limit and it can be told.
#[cfg(target_os = "linux")]
pub fn spare_descriptors() -> Option<usize> {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current?;
    let open = std::fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    Some(usize::try_from(limit).ok()?.saturating_sub(open))
}

/// How many more files this process may open, if there is a limit and it can be told.
#[cfg(not(target_os = "linux"))]
pub fn spare_descriptors() -> Option<usize> {
    None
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
    use rustix::process::{Resource, Rlimit, setrlimit};
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    // SAFETY: neither call takes a pointer to memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
