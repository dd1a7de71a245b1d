//! Building what the tests need. With `--keep-going`, it also finds out which tests could not be built.
//!
//! A program of an earlier build may still lie where a failed build has left it, so a test runs only
//! if its build is known to have succeeded. The direct backend names every action that failed. Ninja
//! and Make only print them, so the tests that seem unaffected are built once more to make sure.

use cubuild::model::internal::unique;
use cubuild::model::{Action, BuildError, Failure};
use cubuild::{Config, Error, Plan};

use super::catalog::Case;
use super::verdict::{Outcome, Verdict};
use crate::options::{BackendName, Options};
use crate::session::Session;
use crate::watch::list_for_watch;

/// So many of a failed tool's last lines go into the result of each test that it has affected.
const MOST_LINES: usize = 1000;

pub(super) struct Builder<'a> {
    pub(super) session: &'a Session,
    pub(super) options: &'a Options,
    pub(super) config: &'a Config,
    pub(super) plan: &'a Plan,
}

/// A test that could not be built, with the verdict that says why.
pub(super) type Unbuilt<'c> = (&'c Case, Verdict);

impl Builder<'_> {
    /// Without `--keep-going`, a failure is an error.
    pub(super) fn build<'c>(&self, cases: &'c [Case]) -> Result<Vec<Unbuilt<'c>>, Error> {
        let all: Vec<&Case> = cases.iter().collect();
        let unbuilt = self.build_some(&all)?;
        if !unbuilt.is_empty() || goals_of(&all).is_empty() {
            list_for_watch(self.plan, self.options, &goals_of(&all));
        }
        Ok(unbuilt)
    }

    fn build_some<'c>(&self, cases: &[&'c Case]) -> Result<Vec<Unbuilt<'c>>, Error> {
        let Self { session, options, config, plan } = *self;
        let cases: Vec<&Case> =
            cases.iter().copied().filter(|case| !case.needs.is_empty()).collect();
        if cases.is_empty() {
            return Ok(Vec::new());
        }
        let error = match crate::build::execute(session, options, config, plan, &goals_of(&cases)) {
            Ok(()) => return Ok(Vec::new()),
            Err(error) => error,
        };
        let failures = match &error {
            Error::Build(BuildError::Failed(failures)) if options.keep_going => failures,
            _ => return Err(error),
        };
        crate::report::error(&error, options.json());

        let failed = self.failed_actions(failures);
        let (mut unbuilt, mut others) = (Vec::new(), Vec::new());
        for case in cases {
            let needed = plan.graph.needed_for(&case.needs)?;
            let causes = failed.iter().filter(|(index, _)| needed.contains(index));
            match &unique(causes.map(|(_, failure)| failure.output.as_str()))[..] {
                [] => others.push(case),
                outputs => unbuilt.push((case, verdict(&outputs.concat()))),
            }
        }
        match &others[..] {
            _ if !unbuilt.is_empty() && options.backend() == BackendName::Direct => {}
            _ if !unbuilt.is_empty() => unbuilt.extend(self.build_some(&others)?),
            // No action was named, as when Ninja misses an input. Halving finds the tests at fault.
            [only] => {
                let output: String = failures.iter().map(|failure| &*failure.output).collect();
                unbuilt.push((only, verdict(&output)));
            }
            _ => {
                for half in others.chunks(others.len().div_ceil(2)) {
                    unbuilt.extend(self.build_some(half)?);
                }
            }
        }
        Ok(unbuilt)
    }

    /// The index of each action that one of `failures` names, with that failure.
    fn failed_actions<'f>(&self, failures: &'f [Failure]) -> Vec<(usize, &'f Failure)> {
        let mut failed = Vec::new();
        for failure in failures {
            let complaints: Vec<&str> = failure.output.lines().filter_map(complaint).collect();
            let is_named = |action: &Action| match self.options.backend() {
                BackendName::Direct => action.description == failure.description,
                _ => action.outputs.iter().any(|output| {
                    let names = [format!(" {output} "), format!(" {output}]")];
                    complaints.iter().any(|line| names.iter().any(|name| line.contains(name)))
                }),
            };
            let actions = self.plan.graph.actions.iter().enumerate();
            failed.extend(actions.filter(|(_, own)| is_named(own)).map(|(at, _)| (at, failure)));
        }
        failed
    }
}

/// The part of a line in which Ninja or Make names the outputs of a command that has failed.
fn complaint(line: &str) -> Option<&str> {
    line.strip_prefix("FAILED:").or_else(|| Some(line.split_once(": *** [")?.1))
}

fn goals_of(cases: &[&Case]) -> Vec<String> {
    unique(cases.iter().flat_map(|case| case.needs.clone()))
}

fn verdict(output: &str) -> Verdict {
    let lines: Vec<&str> = output.split_inclusive('\n').collect();
    let output = lines[lines.len().saturating_sub(MOST_LINES)..].concat();
    Verdict { output, ..Verdict::without_run(Outcome::Failed, "to build".to_owned()) }
}
