//! Where a step writes its outputs: aside, to be checked and then renamed, or in their places.
//!
//! Aside is the rule. In place is for a tool that derives something from its output's path, and for
//! a user's command, which may put `${out-dir}` into what it writes. Its outputs are removed before
//! it starts, and count for nothing until it has succeeded.

use cuda_arch::nvcc::Artifact;
use cuda_model::ActionKind;

use super::context::Context;
use crate::step::{ASIDE_DIR, Format, Output, Step};
use crate::task::Move;

/// The flags of GCC and clang that are known to name files after the output. This list only saves
/// time: a tool that is found to do so with another flag is run again in place.
const NAME_FILES_AFTER_OUTPUT: [&str; 14] = [
    "--coverage",
    "-coverage",
    "-ftest-coverage",
    "-fprofile",
    "-fauto-profile",
    "-fbranch-probabilities",
    "-gsplit-dwarf",
    "-save-temps",
    "--save-temps",
    "-fstack-usage",
    "-fdump",
    "-fcallgraph-info",
    "-fsave-optimization-record",
    "-ftime-trace",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    Aside,
    InPlace,
}

/// The first of `flags` with which a compiler names files after its output.
pub(super) fn flag_that_needs_place(flags: &[String]) -> Option<&String> {
    flags.iter().find(|flag| NAME_FILES_AFTER_OUTPUT.iter().any(|start| flag.starts_with(start)))
}

/// The private path of an output. It keeps the file's name, which some tools put into the file.
pub(super) fn aside_path(context: &Context<'_>, output: &str) -> String {
    context.private(&format!("{ASIDE_DIR}/{}", output.rsplit('/').next().unwrap_or(output)))
}

/// How to tell that the compiler's output is whole.
pub(super) fn format_of_compile(context: &Context<'_>, artifact: Option<Artifact>) -> Format {
    let extension = context.action.outputs[0].file_name().rsplit('.').next();
    match (artifact, extension) {
        _ if context.request.graph.platform.is_windows() => Format::Linked,
        (None, _) if context.request.launching.is_some() => Format::Linked,
        (Some(Artifact::Ptx), _) | (None, Some("ptx")) => Format::Ptx,
        (Some(Artifact::Fatbin), _) | (None, Some("fatbin")) => Format::Fatbin,
        (_, Some("optixir")) => Format::OptixIr,
        _ => Format::Object,
    }
}

/// The action's own command as a step, and the moves that put its outputs into their places.
pub(super) fn planned_step<'a>(
    context: &Context<'a>,
    format: Format,
    placement: Placement,
) -> (Step<'a>, Vec<Move>) {
    let mut step = Step::planned(context.action, context.layout);
    step.outputs.iter_mut().take(1).for_each(|output| output.format = format);
    if placement == Placement::InPlace {
        return (step, Vec::new());
    }
    let rewrites_arguments = context.action.kind != ActionKind::Generate;
    if rewrites_arguments {
        make_texts_private(context, &mut step);
    }
    let to = match (&step.stdout, &step.outputs[..]) {
        (Some(stdout), _) => stdout.clone(),
        (None, [Output { path, .. }]) if rewrites_arguments => path.clone(),
        _ => return (step, Vec::new()),
    };
    let from = aside_path(context, &to);
    if step.stdout.is_some() {
        step.stdout = Some(from.clone());
    } else if !replace_word(&mut step, &to, &from) {
        return (step, Vec::new());
    }
    step.outputs
        .iter_mut()
        .filter(|output| output.path == to)
        .for_each(|output| output.path.clone_from(&from));
    (step, vec![Move { from, to }])
}

/// Gives the step its own copy of each response file, whose text is in its key and may be changed.
fn make_texts_private(context: &Context<'_>, step: &mut Step<'_>) {
    for (number, (path, _)) in step.texts.iter_mut().enumerate() {
        let names_it = |arg: &String| {
            arg.strip_suffix(path.as_str()).is_some_and(|option| option.ends_with(['@', '=']))
        };
        if let Some(index) = step.args.iter().position(names_it) {
            let private = context.private(&format!("options-{number}.rsp"));
            let arg = &mut step.args.to_mut()[index];
            arg.replace_range(arg.len() - path.len().., &private);
            *path = private;
        }
    }
}

/// Replaces the argument `old`, if exactly one argument or line of a response file is that.
fn replace_word(step: &mut Step<'_>, old: &str, new: &str) -> bool {
    let line = |word: &str| match word.contains([' ', '\t', '\'']) {
        true => format!("\n\"{word}\"\n"),
        false => format!("\n{word}\n"),
    };
    // The directory of a copy that is not private is not where the new path is.
    let work = new.split(ASIDE_DIR).next().unwrap_or(new);
    let texts = step.texts.iter_mut().filter(|(path, _)| path.starts_with(work));
    let mut texts: Vec<_> =
        texts.map(|(_, text)| text).filter(|text| text.contains(&line(old))).collect();
    let in_arguments: Vec<usize> =
        (0..step.args.len()).filter(|index| step.args[*index] == old).collect();
    match (&in_arguments[..], &mut texts[..]) {
        ([index], []) => step.args.to_mut()[*index] = new.to_owned(),
        ([], [text]) => **text = text.replacen(&line(old), &line(new), 1).into(),
        _ => return false,
    }
    true
}
