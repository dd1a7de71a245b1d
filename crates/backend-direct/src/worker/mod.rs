//! Does the tasks that expansions ask for. A worker decides nothing, and may run on any thread.

mod huge_pages;
mod masking;
mod observed;
mod outputs;
mod process;
mod results;
mod run;
mod scans;
mod searches;
mod servers;
mod sharing;
mod unseen;
mod warm;
mod whole;
mod workplace;
mod writes;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use cubuild_os::Digest;
use cuda_model::BuildError;
use nvcc_phases::{ArchUses, CxxSource, Decline, Device};

pub(crate) use self::process::ProcessEnd;
pub(crate) use self::servers::scope_of_servers;
pub use self::servers::stop_warm_front_ends;
#[cfg(feature = "fuzzing")]
pub(crate) use self::whole::is_whole;
pub(crate) use self::workplace::{Machine, Workplace};
use crate::footprint::{Fact, Footprint, Group, Usage};
use crate::step::{Format, Summary};
use crate::task::{Answer, Task};

/// Does one task. If that starts a process, `ended` is called as soon as the process has ended.
pub(crate) fn perform(
    place: &Workplace<'_>,
    task: Task<'_>,
    ended: &dyn Fn(ProcessEnd),
) -> Result<Answer, BuildError> {
    Ok(match task {
        Task::Prepare => outputs::prepare(place).map(|()| Answer::Done)?,
        Task::Read(path) => read(place, &path),
        Task::Write { path, text } => {
            place.create_parent(&path)?;
            place.write(&path, text.as_bytes()).map(|()| Answer::Done)?
        }
        Task::WriteDepfile { path, text } => {
            let unknown = || BuildError::Request("its headers could not be listed".to_owned());
            place.write(&path, text.ok_or_else(unknown)?.as_bytes()).map(|()| Answer::Done)?
        }
        Task::Run(step) => Answer::Ran(run::run(place, &step, ended)?),
        Task::Restore(step) => Answer::Restored(results::restore(place, &step)),
        Task::Store(storage) => {
            results::store(place, &storage);
            Answer::Done
        }
        Task::Join(parts) => {
            Answer::Joined(Arc::new(Footprint::union(parts.iter().map(Arc::as_ref))))
        }
        Task::ScanArchUses(footprint) => Answer::ArchUses(arch_uses(place, &footprint)),
        Task::ListBuiltIns(path) => {
            let code = fs::read(place.path(&path)).unwrap_or_default();
            Answer::BuiltIns(nvcc_phases::reached_built_ins(&String::from_utf8_lossy(&code)))
        }
        Task::Retarget { leader, follower } => {
            Answer::Retargeted(retarget(place, &leader, &follower)?)
        }
        Task::ListCuts { front_end, input } => {
            let input = place.read(&input).unwrap_or_default();
            Answer::Cuts(front_end.cuts(&input, &|path| place.is_own_header(path)))
        }
        Task::ListHostCuts { code, input } => Answer::Cuts(code.cuts(&place.read(&input)?)),
        Task::DivideHostCode { code, input, cut, parts } => {
            let texts = code.divide(&place.read(&input)?, cut);
            for (path, text) in parts.iter().zip(texts.iter().flatten()) {
                let Some(path) = path else { continue };
                place.create_parent(path)?;
                place.write(path, text)?;
            }
            Answer::Judged(texts.map(drop).ok_or_else(|| format!("{input} has changed")))
        }
        Task::RestoreModuleId { code, object } => {
            Answer::Rewritten(rewrite(place, &object, code.restore(&place.read(&object)?))?)
        }
        Task::RenameModule { object, ids: [old, new] } => {
            let renamed = nvcc_phases::with_host_module_id(&place.read(&object)?, &old, &new);
            Answer::Rewritten(rewrite(place, &object, renamed)?)
        }
        Task::ListExclusiveSymbols(object) => Answer::Symbols(nvcc_phases::exclusive_symbols(
            &place.read(&object).unwrap_or_default(),
        )),
        Task::FindRootsOfCode(footprint) => {
            Answer::Roots(place.machine.scans.roots_of_code(&footprint, &place.machine.roots))
        }
        Task::KeepFootprint { path, footprint } => {
            let bytes = borsh::to_vec(&footprint.groups).unwrap_or_default();
            Answer::Judged(place.write(&path, &bytes).map_err(|error| error.to_string()))
        }
        Task::RecallFootprint(path) => Answer::Recalled(recall_footprint(place, &path)),
        Task::JudgeHead(path) => {
            let verdict = CxxSource::judge(&place.read(&path)?, place.machine.options.eager);
            Answer::Judged(verdict.map_err(|why| why.to_string()))
        }
        Task::FindTwin { head, rest } => Answer::Judged(match scans::twin(&head, &rest) {
            Some(path) => Err(format!("{path} has the same text as a precompiled file")),
            None => Ok(()),
        }),
        Task::CompareObjects { own, plain } => {
            Answer::Compared(nvcc_phases::compare_objects(&place.read(&own)?, &place.read(&plain)?))
        }
        Task::SurveyServers => Answer::Servers(servers::survey(place.machine)),
        Task::StopServer(id) => {
            servers::stop(place.machine, id);
            Answer::Done
        }
        Task::Embed { object, empty, full } => {
            Answer::Rewritten(embed(place, &object, [&empty, &full])?)
        }
        Task::Align { versions, reachable, aligned } => {
            let (old, new) = (place.read(&versions[0])?, place.read(&versions[1])?);
            let texts = nvcc_phases::align(&old, &new, &place.read(&reachable)?);
            for (path, text) in aligned.iter().zip(texts.iter().flatten()) {
                place.write(path, text)?;
            }
            Answer::Judged(texts.map(drop).map_err(|why| why.to_string()))
        }
        Task::WeighIncludes(path) => {
            let is_own = |path: &str| place.is_own_header(path);
            Answer::Includes(nvcc_phases::include_shares(&place.read(&path)?, &is_own))
        }
        Task::Compare { phases, plain_dir } => {
            let plain_dir = place.path(&plain_dir);
            let comparison =
                nvcc_phases::compare(&phases, Path::new(place.cwd()), Path::new(&plain_dir));
            Answer::Compared(
                comparison.map_err(BuildError::io("compare the files in", &plain_dir))?,
            )
        }
        Task::CompareLinks { own_dir, plain_dir } => {
            let [own_dir, plain_dir] = [own_dir, plain_dir].map(|dir| place.path(&dir));
            let comparison = nvcc_phases::compare_links(Path::new(&own_dir), Path::new(&plain_dir));
            Answer::Compared(
                comparison.map_err(BuildError::io("compare the files in", &plain_dir))?,
            )
        }
        Task::Publish(moves) => Answer::Published(outputs::publish(place, &moves)?),
        Task::CleanUp { failed } => {
            outputs::clean_up(place, failed);
            Answer::Done
        }
    })
}

