//! Dependencies by name, resolved to a graph that is walked without recursion.

use std::collections::{BTreeMap, HashMap, HashSet};

use cuda_arch::Flags;

use super::files::{named_by, named_in, read_by_compiler};
use crate::internal::near_miss;
use crate::names::name_of_folder;
use crate::{
    FilePath, Layout, Library, Platform, Problem, Project, Settings, Target, TargetKind, Toolchain,
    Usage,
};

/// The longest chain of dependencies. The work for a chain can grow with its square.
const MAX_DEPTH: usize = 2_000;

type Libraries = BTreeMap<String, Result<Library, String>>;

/// A target or, after the targets, a command.
pub(super) struct Node<'a> {
    pub(super) name: &'a str,
    pub(super) target: Option<&'a Target>,
    pub(super) edges: Vec<Edge<'a>>,
    /// The nodes that make files which this one reads.
    pub(super) makers: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(super) struct Edge<'a> {
    pub(super) dep: Dep<'a>,
    pub(super) public: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Dep<'a> {
    Node(usize),
    Library(&'a str, &'a Library),
}

impl Dep<'_> {
    pub(super) fn node(self) -> Option<usize> {
        match self {
            Self::Node(index) => Some(index),
            Self::Library(..) => None,
        }
    }
}

impl Node<'_> {
    pub(super) fn kind(&self) -> Option<TargetKind> {
        self.target.map(|target| target.kind)
    }

    /// The nodes that must be planned before it.
    fn prerequisites(&self) -> impl Iterator<Item = usize> {
        self.edges.iter().filter_map(|edge| edge.dep.node()).chain(self.makers.iter().copied())
    }

    /// Whether depending on it puts something on a link line.
    pub(super) fn is_linkable(&self) -> bool {
        matches!(
            self.kind(),
            Some(
                TargetKind::Static
                    | TargetKind::Shared
                    | TargetKind::Object
                    | TargetKind::Interface
            )
        )
    }

    /// Whether depending on it changes how a dependent compiles.
    pub(super) fn passes_usage(&self) -> bool {
        !matches!(self.kind(), Some(TargetKind::Executable | TargetKind::Module))
    }
}

/// The nodes, and an order in which each comes after its dependencies. It is empty if none exists.
pub(super) fn resolve<'a>(
    project: &'a Project,
    base: &Settings,
    toolchain: &'a Toolchain,
    layout: &Layout,
    problems: &mut Vec<Problem>,
) -> (Vec<Node<'a>>, Vec<usize>) {
    let nodes = nodes(project, base, &toolchain.platform, &toolchain.libraries, layout, problems);
    let names: HashSet<&str> = project.names().collect();
    let order = if nodes.len() == names.len() { sort(&nodes) } else { Ok(Vec::new()) };
    let order = order.unwrap_or_else(|problem| {
        problems.push(problem);
        Vec::new()
    });
    (nodes, order)
}

/// The names of the targets and commands that are wanted, and of all that those need.
pub fn needed_names(
    project: &Project,
    profile: &str,
    platform: &Platform,
    layout: &Layout,
    is_wanted: &dyn Fn(&str) -> bool,
) -> HashSet<String> {
    let (base, libraries) = (project.base_settings(profile).unwrap_or_default(), BTreeMap::new());
    let nodes = nodes(project, &base, platform, &libraries, layout, &mut Vec::new());
    let mut open: Vec<&Node<'_>> = nodes.iter().filter(|node| is_wanted(node.name)).collect();
    let mut needed = HashSet::new();
    while let Some(node) = open.pop() {
        if needed.insert(node.name.to_owned()) {
            open.extend(node.prerequisites().map(|index| &nodes[index]));
        }
    }
    needed
}

