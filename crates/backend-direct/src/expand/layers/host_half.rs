//! The host half of a split compile, which runs neither for an edit of device code nor after ptxas.
//!
//! The host compiler sees device code in two places. cudafe++ leaves it between `#if 0` and `#endif`,
//! which is no part of the key. And the fatbin is one block of data, so the host code is compiled
//! with an empty one, and the real one is put into the object afterwards.
//!
//! cudafe++ itself is put off while a cache hit may spare it. It writes line markers, so its output
//! serves only for the very same text. But the host compile also has a loose key, made of the text
//! that cudafe++ would read. If cudafe++ has passed the same code in silence before, it has nothing
//! to say now, and runs only if the host compile is a miss.

use std::sync::Arc;

use cubuild_os::Digest;
use nvcc_phases::{Host, Phase, Tool};

use super::known_text::{self, Text};
use super::phase_cache::PhaseKeys;
use super::{late_collection, precompiled_header, warm_front_ends};
use crate::expand::phases::{PhaseFailed, Pipeline};
use crate::roots::RootSet;
use crate::shortcut::Shortcut;
use crate::step::{Outcome, Step, Summary};
use crate::task::Storage;

/// The host half after its front end has run, or has been put off.
pub(in crate::expand) struct Front<'p> {
    host: &'p Host,
    text: Text,
    /// The outcome of cudafe++, unless that has been put off.
    outcome: Option<Outcome>,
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
    let outcome = if is_silent { None } else { Some(front_end(pipeline, host, &text).await?) };
    pipeline.context.member.pass(Tool::FrontEnd);
    Ok(Front { host, text, outcome })
}

async fn front_end(
    pipeline: &Pipeline<'_, '_>,
    host: &Host,
    text: &Text,
) -> Result<Outcome, PhaseFailed> {
    let (context, phase) = (pipeline.context, &host.front_end);
    let mut step = pipeline.step(phase);
    let keys = PhaseKeys::new(pipeline, &step, &[text.summary], &[]).without_loose();
    if let Some(outcome) = keys.restore(pipeline, phase).await {
        return Ok(outcome);
    }
    text.provide(pipeline, &host.preprocess, &mut step).await?;
    context.report_includes(&host.preprocess.outputs[0]).await;
    let outcome = warm_front_ends::run(pipeline, phase, step).await?;
    keys.store(pipeline, &outcome).await;
    if let Some(step) = silence_key(pipeline, host, text).filter(|_| outcome.printed.is_empty()) {
        let outcome = Outcome { footprint: outcome.footprint.clone(), ..Outcome::default() };
        context.store(Storage { step, outcome, ties: RootSet::default(), replaces: false }).await;
    }
    Ok(outcome)
}

/// The key under which it is noted that cudafe++ had nothing to say about this code.
fn silence_key<'a>(pipeline: &Pipeline<'_, 'a>, host: &Host, text: &Text) -> Option<Arc<Step<'a>>> {
    let step = Step { outputs: Vec::new(), ..pipeline.step(&host.front_end) };
    PhaseKeys::new(pipeline, &step, &[text.summary], &[]).loose.filter(|_| pipeline.use_cache)
}

/// The runs of fatbinary for an empty fatbin and for the real one, if the halves may be kept apart.
pub(in crate::expand) fn fatbinaries(pipeline: &Pipeline<'_, '_>) -> Option<[Phase; 2]> {
    let flags = &pipeline.phases.host.as_ref()?.compile.args;
    // Under LTO the object holds the assembly as text.
    let is_possible = !flags.iter().any(|flag| flag.starts_with("-flto"))
        && pipeline.phases.unknown_flag(Tool::HostCompile).is_none();
    pipeline.phases.fatbinary_apart().filter(|_| is_possible && pipeline.allows(Shortcut::HostHalf))
}

/// What must set an object's anonymous namespaces apart, besides its code, if that can see their name.
///
/// A launch's module id is the same in every checkout. nvcc's own derives from the source's path.
fn visible_place(pipeline: &Pipeline<'_, '_>, text: Summary) -> Option<Digest> {
    let context = pipeline.context;
    let hints = context.request.launching.and(context.action.compile.as_ref())?;
    text.sees_module_id.then(|| Digest::of(context.layout.absolute(&hints.source).as_bytes()))
}

