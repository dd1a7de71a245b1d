//! Budgets as actions of the graph, so that Ninja and Make check them too, and only after a change.

use clap::Args;
use cubuild::model::{Action, ActionKind, Budget, FilePath};
use cubuild::{BudgetCheck, Error, Plan};

/// What such an action runs.
#[derive(Args)]
pub(crate) struct CheckBudget {
    #[arg(long)]
    target: String,
    #[arg(long)]
    own: bool,
    #[arg(long)]
    kernels: Vec<String>,
    #[arg(long)]
    architectures: Option<cubuild::arch::Supports>,
    #[arg(long)]
    registers: Option<u64>,
    #[arg(long)]
    spill_bytes: Option<u64>,
    #[arg(long)]
    stack_bytes: Option<u64>,
    #[arg(long)]
    shared_bytes: Option<u64>,
    files: Vec<String>,
}

pub(crate) fn check(given: CheckBudget) -> Result<(), Error> {
    let mut budget = Budget::default().kernels(given.kernels);
    (budget.architectures, budget.registers, budget.spill_bytes) =
        (given.architectures, given.registers, given.spill_bytes);
    (budget.stack_bytes, budget.shared_bytes) = (given.stack_bytes, given.shared_bytes);
    let check = BudgetCheck { target: given.target, files: Vec::new(), budget, is_own: given.own };
    check.run(&given.files)?.iter().for_each(|text| tell!("warning: {text}"));
    Ok(())
}

/// Takes the budgets out of a plan, whose build then does not check them.
pub(crate) fn take(plan: &mut Plan) -> Vec<BudgetCheck> {
    let (checks, project) =
        (cubuild::budget_checks(&plan.loaded.project, &plan.graph), &mut plan.loaded.project);
    project.budgets.clear();
    project.targets.iter_mut().for_each(|target| target.budgets.clear());
    checks
}

/// Makes an action of each budget. All that uses a target's output waits for it.
pub(crate) fn into_actions(mut plan: Plan) -> Plan {
    let Ok(program) = std::env::current_exe() else { return plan };
    for checks in take(&mut plan).chunk_by(|one, other| one.target == other.target) {
        for (number, check) in checks.iter().enumerate() {
            add_action(&mut plan, check, number, cubuild_os::path_text(&program));
        }
    }
    plan
}

fn add_action(plan: &mut Plan, check: &BudgetCheck, number: usize, program: String) {
    let (graph, BudgetCheck { target, files, budget, is_own }) = (&mut plan.graph, check);
    let limits = [
        ("registers", budget.registers),
        ("spill-bytes", budget.spill_bytes),
        ("stack-bytes", budget.stack_bytes),
        ("shared-bytes", budget.shared_bytes),
    ];
    let args = [program, "check-budget".to_owned(), format!("--target={target}")]
        .into_iter()
        .chain(is_own.then(|| "--own".to_owned()))
        .chain(budget.kernels.iter().map(|pattern| format!("--kernels={pattern}")))
        .chain(budget.architectures.iter().map(|list| format!("--architectures={list}")))
        .chain(limits.into_iter().filter_map(|(name, most)| Some(format!("--{name}={}", most?))))
        .chain(files.iter().map(|file| graph.layout.argument(file)));
    let passed = FilePath::build(&format!("obj/{target}/budget-{number}.passed"));
    let mut action = Action::new(
        ActionKind::Generate,
        format!("check the budget of {target}"),
        args.collect(),
        passed.clone(),
    );
    (action.inputs, action.stdout) = (files.clone(), Some(passed.clone()));
    (action.variables, action.complete_inputs) = (Some(Vec::new()), true);

    let has_one = |paths: &[FilePath]| paths.iter().any(|path| files.contains(path));
    let after =
        graph.actions.iter().rposition(|own| has_one(&own.outputs)).map_or(0, |index| index + 1);
    for user in graph.actions[after..]
        .iter_mut()
        .filter(|own| own.kind != ActionKind::Generate && has_one(&own.inputs))
    {
        user.order_only.push(passed.clone());
    }
    graph.actions.insert(after, action);
    for goal in graph.goals.iter_mut().filter(|goal| has_one(&goal.outputs)) {
        goal.outputs.push(passed.clone());
    }
}
