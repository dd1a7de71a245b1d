//! What the preprocessor gave for the same files, kept so that a new architecture reruns it for no other.
//!
//! The summary of a text is enough to find the later phases in the cache. The text itself is made
//! only if one of them must run.

use std::sync::Arc;

use cubuild_os::{Digest, Hasher};
use nvcc_phases::{ArchUses, Preprocessed};

use crate::footprint::{Checked, Footprint, Group, Search};
use crate::freshness::env_digest;
use crate::job::Job;

/// A command's key, the two digests of its text, and whether that sees paths and embeds files.
type Summary = (Digest, Digest, Option<Digest>, bool, bool);

/// The texts of one compile.
#[derive(Default)]
pub(crate) struct Summaries {
    texts: Vec<Summary>,
    /// For recalled ones, all the files that their compile read.
    read: Vec<String>,
}

impl Summaries {
    /// Those of the last compile, if they all still hold at `start`.
    pub(crate) fn recall(job: &Job<'_>, search: &Search, start: i64) -> Option<Self> {
        let entry = job.cache()?.get(key(job))?;
        let (groups, texts): (Vec<Arc<Group>>, _) = borsh::from_slice(entry.first()?).ok()?;
        let (files, footprint) =
            (job.build.files, Footprint { search: Arc::new(search.clone()), groups });
        let holds = || footprint.difference(files, &mut Checked::default()).is_none();
        if !holds() {
            return None;
        }
        // This looks at each file anew, so the second check also sees edits since the build began.
        let mut uses = ArchUses::default();
        for path in footprint.paths() {
            uses.extend(&*files.arch_uses(&path, start)?);
        }
        (holds() && !uses.sees_list()).then(|| Self { texts, read: footprint.paths().collect() })
    }

    pub(crate) fn store(&self, job: &Job<'_>, footprint: &Footprint) {
        if let Some(cache) = job.cache().filter(|_| !self.texts.is_empty())
            && let Ok(encoded) = borsh::to_vec(&(&footprint.groups, &self.texts))
        {
            cache.put(key(job), &[encoded]);
        }
    }

    pub(super) fn get(&self, command: Digest) -> Option<Preprocessed> {
        let (_, exact, loose, sees_file, embeds) =
            *self.texts.iter().find(|(own, ..)| *own == command)?;
        let mut text = Preprocessed::default();
        (text.exact, text.loose, text.sees_file, text.embeds) = (exact, loose, sees_file, embeds);
        text.headers.clone_from(&self.read);
        Some(text)
    }

    pub(super) fn add(&mut self, command: Digest, text: &Preprocessed) {
        self.texts.push((command, text.exact, text.loose, text.sees_file, text.embeds));
    }
}

fn key(job: &Job<'_>) -> Digest {
    let mut hasher = Hasher::default();
    hasher
        .add("summaries")
        .add(job.facts.tools)
        .add(job.build.graph.layout.absolute(&job.action.outputs[0]))
        .add(job.cwd());
    for input in &job.facts.inputs {
        hasher.all(input);
    }
    hasher.add(env_digest(job.action));
    hasher.finish()
}
