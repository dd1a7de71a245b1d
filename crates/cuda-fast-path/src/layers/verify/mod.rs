//! The same work again by plain nvcc, to compare the device code that the shortcuts gave.
//!
//! A compile is compared by its PTX, its machine code and its stubs. Its host code would differ from
//! plain nvcc's by the module id, so that is made again by nvcc's own phases, with no shortcut
//! but huge pages and pruning. A pruned text is compared with the whole one without optimisation, since
//! the compiler may inline otherwise in each.
//!
//! In a build, the plain object is kept until the end. A device link is then done with those objects too,
//! and compared by its machine code, which under LTO no compile has seen.

#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::path::Path;

use cubuild_engine::{Command, Context, Output, RunResult, Summary, Workplace, all};
use cuda_model::{Action, ActionKind, BuildError, Failure, FilePath};
use nvcc_phases::{Comparison, Host, Invocation};

use crate::context::CompileContext;
use crate::format::Format;
use crate::layers::pruning::source::Steps;
use crate::layers::{host_half, pruning};
use crate::pipeline::Pipeline;
use crate::role::Role;

const ADVICE: &str = "build with `--no-split`, or find the shortcut with `--without` and `share-ptx = false`, and please report it";

/// The last of these keeps GCC from noting which functions cannot throw, in the order in which it meets them.
const UNOPTIMIZED: [&str; 7] = [
    "-O0",
    "-g0",
    "-w",
    "-fno-lto",
    "-ffunction-sections",
    "-fdata-sections",
    "-fnon-call-exceptions",
];

pub(crate) async fn compare_with_plain_nvcc(
    pipeline: &Pipeline<'_>,
    invocation: &Invocation,
    is_pruned: bool,
) -> Result<(), Failure> {
    let (context, phases) = (pipeline.context, pipeline.phases);
    let dir = make_dir(context, "plain").await;
    let planned = &context.action.outputs[0];
    let kept = plain_path(context, planned).filter(|_| phases.host.is_some());
    let output = kept.unwrap_or_else(|| format!("{dir}/{}", planned.file_name()));
    let args = invocation.with_output(&output).args(&["--keep", "--keep-dir", &dir]);
    run(context, args, Output { path: output, summarized: false, ..pipeline.output.clone() })
        .await?;
    let own_phases = phases.clone();
    let compare = move |place: &Workplace<'_>| {
        let dir = place.path(&dir);
        let comparison =
            nvcc_phases::compare(&own_phases, Path::new(place.cwd()), Path::new(&dir), is_pruned);
        comparison.map_err(BuildError::io("compare the files in", &dir))
    };
    let mut comparison = context.compute("compare", compare).await;
    if let Some((host, fatbinary)) = phases.host.as_ref().zip(phases.fatbinary.as_ref()) {
        run_command(context, pipeline.command(fatbinary)).await?;
        comparison.extend(compare_host_halves(pipeline, host, is_pruned).await?);
    }
    judge(context, &comparison)
}

/// Makes the host half again by nvcc's own phases. A pruned one is compared with the whole one too.
async fn compare_host_halves(
    pipeline: &Pipeline<'_>,
    host: &Host,
    is_pruned: bool,
) -> Result<Comparison, Failure> {
    let (context, own) = (pipeline.context, &pipeline.output.path);
    let host_compile = async |text: Summary| {
        let result = run_command(context, pipeline.command(&host.front_end)).await?;
        let result = pruning::host_bodies::put_back(pipeline, host, text, result).await;
        let code = result.map_err(|_| failure(context, "a body is lost\n".to_owned()))?.summary(0);
        let mut command = pipeline.command(&host.compile);
        command.copies.push((host.stub.clone(), host.included_stub.clone()));
        Ok::<_, Failure>((command, host_half::naming_flag(pipeline, text, code)))
    };
    let mut text = run_command(context, pipeline.command(&host.preprocess)).await?.summary(0);
    let (mut comparison, (mut command, mut naming)) =
        (Comparison::default(), host_compile(text).await?);
    if is_pruned && let Some(pruned) = pruning::of_phase(pipeline, &host.preprocess).await {
        let whole = compile_unoptimized(context, command, "whole").await?;
        text = pruned;
        (command, naming) = host_compile(text).await?;
        let pruned = compile_unoptimized(context, command.clone(), "pruned").await?;
        comparison = compare_programs(context, pruned, whole).await;
    }
    command.args.extend(naming);
    let plain = compile_aside(context, command, "host").await?;
    comparison.extend(compare_objects(context, own, &plain).await);
    Ok(comparison)
}

