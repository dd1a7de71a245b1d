//! Runs the passes over a project, and finishes the graph.

use std::collections::{BTreeMap, BTreeSet};

use super::compile::pass::{CompilePass, Compiled};
use super::context::Context;
use super::draft::Draft;
use super::link::pass::{LinkPass, Linked};
use super::options::PlanOptions;
use super::resolve::nodes::{BaseSettings, ByNode, NodeId, Resolved};
use super::resolve::order::planning_order;
use super::resolve::resolver::resolve;
use super::{compile, keep, link, validate};
use crate::error::{PlanError, Problem};
use crate::graph::{ActionGraph, Goal};
use crate::lists::unique;
use crate::path::FilePath;
use crate::project::Project;
use crate::toolchain::Toolchain;

/// Plans every target of `project`. All its problems are reported at once.
pub fn plan(
    project: &Project,
    toolchain: &Toolchain,
    options: &PlanOptions,
) -> Result<ActionGraph, PlanError> {
    let bases = BaseSettings::new(project, options)?;
    let mut problems = validate::project(project);
    let (platform, libraries) = (&toolchain.platform, &toolchain.libraries);
    let resolved = &resolve(project, &bases, platform, libraries, &options.layout, &mut problems);
    let order = planning_order(resolved, &mut problems);

    let cx = &Context::new(project, toolchain, options);
    let mut draft = Draft::new(cx, problems);
    let mut compiled: ByNode<Compiled> = resolved.table();
    let mut linked: ByNode<Linked> = resolved.table();
    // Both passes finish a node before the next, so that its actions stand together in the graph.
    for &id in &order {
        let (node, known) = (&resolved[id], draft.problems.len());
        let pass = CompilePass { cx, resolved, node, earlier: &compiled };
        let (result, device) = compile::run(pass, &mut draft);
        compiled[id] = result;
        let pass = LinkPass { cx, resolved, node, compiled: &compiled, earlier: &linked };
        linked[id] = link::run(pass, device, &mut draft);
        for problem in &mut draft.problems[known..] {
            problem.target.get_or_insert_with(|| node.name.to_owned());
        }
    }

    let Draft { mut graph, mut problems, .. } = draft;
    if problems.is_empty() {
        let is_relinked =
            |name: &str| resolved.id(name).is_some_and(|id| linked[id].relinked.is_some());
        let refused = options.relink.keys().filter(|name| !is_relinked(name));
        problems.extend(refused.map(|name| Problem::new(format!(
            "`{name}` cannot be linked with another run path; name a program, a shared library or a module of a build for Linux"
        ))));
    }
    graph.goals = goals(resolved, &order, &linked);
    graph.products = order.iter().filter_map(|id| linked[*id].product.take()).collect();
    keep::redirect(&mut graph, &toolchain.toolkit.nvcc, options.keep);
    require_built_inputs(&mut graph);
    if problems.is_empty() {
        problems = validate::graph(&graph);
    }
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert(problem.message.clone()));
    if problems.is_empty() { Ok(graph) } else { Err(PlanError(problems)) }
}

/// A goal for each node and for each group of targets. A group hides a member that has its name.
fn goals(resolved: &Resolved<'_>, order: &[NodeId], linked: &ByNode<Linked>) -> Vec<Goal> {
    let mut groups: BTreeMap<&str, Vec<FilePath>> = BTreeMap::new();
    for node in resolved.nodes() {
        if let Some(group) = node.target().and_then(|target| target.group.as_ref()) {
            groups.entry(group).or_default().extend_from_slice(&linked[node.id].outputs);
        }
    }
    let nodes = order.iter().filter(|id| !groups.contains_key(resolved[**id].name));
    let of_nodes = nodes.map(|id| Goal::new(resolved[*id].name, linked[*id].outputs.clone()));
    let of_groups = groups.iter().map(|(name, outputs)| Goal::new(*name, unique(outputs.clone())));
    of_nodes.chain(of_groups).collect()
}

/// Turns each optional input that the build itself writes first into an input, which is waited for.
fn require_built_inputs(graph: &mut ActionGraph) {
    if !graph.actions.iter().flat_map(|action| &action.optional_inputs).any(FilePath::is_built) {
        return;
    }
    let mut written: BTreeSet<_> = graph.files.iter().map(|(path, _)| path.clone()).collect();
    for action in &mut graph.actions {
        for path in action.optional_inputs.extract_if(.., |path| written.contains(path)) {
            if !action.inputs.contains(&path) {
                action.inputs.push(path);
            }
        }
        written.extend(action.outputs.iter().cloned());
    }
}
