//! `test`: choosing the tests, building what they need, and reporting how they went.

mod building;
mod catalog;
mod gpus;
mod junit;
mod process;
mod schedule;
mod verdict;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use cubuild::model::BuildError;
use cubuild::model::internal::unique;
use cubuild::{Error, Plan};
use serde_json::json;

use self::building::Builder;
use self::catalog::Case;
use self::gpus::Gpus;
use self::schedule::{Attempt, Interrupted, Schedule};
use self::verdict::{Outcome, Verdict};
use crate::export::tagged;
use crate::invocation::{RunnerOption, Wrapper, suggest_emulation};
use crate::options::Options;
use crate::session::Session;

/// The names of the tests whose last run has failed, one a line. It is relative to the profile's directory.
const FAILED: &str = ".cubuild/failed-tests";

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
    runner: RunnerOption,
    #[command(flatten)]
    pub(crate) options: Options,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|own| !own.is_zero()).ok_or("it takes a number of seconds above 0")
}

pub(crate) fn test(session: &Session, given: &Test) -> Result<u8, Error> {
    let options = &given.options;
    // A build that fails must not leave the report of an earlier run for CI to show.
    if let Some(path) = given.junit.as_ref().filter(|path| !given.list && path.is_file()) {
        cubuild_os::remove_file(path).map_err(BuildError::io("remove", path))?;
    }
    let (config, plan) = session.plan_to_build(options)?;
    let failed_file = Path::new(plan.graph.layout.build_dir()).join(FAILED);
    let failed_before = std::fs::read_to_string(&failed_file).unwrap_or_default();
    let mut failed: BTreeSet<&str> = failed_before.lines().collect();
    let mut cases = given.choose(&plan, session)?;
    cases.retain(|case| !given.rerun_failed || failed.contains(case.name.as_str()));
    if given.list {
        cases.iter().for_each(|case| list(case, options));
        return Ok(0);
    }
    if cases.is_empty() {
        tell!("no test has failed");
        return Ok(0);
    }
    let wrapper = Wrapper::new(&plan, &given.runner, options)?;
    let unbuilt = Builder { session, options, config: &config, plan: &plan }.build(&cases)?;
    let is_built = |case: &&Case| unbuilt.iter().all(|(other, _)| other.name != case.name);
    let built: Vec<&Case> = cases.iter().filter(is_built).collect();
    let (unbuilt_count, mut results) = (unbuilt.len(), Vec::new());
    for (case, verdict) in unbuilt {
        let attempt = Attempt { case, failures: Vec::new() };
        show(&attempt, &verdict, options, false);
        results.push((attempt, verdict));
    }

    let mut schedule = given.schedule(&plan, &cases, &wrapper, session);
    let ended =
        schedule.run((0..given.repeat).flat_map(|_| built.clone()), &mut |attempt, mut verdict| {
            show(&attempt, &verdict, options, options.verbose || wrapper.has_runner());
            if given.junit.is_none() {
                verdict.output = String::new();
            }
            results.push((attempt, verdict));
        });
    let with = |outcome: Outcome| {
        results
            .iter()
            .filter(move |(_, verdict)| verdict.outcome == outcome)
            .map(|(own, _)| own.case.name.as_str())
    };
    for name in with(Outcome::Passed).chain(with(Outcome::Skipped)) {
        failed.remove(name);
    }
    failed.extend(with(Outcome::Failed));
    // In a build directory that cannot be written, the tests have still run.
    drop(cubuild_os::write_if_changed(
        &failed_file,
        failed.iter().flat_map(|name| [name, "\n"]).collect::<String>().as_bytes(),
    ));
    if let Some(path) = &given.junit {
        junit::write(path, &plan.loaded.project.name, &results)?;
    }
    if let Err(Interrupted(running)) = ended {
        running
            .iter()
            .for_each(|(case, time, output)| show_interrupted(case, *time, output, options));
        return Err(BuildError::Cancelled.into());
    }
    let failures = unique(with(Outcome::Failed));
    if !options.json() {
        if !failures.is_empty() && cases.len() > 1 {
            tell!("the failures: {}", failures.join(", "));
        }
        let [passed, failed, skipped] =
            [Outcome::Passed, Outcome::Failed, Outcome::Skipped].map(|own| with(own).count());
        if failed + skipped > unbuilt_count && !wrapper.has_runner() {
            suggest_emulation(&plan, options, "test");
        }
        say!("{passed} passed, {failed} failed, {skipped} skipped");
    }
    Ok(u8::from(!failures.is_empty()))
}

