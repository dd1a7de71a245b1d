//! One nvcc compile, run as its phases. Each chain is a thread that waits for slots of the pool.

mod devices;
mod host;
mod measure;
mod phase;
mod preprocess;
mod summaries;
mod verify;

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use cubuild_os::Digest;
use cuda_arch::Arch;
use cuda_model::{BuildError, Environment};
use nvcc_phases::{Invocation, Phase, Phases, Tool};

pub(crate) use self::measure::Measurements;
pub(crate) use self::summaries::Summaries;
use crate::files::lock;
use crate::footprint::Search;
use crate::job::{Job, Step, Stop};
use crate::perform::Ran;

/// A compile that is being split.
struct Split<'a> {
    job: &'a Job<'a>,
    phases: &'a Phases,
    /// The directory of the intermediate files, as the phases name it.
    work: &'a str,
    env: Environment,
    /// When the compile began, by the file system's clock.
    start: i64,
    use_cache: bool,
    /// The texts of an earlier compile that still hold.
    earlier: Summaries,
    keeps_lines: bool,
    /// Cleared when something is seen that ties the object to this checkout.
    portable: AtomicBool,
    log: Mutex<Log>,
}

/// What the phases have printed, read and done.
#[derive(Default)]
struct Log {
    outputs: Vec<(Tool, Option<Arch>, String)>,
    headers: Vec<String>,
    failed: Vec<(Option<Arch>, i32)>,
    error: Option<BuildError>,
    ran: Vec<(Tool, Option<Arch>)>,
    hits: usize,
    summaries: Summaries,
    /// The runs of the preprocessor that were left out so far, each with the digest of its text.
    recalled: Vec<(Phase, Digest)>,
    /// Whether one of them has given another text after all.
    outdated: bool,
}

/// A phase has failed, and the log says how.
#[derive(Clone, Copy)]
struct Halt;

/// Removes the intermediate files, however the compile ends.
struct WorkDir(PathBuf);

impl Drop for WorkDir {
    fn drop(&mut self) {
        drop(fs::remove_dir_all(&self.0));
    }
}

/// Compiles by phases. The answer is `None` if nvcc must run whole, and `--explain` has said why.
pub(crate) fn compile(
    job: &Job<'_>,
    invocation: &Invocation,
    search: &Search,
    start: i64,
    use_cache: bool,
) -> Result<Option<Ran>, Stop> {
    let Some(hints) = &job.action.compile else { return Ok(None) };
    let declined = |why: &dyn std::fmt::Display| {
        job.explain(format!("nvcc runs whole: {why}"));
        Ok(None)
    };
    if job.build.graph.platform.is_windows() {
        return declined(&"its phases are not split on Windows");
    }
    let work = format!("{}.phases", invocation.output());
    let args = match invocation.dry_run(&work) {
        Ok(args) => args,
        Err(why) => return declined(&why),
    };
    let dir = WorkDir(job.path(&work));
    drop(fs::remove_dir_all(&dir.0));
    fs::create_dir_all(&dir.0).map_err(BuildError::io("create", &dir.0))?;
    let exit = job.run(&Step {
        args: &args,
        env: &job.env,
        phase: "dry run",
        arch: None,
        ahead: 200,
        stdout: None,
    })?;
    if !exit.success() {
        return declined(&"its dry run failed");
    }
    let phases = match Phases::parse(
        &exit.output,
        invocation,
        &work,
        &hints.identity,
        hints.source.as_str(),
    ) {
        Ok(phases) => phases,
        Err(why) => return declined(&why),
    };
    let id_file = job.path(&phases.module_id_file);
    fs::write(&id_file, &phases.module_id).map_err(BuildError::io("write", &id_file))?;

    let keeps_lines = phases
        .keeps_lines()
        .inspect(|flag| job.explain(format!("with `{flag}`, a moved line is new input")))
        .is_some();
    let env = job.env.changed(&phases.env);
    let earlier = (use_cache && hints.share_ptx).then(|| Summaries::recall(job, search, start));
    let split = Split {
        earlier: earlier.flatten().unwrap_or_default(),
        job,
        phases: &phases,
        work: &work,
        env,
        start,
        use_cache,
        keeps_lines,
        portable: AtomicBool::new(!keeps_lines),
        log: Mutex::default(),
    };
    let succeeded = split.run(hints.share_ptx).is_ok();
    if lock(&split.log).outdated {
        return declined(&"a file changed while it was being compiled");
    }
    let ran = split.conclude(succeeded)?;
    if job.build.options.verify {
        split.verify(invocation)?;
    }
    Ok(Some(ran))
}

