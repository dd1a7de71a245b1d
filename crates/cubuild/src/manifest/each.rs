//! The targets that a table stands for: one, or with `each` one for each of some files.

use std::collections::BTreeSet;
use std::rc::Rc;

use cuda_model::FilePath;
use cuda_model::internal::{name_fault, qualified};

use super::evaluator::{Declared, Evaluator, Link, Within};
use super::tree::Node;

/// Far above real use, and low enough for a quick refusal.
const MAX_FILES: usize = 10_000;

impl<'a> Evaluator<'a> {
    /// Makes the targets of a table known by their names. Nothing else of them is read yet.
    pub(super) fn declare_targets(
        &mut self,
        key: &'a Node,
        table: &'a Node,
        within: Within<'a>,
    ) -> Vec<Rc<Declared<'a>>> {
        let blocks = [table].into_iter().chain(table.items_of("when"));
        if !blocks.into_iter().any(|block| block.get("each").is_some()) {
            let (local, name) = self.names_for(key.name(), &within);
            let declared = Declared { name, key, table, group: None, within };
            let clash = format!("another manifest has a target `{}` too; rename one", key.name());
            return Vec::from_iter(self.declare(local, declared).or_else(|| {
                self.error(key, clash);
                None
            }));
        }
        let (local, group) = self.names_for(key.name(), &within);
        self.assembly.origins.owners.insert(group.clone(), key.place.clone());
        let members = self.faults_of(&group, |this| this.members(key, table, &group, within));
        self.within = Within::default();
        self.groups.insert(local, members.iter().map(|member| member.name.clone()).collect());
        members
    }

    fn members(
        &mut self,
        key: &'a Node,
        table: &'a Node,
        group: &str,
        within: Within<'a>,
    ) -> Vec<Rc<Declared<'a>>> {
        self.within = within;
        let mut members = Vec::new();
        for (file, node) in self.each_files(table) {
            self.within.each = Some(file.clone());
            let blocks = self.blocks(table);
            let Some(outline) = self.named_target(group, &blocks) else { continue };
            let short_name = outline.output_name.unwrap_or_else(|| file.stem().to_owned());
            let (local, name) = self.names_for(&short_name, &self.within);
            let is_table = short_name != key.name() && self.has_table(&short_name);
            let (group, within) = (Some(group.to_owned()), self.within.clone());
            let fault = name_fault("name", &short_name).or_else(|| {
                let declared = Declared { name, key, table, group, within };
                let member = if is_table { None } else { self.declare(local, declared) };
                let clash =
                    member.is_none().then(|| format!("there is another target `{short_name}`"));
                members.extend(member);
                clash
            });
            if let Some(fault) = fault {
                self.error(node, format!(
                    "`{file}` cannot become a target, since {fault}; exclude it, or name the targets as in `output-name = \"${{each.folder}}_${{each.stem}}\"`"
                ));
            }
        }
        members
    }

    /// The files of `each` that are not excluded, each with the value that has led to it.
    fn each_files(&mut self, table: &'a Node) -> Vec<(FilePath, &'a Node)> {
        let blocks = self.blocks(table);
        // A block for single files may still turn those on.
        let has_exceptions =
            table.find(&|node| node.get("if").is_some_and(mentions_each)).is_some();
        let enabled = blocks.last("enabled").and_then(|node| self.boolean(node));
        if enabled == Some(false) && !has_exceptions {
            return Vec::new();
        }
        let mut files = Vec::new();
        for node in blocks.items("each") {
            files.extend(self.files(node).into_iter().map(|file| (file, node)));
        }
        let mut left: BTreeSet<FilePath> = files.iter().map(|(file, _)| file.clone()).collect();
        let for_all = blocks.items("exclude").filter(|node| !node.name().contains("${each."));
        for glob in for_all.filter_map(|node| self.glob(node)).collect::<Vec<_>>() {
            let excluded: Vec<FilePath> = glob.select(&left).cloned().collect();
            for file in &excluded {
                left.remove(file);
            }
        }
        files.retain(|(file, _)| left.remove(file) && !self.assembly.is_in_unfilled_folder(file));
        if let Some((_, node)) = files.get(MAX_FILES) {
            let count = files.len();
            self.error(node, format!(
                "`each` may have {MAX_FILES} files at most, and has {count}; narrow the pattern, or list files in `sources` to build them as one target"
            ));
            files.clear();
        }
        files
    }

    /// The condition `each`.
    pub(super) fn each_file_matches(&mut self, patterns: &Node) -> bool {
        let file = BTreeSet::from_iter(self.within.each.clone());
        let globs = patterns.items().iter().filter_map(|node| self.glob(node));
        globs.fold(false, |any, glob| any | glob.select(&file).next().is_some())
    }

    fn has_table(&self, name: &str) -> bool {
        let mut tables = self.manifest.files.iter().filter_map(|file| file.tree.get("target"));
        self.within.tree.is_none()
            && (self.commands.contains(name) || tables.any(|table| table.get(name).is_some()))
    }

    /// The name by which this manifest knows a target, and its name in the whole project.
    fn names_for(&self, name: &str, within: &Within<'a>) -> (String, String) {
        match within.tree.as_ref().map(|tree| (tree.alias, self.dependencies.get(tree.alias))) {
            Some((alias, Some(Link::Present(global)))) => {
                (qualified(alias, name), qualified(global, name))
            }
            _ => (name.to_owned(), self.global(name)),
        }
    }

    /// There is no result if the name is taken.
    fn declare(&mut self, local: String, declared: Declared<'a>) -> Option<Rc<Declared<'a>>> {
        if self.targets.contains_key(&local) {
            return None;
        }
        self.assembly.origins.owners.insert(declared.name.clone(), declared.key.place.clone());
        let declared = Rc::new(declared);
        self.targets.insert(local, declared.clone());
        Some(declared)
    }
}

fn mentions_each(condition: &Node) -> bool {
    condition.find(&|node| node.get("each").is_some()).is_some()
}
