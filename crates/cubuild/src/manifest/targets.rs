//! The table of a target.

use std::collections::BTreeSet;

use cuda_model::{FilePath, FileSettings, Target, TargetKind};

use super::evaluator::{Declared, Evaluator};
use super::tree::Blocks;

impl<'a> Evaluator<'a> {
    /// The target, unless it is disabled.
    pub(super) fn target(&mut self, declared: &Declared<'a>) -> Option<Target> {
        self.within = declared.within.clone();
        let target = self.faults_of(&declared.name, |this| this.read_target(declared));
        self.within = Default::default();
        target
    }

    fn read_target(&mut self, declared: &Declared<'a>) -> Option<Target> {
        let (name, table) = (declared.key.name(), declared.table);
        let blocks = self.blocks(table);
        let mut target = self.named_target(&declared.name, &blocks)?;
        target.group.clone_from(&declared.group);
        self.mentioned.clear();
        target.sources.extend(self.within.each.clone());
        target.sources.extend(blocks.all("sources").flat_map(|node| self.files(node)));
        for entry in blocks.items("instances") {
            target.instances.extend(self.instances(entry));
        }
        let picks_sources = blocks.all("exclude").chain(blocks.all("files")).next().is_some();
        let listed: BTreeSet<FilePath> =
            target.all_sources().filter(|_| picks_sources).cloned().collect();
        let mut excluded = BTreeSet::new();
        for glob in blocks.items("exclude").filter_map(|node| self.glob(node)) {
            excluded.extend(glob.select(&listed).cloned());
        }
        target.sources.retain(|path| !excluded.contains(path));
        target.instances.retain(|instance| !excluded.contains(&instance.source));
        blocks.0.iter().for_each(|block| self.settings(block, &mut target.settings));
        blocks.all("public").for_each(|node| self.public_usage(node, &mut target.public));
        for entry in blocks.items("files") {
            let mut files = FileSettings::default();
            for node in entry.items_of("match") {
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
        target.version = blocks.last("version").and_then(|node| self.text(node));
        target.soversion = blocks.last("soversion").and_then(|node| self.text(node));
        target.whole_archive =
            blocks.last("whole-archive").and_then(|node| self.boolean(node)).unwrap_or(false);
        target.test = blocks.last("test").and_then(|node| self.boolean(node)).unwrap_or(false);
        target.install = blocks.last("install").and_then(|node| self.boolean(node)).unwrap_or(true);
        for node in blocks.all("install-headers") {
            target.install_headers.get_or_insert_default().extend(self.files(node));
        }
        for (dir, node) in blocks.all("install-files").flat_map(|map| map.entries()) {
            let Some(dir) = self.text(dir) else { continue };
            target
                .install_files
                .extend(self.files(node).into_iter().map(|file| (dir.clone(), file)));
        }
        target.working_dir = blocks.last("working-dir").and_then(|node| self.path(node));
        target.data = blocks.all("data").flat_map(|node| self.files(node)).collect();
        target.args = blocks.all("args").flat_map(|node| self.texts(node)).collect();
        target.budgets = self.budgets(&blocks);
        self.test_settings_of(&mut target, table, &blocks);
        target.build_after = self.mentioned.drain(..).map(|(name, _)| name).collect();
        Some(target)
    }

    /// A target with only what decides the name of its output, unless it is disabled.
    pub(super) fn named_target(&mut self, name: &str, blocks: &Blocks<'a>) -> Option<Target> {
        if blocks.last("enabled").and_then(|node| self.boolean(node)) == Some(false) {
            return None;
        }
        // With a wrong kind the rest is still read, for its own faults.
        let kind = blocks.last("kind").and_then(|node| {
            let kinds: Vec<_> = TargetKind::ALL.iter().map(|kind| (kind.name(), *kind)).collect();
            self.choice(node, "kind of target", &kinds)
        });
        let mut target = Target::new(name, kind.unwrap_or(TargetKind::Static));
        let was_naming = std::mem::replace(&mut self.is_naming, true);
        target.output_name = blocks.last("output-name").and_then(|node| self.text(node));
        target.output_suffix = blocks.last("output-suffix").and_then(|node| self.text(node));
        target.output_dir = blocks.last("output-dir").and_then(|node| self.text(node));
        self.is_naming = was_naming;
        Some(target)
    }
}
