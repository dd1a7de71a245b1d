//! The flags that keep this machine's directories out of `__FILE__` and of debug information.

use cuda_arch::Version;

use super::preprocessor::Preprocessor;
use super::{Planner, unique};
use crate::FilePath;

/// A directory, and what the compiler writes in place of it and its last slash.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Replacement<'a> {
    dir: &'a str,
    text: &'static str,
}

impl Planner<'_> {
    /// Makes `__FILE__` relative to the root, so that objects do not depend on the checkout's path.
    ///
    /// With `hide_paths`, a header from outside the project is named as an `#include` names it.
    pub(super) fn path_flags(&self, preprocessor: &Preprocessor, debug: bool) -> Vec<String> {
        let host = &self.toolchain.host;
        let old = host.version != Version::default() && host.version.major() < 10;
        if self.msvc() || old {
            return Vec::new();
        }
        let mut replacements = vec![Replacement { dir: self.layout.root(), text: "" }];
        if self.options.hide_paths {
            let is_outside = |dir: &&String| {
                matches!(self.layout.classify(&FilePath::new(dir)), FilePath::External(_))
            };
            let dirs = preprocessor.dirs.iter().filter(is_outside).chain(&preprocessor.system_dirs);
            replacements.extend(dirs.map(|dir| Replacement { dir, text: "" }));
            replacements.push(Replacement { dir: self.layout.build_dir(), text: "build/" });
            replacements.push(Replacement { dir: &self.toolchain.toolkit.root, text: "cuda/" });
        }
        replacements
            .retain(|Replacement { dir, .. }| !dir.contains('=') && !["", "/"].contains(dir));
        // Of the flags that match a path, the last one counts.
        replacements.sort_by_key(|replacement| replacement.dir.len());
        let mut flags = Vec::new();
        for Replacement { dir, text } in unique(replacements) {
            flags.push(format!("-fmacro-prefix-map={dir}/={text}"));
            if debug && self.options.hide_paths && dir != self.layout.root() {
                flags.push(format!("-fdebug-prefix-map={dir}=./{}", text.trim_end_matches('/')));
            }
        }
        flags
    }
}
