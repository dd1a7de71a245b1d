//! Answering checks. All of one batch run side by side.

use std::collections::BTreeSet;

use cuda_model::internal::{PlannedChecks, check_target, plan_checks, project_of_checks};
use cuda_model::{Check, Language, Project, Question};
use cuda_toolchain::Found;

use crate::error::Error;
use crate::events::LoadEvent;
use crate::plan::Loaded;

/// What has come of a check.
#[derive(Clone, Default)]
struct Verdict {
    /// Why the answer is no.
    objection: Option<String>,
    ran: bool,
}

impl Loaded {
    /// Answers checks, with the project's settings under their own. An answer is kept in the build
    /// directory until something changes that its compiler has read or looked for.
    ///
    /// ```no_run
    /// use cubuild::model::{Check, Question};
    /// # let mut loaded = cubuild::Config::new(Default::default()).load(&cubuild::Manifest::read(".")?)?;
    ///
    /// if loaded.check(&[Check::new("has_span", Question::Header("span".into()))])?[0] {
    ///     loaded.project.settings.usage.defines.push("HAS_SPAN".into());
    /// }
    /// # Ok::<(), cubuild::Error>(())
    /// ```
    pub fn check(&mut self, checks: &[Check]) -> Result<Vec<bool>, Error> {
        self.answer(&self.project.clone(), checks)
    }

    /// Like `check`, with the settings and the dependencies of `project`.
    pub(crate) fn answer(
        &mut self,
        project: &Project,
        checks: &[Check],
    ) -> Result<Vec<bool>, Error> {
        let _lock = self.early.lock(&self.options.layout)?;
        self.batches += 1;
        let mut verdicts: Vec<Option<Verdict>> =
            checks.iter().map(|check| self.without_asking(check)).collect();
        // The planner refuses some flags itself, and the others are then planned without them.
        while verdicts.iter().any(Option::is_none) {
            let open: Vec<usize> =
                (0..checks.len()).filter(|index| verdicts[*index].is_none()).collect();
            let asked: Vec<Check> = open.iter().map(|index| checks[*index].clone()).collect();
            for (index, verdict) in open.into_iter().zip(self.ask(project, &asked)?) {
                verdicts[index] = verdict;
            }
        }
        let answers = checks.iter().zip(verdicts.into_iter().flatten()).map(
            |(check, Verdict { objection, ran })| {
                let (name, holds) = (check.name.clone(), objection.is_none());
                self.early.listener.tell(LoadEvent::Checked {
                    name,
                    holds,
                    ran,
                    reason: objection.unwrap_or_default(),
                });
                holds
            },
        );
        Ok(answers.collect())
    }

    /// The answer is no if a check needs a compiler or a library that is not there.
    fn without_asking(&self, check: &Check) -> Option<Verdict> {
        let lacks_toolkit = check.language() == Language::Cuda && !self.found.has_toolkit();
        let libraries = check.settings.usage.deps.iter().filter(|name| !Found::is_misspelled(name));
        let mut missing = libraries.filter_map(|name| self.found.library(name)?.err());
        let objection = lacks_toolkit
            .then(|| "there is no CUDA toolkit".to_owned())
            .or_else(|| missing.next())?;
        Some(Verdict { objection: Some(objection), ran: false })
    }

    /// At least one of the checks gets its verdict.
    fn ask(&mut self, project: &Project, checks: &[Check]) -> Result<Vec<Option<Verdict>>, Error> {
        let project = project_of_checks(project, checks, &self.found.toolchain);
        let mut early = self.for_early_build(&format!("checks-{}", self.batches), project);
        let names: Vec<String> = checks.iter().map(|check| check_target(&check.name)).collect();
        let is_wanted = |name: &str| names.iter().any(|wanted| wanted == name);
        early.run_folders_for(&is_wanted)?;
        early.prepare(&is_wanted)?;
        let planned = plan_checks(&early.project, checks, &early.found.toolchain, &early.options);
        let PlannedChecks { graph, answers } = match planned {
            Ok(planned) => planned,
            Err(error) => {
                let refusal = |(check, name): (&Check, &String)| {
                    let Question::Flag(flag) = &check.question else { return None };
                    let mut problems = error
                        .problems()
                        .iter()
                        .filter(|problem| problem.target.as_ref() == Some(name));
                    let problem = problems.find(|problem| {
                        problem.value.as_ref().is_some_and(|value| flag.contains(value))
                    })?;
                    Some(Verdict { objection: Some(problem.message.clone()), ran: false })
                };
                let verdicts: Vec<_> = checks.iter().zip(&names).map(refusal).collect();
                return if verdicts.iter().any(Option::is_some) {
                    Ok(verdicts)
                } else {
                    Err(early.locate(error))
                };
            }
        };
        let mut ran = BTreeSet::new();
        self.watched.extend(&early.watched);
        self.early.run(&graph, &self.env, &mut self.watched, &mut |action| {
            ran.insert(&graph.actions[action].outputs[0]);
        })?;
        let verdict = |files: &Vec<cuda_model::FilePath>| {
            let mut objection =
                files.is_empty().then(|| "it serves none of the architectures".to_owned());
            for path in files.iter().map(|file| graph.layout.absolute(file)) {
                let text = std::fs::read_to_string(&path).map_err(Error::io("read", &path))?;
                let (status, printed) = text.split_once('\n').unwrap_or_default();
                objection = objection.or((status != "0").then(|| printed.to_owned()));
            }
            Ok(Some(Verdict { objection, ran: files.iter().any(|file| ran.contains(file)) }))
        };
        answers.iter().map(verdict).collect()
    }
}
