//! Preprocessed text that is known by its summary, so that a new architecture reruns no old preprocessor.
//!
//! Adding an architecture changes `__CUDA_ARCH_LIST__` in every preprocessor's command. The summary
//! of a text is cached under the command without that macro, and is used only if the same files are
//! found and none of them can spell the macro. A summary is enough to find later phases in the cache.
//! If one of them must run after all, the text is made then, and must have the digest that was known.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use cubuild_engine::{
    CacheKey, Command, Footprint, Reach, RootSet, RunResult, Storage, Summary, Workplace,
};
use nvcc_phases::{ArchUses, Phase};

use crate::context::CompileContext;
use crate::format::Mark;
use crate::layers::lazy::outline;
use crate::layers::warm_front_ends::choice::Promise;
use crate::layers::{pruning, run_time_paths, warm_front_ends};
use crate::pipeline::{PhaseFailed, Pipeline};

/// The output of a preprocessor, which may not have been written yet.
#[derive(Clone)]
pub(crate) struct Text {
    pub(crate) summary: Summary,
    pub(crate) footprint: Arc<Footprint>,
    /// A file that holds it, if there is one.
    pub(crate) file: Option<String>,
    /// What the files that went into it do with the architecture, if they have been scanned.
    pub(crate) uses: Option<ArchUses>,
}

/// The text of `phase`, if it is known from the last compile.
pub(crate) async fn recall(pipeline: &Pipeline<'_>, phase: &Phase) -> Option<Text> {
    let result = pipeline.context.restore(&summary_key(pipeline, phase)?).await.ok()?;
    let uses = scan_arch_uses(pipeline.context, &result.footprint)
        .await
        .filter(|uses| !uses.sees_list())?;
    pipeline.record(phase, &result, true);
    pipeline.record_text(phase, result.summary(0));
    Some(Text {
        summary: result.summary(0),
        footprint: result.footprint,
        file: None,
        uses: Some(uses),
    })
}

/// The text of `phase`, from the last compile or else from a run of the preprocessor.
pub(crate) async fn recall_or_preprocess(
    pipeline: &Pipeline<'_>,
    phase: &Phase,
    promise: Promise,
) -> Result<Text, PhaseFailed> {
    match recall(pipeline, phase).await {
        Some(text) => Ok(text),
        None => preprocess(pipeline, phase, promise).await,
    }
}

/// Runs the preprocessor, and keeps the summary of its text.
pub(crate) async fn preprocess(
    pipeline: &Pipeline<'_>,
    phase: &Phase,
    promise: Promise,
) -> Result<Text, PhaseFailed> {
    let result = make(pipeline, phase, promise).await?;
    let summary = result.summary(0);
    let text = Text {
        summary,
        footprint: result.footprint.clone(),
        file: Some(phase.outputs[0].clone()),
        uses: None,
    };
    if let Some(key) = summary_key(pipeline, phase).filter(|_| !Mark::NamesArchMacro.is_on(summary))
    {
        pipeline.context.store(Storage { key, result, ties: RootSet::ALL, replaces: true }).await;
    }
    Ok(text)
}

/// Writes the text that the front end is to read, which is the preprocessor's or a pruned one.
async fn make(
    pipeline: &Pipeline<'_>,
    phase: &Phase,
    promise: Promise,
) -> Result<RunResult, PhaseFailed> {
    let result = warm_front_ends::run(pipeline, phase, pipeline.command(phase), promise).await?;
    let summary = match (pipeline.is_lazy, phase.arch) {
        // A lazy object holds the device's text as it is.
        (true, Some(_)) => return Ok(result),
        (true, None) => outline::of_phase(pipeline, phase).await?,
        (false, _) => result.summary(0),
    };
    Ok(RunResult { summaries: vec![prepare(pipeline, phase, summary).await], ..result })
}

/// Prunes the output of `phase`, which has this summary, and returns the summary that keys are made of.
async fn prepare(pipeline: &Pipeline<'_>, phase: &Phase, summary: Summary) -> Summary {
    let summary = pruning::of_phase(pipeline, phase).await.unwrap_or(summary);
    let summary = run_time_paths::leave_out(pipeline, phase, summary).await;
    pipeline.record_text(phase, summary);
    summary
}

impl Text {
    /// What a front end is to read, once a text with this summary stands in the output of `preprocess`.
    pub(crate) async fn prepared(
        &self,
        pipeline: &Pipeline<'_>,
        preprocess: &Phase,
        summary: Summary,
    ) -> Self {
        let summary = prepare(pipeline, preprocess, summary).await;
        Self { summary, file: Some(preprocess.outputs[0].clone()), ..self.clone() }
    }

    /// Sees to it that the output of `preprocess` holds this text before `reader` runs.
    pub(crate) async fn provide(
        &self,
        pipeline: &Pipeline<'_>,
        preprocess: &Phase,
        reader: &mut Command,
    ) -> Result<(), PhaseFailed> {
        let wanted = &preprocess.outputs[0];
        match &self.file {
            Some(file) if file == wanted => {}
            Some(file) => reader.copies.push((file.clone(), wanted.clone())),
            None => {
                let made = make(pipeline, preprocess, Promise::default()).await?;
                if made.summary(0).digest != self.summary.digest {
                    pipeline.log.borrow_mut().text_changed = true;
                    return Err(PhaseFailed);
                }
            }
        }
        Ok(())
    }
}

/// What the files that a preprocessor has read do with the architecture, unless one has changed since.
pub(crate) async fn scan_arch_uses(
    context: &CompileContext<'_>,
    footprint: &Arc<Footprint>,
) -> Option<ArchUses> {
    let footprint = footprint.clone();
    let scan = move |place: &Workplace<'_>| {
        let mut uses = ArchUses::default();
        for (path, digest) in footprint.files_read() {
            uses.extend(
                &*place
                    .scan("architectures", &path, digest, |text| Arc::new(ArchUses::scan(text)))?,
            );
            if uses.escapes() && uses.sees_list() {
                break;
            }
        }
        // Every run reads cuda_runtime.h, so nothing is known of one that read no header.
        footprint.files_read().nth(1).map(|_| uses)
    };
    context.compute("scan", move |place| Ok(scan(place))).await
}

/// The key under which the summary is cached. It has no outputs, so the text is not.
fn summary_key(pipeline: &Pipeline<'_>, phase: &Phase) -> Option<CacheKey> {
    let is_packed = pipeline.is_lazy && phase.arch.is_some();
    let args = ArchUses::args_without_list(phase)
        .filter(|_| pipeline.use_cache && pipeline.share && !is_packed)?;
    let key = pipeline.key(Command { args, outputs: Vec::new(), ..pipeline.command(phase) });
    Some(CacheKey {
        reach: Reach::Local,
        ..key
            .with(pipeline.context.request.source.unwrap_or_default())
            .with(pruning::setting(pipeline, phase))
            .with(pipeline.is_lazy)
    })
}
