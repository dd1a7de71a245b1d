//! One nvcc compile as its phases, so that they spread over all cores and are cached one by one.
//!
//! ```text
//! host:         preprocess ─ cudafe++ ─┬─ host compile ───────┐
//! each device:  preprocess ─ cicc ─────┴─ ptxas… ─ fatbinary ─┴─ object
//! ```

use std::cell::Cell;

use cubuild_engine::{Placement, RootSet, RunResult, both, until};
use cuda_arch::Arch;
use cuda_model::Failure;
use nvcc_phases::{Device, Invocation, PathUse, Phases, Tool};

use crate::context::CompileContext;
use crate::format::Format;
use crate::layers::portable::ties::Exposure;
use crate::layers::portable::{self, IdSource};
use crate::layers::shared_cicc::compile_devices;
use crate::layers::{device_cut_off, host_half, lazy, pruning, verify};
use crate::messages;
use crate::pipeline::{PhaseFailed, PhaseLog, PhaseResult, Pipeline, list, list_phases};
use crate::promises::Promises;

/// A compile that is to be split.
pub(crate) struct Split<'a> {
    pub(crate) context: &'a CompileContext<'a>,
    pub(crate) invocation: &'a Invocation,
    pub(crate) format: Format,
    pub(crate) use_cache: bool,
    pub(crate) placement: Placement,
    pub(crate) id_source: &'a IdSource,
}

pub(crate) enum SplitOutcome {
    /// The output is written. Its summary names the roots that its device code holds too, and its
    /// duration is that of all phases.
    Built { result: Box<RunResult>, exposure: Exposure, module_id: String },
    /// nvcc must run whole, for this reason.
    Declined(String),
}

