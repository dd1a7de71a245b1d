//! The results as JUnit XML, which CI services show.

use std::path::Path;

use cubuild::Error;
use cubuild::model::BuildError;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};

use super::schedule::Attempt;
use super::verdict::{Outcome, Verdict};

pub(super) fn write(
    path: &Path,
    project: &str,
    results: &[(Attempt<'_>, Verdict)],
) -> Result<(), Error> {
    let mut suite = TestSuite::new(project);
    suite.add_test_cases(results.iter().map(|(attempt, verdict)| test_case(attempt, verdict)));
    suite.set_time(results.iter().map(|(_, verdict)| verdict.time).sum());
    let mut report = Report::new(project);
    report.add_test_suite(suite);
    let text = report.to_string().map_err(std::io::Error::other);
    let text = text.map(|text| text.replace(is_forbidden, "\u{fffd}"));
    let written = text.and_then(|text| {
        cubuild_os::write_atomically(&std::path::absolute(path)?, text.as_bytes())
    });
    Ok(written.map_err(BuildError::io("write", path))?)
}

/// XML 1.0 has no way to write these characters, and a parser refuses a whole file that has one.
fn is_forbidden(character: char) -> bool {
    !matches!(character, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..)
}

fn test_case(attempt: &Attempt<'_>, verdict: &Verdict) -> TestCase {
    let message =
        |own: &Verdict| format!("{} {}", own.outcome.name(), own.reason).trim_end().to_owned();
    let mut status = match verdict.outcome {
        Outcome::Passed => TestCaseStatus::success(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Skipped => TestCaseStatus::skipped(),
    };
    status.set_message(message(verdict));
    for failure in &attempt.failures {
        let mut rerun = TestRerun::new(NonSuccessKind::Failure);
        rerun.set_message(message(failure)).set_time(failure.time).set_system_out(&failure.output);
        status.add_rerun(rerun);
    }
    let mut case = TestCase::new(&attempt.case.name, status);
    case.set_classname(&attempt.case.owner).set_time(verdict.time).set_system_out(&verdict.output);
    case
}
