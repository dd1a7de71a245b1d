//! A host compile in which GCC collects its garbage later, where each job has memory to spare.
//!
//! Under heavy headers nearly all that GCC has parsed stays in use, so collecting costs an eighth of
//! the compile and frees little. The code does not depend on when it collects: GCC itself chooses that
//! by the memory of the machine. So the option is no part of a key. It is left out wherever the object
//! could record it, and after any failure the caller compiles in the usual way.

use nvcc_phases::{Host, Tool};

use crate::expand::phases::Pipeline;
use crate::shortcut::Shortcut;
use crate::step::{Outcome, Step};

/// GCC first collects when its heap has twice the size that this parameter gives, in KiB.
const PARAMETER: &str = "ggc-min-heapsize";

/// The most that GCC chooses by itself, and the most that it is given here, in bytes.
const USUAL_HEAP: u64 = 128 << 20;
const LARGEST_HEAP: u64 = 1 << 30;

/// The outcome of the host compile `step`, if it has succeeded with a later collection.
pub(super) async fn for_host_code<'a>(
    pipeline: &Pipeline<'_, 'a>,
    host: &Host,
    step: &Step<'a>,
) -> Option<Outcome> {
    // The first collection then comes at half of the job's share.
    let heap = (pipeline.context.request.switches.memory_per_job / 4).min(LARGEST_HEAP);
    // The flags that record the command line are unknown ones, or keep lines and paths.
    let is_possible = host.is_compiled_by_gcc()
        && pipeline.phases.host_keeps_lines().is_none()
        && pipeline.phases.unknown_flag(Tool::HostCompile).is_none()
        && !step.args.iter().any(|arg| arg.contains("ggc-"));
    if !is_possible || heap <= USUAL_HEAP || !pipeline.allows(Shortcut::MemoryTuning) {
        return None;
    }
    let mut step = step.clone();
    step.args.to_mut().push(format!("--param={PARAMETER}={}", heap >> 10));
    // A compiler that only poses as GCC may refuse the option, or warn of it.
    Some(pipeline.context.run(step).await)
        .filter(|outcome| outcome.succeeded() && !outcome.printed.contains(PARAMETER))
}