/// Takes the promises, unless the phases cannot be listed.
pub(crate) async fn expand(
    split: Split<'_>,
    promises: &mut Promises,
) -> Result<SplitOutcome, Failure> {
    let Split { context, invocation, format, use_cache, placement, .. } = split;
    let (phases, dry_run) = match ask_for_phases(&split).await {
        Ok(found) => found,
        Err(why) => return Ok(SplitOutcome::Declined(why)),
    };
    let mut unknown =
        [Tool::Cicc, Tool::Preprocess].into_iter().map(|tool| phases.unknown_flag(tool));
    if let Some(flag) = unknown.find_map(|flag| flag) {
        context.explain(format!(
            "`{flag}` is not known to be safe for the shortcuts that it could affect"
        ));
    } else if let Some(flag) = phases.keeps_lines() {
        let reader = if phases.host_keeps_lines().is_some() { "" } else { " for the device code" };
        context.explain(format!("with `{flag}`, a moved line is new input{reader}"));
    }
    let output = format.output(invocation.output()).summarized();
    let pipeline_of =
        |phases, may_prune| Pipeline::new(context, phases, output.clone(), use_cache, may_prune);
    let of_outline = lazy::phases(context, invocation, &phases, placement);
    let mut lazily = None;
    if let Some(pipeline) = of_outline.as_ref().map(|phases| pipeline_of(phases, true).lazy()) {
        let of_kernels = lazy::compile(&pipeline, &phases, std::mem::take(promises)).await;
        lazily = of_kernels.transpose()?.map(|printed| (pipeline, printed));
    }
    let (pipeline, in_device_code, of_kernels) = match lazily {
        // Its package holds the path of every file.
        Some((pipeline, printed)) => (pipeline, Ok(RootSet::ALL), printed),
        None => {
            let mut pipeline = pipeline_of(&phases, true);
            let mut roots = run(&pipeline, std::mem::take(promises), placement).await;
            if let Some(why) = pruning::objection(&pipeline).await {
                context.explain(format!("it is compiled again without pruning: {why}"));
                pipeline = pipeline_of(&phases, false);
                roots = run(&pipeline, Promises::default(), placement).await;
            }
            (pipeline, roots, String::new())
        }
    };

    let mut log = pipeline.log.take();
    if log.text_changed {
        return Ok(SplitOutcome::Declined("a file changed while it was being compiled".to_owned()));
    }
    // Verbatim messages are all that nvcc would. Which headers it lists does not depend on a dependency file.
    let (as_nvcc, headers) = (context.is_verbatim(), messages::in_nvccs_order(&log, true));
    let headers = messages::headers(invocation.source(), &headers).filter(|_| as_nvcc);
    let in_order = messages::in_nvccs_order(&log, context.depfile().is_some());
    let of_nvcc =
        in_order.iter().fold(phases.warnings.clone(), |text, entry| text + &entry.printed);
    let first_failure = in_order.last().map(|entry| entry.code).filter(|code| *code != 0);
    // nvcc would have stopped there. How far the device code has come meanwhile is a matter of chance.
    let stops_nvcc = |entry: &PhaseResult| {
        entry.code != 0
            && entry.arch.is_none()
            && matches!(entry.tool, Tool::Preprocess | Tool::FrontEnd)
    };
    if log.entries.iter().any(stops_nvcc) {
        log.entries.retain(|entry| entry.arch.is_none());
    }
    log.entries.sort_by_key(|entry| (entry.tool as u8, entry.arch));
    let printed = if as_nvcc { of_nvcc } else { messages::without_repeats(&phases, &log.entries) };
    let printed = printed + &of_kernels;
    let (Ok(in_device_code), Some(last)) = (in_device_code, log.last.take()) else {
        context.write_depfile(&RunResult { headers, code: 1, ..RunResult::default() }).await;
        let mut failure = context.failure(first_failure.unwrap_or(1), printed);
        failure.notes.extend(partial_failure(&phases, &log));
        return Err(failure);
    };
    context.explain(describe(&log));
    if context.options.verify {
        verify::compare_with_plain_nvcc(&pipeline, invocation, log.is_pruned).await?;
    }
    let parts = log.entries.iter().map(|entry| entry.footprint.clone()).chain([dry_run.footprint]);
    let footprint = context.join(parts.collect()).await;
    let duration = log.entries.iter().map(|entry| entry.duration).sum();
    let mut result = Box::new(RunResult { printed, footprint, headers, duration, ..last });
    // The fatbin is compressed, so the object itself would not show these.
    result.summaries[0].roots |= in_device_code;
    let exposure = Exposure {
        paths: phases.path_use(),
        sees_paths: log.sees_paths,
        sees_module_id: log.sees_module_id,
        names_working_dir: phases.host_keeps_lines().is_some() || phases.path_use() == PathUse::Any,
        in_code: Some(log.roots_in_code),
        in_built_ins: log.roots_in_built_ins,
        names_paths_on_device: phases.may_hide_paths_in_device_code()
            || !(in_device_code - log.roots_in_code).is_empty(),
    };
    Ok(SplitOutcome::Built { result, exposure, module_id: phases.module_id.clone() })
}

/// Lists the phases, and gives them their module id.
async fn ask_for_phases(split: &Split<'_>) -> Result<(Phases, RunResult), String> {
    let Split { context, invocation, .. } = *split;
    let (mut phases, result) = list_phases(context, invocation).await?;
    let module_id = portable::module_id(context, &phases, split.id_source).await;
    phases.module_id = module_id.ok_or("its preprocessor failed")?;
    context.write(&phases.module_id_file, &phases.module_id).await;
    Ok((phases, result))
}

