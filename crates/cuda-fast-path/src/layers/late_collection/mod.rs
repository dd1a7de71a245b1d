//! A host compile in which GCC collects its garbage later, where each job has memory to spare.
//!
//! Under heavy headers nearly all that GCC has parsed stays in use, so collecting costs an eighth of
//! the compile and frees little. The code does not depend on when it collects: GCC itself chooses that
//! by the memory of the machine. So the option is no part of a key. It is left out wherever the object
//! could record it, and after any failure the caller compiles in the usual way.

#[cfg(test)]
mod tests;

use cubuild_engine::{Command, RunResult};
use nvcc_phases::{Host, Tool};

use crate::pipeline::Pipeline;
use crate::shortcut::Shortcut;

/// GCC first collects when its heap has twice the size that this parameter gives, in KiB.
const PARAMETER: &str = "ggc-min-heapsize";

/// The most that GCC chooses by itself, and the most that it is given here, in bytes.
const USUAL_HEAP: u64 = 128 << 20;
const LARGEST_HEAP: u64 = 1 << 30;

/// The result of the host compile `command`, if it has succeeded with a later collection.
pub(crate) async fn for_host_code(
    pipeline: &Pipeline<'_>,
    host: &Host,
    command: &Command,
) -> Option<RunResult> {
    // The first collection then comes at half of the job's share.
    let request = &pipeline.context.request;
    let heap = (request.memory / request.jobs.max(1) as u64 / 4).min(LARGEST_HEAP);
    // Decline if the object could record the option, as with debug information or an unknown flag.
    let is_possible = host.is_compiled_by_gcc()
        && pipeline.phases.host_keeps_lines().is_none()
        && pipeline.phases.unknown_flag(Tool::HostCompile).is_none()
        && !command.args.iter().any(|arg| arg.contains("ggc-"));
    if !is_possible || heap <= USUAL_HEAP || !pipeline.allows(Shortcut::MemoryTuning) {
        return None;
    }
    let mut command = command.clone();
    command.args.push(format!("--param={PARAMETER}={}", heap >> 10));
    // A compiler that only poses as GCC may refuse the option, or warn of it.
    Some(pipeline.context.run(command).await)
        .filter(|result| result.succeeded() && !result.printed.contains(PARAMETER))
}
