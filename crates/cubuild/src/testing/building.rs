//! Building what tests need, and finding out which of them could not be built.
//!
//! A failed build may leave the program of an earlier build in place, so a test runs only if its build
//! is known to have succeeded. The direct backend names every action that failed. Ninja and Make only
//! print them, so the tests that seem unaffected are built once more to make sure.

use cuda_model::internal::unique;
use cuda_model::{Action, Failure};

use super::catalog::TestCase;
use crate::error::Error;
use crate::plan::Plan;

/// A test that could not be built keeps this many of the last lines that the tools printed.
const MOST_LINES: usize = 1000;

impl Plan {
    /// Builds what `cases` need, and sets the `build_failure` of those that cannot be built.
    ///
    /// `build` builds the goals that it is given, and may be called several times. To stop at a
    /// failure, it returns an error. To go on with the other tests, it builds with `keep_going`, and
    /// returns the list in [`BuildError::Failed`](cuda_model::BuildError::Failed).
    pub fn build_tests<E: From<Error>>(
        &self,
        cases: &mut [TestCase],
        mut build: impl FnMut(&[String]) -> Result<Vec<Failure>, E>,
    ) -> Result<(), E> {
        let needing = cases.iter_mut().filter(|case| !case.needs.is_empty());
        let mut batches: Vec<Vec<&mut TestCase>> = vec![needing.collect()];
        while let Some(batch) = batches.pop() {
            if batch.is_empty() {
                continue;
            }
            let failures = build(&unique(batch.iter().flat_map(|case| case.needs.clone())))?;
            if failures.is_empty() {
                continue;
            }
            let (failed, is_complete) = failed_actions(&self.graph.actions, &failures);
            let (count, mut others) = (batch.len(), Vec::new());
            for case in batch {
                let needed = self.graph.needed_for(&case.needs).map_err(Error::from)?;
                let causes = failed.iter().filter(|(action, _)| needed.contains(action));
                match &unique(causes.map(|(_, failure)| failure.output.as_str()))[..] {
                    [] => others.push(case),
                    outputs => case.build_failure = Some(last_lines(&outputs.concat())),
                }
            }
            if others.len() < count {
                batches.extend((!is_complete).then_some(others));
            } else if let [only] = &mut others[..] {
                let output: String = failures.iter().map(|failure| &*failure.output).collect();
                only.build_failure = Some(last_lines(&output));
            } else {
                // No action was named, as when Ninja misses an input. Halving finds the tests at fault.
                let second_half = others.split_off(count.div_ceil(2));
                batches.extend([second_half, others]);
            }
        }
        Ok(())
    }
}

/// The index of each action that one of `failures` names, and whether no other can have failed.
fn failed_actions<'f>(
    actions: &[Action],
    failures: &'f [Failure],
) -> (Vec<(usize, &'f Failure)>, bool) {
    let (mut failed, mut is_complete) = (Vec::new(), true);
    for failure in failures {
        let is_of_action = actions.iter().any(|action| action.description == failure.description);
        let complaints: Vec<&str> = failure.output.lines().filter_map(complaint).collect();
        let is_named = |action: &Action| match is_of_action {
            true => action.description == failure.description,
            false => action.outputs.iter().any(|output| {
                let names = [format!(" {output} "), format!(" {output}]")];
                complaints.iter().any(|line| names.iter().any(|name| line.contains(name)))
            }),
        };
        let named = (0..actions.len()).filter(|index| is_named(&actions[*index]));
        failed.extend(named.map(|index| (index, failure)));
        is_complete &= is_of_action;
    }
    (failed, is_complete)
}

/// The part of a line in which Ninja or Make names the outputs of a command that has failed.
fn complaint(line: &str) -> Option<&str> {
    line.strip_prefix("FAILED:").or_else(|| Some(line.split_once(": *** [")?.1))
}

fn last_lines(output: &str) -> String {
    let lines: Vec<&str> = output.split_inclusive('\n').collect();
    lines[lines.len().saturating_sub(MOST_LINES)..].concat()
}
