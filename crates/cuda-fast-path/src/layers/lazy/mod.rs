//! An object without kernels, each of which is compiled when a program first uses it.
//!
//! ```text
//! build:      preprocess ─ outline ─ prune ─ cudafe++, cicc, host compile ─ package ─ link the library
//! first use:  package ─ prune ─ select ─ cicc ─ ptxas ─ fatbinary ─ register
//! ```
//!
//! This is no shortcut, since the machine code may differ, and so it is only done on request. Why a program
//! still computes what its source says:
//!
//! - Its host code is that of the whole text (`cxx_prune::outline`).
//! - A kernel is compiled from the object's own `package`, by the same release of cicc. No source is read.
//! - A kernel gets a module of its own only if it cannot tell (`nvcc_phases::why_kernel_cannot_stand_alone`).
//!   All others, and all variables, come from one module of the whole file.
//! - Nothing is registered before it has code, so a use that `library.c` does not see is a CUDA error.
//! - If anything is in doubt while the object is built, it is compiled in the ordinary way.

pub(crate) mod first_use;
mod history;
mod kernel;
pub(crate) mod library;
pub(crate) mod outline;
pub(crate) mod package;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::sync::Arc;

use cubuild_engine::{Placement, Workplace, all, both, until};
use cuda_arch::nvcc::Artifact;
use cuda_model::Failure;
use nvcc_phases::{Invocation, PACKAGE_SECTION, PLACEHOLDER, Phases, Ptx, Tool};

use self::history::History;
use self::kernel::Outcome;
use self::package::{Origin, Package, Wanted};
use crate::context::CompileContext;
use crate::layers::shared_preprocessing::preprocess_devices;
use crate::layers::warm_front_ends::choice::Promise;
use crate::layers::{host_half, pruning, shared_cicc};
use crate::pipeline::{PhaseFailed, Pipeline};
use crate::promises::Promises;

/// The phases of a lazy object. If one was asked for and cannot be had, `--explain` is told why.
pub(crate) fn phases(
    context: &CompileContext<'_>,
    invocation: &Invocation,
    phases: &Phases,
    placement: Placement,
) -> Option<Phases> {
    context.options.lazy.as_ref()?;
    let unknown = [Tool::Cicc, Tool::HostCompile].map(|tool| phases.unknown_flag(tool));
    let why = if invocation.artifact() != Artifact::Object {
        "its output is device code alone".to_owned()
    } else if invocation.is_separable() || !phases.writes_ptx() {
        "it is separable code".to_owned()
    } else if let Some(flag) = unknown.into_iter().flatten().next() {
        format!("`{flag}` is not known to be safe for that")
    } else if placement != Placement::Aside {
        "it names files after its output".to_owned()
    } else if !library::suits(&context.request.graph.platform) {
        "it is for another machine".to_owned()
    } else if context.options.verify {
        "it is to be verified".to_owned()
    } else if pruning::may_be_a_check(context) {
        outline::MAY_BE_A_CHECK.to_owned()
    } else {
        return Some(phases.for_outline());
    };
    decline(context, &why);
    None
}

/// Writes a lazy object, and compiles the kernels that have run before. The answer is what those have printed.
///
/// There is none if the file must be compiled in the ordinary way. `ordinary` are the phases for that.
pub(crate) async fn compile(
    pipeline: &Pipeline<'_>,
    ordinary: &Phases,
    mut promises: Promises,
) -> Option<Result<String, Failure>> {
    let (context, host) = (pipeline.context, pipeline.phases.host.as_ref()?);
    let [empty, _] = pipeline.phases.fatbinary_apart()?;
    let (preprocess, cicc) = (promises.preprocess.clone(), std::mem::take(&mut promises.cicc));
    let has_ended = Cell::new(false);
    let host_half = async {
        let compiled = match host_half::front(pipeline, host, promises).await {
            Ok(mut front) => front.compile_apart(pipeline, &empty, || has_ended.get()).await,
            Err(failed) => Err(failed),
        };
        // After a failure the ordinary compile uses the same files, so no tool may still be writing them.
        until(|| has_ended.get().then_some(())).await;
        compiled
    };
    let device_half = async {
        let package = stubs_and_package(pipeline, ordinary, preprocess, cicc).await;
        has_ended.set(true);
        context.request.board.notify();
        let package = Arc::new(package?);
        Ok::<_, PhaseFailed>((compile_ahead(context, &package).await, package))
    };
    let Ok(((), Ok((printed, package)))) = both(host_half, device_half).await else {
        let why = pipeline.log.borrow_mut().why_not_lazy.take();
        decline(context, why.as_deref().unwrap_or("it fails without the bodies of its kernels"));
        return None;
    };
    let count = package.kernels.len();
    let embed = move |object, _: &Workplace<'_>| {
        Ok(nvcc_phases::replace_section(object, PACKAGE_SECTION, &PLACEHOLDER, &package.bytes()))
    };
    let summary = context.rewrite_object("embed the package", &pipeline.output.path, embed).await;
    let summary = summary.map_err(|why| decline(context, &why.to_string())).ok()?;
    pipeline.log.borrow_mut().last.iter_mut().for_each(|last| last.summaries = vec![summary]);
    context.explain(format!("it is lazy: each of its {count} kernels compiles at its first use"));
    Some(printed)
}