fn nodes<'a>(
    project: &'a Project,
    base: &Settings,
    platform: &Platform,
    libraries: &'a Libraries,
    layout: &Layout,
    problems: &mut Vec<Problem>,
) -> Vec<Node<'a>> {
    let indices: HashMap<&str, usize> =
        project.names().enumerate().map(|(index, name)| (name, index)).collect();
    let mut made: HashMap<FilePath, usize> = HashMap::new();
    for (index, target) in project.targets.iter().enumerate() {
        made.extend(target.output(platform).map(|output| (output, index)));
    }
    for (index, command) in project.commands.iter().enumerate() {
        made.extend(
            command.all_outputs().into_iter().map(|output| (output, project.targets.len() + index)),
        );
    }
    // The target or the command whose folder below `top` holds `path`.
    let owner = |path: &FilePath, top: &str| {
        let FilePath::Build(relative) = path else { return None };
        let folder = relative.strip_prefix(top)?.split('/').next()?;
        indices.get(name_of_folder(folder).as_str()).copied()
    };
    // A folder's files are not known yet, and what includes them may name only the folder.
    let maker_of_folder =
        |path: &FilePath| owner(path, "gen/").filter(|index| *index >= project.targets.len());
    let makers = |paths: &mut dyn Iterator<Item = &FilePath>| {
        let maker = |path: FilePath| {
            let of_folders = || owner(&path, "device/").or_else(|| maker_of_folder(&path));
            made.get(&path).copied().or_else(of_folders)
        };
        super::unique(paths.map(|path| layout.classify(path)).filter_map(maker))
    };

    let mut nodes = Vec::new();
    for target in &project.targets {
        let files = target.narrower_settings().flat_map(|settings| &settings.usage.deps);
        let common = base.usage.deps.iter();
        let common = common.filter(|name| **name != target.name && target.dependency().is_none());
        // An interface has nothing of its own that a private dependency could be for.
        let interface = target.kind == TargetKind::Interface;
        let private = target
            .settings
            .usage
            .deps
            .iter()
            .map(|name| (name, interface))
            .chain(files.chain(common).map(|name| (name, false)));
        let mut edges = Vec::new();
        for (name, public) in target.public.deps.iter().map(|name| (name, true)).chain(private) {
            match find(name, &indices, project, libraries) {
                Ok(dep) => edges.push(Edge { dep, public }),
                Err(message) => {
                    problems.push(Problem::about(name, message).under("deps").within(&target.name))
                }
            }
        }
        let mut makers = makers(&mut target.all_sources().chain(&target.data));
        let usages = [&target.settings.usage, &target.public].into_iter();
        let dirs = usages.flat_map(|own| own.include_dirs.iter().chain(&own.system_include_dirs));
        let of_dirs = dirs.filter_map(|dir| maker_of_folder(&layout.classify(dir)));
        // Such a command would otherwise be dropped as unused, or not be run in time.
        makers.extend(of_dirs.filter(|index| {
            let command = &project.commands[index - project.targets.len()];
            target.dependency().is_some() || command.folder
        }));
        for name in target.build_after.iter().filter(|name| **name != target.name) {
            match indices.get(name.as_str()) {
                Some(index) => makers.push(*index),
                None => problems.push(
                    Problem::about(name, format!("there is no target `{name}` to build first"))
                        .within(&target.name),
                ),
            }
        }
        nodes.push(Node { name: &target.name, target: Some(target), edges, makers });
    }
    for command in &project.commands {
        let named = named_by(command, layout);
        let mut makers = makers(&mut command.inputs.iter().chain(&named));
        makers.retain(|maker| *maker != nodes.len());
        nodes.push(Node { name: &command.name, target: None, edges: Vec::new(), makers });
    }
    add_makers_of_flags(&mut nodes, base, &made, layout);
    nodes
}