/// Compares the pruned text of a C++ source with its whole one.
pub(crate) async fn compare_with_whole_source(
    context: &CompileContext<'_>,
    steps: Steps,
) -> Result<(), Failure> {
    let pruned = compile_unoptimized(context, steps.compile.clone(), "pruned").await?;
    run_command(context, steps.preprocess).await?;
    let whole = compile_unoptimized(context, steps.compile, "whole").await?;
    judge(context, &compare_programs(context, pruned, whole).await)
}

/// Runs a host compile so that nothing is inlined, and each function and variable has a section.
async fn compile_unoptimized(
    context: &Context<'_>,
    mut command: Command,
    name: &str,
) -> Result<String, Failure> {
    command.args.extend(UNOPTIMIZED.map(str::to_owned));
    compile_aside(context, command, name).await
}

/// Runs a host compile with another output, and returns the path of that.
async fn compile_aside(
    context: &Context<'_>,
    mut command: Command,
    name: &str,
) -> Result<String, Failure> {
    let path = context.private(&format!("plain-{name}.o"));
    let own = std::mem::replace(&mut command.outputs[0].path, path.clone());
    command.replace_argument(&own, &path);
    run_command(context, command).await.map(|_| path)
}

async fn compare_programs(context: &Context<'_>, pruned: String, whole: String) -> Comparison {
    let compare = move |place: &Workplace<'_>| {
        Ok(nvcc_phases::compare_programs(&place.read(&pruned)?, &place.read(&whole)?))
    };
    context.compute("compare programs", compare).await
}

/// Does the action's device link again, with plain nvcc's objects in place of the engine's.
pub(crate) async fn compare_device_link(context: &Context<'_>) -> Result<(), Failure> {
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
    let compare = move |place: &Workplace<'_>| {
        let [own, plain] = [0, 1].map(|index| place.path(&dirs[index]));
        let comparison = nvcc_phases::compare_links(Path::new(&own), Path::new(&plain));
        comparison.map_err(BuildError::io("compare the files in", &plain))
    };
    judge(context, &context.compute("compare links", compare).await)
}

/// Compares the host code in two objects.
async fn compare_objects(context: &Context<'_>, own: &str, plain: &str) -> Comparison {
    let (own, plain) = (own.to_owned(), plain.to_owned());
    let compare = move |place: &Workplace<'_>| {
        Ok(nvcc_phases::compare_objects(&place.read(&own)?, &place.read(&plain)?))
    };
    context.compute("compare objects", compare).await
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
    run(context, args, Format::Linked.output(&new)).await.map(|()| dir)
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
    run(context, args.collect(), Format::Linked.output(&path)).await.map(|()| Some(path))
}

/// Plain nvcc's object for this one. There is none where nvcc ran whole anyway.
async fn plain_object(context: &Context<'_>, object: &FilePath) -> Option<String> {
    let path = plain_path(context, object)?;
    let (_, footprint) = context.read(&path).await;
    let exists = footprint.files_read().next().is_some();
    exists.then_some(path)
}

/// Where the plain object is kept for a device link. Only an output in a build directory can have one.
fn plain_path(context: &Context<'_>, output: &FilePath) -> Option<String> {
    let dir =
        context.request.shared_dir.as_ref().filter(|_| matches!(output, FilePath::Build(_)))?;
    Some(format!("{dir}/plain/{output}"))
}

async fn make_dir(context: &Context<'_>, name: &str) -> String {
    let dir = context.private(name);
    context.write(&format!("{dir}/.made"), "").await;
    dir
}

async fn run(context: &Context<'_>, args: Vec<String>, output: Output) -> Result<(), Failure> {
    let command = Command::new(Role::Nvcc.kind(), args, context.action);
    run_command(context, Command { outputs: vec![output], ..command }).await.map(drop)
}

async fn run_command(context: &Context<'_>, command: Command) -> Result<RunResult, Failure> {
    let result = context.run(command).await;
    if result.succeeded() {
        return Ok(result);
    }
    Err(failure(
        context,
        format!("plain nvcc fails where the fast path does not:\n{}", result.printed),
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
