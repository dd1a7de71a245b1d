//! What a target and its dependencies bring to a link, in the order that a linker needs.

use std::collections::HashSet;
use std::hash::Hash;

use super::pass::LinkPass;
use crate::link_flags::self_contained_words;
use crate::path::{FilePath, Layout};
use crate::plan::context::Context;
use crate::plan::libraries::system_library;
use crate::plan::resolve::nodes::{Dep, NodeId};
use crate::plan::resolve::packages::Closure;
use crate::settings::{Runtime, Usage};
use crate::target::{Target, TargetKind};
use crate::toolchain::{Library, LinkItem};

#[derive(Default)]
pub(super) struct Parts<'a> {
    /// The libraries that the project builds.
    pub(super) built: Vec<BuiltLibrary<'a>>,
    /// The libraries that the toolchain has.
    pub(super) libraries: Vec<&'a Library>,
    /// The lists that concern a link, of the target and of what it links.
    pub(super) usage: Usage,
    /// Each list of flags for nvcc among those.
    pub(super) nvcc_flags: Vec<Vec<String>>,
    /// The CUDA runtime that the first of them to care asks for.
    pub(super) runtime: Option<Runtime>,
    /// The elements of `libs` that one list names twice.
    repeated_libs: Vec<String>,
}

pub(super) struct BuiltLibrary<'a> {
    pub(super) id: NodeId,
    pub(super) target: &'a Target,
    /// The file that a link names.
    pub(super) file: &'a FilePath,
}

impl<'a> Parts<'a> {
    pub(super) fn add(&mut self, usage: &Usage) {
        let (all, flags) = (&mut self.usage, &usage.flags);
        all.libs.extend_from_slice(&usage.libs);
        all.lib_dirs.extend_from_slice(&usage.lib_dirs);
        all.rpath.extend_from_slice(&usage.rpath);
        all.flags.host.extend_from_slice(&flags.host);
        all.flags.link.extend_from_slice(&flags.link);
        all.flags.device_link.extend_from_slice(&flags.device_link);
        self.nvcc_flags.extend((!flags.cuda.is_empty()).then(|| flags.cuda.clone()));
        self.repeated_libs.extend(repeated(&usage.libs).cloned());
    }

    /// Adds what a target wants for its own code. `usage` holds for the whole target.
    pub(super) fn add_private(&mut self, target: &Target, usage: &Usage) {
        self.add(usage);
        target.narrower_settings().for_each(|settings| self.add(&settings.usage));
        self.runtime = self.runtime.or(target.settings.runtime);
    }

    pub(super) fn add_dependencies(&mut self, pass: LinkPass<'a>, closure: &Closure<'a>) {
        for dep in closure.answered(pass.cx.toolchain, None) {
            match dep {
                Dep::Node(id) => {
                    let Some(target) = pass.resolved[id].target() else { continue };
                    let file = pass.earlier[id].library.as_ref();
                    self.built.extend(file.map(|file| BuiltLibrary { id, target, file }));
                    self.add(&target.public);
                    if target.kind != TargetKind::Shared {
                        self.add_private(target, &target.settings.usage);
                    }
                }
                Dep::Library("cuda::cudart", _) => {
                    self.runtime = self.runtime.or(Some(Runtime::Shared))
                }
                Dep::Library("cuda::cudart_static", _) => {
                    self.runtime = self.runtime.or(Some(Runtime::Static))
                }
                Dep::Library(_, library) => {
                    self.nvcc_flags.push(library.cuda_flags.clone());
                    self.usage.flags.device_link.extend_from_slice(&library.device_link_flags);
                    self.libraries.push(library);
                }
            }
        }
    }

    /// The directories and libraries from outside the project, with every repeat.
    pub(super) fn external(&self, layout: &Layout) -> Vec<LinkItem> {
        let dirs = self.usage.lib_dirs.iter().map(|dir| LinkItem::Dir(layout.absolute(dir)));
        let named = self.usage.libs.iter().map(|lib| system_library(lib, layout));
        let found = self.libraries.iter().flat_map(|library| library.link.iter().cloned());
        dirs.chain(named).chain(found).collect()
    }

    /// The libraries that one list names more than once, which is how archives that need each other
    /// are linked.
    pub(super) fn cycles(&self, layout: &Layout) -> HashSet<LinkItem> {
        let named = self.repeated_libs.iter().map(|lib| system_library(lib, layout));
        let found = self.libraries.iter().flat_map(|library| repeated(&library.link).cloned());
        named.chain(found).collect()
    }

    /// The project's libraries, the link flags and `external`, as one list for other tools.
    pub(super) fn described(&self, cx: &Context<'_>, external: &[LinkItem]) -> Vec<LinkItem> {
        let files = self.built.iter().map(|built| LinkItem::File(cx.layout.absolute(built.file)));
        let flags = &self.usage.flags.link;
        let flags = if cx.msvc { flags.clone() } else { self_contained_words(flags) };
        files.chain(flags.into_iter().map(LinkItem::Flag)).chain(external.to_vec()).collect()
    }
}

/// The items that equal an earlier one.
fn repeated<T: Eq + Hash>(items: &[T]) -> impl Iterator<Item = &T> {
    let mut seen = HashSet::new();
    items.iter().filter(move |item| !seen.insert(*item))
}
