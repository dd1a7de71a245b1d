//! Files that no compiler makes: names for objects, generated files, copies, and files in flags.

use std::collections::BTreeSet;

use super::{Planner, strings, unique};
use crate::names::name_of_folder;
use crate::{Action, ActionKind, Command, FilePath, Instance, Layout, Product};

/// Options whose value is a file that the tool writes, or no file at all.
const NOT_READ: [&str; 14] = [
    "-Map",
    "--Map",
    "--out-implib",
    "-o",
    "-MF",
    "-MT",
    "--keep-dir",
    "-keep-dir",
    "--time",
    "-time",
    "--dependency-file",
    "-soname",
    "-rpath",
    "-fopt-info",
];

impl<'a> Planner<'a> {
    /// The file at `path`, or all the outputs if that is the directory of a command or of device code.
    pub(super) fn files_at(&self, path: &FilePath) -> Vec<FilePath> {
        let path = self.layout.classify(path);
        let folder = path.as_str().split_once('/').map(|(_, folder)| name_of_folder(folder));
        let owner = folder.and_then(|name| self.indices.get(name.as_str()));
        let Some(&owner) = owner.filter(|_| matches!(path, FilePath::Build(_))) else {
            return vec![path];
        };
        match (self.nodes[owner].target, self.product_of(owner)) {
            (None, _) if self.command_of(owner).dir() == path => {
                self.command_of(owner).all_outputs()
            }
            (Some(target), Some(product))
                if target.kind.is_device() && target.device_dir() == path =>
            {
                product.artifacts.clone()
            }
            _ => vec![path],
        }
    }

    pub(super) fn command_of(&self, index: usize) -> &'a Command {
        &self.project.commands[index - self.project.targets.len()]
    }

    /// The outputs of the nodes whose files this one uses.
    pub(super) fn made_first(&self, index: usize) -> Vec<FilePath> {
        unique(
            self.nodes[index].makers.iter().flat_map(|maker| self.planned[*maker].outputs.clone()),
        )
    }

    /// Places a target's data beside its output.
    pub(super) fn data(&mut self, index: usize, product: &mut Product) {
        let beside = product
            .file
            .as_ref()
            .map_or("bin/", |file| file.as_str().trim_end_matches(file.file_name()));
        for from in self.project.targets[index]
            .data
            .iter()
            .flat_map(|path| self.files_at(path))
            .collect::<Vec<_>>()
        {
            let to = FilePath::build(&format!("{beside}{}", from.file_name()));
            self.copy(&from, &to);
            product.artifacts.push(to);
        }
    }

    /// Plans a copy, unless it is planned already: several targets may want the same file.
    pub(super) fn copy(&mut self, from: &FilePath, to: &FilePath) {
        if from == to || !self.copies.insert((from.clone(), to.clone())) {
            return;
        }
        let paths = [self.layout.argument(from), self.layout.argument(to)];
        let args = match self.toolchain.platform.is_windows() {
            true => strings(["cmd", "/c", "copy", "/y"])
                .into_iter()
                .chain(paths.map(|path| path.replace('/', "\\")))
                .collect(),
            false => strings(["cp", "-f"]).into_iter().chain(paths).collect(),
        };
        let mut action = Action::new(ActionKind::Copy, format!("copy {from}"), args, to.clone());
        action.inputs.push(from.clone());
        self.graph.actions.push(action);
    }
}

/// Makes an input of each optional one that is among `texts` or that an earlier action writes,
/// so that it is waited for.
pub(super) fn require_built_inputs(actions: &mut [Action], texts: &[(FilePath, String)]) {
    let is_built = |path: &FilePath| matches!(path, FilePath::Build(_));
    if !actions.iter().flat_map(|action| &action.optional_inputs).any(is_built) {
        return;
    }
    let mut written: BTreeSet<FilePath> = texts.iter().map(|(path, _)| path.clone()).collect();
    for action in actions {
        for path in action.optional_inputs.extract_if(.., |path| written.contains(path)) {
            if !action.inputs.contains(&path) {
                action.inputs.push(path);
            }
        }
        written.extend(action.outputs.iter().cloned());
    }
}

/// A relative path for the object of `source` that every backend can express, and no other has.
pub(super) fn object_name(source: &FilePath) -> String {
    let safe = |c: char| c.is_alphanumeric() || "_-.+/".contains(c);
    match source {
        FilePath::Source(path) if path.chars().all(safe) && !path.contains("..") => path.clone(),
        _ => {
            let root = if matches!(source, FilePath::Build(_)) { "build" } else { "" };
            let name: String =
                source.file_name().chars().map(|c| if safe(c) { c } else { '_' }).collect();
            format!(".{:016x}/{name}", fnv(root.bytes().chain(source.as_str().bytes())))
        }
    }
}

/// What tells the object of an instance from the others of its source.
pub(super) fn instance_suffix(instance: &Instance) -> String {
    format!(".{:.60}.{:08x}", instance.label(), fnv(instance.description().bytes()) >> 32)
}

/// A hash that stays the same in every release, as names of outputs must.
fn fnv(bytes: impl Iterator<Item = u8>) -> u64 {
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

/// The files that a compiler's flags may name for reading. A define's value is only text.
pub(super) fn read_by_compiler<'a>(
    flags: impl IntoIterator<Item = &'a String>,
    layout: &Layout,
) -> Vec<FilePath> {
    let mut previous = "";
    let is_define = |previous: &str, flag: &str| {
        previous == "-D" || flag.trim_start_matches("-Xcompiler=").starts_with("-D")
    };
    named_in(
        flags.into_iter().filter(|flag| !is_define(std::mem::replace(&mut previous, flag), flag)),
        layout,
    )
}

/// The files that a command's arguments may name for reading.
pub(super) fn named_by(command: &Command, layout: &Layout) -> Vec<FilePath> {
    let Some(dir) = &command.working_dir else { return named_in(&command.args, layout) };
    let from_there = Layout::new(&layout.absolute(dir), layout.build_dir());
    let paths = named_in(&command.args, &from_there).into_iter();
    paths.map(|path| layout.classify(&FilePath::new(&from_there.absolute(&path)))).collect()
}

/// The files that arguments may name for reading, such as a linker's version script.
pub(super) fn named_in<'a>(
    flags: impl IntoIterator<Item = &'a String>,
    layout: &Layout,
) -> Vec<FilePath> {
    let mut paths = Vec::new();
    let mut previous = "";
    for flag in flags {
        let pieces: Vec<&str> =
            if flag.starts_with('-') { flag.split([',', '=']).collect() } else { vec![flag] };
        for piece in pieces.into_iter().filter(|piece| !matches!(*piece, "-Wl" | "-Xlinker")) {
            let name =
                piece.strip_prefix('@').or_else(|| piece.strip_prefix("-T")).unwrap_or(piece);
            let written = NOT_READ
                .iter()
                .any(|option| previous == *option || previous.starts_with("-fopt-info"));
            if !written
                && !name.starts_with('-')
                && !name.is_empty()
                && !name.contains(['\n', '\0'])
            {
                paths.push(layout.classify(&FilePath::new(name)));
            }
            previous = piece;
        }
    }
    unique(paths)
}
