//! The results as JUnit XML, which CI services show.

use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};

use super::report::{TestReport, TestResult};
use super::verdict::{TestOutcome, Verdict};
use crate::error::Error;

impl TestReport<'_> {
    /// Writes the results to a file as JUnit XML, which CI services show.
    pub fn write_junit(&self, path: &Path) -> Result<(), Error> {
        let mut suite = TestSuite::new(self.project);
        suite.add_test_cases(self.results.iter().map(test_case));
        suite.set_time(self.results.iter().map(|result| result.verdict.time).sum());
        let mut report = Report::new(self.project);
        report.add_test_suite(suite);
        let written = report.to_string().map_err(std::io::Error::other).and_then(|text| {
            let text = text.replace(is_forbidden, "\u{fffd}");
            cubuild_os::write_atomically(&std::path::absolute(path)?, text.as_bytes())
        });
        written.map_err(Error::io("write", path))
    }
}

/// XML 1.0 has no way to write these characters, and a parser refuses a whole file that has one.
fn is_forbidden(character: char) -> bool {
    !matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn test_case(TestResult { case, verdict, failed_tries }: &TestResult<'_>) -> TestCase {
    let message =
        |run: &Verdict| format!("{} {}", run.outcome.name(), run.reason).trim_end().to_owned();
    let mut status = match verdict.outcome {
        TestOutcome::Passed => TestCaseStatus::success(),
        TestOutcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        TestOutcome::Skipped => TestCaseStatus::skipped(),
    };
    status.set_message(message(verdict));
    for failure in failed_tries {
        let mut rerun = TestRerun::new(NonSuccessKind::Failure);
        rerun.set_message(message(failure)).set_time(failure.time).set_system_out(&failure.output);
        status.add_rerun(rerun);
    }
    let mut element = TestCase::new(&case.name, status);
    element.set_classname(&case.owner).set_time(verdict.time).set_system_out(&verdict.output);
    element
}