impl Split<'_> {
    fn run(&self, share: bool) -> Result<(), Halt> {
        let (host, devices) = std::thread::scope(|scope| {
            let host = scope
                .spawn(|| self.phases.host.as_ref().map(|host| self.host_front(host)).transpose());
            let devices = self.devices(share).and_then(|()| {
                self.phases.fatbinary.iter().try_for_each(|phase| self.execute(phase).map(drop))
            });
            (join(host), devices)
        });
        devices?;
        host?.map_or(Ok(()), |front| self.host_compile(&front))
    }

    fn conclude(&self, succeeded: bool) -> Result<Ran, Stop> {
        let mut log = std::mem::take(&mut *lock(&self.log));
        log.outputs.sort_by_key(|(tool, arch, _)| (*tool as u8, *arch));
        let outputs = log.outputs.iter().map(|(.., output)| output.as_str());
        let output = nvcc_phases::merge_diagnostics(
            [self.phases.warnings.as_str()].into_iter().chain(outputs),
        );
        if let Some((_, code)) =
            log.failed.first().filter(|_| !self.job.build.options.cancel.is_cancelled())
        {
            let mut failure = self.job.failure(*code, output);
            failure.notes.extend(self.partial_failure(&log));
            return Err(Stop::Failed(failure));
        }
        if !succeeded {
            return Err(log.error.unwrap_or(BuildError::Cancelled).into());
        }
        self.job.explain(account(&log));
        // A summary has no place for the preprocessor's warnings.
        let silent = log
            .outputs
            .iter()
            .all(|(tool, _, output)| *tool != Tool::Preprocess || output.is_empty());
        Ok(Ran {
            summaries: if silent { log.summaries } else { Summaries::default() },
            output,
            headers: Some(log.headers).filter(|headers| !headers.is_empty()),
            portable: self.portable.load(std::sync::atomic::Ordering::Relaxed),
            cacheable: true,
        })
    }

    /// Which architectures failed, if others did not.
    fn partial_failure(&self, log: &Log) -> Option<String> {
        let failed: Vec<Arch> = log.failed.iter().map(|(arch, _)| *arch).collect::<Option<_>>()?;
        let has_failed = |device: &&nvcc_phases::Device| {
            device
                .ptxas
                .iter()
                .filter_map(|phase| phase.arch)
                .chain([device.arch])
                .any(|arch| failed.contains(&arch))
        };
        let (bad, good): (Vec<_>, Vec<_>) = self.phases.devices.iter().partition(has_failed);
        let (bad, good): (Vec<Arch>, Vec<Arch>) = (
            bad.iter().map(|device| device.arch).collect(),
            good.iter().map(|device| device.arch).collect(),
        );
        let lowest = good.first()?;
        let open_ended =
            bad.iter().all(|arch| arch < lowest) && good.iter().all(|arch| *arch == arch.generic());
        let supports = if open_ended {
            format!("\">={lowest}\"")
        } else {
            format!("[\"{}\"]", list(&good).replace(", ", "\", \""))
        };
        Some(format!(
            "it failed for {} and not for {}; if the file is meant for the latter only, say `supports = {supports}` in a `files` entry that matches it",
            list(&bad),
            list(&good)
        ))
    }
}

/// What ran and what did not, for `--explain`.
fn account(log: &Log) -> String {
    let tools = [Tool::FrontEnd, Tool::Cicc, Tool::Ptxas, Tool::HostCompile]
        .into_iter()
        .filter_map(|tool| {
            let mut archs: Vec<Option<Arch>> =
                log.ran.iter().filter(|(own, _)| *own == tool).map(|(_, arch)| *arch).collect();
            archs.sort_unstable();
            let named = archs.first()?.map(|_| {
                format!(" for {}", list(&archs.iter().flatten().copied().collect::<Vec<_>>()))
            });
            Some(tool.name().to_owned() + &named.unwrap_or_default())
        });
    let ran: Vec<String> = tools.collect();
    let ran = if ran.is_empty() {
        "no compiler had new input".to_owned()
    } else {
        format!("new input for {}", ran.join("; "))
    };
    format!("split into phases: {ran}; {} came from the cache", log.hits)
}

fn list(archs: &[Arch]) -> String {
    archs.iter().map(Arch::to_string).collect::<Vec<_>>().join(", ")
}

fn join<T>(thread: std::thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Does `work` for all `items` at once, to the end even if some fail.
fn each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T, Halt> + Sync,
) -> Vec<Result<T, Halt>> {
    std::thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> =
            items.into_iter().map(|item| scope.spawn(move || work(item))).collect();
        threads.into_iter().map(join).collect()
    })
}
