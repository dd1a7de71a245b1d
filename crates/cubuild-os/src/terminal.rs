//! What decides how a tool words and colours its messages: the terminal and the locale.

use std::fs::File;
use std::io;

use cuda_model::Environment;

use crate::digest::{Digest, Hasher};

/// The variables by which compilers lay out their messages, and those that they heed on a terminal.
const LAYOUT: [&str; 5] =
    ["GCC_COLORS", "GCC_URLS", "GCC_EXTRA_DIAGNOSTIC_OUTPUT", "DEFAULT_EDG_COLORS", "NOCOLOR"];
const ON_TERMINAL: [&str; 5] = ["TERM", "COLORTERM", "TERM_URLS", "NO_COLOR", "COLUMNS"];

/// A digest that two runs of a tool share only if they would print one message in the same way.
pub fn message_style(env: &Environment, has_terminal: bool) -> Digest {
    let locale = |category: &str| env.get("LC_ALL").or(env.get(category)).or(env.get("LANG"));
    // The tools' own language is American English.
    let is_translated =
        |name: &&str| !matches!(name.split('.').next(), Some("C" | "POSIX" | "en_US"));
    let mut style = Hasher::default();
    style.all(locale("LC_CTYPE").and_then(character_set)).add([u8::from(has_terminal)]);
    style
        .all(locale("LC_MESSAGES").filter(is_translated))
        .all(env.get("LANGUAGE").filter(is_translated));
    for name in LAYOUT.iter().chain(ON_TERMINAL.iter().filter(|_| has_terminal)) {
        style.all(env.get(name));
    }
    style.finish()
}

/// The character set of a locale. There is none for the plain locale, and for one that is not installed.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn character_set(locale: &str) -> Option<String> {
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

#[cfg(not(target_os = "linux"))]
fn character_set(locale: &str) -> Option<String> {
    Some(locale.to_owned())
}

/// The reading and the writing end of something like a pipe, which a writer takes for a terminal.
#[cfg(target_os = "linux")]
pub(crate) fn terminal_pipe() -> io::Result<(File, File)> {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
    use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let reader = openpt(flags)?;
    unlockpt(&reader)?;
    let writer = ioctl_tiocgptpeer(&reader, flags)?;
    // Otherwise the terminal would put a carriage return before each newline.
    let mut settings = tcgetattr(&writer)?;
    settings.make_raw();
    tcsetattr(&writer, OptionalActions::Now, &settings)?;
    Ok((reader.into(), writer.into()))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn terminal_pipe() -> io::Result<(File, File)> {
    Err(io::ErrorKind::Unsupported.into())
}
