//! An action's own command, and where it writes: aside, to be checked and renamed, or in place.
//!
//! Aside is the rule. In place is for a tool that derives something from its output's path, and for
//! a user's command, which may put `${out-dir}` into what it writes. Its outputs are removed before
//! it starts, and count for nothing until it has succeeded.

use std::sync::Arc;

use cuda_model::{ActionKind, Failure};

use super::context::Context;
use super::undeclared::explain_undeclared;
use crate::command::Command;
use crate::output::{ASIDE_DIR, Move, Output, OutputFormat};
use crate::run_result::RunResult;

/// Where a command writes its outputs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Placement {
    /// In the private directory, if its arguments can be made to say so.
    Aside,
    /// In their places.
    InPlace,
}

/// The private path of an output. It keeps the file's name, which some tools put into the file.
pub fn aside_path(context: &Context<'_>, output: &str) -> String {
    context.private(&format!("{ASIDE_DIR}/{}", output.rsplit('/').next().unwrap_or(output)))
}

/// Runs the action's own command, whose main output has this format. The moves are for publishing.
pub async fn run_planned(
    context: &Context<'_>,
    format: Option<Arc<dyn OutputFormat>>,
    mut placement: Placement,
) -> Result<(RunResult, Vec<Move>), Failure> {
    loop {
        let (mut command, moves) = planned_command(context, placement);
        command.outputs.iter_mut().take(1).for_each(|output| output.format.clone_from(&format));
        let result = context.run(command).await;
        if !result.succeeded() {
            return Err(context.failure(result.code, result.printed));
        }
        if result.depends_on_output_path && placement == Placement::Aside {
            context.explain("it names files after its output, so it runs again in place");
            placement = Placement::InPlace;
            continue;
        }
        if context.action.kind == ActionKind::Generate {
            explain_undeclared(context, &result.footprint);
        }
        return Ok((result, moves));
    }
}

/// The action's own command, and the moves that put its outputs into their places.
pub fn planned_command(context: &Context<'_>, placement: Placement) -> (Command, Vec<Move>) {
    let mut command = Command::planned(context.action, context.layout);
    let moved =
        if placement == Placement::Aside { move_aside(context, &mut command) } else { None };
    (command, moved.into_iter().collect())
}

/// Has the command write its only output, or its standard output, in the private directory.
fn move_aside(context: &Context<'_>, command: &mut Command) -> Option<Move> {
    let rewrites_arguments = context.action.kind != ActionKind::Generate;
    if rewrites_arguments {
        make_texts_private(context, command);
    }
    let to = match (&command.stdout, &command.outputs[..]) {
        (Some(stdout), _) => stdout.clone(),
        (None, [Output { path, .. }]) if rewrites_arguments => path.clone(),
        _ => return None,
    };
    let from = aside_path(context, &to);
    if command.stdout.is_some() {
        command.stdout = Some(from.clone());
    } else if !replace_word(command, &to, &from) {
        return None;
    }
    for output in command.outputs.iter_mut().filter(|output| output.path == to) {
        output.path.clone_from(&from);
    }
    Some(Move { from, to })
}

/// Gives the command its own copy of each response file, whose text is in its key and may be changed.
fn make_texts_private(context: &Context<'_>, command: &mut Command) {
    for (number, (path, _)) in command.texts.iter_mut().enumerate() {
        let names_it = |arg: &String| {
            arg.strip_suffix(path.as_str()).is_some_and(|option| option.ends_with(['@', '=']))
        };
        if let Some(index) = command.args.iter().position(names_it) {
            let private = context.private(&format!("options-{number}.rsp"));
            let arg = &mut command.args[index];
            arg.replace_range(arg.len() - path.len().., &private);
            *path = private;
        }
    }
}

/// Replaces the argument `old`, if exactly one argument or line of a response file is that.
fn replace_word(command: &mut Command, old: &str, new: &str) -> bool {
    let line = |word: &str| match word.contains([' ', '\t', '\'']) {
        true => format!("\n\"{word}\"\n"),
        false => format!("\n{word}\n"),
    };
    // The directory of a copy that is not private is not where the new path is.
    let work = new.split(ASIDE_DIR).next().unwrap_or(new);
    let texts = command.texts.iter_mut().filter(|(path, _)| path.starts_with(work));
    let mut texts: Vec<_> =
        texts.map(|(_, text)| text).filter(|text| text.contains(&line(old))).collect();
    let in_arguments: Vec<usize> =
        (0..command.args.len()).filter(|index| command.args[*index] == old).collect();
    match (&in_arguments[..], &mut texts[..]) {
        ([index], []) => command.args[*index] = new.to_owned(),
        ([], [text]) => **text = text.replacen(&line(old), &line(new), 1),
        _ => return false,
    }
    true
}