/// The host compiler's flag that sets them apart, for this preprocessed `text` and its host `code`.
pub(super) fn naming_flag(
    pipeline: &Pipeline<'_, '_>,
    text: Summary,
    code: Summary,
) -> Option<String> {
    let suffix = Digest::of_parts([
        visible_place(pipeline, text)?,
        code.loose_digest.unwrap_or(code.digest),
    ]);
    Some(nvcc_phases::anonymous_namespace_flag(&pipeline.phases.module_id, suffix))
}

impl Front<'_> {
    /// Compiles what cudafe++ leaves, with the kernel stubs and the fatbin that `fatbinary` writes.
    pub(in crate::expand) async fn compile(
        &mut self,
        pipeline: &Pipeline<'_, '_>,
        stubs: Summary,
        fatbinary: &Phase,
    ) -> Result<(), PhaseFailed> {
        let (host, phase) = (self.host, &self.host.compile);
        let fatbin = [pipeline.run(fatbinary, pipeline.step(fatbinary)).await?.summary(0).digest];
        let mut step = pipeline.step(phase);
        let place = visible_place(pipeline, self.text.summary);
        step.settings.extend(place.map(|place| place.to_string().into()));
        // This entry stands for both phases, so it has the command and the footprint of each.
        let both_phases =
            Step { args: [&host.front_end.args[..], &step.args].concat().into(), ..step.clone() };
        let by_text = PhaseKeys::new(pipeline, &both_phases, &[self.text.summary, stubs], &fatbin);
        if by_text.restore(pipeline, phase).await.is_some() {
            return Ok(());
        }
        let front = match self.outcome.take() {
            Some(outcome) => outcome,
            None => front_end(pipeline, host, &self.text).await?,
        };
        let front = self.outcome.insert(front);

        let code = front.summary(0);
        let mut by_host_code = PhaseKeys::new(pipeline, &step, &[code, stubs], &fatbin);
        // Only the preprocessor's text shows that clang could put a line number into a name.
        if !host.is_compiled_by_gcc() && self.text.summary.loose_digest.is_none() {
            by_host_code = by_host_code.without_loose();
        }
        step.args.to_mut().extend(naming_flag(pipeline, self.text.summary, code));
        let outcome = match by_host_code.restore(pipeline, phase).await {
            Some(outcome) => outcome,
            None => {
                step.copies.extend(host.stub_copy());
                let precompiled = match self.text.summary.sees_module_id {
                    true => None,
                    false => precompiled_header::for_host_code(pipeline, host, &step).await,
                };
                pipeline.context.sharer.leave();
                let quicker = match precompiled {
                    Some(outcome) => Some(outcome),
                    None => late_collection::for_host_code(pipeline, host, &step).await,
                };
                let outcome = match quicker {
                    Some(outcome) => pipeline.conclude(phase, outcome)?,
                    None => pipeline.run(phase, step).await?,
                };
                by_host_code.store(pipeline, &outcome).await;
                outcome
            }
        };
        if pipeline.use_cache {
            let footprint = pipeline
                .context
                .join(vec![front.footprint.clone(), outcome.footprint.clone()])
                .await;
            by_text.store(pipeline, &Outcome { footprint, ..outcome }).await;
        }
        Ok(())
    }

    /// Puts the fatbin that `full` has written into the object, and tells whether that was possible.
    pub(in crate::expand) async fn embed(&self, pipeline: &Pipeline<'_, '_>, full: &Phase) -> bool {
        let full = full.outputs.last().map_or("", String::as_str);
        match pipeline.context.embed(&pipeline.output.path, &self.host.fatbin, full).await {
            Ok(summary) => {
                let mut account = pipeline.account.borrow_mut();
                account.last.iter_mut().for_each(|last| last.summaries = vec![summary]);
                true
            }
            Err(why) => {
                pipeline.context.explain(format!(
                    "the host code is compiled again, with the device code: {why}"
                ));
                pipeline
                    .account
                    .borrow_mut()
                    .entries
                    .retain(|entry| entry.tool != Tool::HostCompile);
                false
            }
        }
    }
}
