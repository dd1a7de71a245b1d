//! The flags that keep this machine's directories out of `__FILE__` and of debug information.

use cuda_arch::Version;

use crate::path::FilePath;
use crate::plan::context::Context;
use crate::plan::preprocessor::Preprocessor;

/// Makes `__FILE__` relative to the root, so that objects do not depend on the checkout's path.
///
/// With `hide_paths`, a header from outside the project is named as an `#include` names it.
pub(super) fn path_flags(
    cx: &Context<'_>,
    preprocessor: &Preprocessor,
    debug: bool,
) -> Vec<String> {
    let (version, layout) = (cx.toolchain.host.version, cx.layout);
    if cx.msvc || (version != Version::default() && version.major() < 10) {
        return Vec::new();
    }
    let mut replacements = vec![(layout.root(), "")];
    if cx.options.hide_paths {
        replacements
            .extend([(layout.build_dir(), "build/"), (&cx.toolchain.toolkit.root, "cuda/")]);
        let is_outside = |dir: &&String| matches!(layout.file(dir), FilePath::External(_));
        let dirs = preprocessor.dirs.iter().filter(is_outside).chain(&preprocessor.system_dirs);
        replacements.extend(dirs.map(|dir| (dir.as_str(), "")));
    }
    prefix_maps(replacements, |dir| debug && cx.options.hide_paths && dir != layout.root())
}

/// The flags with which GCC and clang write the text of a pair in place of its directory and its last slash.
///
/// They do so in `__FILE__`, and for the directories that are `in_debug_information` there too. The order of
/// the flags does not depend on the paths, as long as the directories lie in each other in the same way.
pub fn prefix_maps(
    replacements: Vec<(&str, &str)>,
    in_debug_information: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut ordered: Vec<(&str, &str)> = Vec::new();
    for (dir, text) in replacements {
        let is_new = ordered.iter().all(|(other, _)| *other != dir);
        if is_new && !dir.contains('=') && !["", "/"].contains(&dir) {
            // Of the flags that match a path, the last one counts.
            let first_inside = ordered.iter().position(|(other, _)| other.starts_with(dir));
            ordered.insert(first_inside.unwrap_or(ordered.len()), (dir, text));
        }
    }
    let mut flags = Vec::new();
    for (dir, text) in ordered {
        flags.push(format!("-fmacro-prefix-map={dir}/={text}"));
        if in_debug_information(dir) {
            flags.push(format!("-fdebug-prefix-map={dir}=./{}", text.trim_end_matches('/')));
        }
    }
    flags
}
