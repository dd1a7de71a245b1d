//! Which files hold the relocatable device code that a device link must see.

use std::collections::BTreeSet;
use std::rc::Rc;

use cuda_arch::escape;

use super::pass::LinkPass;
use crate::link_flags::LinkerState;
use crate::lists::unique;
use crate::path::{FilePath, file_paths};
use crate::plan::compile::pass::Object;
use crate::plan::context::Context;
use crate::plan::libraries::{find_library, is_archive, items_of_flags, search_dirs};
use crate::plan::relocatable::Relocatable;
use crate::plan::resolve::nodes::Dep;
use crate::settings::Usage;
use crate::toolchain::{LibraryFile, LinkItem};

/// The relocatable code in a target's objects and in its dependencies.
#[derive(Default)]
pub(super) struct DeviceInputs {
    pub(super) objects: Vec<FilePath>,
    pub(super) archives: Vec<FilePath>,
    /// Each way in which some of it was compiled.
    pub(super) code: Vec<Rc<Relocatable>>,
    /// Whether some of it has no device link yet that can stand beside the others.
    pub(super) is_unlinked: bool,
}

/// The archives from outside that hold relocatable device code, or may, however the linker comes to them.
#[derive(Default)]
pub(super) struct DeviceArchives {
    pub(super) paths: Vec<FilePath>,
    /// `-L` and `-l` flags for the libraries that could not be looked at, such as generated ones.
    pub(super) by_name: Vec<String>,
}

impl DeviceInputs {
    pub(super) fn new(pass: LinkPass<'_>, objects: &[Object], deps: &[Dep<'_>]) -> Self {
        let (mut archives, mut code, mut is_unlinked) = (Vec::new(), Vec::new(), false);
        for dep in deps {
            match *dep {
                Dep::Node(id) if !pass.earlier[id].archived_code.is_empty() => {
                    archives.extend(pass.earlier[id].library.clone());
                    code.extend_from_slice(&pass.earlier[id].archived_code);
                    is_unlinked |= !pass.earlier[id].is_prelinked;
                }
                // cuFFT's archive has relocatable code, which nvlink must see even without callbacks.
                Dep::Library(_, library) if !library.device_archives.is_empty() => {
                    archives.extend(file_paths(&library.device_archives));
                    is_unlinked = true;
                }
                _ => {}
            }
        }
        code.extend(objects.iter().filter_map(|object| object.relocatable.clone()));
        let relocatable = objects.iter().filter(|object| object.relocatable.is_some());
        let objects: Vec<FilePath> = relocatable.map(|object| object.path.clone()).collect();
        is_unlinked |= !objects.is_empty();
        Self { objects, archives: unique(archives), code: unique(code), is_unlinked }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.archives.is_empty()
    }
}

impl DeviceArchives {
    /// Those of a link with this usage and these libraries from outside.
    pub(super) fn new(cx: &Context<'_>, usage: &Usage, external: &[LinkItem]) -> Self {
        let items = [items_of_flags(&usage.flags.link), external.to_vec()].concat();
        let (dirs, layout) = (search_dirs(cx, &items), cx.layout);
        let (mut state, mut paths, mut found) =
            (LinkerState::default(), Vec::new(), BTreeSet::new());
        for item in &items {
            match item {
                LinkItem::Flag(flag) => state.pass(flag),
                LinkItem::Name(name) => {
                    let Some((path, kind)) = find_library(cx, name, &dirs, &state) else {
                        continue;
                    };
                    found.insert(name.as_str());
                    paths.extend((*kind == LibraryFile::DeviceArchive).then(|| layout.file(path)));
                }
                LinkItem::File(path) if is_archive(path) => {
                    let path = layout.file(path);
                    let may_have_code =
                        match cx.toolchain.library_files.get(&layout.absolute(&path)) {
                            Some(kind) => *kind == LibraryFile::DeviceArchive,
                            None => usage.libs.iter().any(|lib| layout.file(lib) == path),
                        };
                    paths.extend(may_have_code.then_some(path));
                }
                _ => {}
            }
        }

        let is_generated = usage.lib_dirs.iter().any(FilePath::is_built);
        let mut unknown: Vec<_> =
            usage.libs.iter().map(|lib| lib.trim_start_matches("-l")).collect();
        unknown.retain(|name| {
            !name.contains(['/', '.', ':']) && (is_generated || !found.contains(name))
        });
        let mut by_name = Vec::new();
        if !unknown.is_empty() && !usage.lib_dirs.is_empty() {
            by_name.extend(usage.lib_dirs.iter().map(|dir| format!("-L{}", layout.absolute(dir))));
            by_name.extend(unknown.iter().map(|name| format!("-l{name}")));
            by_name.retain(|flag| escape::check_path(flag).is_ok());
        }
        Self { paths: unique(paths), by_name }
    }
}
