//! From the names that one manifest uses to those that targets have in the whole project.

use std::collections::BTreeMap;
use std::rc::Rc;

use cuda_model::internal::{dependency_of, local_name, near_miss, qualified};
use cuda_model::{FilePath, TargetKind};

use super::assembly::Content;
use super::evaluator::{Declared, Evaluator, Link, missing};
use super::tree::Node;
use crate::packages::Package;

/// The libraries whose names have no `::`.
const PLAIN_LIBRARIES: [&str; 5] = ["openmp", "threads", "mpi", "python", "torch"];

impl<'a> Evaluator<'a> {
    /// The list under `deps`.
    pub(super) fn dep_names(&mut self, list: &Node) -> Vec<String> {
        let mut names = Vec::new();
        for item in list.items() {
            let Some(written) = self.text(item) else { continue };
            let found = self.dep_name(&written);
            for name in self.check(item, found).into_iter().flatten() {
                if name != written {
                    self.note_value(item, name.clone());
                }
                names.push(name);
            }
        }
        names
    }

    /// A name that nothing here explains is left for the planner to report.
    fn dep_name(&mut self, name: &str) -> Result<Vec<String>, String> {
        if let Some(names) = self.own_names(name) {
            return Ok(names);
        }
        if self.dependencies.contains_key(dependency_of(name).unwrap_or(name)) {
            return self.of_dependency(name);
        }
        let is_library = name.contains("::")
            || PLAIN_LIBRARIES.contains(&name)
            || self.assembly.packages.iter().any(|package| package.lists(name));
        Ok(vec![if is_library { name.to_owned() } else { self.global(name) }])
    }

    /// The target, group or command of this manifest. Within a tree, that tree's targets come first.
    fn own_names(&self, name: &str) -> Option<Vec<String>> {
        let sibling = self.within.tree.as_ref().map(|tree| qualified(tree.alias, name));
        let of_targets = sibling.as_deref().into_iter().chain([name]).find_map(|local| {
            let members = self.groups.get(local).cloned();
            members.or_else(|| Some(vec![self.targets.get(local)?.name.clone()]))
        });
        of_targets.or_else(|| self.commands.contains(name).then(|| vec![self.global(name)]))
    }

