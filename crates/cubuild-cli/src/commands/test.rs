//! `test`: its options, and how its results are shown.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use cubuild::model::BuildError;
use cubuild::testing::{
    Filter, TestCase, TestEvent, TestOptions, TestOutcome, TestResult, Verdict,
};
use serde_json::json;

use crate::building::Build;
use crate::commands::run::{RunnerOptions, suggest_emulation};
use crate::error::Error;
use crate::options::Options;
use crate::output::json::emit;
use crate::session::Session;

#[derive(Args)]
pub(crate) struct Test {
    /// The tests, by their names or by globs
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Arguments for each test
    #[arg(last = true)]
    args: Vec<OsString>,
    /// Run only the tests that have one of these labels
    #[arg(long, value_name = "LABEL")]
    label: Vec<String>,
    /// Leave out these tests
    #[arg(long, value_name = "PATTERN")]
    exclude: Vec<String>,
    /// Leave out the tests that have this label
    #[arg(long, value_name = "LABEL")]
    exclude_label: Vec<String>,
    /// Run only the tests whose last run has failed
    #[arg(long)]
    rerun_failed: bool,
    /// Show the tests, and neither build nor run them
    #[arg(long)]
    list: bool,
    /// Run this many at once, each on a GPU of its own unless it says otherwise
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    parallel: Option<u16>,
    /// Run each test this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    repeat: u32,
    /// Give a test that fails this many more tries
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: usize,
    /// The time that a test without a `timeout` of its own may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    runner: RunnerOptions,
    #[command(flatten)]
    pub(crate) options: Options,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("it takes a number of seconds above 0")
}

pub(crate) fn test(session: &Session, given: &Test) -> Result<u8, Error> {
    let options = &given.options;
    // A build that fails must not leave the report of an earlier run for CI to show.
    if let Some(path) = given.junit.as_ref().filter(|path| !given.list && path.is_file()) {
        cubuild_os::remove_file(path).map_err(BuildError::io("remove", path))?;
    }
    let build = Build::new(session, options)?;
    let plan = &build.plan;
    let mut cases = plan.tests(&given.filter(), &session.env)?;
    cases.iter_mut().for_each(|case| case.invocation.args.extend_from_slice(&given.args));
    if given.list {
        cases.iter().for_each(|case| list(case, options));
        return Ok(0);
    }
    if cases.is_empty() {
        tell!("no test has failed");
        return Ok(0);
    }
    let runner = given.runner.runner(plan, options)?;
    plan.build_tests(&mut cases, |goals| {
        let Err(error) = build.run(goals) else {
            return Ok(Vec::new());
        };
        let Some(failures) = error.failures().filter(|_| options.keep_going) else {
            return Err(error);
        };
        crate::output::progress::error(&error, options.json());
        Ok(failures.to_vec())
    })?;
    let unbuilt = cases.iter().filter(|case| case.build_failure.is_some()).count();
    // `watch` must hear of all goals, also if there was no build, or the last one had only some.
    let goals: Vec<String> = cases.iter().flat_map(|case| case.needs.clone()).collect();
    if unbuilt > 0 || goals.is_empty() {
        build.list_for_watch(&goals);
    }

    let shows_all = options.verbose || given.runner.has_command();
    let report =
        plan.run_tests(&cases, &runner, &given.test_options(session), &mut |event| match event {
            TestEvent::Finished(result) => show(result, options, shows_all),
            TestEvent::Notice(text) => tell!("note: {text}"),
            _ => {}
        });
    if let Some(path) = &given.junit {
        report.write_junit(path)?;
    }
    if let Some(running) = &report.interrupted {
        running.iter().for_each(|result| show_interrupted(result, options));
        return Err(BuildError::Cancelled.into());
    }
    let failures = cubuild::model::internal::unique(report.names(TestOutcome::Failed));
    if !options.json() {
        if !failures.is_empty() && cases.len() > 1 {
            tell!("the failures: {}", failures.join(", "));
        }
        let outcomes = [TestOutcome::Passed, TestOutcome::Failed, TestOutcome::Skipped];
        let [passed, failed, skipped] = outcomes.map(|outcome| report.names(outcome).count());
        if failed + skipped > unbuilt && !given.runner.has_command() {
            suggest_emulation(plan, options, "test");
        }
        say!("{passed} passed, {failed} failed, {skipped} skipped");
    }
    Ok(u8::from(!failures.is_empty()))
}

impl Test {
    fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        filter.names.clone_from(&self.patterns);
        filter.labels.clone_from(&self.label);
        filter.excluded_names.clone_from(&self.exclude);
        filter.excluded_labels.clone_from(&self.exclude_label);
        filter.only_failed = self.rerun_failed;
        filter
    }

    fn test_options(&self, session: &Session) -> TestOptions {
        let mut options = TestOptions::default();
        options.parallel = self.parallel.map(usize::from);
        options.extra_runs = self.repeat as usize - 1;
        options.retries = self.retries;
        options.timeout = self.timeout;
        options.drop_output = self.junit.is_none();
        options.cancel = session.cancel_on_signal();
        options
    }
}

fn list(case: &TestCase, options: &Options) {
    let (name, labels) = (&case.name, &case.settings.labels);
    let command: Vec<_> = case.invocation.args.iter().map(|arg| arg.to_string_lossy()).collect();
    match &labels[..] {
        _ if options.json() => emit(
            "listed-test",
            json!({ "name": name, "target": case.owner, "labels": labels, "command": command }),
        ),
        [] => say!("{name}"),
        _ => say!("{name}  [{}]", labels.join(", ")),
    }
}

fn show(result: &TestResult<'_>, options: &Options, shows_all: bool) {
    let (case, tries) = (result.case, result.failed_tries.len() + 1);
    let Verdict { outcome, reason, status, output, time, .. } = &result.verdict;
    if options.json() {
        let fields = json!({
            "name": case.name, "target": case.owner, "outcome": outcome.name(), "reason": reason, "status": status,
            "output": output, "seconds": time.as_secs_f64(), "tries": tries,
        });
        return emit("test", fields);
    }
    let mut line = format!("test {}: {}", case.name, outcome.name());
    line.extend((!reason.is_empty()).then(|| format!(" {reason}")));
    line.extend((tries > 1).then(|| format!(" in try {tries}")));
    let seconds = time.as_secs_f64();
    line.extend((options.verbose && seconds >= 1.0).then(|| format!(" ({seconds:.1} s)")));
    say!("{line}");
    // Only a test that could not be built has output without a run, and the build has shown that.
    if status.is_some() && (shows_all || *outcome != TestOutcome::Passed) {
        output.lines().for_each(|line| say!("  {line}"));
    }
}

fn show_interrupted(result: &TestResult<'_>, options: &Options) {
    let (case, Verdict { output, time, .. }) = (result.case, &result.verdict);
    if options.json() {
        let fields = json!({ "name": case.name, "target": case.owner, "output": output, "seconds": time.as_secs_f64() });
        return emit("interrupted-test", fields);
    }
    say!("test {}: interrupted after {:.1} s", case.name, time.as_secs_f64());
    output.lines().for_each(|line| say!("  {line}"));
}
