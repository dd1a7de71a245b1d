//! Whether the built-ins that a file reaches compile alike, measured once for each cicc and flags.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use cubuild_os::Digest;
use nvcc_phases::{BuiltIn, Device, Probe};

use super::self_check::command_digest;
use crate::expand::coroutine::{all, until};
use crate::expand::phases::{Pipeline, list};
use crate::footprint::Footprint;
use crate::roots::RootSet;
use crate::step::{Format, Outcome, Output, Role, Step};
use crate::task::Storage;

/// A built-in, or with `None` the language itself.
type Subject = Option<BuiltIn>;

/// What this build has measured. All its compiles share it, on the executor's thread.
#[derive(Default)]
pub(crate) struct Measurements {
    tables: RefCell<BTreeMap<Digest, Rc<Table>>>,
    turns_ended: Cell<u64>,
}

impl Measurements {
    /// A count that goes up whenever a compile that waits for another may be able to go on.
    pub(crate) fn turns_ended(&self) -> u64 {
        self.turns_ended.get()
    }
}

/// The measurements for one cicc with its flags and architecture.
#[derive(Default)]
struct Table {
    /// The digest of each subject's code by its signature, or `None` if it cannot be measured.
    known: RefCell<BTreeMap<String, Option<Digest>>>,
    is_loaded: Cell<bool>,
    /// Whether a compile is adding to it. Others wait, since they probably need the same subjects.
    is_busy: Cell<bool>,
}

/// The turn to add to a table. It ends when dropped, even if its compile is given up.
struct Turn<'t> {
    table: &'t Table,
    ended: &'t Cell<u64>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.table.is_busy.set(false);
        self.ended.set(self.ended.get() + 1);
    }
}

/// A class for each of `devices`, such that equal ones can share a cicc run.
///
/// The first device has been compiled. There are no classes if its code cannot be measured.
pub(super) async fn classes(
    pipeline: &Pipeline<'_, '_>,
    measurements: &Measurements,
    devices: &[&Device],
) -> Option<Vec<Digest>> {
    let context = pipeline.context;
    let code = devices[0].reachable_code().filter(|_| devices.len() > 1)?;
    let decline = |why: String| {
        context.explain(format!(
            "{} share no cicc run: {why}",
            list(devices.iter().map(|device| device.arch))
        ));
    };
    let reached =
        context.list_built_ins(code).await.map_err(|why| decline(why.to_string())).ok()?;
    let subjects: Vec<Subject> = [None].into_iter().chain(reached.into_iter().map(Some)).collect();
    let by_device =
        all(devices.iter().map(|device| measure(pipeline, measurements, device, &subjects))).await;
    for (index, subject) in subjects.iter().enumerate() {
        let name = subject
            .as_ref()
            .map_or("the language itself".to_owned(), |built_in| format!("`{}`", built_in.name()));
        if by_device.iter().any(|digests| digests[index].is_none()) {
            decline(format!("{name} cannot be measured"));
            return None;
        }
        if let Some(other) =
            by_device.iter().position(|digests| digests[index] != by_device[0][index])
        {
            context.explain(format!(
                "{name} compiles differently for {} and {}",
                devices[0].arch, devices[other].arch
            ));
        }
    }
    Some(by_device.iter().map(|digests| Digest::of_parts(digests.iter().flatten())).collect())
}

