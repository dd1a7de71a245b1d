//! The targets of dependencies: from their own manifests, or as their users describe them.

use std::path::Path;
use std::rc::Rc;

use cuda_model::{FilePath, Project, Settings, Target, TargetKind, Usage};

use super::assembly::Content;
use super::declaration::usage_key;
use super::dependencies::two_versions;
use super::diagnostics::Diagnostic;
use super::document::Manifest;
use super::evaluator::{Declared, DescribedTree, Evaluator, Link, Owner, Reach, Within};
use super::tree::Node;

/// Far above real use, and low enough for the stack.
const MAX_DEPTH: usize = 64;

impl<'a> Evaluator<'a> {
    /// Evaluates the manifest of the dependency `name`, if it has one and nobody has done so.
    pub(super) fn enter(&mut self, name: &str, key: &Node) {
        let resolved = self.assembly.resolved[name].clone();
        let (Content::Project { manifest: path, .. }, None) = (resolved.content, resolved.set)
        else {
            return;
        };
        let (context, assembly) = (self.context, &mut self.assembly);
        let set = assembly.requests.values(name, &context.answers.requests, context.set);
        assembly
            .resolved
            .entry(name.to_owned())
            .and_modify(|resolved| resolved.set = Some(set.clone()));
        let first = assembly.origins.files.len();
        let parsed =
            Manifest::parse(Path::new(&resolved.identity), first, Some((context.layout, path)));
        let (manifest, mut faults) = match parsed {
            Ok(parsed) => parsed,
            Err(error) => return self.give_up(vec![Diagnostic::at(key, error)]),
        };
        self.assembly.origins.files.extend(manifest.files.iter().cloned());
        faults.extend(self.objection(name, &manifest).map(|why| Diagnostic::at(key, why)));
        if !faults.is_empty() {
            return self.give_up(faults);
        }

        let profile = self.nearest_profile(&manifest);
        let owner = Owner { name: Some(name.to_owned()), profile: profile.clone(), set };
        self.assembly.chain.push((name.to_owned(), resolved.identity));
        let mut inner =
            Evaluator::new(&manifest, context, owner, std::mem::take(&mut self.assembly));
        let project = inner.project();
        self.assembly = inner.assembly;
        self.assembly.chain.pop();

        let common = common_settings(&project, &profile);
        for mut target in project.targets {
            // The settings of an interface are for its dependents, who are not to get these.
            if target.kind != TargetKind::Interface {
                let written = std::mem::replace(&mut target.settings, common.clone());
                target.settings.usage.deps.retain(|dep| *dep != target.name);
                target.settings.merge(&written);
            }
            target.test = false;
            self.assembly.targets.push(target);
        }
        self.assembly.commands.extend(project.commands);
    }

    fn give_up(&mut self, faults: Vec<Diagnostic>) {
        self.assembly.certain.extend(faults);
        self.unknown()
    }

    /// Why the dependency `name` cannot be used, as far as the head of its manifest shows.
    fn objection(&mut self, name: &str, manifest: &Manifest) -> Option<String> {
        if self.assembly.chain.len() > MAX_DEPTH {
            return Some(format!(
                "dependencies may be {MAX_DEPTH} deep at most; merge some of them"
            ));
        }
        let all = &mut self.assembly.resolved;
        let project_name = manifest.project_value("name").map(|node| node.name().to_owned());
        let twin = all
            .values()
            .find(|other| other.project_name.is_some() && other.project_name == project_name);
        if let Some(twin) = twin.filter(|_| self.context.reach == Reach::Used) {
            return Some(two_versions(
                name,
                all[name].declarer.as_deref(),
                &all[name].source,
                twin,
            ));
        }
        all.get_mut(name)?.project_name = project_name;
        let found = self.context.found.filter(|found| found.has_toolkit())?;
        let (wanted, version) = (manifest.requirement()?, found.toolchain.toolkit.version());
        (!wanted.matches(version)).then(|| format!(
            "`{name}` asks for CUDA {wanted}, and the toolkit is {}; set `cuda` in `[project]` to a version that both accept, or build with `--cuda`",
            version.release()
        ))
    }

    /// The build's profile, or the first that it inherits from which `manifest` has too.
    fn nearest_profile(&self, manifest: &Manifest) -> String {
        let of_main = self.assembly.origins.files[0].tree.get("profile");
        let parent = |name: &&str| Some(of_main?.get(name)?.get("inherits")?.name());
        let is_known = |name: &&str| {
            *name == "debug" || manifest.named("profile").any(|(key, _)| key.name() == *name)
        };
        let line = std::iter::successors(Some(self.context.profile), parent);
        line.take(MAX_DEPTH).find(is_known).unwrap_or("release").to_owned()
    }

