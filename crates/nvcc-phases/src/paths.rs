//! Which flags let line numbers and paths into a compile's results, and how to make those relative.

use crate::markers::replace;

/// How far the paths of sources can reach a result, from the least to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PathUse {
    /// Neither they nor line numbers do.
    #[default]
    None,
    /// They stand in debug or line information as plain text, which can be made relative.
    Debug,
    /// They may be anywhere, in any encoding.
    Any,
}

impl PathUse {
    /// What a flag of GCC or clang does. An unknown one may do anything.
    pub fn of_host_flag(flag: &str) -> Self {
        // No shortcut would print what `-v` does, but it changes no output. CMake's checks have it.
        let unknown = if flag == "-v" { Self::None } else { Self::Any };
        crate::host_flags::path_use(flag).unwrap_or(unknown)
    }

    pub(crate) fn of_cicc_flag(flag: &str) -> Self {
        let has = |word: &&str| flag.starts_with('-') && flag.contains(word);
        match flag {
            "-generate-line-info" => Self::Debug,
            _ if flag == "-g" || ["line", "debug", "sanitize"].iter().any(has) => Self::Any,
            _ => Self::None,
        }
    }
}

/// `ptx` with `.` in place of the directory `root`, in the list of files of its line information.
pub fn with_relative_files(ptx: &[u8], root: &str) -> Vec<u8> {
    let absolute = format!(" \"{root}/");
    let lines = ptx.split_inclusive(|byte| *byte == b'\n');
    lines.fold(Vec::with_capacity(ptx.len()), |mut text, line| {
        match line.starts_with(b"\t.file\t") {
            true => text.extend(replace(line, &absolute, " \"./")),
            false => text.extend_from_slice(line),
        }
        text
    })
}
