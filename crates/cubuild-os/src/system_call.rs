//! The results of the C library's functions, which tell of an error by a negative number.

use std::ffi::c_int;
use std::io;

/// Makes a call, and again whenever a signal has interrupted it.
pub(crate) fn uninterrupted(mut call: impl FnMut() -> c_int) -> io::Result<c_int> {
    loop {
        match (call(), io::Error::last_os_error()) {
            (result @ 0.., _) => return Ok(result),
            (_, error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}
