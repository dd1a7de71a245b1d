//! Commands with `template`, whose outputs are filled in as the manifest is evaluated.

use cuda_model::{Command, FilePath, Template};

use super::evaluator::Evaluator;
use super::tree::Node;

impl Evaluator<'_> {
    /// Gives `command` an empty text for each template, named as in `outputs` or without its `.in`.
    pub(super) fn name_filled_files(&mut self, templates: &Node, command: &mut Command) {
        let files = self.files(templates);
        let mut names = std::mem::take(&mut command.outputs);
        if names.is_empty() {
            let without_suffix = |name: &str| match name.strip_suffix(".in") {
                Some(rest) => rest.to_owned(),
                None => name.replacen(".in.", ".", 1),
            };
            names = files.iter().map(|file| without_suffix(file.file_name())).collect();
        } else if names.len() != files.len() && !files.is_empty() {
            let (outputs, count) = (names.len(), files.len());
            self.error(templates, format!(
                "`outputs` has {outputs} and `template` has {count}; name one output for each template, in their order"
            ));
        }
        command.texts = names.into_iter().map(|name| (name, String::new())).collect();
    }

    pub(super) fn fill_templates(
        &mut self,
        templates: &Node,
        values: Option<&Node>,
        command: &mut Command,
    ) {
        let Some(Some(template)) = self.if_known(|own| own.template(values)) else { return };
        let mut all_texts = String::new();
        for (file, (_, output)) in self.files(templates).iter().zip(&mut command.texts) {
            let Some(text) = self.file_text(templates, file) else { return };
            let filled = template.fill(&text).map_err(|error| format!("in `{file}`, {error}"));
            *output = self.check(templates, filled).unwrap_or_default();
            all_texts += &(text + "\n");
        }
        for name in template.unused(&all_texts).filter(|_| self.owner.name.is_none()) {
            self.assembly.notices.push(format!(
                "the template of `{}` does not use the value `{name}`",
                command.name
            ));
        }
    }

    fn template(&mut self, values: Option<&Node>) -> Option<Template> {
        let mut template = Some(Template::default());
        for (name, node) in values.into_iter().flat_map(Node::entries) {
            let value = match node.get("file") {
                Some(file) => self.path(file).and_then(|path| self.file_text(file, &path)),
                None => self.scalar(node, ["0", "1"]),
            };
            template = template.zip(value).map(|(own, value)| own.value(name.name(), value));
        }
        template
    }

    fn file_text(&mut self, node: &Node, path: &FilePath) -> Option<String> {
        let absolute = self.context.layout.absolute(path);
        let text = match path {
            FilePath::Build(_) => Err(format!(
                "`{path}` is made by the build, and templates are filled in before that; use a command with `run`"
            )),
            _ => std::fs::read_to_string(&absolute).map_err(|error| match error.kind() {
                std::io::ErrorKind::InvalidData => {
                    format!("`{path}` is not UTF-8 text; save it as UTF-8")
                }
                std::io::ErrorKind::NotFound | std::io::ErrorKind::IsADirectory => {
                    self.why_missing(path)
                }
                _ => format!("cannot read `{path}`: {error}"),
            }),
        };
        self.assembly.watched.files.insert(absolute);
        self.check(node, text).map(|text| text.trim_start_matches('\u{feff}').to_owned())
    }
}
