//! Whether the built-ins that a file reaches compile alike, measured once for each cicc and flags.

use std::sync::{Arc, Mutex};

use cubuild_os::{Digest, Hasher};
use nvcc_phases::{BuiltIn, Device, Probe, reached_built_ins};
use rustc_hash::FxHashMap;

use super::{Halt, Split, each, list};
use crate::files::lock;
use crate::freshness::env_digest;

/// The digest of each subject's code, or `None` if it cannot be measured.
type Known = FxHashMap<Option<BuiltIn>, Option<Digest>>;

/// What this build has measured, for each cicc with its flags and architecture.
#[derive(Default)]
pub(crate) struct Measurements(Mutex<FxHashMap<Digest, Arc<Mutex<Known>>>>);

impl Split<'_> {
    /// A class for each of `devices`, such that equal ones can share a cicc run.
    ///
    /// The first device has been compiled. There are no classes if its code cannot be measured.
    pub(super) fn classes(&self, devices: &[&Device]) -> Result<Option<Vec<Digest>>, Halt> {
        let Some(gpu) = devices[0].reachable_code().filter(|_| devices.len() > 1) else {
            return Ok(None);
        };
        let archs: Vec<_> = devices.iter().map(|device| device.arch).collect();
        let decline = |why: String| {
            self.job.explain(format!("{} share no cicc run: {why}", list(&archs)));
            Ok(None)
        };
        let reached = reached_built_ins(&String::from_utf8_lossy(
            &std::fs::read(self.job.path(gpu)).unwrap_or_default(),
        ));
        let subjects: Vec<Option<BuiltIn>> = match reached {
            Ok(reached) => [None].into_iter().chain(reached.into_iter().map(Some)).collect(),
            Err(why) => return decline(why.to_string()),
        };
        let by_device = each(devices, |device| self.measure(device, &subjects))
            .into_iter()
            .collect::<Result<Vec<_>, _>>()?;
        for (index, subject) in subjects.iter().enumerate() {
            let name = subject.as_ref().map_or("the language itself".to_owned(), |built_in| {
                format!("`{}`", built_in.name())
            });
            if by_device.iter().any(|digests| digests[index].is_none()) {
                return decline(format!("{name} cannot be measured"));
            }
            if let Some(other) =
                by_device.iter().position(|digests| digests[index] != by_device[0][index])
            {
                self.job.explain(format!(
                    "{name} compiles differently for {} and {}",
                    archs[0], archs[other]
                ));
            }
        }
        Ok(Some(
            by_device.iter().map(|digests| Digest::of_parts(digests.iter().flatten())).collect(),
        ))
    }

    fn measure(
        &self,
        device: &Device,
        subjects: &[Option<BuiltIn>],
    ) -> Result<Vec<Option<Digest>>, Halt> {
        let context = Hasher::default()
            .add("probe")
            .add(self.job.facts.tools)
            .add(Probe::context(device))
            .add(env_digest(self.job.action))
            .finish();
        let key = |subject: &Option<BuiltIn>| {
            Hasher::default().add(context).all(subject.as_ref().map(BuiltIn::signature)).finish()
        };
        let table = lock(&self.job.build.measurements.0).entry(context).or_default().clone();
        // Held while probing, so that files with the same built-ins wait for one probe.
        let mut known = lock(&table);
        let mut missing = Vec::new();
        for subject in subjects {
            if !known.contains_key(subject) {
                match self
                    .job
                    .cache()
                    .and_then(|cache| cache.get(key(subject))?.pop()?.try_into().ok())
                {
                    Some(digest) => known.extend([(subject.clone(), Some(Digest(digest)))]),
                    None => missing.push(subject.clone()),
                }
            }
        }
        let mut batches = vec![&missing[..]];
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            match self.probe(device, batch)? {
                Some(digests) => {
                    for (subject, digest) in batch.iter().zip(digests) {
                        self.job
                            .cache()
                            .iter()
                            .for_each(|cache| cache.put(key(subject), &[digest]));
                        known.insert(subject.clone(), Some(digest));
                    }
                }
                // A failure may be the machine's, so it is remembered for this build only.
                None if batch.len() == 1 => known.extend([(batch[0].clone(), None)]),
                None => batches.extend(batch.chunks(batch.len().div_ceil(2))),
            }
        }
        Ok(subjects.iter().map(|subject| known.get(subject).copied().flatten()).collect())
    }

    /// Measures `subjects`. There is no result if the probe does not compile.
    fn probe(
        &self,
        device: &Device,
        subjects: &[Option<BuiltIn>],
    ) -> Result<Option<Vec<Digest>>, Halt> {
        let probe = Probe::new(subjects);
        let source = format!("{}/probe-{}.ii", self.work, device.arch);
        self.write(&source, probe.source())?;
        let phase = Probe::phase(device, &source);
        match self.attempt(&phase, "probe")?.success() {
            true => Ok(probe.digests(&String::from_utf8_lossy(&self.read(&phase.outputs[0])?))),
            false => Ok(None),
        }
    }
}
