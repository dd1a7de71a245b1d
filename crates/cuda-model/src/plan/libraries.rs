//! How a linker comes to the libraries from outside the project.

use super::context::Context;
use super::named_files::named_in;
use crate::link_flags::{LinkerState, self_contained_words};
use crate::lists::unique;
use crate::path::{FilePath, Layout};
use crate::toolchain::{LibraryFile, LinkItem};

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

/// The item for one element of `libs`.
pub(super) fn system_library(lib: &str, layout: &Layout) -> LinkItem {
    if lib.contains(['/', '\\']) {
        return LinkItem::File(layout.absolute(&FilePath::new(lib)));
    }
    LinkItem::Name(lib.strip_prefix("-l").unwrap_or(lib).to_owned())
}

/// The name in `deps` of the library that nvcc takes from its toolkit for `-lNAME`, if it has one.
pub(super) fn toolkit_library(name: &str) -> String {
    match name {
        "cuda" => "cuda::cuda_driver".to_owned(),
        "nvidia-ml" => "cuda::nvml".to_owned(),
        _ => format!("cuda::{name}"),
    }
}

/// The absolute paths of the directories that a link with these items searches, in its order.
pub(super) fn search_dirs(cx: &Context<'_>, items: &[LinkItem]) -> Vec<String> {
    let given = items.iter().filter_map(|item| match item {
        LinkItem::Dir(dir) => Some(cx.layout.absolute(&FilePath::new(dir))),
        _ => None,
    });
    unique(given.chain(cx.toolchain.host.lib_dirs.iter().cloned()))
}

/// The file that the linker takes for `-lNAME`, if the toolchain knows of one.
pub(super) fn find_library<'a>(
    cx: &Context<'a>,
    name: &str,
    dirs: &[String],
    state: &LinkerState,
) -> Option<(&'a String, &'a LibraryFile)> {
    let mut files = file_names(name, cx.msvc);
    files.retain(|file| is_archive(file) || !state.takes_only_archives());
    let mut paths =
        dirs.iter().flat_map(|dir| files.iter().map(move |file| format!("{dir}/{file}")));
    paths.find_map(|path| cx.toolchain.library_files.get_key_value(&path))
}

/// Every file that the linker might read for a flag, or for a library that is given by name.
pub(super) fn link_candidates(
    cx: &Context<'_>,
    flags: &[String],
    external: &[LinkItem],
) -> Vec<FilePath> {
    let items = [items_of_flags(flags), external.to_vec()].concat();
    let (dirs, mut paths) = (search_dirs(cx, &items), Vec::new());
    for item in &items {
        let LinkItem::Name(name) = item else { continue };
        for file in file_names(name, cx.msvc) {
            paths.extend(dirs.iter().map(|dir| cx.layout.file(&format!("{dir}/{file}"))));
        }
    }
    paths.extend(named_in(flags, cx.layout));
    paths
}
