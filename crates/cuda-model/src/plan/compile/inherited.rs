//! What the compiles of a target get from its dependencies.
//!
//! Each node keeps all that it passes on, with its own dependencies' part. Where a target's
//! dependencies agree, as along a chain, nothing is walked again. So the work follows the size of
//! the commands, and not the number of targets below.

use std::rc::Rc;

use super::pass::{CompilePass, Inherited};
use super::standard::demote_standards;
use crate::path::file_paths;
use crate::plan::context::Context;
use crate::plan::resolve::nodes::{Dep, Edge, Node};
use crate::plan::resolve::packages::{Closure, Purpose};
use crate::settings::{Language, Usage};
use crate::target::TargetKind;
use crate::toolchain::{CudaCompiler, Library};

/// What a target's compiles get besides its settings. `added` is what the planner adds to those.
pub(super) fn inherited_by_target(pass: CompilePass<'_>, added: &Inherited) -> Inherited {
    let mut all = added.clone();
    // Sources that a command makes may include its other outputs.
    for maker in &pass.node.makers {
        all.generated.extend_from_slice(&pass.earlier[*maker].exported.generated);
    }
    all.and(&of_dependencies(pass, |_| true)).without_repeats()
}

/// The usage in [`inherited_by_target`], with what packages give to just the sources in `language`.
pub(super) fn inherited_by_language(
    pass: CompilePass<'_>,
    added: &Inherited,
    language: Language,
) -> Usage {
    let closure = Closure::new(pass.resolved, pass.cx.toolchain, pass.node, Purpose::Compiles);
    let deps = closure.answered(pass.cx.toolchain, Some(language));
    added.clone().and(&joined(pass, deps)).without_repeats().usage
}

/// What the node alone gives to its dependents.
pub(super) fn exported_by_node(pass: CompilePass<'_>, added: Inherited) -> Inherited {
    let mut usage = Usage::default();
    if let Some(target) = pass.node.target() {
        usage.extend(&target.public);
        if target.kind == TargetKind::Interface {
            usage.extend(&target.settings.usage);
        }
    }
    usage.extend(&added.usage);
    Inherited { usage: for_compiles(pass.cx, usage), ..added }
}

/// What the node and its public dependencies give to its dependents.
pub(super) fn passed_on(pass: CompilePass<'_>, exported: &Inherited) -> Rc<Inherited> {
    let below = of_dependencies(pass, |edge| edge.public);
    if exported.is_empty() {
        below
    } else {
        Rc::new(exported.clone().and(&below).without_repeats())
    }
}

/// What the direct dependencies for which `chosen` holds pass on, in the order of a link.
fn of_dependencies(pass: CompilePass<'_>, chosen: fn(&Edge<'_>) -> bool) -> Rc<Inherited> {
    let CompilePass { cx, resolved, node, earlier } = pass;
    let follow = |from: &Node<'_>, edge: &Edge<'_>| {
        let has_a_part = |to| resolved[to].passes_usage() && !earlier[to].passed_on.is_empty();
        (if from.id == node.id { chosen(edge) } else { edge.public })
            && edge.dep.node().is_none_or(has_a_part)
    };
    let parts = node.edges.iter().filter(|edge| follow(node, edge)).map(|edge| match edge.dep {
        Dep::Node(id) => earlier[id].passed_on.clone(),
        Dep::Library(_, library) => Rc::new(of_library(cx, library)),
    });
    let mut parts = parts.filter(|part| !part.is_empty());
    let first = parts.next().unwrap_or_default();
    if parts.all(|other| Rc::ptr_eq(&other, &first) || other == first) {
        return first;
    }
    Rc::new(joined(pass, resolved.reach(node.id, follow)).without_repeats())
}

fn joined(pass: CompilePass<'_>, deps: Vec<Dep<'_>>) -> Inherited {
    deps.into_iter().fold(Inherited::default(), |all, dep| match dep {
        Dep::Node(id) => all.and(&pass.earlier[id].exported),
        Dep::Library(_, library) => all.and(&of_library(pass.cx, library)),
    })
}

fn of_library(cx: &Context<'_>, library: &Library) -> Inherited {
    let mut usage = Usage { min_std: library.min_std, ..Usage::default() };
    let implied = &cx.toolchain.toolkit.include_dirs;
    let dirs = library.include_dirs.iter().filter(|dir| !implied.contains(dir));
    usage.system_include_dirs.extend(file_paths(dirs));
    usage.defines.clone_from(&library.defines);
    if cx.toolchain.cuda_compiler == CudaCompiler::Nvcc {
        usage.flags.cuda.clone_from(&library.cuda_flags);
    }
    for list in [&mut usage.flags.host, &mut usage.flags.cxx, &mut usage.flags.c] {
        list.clone_from(&library.compile_flags);
    }
    usage.flags.host.extend_from_slice(&library.host_flags);
    let has_packages = library.package.is_some();
    Inherited { usage: for_compiles(cx, usage), generated: Vec::new(), has_packages }
}

fn for_compiles(cx: &Context<'_>, mut usage: Usage) -> Usage {
    (usage.libs, usage.lib_dirs, usage.rpath, usage.deps) = Default::default();
    (usage.flags.link, usage.flags.device_link) = Default::default();
    demote_standards(cx, &mut usage);
    usage
}
