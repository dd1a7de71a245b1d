//! The earlier PTX again, after an edit that leaves the reachable device code as it was.
//!
//! cicc can stop before its optimiser, and write the code that link-time optimisation would start
//! from. That is all of the device code, with its types: nothing else of the source reaches a program
//! that is linked so. If the old text and the new give the same such code and the same stubs, the
//! old PTX is therefore a right translation of the new text. That it is also the very PTX that cicc
//! would make is measured, not proved.
//!
//! The two texts are compared without their line numbers, so this is done only where a loose key
//! would serve, and no assertion asks for its line. A cold build only keeps its text, and only if cicc and ptxas took long enough to pay.

#[cfg(test)]
mod tests;

use std::time::Duration;

use cubuild_engine::{CacheKey, Command, Reach, RootSet, RunResult, Storage, Workplace, all};
use nvcc_phases::{Device, Phase, Tool};

use crate::format::Format;
use crate::layers::phase_cache::is_position_independent;
use crate::pipeline::{PhaseResult, Pipeline};
use crate::role::Role;

/// A comparison parses the text twice, and generates code twice. It takes about this many times as
/// long as cudafe++ does, so cicc and ptxas must have taken longer still.
const PARSES_TO_BEAT: u32 = 5;

/// How long cudafe++ is taken to need where it has not run.
const USUAL_PARSE: Duration = Duration::from_secs(1);

/// The result of the last slow run of cicc, if that was kept. Its files and its text are written.
pub(crate) async fn recall(pipeline: &Pipeline<'_>, device: &Device) -> Option<RunResult> {
    let input = device.cicc.inputs.first()?;
    device.up_to_optimizer(input)?;
    pipeline.context.restore(&baseline(pipeline, device, &format!("{input}.before"))).await.ok()
}

/// That `baseline`, if it serves for the text that `command` reads.
pub(crate) async fn attempt(
    pipeline: &Pipeline<'_>,
    device: &Device,
    command: &Command,
    baseline: RunResult,
) -> Option<RunResult> {
    let (context, input) = (pipeline.context, device.cicc.inputs.first()?);
    let [old_text, old, new] =
        ["before", "old.ii", "new.ii"].map(|ending| format!("{input}.{ending}"));
    let passes = [device.up_to_optimizer(&old)?, device.up_to_optimizer(&new)?];
    let decline =
        |why: &str| context.explain(format!("cicc optimises for {} again: {why}", device.arch));
    let new_text = command.copies.first().map_or(input, |(from, _)| from).clone();
    let reachable = device.reachable_code()?;
    let reached = reachable.to_owned();
    let align = move |place: &Workplace<'_>| {
        let texts = nvcc_phases::align(
            &place.read(&old_text)?,
            &place.read(&new_text)?,
            &place.read(&reached)?,
        );
        for (path, text) in [old, new].iter().zip(texts.iter().flatten()) {
            place.write(path, text)?;
        }
        Ok(texts.map(drop))
    };
    context.compute("align", align).await.map_err(|why| decline(&why.to_string())).ok()?;

    // Whether other architectures may share this PTX is to be judged by the code that is reached now.
    let listed =
        &passes[1].outputs[device.cicc.outputs.iter().position(|path| path == reachable)?];
    let passes = [passes[0].clone(), passes[1].with_file(listed, reachable)];
    let results = all(passes.iter().map(|pass| context.run(pass_command(pipeline, pass)))).await;
    if let Some(result) = results.iter().find(|pass| !pass.succeeded() || !pass.printed.is_empty())
    {
        decline(&format!(
            "the comparison says {:?}",
            result.printed.lines().next().unwrap_or_default()
        ));
        return None;
    }
    let code = |result: &RunResult| -> Vec<_> {
        result.summaries.iter().map(|file| file.loose_digest.unwrap_or(file.digest)).collect()
    };
    if code(&results[0]) != code(&results[1]) {
        decline("the edit reaches the device code");
        return None;
    }
    context.explain(format!(
        "the device code for {} is as it was, so it is not optimised again",
        device.arch
    ));
    let footprint =
        context.join(vec![baseline.footprint.clone(), results[1].footprint.clone()]).await;
    let result = RunResult { footprint, ..baseline };
    pipeline.record(&device.cicc, &result, true);
    Some(result)
}

/// Keeps the text and the result of each run of cicc that was slow enough for a cut-off to pay.
pub(crate) async fn remember(pipeline: &Pipeline<'_>) {
    let time_of = |is_wanted: &dyn Fn(&PhaseResult) -> bool| -> Duration {
        pipeline
            .log
            .borrow()
            .entries
            .iter()
            .filter(|entry| is_wanted(entry))
            .map(|entry| entry.duration)
            .sum()
    };
    let parse = Some(time_of(&|entry| entry.tool == Tool::FrontEnd)).filter(|time| !time.is_zero());
    let runs = std::mem::take(&mut pipeline.log.borrow_mut().optimized);
    for (arch, result) in
        runs.into_iter().filter(|(_, result)| is_position_independent(result, RootSet::default()))
    {
        let Some(device) = pipeline.phases.devices.iter().find(|device| device.arch == arch) else {
            continue;
        };
        let is_assembled = |entry: &PhaseResult| {
            entry.tool == Tool::Ptxas && device.ptxas.iter().any(|phase| phase.arch == entry.arch)
        };
        let at_stake = result.duration + time_of(&is_assembled);
        let pays = at_stake > parse.unwrap_or(USUAL_PARSE) * PARSES_TO_BEAT;
        if pays || pipeline.context.options.eager {
            let key = baseline(pipeline, device, &device.preprocess.outputs[0]);
            pipeline.context.store(Storage { replaces: true, ..Storage::new(key, result) }).await;
        }
    }
}

/// The place in the cache of an object's last slow run of cicc, with its text in the file `text`.
fn baseline(pipeline: &Pipeline<'_>, device: &Device, text: &str) -> CacheKey {
    let key = pipeline.key(pipeline.command(&device.cicc)).with("baseline");
    CacheKey { beside: vec![text.to_owned()], reach: Reach::Local, ..key }
}

fn pass_command(pipeline: &Pipeline<'_>, pass: &Phase) -> Command {
    let mut command = pipeline.command_as(Role::Comparison, pass);
    command.outputs[0] = Format::Any.output(&pass.outputs[0]).summarized();
    command
}
