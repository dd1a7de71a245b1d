//! Which targets an install takes.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use cuda_model::internal::{dependency_of, unique};
use cuda_model::{FilePath, LinkItem, Product, TargetKind};

use crate::error::{Error, RequestError};
use crate::plan::Plan;

/// The targets of one install.
pub(super) struct Selection<'a> {
    plan: &'a Plan,
    /// Those of the project itself.
    pub(super) own: Vec<&'a Product>,
}

/// The project's own targets but tests, objects and those that opt out.
pub(super) fn installable(plan: &Plan) -> impl Iterator<Item = &Product> {
    let withheld: BTreeSet<&str> = (plan.loaded.project.targets.iter())
        .filter(|target| !target.install || target.dependency().is_some())
        .map(|target| target.name.as_str())
        .collect();
    plan.graph.products.iter().filter(move |product| {
        !product.test
            && product.kind != TargetKind::Object
            && !withheld.contains(product.name.as_str())
    })
}

impl Plan {
    /// The names of the targets that [`install`](Self::install) takes: all but tests, objects and those that opt out.
    /// Of a dependency it takes the libraries that those need.
    pub fn installed_targets(&self) -> Vec<String> {
        let selection = Selection { plan: self, own: installable(self).collect() };
        selection.products().map(|product| product.name.clone()).collect()
    }

    /// The goals to build before these targets are installed. No name means all.
    pub fn goals_to_install(&self, names: &[String]) -> Result<Vec<String>, Error> {
        let selection = Selection::of(self, names)?;
        let makes_extra_file =
            |outputs: &[FilePath]| selection.extra_files().any(|(_, file)| outputs.contains(file));
        let makers = self.graph.goals.iter().filter(|goal| makes_extra_file(&goal.outputs));
        let targets = selection.products().map(|product| &product.name);
        Ok(unique(targets.chain(makers.map(|goal| &goal.name)).cloned()))
    }
}

impl<'a> Selection<'a> {
    /// The targets with these names, and the libraries that they need. No name means all.
    pub(super) fn of(plan: &'a Plan, names: &[String]) -> Result<Self, Error> {
        if !plan.loaded.options.describe_links {
            return Err(RequestError::LinksNotDescribed.into());
        }
        let mut named = Vec::new();
        for name in names {
            let is_meant =
                |product: &&Product| product.name == *name || product.group.as_ref() == Some(name);
            if !installable(plan).any(|product| is_meant(&product)) {
                plan.goal(name)?;
                return Err(RequestError::NotInstallable { name: name.clone() }.into());
            }
            named.extend(installable(plan).filter(is_meant));
        }
        let libraries = libraries_for(plan, &named);
        let is_taken = |product: &&Product| {
            names.is_empty() || named.contains(product) || libraries.contains(product.name.as_str())
        };
        let selection = Self { plan, own: installable(plan).filter(is_taken).collect() };
        selection.check_withheld()?;
        selection.check_folders()?;
        Ok(selection)
    }

    /// The project's own targets, and then the libraries of dependencies that those need.
    pub(super) fn products(&self) -> impl Iterator<Item = &'a Product> {
        let libraries = libraries_for(self.plan, &self.own);
        let of_dependencies = self.plan.graph.products.iter().filter(move |library| {
            dependency_of(&library.name).is_some() && libraries.contains(library.name.as_str())
        });
        self.own.iter().copied().chain(of_dependencies)
    }

    /// The files of their `install-files`, each with its folder.
    pub(super) fn extra_files(&self) -> impl Iterator<Item = &'a (String, FilePath)> {
        let targets = self
            .plan
            .loaded
            .project
            .targets
            .iter()
            .filter(|target| !target.install_files.is_empty());
        let taken =
            targets.filter(|target| self.own.iter().any(|product| product.name == target.name));
        taken.flat_map(|target| &target.install_files)
    }

    /// Refuses to leave out a library that an installed target loads, or that its users link.
    fn check_withheld(&self) -> Result<(), RequestError> {
        let (layout, platform) = (&self.plan.graph.layout, &self.plan.graph.platform);
        let targets = self.plan.loaded.project.targets.iter();
        for target in targets.filter(|target| target.dependency().is_none() && !target.install) {
            let Some(file) =
                target.output(platform).map(|file| LinkItem::File(layout.absolute(&file)))
            else {
                continue;
            };
            let needs = |user: &&Product| {
                user.link.contains(&file)
                    && (!user.kind.is_linked() || target.kind == TargetKind::Shared)
            };
            if let Some(user) = self.products().find(needs) {
                let (user, library) = (user.name.clone(), target.name.clone());
                return Err(RequestError::NotInstalled { user, library });
            }
        }
        Ok(())
    }

    fn check_folders(&self) -> Result<(), RequestError> {
        let is_inside = |dir: &&String| {
            let mut parts = Path::new(dir).components();
            !dir.is_empty()
                && parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        let mut dirs = self
            .plan
            .loaded
            .options
            .installed_lib_dir
            .iter()
            .chain(self.extra_files().map(|(dir, _)| dir));
        dirs.find(|dir| !is_inside(dir))
            .map_or(Ok(()), |dir| Err(RequestError::OutsidePrefix { dir: dir.clone() }))
    }
}

/// The names of the libraries that must be installed with `users`. A program holds all of an archive that it
/// needs, and a library's users link it themselves.
fn libraries_for<'a>(plan: &'a Plan, users: &[&Product]) -> BTreeSet<&'a str> {
    let loads_any =
        |user: &&&Product| user.runtime_dirs.iter().any(|dir| matches!(dir, FilePath::Build(_)));
    let loaders: Vec<String> =
        users.iter().filter(loads_any).map(|user| user.name.clone()).collect();
    let actions = if loaders.is_empty() { Ok(Vec::new()) } else { plan.graph.needed_for(&loaders) };
    let built: BTreeSet<&FilePath> =
        actions.iter().flatten().flat_map(|index| &plan.graph.actions[*index].outputs).collect();
    let is_needed = |library: &&Product| match (library.kind, &library.file) {
        (TargetKind::Shared, Some(_)) => library.artifacts.iter().any(|file| built.contains(file)),
        (TargetKind::Static, Some(file)) => {
            let file = LinkItem::File(plan.graph.layout.absolute(file));
            users.iter().any(|user| !user.kind.is_linked() && user.link.contains(&file))
        }
        _ => false,
    };
    plan.graph.products.iter().filter(is_needed).map(|library| library.name.as_str()).collect()
}
