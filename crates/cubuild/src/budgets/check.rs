//! The budgets of a project, and checking them once a build has ended.

use cuda_model::{ActionGraph, Budget, Event, FilePath, Product, Project};

use crate::error::{Error, RequestError};

/// One budget, with the files whose kernels it is for.
#[derive(Default)]
#[cfg_attr(not(feature = "budgets"), expect(dead_code, reason = "no budget is checked then"))]
pub(super) struct BudgetCheck {
    pub(super) target: String,
    /// The target's outputs that can have device code.
    pub(super) files: Vec<FilePath>,
    pub(super) budget: Budget,
    /// Whether the target has this budget itself. If so, a budget that covers no kernel gets a warning.
    pub(super) is_own: bool,
}

/// Every budget of the project's targets. Those of dependencies are ignored, since they were written
/// for other architectures.
pub(super) fn budget_checks(project: &Project, graph: &ActionGraph) -> Vec<BudgetCheck> {
    let mut checks = Vec::new();
    for target in project.targets.iter().filter(|target| target.dependency().is_none()) {
        let of_target = target.budgets.iter().map(|budget| (budget, true));
        for (budget, is_own) in
            of_target.chain(project.budgets.iter().map(|budget| (budget, false)))
        {
            let files = graph.product(&target.name).map(Product::code_files).unwrap_or_default();
            if !files.is_empty() {
                let (target, budget) = (target.name.clone(), budget.clone());
                checks.push(BudgetCheck { target, files, budget, is_own });
            }
        }
    }
    checks
}

pub(crate) fn remove_all(project: &mut Project) {
    project.budgets.clear();
    project.targets.iter_mut().for_each(|target| target.budgets.clear());
}

/// Checks the budgets of all that `goals` have built.
pub(crate) fn check_built(
    project: &Project,
    graph: &ActionGraph,
    goals: &[String],
    events: &mut dyn FnMut(Event),
) -> Result<(), Error> {
    let checks = budget_checks(project, graph);
    if checks.is_empty() {
        return Ok(());
    }
    let needed = graph.needed_for(goals)?;
    for check in checks {
        if needed.iter().any(|index| graph.actions[*index].outputs.contains(&check.files[0])) {
            let paths: Vec<String> =
                check.files.iter().map(|file| graph.layout.absolute(file)).collect();
            check.run(&paths)?.into_iter().map(Event::Notice).for_each(&mut *events);
        }
    }
    Ok(())
}

impl BudgetCheck {
    /// Reads the kernels of the files at `paths`. It fails if one is over the budget, and may give a warning.
    #[cfg(feature = "budgets")]
    pub(super) fn run(&self, paths: &[String]) -> Result<Option<String>, Error> {
        let mut kernels = Vec::new();
        for path in paths {
            let bytes = std::fs::read(path).map_err(Error::io("read", path))?;
            let damaged = |why: cuda_kernels::Damaged| RequestError::DamagedBinary {
                path: path.into(),
                reason: why.to_string(),
            };
            kernels.extend(cuda_kernels::kernels(&bytes).map_err(damaged)?);
        }
        let (audit, target) = (cuda_kernels::audit(&kernels, &self.budget), &self.target);
        if !audit.excesses.is_empty() {
            return Err(Error::Budget(audit.excesses));
        }
        Ok((self.is_own && audit.covered == 0).then(|| {
            format!("a budget of `{target}` covers no kernel; `cubuild kernels --of {target}` lists those that have machine code there")
        }))
    }

    #[cfg(not(feature = "budgets"))]
    fn run(&self, _: &[String]) -> Result<Option<String>, Error> {
        let consequence = format!("`{}` has a budget, which cannot be checked", self.target);
        Err(RequestError::MissingFeature { feature: "budgets", consequence }.into())
    }
}
