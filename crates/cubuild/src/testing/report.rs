//! The results of a run of tests.

use super::catalog::TestCase;
use super::verdict::{TestOutcome, Verdict};

/// What has come of one test.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct TestResult<'a> {
    /// The test.
    pub case: &'a TestCase,
    /// Its last try, which is the one that counts.
    pub verdict: Verdict,
    /// The tries before that, all of which have failed.
    pub failed_tries: Vec<Verdict>,
}

/// What has come of all tests.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TestReport<'a> {
    /// The results, in the order in which the tests ended.
    pub results: Vec<TestResult<'a>>,
    /// If the run was cancelled, the tests that were running, with what they had printed.
    pub interrupted: Option<Vec<TestResult<'a>>>,
    pub(super) project: &'a str,
}

impl TestReport<'_> {
    /// The name of the test of each result that has this outcome.
    pub fn names(&self, outcome: TestOutcome) -> impl Iterator<Item = &str> {
        let results = self.results.iter().filter(move |result| result.verdict.outcome == outcome);
        results.map(|result| result.case.name.as_str())
    }
}
