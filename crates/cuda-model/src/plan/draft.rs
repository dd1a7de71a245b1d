//! The graph while it is being planned, with the problems that have been found so far.

use std::collections::BTreeSet;

use cuda_arch::{ArchSet, Request};

use super::context::Context;
use crate::action::{Action, ActionKind};
use crate::error::Problem;
use crate::graph::ActionGraph;
use crate::lists::strings;
use crate::path::FilePath;

pub(super) struct Draft {
    pub(super) graph: ActionGraph,
    pub(super) problems: Vec<Problem>,
    /// The requests that the graph has its notices for, each with the architectures that it means.
    pub(super) architectures: Vec<(Option<Request>, ArchSet)>,
    /// The original and the destination of each planned copy.
    copies: BTreeSet<(FilePath, FilePath)>,
}

impl Draft {
    pub(super) fn new(cx: &Context<'_>, problems: Vec<Problem>) -> Self {
        let graph = ActionGraph::for_toolchain(cx.layout.clone(), cx.toolchain);
        Self { graph, problems, architectures: Vec::new(), copies: BTreeSet::new() }
    }

    /// The value of `result`. If it is an error, that is recorded as a problem.
    pub(super) fn checked<T>(&mut self, result: Result<T, impl Into<Problem>>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem.into())).ok()
    }

    /// Plans a copy, unless it is planned already: several targets may want the same file.
    pub(super) fn copy(&mut self, from: &FilePath, to: &FilePath) {
        if from == to || !self.copies.insert((from.clone(), to.clone())) {
            return;
        }
        let [original, copy] = [from, to].map(|path| self.graph.layout.argument(path));
        let args = if self.graph.platform.is_windows() {
            let [original, copy] = [original, copy].map(|path| path.replace('/', "\\"));
            strings(["cmd", "/c", "copy", "/y", &original, &copy])
        } else {
            strings(["cp", "-f", &original, &copy])
        };
        let action = Action::new(ActionKind::Copy, format!("copy {from}"), args, to.clone());
        self.graph.actions.push(Action { inputs: vec![from.clone()], ..action });
    }
}