/// A file that a flag names, such as a linker's script, must be made before it is read.
fn add_makers_of_flags(
    nodes: &mut [Node<'_>],
    base: &Settings,
    made: &HashMap<FilePath, usize>,
    layout: &Layout,
) {
    let of_usage = |usage: &Usage| {
        let Flags { cuda, host, ptxas, cxx, c, link, device_link, .. } = &usage.flags;
        let compiled = read_by_compiler([cuda, host, ptxas, cxx, c].into_iter().flatten(), layout);
        let linked = named_in([link, device_link, &usage.libs].into_iter().flatten(), layout);
        [compiled, linked].map(|paths| {
            paths.iter().filter_map(|path| made.get(path).copied()).collect::<Vec<_>>()
        })
    };
    let common = of_usage(&base.usage);
    let mut of_links = vec![Vec::new(); nodes.len()];
    for (index, node) in nodes.iter_mut().enumerate() {
        let Some(target) = node.target else { continue };
        let usages = (target.narrower_settings().map(|settings| &settings.usage))
            .chain([&target.settings.usage, &target.public]);
        let common = target.dependency().is_none().then(|| common.clone());
        for [compiled, linked] in usages.map(of_usage).chain(common) {
            node.makers.extend(compiled.into_iter().filter(|maker| *maker != index));
            of_links[index].extend(linked);
        }
    }
    if of_links.iter().all(Vec::is_empty) {
        return;
    }
    // A library's link flags are read only by the link of what it becomes part of.
    let links =
        |target: &Target| target.kind.is_linked() || target.settings.device_link == Some(true);
    for index in 0..nodes.len() {
        if nodes[index].target.is_some_and(links) {
            let parts = closure(nodes, index, |_, edge| {
                edge.dep.node().is_some_and(|to| nodes[to].is_linkable())
            });
            let makers = parts
                .into_iter()
                .filter_map(Dep::node)
                .chain([index])
                .flat_map(|part| &of_links[part]);
            nodes[index].makers.extend(makers.filter(|maker| **maker != index));
        }
    }
}

fn find<'a>(
    name: &str,
    indices: &HashMap<&str, usize>,
    project: &Project,
    libraries: &'a Libraries,
) -> Result<Dep<'a>, String> {
    if let Some(index) = indices.get(name) {
        return Ok(Dep::Node(*index));
    }
    match libraries.get_key_value(name) {
        Some((name, Ok(library))) => Ok(Dep::Library(name, library)),
        Some((_, Err(why))) => Err(why.clone()),
        None => {
            let known = project.names().chain(libraries.keys().map(String::as_str));
            let known = known.chain(["openmp", "threads", "mpi"]);
            let fix = near_miss(name, known).unwrap_or_else(|| {
                format!("write `cuda::{name}` for a library of the toolkit, `pkg::{name}` for pkg-config, or put it in `libs`")
            });
            Err(format!("there is no target or library `{name}`; {fix}"))
        }
    }
}

fn sort(nodes: &[Node<'_>]) -> Result<Vec<usize>, Problem> {
    let children = |index: usize| nodes[index].prerequisites();
    let mut order = Vec::with_capacity(nodes.len());
    let mut depth: Vec<Option<usize>> = vec![None; nodes.len()];
    let mut open = vec![false; nodes.len()];
    for root in 0..nodes.len() {
        let mut stack = vec![(root, children(root))];
        while let Some((index, rest)) = stack.last_mut() {
            let index = *index;
            if depth[index].is_some() {
                stack.pop();
                continue;
            }
            open[index] = true;
            match rest.next() {
                Some(child) if open[child] => {
                    let cycle =
                        stack.iter().map(|(index, _)| *index).skip_while(|index| *index != child);
                    let names: Vec<&str> =
                        cycle.chain([child]).map(|index| nodes[index].name).collect();
                    let message = format!(
                        "the dependencies form a cycle: {}; remove one of them",
                        names.join(" -> ")
                    );
                    return Err(Problem::about(nodes[child].name, message)
                        .under("deps")
                        .within(nodes[index].name));
                }
                Some(child) => stack.push((child, children(child))),
                None => {
                    let below = children(index).filter_map(|child| depth[child]).max().unwrap_or(0);
                    if below >= MAX_DEPTH {
                        let message = format!(
                            "dependencies may be {MAX_DEPTH} deep at most; merge some targets"
                        );
                        return Err(Problem::new(message).within(nodes[index].name));
                    }
                    (depth[index], open[index]) = (Some(below + 1), false);
                    order.push(index);
                }
            }
        }
    }
    Ok(order)
}

/// All that `root` reaches over the edges that `follow` allows, given the node they start from.
///
/// Each comes once, before what it depends on, and otherwise in the order written: link order.
pub(super) fn closure<'a>(
    nodes: &[Node<'a>],
    root: usize,
    follow: impl Fn(usize, &Edge<'a>) -> bool,
) -> Vec<Dep<'a>> {
    let mut reversed = Vec::new();
    let (mut seen_nodes, mut seen_libraries) = (HashSet::new(), HashSet::new());
    let mut stack = vec![(root, nodes[root].edges.iter().rev())];
    while let Some((index, rest)) = stack.last_mut() {
        let index = *index;
        match rest.find(|edge| follow(index, edge)).map(|edge| edge.dep) {
            Some(Dep::Node(child)) if seen_nodes.insert(child) => {
                stack.push((child, nodes[child].edges.iter().rev()))
            }
            Some(dep @ Dep::Library(name, _)) if seen_libraries.insert(name) => reversed.push(dep),
            Some(_) => {}
            None => {
                stack.pop();
                reversed.extend((index != root).then_some(Dep::Node(index)));
            }
        }
    }
    reversed.reverse();
    reversed
}
