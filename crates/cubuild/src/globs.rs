//! Patterns of files. `*` stays within a directory, `**` crosses them, and `{a,b}` is either.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use cuda_model::{FilePath, Layout};
use glob::{MatchOptions, Pattern};

use crate::error::RequestError;

/// Hidden files, such as an editor's `.#kernel.cu`, match only a pattern that spells their dot.
const OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

const MAX_ALTERNATIVES: usize = 1024;

pub(crate) struct Glob(Vec<Alternative>);

/// The fixed directories at the start of a pattern, and the pattern for what lies below them.
struct Alternative {
    base: FilePath,
    rest: Option<Pattern>,
}

pub(crate) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

impl Glob {
    /// The pattern `text` in the directory `dir`, whose own name is taken literally.
    pub(crate) fn new(dir: &FilePath, text: &str, layout: &Layout) -> Result<Self, RequestError> {
        let text = text.replace('\\', "/");
        // A variable may have put a directory with brackets in its name at the start.
        let known = [layout.build_dir(), layout.root()]
            .into_iter()
            .find_map(|top| Some((FilePath::new(top), text.strip_prefix(top)?.strip_prefix('/')?)));
        let (dir, text) = known.unwrap_or((dir.clone(), &text));
        let alternative = |text: String| {
            let literal =
                !is_pattern(&text) || Path::new(&layout.absolute(&join(&dir, &text))).is_file();
            let fixed = if literal {
                text.len()
            } else {
                text[..text.find(['*', '?', '[', '{']).unwrap_or(0)]
                    .rfind('/')
                    .map_or(0, |at| at + 1)
            };
            let rest =
                (!literal).then(|| Pattern::new(&text[fixed..])).transpose().map_err(|error| {
                    RequestError::Pattern { pattern: text.clone(), reason: error.msg }
                })?;
            Ok(Alternative { base: layout.classify(&join(&dir, &text[..fixed])), rest })
        };
        alternatives(text)?.into_iter().map(alternative).collect::<Result<_, _>>().map(Self)
    }

    /// Whether `path` matches, or lies in a directory that the pattern names outright.
    fn matches(&self, path: &FilePath) -> bool {
        self.0.iter().any(|Alternative { base, rest }| {
            let below = match base.as_str() {
                _ if std::mem::discriminant(base) != std::mem::discriminant(path) => None,
                "." => Some(path.as_str()),
                base => path.as_str().strip_prefix(base).and_then(|below| {
                    if below.is_empty() { Some(below) } else { below.strip_prefix('/') }
                }),
            };
            below.is_some_and(|below| {
                rest.as_ref().is_none_or(|pattern| pattern.matches_with(below, OPTIONS))
            })
        })
    }

    /// Those of `paths` that match. Only the ones below the pattern's fixed directories are tried.
    pub(crate) fn select<'a>(
        &'a self,
        paths: &'a BTreeSet<FilePath>,
    ) -> impl Iterator<Item = &'a FilePath> {
        let candidates = self.0.iter().flat_map(move |Alternative { base, .. }| {
            let start = if base.as_str() == "." { "" } else { base.as_str() };
            let first = match base {
                FilePath::Source(_) => FilePath::Source(start.to_owned()),
                FilePath::Build(_) => FilePath::Build(start.to_owned()),
                FilePath::External(_) => FilePath::External(start.to_owned()),
            };
            paths.range(first..).take_while(move |path| path.as_str().starts_with(start))
        });
        candidates.filter(|path| self.matches(path))
    }

    /// The files that match, sorted. Each directory that is listed is added to `listed`.
    ///
    /// Files of the build directory do not exist yet, so they are taken from `generated`.
    pub(crate) fn expand(
        &self,
        layout: &Layout,
        top: &Path,
        generated: &BTreeSet<FilePath>,
        listed: &mut BTreeSet<String>,
    ) -> Vec<FilePath> {
        let mut found = BTreeSet::new();
        for Alternative { base, rest } in &self.0 {
            let absolute = layout.absolute(base);
            match rest {
                _ if matches!(base, FilePath::Build(_)) => {
                    found.extend(self.select(generated).cloned())
                }
                None => found.extend(Path::new(&absolute).is_file().then(|| base.clone())),
                Some(pattern) => found.extend(
                    walk(Path::new(&absolute), pattern, top, listed)
                        .iter()
                        .map(|below| join(base, below)),
                ),
            }
        }
        found.into_iter().collect()
    }
}

