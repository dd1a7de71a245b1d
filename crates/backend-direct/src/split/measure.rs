//! Whether the built-ins that a file reaches compile alike, measured once for each cicc and flags.

use std::sync::{Arc, Mutex};

use cubuild_os::{Digest, Hasher};
use nvcc_phases::{BuiltIn, Device, Probe, reached_built_ins};
use rustc_hash::FxHashMap;

use super::{Halt, Split, each, list};
use crate::files::lock;

/// The digest of a subject's code for each architecture of a group. Empty if it cannot be measured.
type Measured = Vec<Digest>;

type Known = FxHashMap<Option<BuiltIn>, Measured>;

/// What this build has measured, for each group of architectures with its cicc and flags.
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
        let gpu = std::fs::read(self.job.path(gpu)).unwrap_or_default();
        let subjects: Vec<Option<BuiltIn>> = match reached_built_ins(&String::from_utf8_lossy(&gpu))
        {
            Ok(reached) => [None].into_iter().chain(reached.into_iter().map(Some)).collect(),
            Err(why) => return decline(why.to_string()),
        };
        let measured = self.measure(devices, &subjects, &list(&archs))?;
        let name = |subject: &Option<BuiltIn>| {
            subject.as_ref().map_or("the language itself".to_owned(), |built_in| {
                format!("`{}`", built_in.name())
            })
        };
        for (subject, digests) in subjects.iter().zip(&measured) {
            if digests.len() != devices.len() {
                return decline(format!("{} cannot be measured", name(subject)));
            }
            if let Some(other) = digests.iter().position(|digest| *digest != digests[0]) {
                self.job.explain(format!(
                    "{} compiles differently for {} and {}",
                    name(subject),
                    archs[0],
                    archs[other]
                ));
            }
        }
        Ok(Some(
            (0..devices.len())
                .map(|index| Digest::of_parts(measured.iter().map(|digests| digests[index])))
                .collect(),
        ))
    }

    fn measure(
        &self,
        devices: &[&Device],
        subjects: &[Option<BuiltIn>],
        archs: &str,
    ) -> Result<Vec<Measured>, Halt> {
        let context = Hasher::default()
            .add("probe")
            .add(self.job.facts.tools)
            .add(Probe::context(devices[0]))
            .add(archs)
            .finish();
        let key = |subject: &Option<BuiltIn>| {
            Hasher::default().add(context).all(subject.as_ref().map(BuiltIn::signature)).finish()
        };
        let table = lock(&self.job.build.measurements.0).entry(context).or_default().clone();
        // Held while probing, so that files with the same built-ins wait for one probe.
        let mut known = lock(&table);
        let mut missing = Vec::new();
        for subject in subjects {
            if known.contains_key(subject) {
                continue;
            }
            match self.job.cache().and_then(|cache| cache.get(key(subject))) {
                Some(parts) => drop(
                    known.insert(
                        subject.clone(),
                        parts
                            .into_iter()
                            .filter_map(|part| Some(Digest(part.try_into().ok()?)))
                            .collect(),
                    ),
                ),
                None => missing.push(subject.clone()),
            }
        }
        let mut batches = vec![&missing[..]];
        while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
            match self.probe(devices, batch)? {
                Some(results) => {
                    for (subject, digests) in batch.iter().zip(results) {
                        self.job.cache().iter().for_each(|cache| cache.put(key(subject), &digests));
                        known.insert(subject.clone(), digests);
                    }
                }
                // A failure may be the machine's, so it is remembered for this build only.
                None if batch.len() == 1 => drop(known.insert(batch[0].clone(), Vec::new())),
                None => batches.extend(batch.chunks(batch.len().div_ceil(2))),
            }
        }
        Ok(subjects.iter().map(|subject| known.get(subject).cloned().unwrap_or_default()).collect())
    }

    /// Measures `subjects` on each device. There is no result if the probe does not compile.
    fn probe(
        &self,
        devices: &[&Device],
        subjects: &[Option<BuiltIn>],
    ) -> Result<Option<Vec<Measured>>, Halt> {
        let probe = Probe::new(subjects);
        let source = format!("{}/probe-{}.ii", self.work, devices[0].arch);
        self.write(&source, &probe.source())?;
        let by_device = each(devices, |device| {
            let phase = Probe::phase(device, &source);
            match self.attempt(&phase, "probe")?.success() {
                true => Ok(probe.digests(&String::from_utf8_lossy(&self.read(&phase.outputs[0])?))),
                false => Ok(None),
            }
        });
        let by_device: Option<Vec<Vec<Digest>>> =
            by_device.into_iter().collect::<Result<_, _>>()?;
        Ok(by_device.map(|by_device| {
            (0..subjects.len())
                .map(|subject| by_device.iter().map(|digests| digests[subject]).collect())
                .collect()
        }))
    }
}
