//! The planner's tests. A toolchain is data, so they run no tool.

mod commands;
mod links;
mod problems;
mod samples;

use self::samples::{options, toolchain};
use crate::{ActionGraph, Project, plan};

fn linux(project: &Project) -> ActionGraph {
    plan(project, &toolchain(false), &options(false)).unwrap()
}

fn lines(graph: &ActionGraph) -> String {
    let actions = graph
        .actions
        .iter()
        .map(|action| format!("# {}\n{}\n", action.description, action.args.join(" ")));
    graph.notices.iter().map(|notice| format!("note: {notice}\n")).chain(actions).collect()
}
