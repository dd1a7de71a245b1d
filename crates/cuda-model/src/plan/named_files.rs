//! The files that flags and arguments may name, such as a linker's version script.
//!
//! They become optional inputs, so a word that is no file does no harm.

use crate::command::Command;
use crate::lists::unique;
use crate::path::{FilePath, Layout};

/// Options whose value is a file that the tool writes, or no file at all.
const NOT_READ: &str = "-Map --Map --out-implib -o -MF -MT --keep-dir -keep-dir --time -time \
    --dependency-file -soname -rpath";

/// The files that a compiler's flags may name for reading. A define's value is only text.
pub(super) fn read_by_compiler<'a>(
    flags: impl IntoIterator<Item = &'a String>,
    layout: &Layout,
) -> Vec<FilePath> {
    let mut previous = "";
    let is_no_define = |flag: &&'a String| {
        std::mem::replace(&mut previous, flag) != "-D"
            && !flag.trim_start_matches("-Xcompiler=").starts_with("-D")
    };
    named_in(flags.into_iter().filter(is_no_define), layout)
}

/// The files that a command's arguments may name for reading.
pub(super) fn named_by(command: &Command, layout: &Layout) -> Vec<FilePath> {
    let Some(dir) = &command.working_dir else { return named_in(&command.args, layout) };
    let from_there = Layout::new(&layout.absolute(dir), layout.build_dir());
    let paths = named_in(&command.args, &from_there).into_iter();
    paths.map(|path| layout.file(&from_there.absolute(&path))).collect()
}

/// The files that any tool's arguments may name for reading.
pub(super) fn named_in<'a>(
    flags: impl IntoIterator<Item = &'a String>,
    layout: &Layout,
) -> Vec<FilePath> {
    let (mut paths, mut previous) = (Vec::new(), "");
    for flag in flags {
        let pieces = flag.split(|c| flag.starts_with('-') && [',', '='].contains(&c));
        for piece in pieces.filter(|piece| !matches!(*piece, "-Wl" | "-Xlinker")) {
            let name = piece.strip_prefix('@').or(piece.strip_prefix("-T")).unwrap_or(piece);
            let is_path =
                !name.starts_with('-') && !name.is_empty() && !name.contains(['\n', '\0']);
            if is_path && is_read_after(previous) {
                paths.push(layout.file(name));
            }
            previous = piece;
        }
    }
    unique(paths)
}

fn is_read_after(option: &str) -> bool {
    !option.starts_with("-fopt-info") && !NOT_READ.split(' ').any(|known| known == option)
}
