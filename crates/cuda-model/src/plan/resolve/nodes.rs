//! The result of the first pass: the nodes and their edges, which are walked without recursion.

use std::collections::{HashMap, HashSet};
use std::ops::{Index, IndexMut};

use crate::command::Command;
use crate::error::Problem;
use crate::names::{folder_name, name_of_folder};
use crate::path::FilePath;
use crate::plan::options::PlanOptions;
use crate::project::Project;
use crate::settings::{Runtime, Settings};
use crate::target::{Target, TargetKind};
use crate::toolchain::Library;

/// Names a node of one project.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NodeId(usize);

/// A value for each node.
pub(crate) struct ByNode<T>(Vec<T>);

/// The nodes of a project: first its targets, and then its commands.
pub(crate) struct Resolved<'a> {
    pub(super) nodes: ByNode<Node<'a>>,
    ids: HashMap<&'a str, NodeId>,
    /// The CUDA runtime that the project or its profile asks for.
    pub(crate) runtime: Option<Runtime>,
}

/// A target or a command.
pub(crate) struct Node<'a> {
    pub(crate) id: NodeId,
    pub(crate) name: &'a str,
    pub(crate) item: Item<'a>,
    /// A target's settings over the project's and the profile's, without what dependencies bring.
    pub(crate) settings: Settings,
    pub(crate) edges: Vec<Edge<'a>>,
    /// The nodes that make files which this one reads.
    pub(crate) makers: Vec<NodeId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    Target(&'a Target),
    Command(&'a Command),
}

#[derive(Clone, Copy)]
pub(crate) struct Edge<'a> {
    pub(crate) dep: Dep<'a>,
    pub(crate) public: bool,
}

/// What a name in `deps` stands for.
#[derive(Clone, Copy)]
pub(crate) enum Dep<'a> {
    Node(NodeId),
    Library(&'a str, &'a Library),
}

/// The settings that those of each target are laid over.
#[derive(Default)]
pub(crate) struct BaseSettings {
    pub(super) of_project: Settings,
    pub(super) of_dependencies: Settings,
}

impl BaseSettings {
    pub(crate) fn new(project: &Project, options: &PlanOptions) -> Result<Self, Problem> {
        let mut of_project = project.base_settings(&options.profile)?;
        let mut of_dependencies = project.base_of_dependencies(&options.profile)?;
        if let Some((request, _)) = &options.architectures {
            of_project.architectures = Some(request.clone());
            of_dependencies.architectures = Some(request.clone());
        }
        Ok(Self { of_project, of_dependencies })
    }

    fn for_target(&self, target: &Target) -> Settings {
        let mut settings =
            target.dependency().map_or(&self.of_project, |_| &self.of_dependencies).clone();
        settings.merge(&target.settings);
        settings.usage.extend(&target.public);
        settings
    }
}

impl<'a> Resolved<'a> {
    pub(super) fn without_edges(project: &'a Project, bases: &BaseSettings) -> Self {
        let targets = project.targets.iter().map(Item::Target);
        let items = targets.chain(project.commands.iter().map(Item::Command));
        let node = |(item, id)| {
            let (name, settings) = match item {
                Item::Target(target) => (&target.name, bases.for_target(target)),
                Item::Command(command) => (&command.name, Settings::default()),
            };
            Node { id, name, item, settings, edges: Vec::new(), makers: Vec::new() }
        };
        let nodes: Vec<Node<'a>> = items.zip((0..).map(NodeId)).map(node).collect();
        let ids = nodes.iter().map(|node| (node.name, node.id)).collect();
        Self { nodes: ByNode(nodes), ids, runtime: bases.of_project.runtime }
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node<'a>> {
        self.nodes.0.iter()
    }

    pub(crate) fn id(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied()
    }

    pub(super) fn has_unique_names(&self) -> bool {
        self.ids.len() == self.nodes.0.len()
    }

