//! The table of a target.

use std::collections::BTreeSet;

use cuda_model::{FilePath, FileSettings, Target, TargetKind};

use super::evaluator::{Declared, Evaluator};
use super::tree::Node;

impl<'a> Evaluator<'a> {
    /// The target, unless it is disabled.
    pub(super) fn target(&mut self, declared: &Declared<'a>) -> Option<Target> {
        self.within = declared.within.clone();
        let target = self.faults_of(&declared.name, |own| own.read_target(declared));
        self.within = Default::default();
        target
    }

    fn read_target(&mut self, declared: &Declared<'a>) -> Option<Target> {
        let (name, table) = (declared.key.name(), declared.table);
        let blocks = self.blocks(table);
        let mut target = self.named_target(&declared.name, &blocks)?;
        target.group.clone_from(&declared.group);
        self.mentioned.clear();
        let all = |key: &'static str| blocks.iter().filter_map(move |block| block.get(key));
        let last = |key: &'static str| all(key).next_back();
        target.sources.extend(self.within.each.clone());
        target.sources.extend(all("sources").flat_map(|node| self.files(node)));
        for entry in all("instances").flat_map(Node::items) {
            target.instances.extend(self.instances(entry));
        }
        let picks_sources = all("exclude").chain(all("files")).next().is_some();
        let listed: BTreeSet<FilePath> =
            target.all_sources().filter(|_| picks_sources).cloned().collect();
        let mut excluded = BTreeSet::new();
        for glob in all("exclude").flat_map(Node::items).filter_map(|node| self.glob(node)) {
            excluded.extend(glob.select(&listed).cloned());
        }
        target.sources.retain(|path| !excluded.contains(path));
        target.instances.retain(|instance| !excluded.contains(&instance.source));
        blocks.iter().for_each(|block| self.settings(block, &mut target.settings));
        all("public").for_each(|node| self.public_usage(node, &mut target.public));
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
                    && declared.group.is_none()
                    && !listed.iter().any(|path| self.assembly.is_in_unfilled_folder(path))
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
        for node in all("install-headers") {
            target.install_headers.get_or_insert_default().extend(self.files(node));
        }
        target.working_dir = last("working-dir").and_then(|node| self.path(node));
        target.data = all("data").flat_map(|node| self.files(node)).collect();
        target.args = all("args").flat_map(|node| self.texts(node)).collect();
        target.budgets = self.budgets(&blocks);
        self.test_settings_of(&mut target, table, &blocks);
        target.build_after = self.mentioned.drain(..).map(|(name, _)| name).collect();
        Some(target)
    }

    /// A target with only what decides the name of its output, unless it is disabled.
    pub(super) fn named_target(&mut self, name: &str, blocks: &[&'a Node]) -> Option<Target> {
        let last = |key: &str| blocks.iter().rev().find_map(|block| block.get(key));
        if last("enabled").and_then(|node| self.boolean(node)) == Some(false) {
            return None;
        }
        // With a wrong kind the rest is still read, for its own faults.
        let kind = last("kind").and_then(|node| {
            let kinds: Vec<_> = TargetKind::all().map(|kind| (kind.name(), kind)).collect();
            self.choice(node, "kind of target", &kinds)
        });
        let mut target = Target::new(name, kind.unwrap_or(TargetKind::Static));
        let was_naming = std::mem::replace(&mut self.is_naming, true);
        target.output_name = last("output-name").and_then(|node| self.text(node));
        target.output_suffix = last("output-suffix").and_then(|node| self.text(node));
        target.output_dir = last("output-dir").and_then(|node| self.text(node));
        self.is_naming = was_naming;
        Some(target)
    }
}
