//! All that a target depends on for one purpose, and what the targets of CMake packages mean there.
//!
//! Their meaning depends on who uses them and beside which others. So `package_consumers` first
//! lists what CMake must be asked, and the plan later finds the answers in the toolchain. Both
//! describe a target by the same [`Closure`].

use std::collections::{HashMap, HashSet};

use super::nodes::{Dep, Node, Resolved};
use crate::consumer::Consumer;
use crate::path::FilePath;
use crate::settings::Language;
use crate::target::TargetKind;
use crate::toolchain::Toolchain;

/// What a target's dependencies are gathered for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// The compiles of its sources.
    Compiles,
    /// Its link.
    Link,
    /// The link of something outside the project that uses it, if it is a shared library.
    LinkOfUser,
}

/// The direct and indirect dependencies of a target that matter for one purpose.
pub(crate) struct Closure<'a> {
    /// The dependencies, in link order.
    pub(crate) deps: Vec<Dep<'a>>,
    /// A consumer for each stretch of libraries in `deps` that CMake can explain together.
    pub(super) consumers: Vec<Consumer>,
}

impl<'a> Closure<'a> {
    pub(crate) fn new(
        resolved: &Resolved<'a>,
        toolchain: &Toolchain,
        node: &Node<'a>,
        purpose: Purpose,
    ) -> Self {
        let deps = resolved.reach(node.id, |from, edge| {
            let to = edge.dep.node().map(|id| &resolved[id]);
            let is_visible = edge.public || (from.id == node.id && purpose != Purpose::LinkOfUser);
            match purpose {
                Purpose::Compiles => is_visible && to.is_none_or(Node::passes_usage),
                // Only a shared library keeps its private dependencies out of its users' links.
                _ => {
                    (is_visible || !from.is(TargetKind::Shared)) && to.is_none_or(Node::is_linkable)
                }
            }
        });
        let libraries: Vec<(&str, Option<&String>)> = (deps.iter())
            .filter_map(|dep| match dep {
                Dep::Library(name, library) => Some((*name, library.package.as_ref())),
                Dep::Node(_) => None,
            })
            .collect();
        if libraries.iter().all(|(_, package)| package.is_none()) {
            return Self { deps, consumers: Vec::new() };
        }

        // As in CMake, the archives and objects of a link have a say in its language.
        let parts = resolved
            .among(&deps)
            .filter(|part| purpose != Purpose::Compiles && !part.is(TargetKind::Shared));
        let used: HashSet<Language> = parts.chain([node]).flat_map(languages_of).collect();
        let mut languages = vec![Language::C, Language::Cxx, Language::Cuda];
        languages.retain(|one| used.contains(one) || (used.is_empty() && *one == Language::Cxx));
        // A library that is not linked itself is taken to end up in a program.
        let kind = match (node.target().map(|target| target.kind), purpose) {
            (Some(kind), Purpose::Compiles) => kind,
            (Some(kind), Purpose::Link) if kind.is_linked() => kind,
            _ => TargetKind::Executable,
        };
        let std = node.settings.std.unwrap_or_else(|| toolchain.host.assumed_std());
        let consumer = |stretch: &[(&str, _)]| {
            let libraries = stretch.iter().map(|(name, _)| (*name).to_owned()).collect();
            Consumer {
                kind,
                languages: languages.clone(),
                std,
                c_std: node.settings.c_std,
                libraries,
            }
        };
        let stretches = libraries.chunk_by(|(_, one), (_, other)| one == other);
        let consumers = stretches.filter(|stretch| stretch[0].1.is_some()).map(consumer).collect();
        Self { deps, consumers }
    }

    /// The dependencies, with CMake's answer in the place of the libraries that each consumer names.
    /// The answer is the one for sources in `language`, or without a language the one for a link.
    pub(crate) fn answered(
        &self,
        toolchain: &'a Toolchain,
        language: Option<Language>,
    ) -> Vec<Dep<'a>> {
        let mut deps = self.deps.clone();
        for consumer in &self.consumers {
            // A link takes the flags for nvcc into account, if there are CUDA sources.
            let language = language.map(for_cmake).or(consumer.languages.last().copied());
            let answer = (toolchain.consumer_libraries.iter())
                .find(|answer| Some(answer.language) == language && answer.consumer == *consumer);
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
}

/// The languages of a node's own sources.
fn languages_of(node: &Node<'_>) -> HashSet<Language> {
    let Some(target) = node.target() else { return HashSet::new() };
    let mut of_files: HashMap<&FilePath, Language> = HashMap::new();
    for files in &target.files {
        of_files
            .extend(files.paths.iter().filter_map(|path| Some((path, files.settings.language?))));
    }
    let of_path =
        |path| of_files.get(path).copied().or(node.settings.language).or(Language::of(path));
    let plain = target.sources.iter().filter(|path| !path.is_header()).filter_map(of_path);
    let instances = (target.instances.iter())
        .filter_map(|instance| instance.settings.language.or(of_path(&instance.source)));
    plain.chain(instances).map(for_cmake).collect()
}

/// Assembly takes the flags of C.
fn for_cmake(language: Language) -> Language {
    if language == Language::Assembly { Language::C } else { language }
}
