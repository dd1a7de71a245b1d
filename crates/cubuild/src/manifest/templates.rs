//! Commands with `template` or `text`, whose outputs are filled in as the manifest is evaluated.

use std::path::Path;

use cubuild_os::{Digest, path_text};
use cuda_model::{Command, FilePath, Template};

use super::evaluator::Evaluator;
use super::tree::Node;
use crate::early_builds::EARLY_DIR;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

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
        let Some(Some(template)) = self.if_known(|this| this.template(table.get("values"))) else {
            return;
        };
        let texts: Vec<(String, Option<Vec<u8>>)> = match table.get("text") {
            Some(node) => vec![("text".to_owned(), self.text(node).map(String::into_bytes))],
            None => (self.files(templates).iter())
                .map(|file| (file.to_string(), self.template_file(templates, file)))
                .collect(),
        };
        let names: Vec<String> = command.texts.iter().map(|(name, _)| name.clone()).collect();
        let mut all_texts = Vec::new();
        for ((file, text), name) in texts.into_iter().zip(names) {
            let Some(text) = text else { return };
            let set = (template.fill_bytes(&text).map_err(|error| format!("in `{file}`, {error}")))
                .and_then(|filled| self.set_output(command, name, filled));
            self.check(templates, set);
            all_texts.extend(text.into_iter().chain([b'\n']));
        }
        for name in template.unused(&all_texts).iter().filter(|_| self.owner.name.is_none()) {
            self.assembly.notices.push(format!(
                "the template of `{}` does not use the value `{name}`",
                command.name
            ));
        }
    }

    /// A plan holds only UTF-8, so other contents go into a file of which the output is a copy.
    fn set_output(
        &mut self,
        command: &mut Command,
        name: String,
        contents: Vec<u8>,
    ) -> Result<(), String> {
        let Some(index) = command.texts.iter().position(|(output, _)| *output == name) else {
            return Ok(());
        };
        match String::from_utf8(contents) {
            Ok(text) => command.texts[index].1 = text,
            Err(other) => {
                let dir = Path::new(self.context.layout.build_dir()).join(EARLY_DIR);
                let output = Digest::of(command.output(&name).as_str().as_bytes());
                let path = dir.join(format!("template-{:.16}", output.to_string()));
                cubuild_os::write_if_changed(&path, other.as_bytes())
                    .map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
                self.assembly.watched.files.insert(path_text(&path));
                command.texts.remove(index);
                command.copies.push((name, path_text(path)));
            }
        }
        Ok(())
    }

    fn template(&mut self, values: Option<&Node>) -> Option<Template> {
        let mut template = Some(Template::default());
        for (name, node) in values.into_iter().flat_map(Node::entries) {
            let value = match node.get("file") {
                Some(file) => (self.path(file).and_then(|path| self.file_contents(file, &path)))
                    .map(|all| all.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&all).to_vec()),
                None => self.scalar(node, ["0", "1"]).map(String::into_bytes),
            };
            template = template
                .zip(value)
                .map(|(template, value)| template.value_of_bytes(name.name(), value));
        }
        template
    }

    fn template_file(&mut self, node: &Node, path: &FilePath) -> Option<Vec<u8>> {
        let contents = self.file_contents(node, path)?;
        // In UTF-16 and UTF-32 no placeholder would be found.
        let wide_marks: [&[u8]; 3] = [b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"];
        if wide_marks.iter().any(|mark| contents.starts_with(mark)) {
            self.error(node, format!("`{path}` is in UTF-16 or UTF-32; save it as UTF-8"));
            return None;
        }
        Some(Template::with_line_ends(&contents, if cfg!(windows) { "\r\n" } else { "\n" }))
    }

    fn file_contents(&mut self, node: &Node, path: &FilePath) -> Option<Vec<u8>> {
        let absolute = self.context.layout.absolute(path);
        let contents = match path {
            FilePath::Build(_) => Err(format!(
                "`{path}` is made by the build, and templates are filled in before that; use a command with `run`"
            )),
            _ => std::fs::read(&absolute).map_err(|error| match error.kind() {
                std::io::ErrorKind::NotFound | std::io::ErrorKind::IsADirectory => {
                    self.why_missing(path)
                }
                _ => format!("cannot read `{path}`: {error}"),
            }),
        };
        self.assembly.watched.files.insert(absolute);
        self.check(node, contents)
    }
}
