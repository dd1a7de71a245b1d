//! The earlier PTX again, after an edit that leaves the reachable device code as it was.
//!
//! cicc can stop before its optimiser, and write the code that link-time optimisation would start
//! from. That is all of the device code, with its types: nothing else of the source reaches a program
//! that is linked so. If the old text and the new give the same such code and the same stubs, the
//! old PTX is therefore a right translation of the new text. That it is also the very PTX that cicc
//! would make is measured, not proved.
//!
//! The two texts are compared without their line numbers, so this is done only where a loose key
//! would serve. A cold build only keeps its text, and only if cicc and ptxas took long enough to pay.

use std::sync::Arc;
use std::time::Duration;

use nvcc_phases::{Device, Phase, Tool};

use super::phase_cache::is_anywhere_alike;
use crate::expand::coroutine::all;
use crate::expand::phases::{Entry, Pipeline};
use crate::roots::RootSet;
use crate::step::{Format, Outcome, Output, Role, Step};
use crate::task::Storage;

/// A comparison parses the text twice, and generates code twice. It takes about this many times as
/// long as cudafe++ does, so cicc and ptxas must have taken longer still.
const PARSES_TO_BEAT: u32 = 5;

/// How long cudafe++ is taken to need where it has not run.
const USUAL_PARSE: Duration = Duration::from_secs(1);

/// The outcome of the last run of cicc, with its files, if it serves for the text that `step` reads.
pub(super) async fn attempt(
    pipeline: &Pipeline<'_, '_>,
    device: &Device,
    step: &Step<'_>,
) -> Option<Outcome> {
    let (context, input) = (pipeline.context, device.cicc.inputs.first()?);
    let [old_text, old, new] =
        ["before", "old.ii", "new.ii"].map(|ending| format!("{input}.{ending}"));
    let passes = [device.up_to_optimizer(&old)?, device.up_to_optimizer(&new)?];
    let baseline = context.restore(&baseline(pipeline, device, &old_text)).await.ok()?;
    context.member.pass(Tool::Cicc);

    let decline =
        |why: &str| context.explain(format!("cicc optimises for {} again: {why}", device.arch));
    let new_text = step.copies.first().map_or(input, |(from, _)| from).clone();
    let reachable = device.reachable_code()?;
    let aligned = context.align([old_text, new_text], reachable, [old, new]).await;
    aligned.map_err(|why| decline(&why)).ok()?;

    // Whether other architectures may share this PTX is to be judged by the code that is reached now.
    let listed =
        &passes[1].outputs[device.cicc.outputs.iter().position(|path| path == reachable)?];
    let passes = [passes[0].clone(), passes[1].with_file(listed, reachable)];
    let outcomes = all(passes.iter().map(|pass| context.run(pass_step(pipeline, pass)))).await;
    if let Some(outcome) = outcomes.iter().find(|own| !own.succeeded() || !own.printed.is_empty()) {
        decline(&format!(
            "the comparison says {:?}",
            outcome.printed.lines().next().unwrap_or_default()
        ));
        return None;
    }
    let code = |outcome: &Outcome| -> Vec<_> {
        outcome.summaries.iter().map(|own| own.loose_digest.unwrap_or(own.digest)).collect()
    };
    if code(&outcomes[0]) != code(&outcomes[1]) {
        decline("the edit reaches the device code");
        return None;
    }
    context.explain(format!(
        "the device code for {} is as it was, so it is not optimised again",
        device.arch
    ));
    let footprint =
        context.join(vec![baseline.footprint.clone(), outcomes[1].footprint.clone()]).await;
    let outcome = Outcome { footprint, ..baseline };
    pipeline.enter(&device.cicc, &outcome, true);
    Some(outcome)
}

/// Keeps the text and the result of each run of cicc that was slow enough for a cut-off to pay.
pub(in crate::expand) async fn remember(pipeline: &Pipeline<'_, '_>) {
    let time_of = |is_wanted: &dyn Fn(&Entry) -> bool| -> Duration {
        pipeline
            .account
            .borrow()
            .entries
            .iter()
            .filter(|entry| is_wanted(entry))
            .map(|entry| entry.duration)
            .sum()
    };
    let parse = Some(time_of(&|entry| entry.tool == Tool::FrontEnd)).filter(|time| !time.is_zero());
    let runs = std::mem::take(&mut pipeline.account.borrow_mut().optimized);
    for (arch, outcome) in runs.into_iter().filter(|(_, outcome)| is_anywhere_alike(outcome)) {
        let Some(device) = pipeline.phases.devices.iter().find(|device| device.arch == arch) else {
            continue;
        };
        let is_assembled = |entry: &Entry| {
            entry.tool == Tool::Ptxas && device.ptxas.iter().any(|phase| phase.arch == entry.arch)
        };
        let at_stake = outcome.duration + time_of(&is_assembled);
        let pays = at_stake > parse.unwrap_or(USUAL_PARSE) * PARSES_TO_BEAT;
        if pays || pipeline.context.request.switches.eager {
            let step = baseline(pipeline, device, &device.preprocess.outputs[0]);
            pipeline
                .context
                .store(Storage { step, outcome, ties: RootSet::default(), replaces: true })
                .await;
        }
    }
}

/// The place in the cache of an object's last slow run of cicc, with its text in the file `text`.
fn baseline<'a>(pipeline: &Pipeline<'_, 'a>, device: &Device, text: &str) -> Arc<Step<'a>> {
    let mut step = pipeline.step(&device.cicc);
    step.settings.push("baseline".into());
    step.cached_beside.push(text.to_owned());
    Arc::new(step)
}

fn pass_step<'a>(pipeline: &Pipeline<'_, 'a>, pass: &Phase) -> Step<'a> {
    let mut step = Step { role: Role::Comparison, ..pipeline.step(pass) };
    step.outputs[0] = Output::new(&pass.outputs[0], Format::Any).summarized();
    step
}
