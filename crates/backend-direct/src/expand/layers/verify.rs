//! The same work again by plain nvcc, to compare the device code that the shortcuts gave.
//!
//! A compile is compared by its PTX, its machine code and its stubs. Its host code would differ from
//! plain nvcc's by the module id, so that is made again by nvcc's own phases, with no shortcut
//! but huge pages.
//!
//! In a build, the plain object is kept until the end. A device link is then done with those objects too,
//! and compared by its machine code, which under LTO no compile has seen.

use std::collections::HashMap;

use cubuild_os::STATE_DIR;
use cuda_model::{Action, ActionKind, Failure, FilePath};
use nvcc_phases::{Comparison, Invocation};

use crate::expand::context::Context;
use crate::expand::coroutine::all;
use crate::expand::phases::Pipeline;
use crate::step::{Format, Outcome, Output, Role, Step};

const ADVICE: &str = "build with `--no-split`, or find the shortcut with `--without` and `share-ptx = false`, and please report it";

/// The directory of the plain objects, relative to the build directory.
pub(crate) fn plain_objects_dir() -> String {
    format!("{STATE_DIR}/work/plain")
}

pub(in crate::expand) async fn compare_with_plain_nvcc(
    pipeline: &Pipeline<'_, '_>,
    invocation: &Invocation,
) -> Result<(), Failure> {
    let (context, phases, format) = (pipeline.context, pipeline.phases, pipeline.output.format);
    let dir = make_dir(context, "plain").await;
    let planned = &context.action.outputs[0];
    let output = match phases.host {
        Some(_) if context.request.launching.is_none() => plain_path(context, planned),
        _ => format!("{dir}/{}", planned.file_name()),
    };
    let args = invocation.with_output(&output).args(&["--keep", "--keep-dir", &dir]);
    run(context, args, Output::new(output, format)).await?;
    let mut comparison = context.compare(phases, dir).await;
    if let Some((host, fatbinary)) = phases.host.as_ref().zip(phases.fatbinary.as_ref()) {
        let (own, plain) = (&pipeline.output.path, context.private("plain/host.o"));
        let text = run_step(context, pipeline.step(&host.preprocess)).await?.summary(0);
        let code = run_step(context, pipeline.step(&host.front_end)).await?.summary(0);
        run_step(context, pipeline.step(fatbinary)).await?;
        let mut step = pipeline.step(&host.compile.with_file(own, &plain));
        step.copies.extend(host.stub_copy());
        step.args.to_mut().extend(super::host_half::naming_flag(pipeline, text, code));
        run_step(context, step).await?;
        comparison.extend(context.compare_objects(own, &plain).await);
    }
    judge(context, &comparison)
}

/// Runs a C++ compile again, whose object has been made with a precompiled header.
pub(in crate::expand) async fn compare_with_cold_compile<'a>(
    context: &Context<'a>,
    mut step: Step<'a>,
) -> Result<(), Failure> {
    let plain = context.private("plain/host.o");
    let own = std::mem::replace(&mut step.outputs[0].path, plain.clone());
    step.args.to_mut().iter_mut().filter(|arg| **arg == own).for_each(|arg| arg.clone_from(&plain));
    run_step(context, step).await?;
    judge(context, &context.compare_objects(&own, &plain).await)
}

/// Does the action's device link again, with plain nvcc's objects in place of the engine's.
pub(in crate::expand) async fn compare_device_link(context: &Context<'_>) -> Result<(), Failure> {
    let (graph, action) = (context.request.graph, context.action);
    let producers = graph.producers();
    let mut replacements = HashMap::new();
    for (number, input) in action.inputs.iter().enumerate() {
        let plain = match producers.get(input).map(|index| &graph.actions[*index]) {
            Some(archive) if archive.kind == ActionKind::Archive => {
                plain_archive(context, archive, number).await?
            }
            _ => plain_object(context, input).await,
        };
        replacements.extend(plain.map(|plain| (context.layout.argument(input), plain)));
    }
    if replacements.is_empty() {
        return Ok(());
    }
    let unchanged = HashMap::new();
    let links = [link(context, "own", &unchanged), link(context, "plain", &replacements)];
    let dirs = all(links).await.into_iter().collect::<Result<Vec<String>, Failure>>()?;
    judge(context, &context.compare_links(dirs[0].clone(), dirs[1].clone()).await)
}