/// The digest of each subject's code for `device`.
async fn measure(
    pipeline: &Pipeline<'_, '_>,
    measurements: &Measurements,
    device: &Device,
    subjects: &[Subject],
) -> Vec<Option<Digest>> {
    let args = Probe::context(device).into();
    let key = Step {
        role: Role::Probe,
        args,
        settings: Vec::new(),
        outputs: Vec::new(),
        ..pipeline.step(&device.cicc)
    };
    let table = measurements
        .tables
        .borrow_mut()
        .entry(command_digest(&key, &key.args))
        .or_default()
        .clone();
    let missing = || {
        let is_missing =
            |subject: &&Subject| !table.known.borrow().contains_key(&signature(subject));
        subjects.iter().filter(is_missing).cloned().collect::<Vec<Subject>>()
    };
    if !missing().is_empty() {
        until(|| (!table.is_busy.replace(true)).then_some(())).await;
        let _turn = Turn { table: &table, ended: &measurements.turns_ended };
        let key = Arc::new(key);
        if pipeline.context.request.switches.cache && !table.is_loaded.get() {
            let stored = pipeline
                .context
                .restore(&key)
                .await
                .map(|outcome| outcome.note)
                .unwrap_or_default();
            let stored: Vec<(String, Digest)> = borsh::from_slice(&stored).unwrap_or_default();
            table
                .known
                .borrow_mut()
                .extend(stored.into_iter().map(|(subject, digest)| (subject, Some(digest))));
            table.is_loaded.set(true);
        }
        if let Some(footprint) = probe_in_batches(pipeline, device, &missing(), &table).await {
            store(pipeline, key, &table, footprint).await;
        }
    }
    let known = table.known.borrow();
    subjects.iter().map(|subject| known.get(&signature(subject)).copied().flatten()).collect()
}

/// Measures `subjects`, halving any batch that does not compile. It returns a probe's footprint.
async fn probe_in_batches(
    pipeline: &Pipeline<'_, '_>,
    device: &Device,
    subjects: &[Subject],
    table: &Table,
) -> Option<Arc<Footprint>> {
    let (mut batches, mut last_footprint) = (vec![subjects], None);
    while let Some(batch) = batches.pop().filter(|batch| !batch.is_empty()) {
        match probe(pipeline, device, batch).await {
            Some((digests, footprint)) => {
                table
                    .known
                    .borrow_mut()
                    .extend(batch.iter().map(signature).zip(digests.into_iter().map(Some)));
                last_footprint = Some(footprint);
            }
            None if batch.len() == 1 => {
                table.known.borrow_mut().insert(signature(&batch[0]), None);
            }
            None => batches.extend(batch.chunks(batch.len().div_ceil(2))),
        }
    }
    last_footprint
}

async fn probe(
    pipeline: &Pipeline<'_, '_>,
    device: &Device,
    subjects: &[Subject],
) -> Option<(Vec<Digest>, Arc<Footprint>)> {
    let (context, probe) = (pipeline.context, Probe::new(subjects));
    let source = context.private(&format!("probe-{}.ii", device.arch));
    let phase = Probe::phase(device, &source);
    let step = Step {
        role: Role::Probe,
        texts: vec![(source, probe.source().into())],
        outputs: vec![Output::new(&phase.outputs[0], Format::Ptx)],
        ..pipeline.step(&phase)
    };
    let outcome = Some(context.run(step).await).filter(Outcome::succeeded)?;
    Some((probe.digests(&context.read(&phase.outputs[0]).await.0?)?, outcome.footprint))
}

/// A probe that failed may have done so for the machine's sake, so that is known to this build only.
async fn store<'a>(
    pipeline: &Pipeline<'_, 'a>,
    step: Arc<Step<'a>>,
    table: &Table,
    footprint: Arc<Footprint>,
) {
    let measured: Vec<(String, Digest)> = table
        .known
        .borrow()
        .iter()
        .filter_map(|(subject, digest)| Some((subject.clone(), (*digest)?)))
        .collect();
    if let Some(note) =
        borsh::to_vec(&measured).ok().filter(|_| pipeline.context.request.switches.cache)
    {
        let outcome = Outcome { footprint, note, ..Outcome::default() };
        pipeline
            .context
            .store(Storage { step, outcome, ties: RootSet::default(), replaces: false })
            .await;
    }
}

fn signature(subject: &Subject) -> String {
    subject.as_ref().map(BuiltIn::signature).unwrap_or_default()
}
