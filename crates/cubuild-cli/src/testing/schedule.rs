//! Running tests, as many at once as the user and the GPUs allow.

use std::collections::VecDeque;
use std::time::Duration;

use cubuild::model::Cancel;

use super::catalog::Case;
use super::gpus::{Gpus, Lease};
use super::process::Running;
use super::verdict::{Outcome, Verdict};
use crate::invocation::Wrapper;

const LOOK_EVERY: Duration = Duration::from_millis(3);

pub(super) struct Schedule<'a> {
    pub(super) wrapper: &'a Wrapper,
    pub(super) gpus: Gpus,
    /// Without it, tests run one after another, and one that asks for no number of GPUs sees them all.
    pub(super) parallel: Option<usize>,
    pub(super) retries: usize,
    pub(super) timeout: Option<Duration>,
    pub(super) cancel: Cancel,
}

/// A test that is to run, with the runs of it that have failed so far.
pub(super) struct Attempt<'a> {
    pub(super) case: &'a Case,
    pub(super) failures: Vec<Verdict>,
}

/// The tests that were running when the user interrupted, each with what it had printed.
pub(super) struct Interrupted<'a>(pub(super) Vec<(&'a Case, Duration, String)>);

impl<'a> Schedule<'_> {
    /// Calls `done` with each test's last run.
    pub(super) fn run(
        &mut self,
        cases: impl Iterator<Item = &'a Case>,
        done: &mut dyn FnMut(Attempt<'a>, Verdict),
    ) -> Result<(), Interrupted<'a>> {
        let mut waiting: VecDeque<Attempt<'a>> =
            cases.map(|case| Attempt { case, failures: Vec::new() }).collect();
        let mut running: Vec<(Attempt<'a>, Running, Lease)> = Vec::new();
        let mut has_room = true;
        while !(waiting.is_empty() && running.is_empty()) {
            if self.cancel.is_cancelled() {
                let end = |(attempt, own, _): (Attempt<'a>, Running, _)| {
                    (attempt.case, own.elapsed(), own.finish().1)
                };
                return Err(Interrupted(running.into_iter().map(end).collect()));
            }
            let mut next = 0;
            while has_room && next < waiting.len() && running.len() < self.parallel.unwrap_or(1) {
                let case = waiting[next].case;
                // Two runs of one test could get in the way of each other's files.
                let is_busy = running.iter().any(|(other, ..)| other.case.name == case.name);
                let Some(start) = (!is_busy).then(|| self.start(case)).flatten() else {
                    next += 1;
                    continue;
                };
                match (waiting.remove(next), start) {
                    (Some(attempt), Ok((own, lease))) => running.push((attempt, own, lease)),
                    (Some(attempt), Err(verdict)) => done(attempt, verdict),
                    (None, _) => {}
                }
            }
            let has_ended = |(attempt, own, _): &mut (Attempt<'a>, Running, Lease)| {
                own.status().is_some()
                    || self.timeout_of(attempt.case).is_some_and(|limit| own.elapsed() > limit)
            };
            let ended: Vec<_> = running.extract_if(.., has_ended).collect();
            has_room = !ended.is_empty();
            if !has_room && !running.is_empty() {
                std::thread::sleep(LOOK_EVERY);
            }
            for (mut attempt, own, lease) in ended {
                let verdict = self.judge(attempt.case, own);
                self.gpus.give_back(&lease);
                if verdict.outcome == Outcome::Failed && attempt.failures.len() < self.retries {
                    attempt.failures.push(verdict);
                    waiting.push_front(attempt);
                } else {
                    done(attempt, verdict);
                }
            }
        }
        Ok(())
    }

    fn timeout_of(&self, case: &Case) -> Option<Duration> {
        case.settings.timeout.or(self.timeout)
    }

    /// There is no answer while its GPUs are taken. The error is the verdict of a test that cannot run.
    fn start(&mut self, case: &Case) -> Option<Result<(Running, Lease), Verdict>> {
        let (wanted, count) =
            (case.settings.gpus.or(self.parallel.map(|_| 1.0)), self.gpus.count());
        // Where no GPU is known, a test that needs one at most can tell for itself.
        if let Some(wanted) = wanted.filter(|wanted| *wanted > count.max(1) as f64) {
            return Some(Err(Verdict::without_run(
                Outcome::Skipped,
                format!("since it needs {wanted} GPUs, and sees {count}"),
            )));
        }
        let mut invocation = case.invocation.clone();
        let mut lease = Lease::default();
        if let Some(wanted) = wanted.filter(|_| count > 0) {
            lease = self.gpus.take(wanted)?;
            invocation.env =
                invocation.env.with("CUDA_VISIBLE_DEVICES", self.gpus.variable(&lease));
        }
        invocation.env = case
            .settings
            .env
            .iter()
            .fold(invocation.env, |env, (name, value)| env.with(name, value));
        let invocation = self.wrapper.wrap(invocation);
        Some(match Running::start(&invocation) {
            Ok(own) => Ok((own, lease)),
            Err(error) => {
                self.gpus.give_back(&lease);
                let missing = invocation.dir.as_ref().filter(|dir| !dir.is_dir());
                let what = missing.map_or(invocation.args[0].as_ref(), |dir| dir.as_path());
                Err(Verdict::without_run(
                    Outcome::Failed,
                    format!("to start, at `{}`: {error}", what.display()),
                ))
            }
        })
    }

    fn judge(&self, case: &Case, mut own: Running) -> Verdict {
        let (time, has_ended) = (own.elapsed(), own.status().is_some());
        let (status, output) = own.finish();
        if has_ended {
            return Verdict::of_run(
                &case.settings,
                !self.wrapper.sanitizers.is_empty(),
                status,
                output,
                time,
            );
        }
        let reason = format!(
            "since it timed out after {} s",
            self.timeout_of(case).unwrap_or(time).as_secs_f64()
        );
        Verdict { outcome: Outcome::Failed, reason, status: Some(status), output, time }
    }
}
