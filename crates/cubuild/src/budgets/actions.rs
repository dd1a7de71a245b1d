//! Budgets as actions of the graph, so that Ninja and Make check them too, and only after a change.

use cuda_model::{Action, ActionGraph, ActionKind, FilePath};

use super::check::{BudgetCheck, budget_checks, remove_all};
use crate::error::{Error, RequestError};
use crate::plan::Plan;

impl Plan {
    /// Makes an action of each budget, in place of a check at the end of [`build`](Self::build).
    ///
    /// Then Ninja and Make check budgets too, only a changed target is checked, and whatever uses a
    /// target waits for its check. Each action runs `checker` with more arguments, which that program
    /// must pass to [`check_budget`]. `cubuild check-budget` is such a program.
    #[must_use]
    pub fn with_budget_actions(mut self, checker: &[String]) -> Self {
        let checks = budget_checks(&self.loaded.project, &self.graph);
        for of_target in checks.chunk_by(|one, other| one.target == other.target) {
            for (number, check) in of_target.iter().enumerate() {
                add_action(&mut self.graph, check, number, checker);
            }
        }
        remove_all(&mut self.loaded.project);
        self
    }

    /// Drops the budgets, so that a build does not check them. Returns whether there was one to check.
    pub fn remove_budgets(&mut self) -> bool {
        let had_any = !budget_checks(&self.loaded.project, &self.graph).is_empty();
        remove_all(&mut self.loaded.project);
        had_any
    }
}

/// Does the work of an action that [`Plan::with_budget_actions`] has made, given that action's arguments.
///
/// It fails if a kernel is over its budget. Otherwise it may return a warning.
pub fn check_budget(args: &[String]) -> Result<Option<String>, Error> {
    let (mut check, mut files) = (BudgetCheck::default(), Vec::new());
    for arg in args {
        let (name, value) = arg.split_once('=').unwrap_or((arg, ""));
        let wrong = |_| RequestError::BudgetArgument { argument: arg.clone() };
        let (budget, limit) = (&mut check.budget, value.parse().map(Some).map_err(wrong));
        match name {
            "--target" => check.target = value.to_owned(),
            "--own" => check.is_own = true,
            "--kernels" => budget.kernels.push(value.to_owned()),
            "--architectures" => budget.architectures = Some(value.parse()?),
            "--registers" => budget.registers = limit?,
            "--spill-bytes" => budget.spill_bytes = limit?,
            "--stack-bytes" => budget.stack_bytes = limit?,
            "--shared-bytes" => budget.shared_bytes = limit?,
            _ => files.push(arg.clone()),
        }
    }
    check.run(&files)
}

fn add_action(graph: &mut ActionGraph, check: &BudgetCheck, number: usize, checker: &[String]) {
    let BudgetCheck { target, files, budget, is_own } = check;
    let limits = [
        ("registers", budget.registers),
        ("spill-bytes", budget.spill_bytes),
        ("stack-bytes", budget.stack_bytes),
        ("shared-bytes", budget.shared_bytes),
    ];
    let args = (checker.iter().cloned())
        .chain([format!("--target={target}")])
        .chain(is_own.then(|| "--own".to_owned()))
        .chain(budget.kernels.iter().map(|pattern| format!("--kernels={pattern}")))
        .chain(budget.architectures.iter().map(|list| format!("--architectures={list}")))
        .chain(limits.into_iter().filter_map(|(name, most)| Some(format!("--{name}={}", most?))))
        .chain(files.iter().map(|file| graph.layout.argument(file)));
    let passed = FilePath::build(&format!("obj/{target}/budget-{number}.passed"));
    let description = format!("check the budget of {target}");
    let mut action = Action::new(ActionKind::Generate, description, args.collect(), passed.clone());
    (action.inputs, action.stdout) = (files.clone(), Some(passed.clone()));
    (action.variables, action.complete_inputs) = (Some(Vec::new()), true);

    let has_one = |paths: &[FilePath]| paths.iter().any(|path| files.contains(path));
    let last_maker = graph.actions.iter().rposition(|maker| has_one(&maker.outputs));
    let after = last_maker.map_or(0, |index| index + 1);
    let is_user =
        |later: &&mut Action| later.kind != ActionKind::Generate && has_one(&later.inputs);
    for user in graph.actions[after..].iter_mut().filter(is_user) {
        user.order_only.push(passed.clone());
    }
    graph.actions.insert(after, action);
    for goal in graph.goals.iter_mut().filter(|goal| has_one(&goal.outputs)) {
        goal.outputs.push(passed.clone());
    }
}
