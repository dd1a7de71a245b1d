//! Whether a run of a test has passed.

use std::time::Duration;

use cubuild::model::TestSettings;
use regex_lite::RegexBuilder;

use crate::sanitizers::FINDING;

/// The status with which a test says that it cannot run here, as with Automake and Meson.
const SKIPPED: i32 = 77;

/// The statuses of a program that a signal has ended.
const SIGNALLED: std::ops::Range<i32> = 129..160;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Passed,
    Failed,
    Skipped,
}

#[derive(Clone)]
pub(super) struct Verdict {
    pub(super) outcome: Outcome,
    /// Why, unless it has passed. It follows the outcome, as in "failed with status 1".
    pub(super) reason: String,
    /// There is none if it was never started.
    pub(super) status: Option<i32>,
    pub(super) output: String,
    pub(super) time: Duration,
}

impl Outcome {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

impl Verdict {
    pub(super) fn without_run(outcome: Outcome, reason: String) -> Self {
        Self { outcome, reason, status: None, output: String::new(), time: Duration::ZERO }
    }

    /// Judges a run that has ended by itself.
    pub(super) fn of_run(
        settings: &TestSettings,
        is_sanitized: bool,
        status: i32,
        output: String,
        time: Duration,
    ) -> Self {
        let is_in_output = |pattern: &&String| {
            RegexBuilder::new(pattern)
                .multi_line(true)
                .build()
                .is_ok_and(|regex| regex.is_match(&output))
        };
        let failure = |reason: String| (Outcome::Failed, reason);
        let (outcome, reason) = match (status, settings.fail_regex.iter().find(is_in_output)) {
            (FINDING, _) if is_sanitized => failure("with a finding of the sanitizer".to_owned()),
            (SKIPPED, _) => (Outcome::Skipped, String::new()),
            (_, Some(pattern)) => failure(format!("since its output matches `{pattern}`")),
            (0, _) if settings.pass_regex.is_empty() => (Outcome::Passed, String::new()),
            _ if settings.pass_regex.is_empty() || SIGNALLED.contains(&status) => {
                failure(format!("with status {status}"))
            }
            _ if settings.pass_regex.iter().any(|pattern| is_in_output(&pattern)) => {
                (Outcome::Passed, String::new())
            }
            _ => {
                failure(format!("since its output lacks `{}`", settings.pass_regex.join("` and `")))
            }
        };
        Self { outcome, reason, status: Some(status), output, time }
    }
}
