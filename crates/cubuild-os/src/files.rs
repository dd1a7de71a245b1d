//! Finding programs, and writing files so that nobody sees half of one.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::scratch::Scratch;
use crate::stamp::{FileKind, Stamp};

/// A path in the model's form: text with forward slashes.
pub fn path_text(path: impl AsRef<Path>) -> String {
    let text = path.as_ref().to_string_lossy();
    if cfg!(windows) {
        text.replace(r"\\?\UNC\", r"\\").trim_start_matches(r"\\?\").replace('\\', "/")
    } else {
        text.into_owned()
    }
}

/// The program `name` in the first directory of `path` that has it.
pub fn which(name: &str, path: Option<&OsStr>) -> Option<PathBuf> {
    let bare = name.strip_suffix(std::env::consts::EXE_SUFFIX).unwrap_or(name);
    let file = [bare, std::env::consts::EXE_SUFFIX].concat();
    let found =
        std::env::split_paths(path?).map(|dir| dir.join(&file)).find(|file| is_program(file))?;
    std::path::absolute(found).ok()
}

fn is_program(path: &Path) -> bool {
    Stamp::of(path)
        .is_some_and(|stamp| stamp.kind == FileKind::File && (stamp.executable || cfg!(windows)))
}

/// Whether two paths are equal, or lead to one file or directory.
pub fn is_same_file(one: &str, other: &str) -> bool {
    let real = |path: &str| Path::new(path).canonicalize().ok();
    one == other || real(one).is_some_and(|one| Some(one) == real(other))
}

/// Replaces a file in one step, and makes its directory if need be.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (scratch, mut file) = Scratch::file_beside(path)?;
    file.write_all(bytes)?;
    scratch.persist(path)
}

/// Writes a file unless it has these bytes already, and tells whether it did.
pub fn write_if_changed(path: &Path, bytes: &[u8]) -> io::Result<bool> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(false);
    }
    write_atomically(path, bytes).map(|()| true)
}

/// Removes a file that need not exist.
pub fn remove_file(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// The number of the user whose rights this process has. It is 0 where users have no numbers.
#[allow(unsafe_code)]
pub fn user() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    #[cfg(unix)]
    return unsafe { libc::geteuid() };
    #[cfg(not(unix))]
    return 0;
}

/// Makes a directory that only this user can enter, unless there is one. Another user's is refused.
pub fn create_private_dir(dir: &Path) -> io::Result<()> {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, MetadataExt};
        let made = fs::DirBuilder::new().mode(0o700).create(dir);
        let found = fs::symlink_metadata(dir).map_err(|error| made.err().unwrap_or(error))?;
        if found.is_dir() && found.uid() == user() && found.mode() & 0o077 == 0 {
            return Ok(());
        }
    }
    Err(io::Error::other(format!("`{}` is not private", dir.display())))
}

/// Whether a program is a script, by its first line.
pub fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    let read = std::fs::File::open(program)
        .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start));
    read.is_ok() && start == *b"#!"
}