    pub(super) fn declared_target(&self, name: &str) -> Option<Rc<Declared<'a>>> {
        let sibling = self.within.tree.as_ref().map(|tree| qualified(tree.alias, name));
        sibling.and_then(|local| self.targets.get(&local)).or(self.targets.get(name)).cloned()
    }

    pub(super) fn command_name(&mut self, name: &str) -> Result<String, String> {
        match dependency_of(name) {
            _ if self.commands.contains(name) => Ok(self.global(name)),
            Some(alias) if self.dependencies.contains_key(alias) => {
                Ok(self.of_dependency(name)?.pop().unwrap_or_default())
            }
            _ => Err(missing("command", name, self.commands.iter().copied())),
        }
    }

    /// What `DEPENDENCY::NAME` stands for, or the bare name of a dependency.
    pub(super) fn of_dependency(&mut self, name: &str) -> Result<Vec<String>, String> {
        let alias = dependency_of(name).unwrap_or(name);
        let Some(global) = self.present(alias)? else { return Ok(Vec::new()) };
        let wanted = dependency_of(name).map(|_| local_name(name));
        let resolved = &self.assembly.resolved[&global];
        let is_bare = wanted.is_none_or(|wanted| wanted == alias);
        match &resolved.content {
            Content::Package { .. } if wanted.is_none() => {
                return Ok(vec![Package::main_name(&global)]);
            }
            Content::Package { .. } => return Ok(vec![name.to_owned()]),
            _ if !self.assembly.certain.is_empty() => return Ok(self.unknown()),
            _ => {}
        }
        let interface = self.interface_of(alias).filter(|_| is_bare);
        let candidates = match wanted {
            Some(wanted) => vec![wanted],
            None => [alias, &global].into_iter().chain(resolved.project_name.as_deref()).collect(),
        };
        let named = candidates
            .into_iter()
            .map(|candidate| self.named_in(&global, candidate))
            .find(|names| !names.is_empty());
        let only_library = || {
            let libraries = self.libraries_of(&global);
            Some(libraries).filter(|all| all.len() == 1 && wanted.is_none() && interface.is_none())
        };
        let found = named.or_else(only_library).or(interface.clone().map(|name| vec![name]));
        found.ok_or_else(|| self.no_such_target(alias, &global, wanted))
    }

    /// The target, the command or the members of the group that a dependency calls `name`.
    fn named_in(&self, dependency: &str, name: &str) -> Vec<String> {
        let (name, assembly) = (qualified(dependency, name), &self.assembly);
        let targets = assembly
            .targets
            .iter()
            .filter(|target| target.name == name || target.group.as_ref() == Some(&name));
        let commands =
            assembly.commands.iter().map(|command| &command.name).filter(|other| **other == name);
        let described = self.described_of(dependency).filter(|other| **other == name);
        cuda_model::internal::unique(
            targets.map(|target| &target.name).chain(commands).chain(described).cloned(),
        )
    }

    /// The names of the targets that this manifest gives to a tree. They may not have been read yet.
    fn described_of(&self, dependency: &str) -> impl Iterator<Item = &String> {
        let described = self.targets.values().filter(|target| target.within.tree.is_some());
        described
            .map(|target| &target.name)
            .filter(move |name| dependency_of(name) == Some(dependency))
    }

    fn libraries_of(&self, dependency: &str) -> Vec<String> {
        let is_library = |kind| !matches!(kind, TargetKind::Executable | TargetKind::Module);
        let libraries =
            self.assembly.targets.iter().filter(|target| {
                target.dependency() == Some(dependency) && is_library(target.kind)
            });
        let names = libraries.map(|target| &target.name).chain(self.described_of(dependency));
        cuda_model::internal::unique(
            names.filter(|name| !local_name(name).starts_with("usage+")).cloned(),
        )
    }

    fn no_such_target(&self, alias: &str, global: &str, wanted: Option<&str>) -> String {
        let libraries = self.libraries_of(global);
        let names: Vec<String> =
            libraries.iter().map(|name| qualified(alias, local_name(name))).collect();
        let listed = format!("write one of {}", names[..names.len().min(20)].join(", "));
        let is_tree = matches!(self.assembly.resolved[global].content, Content::Tree { .. });
        match wanted {
            Some(wanted) if self.assembly.origins.has(&qualified(global, wanted)) => format!(
                "the target `{alias}::{wanted}` is disabled; see its `enabled`, and set the option with `options` under `[dependency.{alias}]`"
            ),
            _ if names.is_empty() && is_tree => format!(
                "`{alias}` has no manifest, so say how it is used, as with `include-dirs = [\"include\"]` under `[dependency.{alias}]`"
            ),
            _ if names.is_empty() => {
                format!("`{alias}` has no library, and no target of this name")
            }
            Some(wanted) => {
                let guess = near_miss(&qualified(alias, wanted), names.iter().map(String::as_str));
                format!("`{alias}` has no target `{wanted}`; {}", guess.unwrap_or(listed))
            }
            None => format!("`{alias}` has several libraries; {listed}"),
        }
    }

    /// The dependency's name in the whole project. There is none if it is not known yet.
    fn present(&mut self, alias: &str) -> Result<Option<String>, String> {
        match self.link_of(alias)? {
            Link::Present(global) => Ok(Some(global)),
            Link::Unknown => Ok(self.unknown()),
            Link::Absent(why) => Err(format!(
                "the dependency `{alias}` is not there, so put this under `if = {{ dependency = \"{alias}\" }}`: {why}"
            )),
        }
    }

    fn link_of(&self, alias: &str) -> Result<Link, String> {
        let names = || self.manifest.named("dependency").map(|(key, _)| key.name());
        self.dependencies.get(alias).cloned().ok_or_else(|| match names().any(|known| known == alias) {
            true => format!("the dependency `{alias}` is not known yet; only later dependencies, settings, commands and targets can use it"),
            false => missing("dependency", alias, names()),
        })
    }

    /// The condition `dependency`.
    pub(super) fn has_dependency(&mut self, alias: &str) -> Result<bool, String> {
        Ok(match self.link_of(alias)? {
            Link::Unknown => self.unknown(),
            link => matches!(link, Link::Present(_)),
        })
    }

    pub(super) fn dependency_dir(&mut self, alias: &str) -> Result<Option<FilePath>, String> {
        let Some(global) = self.present(alias)? else { return Ok(None) };
        let dir = self.assembly.resolved[&global].content.dir().cloned();
        dir.map(Some)
            .ok_or_else(|| format!("a find module has found `{alias}`, so it has no folder"))
    }

    /// What the bare names of this manifest's dependencies stand for, for targets that Rust code adds.
    pub(super) fn aliases(&mut self) -> BTreeMap<String, Vec<String>> {
        let present = self.dependencies.iter().filter(|(_, link)| matches!(link, Link::Present(_)));
        let names: Vec<&str> = present.map(|(alias, _)| *alias).collect();
        names
            .into_iter()
            .map(|alias| (alias.to_owned(), self.of_dependency(alias).unwrap_or_default()))
            .collect()
    }
}
