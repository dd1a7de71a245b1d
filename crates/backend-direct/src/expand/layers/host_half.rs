//! The host half of a split compile, in which cudafe++ is put off while a cache hit may spare it.
//!
//! cudafe++ writes line markers, so its output serves only for the very same text. But the host
//! compile has a loose key, made of the text that cudafe++ would read. If cudafe++ has passed the same
//! code in silence before, it has nothing to say now, and runs only if the host compile is a miss.

use std::sync::Arc;

use nvcc_phases::Host;

use super::known_text::{self, Text};
use super::phase_cache::{PhaseKeys, restore_or_run};
use crate::expand::phases::{PhaseFailed, Pipeline};
use crate::footprint::Footprint;
use crate::roots::RootSet;
use crate::step::{Outcome, Step, Summary};
use crate::task::Storage;

/// The host half after its front end has run, or has been put off.
pub(in crate::expand) struct Front<'p> {
    host: &'p Host,
    text: Text,
    /// The footprint of cudafe++, unless that has been put off.
    footprint: Option<Arc<Footprint>>,
}

pub(in crate::expand) async fn front<'p>(
    pipeline: &Pipeline<'_, '_>,
    host: &'p Host,
) -> Result<Front<'p>, PhaseFailed> {
    let text = match known_text::recall(pipeline, &host.preprocess).await {
        Some(text) => text,
        None => known_text::preprocess(pipeline, &host.preprocess).await?,
    };
    let is_silent = match silence_key(pipeline, host, &text) {
        Some(key) => pipeline.context.restore(&key).await.is_ok(),
        None => false,
    };
    let footprint = if is_silent { None } else { Some(front_end(pipeline, host, &text).await?) };
    Ok(Front { host, text, footprint })
}

async fn front_end(
    pipeline: &Pipeline<'_, '_>,
    host: &Host,
    text: &Text,
) -> Result<Arc<Footprint>, PhaseFailed> {
    let outcome = restore_or_run(
        pipeline,
        &host.front_end,
        |step| PhaseKeys::new(pipeline, step, &[text.summary], &[]).without_loose(),
        async |step| text.provide(pipeline, &host.preprocess, step).await,
    );
    let Outcome { printed, footprint, .. } = outcome.await?;
    if let Some(step) = silence_key(pipeline, host, text).filter(|_| printed.is_empty()) {
        let outcome = Outcome { footprint: footprint.clone(), ..Outcome::default() };
        pipeline
            .context
            .store(Storage { step, outcome, ties: RootSet::default(), replaces: false })
            .await;
    }
    Ok(footprint)
}

/// The key under which it is noted that cudafe++ had nothing to say about this code.
fn silence_key<'a>(pipeline: &Pipeline<'_, 'a>, host: &Host, text: &Text) -> Option<Arc<Step<'a>>> {
    let step = Step { outputs: Vec::new(), ..pipeline.step(&host.front_end) };
    PhaseKeys::new(pipeline, &step, &[text.summary], &[]).loose.filter(|_| pipeline.use_cache)
}

/// Compiles what cudafe++ leaves, with the kernel stubs and the fatbin that have these summaries.
pub(in crate::expand) async fn compile(
    pipeline: &Pipeline<'_, '_>,
    front: Front<'_>,
    stubs: Summary,
    fatbin: Summary,
) -> Result<(), PhaseFailed> {
    let Front { host, text, footprint } = front;
    let mut step = pipeline.step(&host.compile);
    // The entry stands for both phases, so it has the command and the footprint of each.
    let both_phases =
        Step { args: [&host.front_end.args[..], &step.args].concat().into(), ..step.clone() };
    let keys = PhaseKeys::new(pipeline, &both_phases, &[text.summary, stubs], &[fatbin.digest]);
    if keys.restore(pipeline, &host.compile).await.is_some() {
        return Ok(());
    }
    let of_front_end = match footprint {
        Some(footprint) => footprint,
        None => front_end(pipeline, host, &text).await?,
    };
    step.copies.extend(
        (host.stub != host.included_stub).then(|| (host.stub.clone(), host.included_stub.clone())),
    );
    let outcome = pipeline.run(&host.compile, step).await?;
    if pipeline.use_cache {
        let footprint = pipeline.context.join(vec![of_front_end, outcome.footprint.clone()]).await;
        keys.store(pipeline, &Outcome { footprint, ..outcome }).await;
    }
    Ok(())
}
