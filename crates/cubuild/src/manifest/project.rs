//! From the trees of a manifest to a project.

use cuda_model::{Profile, Project};

use super::diagnostics::Diagnostic;
use super::document::Manifest;
use super::evaluator::{Context, Evaluator};
use super::keys::{self, Scope};
use super::origins::Origins;
use super::tree::Node;
use crate::error::Error;
use crate::watched::Watched;

/// What a manifest comes to for one toolchain and profile.
pub(crate) struct Evaluated {
    pub(crate) project: Project,
    pub(crate) watched: Watched,
    pub(crate) origins: Origins,
}

impl Manifest {
    pub(crate) fn evaluate(&self, context: &Context<'_>) -> Result<Evaluated, Error> {
        let mut evaluator = Evaluator::new(self, context);
        let project = evaluator.project();
        if !evaluator.diagnostics.is_empty() {
            return Err(self.report(evaluator.diagnostics));
        }
        let origins = Origins::new(self.clone(), evaluator.values);
        Ok(Evaluated { project, watched: evaluator.watched, origins })
    }
}

impl<'a> Evaluator<'a> {
    fn project(&mut self) -> Project {
        let files = &self.manifest.files;
        files.iter().for_each(|file| keys::check(&file.tree, Scope::Top, &mut self.diagnostics));
        let named = |kind: &'static str| {
            files.iter().filter_map(move |file| file.tree.get(kind)).flat_map(Node::entries)
        };
        for (key, _) in files[1..]
            .iter()
            .flat_map(|file| file.tree.entries())
            .filter(|(key, _)| matches!(key.name(), "project" | "profile"))
        {
            self.error(key, format!("`{}` belongs in the main manifest, whose settings an included one inherits; move it there", key.name()));
        }
        self.read_options(named("options"));
        for (key, table) in named("target") {
            if self.targets.insert(key.name(), table).is_some() {
                self.error(
                    key,
                    format!("another manifest has a target `{}` too; rename one", key.name()),
                );
            }
        }
        self.commands = named("command").map(|(key, table)| (key.name(), table)).collect();

        let folder = self.manifest.root().file_name().unwrap_or_default().to_string_lossy();
        let mut project = Project::new(
            folder.replace(|c: char| !c.is_alphanumeric(), "_")
                + if folder.is_empty() { "project" } else { "" },
        );
        if let Some(table) = files[0].tree.get("project") {
            project.name =
                table.get("name").and_then(|node| self.text(node)).unwrap_or(project.name);
            project.version = table.get("version").and_then(|node| self.text(node));
            project.cuda =
                table.get("cuda").and_then(|node| self.check(node, node.scalar()?.parse()));
            self.blocks(table)
                .into_iter()
                .for_each(|block| self.settings(block, &mut project.settings));
        }
        for (key, table) in named("profile") {
            let mut profile = Profile::default();
            profile.inherits = table.get("inherits").and_then(|node| self.text(node));
            self.blocks(table)
                .into_iter()
                .for_each(|block| self.settings(block, &mut profile.settings));
            project.profiles.insert(key.name().to_owned(), profile);
        }

        project.commands =
            named("command").map(|(key, table)| self.command_outputs(key.name(), table)).collect();
        self.generated =
            project.commands.iter().flat_map(|command| command.all_outputs()).collect();
        for (command, (key, table)) in project.commands.iter_mut().zip(named("command")) {
            self.command_inputs(key.name(), table, command);
        }
        project.targets =
            named("target").filter_map(|(key, table)| self.target(key.name(), table)).collect();
        self.check_deps(&project);
        if self.targets.is_empty() && self.commands.is_empty() && self.diagnostics.is_empty() {
            let message =
                "the manifest has no target; add a `[target.NAME]` table with `kind` and `sources`"
                    .to_owned();
            self.diagnostics.push(Diagnostic { place: None, message });
        }
        project
    }

    /// Dependencies on disabled targets are known here alone. If there are faults anyway, the
    /// planner will not run, so its word on the other names is added to them.
    fn check_deps(&mut self, project: &Project) {
        let external = project.external_deps();
        for name in
            external.iter().filter(|name| self.targets.contains_key(**name)).collect::<Vec<_>>()
        {
            let message = format!(
                "the target `{name}` is disabled; put this dependency under the same condition"
            );
            self.diagnostics
                .extend(self.mention_of(name).map(|node| Diagnostic::at(node, message)));
        }
        let Some(found) = self.context.found.filter(|_| !self.diagnostics.is_empty()) else {
            return;
        };
        let mut found = found.clone();
        found.find_libraries(external);
        for problem in cuda_model::internal::dependency_problems(
            project,
            &found.toolchain,
            self.context.layout,
        ) {
            let name = problem.value.as_deref().filter(|name| {
                !self.targets.contains_key(name)
                    || project.targets.iter().any(|target| target.name == *name)
            });
            self.diagnostics.extend(
                name.and_then(|name| self.mention_of(name))
                    .map(|node| Diagnostic::at(node, &problem.message)),
            );
        }
    }

    fn mention_of(&self, dep: &str) -> Option<&'a Node> {
        let names_it = |table: &'a Node| {
            table.get("deps")?.items().iter().find(|item| item.scalar() == Some(dep))
        };
        let lists = |node: &Node| {
            node.get("deps")
                .is_some_and(|deps| deps.items().iter().any(|item| item.scalar() == Some(dep)))
        };
        self.manifest.files.iter().find_map(|file| names_it(file.tree.find(&lists)?))
    }
}
