//! The actions of a project's own commands.

use std::collections::BTreeSet;

use super::files::named_by;
use super::{Planner, strings, unique};
use crate::{Action, ActionKind, Command, FilePath};

impl Planner<'_> {
    pub(super) fn command(&mut self, index: usize) {
        let command = self.command_of(index);
        self.run_program(index, command);
        let texts = command.texts.iter().map(|(name, text)| (command.output(name), text.clone()));
        self.graph.files.extend(texts);
        for (name, original) in &command.copies {
            self.copy(&FilePath::new(original), &command.output(name));
        }
        let outputs = command.all_outputs();
        self.planned[index].exports.include_dirs.push(command.dir());
        // Texts are written before any action runs, and a folder may have thousands.
        let copies = command.copies.iter().map(|(name, _)| name);
        self.planned[index].generated =
            command.written().chain(copies).map(|name| command.output(name)).collect();
        self.pass_on(index);
        self.finish(index, outputs);
    }

    fn run_program(&mut self, index: usize, command: &Command) {
        let outputs: Vec<FilePath> = command.written().map(|name| command.output(name)).collect();
        let Some(first) = outputs.first() else { return };
        let description = format!("generate {}", command.name);
        let mut action =
            Action::new(ActionKind::Generate, description, self.arguments(command), first.clone());
        // A program of the project may load any of the files that are built with it.
        let targets =
            self.nodes[index].makers.iter().filter(|maker| self.nodes[**maker].target.is_some());
        let of_targets = targets.flat_map(|maker| self.planned[*maker].outputs.clone());
        let declared = command.inputs.iter().flat_map(|path| self.files_at(path));
        action.inputs = unique(declared.chain(of_targets));
        // A script or a tool on the command line is an input, declared or not.
        let own_dir = format!("{}/", command.dir());
        let own = |path: &FilePath| {
            matches!(path, FilePath::Build(_)) && format!("{path}/").starts_with(&own_dir)
        };
        action.optional_inputs =
            unique(named_by(command, self.layout).iter().flat_map(|path| self.files_at(path)));
        let declared: BTreeSet<&FilePath> = action.inputs.iter().collect();
        action.optional_inputs.retain(|path| !own(path) && !declared.contains(path));
        action.order_only = self.made_first(index);
        action.stdout = command.stdout.as_ref().map(|name| command.output(name));
        action.always = command.always;
        action.variables.clone_from(&command.variables);
        action.complete_inputs = command.complete_inputs;
        let is_sole_writer = command.texts.is_empty() && command.copies.is_empty();
        action.fresh_dir = (is_sole_writer && !command.incremental).then(|| command.dir());
        action.outputs = outputs;
        self.graph.actions.push(action);
    }

    /// Every action starts in the root, so a shell takes the program elsewhere. It reads no argument.
    fn arguments(&self, command: &Command) -> Vec<String> {
        let Some(dir) = &command.working_dir else { return command.args.clone() };
        let dir = self.layout.absolute(dir);
        let start = match self.toolchain.platform.is_windows() {
            true => {
                strings(["cmd", "/c", "start", "/b", "/wait", "/d", &dir.replace('/', "\\"), ""])
                    .to_vec()
            }
            false => strings(["sh", "-c", r#"cd "$0" && exec "$@""#, &dir]).to_vec(),
        };
        [start, command.args.clone()].concat()
    }
}