/// Runs the device link with some of its inputs replaced, and returns the directory of its files.
async fn link(
    context: &Context<'_>,
    name: &str,
    replacements: &HashMap<String, String>,
) -> Result<String, Failure> {
    let dir = make_dir(context, name).await;
    let planned = &context.action.outputs[0];
    let (old, new) = (context.layout.argument(planned), format!("{dir}/{}", planned.file_name()));
    let args = context.action.args.iter().map(|arg| match replacements.get(arg) {
        Some(plain) => plain.as_str(),
        None if *arg == old => &new,
        None => arg,
    });
    let args = args.chain(["--keep", "--keep-dir", &dir]).map(str::to_owned).collect();
    run(context, args, Output::new(&new, Format::Linked)).await.map(|()| dir)
}

/// An archive like the one that `archive` makes, unless the engine has compiled none of its members.
async fn plain_archive(
    context: &Context<'_>,
    archive: &Action,
    number: usize,
) -> Result<Option<String>, Failure> {
    let plain = all(archive.inputs.iter().map(|member| plain_object(context, member))).await;
    if plain.iter().all(Option::is_none) {
        return Ok(None);
    }
    let path = context.private(&format!("plain-{number}.a"));
    let members = plain.into_iter().zip(&archive.inputs);
    let members = members.map(|(plain, own)| plain.unwrap_or_else(|| context.layout.argument(own)));
    let args = [archive.args[0].clone(), "qcs".to_owned(), path.clone()].into_iter().chain(members);
    run(context, args.collect(), Output::new(&path, Format::Linked)).await.map(|()| Some(path))
}

/// Plain nvcc's object for this one. There is none where nvcc ran whole anyway.
async fn plain_object(context: &Context<'_>, object: &FilePath) -> Option<String> {
    let path = matches!(object, FilePath::Build(_)).then(|| plain_path(context, object))?;
    let (_, footprint) = context.read(&path).await;
    let exists = footprint.files_read().next().is_some();
    exists.then_some(path)
}

fn plain_path(context: &Context<'_>, output: &FilePath) -> String {
    context.layout.argument(&FilePath::Build(format!("{}/{output}", plain_objects_dir())))
}

async fn make_dir(context: &Context<'_>, name: &str) -> String {
    let dir = context.private(name);
    context.write(&format!("{dir}/.made"), "").await;
    dir
}

async fn run(context: &Context<'_>, args: Vec<String>, output: Output) -> Result<(), Failure> {
    let step = Step { outputs: vec![output], ..Step::new(Role::Nvcc, args, context.action) };
    run_step(context, step).await.map(drop)
}

async fn run_step<'a>(context: &Context<'a>, step: Step<'a>) -> Result<Outcome, Failure> {
    let outcome = context.run(step).await;
    if outcome.succeeded() {
        return Ok(outcome);
    }
    Err(failure(
        context,
        format!("plain nvcc fails where the fast path does not:\n{}", outcome.printed),
    ))
}

fn judge(context: &Context<'_>, comparison: &Comparison) -> Result<(), Failure> {
    if comparison.differences.is_empty() {
        context.notice(&format!("verified, {} files equal plain nvcc's", comparison.compared));
        return Ok(());
    }
    let differences = comparison.differences.join(", ");
    Err(failure(context, format!("the fast path and plain nvcc differ in {differences}\n")))
}

fn failure(context: &Context<'_>, text: String) -> Failure {
    let mut failure = context.failure(1, text);
    failure.notes.push(ADVICE.to_owned());
    failure
}