    /// A table with the default value for each node.
    pub(crate) fn table<T: Default>(&self) -> ByNode<T> {
        ByNode(self.nodes().map(|_| T::default()).collect())
    }

    /// The node whose folder has this name.
    pub(crate) fn owner_of(&self, folder: &str) -> Option<&Node<'a>> {
        self.id(&name_of_folder(folder)).map(|id| &self[id])
    }

    /// The nodes among `deps`.
    pub(crate) fn among(&self, deps: &[Dep<'_>]) -> impl Iterator<Item = &Node<'a>> {
        deps.iter().filter_map(|dep| dep.node()).map(|id| &self[id])
    }

    /// All that `root` reaches over the edges that `follow` allows, given the node they start from.
    ///
    /// Each comes once, before what it depends on, and otherwise in the order written: link order.
    pub(crate) fn reach(
        &self,
        root: NodeId,
        follow: impl Fn(&Node<'a>, &Edge<'a>) -> bool,
    ) -> Vec<Dep<'a>> {
        let mut reversed = Vec::new();
        let (mut seen_nodes, mut seen_libraries) = (HashSet::new(), HashSet::new());
        let mut stack = vec![(root, self[root].edges.iter().rev())];
        while let Some(&mut (id, ref mut rest)) = stack.last_mut() {
            match rest.find(|edge| follow(&self[id], edge)).map(|edge| edge.dep) {
                Some(Dep::Node(child)) if seen_nodes.insert(child) => {
                    stack.push((child, self[child].edges.iter().rev()))
                }
                Some(dep @ Dep::Library(name, _)) if seen_libraries.insert(name) => {
                    reversed.push(dep)
                }
                Some(_) => {}
                None => {
                    stack.pop();
                    reversed.extend((id != root).then_some(Dep::Node(id)));
                }
            }
        }
        reversed.reverse();
        reversed
    }
}

impl<'a> Node<'a> {
    pub(crate) fn target(&self) -> Option<&'a Target> {
        if let Item::Target(target) = self.item { Some(target) } else { None }
    }

    /// Whether it is a target of this kind.
    pub(crate) fn is(&self, kind: TargetKind) -> bool {
        self.target().is_some_and(|target| target.kind == kind)
    }

    /// Whether depending on it puts something on a link line.
    pub(crate) fn is_linkable(&self) -> bool {
        use TargetKind::{Interface, Object, Shared, Static};
        [Static, Shared, Object, Interface].into_iter().any(|kind| self.is(kind))
    }

    /// Whether depending on it changes how a dependent compiles.
    pub(crate) fn passes_usage(&self) -> bool {
        !self.is(TargetKind::Executable) && !self.is(TargetKind::Module)
    }

    /// The nodes that it depends on directly.
    pub(crate) fn dependencies(&self) -> impl Iterator<Item = NodeId> {
        self.edges.iter().filter_map(|edge| edge.dep.node())
    }

    /// The nodes that must be planned before it.
    pub(super) fn prerequisites(&self) -> impl Iterator<Item = NodeId> {
        self.dependencies().chain(self.makers.iter().copied())
    }

    /// The path of one of its intermediate files.
    pub(crate) fn intermediate(&self, name: &str) -> FilePath {
        FilePath::Build(format!("obj/{}/{name}", folder_name(self.name)))
    }
}

impl Dep<'_> {
    pub(crate) fn node(self) -> Option<NodeId> {
        if let Self::Node(id) = self { Some(id) } else { None }
    }
}

impl<'a> Index<NodeId> for Resolved<'a> {
    type Output = Node<'a>;

    fn index(&self, id: NodeId) -> &Node<'a> {
        &self.nodes[id]
    }
}

impl<T> Index<NodeId> for ByNode<T> {
    type Output = T;

    fn index(&self, id: NodeId) -> &T {
        &self.0[id.0]
    }
}

impl<T> IndexMut<NodeId> for ByNode<T> {
    fn index_mut(&mut self, id: NodeId) -> &mut T {
        &mut self.0[id.0]
    }
}
