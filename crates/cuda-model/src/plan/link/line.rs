//! All that a binary links behind its objects, with the CUDA runtime that it needs.

use std::collections::HashSet;

use super::device_archives::{DeviceArchives, DeviceInputs};
use super::parts::Parts;
use super::pass::LinkPass;
use super::requests::honour_link_requests;
use crate::error::Problem;
use crate::link_flags::LinkerState;
use crate::lists::unique;
use crate::path::{FilePath, file_paths};
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::resolve::nodes::{Dep, Node};
use crate::plan::resolve::packages::{Closure, Purpose};
use crate::settings::{Runtime, Usage};
use crate::target::{Target, TargetKind};
use crate::toolchain::{Library, LinkItem};

#[derive(Default)]
pub(super) struct LinkLine<'a> {
    pub(super) parts: Parts<'a>,
    /// The directories and libraries from outside the project, as the linker gets them.
    pub(super) external: Vec<LinkItem>,
    pub(super) device_archives: DeviceArchives,
    /// Where the shared libraries of the link are when the program runs.
    pub(super) runtime_dirs: Vec<FilePath>,
    /// The libraries of the driver that it links, itself or through others.
    pub(super) driver: Vec<LinkItem>,
    /// Whether it loads the shared CUDA runtime.
    pub(super) shared_runtime: bool,
}

impl<'a> LinkLine<'a> {
    /// The line for `target`. `relocatable` says whether the project gives it relocatable device code.
    pub(super) fn new(
        pass: LinkPass<'a>,
        target: &Target,
        closure: &Closure<'a>,
        relocatable: bool,
        draft: &mut Draft,
    ) -> Self {
        let (cx, settings) = (pass.cx, &pass.node.settings);
        let mut parts = Parts::default();
        parts.add_private(target, &settings.usage);
        parts.add_dependencies(pass, closure);
        parts.add(&Usage { flags: cx.options.flags.clone(), ..Usage::default() });
        parts.nvcc_flags = unique(parts.nvcc_flags);
        check_msvc_runtimes(pass, &closure.deps, draft);
        honour_link_requests(pass, &mut parts, draft);

        let (mut external, cycles) = (parts.external(cx.layout), parts.cycles(cx.layout));
        let device_archives = DeviceArchives::new(cx, &parts.usage, &external);
        let links_outside_code =
            settings.device_link == Some(true) && !device_archives.paths.is_empty();
        let built = || parts.built.iter().map(|built| &pass.earlier[built.id]);
        // A second runtime in the process would have errors and settings of its own.
        let is_loaded = parts.libraries.iter().any(|library| library.shared_runtime)
            || built().any(|linked| linked.shared_runtime);
        let runtime = parts.runtime.or(settings.runtime);
        let runtime = runtime.or(is_loaded.then_some(Runtime::Shared)).unwrap_or_default();
        let of_driver = parts.libraries.iter().filter(|library| library.of_driver);
        let driver = of_driver.flat_map(|library| &library.link);
        let driver = unique(driver.chain(built().flat_map(|linked| &linked.driver)).cloned());
        if pass.uses_cuda() || links_outside_code {
            let implied = runtime_libraries(cx, runtime, relocatable || links_outside_code, draft);
            external.extend(implied.iter().flat_map(|library| library.link.iter().cloned()));
            parts.libraries.extend(implied);
        }
        // The linker checks the symbols of a program's shared libraries, and needs their stubs for that.
        if !matches!(target.kind, TargetKind::Shared | TargetKind::Module) {
            external.extend_from_slice(&driver);
        }
        Self {
            external: keep_last_libraries(external, &cycles),
            runtime_dirs: runtime_dirs(cx, &parts),
            shared_runtime: runtime == Runtime::Shared,
            parts,
            device_archives,
            driver,
        }
    }

