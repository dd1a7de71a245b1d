//! What a binary links, gathered from its dependencies in the order that a linker needs.

use super::deps::{Dep, Edge, closure};
use super::{Object, Planner, unique};
use crate::{FilePath, Library, LinkItem, Problem, Runtime, TargetKind, Usage};

/// All that stands on a link line after the objects.
#[derive(Default)]
pub(super) struct LinkLine {
    /// The project's own libraries.
    pub(super) own: Vec<usize>,
    /// The lists of the target and of what it links.
    pub(super) usage: Usage,
    /// Libraries from outside.
    pub(super) external: Vec<LinkItem>,
    pub(super) runtime_dirs: Vec<FilePath>,
}

impl<'a> Planner<'a> {
    /// What a link of the target takes in. A shared library keeps its private dependencies.
    pub(super) fn linked(&self, index: usize) -> Vec<Dep<'a>> {
        closure(self.nodes, index, |from, edge| {
            let hidden = from != index
                && !edge.public
                && self.nodes[from].kind() == Some(TargetKind::Shared);
            !hidden && edge.dep.node().is_none_or(|to| self.nodes[to].is_linkable())
        })
    }

    /// A target's own objects, and those of the object targets that no library stands between.
    pub(super) fn all_objects(&self, index: usize) -> Vec<Object> {
        let transparent = |node: usize| {
            matches!(self.nodes[node].kind(), Some(TargetKind::Object | TargetKind::Interface))
        };
        let parts = closure(self.nodes, index, |_, edge: &Edge<'_>| {
            edge.dep.node().is_some_and(transparent)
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
        let own = &self.planned[index].settings;
        let mut line = LinkLine { usage: own.usage.clone(), ..LinkLine::default() };
        let mut runtime = target.settings.runtime;
        let mut libraries: Vec<&Library> = Vec::new();
        target.files.iter().for_each(|files| line.usage.extend(&files.settings.usage));
        for dep in linked {
            match *dep {
                Dep::Node(other) => {
                    let Some(dep) = self.nodes[other].target else { continue };
                    line.own.extend(self.planned[other].library.is_some().then_some(other));
                    line.usage.extend(&dep.public);
                    if dep.kind != TargetKind::Shared {
                        line.usage.extend(&dep.settings.usage);
                        dep.files.iter().for_each(|files| line.usage.extend(&files.settings.usage));
                        runtime = runtime.or(dep.settings.runtime);
                    }
                    if self.msvc()
                        && dep.kind != TargetKind::Shared
                        && self.planned[other].settings.msvc_runtime.unwrap_or_default()
                            != own.msvc_runtime.unwrap_or_default()
                    {
                        let message = format!(
                            "`{}` has another `msvc-runtime`, and all objects of a binary need the same; set it on the project",
                            dep.name
                        );
                        self.problems.push(Problem::about("msvc-runtime", message));
                    }
                }
                Dep::Library("cuda::cudart", _) => runtime = runtime.or(Some(Runtime::Shared)),
                Dep::Library("cuda::cudart_static", _) => {
                    runtime = runtime.or(Some(Runtime::Static))
                }
                Dep::Library(_, library) => libraries.push(library),
            }
        }
        line.usage.flags.extend(&self.options.flags);

        // A second runtime in the process would have errors and settings of its own.
        let loaded = libraries.iter().any(|library| library.shared_runtime)
            || line.own.iter().any(|other| self.planned[*other].shared_runtime);
        let runtime =
            runtime.or(own.runtime).or(loaded.then_some(Runtime::Shared)).unwrap_or_default();
        let driver =
            libraries.iter().filter(|library| library.of_driver).flat_map(|library| &library.link);
        let driver = unique(
            driver.chain(line.own.iter().flat_map(|other| &self.planned[*other].driver)).cloned(),
        );
        (self.planned[index].shared_runtime, self.planned[index].driver) =
            (runtime == Runtime::Shared, driver);
        let runtime = match runtime {
            Runtime::Static => Some("cuda::cudart_static"),
            Runtime::Shared => Some("cuda::cudart"),
            Runtime::None => None,
        };
        let implied = relocatable.then_some("cuda::cudadevrt").into_iter().chain(runtime);
        for name in implied.filter(|_| self.planned[index].uses_cuda) {
            match self.toolchain.libraries.get(name) {
                Some(Ok(library)) => libraries.push(library),
                Some(Err(why)) => self.problems.push(Problem::new(why)),
                None => self.problems.push(Problem::new(format!(
                    "the toolchain has no `{name}`; add it, or set `runtime = \"none\"`"
                ))),
            }
        }

        line.external
            .extend(line.usage.lib_dirs.iter().map(|dir| LinkItem::Dir(self.layout.absolute(dir))));
        line.external.extend(line.usage.libs.iter().map(|lib| self.system_library(lib)));
        line.external.extend(libraries.iter().flat_map(|library| library.link.iter().cloned()));
        // The linker checks the symbols of a program's shared libraries, and needs their stubs for that.
        if !matches!(target.kind, TargetKind::Shared | TargetKind::Module) {
            line.external.extend_from_slice(&self.planned[index].driver);
        }
        line.external = keep_last_libraries(line.external);

        let shared =
            line.own.iter().filter(|other| self.nodes[**other].kind() == Some(TargetKind::Shared));
        let files =
            shared.filter_map(|other| self.nodes[*other].target?.output(&self.toolchain.platform));
        let by_path = line
            .usage
            .libs
            .iter()
            .filter(|lib| lib.contains('/') && lib.contains(".so"))
            .map(|lib| FilePath::new(lib));
        let outside = libraries
            .iter()
            .flat_map(|library| &library.runtime_dirs)
            .map(|dir| FilePath::new(dir));
        line.runtime_dirs = unique(
            files
                .chain(by_path)
                .map(|file| parent(&file))
                .chain(line.usage.lib_dirs.iter().cloned())
                .chain(outside),
        );
        line
    }

    fn system_library(&self, lib: &str) -> LinkItem {
        if lib.contains(['/', '\\']) {
            return LinkItem::File(self.layout.absolute(&FilePath::new(lib)));
        }
        LinkItem::Name(lib.strip_prefix("-l").unwrap_or(lib).to_owned())
    }
}

pub(super) fn parent(file: &FilePath) -> FilePath {
    let dir = file.as_str().rsplit_once('/').map_or(".", |(dir, _)| dir);
    if matches!(file, FilePath::Build(_)) { FilePath::build(dir) } else { FilePath::new(dir) }
}

/// A library must follow all its users, so of equal ones the last stays. Flags all stay.
fn keep_last_libraries(items: Vec<LinkItem>) -> Vec<LinkItem> {
    let (dirs, mut rest): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| matches!(item, LinkItem::Dir(_)));
    let mut seen = std::collections::HashSet::new();
    rest.reverse();
    rest.retain(|item| matches!(item, LinkItem::Flag(_)) || seen.insert(item.clone()));
    rest.reverse();
    rest.dedup();
    [unique(dirs), rest].concat()
}
