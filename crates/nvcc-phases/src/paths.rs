//! Which flags let line numbers and paths into a compile's results, and how to make those relative.

use cubuild_os::search;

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

/// The starts of paths that a host compiler's flags replace, each list in the order of rising priority.
#[derive(Debug, Clone, Default)]
pub struct PrefixMaps {
    /// Those for `__FILE__` and its kin.
    pub in_code: Vec<String>,
    /// Those for debug information.
    pub in_debug_information: Vec<String>,
}

impl PrefixMaps {
    /// The maps among the `flags` of GCC or clang.
    pub fn of(flags: &[String]) -> Self {
        let starts = |options: &[&str]| -> Vec<String> {
            let maps =
                flags.iter().filter_map(|flag| options.iter().find_map(|it| flag.strip_prefix(it)));
            maps.filter_map(|map| Some(map.split_once('=')?.0.to_owned())).collect()
        };
        let of_both = "-ffile-prefix-map=";
        Self {
            // GCC takes this option in after the other, wherever it stands.
            in_code: [starts(&["-fmacro-prefix-map="]), starts(&[of_both])].concat(),
            in_debug_information: starts(&["-fdebug-prefix-map=", of_both]),
        }
    }
}

/// The contents of the arrays of bytes in `ptx`, which spells them as numbers.
pub fn strings_of_ptx(ptx: &[u8]) -> Vec<u8> {
    let lists = search::find_all(ptx, "] = {").map(|at| &ptx[at + "] = {".len()..]);
    let lists = lists.map(|rest| &rest[..search::find(rest, "}").unwrap_or(rest.len())]);
    let numbers = lists.flat_map(|list| list.split(|byte| *byte == b',').chain([&b"0"[..]]));
    numbers.filter_map(|number| str::from_utf8(number).ok()?.trim().parse::<u8>().ok()).collect()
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
