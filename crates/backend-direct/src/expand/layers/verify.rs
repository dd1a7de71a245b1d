//! The same compile again by plain nvcc, to compare the device code that the shortcuts gave.

use cuda_model::Failure;
use nvcc_phases::{Invocation, Phases};

use crate::expand::context::Context;
use crate::step::{Format, Output, Role, Step};

const ADVICE: &str =
    "set `share-ptx = false` for this file, or build with `--no-split`, and please report it";

pub(in crate::expand) async fn compare_with_plain_nvcc(
    context: &Context<'_>,
    invocation: &Invocation,
    phases: &Phases,
    format: Format,
) -> Result<(), Failure> {
    let dir = context.private("plain");
    let (output, args) = invocation.keeping(&dir);
    let step = Step {
        outputs: vec![Output::new(output, format)],
        ..Step::new(Role::Nvcc, args, context.action)
    };
    let outcome = context.run(step).await;
    let difference = if outcome.succeeded() {
        let comparison = context.compare(phases, dir).await;
        if comparison.differences.is_empty() {
            context.notice(&format!("verified, {} files equal plain nvcc's", comparison.compared));
            return Ok(());
        }
        format!("the fast path and plain nvcc differ in {}\n", comparison.differences.join(", "))
    } else {
        format!("plain nvcc fails where the fast path does not:\n{}", outcome.printed)
    };
    let mut failure = context.failure(1, difference);
    failure.notes.push(ADVICE.to_owned());
    Err(failure)
}
