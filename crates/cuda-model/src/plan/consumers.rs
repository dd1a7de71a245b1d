//! The targets of CMake packages, whose meaning depends on who uses them and beside which others.
//!
//! A plan needs two passes for them. [`package_consumers`] lists what CMake must be asked, and the
//! planner finds the answers in the toolchain. Both passes describe a target by the same functions.

use std::collections::{HashMap, HashSet};

use super::deps::{self, Dep, closure};
use super::sources::is_header;
use super::{PlanOptions, Planner};
use crate::consumer::Consumer;
use crate::{FilePath, Language, Project, Settings, TargetKind, Toolchain};

/// Every consumer whose answer a plan of `project` will look for.
///
/// The toolchain needs a library with a [`package`](crate::Library::package) for each name that
/// CMake is to explain. Such a library may be empty otherwise.
pub fn package_consumers(
    project: &Project,
    toolchain: &Toolchain,
    options: &PlanOptions,
) -> Vec<Consumer> {
    let base = project.base_settings(&options.profile).unwrap_or_default();
    let (nodes, _) = deps::resolve(project, &base, toolchain, &options.layout, &mut Vec::new());
    let mut planner = Planner::new(project, toolchain, options, base, &nodes);
    planner.base_of_dependencies =
        project.base_of_dependencies(&options.profile).unwrap_or_default();
    let mut consumers = Vec::new();
    for (index, target) in project.targets.iter().enumerate() {
        let mut own = planner.of_compiles(index, &planner.compiled_against(index));
        own.retain(|_| target.all_sources().next().is_some());
        if !target.kind.is_device() {
            own.extend(planner.of_link(index, &planner.linked(index), false));
        }
        if target.kind == TargetKind::Shared {
            own.extend(planner.of_link(index, &planner.linked_by_users(index), true));
        }
        for consumer in own {
            if !consumers.contains(&consumer) {
                consumers.push(consumer);
            }
        }
    }
    consumers
}

impl<'a> Planner<'a> {
    /// The dependencies whose usage requirements reach the compiles of a target.
    fn compiled_against(&self, index: usize) -> Vec<Dep<'a>> {
        closure(self.nodes, index, |from, edge| {
            (from == index || edge.public)
                && edge.dep.node().is_none_or(|to| self.nodes[to].passes_usage())
        })
    }

    /// Those dependencies, with the targets of packages as they are for the sources in `language`.
    pub(super) fn answered_for_compiles(&self, index: usize, language: Language) -> Vec<Dep<'a>> {
        let deps = self.compiled_against(index);
        self.answered(&deps, &self.of_compiles(index, &deps), Some(for_cmake(language)))
    }

    /// `linked`, with the targets of packages as they are for the link of a target or of its users.
    pub(super) fn answered_for_link(
        &self,
        index: usize,
        linked: &[Dep<'a>],
        is_for_users: bool,
    ) -> Vec<Dep<'a>> {
        self.answered(linked, &self.of_link(index, linked, is_for_users), None)
    }

    /// `deps`, with one library in the place of all that each consumer names.
    fn answered(
        &self,
        deps: &[Dep<'a>],
        consumers: &[Consumer],
        language: Option<Language>,
    ) -> Vec<Dep<'a>> {
        let mut deps = deps.to_vec();
        for consumer in consumers {
            // A link takes the flags for nvcc into account, if there are CUDA sources.
            let language = language.or(consumer.languages.last().copied());
            let answer = (self.toolchain.consumer_libraries.iter())
                .find(|own| Some(own.language) == language && own.consumer == *consumer);
            let (Some(answer), [first, others @ ..]) = (answer, &consumer.libraries[..]) else {
                continue;
            };
            deps.retain_mut(|dep| match dep {
                Dep::Library(name, library) if name == first => {
                    *library = &answer.library;
                    true
                }
                Dep::Library(name, _) => !others.iter().any(|other| other == name),
                Dep::Node(_) => true,
            });
        }
        deps
    }

    fn of_compiles(&self, index: usize, deps: &[Dep<'a>]) -> Vec<Consumer> {
        self.consumers(index, self.project.targets[index].kind, deps, || vec![index])
    }

    /// As in CMake, the archives and objects of a link have a say in its language. A library that
    /// is not linked itself is taken to end up in a program.
    fn of_link(&self, index: usize, linked: &[Dep<'a>], is_for_users: bool) -> Vec<Consumer> {
        let kind = self.project.targets[index].kind;
        let kind = if kind.is_linked() && !is_for_users { kind } else { TargetKind::Executable };
        self.consumers(index, kind, linked, || {
            let nodes = linked.iter().filter_map(|dep| dep.node());
            let parts = nodes.filter(|node| self.nodes[*node].kind() != Some(TargetKind::Shared));
            parts.chain([index]).collect()
        })
    }

    /// A consumer for each stretch of libraries in `deps` that CMake can explain together. It has
    /// the languages of the nodes `parts`.
    fn consumers(
        &self,
        index: usize,
        kind: TargetKind,
        deps: &[Dep<'a>],
        parts: impl FnOnce() -> Vec<usize>,
    ) -> Vec<Consumer> {
        let libraries: Vec<(&str, Option<&String>)> = (deps.iter())
            .filter_map(|dep| match dep {
                Dep::Library(name, library) => Some((*name, library.package.as_ref())),
                Dep::Node(_) => None,
            })
            .collect();
        if libraries.iter().all(|(_, package)| package.is_none()) {
            return Vec::new();
        }
        let used: HashSet<Language> =
            parts().into_iter().flat_map(|node| self.languages_of(node)).collect();
        let mut languages = vec![Language::C, Language::Cxx, Language::Cuda];
        languages.retain(|own| used.contains(own) || (used.is_empty() && *own == Language::Cxx));
        let (own, base) = (&self.project.targets[index].settings, self.base_of(index));
        let std = own.std.or(base.std).unwrap_or_else(|| self.default_standard());
        let c_std = own.c_std.or(base.c_std);
        let stretches = libraries.chunk_by(|(_, one), (_, other)| one == other);
        (stretches.filter(|stretch| stretch[0].1.is_some()))
            .map(|stretch| {
                let libraries = stretch.iter().map(|(name, _)| (*name).to_owned()).collect();
                Consumer { kind, languages: languages.clone(), std, c_std, libraries }
            })
            .collect()
    }

    /// The languages of a node's own sources.
    fn languages_of(&self, index: usize) -> HashSet<Language> {
        let Some(target) = self.nodes[index].target else { return HashSet::new() };
        let mut of_files: HashMap<&FilePath, Language> = HashMap::new();
        for files in &target.files {
            let paths = files.paths.iter();
            of_files.extend(paths.filter_map(|path| Some((path, files.settings.language?))));
        }
        let of_target = target.settings.language.or(self.base_of(index).language);
        let of_path = |path| of_files.get(path).copied().or(of_target).or(Language::of(path));
        let plain = target.sources.iter().filter(|path| !is_header(path)).filter_map(of_path);
        let instances = (target.instances.iter())
            .filter_map(|instance| instance.settings.language.or(of_path(&instance.source)));
        plain.chain(instances).map(for_cmake).collect()
    }

    /// The settings that a target's own are laid over.
    pub(super) fn base_of(&self, index: usize) -> &Settings {
        match self.project.targets[index].dependency() {
            Some(_) => &self.base_of_dependencies,
            None => &self.base,
        }
    }
}

/// Assembly takes the flags of C.
fn for_cmake(language: Language) -> Language {
    if language == Language::Assembly { Language::C } else { language }
}
