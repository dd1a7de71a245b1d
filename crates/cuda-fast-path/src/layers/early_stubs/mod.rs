//! A host compile that runs beside cicc's optimiser, and not after it.
//!
//! The host compiler includes the kernel stubs, which cicc finishes only when it ends. With hundreds of
//! kernels both take long. So an idle core runs cicc a second time, up to its optimiser, and the host
//! code is compiled with the stubs of that run. They are only a guess: the object counts if the real
//! stubs turn out to have the same bytes, and is compiled again otherwise.
//!
//! The second run is in vain if the host compile is in the cache, so it is only made for a new object.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::path::Path;
use std::time::Duration;

use cubuild_engine::{Command, OutputFormat, Summary, Workplace, both, until};
use nvcc_phases::Device;

use crate::format::Format;
use crate::pipeline::Pipeline;
use crate::role::Role;
use crate::shortcut::Shortcut;

/// A source with many kernels keeps cudafe++ busy for at least this long.
const SHORTEST_PARSE: Duration = Duration::from_millis(600);

/// One slot in so many must be idle. Fewer are only changing hands in a busy build.
const SLOTS_PER_IDLE_ONE: usize = 4;

/// A file of kernel stubs.
#[derive(Debug, Clone)]
pub(crate) struct Stubs {
    pub(crate) path: String,
    pub(crate) summary: Summary,
}

/// Notes that `command` is about to make the stubs.
pub(crate) fn announce(pipeline: &Pipeline<'_>, device: &Device, command: &Command) {
    let text = command.copies.first().map_or(&device.preprocess.outputs[0], |(from, _)| from);
    pipeline.awaited_run.set(Some((device.clone(), text.clone())));
    pipeline.context.request.board.notify();
}

/// What the stubs will probably be, if that is known before cicc `has_ended`.
///
/// `parse` is the time that cudafe++ has taken.
pub(crate) async fn guess(
    pipeline: &Pipeline<'_>,
    parse: Duration,
    has_ended: impl Fn() -> bool,
) -> Option<Stubs> {
    let context = pipeline.context;
    let is_slow = parse >= SHORTEST_PARSE || context.options.eager;
    (is_slow && pipeline.allows(Shortcut::EarlyStubs)).then_some(())?;
    let is_over = Cell::new(false);
    let overtaken =
        until(|| if is_over.get() { Some(Ok(())) } else { has_ended().then_some(Err(())) });
    let attempt = async {
        let stubs = run_up_to_optimizer(pipeline).await;
        is_over.set(true);
        context.request.board.notify();
        stubs
    };
    both(overtaken, attempt).await.ok()?.1
}

async fn run_up_to_optimizer(pipeline: &Pipeline<'_>) -> Option<Stubs> {
    let context = pipeline.context;
    let object = context.layout.absolute(context.action.outputs.first()?);
    context
        .compute("see if it is new", move |_| Ok(!Path::new(&object).exists()))
        .await
        .then_some(())?;
    let has_room = || context.idle_slots() * SLOTS_PER_IDLE_ONE >= context.request.jobs;
    let (mut device, text) =
        until(|| has_room().then(|| pipeline.awaited_run.take()).flatten()).await;
    device.cicc = device.up_to_optimizer(&text)?;
    let result = context.run(pipeline.command_as(Role::EarlyStubs, &device.cicc)).await;
    result.succeeded().then_some(())?;

    let writer = pipeline.phases.devices.iter().find(|it| pipeline.writes_stubs(it))?.clone();
    let path = device.cicc.outputs.get(1)?.clone();
    let rename = move |place: &Workplace<'_>| {
        let text = String::from_utf8(place.read(&path)?).ok();
        let Some(text) = text.and_then(|text| writer.derive_output(&device, 1, &text)) else {
            return Ok(None);
        };
        place.write(&path, text.as_bytes())?;
        Ok(Some(Stubs { path, summary: Format::Source.summarize(text.as_bytes(), &place.roots).0 }))
    };
    context.compute("name the stubs", rename).await
}