fn read(place: &Workplace<'_>, path: &str) -> Answer {
    let path = place.path(path);
    let bytes = fs::read(&path).ok();
    let executable = cubuild_os::Stamp::of(&path).is_some_and(|stamp| stamp.executable);
    let contents = |bytes: &Vec<u8>| Fact::Contents {
        digest: Digest::of(bytes),
        executable,
        usage: Usage::Read,
    };
    let footprint = Footprint::of([(path.as_str(), bytes.as_ref().map_or(Fact::Absent, contents))]);
    Answer::Text(bytes.and_then(|bytes| String::from_utf8(bytes).ok()), Arc::new(footprint))
}

fn recall_footprint(place: &Workplace<'_>, path: &str) -> Result<Arc<Footprint>, String> {
    let bytes = place.read(path).map_err(|error| error.to_string())?;
    let groups: Vec<Group> = borsh::from_slice(&bytes).map_err(|error| error.to_string())?;
    match groups.iter().find_map(|group| place.machine.world().difference(group)) {
        Some(difference) => {
            Err(format!("{} has changed since it was precompiled", difference.path))
        }
        None => Ok(Arc::new(Footprint { groups, ..Footprint::default() })),
    }
}

fn arch_uses(place: &Workplace<'_>, footprint: &Footprint) -> Option<ArchUses> {
    let mut uses = ArchUses::default();
    for (path, digest) in footprint.files_read() {
        uses.extend(&*place.machine.scans.arch_uses(&path, digest)?);
        if uses.escapes() && uses.sees_list() {
            break;
        }
    }
    // Every run reads cuda_runtime.h, so nothing is known of one that read no header.
    footprint.files_read().nth(1).map(|_| uses)
}

/// The PTX and the stubs are all that later phases read of cicc's outputs.
fn retarget(
    place: &Workplace<'_>,
    leader: &Device,
    follower: &Device,
) -> Result<Option<Vec<Summary>>, BuildError> {
    let mut summaries = Vec::new();
    let pairs = leader.cicc.outputs.iter().zip(&follower.cicc.outputs);
    for (index, ((from, to), format)) in pairs.zip([Format::Ptx, Format::Source]).enumerate() {
        let text = fs::read_to_string(place.path(from)).ok();
        let Some(text) = text.and_then(|text| follower.derive_output(leader, index, &text)) else {
            return Ok(None);
        };
        place.write(to, text.as_bytes())?;
        summaries.push(run::summarize(place, format, text.as_bytes()).0);
    }
    Ok(Some(summaries))
}

fn embed(
    place: &Workplace<'_>,
    object: &str,
    fatbins: [&str; 2],
) -> Result<Result<Summary, Decline>, BuildError> {
    let [empty, full] = [place.read(fatbins[0])?, place.read(fatbins[1])?];
    let [empty, full] = [&empty, &full].map(|text| String::from_utf8_lossy(text));
    rewrite(place, object, nvcc_phases::embed_fatbin(place.read(object)?, &empty, &full))
}

/// Replaces an object by its new bytes, if there are any, and returns their summary.
fn rewrite(
    place: &Workplace<'_>,
    object: &str,
    new: Result<Vec<u8>, Decline>,
) -> Result<Result<Summary, Decline>, BuildError> {
    new.iter().try_for_each(|bytes| place.write(object, bytes))?;
    Ok(new.map(|bytes| run::summarize(place, Format::Object, &bytes).0))
}
