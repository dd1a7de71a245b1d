//! nvcc's own quoting, so that text arrives as written.
//!
//! nvcc splits option values at commas, drops one level of backslashes, and then pastes them into
//! command lines for a shell. Unescaped, `-DA=1,2` makes two defines and backticks run a command.

use crate::error::Error;

/// The shell through which nvcc runs its phases.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shell {
    /// `sh`.
    Posix,
    /// `cmd.exe`.
    Windows,
}

/// Flags that nvcc no longer has, and what to do instead.
const DROPPED: [(&[&str], &str); 3] = [
    (
        &["-deviceemu", "--device-emulation"],
        "device emulation was removed in CUDA 3.1; drop the flag, and use `cubuild run --emulate` \
         or `cubuild test --emulate`",
    ),
    (
        &["-open64", "--open64", "-Xopencc", "--opencc-options"],
        "the Open64 compiler was removed; drop the flag",
    ),
    (&["-multicore", "--multicore"], "the multicore target was removed; drop the flag"),
];

/// The nvcc argument that defines `NAME` or `NAME=VALUE` for host and device code.
pub fn define(text: &str, shell: Shell) -> Result<String, Error> {
    // nvcc trims blanks from a value, which a compiler does to a macro's text as well.
    let mut escaped = String::from("-D");
    for c in one_line(text)?.trim_end().chars() {
        match (c, shell) {
            (',' | '"', _) => escaped.push('\\'),
            ('\\' | '$' | '`', Shell::Posix) => return host_flag(&format!("-D{text}"), shell),
            ('\\' | '%', Shell::Windows) => return host_flag(&format!("-D{text}"), shell),
            _ => {}
        }
        escaped.push(c);
    }
    Ok(escaped)
}

/// The nvcc argument that hands `flag` to the host compiler as one argument.
pub fn host_flag(flag: &str, shell: Shell) -> Result<String, Error> {
    let quoted = match shell {
        Shell::Posix => posix(one_line(flag)?),
        Shell::Windows if flag.contains('%') => {
            return Err(Error::refused(
                flag,
                "cmd.exe would expand `%`; put the value in a header",
            ));
        }
        Shell::Windows if flag.contains(['&', '|', '<', '>', '^']) && flag.contains('"') => {
            return Err(Error::refused(flag, "cmd.exe cannot quote it; put the value in a header"));
        }
        Shell::Windows => windows(one_line(flag)?),
    };
    Ok(format!("-Xcompiler={}", list_element(&quoted)))
}

/// The nvcc argument that hands `flag` to ptxas as one argument.
pub fn ptxas_flag(flag: &str) -> Result<String, Error> {
    // nvcc copies these into fatbinary's command line as well, under other quoting.
    match flag.chars().find(|c| !is_plain(*c)) {
        Some(c) => Err(Error::refused(
            flag,
            format!(
                "it cannot pass {c:?} to ptxas; write each argument as a list element of its own"
            ),
        )),
        None => Ok(format!("-Xptxas={}", list_element(flag))),
    }
}

/// The nvcc arguments that put `dirs` on the include path in order, as system directories or not.
pub fn include_dirs(dirs: &[String], system: bool, shell: Shell) -> Result<Vec<String>, Error> {
    // nvcc has no escape for these in a directory. The host compiler gets `-Xcompiler` flags
    // first, so all directories go the same way to keep their order.
    let through_host = dirs.iter().any(|dir| dir.contains([',', '\'', '$', '`', '"', '\\']));
    let mut args = Vec::new();
    for dir in dirs {
        match (through_host, system && shell == Shell::Posix) {
            (true, true) => args.extend([host_flag("-isystem", shell)?, host_flag(dir, shell)?]),
            (true, false) => args.push(host_flag(&format!("-I{dir}"), shell)?),
            (false, _) if system => args.extend(["-isystem".to_owned(), one_line(dir)?.to_owned()]),
            (false, _) => args.push(format!("-I{}", one_line(dir)?)),
        }
    }
    Ok(args)
}

/// Checks a flag that is written in nvcc's own grammar.
pub fn check_flag(flag: &str) -> Result<(), Error> {
    if flag.contains(['$', '`']) {
        return Err(Error::refused(
            flag,
            "its inner shell would expand `$` and backticks; use `defines` or `host-flags`, which \
             arrive as written",
        ));
    }
    let name = one_line(flag)?.split('=').next().unwrap_or(flag);
    match DROPPED.iter().find(|(names, _)| names.contains(&name)) {
        Some((_, instead)) => Err(Error::refused(flag, *instead)),
        None => Ok(()),
    }
}

/// Checks the path of a file that nvcc reads or writes.
pub fn check_path(path: &str) -> Result<(), Error> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let in_path = path.chars().find(|c| matches!(c, '$' | '`' | '"' | '\\') || c.is_control());
    match in_path.or(name.contains(',').then_some(',')) {
        Some(c) => Err(Error::refused(
            path,
            format!("it mangles paths with {c:?}; rename the file or folder"),
        )),
        None => Ok(()),
    }
}

/// `word` as one word of a POSIX shell command.
pub fn posix(word: &str) -> String {
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// `word` as one word of a Windows command line, by the rules of the C runtime.
pub fn windows(word: &str) -> String {
    if !word.is_empty() && !word.contains([' ', '\t', '"', '&', '|', '<', '>', '^', '(', ')']) {
        return word.to_owned();
    }
    let mut quoted = String::from('"');
    let mut backslashes = 0;
    for c in word.chars() {
        if c == '"' {
            quoted.push_str(&"\\".repeat(backslashes + 1));
        }
        backslashes = if c == '\\' { backslashes + 1 } else { 0 };
        quoted.push(c);
    }
    quoted + &"\\".repeat(backslashes) + "\""
}

fn is_plain(c: char) -> bool {
    c.is_alphanumeric() || "_-+=/.,:@".contains(c)
}

fn one_line(text: &str) -> Result<&str, Error> {
    match text.contains(['\n', '\r', '\0']) {
        true => {
            Err(Error::refused(&text.escape_default().to_string(), "an argument must be one line"))
        }
        false => Ok(text),
    }
}

/// `text` as one element of an nvcc option list.
fn list_element(text: &str) -> String {
    text.replace('\\', r"\\").replace(',', r"\,").replace('"', "\\\"")
}
