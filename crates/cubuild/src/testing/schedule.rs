//! Running tests, as many at once as the user and the GPUs allow.

use std::collections::VecDeque;
use std::time::Duration;

use cuda_model::Cancel;

use super::catalog::TestCase;
use super::gpus::{Gpus, Lease};
use super::process::Running;
use super::report::{TestReport, TestResult};
use super::runner::Runner;
use super::verdict::{TestOutcome, Verdict};
use crate::plan::Plan;

const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// How tests are run. By default each runs once, and one after another.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct TestOptions {
    /// How many run at once. With this, each gets a GPU of its own unless it says otherwise.
    pub parallel: Option<usize>,
    /// How many more times each test runs.
    pub extra_runs: usize,
    /// How many more tries a test gets after it fails.
    pub retries: usize,
    /// The time limit of a test that has no `timeout` of its own.
    pub timeout: Option<Duration>,
    /// Saves memory by leaving the tests' output out of the report. The events still have it.
    pub drop_output: bool,
    /// Ends the run from another thread.
    pub cancel: Cancel,
}

/// Something that has happened while tests run.
#[derive(Debug)]
#[non_exhaustive]
pub enum TestEvent<'a> {
    /// A test has had its last try.
    Finished(&'a TestResult<'a>),
    /// Something that the user should know.
    Notice(String),
}

struct Schedule<'a> {
    runner: &'a Runner,
    options: &'a TestOptions,
    gpus: Gpus,
}

/// A test that is waiting or running, with its tries that have failed so far.
type Attempt<'a> = (&'a TestCase, Vec<Verdict>);

impl Plan {
    /// Runs `cases`, which must have been built, and notes in the build directory which have failed.
    pub fn run_tests<'a>(
        &'a self,
        cases: &'a [TestCase],
        runner: &Runner,
        options: &TestOptions,
        events: &mut dyn FnMut(TestEvent<'_>),
    ) -> TestReport<'a> {
        let mut report = TestReport { project: &self.loaded.project.name, ..Default::default() };
        for case in cases {
            let Some(output) = case.build_failure.clone() else { continue };
            let verdict = Verdict::without_run(TestOutcome::Failed, "to build".to_owned());
            let result = result((case, Vec::new()), Verdict { output, ..verdict });
            events(TestEvent::Finished(&result));
            report.results.push(result);
        }

        let without_count = cases.iter().filter(|case| case.settings.gpus.is_none()).count();
        let hands_out = options.parallel.is_some() || without_count < cases.len();
        let gpus = Gpus::new(if hands_out { self.loaded.found.visible_gpus() } else { Vec::new() });
        let count = gpus.count();
        if (1..without_count.min(options.parallel.unwrap_or(1))).contains(&count) {
            events(TestEvent::Notice(format!(
                "each test gets a GPU of its own, so {count} run at once; `gpus = 0.25` lets tests share one"
            )));
        }

        let built = cases.iter().filter(|case| case.build_failure.is_none());
        let waiting = (0..=options.extra_runs).flat_map(|_| built.clone());
        report.interrupted = Schedule { runner, options, gpus }.run(waiting, &mut |mut result| {
            events(TestEvent::Finished(&result));
            if options.drop_output {
                result.verdict.output = String::new();
            }
            report.results.push(result);
        });
        self.record_failures(&report);
        report
    }

    fn record_failures(&self, report: &TestReport<'_>) {
        let mut failed = self.failed_tests();
        for name in report.names(TestOutcome::Passed).chain(report.names(TestOutcome::Skipped)) {
            failed.remove(name);
        }
        failed.extend(report.names(TestOutcome::Failed).map(str::to_owned));
        let text: String = failed.into_iter().map(|name| name + "\n").collect();
        // The results still count if the build directory cannot be written.
        drop(cubuild_os::write_if_changed(&self.failed_tests_file(), text.as_bytes()));
    }
}