pub(crate) fn join(dir: &FilePath, path: &str) -> FilePath {
    match FilePath::new(path) {
        FilePath::Source(relative) if matches!(dir, FilePath::Build(_)) => {
            FilePath::build(&format!("{dir}/{relative}"))
        }
        FilePath::Source(relative) if dir.as_str() != "." => {
            FilePath::new(&format!("{dir}/{relative}"))
        }
        path => path,
    }
}

fn alternatives(text: &str) -> Result<Vec<String>, RequestError> {
    let (mut done, mut open) = (Vec::new(), vec![text.to_owned()]);
    for _ in 0..MAX_ALTERNATIVES {
        let Some(next) = open.pop() else { return Ok(done) };
        match next.find('}').and_then(|close| Some((next[..close].rfind('{')?, close))) {
            Some((start, close)) => open.extend(
                next[start + 1..close]
                    .split(',')
                    .map(|choice| [&next[..start], choice, &next[close + 1..]].concat()),
            ),
            None => done.push(next),
        }
    }
    Err(RequestError::TooManyAlternatives { pattern: text.to_owned() })
}

/// The paths below `base` that match. A directory is entered once, however many links lead to it.
fn walk(base: &Path, pattern: &Pattern, top: &Path, listed: &mut BTreeSet<String>) -> Vec<String> {
    let parts: Vec<&str> = pattern.as_str().split('/').collect();
    let deep_from = parts.iter().position(|part| *part == "**").unwrap_or(usize::MAX);
    let may_enter = |name: &str, depth: usize| match depth >= deep_from {
        true => !name.starts_with('.') || parts.contains(&name),
        false => {
            depth + 1 < parts.len()
                && Pattern::new(parts[depth]).is_ok_and(|part| part.matches_with(name, OPTIONS))
        }
    };
    // If the directory is missing, its parent tells when it appears.
    listed.extend(base.ancestors().find(|dir| dir.is_dir()).map(cubuild_os::path_text));
    let (mut found, mut entered) = (Vec::new(), HashSet::<PathBuf>::new());
    let (mut open, mut links) = (vec![(String::new(), 0)], Vec::new());
    // Links come last, so that a file goes by its own path if it has one.
    while let Some((prefix, depth)) = open.pop().or_else(|| links.pop()) {
        let dir = base.join(prefix.trim_end_matches('/'));
        let is_output = |dir: &Path| {
            dir == top
                || dir.join(cubuild_os::STATE_DIR).is_dir()
                || dir.join("CACHEDIR.TAG").is_file()
        };
        if (depth > 0 && is_output(&dir))
            || (deep_from != usize::MAX
                && !dir.canonicalize().is_ok_and(|real| entered.insert(real)))
        {
            continue;
        }
        listed.extend((depth > 0).then(|| cubuild_os::path_text(&dir)));
        let mut entries: Vec<_> = std::fs::read_dir(&dir).into_iter().flatten().flatten().collect();
        entries.sort_by_cached_key(std::fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().into_owned();
            let (is_link, is_dir) =
                entry.file_type().map_or((false, false), |kind| (kind.is_symlink(), kind.is_dir()));
            let path = format!("{prefix}{name}");
            if is_dir || (is_link && entry.path().is_dir()) {
                if is_link { &mut links } else { &mut open }
                    .extend(may_enter(&name, depth).then(|| (path + "/", depth + 1)));
            } else if pattern.matches_with(&path, OPTIONS) {
                found.push(path);
            }
        }
    }
    found
}
