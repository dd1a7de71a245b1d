//! Options files, for the commands that would be too long without them and for no others.

use std::ops::Range;

use cuda_arch::escape;

use super::context::Context;
use crate::action::Action;
use crate::path::FilePath;

/// Linux takes 128 KiB in the one argument of `sh -c`, and cmd.exe 8,191 characters in all.
pub(super) fn is_too_long(cx: &Context<'_>, args: &[String]) -> bool {
    let limit = if cx.is_windows() { 7_000 } else { 100_000 };
    args.iter().map(|arg| arg.len() + 3).sum::<usize>() > limit
}

/// Moves the arguments of an archiver or a linker, after the first `keep`, into a file.
pub(super) fn shorten(cx: &Context<'_>, action: &mut Action, keep: usize) {
    if is_too_long(cx, &action.args) {
        move_to_file(cx, action, keep..action.args.len(), "@");
    }
}

/// Moves a compile's include directories into a file. They are what makes its line long.
pub(super) fn shorten_compile(cx: &Context<'_>, action: &mut Action, nvcc: bool) {
    let is_dir = |arg: &String| arg.len() > 2 && arg.starts_with("-I");
    let first = action.args.iter().position(is_dir);
    let Some(first) = first.filter(|_| is_too_long(cx, &action.args)) else { return };
    let dirs = first..first + action.args[first..].iter().take_while(|arg| is_dir(arg)).count();
    // On Windows, nvcc would read the file in the system's code page.
    if !(nvcc && cx.msvc) || action.args[dirs.clone()].concat().is_ascii() {
        move_to_file(cx, action, dirs, if nvcc { "--options-file=" } else { "@" });
    }
}

/// Has the backend write the arguments `moved` to a file, and puts `option` with that file in their place.
fn move_to_file(cx: &Context<'_>, action: &mut Action, moved: Range<usize>, option: &str) {
    let quote = |arg: String| match cx.msvc {
        true => escape::windows(&arg),
        false if arg.contains([' ', '\t', '\\', '"', '\'']) => {
            format!("\"{}\"", arg.replace('\\', r"\\").replace('"', "\\\""))
        }
        false => arg,
    };
    let file = FilePath::Build(format!("options/{}.rsp", action.outputs[0]));
    let moved = action.args.splice(moved, [format!("{option}{}", cx.layout.argument(&file))]);
    let mut text: String = moved.map(|arg| quote(arg) + "\n").collect();
    // Microsoft's tools read a file as UTF-8 only if it starts with a byte order mark.
    if cx.msvc && !text.is_ascii() {
        text.insert(0, '\u{feff}');
    }
    action.write_files.push((file, text));
}