    /// Makes the targets known that this manifest gives to trees without a manifest.
    pub(super) fn declare_described_targets(&mut self) -> Vec<Rc<Declared<'a>>> {
        let mut declared = Vec::new();
        for (key, table) in self.manifest.named("dependency") {
            let Some(within) = self.within_tree(key) else { continue };
            for (name, target) in table.entries_of("target") {
                declared.extend(self.declare_targets(name, target, within.clone()));
            }
        }
        declared
    }

    /// If the dependency `alias` is a tree without a manifest: its name in the whole project, its
    /// folder, and that of its headers if it knows them.
    fn tree(&self, alias: &str) -> Option<(&str, &FilePath, Option<&FilePath>)> {
        let Link::Present(name) = self.dependencies.get(alias)? else { return None };
        let Content::Tree { dir, headers } = &self.assembly.resolved[name].content else {
            return None;
        };
        Some((name, dir, headers.as_ref()))
    }

    fn within_tree(&self, key: &'a Node) -> Option<Within<'a>> {
        let tree = DescribedTree { alias: key.name(), dir: self.tree(key.name())?.1.clone() };
        Some(Within { tree: Some(tree), each: None })
    }

    /// Reads the usage requirements of trees, and those targets, each of which has them too.
    pub(super) fn describe_trees(&mut self, described: &[Rc<Declared<'a>>]) {
        for (key, table) in self.manifest.named("dependency") {
            let Some(within) = self.within_tree(key) else { continue };
            let mut usage = Usage::default();
            self.within = within;
            self.public_usage(table, &mut usage);
            self.within = Within::default();
            let has_dirs = table.get("include-dirs").or(table.get("system-include-dirs")).is_some();
            let headers = self.tree(key.name()).and_then(|(.., headers)| headers);
            usage.include_dirs.extend(headers.filter(|_| !has_dirs).cloned());

            let is_own = |declared: &&Rc<Declared<'a>>| {
                declared.within.tree.as_ref().is_some_and(|tree| tree.alias == key.name())
            };
            for declared in described.iter().filter(is_own) {
                let Some(mut target) = self.target(declared) else { continue };
                let written = std::mem::replace(&mut target.public, usage.clone());
                target
                    .public
                    .deps
                    .retain(|dep| described.iter().filter(is_own).all(|other| other.name != *dep));
                target.public.extend(&written);
                self.add_described(target, declared.key);
            }
            if let Some(name) = self.interface_of(key.name()) {
                let mut target = Target::new(&name, TargetKind::Interface);
                target.public = usage;
                self.assembly.origins.owners.insert(name, key.place.clone());
                self.assembly.targets.push(target);
            }
        }
    }

    /// The name of the target that has the usage requirements of this manifest's tree `alias`.
    ///
    /// Each user of a tree has its own.
    pub(super) fn interface_of(&self, alias: &str) -> Option<String> {
        let (_, table) = self.manifest.named("dependency").find(|(key, _)| key.name() == alias)?;
        let (name, _, headers) = self.tree(alias)?;
        let user = self.owner.name.as_deref().map_or(String::new(), |owner| format!("+{owner}"));
        let has_usage = usage_key(table).is_some() || headers.is_some();
        has_usage.then(|| cuda_model::internal::qualified(name, &format!("usage+{alias}{user}")))
    }

    /// Several manifests may describe one target of a tree. It is built once, and the main one decides.
    fn add_described(&mut self, target: Target, key: &Node) {
        let assembly = &mut self.assembly;
        let Some(earlier) = assembly.targets.iter_mut().find(|other| other.name == target.name)
        else {
            return assembly.targets.push(target);
        };
        let tree = target.dependency().unwrap_or_default();
        if self.owner.name.is_none() {
            *earlier = target;
        } else if *earlier != target && assembly.resolved[tree].declarer.is_some() {
            let message = format!(
                "another dependency describes `{}` differently, and it is built once; describe it in the main manifest, under `[dependency.{tree}]`",
                target.name
            );
            self.error(key, message);
        }
    }
}

/// What every target of a dependency starts from: the settings of its project and of its profile,
/// without those that its user decides.
pub(super) fn common_settings(project: &Project, profile: &str) -> Settings {
    let parent = |name: &&str| match *name {
        "release" | "debug" => None,
        _ => Some(project.profiles.get(*name)?.inherits.as_deref().unwrap_or("release")),
    };
    let line: Vec<&str> = std::iter::successors(Some(profile), parent).take(MAX_DEPTH).collect();
    let mut settings = project.settings.clone();
    let profiles = line.into_iter().rev().filter_map(|name| project.profiles.get(name));
    profiles.for_each(|profile| settings.merge(&profile.settings));
    (settings.architectures, settings.msvc_runtime) = (None, None);
    settings
}
