//! The tables of targets and commands.

use std::collections::BTreeSet;

use cuda_model::{Command, FilePath, FileSettings, Target, TargetKind};

use super::evaluator::Evaluator;
use super::tree::Node;

impl<'a> Evaluator<'a> {
    /// The target, unless it is disabled.
    pub(super) fn target(&mut self, name: &'a str, table: &'a Node) -> Option<Target> {
        let blocks = self.blocks(table);
        let mut target = self.named_target(name, &blocks)?;
        self.mentioned.clear();
        let all = |key: &'static str| blocks.iter().filter_map(move |block| block.get(key));
        let last = |key: &'static str| all(key).next_back();
        target.sources = all("sources").flat_map(|node| self.files(node)).collect();
        let picks_sources = all("exclude").chain(all("files")).next().is_some();
        let listed: BTreeSet<FilePath> =
            target.sources.iter().filter(|_| picks_sources).cloned().collect();
        let mut excluded = BTreeSet::new();
        for glob in all("exclude").flat_map(Node::items).filter_map(|node| self.glob(node)) {
            excluded.extend(glob.select(&listed).cloned());
        }
        target.sources.retain(|path| !excluded.contains(path));
        blocks.iter().for_each(|block| self.settings(block, &mut target.settings));
        all("public").for_each(|node| self.usage(node, &mut target.public));
        for entry in all("files").flat_map(Node::items) {
            let mut files = FileSettings::default();
            for node in entry.get("match").into_iter().flat_map(Node::items) {
                let Some(glob) = self.glob(node) else { continue };
                files
                    .paths
                    .extend(glob.select(&listed).filter(|path| !excluded.contains(path)).cloned());
                // A file that a condition adds, or that `exclude` removes, may still be matched.
                if glob.select(&listed).next().is_none()
                    && table.get("when").is_none()
                    && !listed.is_empty()
                {
                    self.error(node, format!("`{}` matches no source of `{name}`; correct it, or add the files to `sources`", node.name()));
                }
            }
            self.settings(entry, &mut files.settings);
            target.files.push(files);
        }
        target.version = last("version").and_then(|node| self.text(node));
        target.soversion = last("soversion").and_then(|node| self.text(node));
        target.whole_archive =
            last("whole-archive").and_then(|node| self.boolean(node)).unwrap_or(false);
        target.test = last("test").and_then(|node| self.boolean(node)).unwrap_or(false);
        target.install = last("install").and_then(|node| self.boolean(node)).unwrap_or(true);
        target.working_dir = last("working-dir").and_then(|node| self.path(node));
        target.data = all("data").flat_map(|node| self.files(node)).collect();
        target.args = all("args").flat_map(|node| self.texts(node)).collect();
        target.build_after = self.mentioned.drain(..).map(|(name, _)| name).collect();
        Some(target)
    }

    /// A target with only what decides the name of its output, unless it is disabled.
    pub(super) fn named_target(&mut self, name: &'a str, blocks: &[&'a Node]) -> Option<Target> {
        let last = |key: &str| blocks.iter().rev().find_map(|block| block.get(key));
        if last("enabled").and_then(|node| self.boolean(node)) == Some(false) {
            return None;
        }
        // With a wrong kind the rest is still read, for its own faults.
        let kind = last("kind").and_then(|node| {
            self.choice(node, "kind of target", &TargetKind::ALL.map(|kind| (kind.name(), kind)))
        });
        let mut target = Target::new(name, kind.unwrap_or(TargetKind::Static));
        self.naming.push(name);
        target.output_name = last("output-name").and_then(|node| self.text(node));
        target.output_suffix = last("output-suffix").and_then(|node| self.text(node));
        target.output_dir = last("output-dir").and_then(|node| self.text(node));
        self.naming.pop();
        Some(target)
    }

    /// A command with only its outputs, which any other table may use.
    pub(super) fn command_outputs(&mut self, name: &'a str, table: &Node) -> Command {
        let mut command = Command::new(name, Vec::<String>::new());
        self.command = Some(name);
        let dir = format!("{}/", self.context.layout.absolute(&command.dir()));
        let relative = |output: String| output.strip_prefix(&dir).unwrap_or(&output).to_owned();
        command.outputs = table
            .get("outputs")
            .map(|node| self.texts(node))
            .unwrap_or_default()
            .into_iter()
            .map(relative)
            .collect();
        command.stdout = table.get("stdout").and_then(|node| self.text(node)).map(relative);
        self.command = None;
        command
    }

    pub(super) fn command_inputs(&mut self, name: &'a str, table: &Node, command: &mut Command) {
        self.command = Some(name);
        self.mentioned.clear();
        command.args = table.get("run").map(|node| self.texts(node)).unwrap_or_default();
        command.inputs = table.get("inputs").map(|node| self.files(node)).unwrap_or_default();
        // Commands run in the root, so a path in an included manifest needs its folder.
        if let Some(run) = table.get("run").filter(|run| run.place.0 > 0) {
            let (dir, layout) = (self.dir(run), self.context.layout);
            for arg in command.args.iter_mut().filter(|arg| arg.contains(['/', '.'])) {
                let path = layout.absolute(&crate::globs::join(&dir, arg));
                if std::path::Path::new(&path).exists() {
                    *arg = path;
                }
            }
        }
        command.inputs.extend(self.mentioned.drain(..).map(|(_, file)| file));
        self.command = None;
    }
}
