//! A run of ptxas that spreads the kernels of a large PTX file over idle cores.
//!
//! `--split-compile` gives ptxas threads that each take whole kernels. The machine code has been measured
//! to be that of one thread, except for separable code, which is left alone. cicc's option of that name
//! does change the code, and is never used.
//!
//! The cubin must not depend on the load. So whether there are threads depends on the PTX alone, and only
//! their number on the idle cores. ptxas notes that number in the cubin, where it is overwritten.

#[cfg(test)]
mod tests;

use cubuild_engine::{Command, RunResult, Workplace};
use cubuild_os::search;
use nvcc_phases::Phase;

use crate::pipeline::Pipeline;
use crate::shortcut::Shortcut;

const OPTION: &str = "-split-compile";

/// With one thread ptxas would ignore the option. More than nine gain little, and would lengthen the note.
const FEWEST_THREADS: usize = 2;
const MOST_THREADS: usize = 9;

/// ptxas takes about a tenth of a second for so many bytes.
const SHORTEST_PTX: usize = 200_000;

/// The version of PTX in CUDA 13.0, with which this was first measured. The ptxas of 12.6 lacks the option.
const OLDEST_VERSION: u32 = 9;

/// How the flags start under which it has been measured.
const KNOWN_FLAGS: [&str; 13] = [
    "-arch",
    "-m64",
    "-o",
    "-O",
    "-v",
    "-w",
    "--verbose",
    "--generate-line-info",
    "-maxrregcount",
    "--fmad",
    "--warning-as-error",
    "--disable-warnings",
    "-warn-",
];

/// The result of `command`, which runs ptxas on `ptx`, if it has succeeded with threads.
pub(crate) async fn assemble(
    pipeline: &Pipeline<'_>,
    phase: &Phase,
    command: &Command,
    ptx: &str,
) -> Option<RunResult> {
    let (context, cubin) = (pipeline.context, phase.outputs.first()?);
    let is_known = |arg: &String| {
        !arg.starts_with('-') || KNOWN_FLAGS.iter().any(|start| arg.starts_with(start))
    };
    if !pipeline.allows(Shortcut::PtxasThreads) || !command.args.iter().all(is_known) {
        return None;
    }
    let (ptx, shortest) = (ptx.to_owned(), if context.options.eager { 0 } else { SHORTEST_PTX });
    let judge = move |place: &Workplace<'_>| Ok(is_worth_threads(&place.read(&ptx)?, shortest));
    context.compute("count the kernels", judge).await.then_some(())?;

    let threads = context.idle_slots().clamp(FEWEST_THREADS, MOST_THREADS);
    let mut command = command.clone();
    command.args.extend([OPTION.to_owned(), threads.to_string()]);
    let mut result = Some(context.run(command).await).filter(RunResult::succeeded)?;
    let level = move |cubin, _: &Workplace<'_>| Ok(Ok(with_fewest_threads(cubin, threads)));
    let summary = context.rewrite_object("level the note", cubin, level).await.ok()?;
    result.summaries.iter_mut().for_each(|old| *old = summary);
    context.explain(format!("ptxas has {threads} threads"));
    Some(result)
}

fn is_worth_threads(ptx: &[u8], shortest: usize) -> bool {
    let version = search::find(ptx, b"\n.version ").and_then(|at| {
        let major = ptx[at..].split(|byte| b" .".contains(byte)).nth(2)?;
        str::from_utf8(major).ok()?.parse().ok()
    });
    ptx.len() >= shortest
        && version >= Some(OLDEST_VERSION)
        && search::find_all(ptx, b".entry ").nth(1).is_some()
}

/// The cubin as it would be if ptxas had not had so many `threads`.
fn with_fewest_threads(mut cubin: Vec<u8>, threads: usize) -> Vec<u8> {
    let [old, new] = [threads, FEWEST_THREADS].map(|count| format!(" {OPTION} {count} "));
    // The note stands before the code and the data.
    if let Some(at) = search::find(&cubin, old) {
        cubin[at..at + new.len()].copy_from_slice(new.as_bytes());
    }
    cubin
}
