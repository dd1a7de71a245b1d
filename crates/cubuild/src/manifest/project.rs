//! From the trees of one manifest to a project.

use std::collections::BTreeSet;
use std::rc::Rc;

use cuda_model::internal::local_name;
use cuda_model::{Profile, Project, Target};

use super::diagnostics::Diagnostic;
use super::evaluator::{Declared, Evaluator, Reach, Within};
use super::keys::Scope;
use super::shapes;
use super::tree::Node;

impl<'a> Evaluator<'a> {
    /// This manifest's own targets and commands. Those of its dependencies go to the assembly.
    pub(super) fn project(&mut self) -> Project {
        let manifest = self.manifest;
        self.check_shapes();
        self.read_options();
        self.read_dependencies();
        if self.context.reach == Reach::Declared {
            return Project::default();
        }
        let mut commands: Vec<_> = manifest
            .named("command")
            .map(|(key, table)| self.command_outputs(key, table))
            .collect();
        let described = self.declare_described_targets();
        let declared_here: Vec<Rc<Declared<'a>>> = (manifest.named("target"))
            .flat_map(|(key, table)| self.declare_targets(key, table, Within::default()))
            .collect();

        let mut project = self.head();
        for (command, (key, table)) in commands.iter_mut().zip(manifest.named("command")) {
            self.command_inputs(key, table, command);
        }
        project.commands = commands;
        project.targets =
            declared_here.iter().filter_map(|declared| self.target(declared)).collect();
        self.describe_trees(&described);
        project.tests = self.tests(&project.targets);
        self.ask_checks();
        self.check_deps(&project, &declared_here);

        let has_nothing =
            ["target", "command", "test"].iter().all(|kind| manifest.named(kind).next().is_none());
        // A project that was made in Rust has no file, and its targets come later.
        let is_written = self.owner.name.is_none() && !manifest.watched.files.is_empty();
        if has_nothing && is_written && self.is_faultless() {
            let message =
                "the manifest has no target; add a `[target.NAME]` table with `kind` and `sources`"
                    .to_owned();
            self.assembly.diagnostics.push(Diagnostic { place: None, message });
        }
        project
    }

    fn is_faultless(&self) -> bool {
        self.assembly.diagnostics.is_empty() && self.assembly.certain.is_empty()
    }

    fn check_shapes(&mut self) {
        let (files, faults) = (&self.manifest.files, &mut self.assembly.certain);
        files.iter().for_each(|file| shapes::check(&file.tree, Scope::Top, faults));
        let included = files[1..].iter().flat_map(|file| file.tree.entries());
        for (key, _) in included.filter(|(key, _)| matches!(key.name(), "project" | "profile")) {
            faults.push(Diagnostic::at(key, format!("`{}` belongs in the main manifest, whose settings an included one inherits; move it there", key.name())));
        }
        for kind in ["dependency", "check"] {
            let mut seen = BTreeSet::new();
            for (key, _) in self.manifest.named(kind).filter(|(key, _)| !seen.insert(key.name())) {
                let message = format!(
                    "another manifest has a {kind} `{}` too; remove or rename one",
                    key.name()
                );
                faults.push(Diagnostic::at(key, message));
            }
        }
    }

    /// The project with its name, its settings and its profiles, and nothing to build.
    pub(super) fn head(&mut self) -> Project {
        let folder = self.manifest.root().file_name().unwrap_or_default().to_string_lossy();
        let mut project = Project::new(
            folder.replace(|c: char| !c.is_alphanumeric(), "_")
                + if folder.is_empty() { "project" } else { "" },
        );
        if let Some(table) = self.manifest.files[0].tree.get("project") {
            project.name =
                table.get("name").and_then(|node| self.text(node)).unwrap_or(project.name);
            project.version = table.get("version").and_then(|node| self.text(node));
            project.cuda =
                table.get("cuda").and_then(|node| self.check(node, node.scalar()?.parse()));
            let blocks = self.blocks(table);
            blocks.0.iter().for_each(|block| self.settings(block, &mut project.settings));
            project.budgets = self.budgets(&blocks);
        }
        for (key, table) in self.manifest.named("profile") {
            let mut profile = Profile::default();
            profile.inherits = table.get("inherits").and_then(|node| self.text(node));
            for block in self.blocks(table).0 {
                self.settings(block, &mut profile.settings);
            }
            project.profiles.insert(key.name().to_owned(), profile);
        }
        project
    }

    /// Dependencies on disabled targets are known here alone. If there are faults anyway, the
    /// planner will not run, so its word on the other names is added to them.
    fn check_deps(&mut self, project: &Project, declared: &[Rc<Declared<'a>>]) {
        if project.targets.len() < declared.len() {
            self.check_disabled(project, declared);
        }
        let is_whole = self.owner.name.is_none() && self.dependencies.is_empty();
        let Some(found) = self.context.found.filter(|_| is_whole && !self.is_faultless()) else {
            return;
        };
        let mut found = found.clone();
        found.find_libraries(project.external_deps());
        for problem in cuda_model::internal::dependency_problems(
            project,
            &found.toolchain,
            self.context.layout,
        ) {
            let name = problem.value.as_deref().filter(|name| {
                !self.targets.contains_key(*name)
                    || project.targets.iter().any(|target| target.name == *name)
            });
            if let Some(node) = name.and_then(|name| self.mention_of(name)) {
                self.error(node, &problem.message);
            }
        }
    }

    fn check_disabled(&mut self, project: &Project, declared: &[Rc<Declared<'a>>]) {
        let mut disabled: BTreeSet<&str> =
            declared.iter().map(|target| target.name.as_str()).collect();
        for target in &project.targets {
            disabled.remove(target.name.as_str());
        }
        let common: Vec<&String> = (project.profiles.values().map(|profile| &profile.settings))
            .chain([&project.settings])
            .flat_map(|settings| &settings.usage.deps)
            .collect();
        for target in &project.targets {
            let deps = Target::all_usage(target).flat_map(|usage| &usage.deps);
            for name in
                deps.chain(common.iter().copied()).filter(|name| disabled.contains(name.as_str()))
            {
                let name = local_name(name);
                let message = format!(
                    "the target `{name}` is disabled; put this dependency under the same condition"
                );
                if let Some(node) = self.mention_of(name) {
                    self.faults_of(&target.name, |this| this.error(node, message));
                }
            }
        }
    }

    fn mention_of(&self, dep: &str) -> Option<&'a Node> {
        let item_in =
            |table: &'a Node| table.items_of("deps").iter().find(|item| item.scalar() == Some(dep));
        let has_it =
            |table: &Node| table.items_of("deps").iter().any(|item| item.scalar() == Some(dep));
        self.manifest.files.iter().find_map(|file| item_in(file.tree.find(&has_it)?))
    }
}
