//! Whether a run of a test has passed.

use std::time::Duration;

use cuda_model::TestSettings;
use regex_lite::RegexBuilder;

use super::sanitizers::FINDING;

/// The status with which a test says that it cannot run here, as with Automake and Meson.
const SKIPPED: i32 = 77;

/// The statuses of a program that a signal has ended.
const SIGNALLED: std::ops::Range<i32> = 129..160;

/// How a test has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestOutcome {
    /// It has passed.
    Passed,
    /// It has failed, timed out, or could not be built or started.
    Failed,
    /// It cannot run on this machine.
    Skipped,
}

/// One try of a test.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Verdict {
    /// How it has ended.
    pub outcome: TestOutcome,
    /// The words that follow the outcome's name in a sentence, as in "failed with status 1".
    pub reason: String,
    /// Its exit status. There is none if it was never started.
    pub status: Option<i32>,
    /// What it printed on both streams.
    pub output: String,
    /// How long it ran.
    pub time: Duration,
}

impl TestOutcome {
    /// `passed`, `failed` or `skipped`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

impl Verdict {
    pub(super) fn without_run(outcome: TestOutcome, reason: String) -> Self {
        Self { outcome, reason, status: None, output: String::new(), time: Duration::ZERO }
    }

    /// Judges a run that has ended by itself.
    pub(super) fn of_run(
        settings: &TestSettings,
        finder: Option<&str>,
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
        let failure = |reason: String| (TestOutcome::Failed, reason);
        let (outcome, reason) = match (status, settings.fail_regex.iter().find(is_in_output)) {
            (FINDING, _) if finder.is_some() => {
                failure(format!("with a finding of the {}", finder.unwrap_or_default()))
            }
            (SKIPPED, _) => (TestOutcome::Skipped, String::new()),
            (_, Some(pattern)) => failure(format!("since its output matches `{pattern}`")),
            (0, _) if settings.pass_regex.is_empty() => (TestOutcome::Passed, String::new()),
            _ if settings.pass_regex.is_empty() || SIGNALLED.contains(&status) => {
                failure(format!("with status {status}"))
            }
            _ if settings.pass_regex.iter().any(|pattern| is_in_output(&pattern)) => {
                (TestOutcome::Passed, String::new())
            }
            _ => {
                failure(format!("since its output lacks `{}`", settings.pass_regex.join("` and `")))
            }
        };
        Self { outcome, reason, status: Some(status), output, time }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_under_a_sanitizer_is_its_status_a_finding() {
        let mut settings = TestSettings::default();
        settings.pass_regex.push("fine".to_owned());
        let judge = |finder| {
            Verdict::of_run(&settings, finder, FINDING, "fine\n".to_owned(), Duration::ZERO)
        };
        assert_eq!(judge(None).outcome, TestOutcome::Passed);
        assert_eq!(judge(Some("sanitizer")).reason, "with a finding of the sanitizer");
    }
}
