//! Options files, for the commands that would be too long without them and for no others.

use cuda_arch::escape;

use super::Planner;
use crate::{Action, FilePath};

impl Planner<'_> {
    /// Linux takes 128 KiB in the one argument of `sh -c`, and cmd.exe 8,191 characters in all.
    fn too_long<'s>(&self, args: impl IntoIterator<Item = &'s String>) -> bool {
        let limit = if self.toolchain.platform.is_windows() { 7_000 } else { 100_000 };
        args.into_iter().map(|arg| arg.len() + 3).sum::<usize>() > limit
    }

    /// Moves the arguments of an archiver or a linker, after the first `keep`, into a file.
    pub(super) fn shorten(&self, action: &mut Action, keep: usize) {
        if self.too_long(&action.args) {
            let moved = action.args.split_off(keep);
            let file = self.write_options(action, &moved);
            action.args.push(format!("@{file}"));
        }
    }

    /// Moves a compile's include directories into a file. They are what makes its line long.
    pub(super) fn shorten_compile(&self, action: &mut Action, nvcc: bool) {
        if !self.too_long(&action.args) {
            return;
        }
        let is_dir = |arg: &String| arg.len() > 2 && arg.starts_with("-I");
        let Some(first) = action.args.iter().position(is_dir) else { return };
        let count = action.args[first..].iter().take_while(|arg| is_dir(arg)).count();
        // On Windows, nvcc would read the file in the system's code page.
        if nvcc && self.msvc() && !action.args[first..first + count].concat().is_ascii() {
            return;
        }
        let moved: Vec<String> = action.args.drain(first..first + count).collect();
        let file = self.write_options(action, &moved);
        action.args.insert(
            first,
            if nvcc { format!("--options-file={file}") } else { format!("@{file}") },
        );
    }

    /// The objects of a device link, or an archive of them if they are too many.
    ///
    /// An options file would not help: nvcc spells its contents out again for nvlink.
    pub(super) fn pack_if_long(&mut self, index: usize, objects: &[FilePath]) -> Vec<FilePath> {
        let args: Vec<String> = objects.iter().map(|path| self.layout.argument(path)).collect();
        if !self.too_long(&args) {
            return objects.to_vec();
        }
        let archive =
            self.intermediate(index, if self.msvc() { "device-link.lib" } else { "device-link.a" });
        let action = self.archive(
            format!("gather the device code of {}", self.nodes[index].name),
            objects,
            archive.clone(),
        );
        self.graph.actions.push(action);
        vec![archive]
    }

    /// Has the backend write `args` to a file first, and returns that file as an argument.
    fn write_options(&self, action: &mut Action, args: &[String]) -> String {
        let quote = |arg: &String| match self.msvc() {
            true => escape::windows(arg),
            false if arg.contains([' ', '\t', '\\', '"', '\'']) => {
                format!("\"{}\"", arg.replace('\\', r"\\").replace('"', "\\\""))
            }
            false => arg.clone(),
        };
        let file = FilePath::Build(format!("options/{}.rsp", action.outputs[0]));
        let argument = self.layout.argument(&file);
        let mut text: String = args.iter().map(|arg| quote(arg) + "\n").collect();
        // Microsoft's tools read a file as UTF-8 only if it starts with a byte order mark.
        if self.msvc() && !text.is_ascii() {
            text.insert(0, '\u{feff}');
        }
        action.write_files.push((file, text));
        argument
    }
}
