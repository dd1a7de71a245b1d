//! Cache hits for single phases, whose input is preprocessed text.
//!
//! A phase has two keys. The exact one has the digest of its input's every line. The loose one leaves
//! out line numbers and file names, so that a comment or another checkout is no miss. A result goes
//! under the loose key only if neither can have reached it: no flag and no code can see them, the
//! phase printed no warning, and its output holds no name that is made from a position. If the output holds a
//! path, that must be one which the code spells or an assertion prints, and the result is tied to its root.
//!
//! In the exact digest the roots go by name, so a result under the exact key is tied to all of them. That of
//! cicc is not, if its PTX shows each path that has reached it. The stubs name files only in line markers,
//! which move with the roots.

#[cfg(test)]
mod tests;

use cubuild_engine::{CacheKey, Command, Input, Reach, Root, RootSet, RunResult, Storage, Summary};
use nvcc_phases::{Phase, Tool};

use crate::format::Mark;
use crate::pipeline::Pipeline;

/// The two keys of a phase.
pub(crate) struct PhaseKeys {
    pub(crate) loose: Option<CacheKey>,
    exact: CacheKey,
    /// The roots that a result under the exact key is tied to, whatever its output shows.
    ties: RootSet,
    /// The same for the loose key.
    loose_ties: RootSet,
    /// The roots whose paths can be in the output for another reason than a line marker.
    explained: RootSet,
}

/// A file of an earlier phase that a command reads, with its summary.
pub(crate) type Read<'r> = (&'r str, Summary);

impl PhaseKeys {
    /// Enters the `texts` and the `others` files as the inputs of a `command` of `tool`, and gives its keys.
    ///
    /// The `texts` are source, which has a loose digest too. The `others` always count byte for byte.
    pub(crate) fn with_inputs(
        pipeline: &Pipeline<'_>,
        tool: Tool,
        command: &mut Command,
        texts: &[Read<'_>],
        others: &[Read<'_>],
    ) -> Self {
        let input =
            |(path, summary): &Read<'_>| Input { path: (*path).to_owned(), digest: summary.digest };
        command.inputs = texts.iter().chain(others).map(input).collect();
        let mut exact = pipeline.key(command.clone());
        // The text that cudafe++ writes serves only one checkout, and is made as fast as it is fetched.
        if tool == Tool::FrontEnd && !command.outputs.is_empty() {
            exact.reach = Reach::Local;
        }
        let keeps_lines = pipeline.keeps_lines(tool);
        let loosened = || {
            let mut key = exact.clone().with("loose");
            for (input, (_, text)) in key.command.inputs.iter_mut().zip(texts) {
                input.digest = text.loose_digest?;
            }
            Some(key)
        };
        let loose = (!keeps_lines && !texts.is_empty()).then(loosened).flatten();
        let ties = match texts {
            [] if !keeps_lines => RootSet::default(),
            [(_, text)]
                if tool == Tool::Cicc && !pipeline.phases.may_hide_paths_in_device_code() =>
            {
                text.roots_in_code | RootSet::of(&[Root::Work])
            }
            _ => RootSet::ALL,
        };
        let of_texts = |roots: fn(&Summary) -> RootSet| {
            texts.iter().fold(RootSet::default(), |all, (_, text)| all | roots(text))
        };
        let asserted =
            of_texts(
                |text| if Mark::Asserts.is_on(*text) { text.roots } else { RootSet::default() },
            );
        // A prefix map may leave so little of an assertion's path that no search finds it.
        let shows_paths = tool == Tool::Cicc && !pipeline.phases.may_hide_paths_in_device_code();
        let loose_ties = if shows_paths { RootSet::default() } else { asserted };
        Self {
            loose,
            exact,
            ties,
            loose_ties,
            explained: asserted | of_texts(|text| text.roots_in_code),
        }
    }

    /// These keys with one more setting.
    pub(crate) fn with(self, setting: &str) -> Self {
        Self {
            loose: self.loose.map(|key| key.with(setting)),
            exact: self.exact.with(setting),
            ..self
        }
    }

    /// The exact key alone, for a phase whose output always has line markers.
    pub(crate) fn without_loose(self) -> Self {
        Self { loose: None, ..self }
    }

    /// Writes the phase's outputs from the cache, and enters it in the log.
    pub(crate) async fn restore(
        &self,
        pipeline: &Pipeline<'_>,
        phase: &Phase,
    ) -> Option<RunResult> {
        for key in self.loose.iter().chain([&self.exact]).filter(|_| pipeline.use_cache) {
            if let Ok(result) = pipeline.context.restore(key).await {
                pipeline.record(phase, &result, true);
                return Some(result);
            }
        }
        None
    }

    pub(crate) async fn store(&self, pipeline: &Pipeline<'_>, result: &RunResult) {
        if !pipeline.use_cache || result.depends_on_output_path {
            return;
        }
        let shown = result.summaries.first().map(|main| main.roots).unwrap_or_default();
        let (key, ties) = match &self.loose {
            Some(loose) if is_position_independent(result, self.explained) => {
                (loose, self.loose_ties)
            }
            _ => (&self.exact, self.ties),
        };
        let ties = ties | shown;
        pipeline.context.store(Storage { ties, ..Storage::new(key.clone(), result.clone()) }).await;
    }
}

/// Whether neither a line number nor a path is to be seen in what a phase has made and printed, but for the
/// paths of the `explained` roots.
pub(crate) fn is_position_independent(result: &RunResult, explained: RootSet) -> bool {
    let shows_no_place =
        |main: &Summary| (main.roots - explained).is_empty() && !Mark::ShowsPositions.is_on(*main);
    result.printed.is_empty() && result.summaries.first().is_some_and(shows_no_place)
}