/// Tells `--explain` why an object is an ordinary one.
pub(crate) fn decline(context: &CompileContext<'_>, why: &str) {
    context.explain(format!("it is not lazy, and compiles whole: {why}"));
}

/// Has cicc write the stubs of the outline, and packs what a kernel's compile will need.
async fn stubs_and_package(
    pipeline: &Pipeline<'_>,
    ordinary: &Phases,
    preprocess: Promise,
    cicc: Promise,
) -> Result<Package, PhaseFailed> {
    let (context, devices) = (pipeline.context, &pipeline.phases.devices);
    let texts = preprocess_devices(pipeline, preprocess).await;
    let texts: Vec<_> = texts.into_iter().collect::<Result<_, _>>()?;
    let files = texts.iter().map(|text| text.file.clone());
    let files: Vec<String> = files.collect::<Option<_>>().ok_or(PhaseFailed)?;
    let at = devices.iter().position(|device| pipeline.writes_stubs(device)).ok_or(PhaseFailed)?;
    let (device, own_file) = (&devices[at], devices[at].preprocess.outputs[0].clone());
    let pack = move |place: &Workplace<'_>| {
        let texts: Vec<_> = files.iter().map(|file| place.read(file)).collect::<Result<_, _>>()?;
        place.write(&own_file, &texts[at])?;
        Ok(package::Texts::pack(&texts))
    };
    let packed = context.compute("pack the device text", pack).await;

    let outlined = outline::of_phase(pipeline, &device.preprocess).await?;
    let text = texts[at].prepared(pipeline, &device.preprocess, outlined).await;
    let result = shared_cicc::translate(pipeline, device, &text, cicc).await?;
    let (ptx, stubs_file) = (device.ptx().to_owned(), device.cicc.outputs[1].clone());
    let list = move |place: &Workplace<'_>| {
        let (ptx, stubs) = (place.read(&ptx)?, place.read(&stubs_file)?);
        place.write(&stubs_file, &nvcc_phases::unoptimized(&stubs))?;
        let ptx = String::from_utf8_lossy(&ptx);
        let kernels = Ptx::parse(&ptx).ok_or("its PTX is not understood").map(|ptx| {
            let ids =
                ptx.kernels().map(|(name, body)| (name.to_owned(), cxx_prune::kernel_id(body)));
            (ptx.compiler.to_owned(), ids.collect())
        });
        let kernels = nvcc_phases::why_stubs_cannot_wait(&stubs).map_or(kernels, Err);
        Ok((kernels, nvcc_phases::registers_variables(&stubs)))
    };
    let (kernels, has_variables) = context.compute("list the kernels", list).await;
    let (compiler, kernels) = kernels.map_err(|why| outline::give_up(pipeline, why))?;
    if has_variables {
        context
            .explain("its variables must exist once, so a use of one may compile the whole file");
    }
    if !ordinary.has_constexpr_if() {
        context.explain("before C++17, all instances of a kernel template compile together");
    }
    pipeline.stubs.set(Some(result.summary(1)));
    let phases = ordinary.device_half().ok_or(PhaseFailed)?;
    Ok(Package::new(Origin::of(context), phases, compiler, kernels, packed))
}

/// Compiles what has run of this file before, so that its errors show now, and the program need not wait.
async fn compile_ahead(
    context: &CompileContext<'_>,
    package: &Arc<Package>,
) -> Result<String, Failure> {
    let of_worker = package.clone();
    let read = move |_: &Workplace<'_>| Ok(History::of(&of_worker).map(|history| history.read()));
    let uses = context.compute("see what has run", read).await.unwrap_or_default();
    if !uses.is_empty() {
        let count = uses.iter().filter(|(wanted, _)| *wanted != Wanted::File).count();
        context.explain(format!("what has run before compiles now, with {count} of its kernels"));
    }
    let compile = async |(wanted, gpus): &(Wanted, Vec<_>)| {
        kernel::compile(context, package, wanted, gpus, async {}).await
    };
    let mut printed = Vec::new();
    for outcome in all(uses.iter().map(compile)).await {
        match outcome? {
            Outcome::Module { messages, .. } => printed.push(messages),
            Outcome::NeedsFile(why) => {
                context.explain(format!("a kernel needs the whole file: {why}"))
            }
            Outcome::NoImage => {}
        }
    }
    Ok(nvcc_phases::merge_diagnostics(printed.iter().map(String::as_str)))
}