impl Test {
    fn choose(&self, plan: &Plan, session: &Session) -> Result<Vec<Case>, Error> {
        let mut cases = catalog::chosen(plan, &self.patterns, &session.env)?;
        if cases.is_empty() {
            return Err(Error::Request(
                "there is no test; set `test = true` on an executable".to_owned(),
            ));
        }
        let labels = unique(cases.iter().flat_map(|case| case.settings.labels.clone()));
        cases.retain(|case| {
            (self.label.is_empty() || self.label.iter().any(|label| case.has_label(label)))
                && !self.exclude_label.iter().any(|label| case.has_label(label))
                && !self.exclude.iter().any(|pattern| case.is_meant_by(pattern))
        });
        if cases.is_empty() {
            let known = if labels.is_empty() {
                "no test has a label".to_owned()
            } else {
                format!("the labels are {}", labels.join(", "))
            };
            return Err(Error::Request(format!("the options leave no test to run; {known}")));
        }
        cases.iter_mut().for_each(|case| case.invocation.args.extend_from_slice(&self.args));
        Ok(cases)
    }

    fn schedule<'a>(
        &self,
        plan: &Plan,
        cases: &[Case],
        wrapper: &'a Wrapper,
        session: &Session,
    ) -> Schedule<'a> {
        let parallel = self.parallel.map(usize::from);
        let hands_out = parallel.is_some() || cases.iter().any(|case| case.settings.gpus.is_some());
        let gpus = Gpus::new(if hands_out { plan.loaded.found.visible_gpus() } else { Vec::new() });
        let unsaid = cases.iter().filter(|case| case.settings.gpus.is_none()).count();
        if (1..unsaid.min(parallel.unwrap_or(1))).contains(&gpus.count()) {
            tell!(
                "note: each test gets a GPU of its own, so {} run at once; `gpus = 0.25` lets tests share one",
                gpus.count()
            );
        }
        Schedule {
            wrapper,
            gpus,
            parallel,
            retries: self.retries,
            timeout: self.timeout,
            cancel: session.cancel_on_signal(),
        }
    }
}

fn list(case: &Case, options: &Options) {
    let (name, labels) = (&case.name, &case.settings.labels);
    let command: Vec<_> = case.invocation.args.iter().map(|arg| arg.to_string_lossy()).collect();
    match &labels[..] {
        _ if options.json() => say!(
            "{}",
            tagged(
                "listed-test",
                json!({ "name": name, "target": case.owner, "labels": labels, "command": command })
            )
        ),
        [] => say!("{name}"),
        _ => say!("{name}  [{}]", labels.join(", ")),
    }
}

fn show(attempt: &Attempt<'_>, verdict: &Verdict, options: &Options, shows_all: bool) {
    let (case, tries, Verdict { outcome, reason, status, output, time }) =
        (attempt.case, attempt.failures.len() + 1, verdict);
    if options.json() {
        let fields = json!({
            "name": case.name, "target": case.owner, "outcome": outcome.name(), "reason": reason, "status": status,
            "output": output, "seconds": time.as_secs_f64(), "tries": tries,
        });
        return say!("{}", tagged("test", fields));
    }
    let remarks = [
        (tries > 1, format!("in try {tries}")),
        (options.verbose && time.as_secs() >= 1, format!("({:.1} s)", time.as_secs_f64())),
    ];
    let remarks = remarks.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text);
    let words: Vec<String> = [outcome.name().to_owned(), reason.clone()]
        .into_iter()
        .chain(remarks)
        .filter(|own| !own.is_empty())
        .collect();
    say!("test {}: {}", case.name, words.join(" "));
    // Only a test that could not be built has output without a run, and the build has shown that.
    output
        .lines()
        .filter(|_| status.is_some() && (shows_all || *outcome != Outcome::Passed))
        .for_each(|line| say!("  {line}"));
}

fn show_interrupted(case: &Case, time: Duration, output: &str, options: &Options) {
    if options.json() {
        let fields = json!({ "name": case.name, "target": case.owner, "output": output, "seconds": time.as_secs_f64() });
        return say!("{}", tagged("interrupted-test", fields));
    }
    say!("test {}: interrupted after {:.1} s", case.name, time.as_secs_f64());
    output.lines().for_each(|line| say!("  {line}"));
}
