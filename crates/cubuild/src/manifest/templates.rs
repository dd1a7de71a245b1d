//! Commands with `template` or `text`, whose outputs are filled in as the manifest is evaluated.

use cuda_model::{Command, FilePath, Template};

use super::evaluator::Evaluator;
use super::tree::Node;

impl Evaluator<'_> {
    /// Gives `command` an empty text for each template, named as in `outputs` or without its `.in`.
    pub(super) fn name_filled_files(&mut self, table: &Node, command: &mut Command) {
        let templates = table.get("template").unwrap_or(table);
        let files = table.get("template").map(|node| self.files(node)).unwrap_or_default();
        let mut names = std::mem::take(&mut command.outputs);
        if let Some(key) = table.key("text").filter(|_| names.len() != 1) {
            self.error(key, "`text` is for one file; name it, as in `outputs = [\"config.h\"]`");
        } else if names.is_empty() {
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

    pub(super) fn fill_templates(&mut self, templates: &Node, table: &Node, command: &mut Command) {
        let Some(Some(template)) = self.if_known(|own| own.template(table.get("values"))) else {
            return;
        };
        let texts: Vec<(String, Option<String>)> = match table.get("text") {
            Some(node) => vec![("text".to_owned(), self.text(node))],
            None => (self.files(templates).iter())
                .map(|file| (file.to_string(), self.file_text(templates, file)))
                .collect(),
        };
        let mut all_texts = String::new();
        for ((file, text), (_, output)) in texts.into_iter().zip(&mut command.texts) {
            let Some(text) = text else { return };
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
