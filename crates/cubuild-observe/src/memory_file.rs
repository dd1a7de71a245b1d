//! Files that live in this process's memory, and the paths by which other processes reach them.

use std::fs::File;
use std::io;

/// A new file without a name, which children do not inherit.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub fn memory_file() -> io::Result<File> {
    use std::os::fd::FromRawFd;
    // SAFETY: the name is a C string. The function itself is missing from older C libraries.
    match unsafe { libc::syscall(libc::SYS_memfd_create, c"cubuild".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and owned by nothing else.
        descriptor => Ok(unsafe { File::from_raw_fd(descriptor as i32) }),
    }
}

/// The path by which another process of this user can open `file`, while this one holds it open.
#[cfg(target_os = "linux")]
pub fn shared_path(file: &impl std::os::fd::AsRawFd) -> io::Result<String> {
    Ok(format!("{}/{}", descriptors_dir()?, file.as_raw_fd()))
}

/// This process's directory of open files, such as `/proc/123/fd`.
#[cfg(target_os = "linux")]
pub(crate) fn descriptors_dir() -> io::Result<String> {
    Ok(format!("/proc/{}/fd", std::fs::read_link("/proc/self")?.display()))
}

/// This system has none.
#[cfg(not(target_os = "linux"))]
pub fn memory_file() -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

/// This system has none.
#[cfg(not(target_os = "linux"))]
pub fn shared_path(_: &File) -> io::Result<String> {
    Err(io::ErrorKind::Unsupported.into())
}
