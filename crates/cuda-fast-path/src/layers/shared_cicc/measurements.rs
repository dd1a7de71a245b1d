//! Whether the built-ins that a file reaches compile alike, measured once for each cicc and flags.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use cubuild_engine::{CacheKey, Command, Footprint, Memo, RunResult, Workplace, all};
use cubuild_os::Digest;
use nvcc_phases::{BuiltIn, Device, Probe};

use crate::format::Format;
use crate::pipeline::{Pipeline, list};
use crate::role::Role;

/// A built-in, or with `None` the language itself.
type Subject = Option<BuiltIn>;

/// What this build has measured, for each cicc with its flags and architecture.
#[derive(Default)]
struct Measurements(RefCell<BTreeMap<Digest, Rc<Table>>>);

#[derive(Default)]
struct Table {
    /// The digest of each subject's code by its signature, or `None` if it cannot be measured.
    known: RefCell<BTreeMap<String, Option<Digest>>>,
    /// Whether the cache has been asked.
    is_loaded: Cell<bool>,
}

/// A class for each of `devices`, such that equal ones can share a cicc run.
///
/// The first device has been compiled. There are no classes if its code cannot be measured.
pub(crate) async fn classes(pipeline: &Pipeline<'_>, devices: &[&Device]) -> Option<Vec<Digest>> {
    let context = pipeline.context;
    let code = devices[0].reachable_code().filter(|_| devices.len() > 1)?.to_owned();
    let decline = |why: String| {
        context.explain(format!(
            "{} share no cicc run: {why}",
            list(devices.iter().map(|device| device.arch))
        ));
    };
    let list_built_ins = move |place: &Workplace<'_>| {
        Ok(nvcc_phases::reached_built_ins(&String::from_utf8_lossy(
            &place.read(&code).unwrap_or_default(),
        )))
    };
    let reached = context.compute("list built-ins", list_built_ins).await;
    let reached = reached.map_err(|why| decline(why.to_string())).ok()?;
    let subjects: Vec<Subject> = [None].into_iter().chain(reached.into_iter().map(Some)).collect();
    let by_device = all(devices.iter().map(|device| measure(pipeline, device, &subjects))).await;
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
    pipeline: &Pipeline<'_>,
    device: &Device,
    subjects: &[Subject],
) -> Vec<Option<Digest>> {
    let (context, board) = (pipeline.context, &pipeline.context.request.board);
    let command =
        Command { args: Probe::context(device), ..pipeline.command_as(Role::Probe, &device.cicc) };
    let name = command.digest_with_variables(&command.args);
    let table = board.local::<Measurements>().0.borrow_mut().entry(name).or_default().clone();
    let missing = || {
        let is_missing =
            |subject: &&Subject| !table.known.borrow().contains_key(&signature(subject));
        subjects.iter().filter(is_missing).cloned().collect::<Vec<Subject>>()
    };
    if !missing().is_empty() {
        // Others wait while this compile measures, since they probably need the same subjects.
        let _turn = board.local_turn(name).await;
        let memo = Memo::<Vec<(String, Digest)>>::new("measurements", CacheKey::new(command));
        if context.has_cache() && !table.is_loaded.get() {
            let stored = memo.get(context).await.into_iter().flatten();
            table
                .known
                .borrow_mut()
                .extend(stored.map(|(subject, digest)| (subject, Some(digest))));
            table.is_loaded.set(true);
        }
        let footprint = probe_in_batches(pipeline, device, &missing(), &table).await;
        if let Some(footprint) = footprint.filter(|_| context.has_cache()) {
            // A probe that failed may have done so for the machine's sake, so that is not kept.
            let known = table.known.borrow().clone().into_iter();
            let measured = known.filter_map(|(subject, digest)| Some((subject, digest?))).collect();
            memo.put(context, &measured, footprint).await;
        }
    }
    let known = table.known.borrow();
    subjects.iter().map(|subject| known.get(&signature(subject)).copied().flatten()).collect()
}

/// Measures `subjects`, halving any batch that does not compile. It returns a probe's footprint.
async fn probe_in_batches(
    pipeline: &Pipeline<'_>,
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
    pipeline: &Pipeline<'_>,
    device: &Device,
    subjects: &[Subject],
) -> Option<(Vec<Digest>, Arc<Footprint>)> {
    let (context, probe) = (pipeline.context, Probe::new(subjects));
    let source = context.private(&format!("probe-{}.ii", device.arch));
    let phase = Probe::phase(device, &source);
    let command = Command {
        texts: vec![(source, probe.source().to_owned())],
        outputs: vec![Format::Ptx.output(&phase.outputs[0])],
        ..pipeline.command_as(Role::Probe, &phase)
    };
    let result = Some(context.run(command).await).filter(RunResult::succeeded)?;
    Some((probe.digests(&context.read(&phase.outputs[0]).await.0?)?, result.footprint))
}

fn signature(subject: &Subject) -> String {
    subject.as_ref().map(BuiltIn::signature).unwrap_or_default()
}
