//! nvcc's intermediate files. Left to itself, nvcc would keep them in the project's root.

use crate::action::{Action, ActionKind};
use crate::graph::ActionGraph;
use crate::lists::flag_if;
use crate::path::FilePath;

/// An empty file, whose only job is that backends make its directory.
pub const KEEP_MARKER: &str = ".kept";

/// Gives each run of `nvcc` that keeps its files a directory of its own. With `everywhere`, all do.
pub(super) fn redirect(graph: &mut ActionGraph, nvcc: &str, everywhere: bool) {
    let runs_nvcc = |action: &Action| {
        matches!(action.kind, ActionKind::Compile | ActionKind::DeviceLink)
            && action.args.iter().any(|arg| arg == nvcc)
    };
    for action in graph.actions.iter_mut().filter(|action| runs_nvcc(action)) {
        let has = |wanted: &[&str]| {
            let options = action.args.iter().filter(|arg| arg.starts_with('-'));
            let mut names = options.filter_map(|arg| arg.trim_start_matches('-').split('=').next());
            names.any(|name| wanted.contains(&name))
        };
        let keeps = has(&["keep", "save-temps"]);
        if !(everywhere || keeps) || has(&["keep-dir"]) {
            continue;
        }
        let output = action.outputs[0].as_str();
        let below_top = output.split_once('/').map_or(output, |(_, rest)| rest);
        let dir = FilePath::build(&format!("keep/{below_top}"));
        action.args.extend(flag_if(!keeps, "--keep"));
        action.args.extend(["--keep-dir".to_owned(), graph.layout.argument(&dir)]);
        action.write_files.push((dir.with_suffix(&format!("/{KEEP_MARKER}")), String::new()));
    }
}
