//! Cache hits for single phases, whose input is preprocessed text.
//!
//! A phase has two keys. The exact one has the digest of its input's every byte. The loose one leaves
//! out line numbers and file names, so that a comment or another checkout is no miss. A result goes
//! under the loose key only if neither can have reached it: no flag and no code can see them, the
//! phase printed no warning, and its output holds no path and no name that is made from a position.

use std::sync::Arc;

use cubuild_os::Digest;
use nvcc_phases::Phase;

use crate::expand::phases::Pipeline;
use crate::roots::RootSet;
use crate::step::{Outcome, Role, Step, Summary};
use crate::task::Storage;

/// The two keys of a phase, each as a step.
pub(super) struct PhaseKeys<'a> {
    pub(super) loose: Option<Arc<Step<'a>>>,
    exact: Arc<Step<'a>>,
    /// Whether the exact key holds no path, so that its result may serve any checkout.
    is_portable: bool,
}

impl<'a> PhaseKeys<'a> {
    /// The keys of `step` when it reads these texts, and other files with these digests.
    pub(super) fn new(
        pipeline: &Pipeline<'_, 'a>,
        step: &Step<'a>,
        texts: &[Summary],
        others: &[Digest],
    ) -> Self {
        let variant = |name: &'static str, digests: Vec<Digest>| {
            let mut step = Step { intermediates: [&digests, others].concat(), ..step.clone() };
            step.settings.push(name.into());
            Arc::new(step)
        };
        let keeps_lines = matches!(step.role, Role::Phase(tool) if pipeline.keeps_lines(tool));
        let loose: Option<Vec<Digest>> = texts.iter().map(|text| text.loose_digest).collect();
        Self {
            loose: loose
                .filter(|_| !keeps_lines && !texts.is_empty())
                .map(|digests| variant("loose", digests)),
            exact: variant("exact", texts.iter().map(|text| text.digest).collect()),
            is_portable: texts.is_empty() && !keeps_lines,
        }
    }

    /// The exact key alone, for a phase whose output always has line markers.
    pub(super) fn without_loose(self) -> Self {
        Self { loose: None, ..self }
    }

    /// Writes the phase's outputs from the cache, and enters it in the account.
    pub(super) async fn restore(
        &self,
        pipeline: &Pipeline<'_, 'a>,
        phase: &Phase,
    ) -> Option<Outcome> {
        for step in self.loose.iter().chain([&self.exact]).filter(|_| pipeline.use_cache) {
            if let Ok(outcome) = pipeline.context.restore(step).await {
                pipeline.enter(phase, &outcome, true);
                return Some(outcome);
            }
        }
        None
    }

    pub(super) async fn store(&self, pipeline: &Pipeline<'_, 'a>, outcome: &Outcome) {
        if !pipeline.use_cache || outcome.depends_on_output_path {
            return;
        }
        let (step, ties) = match &self.loose {
            Some(loose) if is_anywhere_alike(outcome) => (loose, RootSet::default()),
            _ if self.is_portable => (&self.exact, RootSet::default()),
            _ => (&self.exact, RootSet::ALL),
        };
        pipeline
            .context
            .store(Storage { step: step.clone(), outcome: outcome.clone(), ties, replaces: false })
            .await;
    }
}

/// Whether neither a line number nor a path is to be seen in what a phase has made and printed.
pub(super) fn is_anywhere_alike(outcome: &Outcome) -> bool {
    let shows_no_place = |main: &Summary| main.roots.is_empty() && !main.shows_positions;
    outcome.printed.is_empty() && outcome.summaries.first().is_some_and(shows_no_place)
}
