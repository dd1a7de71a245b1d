//! The actions of a project's own commands. They are in this pass because one may run a linked program.

use std::collections::BTreeSet;

use super::pass::LinkPass;
use crate::action::{Action, ActionKind};
use crate::command::Command;
use crate::lists::{strings, unique};
use crate::path::FilePath;
use crate::plan::context::Context;
use crate::plan::draft::Draft;
use crate::plan::named_files::named_by;

pub(super) fn plan_command(pass: LinkPass<'_>, command: &Command, draft: &mut Draft) {
    draft.graph.actions.extend(run_of_program(pass, command));
    let texts = command.texts.iter().map(|(name, text)| (command.output(name), text.clone()));
    draft.graph.files.extend(texts);
    for (name, original) in &command.copies {
        draft.copy(&FilePath::new(original), &command.output(name));
    }
}

fn run_of_program(pass: LinkPass<'_>, command: &Command) -> Option<Action> {
    let outputs: Vec<FilePath> = command.written().map(|name| command.output(name)).collect();
    let (first, description) = (outputs.first()?.clone(), format!("generate {}", command.name));
    // A program of the project may load any of the files that are built with it.
    let targets = pass.node.makers.iter().filter(|maker| pass.resolved[**maker].target().is_some());
    let of_targets = targets.flat_map(|maker| pass.earlier[*maker].outputs.clone());
    let inputs =
        unique(command.inputs.iter().flat_map(|path| pass.files_at(path)).chain(of_targets));
    // A script or a tool on the command line is an input, declared or not.
    let named = named_by(command, pass.cx.layout);
    let mut optional_inputs = unique(named.iter().flat_map(|path| pass.files_at(path)));
    let (declared, dir) = (BTreeSet::from_iter(&inputs), format!("{}/", command.dir()));
    let is_in_dir = |path: &FilePath| path.is_built() && format!("{path}/").starts_with(&dir);
    optional_inputs.retain(|path| !is_in_dir(path) && !declared.contains(path));
    let is_sole_writer = command.texts.is_empty() && command.copies.is_empty();
    Some(Action {
        inputs,
        optional_inputs,
        order_only: pass.made_first(),
        outputs,
        stdout: command.stdout.as_ref().map(|name| command.output(name)),
        always: command.always,
        variables: command.variables.clone(),
        complete_inputs: command.complete_inputs,
        fresh_dir: (is_sole_writer && !command.incremental).then(|| command.dir()),
        ..Action::new(ActionKind::Generate, description, arguments(pass.cx, command), first)
    })
}

/// Every action starts in the root, so a shell takes the program to its directory. That shell reads no argument.
fn arguments(cx: &Context<'_>, command: &Command) -> Vec<String> {
    let start = match command.working_dir.as_ref().map(|dir| cx.layout.absolute(dir)) {
        Some(dir) if cx.is_windows() => {
            strings(["cmd", "/c", "start", "/b", "/wait", "/d", &dir.replace('/', "\\"), ""])
        }
        Some(dir) => strings(["sh", "-c", r#"cd "$0" && exec "$@""#, &dir]),
        None => Vec::new(),
    };
    [start, command.args.clone()].concat()
}
