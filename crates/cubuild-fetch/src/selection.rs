//! Which submodules of a repository are fetched with it.

use std::collections::BTreeSet;

use cubuild_os::Digest;

/// The submodules that a dependency wants.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Submodules {
    /// All, with their own submodules.
    All,
    /// Those at or below these paths, with their own submodules. A path that leads into a submodule
    /// takes that one with just the nested submodules that are named.
    Only(BTreeSet<String>),
}

impl Submodules {
    /// Those at or below `paths`, however the paths are spelled and ordered.
    pub fn at(paths: &[String]) -> Self {
        let plain = |path: &String| {
            path.split('/').filter(|name| !["", "."].contains(name)).collect::<Vec<_>>().join("/")
        };
        let paths: BTreeSet<String> = paths.iter().map(plain).collect();
        if paths.contains("") { Self::All } else { Self::Only(paths) }
    }

    /// What is wanted of the submodules of the submodule at `path`, if that one is wanted at all.
    pub(crate) fn within(&self, path: &str) -> Option<Self> {
        let Self::Only(paths) = self else { return Some(Self::All) };
        if paths.iter().any(|named| is_at_or_below(path, named)) {
            return Some(Self::All);
        }
        let nested = paths.iter().filter_map(|named| named.strip_prefix(path)?.strip_prefix('/'));
        let nested: BTreeSet<String> = nested.map(str::to_owned).collect();
        (!nested.is_empty()).then_some(Self::Only(nested))
    }

    /// Whether a path names the submodule at `path` itself, or one within it.
    pub(crate) fn names(&self, path: &str) -> bool {
        matches!(self, Self::Only(paths) if paths.iter().any(|named| is_at_or_below(named, path)))
    }

    /// A path that means none of the submodules at `present`.
    pub(crate) fn unknown_path(&self, present: &[&str]) -> Option<&str> {
        let Self::Only(paths) = self else { return None };
        let means = |named, path| is_at_or_below(path, named) || is_at_or_below(named, path);
        let mut paths = paths.iter().map(String::as_str);
        paths.find(|named| !present.iter().any(|path| means(named, path)))
    }

    /// What follows the commit in the name of the tree, since each choice gives another tree.
    pub(crate) fn suffix(&self) -> String {
        match self {
            Self::All => String::new(),
            Self::Only(paths) => format!("-{:.16}", Digest::of_parts(paths).to_string()),
        }
    }
}

fn is_at_or_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
