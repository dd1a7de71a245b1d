//! What a binary links, gathered from its dependencies in the order that a linker needs.

use std::collections::HashSet;
use std::hash::Hash;

use super::deps::{Dep, Edge, closure};
use super::outside_libraries::DeviceArchives;
use super::{Object, Planner, unique};
use crate::link_flags::{LinkerState, self_contained_words};
use crate::{FilePath, Layout, Library, LinkItem, Problem, Runtime, TargetKind, Usage};

/// All that stands on a link line after the objects.
#[derive(Default)]
pub(super) struct LinkLine {
    /// The project's own libraries.
    pub(super) own: Vec<usize>,
    /// The lists of the target and of what it links.
    pub(super) usage: Usage,
    /// Each different list of flags for nvcc among those.
    pub(super) nvcc_flags: Vec<Vec<String>>,
    /// Libraries from outside.
    pub(super) external: Vec<LinkItem>,
    pub(super) device_archives: DeviceArchives,
    pub(super) runtime_dirs: Vec<FilePath>,
}

/// What some dependencies bring to a link.
#[derive(Default)]
pub(super) struct Parts<'a> {
    own: Vec<usize>,
    pub(super) usage: Usage,
    pub(super) nvcc_flags: Vec<Vec<String>>,
    pub(super) libraries: Vec<&'a Library>,
    /// The CUDA runtime that the first of them to care asks for.
    pub(super) runtime: Option<Runtime>,
    /// The elements of `libs` that one list names twice.
    repeated_libs: Vec<String>,
}

impl Parts<'_> {
    fn add(&mut self, usage: &Usage) {
        let (own, flags) = (&mut self.usage, &usage.flags);
        own.libs.extend_from_slice(&usage.libs);
        self.repeated_libs.extend(repeated(&usage.libs).cloned());
        own.lib_dirs.extend_from_slice(&usage.lib_dirs);
        own.rpath.extend_from_slice(&usage.rpath);
        own.flags.host.extend_from_slice(&flags.host);
        own.flags.link.extend_from_slice(&flags.link);
        own.flags.device_link.extend_from_slice(&flags.device_link);
        self.nvcc_flags.extend((!flags.cuda.is_empty()).then(|| flags.cuda.clone()));
    }
}

