//! The table of a command.

use cuda_model::Command;

use super::evaluator::Evaluator;
use super::tree::Node;

/// Pairs of keys that make no sense together, each with the fix.
const EXCLUSIVE: [(&str, &[&str], &str); 4] = [
    ("text", &["template"], "make it a command of its own"),
    ("text", FOR_PROGRAMS, "make it a command of its own"),
    ("template", FOR_PROGRAMS, "make it a command of its own"),
    ("folder", &["outputs", "stdout", "always", "incremental"], "remove one of the two"),
];

const FOR_PROGRAMS: &[&str] =
    &["run", "inputs", "stdout", "always", "folder", "variables", "complete-inputs", "incremental"];

impl<'a> Evaluator<'a> {
    /// A command with only its outputs, which any other table may use.
    pub(super) fn command_outputs(&mut self, key: &'a Node, table: &Node) -> Command {
        let name = self.global(key.name());
        self.assembly.origins.owners.insert(name.clone(), key.place.clone());
        self.command = Some(key.name());
        let command = self.faults_of(&name, |this| this.read_outputs(&name, table));
        self.command = None;
        self.assembly.generated.extend(command.all_outputs());
        self.assembly.unfilled_folders.extend(command.folder.then(|| command.dir()));
        command
    }

    fn read_outputs(&mut self, name: &str, table: &Node) -> Command {
        let mut command = Command::new(name, Vec::<String>::new());
        command.folder = self.is_on(table, "folder");
        for (first, others, fix) in EXCLUSIVE {
            let applies =
                if first == "folder" { command.folder } else { table.get(first).is_some() };
            for key in others.iter().filter(|_| applies).filter_map(|other| table.key(other)) {
                self.error(
                    key,
                    format!("a command with `{first}` takes no `{}`; {fix}", key.name()),
                );
            }
        }
        if let Some(key) = table.key("values").filter(|_| templates_of(table).is_none()) {
            self.error(key, "`values` is for a `template`; add one, or remove this");
        }
        if let Some(filled) = self.context.answers.folders.get(name) {
            return filled.clone();
        }
        let dir = format!("{}/", self.context.layout.absolute(&command.dir()));
        let relative = |output: String| output.strip_prefix(&dir).unwrap_or(&output).to_owned();
        let outputs = self.texts_of(table, "outputs");
        command.outputs = outputs.into_iter().map(relative).collect();
        command.stdout = table.get("stdout").and_then(|node| self.text(node)).map(relative);
        if templates_of(table).is_some() {
            self.name_filled_files(table, &mut command);
        }
        command
    }

    pub(super) fn command_inputs(&mut self, key: &'a Node, table: &Node, command: &mut Command) {
        self.command = Some(key.name());
        self.mentioned.clear();
        self.faults_of(&command.name.clone(), |this| match templates_of(table) {
            Some(templates) => this.fill_templates(templates, table, command),
            None if this.context.answers.folders.contains_key(&command.name) => {
                this.read_inputs(table, &mut command.clone());
            }
            None => this.read_inputs(table, command),
        });
        self.command = None;
    }

    fn read_inputs(&mut self, table: &Node, command: &mut Command) {
        command.args = self.texts_of(table, "run");
        command.inputs = table.get("inputs").map(|node| self.files(node)).unwrap_or_default();
        command.always = self.is_on(table, "always");
        command.variables = table.get("variables").map(|node| self.texts(node));
        command.complete_inputs = self.is_on(table, "complete-inputs");
        command.incremental = self.is_on(table, "incremental");
        command.working_dir = self.foreign_root();
        // Commands run in the root, so a path in an included manifest needs its folder.
        if let Some(run) = table.get("run").filter(|run| run.place.0 > self.manifest.first) {
            let (dir, layout) = (self.dir(run), self.context.layout);
            for arg in command.args.iter_mut().filter(|arg| arg.contains(['/', '.'])) {
                let path = layout.absolute(&crate::globs::join(&dir, arg));
                if std::path::Path::new(&path).exists() {
                    *arg = path;
                }
            }
        }
        command.inputs.extend(self.mentioned.drain(..).map(|(_, file)| file));
    }
}

/// The value that has a command's templates, as files or as text.
fn templates_of(table: &Node) -> Option<&Node> {
    table.get("text").or(table.get("template"))
}
