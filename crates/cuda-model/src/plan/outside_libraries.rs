//! Libraries from outside the project: the files that the linker will find for them, and which of
//! those a device link must see.

use std::collections::BTreeSet;

use super::link_line::LinkLine;
use super::{Planner, unique};
use crate::link_flags::{LinkerState, self_contained_words};
use crate::{FilePath, LibraryFile, LinkItem};

/// The archives from outside that hold relocatable device code, or may.
#[derive(Debug, Default)]
pub(super) struct DeviceArchives {
    pub(super) paths: Vec<FilePath>,
    /// `-L` and `-l` flags for the libraries that could not be looked at, such as generated ones.
    pub(super) by_name: Vec<String>,
}

/// The files that a linker tries in each directory for `-lNAME`, in its order.
pub(super) fn file_names(name: &str, msvc: bool) -> Vec<String> {
    match name.trim_start_matches(':') {
        name if msvc => vec![format!("{}.lib", name.trim_end_matches(".lib"))],
        file if file.ends_with(".a") || file.contains(".so") => vec![file.to_owned()],
        name => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    }
}

pub(super) fn is_archive(path: &str) -> bool {
    path.ends_with(".a") || path.ends_with(".lib")
}

/// Link flags as items, with the directories and libraries among them told apart.
pub(super) fn items_of_flags(flags: &[String]) -> Vec<LinkItem> {
    let item = |word: &str| match (word.strip_prefix("-L"), word.strip_prefix("-l")) {
        (Some(dir), _) => LinkItem::Dir(dir.to_owned()),
        (_, Some(name)) => LinkItem::Name(name.to_owned()),
        _ if !word.starts_with('-') && is_archive(word) => LinkItem::File(word.to_owned()),
        _ => LinkItem::Flag(word.to_owned()),
    };
    let words = self_contained_words(flags);
    let each = words.iter().flat_map(|word| match word.strip_prefix("-Wl,") {
        Some(list) => list.split(',').map(item).collect(),
        None => vec![item(word)],
    });
    each.collect()
}

impl Planner<'_> {
    /// The absolute paths of the directories that a link with these items searches, in its order.
    pub(super) fn search_dirs(&self, items: &[LinkItem]) -> Vec<String> {
        let given = items.iter().filter_map(|item| match item {
            LinkItem::Dir(dir) => Some(self.layout.absolute(&FilePath::new(dir))),
            _ => None,
        });
        unique(given.chain(self.toolchain.host.lib_dirs.iter().cloned()))
    }

    /// The file that the linker takes for `-lNAME`, if the toolchain knows of one.
    pub(super) fn find_library(
        &self,
        name: &str,
        dirs: &[String],
        state: &LinkerState,
    ) -> Option<(&String, LibraryFile)> {
        let mut files = file_names(name, self.msvc());
        files.retain(|file| is_archive(file) || !state.takes_only_archives());
        let mut paths =
            dirs.iter().flat_map(|dir| files.iter().map(move |file| format!("{dir}/{file}")));
        let (path, kind) =
            paths.find_map(|path| self.toolchain.library_files.get_key_value(&path))?;
        Some((path, *kind))
    }

    /// The archives of a link that its device link must see, however the linker comes to them.
    pub(super) fn device_archives(&self, line: &LinkLine) -> DeviceArchives {
        let items = [items_of_flags(&line.usage.flags.link), line.external.clone()].concat();
        let dirs = self.search_dirs(&items);
        let classified = |path: &str| self.layout.classify(&FilePath::new(path));
        let (mut state, mut paths, mut found) =
            (LinkerState::default(), Vec::new(), BTreeSet::new());
        for item in &items {
            match item {
                LinkItem::Flag(flag) => state.pass(flag),
                LinkItem::Name(name) => {
                    if let Some((path, kind)) = self.find_library(name, &dirs, &state) {
                        found.insert(name.as_str());
                        paths
                            .extend((kind == LibraryFile::DeviceArchive).then(|| classified(path)));
                    }
                }
                LinkItem::File(path) if is_archive(path) => {
                    let path = classified(path);
                    let absolute = self.layout.absolute(&path);
                    let may_have_code = match self.toolchain.library_files.get(&absolute) {
                        Some(kind) => *kind == LibraryFile::DeviceArchive,
                        None => line.usage.libs.iter().any(|lib| classified(lib) == path),
                    };
                    paths.extend(may_have_code.then_some(path));
                }
                _ => {}
            }
        }

        let lib_dirs = &line.usage.lib_dirs;
        let is_generated = lib_dirs.iter().any(|dir| matches!(dir, FilePath::Build(_)));
        let names = line.usage.libs.iter().map(|lib| lib.trim_start_matches("-l"));
        let unknown = names.filter(|name| {
            !name.contains(['/', '.', ':']) && (is_generated || !found.contains(name))
        });
        let mut by_name: Vec<String> = unknown.map(|name| format!("-l{name}")).collect();
        if by_name.is_empty() || lib_dirs.is_empty() {
            by_name.clear();
        } else {
            by_name.splice(
                0..0,
                lib_dirs.iter().map(|dir| format!("-L{}", self.layout.absolute(dir))),
            );
        }
        by_name.retain(|flag| cuda_arch::escape::check_path(flag).is_ok());
        DeviceArchives { paths: unique(paths), by_name }
    }
}