impl<'a> Planner<'a> {
    /// What a link of the target takes in. A shared library keeps its private dependencies.
    pub(super) fn linked(&self, index: usize) -> Vec<Dep<'a>> {
        closure(self.nodes, index, |from, edge| self.is_linked(edge, from != index, from))
    }

    /// What a link takes in for a shared library that it uses.
    pub(super) fn linked_by_users(&self, index: usize) -> Vec<Dep<'a>> {
        closure(self.nodes, index, |from, edge| self.is_linked(edge, true, from))
    }

    fn is_linked(&self, edge: &Edge<'_>, from_outside: bool, from: usize) -> bool {
        let hidden =
            from_outside && !edge.public && self.nodes[from].kind() == Some(TargetKind::Shared);
        !hidden && edge.dep.node().is_none_or(|to| self.nodes[to].is_linkable())
    }

    /// A target's own objects, and those of the object targets that no library stands between.
    pub(super) fn all_objects(&self, index: usize) -> Vec<Object> {
        let parts = closure(self.nodes, index, |_, edge: &Edge<'_>| {
            edge.dep.node().is_some_and(|to| self.planned[to].passes_objects)
        });
        let nodes = std::iter::once(index).chain(parts.into_iter().filter_map(Dep::node));
        nodes.flat_map(|node| self.planned[node].objects.iter().cloned()).collect()
    }

    pub(super) fn link_line(
        &mut self,
        index: usize,
        linked: &[Dep<'a>],
        relocatable: bool,
    ) -> LinkLine {
        let target = &self.project.targets[index];
        let mut parts = Parts { runtime: target.settings.runtime, ..Parts::default() };
        parts.add(&self.planned[index].settings.usage);
        target.narrower_settings().for_each(|settings| parts.add(&settings.usage));
        self.gather(&self.answered_for_link(index, linked, false), &mut parts);
        parts.add(&Usage { flags: self.options.flags.clone(), ..Usage::default() });
        parts.nvcc_flags = unique(parts.nvcc_flags);
        self.check_msvc_runtimes(index, linked);
        self.honour_link_requests(index, &mut parts);

        let mut line = LinkLine { external: self.external_items(&parts), ..LinkLine::default() };
        let cycles = self.cycles(&parts);
        let Parts { own, usage, nvcc_flags, mut libraries, runtime, .. } = parts;
        (line.own, line.usage, line.nvcc_flags) = (own, usage, nvcc_flags);
        line.device_archives = self.device_archives(&line);
        let planned = &self.planned[index];
        let links_outside_code =
            planned.settings.device_link == Some(true) && !line.device_archives.paths.is_empty();

        // A second runtime in the process would have errors and settings of its own.
        let loaded = libraries.iter().any(|library| library.shared_runtime)
            || line.own.iter().any(|other| self.planned[*other].shared_runtime);
        let runtime = runtime.or(planned.settings.runtime);
        let runtime = runtime.or(loaded.then_some(Runtime::Shared)).unwrap_or_default();
        let driver =
            libraries.iter().filter(|library| library.of_driver).flat_map(|library| &library.link);
        let driver = unique(
            driver.chain(line.own.iter().flat_map(|other| &self.planned[*other].driver)).cloned(),
        );
        if planned.uses_cuda || links_outside_code {
            let implied = self.runtime_libraries(runtime, relocatable || links_outside_code);
            line.external.extend(implied.iter().flat_map(|library| library.link.iter().cloned()));
            libraries.extend(implied);
        }
        // The linker checks the symbols of a program's shared libraries, and needs their stubs for that.
        if !matches!(target.kind, TargetKind::Shared | TargetKind::Module) {
            line.external.extend_from_slice(&driver);
        }
        (self.planned[index].shared_runtime, self.planned[index].driver) =
            (runtime == Runtime::Shared, driver);
        line.external = keep_last_libraries(line.external, &cycles);
        line.runtime_dirs = self.runtime_dirs(&line, &libraries);
        line
    }

    /// What the users of a shared library link besides it.
    pub(super) fn public_link(&mut self, index: usize) -> Vec<LinkItem> {
        let linked = self.linked_by_users(index);
        let mut parts = Parts::default();
        parts.add(&self.project.targets[index].public);
        self.gather(&self.answered_for_link(index, &linked, true), &mut parts);
        let needs_runtime = |other: usize| {
            self.planned[other].uses_cuda && self.nodes[other].kind() != Some(TargetKind::Shared)
        };
        if parts.runtime.is_some() || linked.iter().filter_map(|dep| dep.node()).any(needs_runtime)
        {
            let own = self.planned[index].shared_runtime.then_some(Runtime::Shared);
            let relocatable = !self.device_inputs(&[], &linked).is_empty();
            let runtime = own.or(parts.runtime).or(self.base.runtime).unwrap_or_default();
            parts.libraries.extend(self.runtime_libraries(runtime, relocatable));
        }
        let external = keep_last_libraries(self.external_items(&parts), &self.cycles(&parts));
        self.described_items(&parts.own, &parts.usage.flags.link, external)
    }

    /// The project's libraries, link flags and outside libraries, as one list for other tools.
    pub(super) fn described_items(
        &self,
        own: &[usize],
        flags: &[String],
        external: Vec<LinkItem>,
    ) -> Vec<LinkItem> {
        let files = own.iter().filter_map(|other| self.planned[*other].library.as_ref());
        let flags = if self.msvc() { flags.to_vec() } else { self_contained_words(flags) };
        let files = files.map(|file| LinkItem::File(self.layout.absolute(file)));
        files.chain(flags.into_iter().map(LinkItem::Flag)).chain(external).collect()
    }

    fn gather(&self, linked: &[Dep<'a>], parts: &mut Parts<'a>) {
        for dep in linked {
            match *dep {
                Dep::Node(other) => {
                    let Some(dep) = self.nodes[other].target else { continue };
                    parts.own.extend(self.planned[other].library.is_some().then_some(other));
                    parts.add(&dep.public);
                    if dep.kind != TargetKind::Shared {
                        parts.add(&dep.settings.usage);
                        dep.narrower_settings().for_each(|own| parts.add(&own.usage));
                        parts.runtime = parts.runtime.or(dep.settings.runtime);
                    }
                }
                Dep::Library("cuda::cudart", _) => {
                    parts.runtime = parts.runtime.or(Some(Runtime::Shared));
                }
                Dep::Library("cuda::cudart_static", _) => {
                    parts.runtime = parts.runtime.or(Some(Runtime::Static));
                }
                Dep::Library(_, library) => {
                    parts.nvcc_flags.push(library.cuda_flags.clone());
                    parts.usage.flags.device_link.extend_from_slice(&library.device_link_flags);
                    parts.libraries.push(library);
                }
            }
        }
    }

    fn external_items(&self, parts: &Parts<'_>) -> Vec<LinkItem> {
        let dirs = parts.usage.lib_dirs.iter().map(|dir| LinkItem::Dir(self.layout.absolute(dir)));
        let named = parts.usage.libs.iter().map(|lib| system_library(lib, self.layout));
        let found = parts.libraries.iter().flat_map(|library| library.link.iter().cloned());
        dirs.chain(named).chain(found).collect()
    }

    /// The libraries that one list names more than once, which is how archives that need each other
    /// are linked.
    fn cycles(&self, parts: &Parts<'_>) -> HashSet<LinkItem> {
        let named = parts.repeated_libs.iter().map(|lib| system_library(lib, self.layout));
        let found = parts.libraries.iter().flat_map(|library| repeated(&library.link).cloned());
        named.chain(found).collect()
    }

    /// The CUDA runtime, and for relocatable code the device's runtime before it.
    fn runtime_libraries(&mut self, runtime: Runtime, relocatable: bool) -> Vec<&'a Library> {
        let runtime = match runtime {
            Runtime::Static => Some("cuda::cudart_static"),
            Runtime::Shared => Some("cuda::cudart"),
            Runtime::None => None,
        };
        let mut libraries = Vec::new();
        for name in relocatable.then_some("cuda::cudadevrt").into_iter().chain(runtime) {
            match self.toolchain.libraries.get(name) {
                Some(Ok(library)) => libraries.push(library),
                Some(Err(why)) => self.problems.push(Problem::new(why)),
                None => self.problems.push(Problem::new(format!(
                    "the toolchain has no `{name}`; add it, or set `runtime = \"none\"`"
                ))),
            }
        }
        libraries
    }

    fn check_msvc_runtimes(&mut self, index: usize, linked: &[Dep<'_>]) {
        let runtime = |node: usize| self.planned[node].settings.msvc_runtime.unwrap_or_default();
        let parts = linked.iter().filter_map(|dep| dep.node()).filter(|_| self.msvc());
        let differing = parts.filter(|other| {
            self.nodes[*other].kind() != Some(TargetKind::Shared)
                && runtime(*other) != runtime(index)
        });
        let problems: Vec<Problem> = (differing.map(|other| {
            let message = format!(
                "`{}` has another `msvc-runtime`, and all objects of a binary need the same; set it on the project",
                self.nodes[other].name
            );
            Problem::new(message).under("msvc-runtime")
        }))
        .collect();
        self.problems.extend(problems);
    }

    /// Where the shared libraries of a link are when the program runs.
    fn runtime_dirs(&self, line: &LinkLine, libraries: &[&Library]) -> Vec<FilePath> {
        let shared =
            line.own.iter().filter(|other| self.nodes[**other].kind() == Some(TargetKind::Shared));
        let files =
            shared.filter_map(|other| self.nodes[*other].target?.output(&self.toolchain.platform));
        let by_path = line.usage.libs.iter().filter(|lib| lib.contains('/') && lib.contains(".so"));
        let beside = files.chain(by_path.map(|lib| FilePath::new(lib))).map(|file| parent(&file));
        let outside = libraries.iter().flat_map(|library| &library.runtime_dirs);
        let outside = outside.map(|dir| FilePath::new(dir));
        unique(beside.chain(line.usage.lib_dirs.iter().cloned()).chain(outside))
    }
}

/// The item for one element of `libs`.
pub(super) fn system_library(lib: &str, layout: &Layout) -> LinkItem {
    if lib.contains(['/', '\\']) {
        return LinkItem::File(layout.absolute(&FilePath::new(lib)));
    }
    LinkItem::Name(lib.strip_prefix("-l").unwrap_or(lib).to_owned())
}

pub(super) fn parent(file: &FilePath) -> FilePath {
    let dir = file.as_str().rsplit_once('/').map_or(".", |(dir, _)| dir);
    if matches!(file, FilePath::Build(_)) { FilePath::build(dir) } else { FilePath::new(dir) }
}

/// The items that equal an earlier one.
fn repeated<T: Eq + Hash>(items: &[T]) -> impl Iterator<Item = &T> {
    let mut seen = HashSet::new();
    items.iter().filter(move |item| !seen.insert(*item))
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
