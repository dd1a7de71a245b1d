//! Finds the edges of each node: the dependencies that it names, and the makers of the files that it reads.

use std::collections::{BTreeMap, HashMap};
use std::iter::repeat;

use cuda_arch::Flags;

use super::nodes::{BaseSettings, ByNode, Dep, Edge, Item, Node, NodeId, Resolved};
use crate::command::Command;
use crate::error::{Problem, near_miss};
use crate::lists::unique;
use crate::path::{FilePath, Layout};
use crate::plan::named_files::{named_by, named_in, read_by_compiler};
use crate::platform::Platform;
use crate::project::Project;
use crate::settings::Usage;
use crate::target::{Target, TargetKind};
use crate::toolchain::Library;

type Libraries = BTreeMap<String, Result<Library, String>>;

struct Resolver<'a, 'b> {
    resolved: Resolved<'a>,
    libraries: &'a Libraries,
    layout: &'b Layout,
    /// What the project and the profile give to each target that is no dependency's.
    common: &'b Usage,
    /// The node that makes each file.
    made: HashMap<FilePath, NodeId>,
}

/// Runs the first pass. A name that stands for nothing is added to `problems`, and gives no edge.
pub(crate) fn resolve<'a>(
    project: &'a Project,
    bases: &BaseSettings,
    platform: &Platform,
    libraries: &'a Libraries,
    layout: &Layout,
    problems: &mut Vec<Problem>,
) -> Resolved<'a> {
    let resolved = Resolved::without_edges(project, bases);
    let items: Vec<_> = resolved.nodes().map(|node| (node.id, node.item)).collect();
    let mut made = HashMap::new();
    for &(id, item) in &items {
        match item {
            Item::Target(target) => made.extend(target.output(platform).map(|file| (file, id))),
            Item::Command(command) => {
                made.extend(command.all_outputs().into_iter().zip(repeat(id)))
            }
        }
    }
    let mut resolver =
        Resolver { resolved, libraries, layout, common: &bases.of_project.usage, made };
    for &(id, item) in &items {
        match item {
            Item::Target(target) => {
                resolver.resolved.nodes[id].edges = resolver.edges(target, problems);
                resolver.resolved.nodes[id].makers = resolver.makers_for(target, problems);
            }
            Item::Command(command) => {
                let mut makers =
                    resolver.makers_of(command.inputs.iter().chain(&named_by(command, layout)));
                makers.retain(|maker| *maker != id);
                resolver.resolved.nodes[id].makers = makers;
            }
        }
    }
    resolver.add_makers_of_flags(items.iter().map(|(id, _)| *id).zip(&project.targets));
    resolver.resolved
}