fn result((case, failed_tries): Attempt<'_>, verdict: Verdict) -> TestResult<'_> {
    TestResult { case, verdict, failed_tries }
}

impl Schedule<'_> {
    /// Calls `done` after each test's last try. If it is cancelled, it returns the tests that were running.
    fn run<'a>(
        mut self,
        cases: impl Iterator<Item = &'a TestCase>,
        done: &mut dyn FnMut(TestResult<'a>),
    ) -> Option<Vec<TestResult<'a>>> {
        let mut waiting: VecDeque<Attempt<'a>> = cases.map(|case| (case, Vec::new())).collect();
        let mut running: Vec<(Attempt<'a>, Running, Lease)> = Vec::new();
        let (most_at_once, mut has_room) = (self.options.parallel.unwrap_or(1).max(1), true);
        while !(waiting.is_empty() && running.is_empty()) {
            if self.options.cancel.is_cancelled() {
                let end = |(attempt, process, _)| {
                    result(attempt, stop(process, "since it was interrupted".to_owned()))
                };
                return Some(running.into_iter().map(end).collect());
            }
            let mut next = 0;
            while has_room && next < waiting.len() && running.len() < most_at_once {
                let case = waiting[next].0;
                // Two runs of one test could overwrite each other's files.
                let is_busy = running.iter().any(|((other, _), ..)| other.name == case.name);
                let Some(start) = (!is_busy).then(|| self.start(case)).flatten() else {
                    next += 1;
                    continue;
                };
                match (waiting.remove(next), start) {
                    (Some(attempt), Ok((process, lease))) => {
                        running.push((attempt, process, lease))
                    }
                    (Some(attempt), Err(verdict)) => done(result(attempt, verdict)),
                    (None, _) => {}
                }
            }
            let has_ended = |((case, _), process, _): &mut (Attempt<'a>, Running, Lease)| {
                process.status().is_some()
                    || self.timeout_of(case).is_some_and(|limit| process.elapsed() > limit)
            };
            let ended: Vec<_> = running.extract_if(.., has_ended).collect();
            has_room = !ended.is_empty();
            if !has_room && !running.is_empty() {
                std::thread::sleep(POLL_INTERVAL);
            }
            for ((case, mut failed_tries), process, lease) in ended {
                let verdict = self.judge(case, process);
                self.gpus.give_back(&lease);
                if verdict.outcome == TestOutcome::Failed
                    && failed_tries.len() < self.options.retries
                {
                    failed_tries.push(verdict);
                    waiting.push_front((case, failed_tries));
                } else {
                    done(TestResult { case, verdict, failed_tries });
                }
            }
        }
        None
    }

    fn timeout_of(&self, case: &TestCase) -> Option<Duration> {
        case.settings.timeout.or(self.options.timeout)
    }

    /// Returns `None` while the test's GPUs are taken, and its verdict if it cannot run at all.
    fn start(&mut self, case: &TestCase) -> Option<Result<(Running, Lease), Verdict>> {
        let wanted = case.settings.gpus.or(self.options.parallel.map(|_| 1.0));
        let count = self.gpus.count();
        // If no GPU is known, a test that needs only one still runs, and finds out for itself.
        if let Some(wanted) = wanted.filter(|wanted| *wanted > count.max(1) as f64) {
            let reason = format!("since it needs {wanted} GPUs, and sees {count}");
            return Some(Err(Verdict::without_run(TestOutcome::Skipped, reason)));
        }
        let (mut invocation, mut lease) = (case.invocation.clone(), Lease::default());
        if let Some(wanted) = wanted.filter(|_| count > 0) {
            lease = self.gpus.take(wanted)?;
            invocation.env =
                invocation.env.with("CUDA_VISIBLE_DEVICES", self.gpus.variable(&lease));
        }
        for (name, value) in &case.settings.env {
            invocation.env = invocation.env.with(name, value);
        }
        let mut command = self.runner.command(&invocation);
        Some(match Running::start(&mut command) {
            Ok(process) => Ok((process, lease)),
            Err(error) => {
                self.gpus.give_back(&lease);
                let missing_dir = command.get_current_dir().filter(|dir| !dir.is_dir());
                let path = missing_dir.unwrap_or(command.get_program().as_ref());
                let reason = format!("to start, at `{}`: {error}", path.display());
                Err(Verdict::without_run(TestOutcome::Failed, reason))
            }
        })
    }

    fn judge(&self, case: &TestCase, mut process: Running) -> Verdict {
        let time = process.elapsed();
        if process.status().is_none() {
            let limit = self.timeout_of(case).unwrap_or(time).as_secs_f64();
            return stop(process, format!("since it timed out after {limit} s"));
        }
        let (status, output) = process.finish();
        Verdict::of_run(&case.settings, self.runner.finder(), status, output, time)
    }
}

/// Ends a test that is still running, and fails it for `reason`.
fn stop(process: Running, reason: String) -> Verdict {
    let (time, (status, output)) = (process.elapsed(), process.finish());
    Verdict { outcome: TestOutcome::Failed, reason, status: Some(status), output, time }
}