    /// What a user outside the project links besides `target`, the shared library that this line is for.
    pub(super) fn for_users(
        &self,
        pass: LinkPass<'_>,
        target: &Target,
        draft: &mut Draft,
    ) -> Vec<LinkItem> {
        let (cx, closure, mut parts) =
            (pass.cx, pass.closure(Purpose::LinkOfUser), Parts::default());
        parts.add(&target.public);
        parts.add_dependencies(pass, &closure);
        let needs_runtime =
            |node: &Node<'_>| pass.compiled[node.id].uses_cuda && !node.is(TargetKind::Shared);
        if parts.runtime.is_some() || pass.resolved.among(&closure.deps).any(needs_runtime) {
            let loaded = self.shared_runtime.then_some(Runtime::Shared);
            let runtime = loaded.or(parts.runtime).or(pass.resolved.runtime).unwrap_or_default();
            let relocatable = !DeviceInputs::new(pass, &[], &closure.deps).is_empty();
            parts.libraries.extend(runtime_libraries(cx, runtime, relocatable, draft));
        }
        parts.described(
            cx,
            &keep_last_libraries(parts.external(cx.layout), &parts.cycles(cx.layout)),
        )
    }
}

/// The CUDA runtime, and for relocatable code the device's runtime before it.
fn runtime_libraries<'a>(
    cx: &Context<'a>,
    runtime: Runtime,
    relocatable: bool,
    draft: &mut Draft,
) -> Vec<&'a Library> {
    let runtime = match runtime {
        Runtime::Static => Some("cuda::cudart_static"),
        Runtime::Shared => Some("cuda::cudart"),
        Runtime::None => None,
    };
    let find = |name: &str| match cx.toolchain.libraries.get(name) {
        Some(library) => library.as_ref().map_err(Problem::new),
        None => Err(Problem::new(format!(
            "the toolchain has no `{name}`; add it, or set `runtime = \"none\"`"
        ))),
    };
    let names = relocatable.then_some("cuda::cudadevrt").into_iter().chain(runtime);
    names.filter_map(|name| draft.checked(find(name))).collect()
}

fn check_msvc_runtimes(pass: LinkPass<'_>, deps: &[Dep<'_>], draft: &mut Draft) {
    let runtime = |node: &Node<'_>| node.settings.msvc_runtime.unwrap_or_default();
    for other in pass.resolved.among(deps).filter(|_| pass.cx.msvc) {
        if !other.is(TargetKind::Shared) && runtime(other) != runtime(pass.node) {
            let message = format!(
                "`{}` has another `msvc-runtime`, and all objects of a binary need the same; set it on the project",
                other.name
            );
            draft.problems.push(Problem::new(message).under("msvc-runtime"));
        }
    }
}

fn runtime_dirs(cx: &Context<'_>, parts: &Parts<'_>) -> Vec<FilePath> {
    let shared = parts.built.iter().filter(|built| built.target.kind == TargetKind::Shared);
    let files = shared.filter_map(|built| built.target.output(&cx.toolchain.platform));
    let by_path = parts.usage.libs.iter().filter(|lib| lib.contains('/') && lib.contains(".so"));
    let beside = files.chain(file_paths(by_path)).map(|file| file.parent());
    let outside = file_paths(parts.libraries.iter().flat_map(|library| &library.runtime_dirs));
    unique(beside.chain(parts.usage.lib_dirs.iter().cloned()).chain(outside))
}

/// A library must follow all its users, so of equal ones the last stays. Flags all stay, and so do
/// the libraries in `cycles`.
///
/// Two are equal only if the same flags act on them. A whole archive also stands for a plain use
/// before it, whose members the linker would otherwise load twice.
fn keep_last_libraries(items: Vec<LinkItem>, cycles: &HashSet<LinkItem>) -> Vec<LinkItem> {
    let (dirs, rest): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| matches!(item, LinkItem::Dir(_)));
    let mut state = LinkerState::default();
    let mut placed: Vec<(LinkItem, LinkerState)> = Vec::with_capacity(rest.len());
    for item in rest {
        if let LinkItem::Flag(flag) = &item {
            state.pass(flag);
        }
        placed.push((item, state.clone()));
    }
    placed.dedup();
    placed.reverse();
    let (mut later, mut later_whole) = (HashSet::new(), HashSet::new());
    placed.retain(|(item, state)| {
        let is_last = later.insert((item.clone(), state.clone()));
        match item {
            LinkItem::Flag(_) => true,
            _ if state.takes_whole_archives() => later_whole.insert(item.clone()),
            _ if state.is_neutral() && later_whole.contains(item) => false,
            _ => is_last || state.is_in_group() || cycles.contains(item),
        }
    });
    unique(dirs).into_iter().chain(placed.into_iter().rev().map(|(item, _)| item)).collect()
}
