//! Preprocessed text that is known by its summary, so that a new architecture reruns no old preprocessor.
//!
//! Adding an architecture changes `__CUDA_ARCH_LIST__` in every preprocessor's command. The summary
//! of a text is cached under the command without that macro, and is used only if the same files are
//! found and none of them can spell the macro. A summary is enough to find later phases in the cache.
//! If one of them must run after all, the text is made then, and must have the digest that was known.

use std::sync::Arc;

use nvcc_phases::{ArchUses, Phase};

use super::warm_front_ends;
use crate::expand::phases::{PhaseFailed, Pipeline};
use crate::footprint::Footprint;
use crate::roots::RootSet;
use crate::step::{Step, Summary};
use crate::task::Storage;

/// The output of a preprocessor, which may not have been written yet.
#[derive(Clone)]
pub(super) struct Text {
    pub(super) summary: Summary,
    pub(super) footprint: Arc<Footprint>,
    /// A file that holds it, if there is one.
    pub(super) file: Option<String>,
    /// What the files that went into it do with the architecture, if they have been scanned.
    pub(super) uses: Option<ArchUses>,
}

/// The text of `phase`, if it is known from the last compile.
pub(super) async fn recall(pipeline: &Pipeline<'_, '_>, phase: &Phase) -> Option<Text> {
    let outcome = pipeline.context.restore(&summary_key(pipeline, phase)?).await.ok()?;
    let uses = pipeline
        .context
        .scan_arch_uses(&outcome.footprint)
        .await
        .filter(|uses| !uses.sees_list())?;
    pipeline.enter(phase, &outcome, true);
    pipeline.context.member.pass(phase.tool);
    Some(Text {
        summary: outcome.summary(0),
        footprint: outcome.footprint,
        file: None,
        uses: Some(uses),
    })
}

/// Runs the preprocessor, and keeps the summary of its text.
pub(super) async fn preprocess(
    pipeline: &Pipeline<'_, '_>,
    phase: &Phase,
) -> Result<Text, PhaseFailed> {
    let outcome = warm_front_ends::run(pipeline, phase, pipeline.step(phase)).await?;
    let summary = outcome.summary(0);
    let text = Text {
        summary,
        footprint: outcome.footprint.clone(),
        file: Some(phase.outputs[0].clone()),
        uses: None,
    };
    if let Some(step) = summary_key(pipeline, phase).filter(|_| !summary.names_arch_macro) {
        pipeline.context.store(Storage { step, outcome, ties: RootSet::ALL, replaces: true }).await;
    }
    Ok(text)
}

impl Text {
    /// Sees to it that the output of `preprocess` holds this text before `reader` runs.
    pub(super) async fn provide(
        &self,
        pipeline: &Pipeline<'_, '_>,
        preprocess: &Phase,
        reader: &mut Step<'_>,
    ) -> Result<(), PhaseFailed> {
        let wanted = &preprocess.outputs[0];
        match &self.file {
            Some(file) if file == wanted => {}
            Some(file) => reader.copies.push((file.clone(), wanted.clone())),
            None => {
                let made =
                    warm_front_ends::run(pipeline, preprocess, pipeline.step(preprocess)).await?;
                if made.summary(0).digest != self.summary.digest {
                    pipeline.account.borrow_mut().text_changed = true;
                    return Err(PhaseFailed);
                }
            }
        }
        Ok(())
    }
}

/// The step under whose key the summary is cached. It has no outputs, so the text is not.
fn summary_key<'a>(pipeline: &Pipeline<'_, 'a>, phase: &Phase) -> Option<Arc<Step<'a>>> {
    let args =
        ArchUses::args_without_list(phase).filter(|_| pipeline.use_cache && pipeline.share)?;
    let intermediates = pipeline.context.request.source.into_iter().collect();
    Some(Arc::new(Step {
        args: args.into(),
        intermediates,
        outputs: Vec::new(),
        ..pipeline.step(phase)
    }))
}
