//! What a tool prints its messages to: a terminal, and the character set of its locale.

use std::fs::File;
use std::io;

/// The character set of a locale. There is none for the plain locale, and for one that is not installed.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn character_set(locale: &str) -> Option<String> {
    let name = std::ffi::CString::new(locale).ok().filter(|_| !["C", "POSIX"].contains(&locale))?;
    // SAFETY: the name is a C string. The answer is copied before its locale is freed.
    unsafe {
        let locale = libc::newlocale(libc::LC_CTYPE_MASK, name.as_ptr(), std::ptr::null_mut());
        let set = (!locale.is_null()).then(|| libc::nl_langinfo_l(libc::CODESET, locale))?;
        let set = std::ffi::CStr::from_ptr(set).to_string_lossy().into_owned();
        libc::freelocale(locale);
        Some(set)
    }
}

/// On this system the name of a locale stands for its character set.
#[cfg(not(target_os = "linux"))]
pub fn character_set(locale: &str) -> Option<String> {
    Some(locale.to_owned())
}

/// The reading and the writing end of something like a pipe, which a writer takes for a terminal.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn terminal_pipe() -> io::Result<(File, File)> {
    use std::os::fd::{AsRawFd, FromRawFd};

    use crate::system_call::uninterrupted;

    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: both descriptors are new and owned by nothing else. The settings are plain data.
    unsafe {
        let reader = File::from_raw_fd(uninterrupted(|| libc::posix_openpt(flags))?);
        uninterrupted(|| libc::unlockpt(reader.as_raw_fd()))?;
        let other_end = || libc::ioctl(reader.as_raw_fd(), libc::TIOCGPTPEER, flags);
        let writer = File::from_raw_fd(uninterrupted(other_end)?);
        // Otherwise the terminal would put a carriage return before each newline.
        let mut settings = std::mem::zeroed();
        uninterrupted(|| libc::tcgetattr(writer.as_raw_fd(), &mut settings))?;
        libc::cfmakeraw(&mut settings);
        uninterrupted(|| libc::tcsetattr(writer.as_raw_fd(), libc::TCSANOW, &settings))?;
        Ok((reader, writer))
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn terminal_pipe() -> io::Result<(File, File)> {
    Err(io::ErrorKind::Unsupported.into())
}