impl<'a> Resolver<'a, '_> {
    fn edges(&self, target: &Target, problems: &mut Vec<Problem>) -> Vec<Edge<'a>> {
        let of_files = target.narrower_settings().flat_map(|settings| &settings.usage.deps);
        let is_common = |name: &&String| **name != target.name && target.dependency().is_none();
        // An interface has nothing of its own that a private dependency could be for.
        let names = (target.public.deps.iter().zip(repeat(true)))
            .chain(
                target.settings.usage.deps.iter().zip(repeat(target.kind == TargetKind::Interface)),
            )
            .chain(of_files.chain(self.common.deps.iter().filter(is_common)).zip(repeat(false)));
        let mut edges = Vec::new();
        for (name, public) in names {
            match self.find(name) {
                Ok(dep) => edges.push(Edge { dep, public }),
                Err(why) => {
                    problems.push(Problem::about(name, why).under("deps").within(&target.name))
                }
            }
        }
        edges
    }

    fn find(&self, name: &str) -> Result<Dep<'a>, String> {
        match (self.resolved.id(name), self.libraries.get_key_value(name)) {
            (Some(id), _) => Ok(Dep::Node(id)),
            (_, Some((name, Ok(library)))) => Ok(Dep::Library(name, library)),
            (_, Some((_, Err(why)))) => Err(why.clone()),
            (None, None) => {
                let known = self.resolved.nodes().map(|node| node.name);
                let known = known.chain(self.libraries.keys().map(String::as_str));
                let fix = near_miss(name, known.chain(["openmp", "threads", "mpi"])).unwrap_or_else(|| {
                    format!("write `cuda::{name}` for a library of the toolkit, `pkg::{name}` for pkg-config, or put it in `libs`")
                });
                Err(format!("there is no target or library `{name}`; {fix}"))
            }
        }
    }

    /// The makers of a target's sources, data and include directories, and what it is built after.
    fn makers_for(&self, target: &Target, problems: &mut Vec<Problem>) -> Vec<NodeId> {
        let mut makers = self.makers_of(target.all_sources().chain(&target.data));
        let usages = [&target.settings.usage, &target.public].into_iter();
        for dir in
            usages.flat_map(|usage| usage.include_dirs.iter().chain(&usage.system_include_dirs))
        {
            // Such a command would otherwise be dropped as unused, or not be run in time.
            if let Some((id, command)) = self.command_above(&self.layout.classify(dir))
                && (target.dependency().is_some() || command.folder)
            {
                makers.push(id);
            }
        }
        for name in target.build_after.iter().filter(|name| **name != target.name) {
            match self.resolved.id(name) {
                Some(id) => makers.push(id),
                None => {
                    let message = format!("there is no target `{name}` to build first");
                    problems.push(Problem::about(name, message).within(&target.name));
                }
            }
        }
        makers
    }

    fn makers_of<'p>(&self, paths: impl Iterator<Item = &'p FilePath>) -> Vec<NodeId> {
        let maker = |path: FilePath| {
            let of_device_code = || Some(self.owner(&path, "device/")?.id);
            // The files in a command's folder may not be known yet, so a path may name only the folder.
            let of_command = || Some(self.command_above(&path)?.0);
            self.made.get(&path).copied().or_else(of_device_code).or_else(of_command)
        };
        unique(paths.map(|path| self.layout.classify(path)).filter_map(maker))
    }

    /// The node whose folder below `top` holds `path`.
    fn owner(&self, path: &FilePath, top: &str) -> Option<&Node<'a>> {
        let FilePath::Build(relative) = path else { return None };
        self.resolved.owner_of(relative.strip_prefix(top)?.split('/').next()?)
    }

    /// The command whose folder holds `path`.
    fn command_above(&self, path: &FilePath) -> Option<(NodeId, &'a Command)> {
        let node = self.owner(path, "gen/")?;
        if let Item::Command(command) = node.item { Some((node.id, command)) } else { None }
    }

    /// A file that a flag names, such as a linker's script, must be made before it is read.
    fn add_makers_of_flags(&mut self, targets: impl Iterator<Item = (NodeId, &'a Target)> + Clone) {
        let of_usage = |usage: &Usage| {
            let Flags { cuda, host, ptxas, cxx, c, link, device_link, .. } = &usage.flags;
            let compiled =
                read_by_compiler([cuda, host, ptxas, cxx, c].into_iter().flatten(), self.layout);
            let linked =
                named_in([link, device_link, &usage.libs].into_iter().flatten(), self.layout);
            [compiled, linked]
                .map(|paths| Vec::from_iter(paths.iter().flat_map(|path| self.made.get(path))))
        };
        let (resolved, common) = (&mut self.resolved, of_usage(self.common));
        let mut of_links: ByNode<Vec<NodeId>> = resolved.table();
        for (id, target) in targets.clone() {
            let common = target.dependency().is_none().then(|| common.clone());
            for [compiled, linked] in target.all_usage().map(of_usage).chain(common) {
                resolved.nodes[id]
                    .makers
                    .extend(compiled.into_iter().filter(|maker| **maker != id));
                of_links[id].extend(linked);
            }
        }
        if targets.clone().all(|(id, _)| of_links[id].is_empty()) {
            return;
        }
        // A library's link flags are read only by the link of what it becomes part of.
        let links =
            |target: &Target| target.kind.is_linked() || target.settings.device_link == Some(true);
        for (id, _) in targets.filter(|(_, target)| links(target)) {
            let parts = resolved
                .reach(id, |_, edge| edge.dep.node().is_some_and(|to| resolved[to].is_linkable()));
            let parts = parts.into_iter().filter_map(Dep::node).chain([id]);
            let makers = parts.flat_map(|part| &of_links[part]).filter(|maker| **maker != id);
            resolved.nodes[id].makers.extend(makers);
        }
    }
}
