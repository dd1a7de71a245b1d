//! One run of the preprocessor for all architectures that its files cannot tell apart.
//!
//! The argument for its safety is in `nvcc_phases::ArchUses`. It is applied to every file that the
//! run was seen to read.

#[cfg(test)]
mod tests;

use std::mem::take;

use cubuild_engine::all;
use nvcc_phases::{ArchUses, Device};

use crate::format::Mark;
use crate::layers::known_text::{self, Text};
use crate::layers::warm_front_ends::choice::Promise;
use crate::pipeline::{PhaseFailed, Pipeline, list};

/// An architecture whose text is known of itself, not through another's.
struct Leader<'p> {
    device: &'p Device,
    text: Result<Text, PhaseFailed>,
    /// All that its run did with the architecture, if that is known.
    uses: Option<ArchUses>,
}

/// The text of each architecture, in order.
pub(crate) async fn preprocess_devices(
    pipeline: &Pipeline<'_>,
    mut promise: Promise,
) -> Vec<Result<Text, PhaseFailed>> {
    let devices = &pipeline.phases.devices;
    let recalled =
        all(devices.iter().map(|device| known_text::recall(pipeline, &device.preprocess))).await;
    let mut leaders: Vec<Leader<'_>> = devices
        .iter()
        .zip(recalled)
        .filter_map(|(device, text)| Some(Leader::new(device, Ok(text?))))
        .collect();
    let known = devices.iter().filter(|device| serving(&leaders, device).is_some());
    let known: Vec<_> = known.map(|device| device.arch).collect();
    if !known.is_empty() {
        let archs = list(known.iter().copied());
        pipeline
            .context
            .explain(format!("the preprocessed source for {archs} is known from the last compile"));
    }

    // Waiting for one run to tell which others are needed pays only if the cores have other work.
    let unknown = devices.len() - known.len();
    let in_turn = pipeline.share && unknown > pipeline.context.idle_slots().max(1);
    let recalled_count = leaders.len();
    loop {
        let next = next_runs(devices, &leaders, in_turn);
        if next.is_empty() {
            break;
        }
        let runs = next
            .into_iter()
            .map(|device| preprocess(pipeline, device, in_turn, take(&mut promise)));
        leaders.extend(all(runs).await);
    }
    let mut ran: Vec<_> =
        leaders[recalled_count..].iter().map(|leader| leader.device.arch).collect();
    if ran.len() < unknown {
        ran.sort_unstable();
        pipeline.context.explain(format!(
            "preprocessed for {}; no condition tells the others from these",
            list(ran)
        ));
    }
    let text_of = |device: &Device| {
        let leader = serving(&leaders, device).ok_or(PhaseFailed)?;
        pipeline.serve(&device.preprocess, &leader.device.preprocess);
        leader.text.clone()
    };
    devices.iter().map(text_of).collect()
}

/// The runs to start now. Those that will probably be served by one of them are left for later.
fn next_runs<'p>(devices: &'p [Device], leaders: &[Leader<'_>], in_turn: bool) -> Vec<&'p Device> {
    let unserved = devices.iter().filter(|device| serving(leaders, device).is_none());
    if !in_turn {
        return unserved.collect();
    }
    let Some(first) = leaders.first() else { return unserved.take(1).collect() };
    let mut next: Vec<&Device> = Vec::new();
    for device in unserved {
        if !first
            .uses
            .as_ref()
            .is_some_and(|uses| next.iter().any(|other| uses.alike(other, device)))
        {
            next.push(device);
        }
    }
    next
}

async fn preprocess<'p>(
    pipeline: &Pipeline<'_>,
    device: &'p Device,
    scan: bool,
    promise: Promise,
) -> Leader<'p> {
    let mut text = known_text::preprocess(pipeline, &device.preprocess, promise).await;
    if let Some(text) =
        text.as_mut().ok().filter(|text| scan && !Mark::NamesArchMacro.is_on(text.summary))
    {
        text.uses = known_text::scan_arch_uses(pipeline.context, &text.footprint).await;
    }
    Leader::new(device, text)
}

impl<'p> Leader<'p> {
    fn new(device: &'p Device, text: Result<Text, PhaseFailed>) -> Self {
        let mut uses = text.as_ref().ok().and_then(|text| text.uses.clone());
        uses.iter_mut().for_each(|uses| uses.extend(&ArchUses::of_command(device)));
        Self { device, text, uses }
    }
}

/// The leader that is for `device`, or else one that has the same text.
fn serving<'l, 'p>(leaders: &'l [Leader<'p>], device: &Device) -> Option<&'l Leader<'p>> {
    let is_alike = |leader: &&Leader<'_>| {
        leader.uses.as_ref().is_some_and(|uses| uses.alike(leader.device, device))
    };
    leaders
        .iter()
        .find(|leader| std::ptr::eq(leader.device, device))
        .or_else(|| leaders.iter().find(is_alike))
}
