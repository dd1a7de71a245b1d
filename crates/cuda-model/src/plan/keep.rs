//! nvcc's intermediate files. Left to itself, nvcc would keep them in the project's root.

use crate::{ActionGraph, ActionKind, FilePath};

/// An empty file, whose only job is that backends make its directory.
pub const KEEP_MARKER: &str = ".kept";

/// Gives each run of `nvcc` that keeps its files a directory of its own. With `everywhere`, all do.
pub(super) fn redirect(graph: &mut ActionGraph, nvcc: &str, everywhere: bool) {
    let of_tools = graph
        .actions
        .iter_mut()
        .filter(|own| matches!(own.kind, ActionKind::Compile | ActionKind::DeviceLink));
    for action in of_tools.filter(|action| action.args.iter().any(|arg| arg == nvcc)) {
        let has = |names: &[&str]| {
            let options = action.args.iter().filter(|arg| arg.starts_with('-'));
            options
                .filter_map(|arg| arg.trim_start_matches('-').split('=').next())
                .any(|name| names.contains(&name))
        };
        let keeps = has(&["keep", "save-temps"]);
        if !(everywhere || keeps) || has(&["keep-dir"]) {
            continue;
        }
        let output = action.outputs[0].as_str();
        let dir = FilePath::build(&format!(
            "keep/{}",
            output.split_once('/').map_or(output, |(_, rest)| rest)
        ));
        action.args.extend((!keeps).then(|| "--keep".to_owned()));
        action.args.extend(["--keep-dir".to_owned(), graph.layout.argument(&dir)]);
        action.write_files.push((dir.with_suffix(&format!("/{KEEP_MARKER}")), String::new()));
    }
}
