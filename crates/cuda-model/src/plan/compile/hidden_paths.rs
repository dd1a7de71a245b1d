//! The flags that keep this machine's directories out of `__FILE__` and of debug information.

use cuda_arch::Version;

use crate::lists::unique;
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
    // Each directory, with what the compiler writes in place of it and of its last slash.
    let mut replacements = vec![(layout.root(), "")];
    if cx.options.hide_paths {
        let is_outside = |dir: &&String| matches!(layout.file(dir), FilePath::External(_));
        let dirs = preprocessor.dirs.iter().filter(is_outside).chain(&preprocessor.system_dirs);
        replacements.extend(dirs.map(|dir| (dir.as_str(), "")));
        replacements
            .extend([(layout.build_dir(), "build/"), (&cx.toolchain.toolkit.root, "cuda/")]);
    }
    replacements.retain(|(dir, _)| !dir.contains('=') && !["", "/"].contains(dir));
    // Of the flags that match a path, the last one counts.
    replacements.sort_by_key(|(dir, _)| dir.len());
    let mut flags = Vec::new();
    for (dir, text) in unique(replacements) {
        flags.push(format!("-fmacro-prefix-map={dir}/={text}"));
        if debug && cx.options.hide_paths && dir != layout.root() {
            flags.push(format!("-fdebug-prefix-map={dir}=./{}", text.trim_end_matches('/')));
        }
    }
    flags
}