/// Runs all phases, and returns the roots whose paths the device code holds.
async fn run(
    pipeline: &Pipeline<'_>,
    mut promises: Promises,
    placement: Placement,
) -> Result<RootSet, PhaseFailed> {
    let (context, phases) = (pipeline.context, pipeline.phases);
    // An object that is written in its place must not be seen without its device code.
    let apart = host_half::fatbinaries(pipeline).filter(|_| placement == Placement::Aside);
    let devices_ended = Cell::new(false);
    let (preprocess, cicc) = (promises.preprocess.clone(), std::mem::take(&mut promises.cicc));
    let of_host = phases.host.as_ref().map(|host| (host, promises));
    let host = async {
        let Some((host, promises)) = of_host else { return Ok(None) };
        let mut front = host_half::front(pipeline, host, promises).await?;
        if let Some([empty, _]) = &apart {
            let compiled = front.compile_apart(pipeline, empty, || devices_ended.get()).await;
            // nvcc compiles the host code last, so verbatim messages first tell what the device code has to say.
            let must_wait = compiled.is_err() && context.is_verbatim();
            until(|| (!must_wait || devices_ended.get()).then_some(())).await;
            compiled?;
        }
        Ok(Some(front))
    };
    let devices = async {
        let code = compile_devices(pipeline, preprocess, cicc).await;
        devices_ended.set(true);
        context.request.board.notify();
        let fatbinary = apart
            .as_ref()
            .map(|[_, full]| full)
            .or(phases.fatbinary.as_ref().filter(|_| phases.host.is_none()));
        if let Some(phase) = fatbinary.filter(|_| code.is_ok()) {
            pipeline.run(phase, pipeline.command(phase)).await?;
        }
        code
    };
    // If one architecture fails, the others go on to tell which of them do. If the host fails, all would.
    let (front, code) = both(host, devices).await?;
    let code = code?;
    if let Some((mut front, fatbinary)) = front.zip(phases.fatbinary.as_ref()) {
        let stubs = front.real_stubs(pipeline).ok_or(PhaseFailed)?;
        let is_whole = match &apart {
            Some([_, full]) => front.embed(pipeline, full).await,
            None => false,
        };
        if !is_whole {
            front.compile(pipeline, &stubs, fatbinary).await?;
        }
    }
    device_cut_off::remember(pipeline).await;
    Ok(code.iter().fold(RootSet::default(), |roots, ptx| roots | ptx.roots))
}

/// What ran and what did not, for `--explain`.
fn describe(log: &PhaseLog) -> String {
    let ran_for = |tool: Tool| {
        let entries: Vec<&PhaseResult> =
            log.entries.iter().filter(|entry| entry.tool == tool && !entry.cached).collect();
        Some(match entries.first()?.arch {
            Some(_) => format!(
                "{} for {}",
                tool.name(),
                list(entries.iter().filter_map(|entry| entry.arch))
            ),
            None => tool.name().to_owned(),
        })
    };
    let ran: Vec<String> = [Tool::FrontEnd, Tool::Cicc, Tool::Ptxas, Tool::HostCompile]
        .into_iter()
        .filter_map(ran_for)
        .collect();
    let ran = match ran.is_empty() {
        true => "no compiler had new input".to_owned(),
        false => format!("new input for {}", ran.join("; ")),
    };
    let hits =
        log.entries.iter().filter(|entry| entry.cached && entry.tool != Tool::Preprocess).count();
    format!("split into phases: {ran}; {hits} came from the cache")
}

/// Which architectures failed, if others did not.
fn partial_failure(phases: &Phases, log: &PhaseLog) -> Option<String> {
    let failures = log.entries.iter().filter(|entry| entry.code != 0);
    let failed: Vec<Arch> = failures.map(|entry| entry.arch).collect::<Option<_>>()?;
    let has_failed = |device: &&Device| {
        let mut archs = device.ptxas.iter().filter_map(|phase| phase.arch).chain([device.arch]);
        archs.any(|arch| failed.contains(&arch))
    };
    let (bad, good): (Vec<&Device>, Vec<&Device>) = phases.devices.iter().partition(has_failed);
    let [bad, good] =
        [bad, good].map(|devices| Vec::from_iter(devices.iter().map(|device| device.arch)));
    let lowest = *good.first()?;
    let open_ended =
        bad.iter().all(|arch| *arch < lowest) && good.iter().all(|arch| *arch == arch.generic());
    let (bad, good) = (list(bad), list(good));
    let supports = match open_ended {
        true => format!("\">={lowest}\""),
        false => format!("[\"{}\"]", good.replace(", ", "\", \"")),
    };
    Some(format!(
        "it failed for {bad} and not for {good}; if the file is meant for the latter only, say `supports = {supports}` in a `files` entry that matches it"
    ))
}
