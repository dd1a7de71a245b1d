//! The flags that keep a launch's directories out of its outputs, for a user who asks for that.

use std::path::Path;

use cubuild_engine::is_within;
use cuda_arch::escape::{self, Shell};
use cuda_model::internal::prefix_maps;
use cuda_model::{ActionGraph, FilePath};
use nvcc_phases::Driver;

/// The flags to add to the compile `args` of `graph`, whose sources lie in its root or in `source_root`.
///
/// A source is then named from the top of its tree, and a header from elsewhere as an `#include` names it.
pub(crate) fn flags(
    args: &[String],
    graph: &ActionGraph,
    source_root: Option<&str>,
) -> Vec<String> {
    let cwd = graph.layout.root();
    let mut replacements = match source_root {
        Some(top) => vec![(top, ""), (cwd, "build/")],
        None => vec![(cwd, "")],
    };
    let toolkit = graph.toolkit_root.as_deref().filter(|root| *root != "/usr");
    replacements.extend(toolkit.map(|root| (root, "cuda/")));
    let dirs = nvcc_phases::include_dirs(args, Path::new(cwd));
    let is_outside = |dir: &&str| {
        let is_own = [cwd].into_iter().chain(source_root).any(|root| is_within(dir, root));
        matches!(FilePath::new(dir), FilePath::External(_))
            && (!is_own || dir.contains("-packages/"))
    };
    let outside = dirs.iter().map(|dir| dir.trim_end_matches('/')).filter(is_outside);
    replacements.extend(outside.map(|dir| (dir, "")));
    let maps = prefix_maps(replacements, |_| true);
    match Driver::of(&args[0]) {
        Some(Driver::Nvcc) => {
            maps.iter().flat_map(|flag| escape::host_flag(flag, Shell::Posix)).collect()
        }
        _ => maps,
    }
}
