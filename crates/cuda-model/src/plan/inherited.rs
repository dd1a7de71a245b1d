//! What the compiles of a target get from its dependencies.
//!
//! Each node keeps all that it passes on, with its own dependencies' part. Where a target's
//! dependencies agree, as along a chain, nothing is walked again. So the work follows the size of
//! the commands, and not the number of targets below.

use std::rc::Rc;

use super::deps::{Dep, Edge, closure};
use super::{Planner, unique};
use crate::{CudaCompiler, FilePath, Language, Library, Product, TargetKind, Usage};

/// The part of some usage requirements that concerns compiles.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Inherited {
    pub(super) usage: Usage,
    /// Generated files that must exist before a compile.
    pub(super) generated: Vec<FilePath>,
    /// Whether a CMake package has a part in `usage`. That part is right only for a program in C++.
    pub(super) has_packages: bool,
}

impl Inherited {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn extend(&mut self, other: &Self) {
        self.usage.extend(&other.usage);
        self.generated.extend_from_slice(&other.generated);
        self.has_packages |= other.has_packages;
    }

    /// Of equal directories, defines and files, the first stays. Flags all stay.
    fn without_repeats(mut self) -> Self {
        let usage = &mut self.usage;
        for paths in [&mut usage.include_dirs, &mut usage.system_include_dirs, &mut self.generated]
        {
            *paths = unique(std::mem::take(paths));
        }
        usage.defines = unique(std::mem::take(&mut usage.defines));
        self
    }
}

impl<'a> Planner<'a> {
    /// What a target's compiles get besides its own settings.
    pub(super) fn inherited(&self, index: usize) -> Inherited {
        let usage = self.planned[index].exports.clone();
        let mut all = Inherited { usage, ..Inherited::default() };
        // Sources that a command makes may include its other outputs.
        for maker in &self.nodes[index].makers {
            all.generated.extend_from_slice(&self.planned[*maker].generated);
        }
        all.extend(&self.of_dependencies(index, |_| true));
        all.without_repeats()
    }

    /// The usage in [`inherited`](Self::inherited), with what packages give to just these sources.
    pub(super) fn inherited_by(&self, index: usize, language: Language) -> Usage {
        let usage = self.planned[index].exports.clone();
        let mut all = Inherited { usage, ..Inherited::default() };
        all.extend(&self.joined(self.answered_for_compiles(index, language)));
        all.without_repeats().usage
    }

    /// Works out what a node passes on, once all else about it is planned.
    pub(super) fn pass_on(&mut self, index: usize) {
        let (mut own, below) =
            (self.own_part(index), self.of_dependencies(index, |edge| edge.public));
        self.planned[index].passed_on = if own.is_empty() {
            below
        } else {
            own.extend(&below);
            Rc::new(own.without_repeats())
        };
    }

    /// Records what a user outside the project needs to compile against a target.
    pub(super) fn describe_usage(&self, index: usize, product: &mut Product) {
        let usage = &self.planned[index].passed_on.usage;
        let of_toolkit = self.toolchain.toolkit.include_dirs.iter().map(|dir| FilePath::new(dir));
        let of_toolkit = of_toolkit.filter(|_| self.planned[index].uses_cuda);
        product.include_dirs.clone_from(&usage.include_dirs);
        product.system_include_dirs =
            unique(usage.system_include_dirs.iter().cloned().chain(of_toolkit));
        product.defines.clone_from(&usage.defines);
        product.min_std = usage.min_std;
    }

    /// What the direct dependencies for which `chosen` holds pass on, in the order of a link.
    fn of_dependencies(&self, index: usize, chosen: impl Fn(&Edge<'a>) -> bool) -> Rc<Inherited> {
        let has_a_part = |edge: &Edge<'a>| {
            edge.dep.node().is_none_or(|to| {
                self.nodes[to].passes_usage() && !self.planned[to].passed_on.is_empty()
            })
        };
        let direct = self.nodes[index].edges.iter().filter(|edge| chosen(edge) && has_a_part(edge));
        let mut parts: Vec<Rc<Inherited>> = (direct.map(|edge| match edge.dep {
            Dep::Node(other) => self.planned[other].passed_on.clone(),
            Dep::Library(_, library) => Rc::new(self.library_part(library)),
        }))
        .collect();
        parts.retain(|part| !part.is_empty());
        let Some((first, others)) = parts.split_first() else { return Rc::default() };
        if others.iter().all(|other| Rc::ptr_eq(other, first) || other == first) {
            return first.clone();
        }
        let follow = |from: usize, edge: &Edge<'a>| {
            (if from == index { chosen(edge) } else { edge.public }) && has_a_part(edge)
        };
        Rc::new(self.joined(closure(self.nodes, index, follow)).without_repeats())
    }

    fn joined(&self, deps: Vec<Dep<'a>>) -> Inherited {
        let mut all = Inherited::default();
        for dep in deps {
            all.extend(&match dep {
                Dep::Node(other) => self.own_part(other),
                Dep::Library(_, library) => self.library_part(library),
            });
        }
        all
    }

    /// What a node passes on by itself.
    fn own_part(&self, index: usize) -> Inherited {
        let mut usage = Usage::default();
        if let Some(target) = self.nodes[index].target {
            usage.extend(&target.public);
            if target.kind == TargetKind::Interface {
                usage.extend(&target.settings.usage);
            }
        }
        usage.extend(&self.planned[index].exports);
        self.for_compiles(usage, self.planned[index].generated.clone())
    }

    fn library_part(&self, library: &Library) -> Inherited {
        let mut usage = Usage { min_std: library.min_std, ..Usage::default() };
        let is_implied = |dir: &&String| self.toolchain.toolkit.include_dirs.contains(dir);
        let dirs = library.include_dirs.iter().filter(|dir| !is_implied(dir));
        usage.system_include_dirs.extend(dirs.map(|dir| FilePath::new(dir)));
        usage.defines.clone_from(&library.defines);
        if self.toolchain.cuda_compiler == CudaCompiler::Nvcc {
            usage.flags.cuda.clone_from(&library.cuda_flags);
        }
        for list in [&mut usage.flags.host, &mut usage.flags.cxx, &mut usage.flags.c] {
            list.clone_from(&library.compile_flags);
        }
        usage.flags.host.extend_from_slice(&library.host_flags);
        let has_packages = library.package.is_some();
        Inherited { has_packages, ..self.for_compiles(usage, Vec::new()) }
    }

    fn for_compiles(&self, mut usage: Usage, generated: Vec<FilePath>) -> Inherited {
        (usage.libs, usage.lib_dirs, usage.rpath, usage.deps) = Default::default();
        (usage.flags.link, usage.flags.device_link) = Default::default();
        self.demote_standards(&mut usage);
        Inherited { usage, generated, has_packages: false }
    }
}
