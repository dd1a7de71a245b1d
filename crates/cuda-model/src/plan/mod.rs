//! From a project and a toolchain to the one graph of actions.

mod architectures;
mod check;
mod checks;
mod commands;
mod compile;
mod consumers;
mod deps;
mod device;
mod device_link;
mod emulation;
mod files;
mod hidden_paths;
mod inherited;
mod keep;
mod link;
mod link_architectures;
mod link_args;
mod link_line;
mod link_requests;
mod long_lines;
mod lookups;
mod outside_libraries;
mod preprocessor;
mod recipe;
mod relink;
mod sources;
mod standard;
mod user_flags;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use cuda_arch::{ArchSet, Flags, Request};

pub use self::checks::{PlannedChecks, check_target, plan_checks, project_of_checks};
pub use self::consumers::package_consumers;
pub use self::deps::needed_names;
use self::deps::{Dep, Node};
use self::device_link::Relocatable;
use self::inherited::Inherited;
pub use self::keep::KEEP_MARKER;
pub use self::lookups::{Lookups, options_files};
use self::user_flags::UserFlags;
use crate::names::folder_name;
use crate::{
    Action, ActionGraph, ActionKind, FilePath, Goal, Layout, LinkItem, PlanError, Problem, Product,
    Project, Settings, TargetKind, Toolchain, Usage,
};

/// What a plan depends on besides the project and the toolchain.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct PlanOptions {
    /// Where the project lies and where it is built.
    pub layout: Layout,
    /// The profile. By default, `release`.
    pub profile: String,
    /// Architectures that replace the project's and the profile's, with where they come from.
    pub architectures: Option<(Request, String)>,
    /// Flags that follow the project's own, as from `CUDAFLAGS` and `LDFLAGS`.
    pub flags: Flags,
    /// Flags that stand first in every run of nvcc.
    pub nvcc_prepend: Vec<String>,
    /// Flags that stand last in every run of nvcc.
    pub nvcc_append: Vec<String>,
    /// A command that every compile is run through, such as `sccache`.
    pub launcher: Vec<String>,
    /// Whether each separable static library gets a [`Product::device_link`], for users outside the project.
    pub export_device_links: bool,
    /// Whether each [`Product::link`] is worked out. It is on by default. Building needs none, and
    /// for a long chain of libraries they are most of the plan.
    pub describe_links: bool,
    /// The words of the options files that flags for nvcc name, by their paths as written.
    #[doc(hidden)]
    pub options_files: BTreeMap<String, Vec<String>>,
    /// Whether the toolkit's, the build's and outside headers' directories are kept out of
    /// `__FILE__` and of the host's debug information, as the project's root always is of the first.
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(default))]
    pub hide_paths: bool,
    /// Targets that are linked a second time, into `relinked/NAME`, each with its run path there.
    /// That replaces the entries which lead to this machine's directories.
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(default))]
    pub relink: BTreeMap<String, Vec<String>>,
    /// Whether nvcc keeps its intermediate files, below `keep` in the build directory.
    #[doc(hidden)]
    #[cfg_attr(feature = "serde", serde(default))]
    pub keep: bool,
}

impl PlanOptions {
    /// The options for a release build.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            profile: "release".to_owned(),
            architectures: None,
            flags: Flags::default(),
            nvcc_prepend: Vec::new(),
            nvcc_append: Vec::new(),
            launcher: Vec::new(),
            export_device_links: false,
            describe_links: true,
            options_files: BTreeMap::new(),
            hide_paths: false,
            relink: BTreeMap::new(),
            keep: false,
        }
    }

    /// Whether a plan of `project` depends on the local GPUs, so that they must be probed.
    pub fn needs_gpus(&self, project: &Project) -> bool {
        let base = project.base_settings(&self.profile).unwrap_or_default();
        let common =
            self.architectures.as_ref().map(|(request, _)| request).or(base.architectures.as_ref());
        project.targets.iter().filter(|target| target.all_sources().next().is_some()).any(
            |target| {
                let mut files = target
                    .narrower_settings()
                    .filter_map(|settings| settings.architectures.as_ref());
                let own = target.settings.architectures.as_ref().or(common);
                own.is_none_or(Request::needs_gpus) || files.any(Request::needs_gpus)
            },
        )
    }
}

/// Plans every target of `project`. All its problems are reported at once.
pub fn plan(
    project: &Project,
    toolchain: &Toolchain,
    options: &PlanOptions,
) -> Result<ActionGraph, PlanError> {
    let mut base = project.base_settings(&options.profile)?;
    let mut base_of_dependencies = project.base_of_dependencies(&options.profile)?;
    if let Some((request, _)) = &options.architectures {
        base.architectures = Some(request.clone());
        base_of_dependencies.architectures = Some(request.clone());
    }
    let mut problems = check::project(project);
    let (nodes, order) = deps::resolve(project, &base, toolchain, &options.layout, &mut problems);
    let mut planner = Planner::new(project, toolchain, options, base, &nodes);
    (planner.problems, planner.base_of_dependencies) = (problems, base_of_dependencies);
    for index in order {
        let known = planner.problems.len();
        match project.targets.get(index) {
            Some(_) => planner.target(index),
            None => planner.command(index),
        }
        for problem in &mut planner.problems[known..] {
            problem.target.get_or_insert_with(|| nodes[index].name.to_owned());
        }
    }
    planner.check_relinks();
    planner.groups();
    let Planner { mut graph, mut problems, .. } = planner;
    keep::redirect(&mut graph, &toolchain.toolkit.nvcc, options.keep);
    files::require_built_inputs(&mut graph.actions, &graph.files);
    if problems.is_empty() {
        problems = check::graph(&graph);
    }
    let mut seen = BTreeSet::new();
    problems.retain(|problem| seen.insert(problem.message.clone()));
    if problems.is_empty() { Ok(graph) } else { Err(PlanError(problems)) }
}

/// The unknown names and the cycles among a project's dependencies, found without planning anything.
pub fn dependency_problems(
    project: &Project,
    toolchain: &Toolchain,
    layout: &Layout,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    deps::resolve(project, &project.settings, toolchain, layout, &mut problems);
    problems
}

/// The state of one plan. Nodes are planned after their dependencies.
struct Planner<'a> {
    project: &'a Project,
    toolchain: &'a Toolchain,
    options: &'a PlanOptions,
    layout: &'a Layout,
    base: Settings,
    base_of_dependencies: Settings,
    nodes: &'a [Node<'a>],
    /// The index of each node by its name.
    indices: HashMap<&'a str, usize>,
    planned: Vec<Planned>,
    resolved: Vec<(Option<Request>, Option<ArchSet>)>,
    copies: BTreeSet<(FilePath, FilePath)>,
    env: Arc<[(String, Option<String>)]>,
    cuda_tools: Arc<[String]>,
    host_tools: Arc<[String]>,
    graph: ActionGraph,
    problems: Vec<Problem>,
}

/// What the dependents of a node need to know of it.
#[derive(Debug, Clone, Default)]
struct Planned {
    /// The target's settings over the base, without what dependencies bring.
    settings: Settings,
    /// What the planner adds to the public usage: include directories of generated files, defines.
    exports: Usage,
    /// Generated files that must exist before a dependent compiles.
    generated: Vec<FilePath>,
    /// All that it and its public dependencies give to a dependent's compiles.
    passed_on: Rc<Inherited>,
    /// Its place among the graph's products.
    product: Option<usize>,
    /// The objects of its own sources.
    objects: Vec<Object>,
    /// Whether a dependent takes in objects from it, or through it.
    passes_objects: bool,
    /// The relocatable code in its archive.
    archived_code: Vec<Rc<Relocatable>>,
    /// The file that dependents link.
    library: Option<FilePath>,
    /// Its second link, with another run path.
    relinked: Option<FilePath>,
    /// The files that must exist for it to be used.
    outputs: Vec<FilePath>,
    /// Whether it has or depends on CUDA code.
    uses_cuda: bool,
    /// The libraries of the driver that it links, itself or through others.
    driver: Vec<LinkItem>,
    /// Whether it loads the shared CUDA runtime.
    shared_runtime: bool,
    /// Whether it is an archive that holds its own device link.
    prelinked: bool,
}

#[derive(Debug, Clone)]
struct Object {
    path: FilePath,
    relocatable: Option<Rc<Relocatable>>,
}

impl<'a> Planner<'a> {
    fn new(
        project: &'a Project,
        toolchain: &'a Toolchain,
        options: &'a PlanOptions,
        base: Settings,
        nodes: &'a [Node<'a>],
    ) -> Self {
        // nvcc would read these unseen. Their values are in the arguments instead.
        let folded = ["NVCC_APPEND_FLAGS", "NVCC_CCBIN", "NVCC_PREPEND_FLAGS"]
            .map(|name| (name.to_owned(), None));
        let graph = ActionGraph::for_toolchain(options.layout.clone(), toolchain);
        Self {
            project,
            toolchain,
            options,
            layout: &options.layout,
            base,
            base_of_dependencies: Settings::default(),
            nodes,
            indices: nodes.iter().enumerate().map(|(index, node)| (node.name, index)).collect(),
            planned: vec![Planned::default(); nodes.len()],
            resolved: Vec::new(),
            copies: BTreeSet::new(),
            env: toolchain.env.iter().cloned().chain(folded).collect(),
            cuda_tools: graph.tools.as_slice().into(),
            host_tools: toolchain.host_tools().into(),
            graph,
            problems: Vec::new(),
        }
    }

    fn target(&mut self, index: usize) {
        let target = &self.project.targets[index];
        let mut settings = self.base_of(index).clone();
        settings.merge(&target.settings);
        settings.usage.extend(&target.public);
        self.planned[index].settings = settings;

        let sources = self.sources(index);
        let reports: Vec<_> = sources.iter().filter_map(|source| source.report.clone()).collect();
        let uses_cuda = !reports.is_empty()
            || self.nodes[index].edges.iter().any(|edge| match edge.dep {
                Dep::Node(other) => {
                    self.planned[other].uses_cuda && self.nodes[other].passes_usage()
                }
                Dep::Library(name, library) => {
                    let is_toolkits = |dir| self.toolchain.toolkit.include_dirs.contains(dir);
                    name.starts_with("cuda::")
                        || library.shared_runtime
                        || library.include_dirs.iter().any(is_toolkits)
                }
            });
        self.planned[index].uses_cuda = uses_cuda;

        let mut product = Product {
            name: target.name.clone(),
            kind: target.kind,
            file: target.output(&self.toolchain.platform),
            artifacts: Vec::new(),
            device_files: Vec::new(),
            sources: reports,
            include_dirs: Vec::new(),
            system_include_dirs: Vec::new(),
            defines: Vec::new(),
            min_std: None,
            link: Vec::new(),
            link_candidates: Vec::new(),
            rpath: Vec::new(),
            runtime_dirs: Vec::new(),
            device_link: None,
            test: target.test,
            args: target.args.clone(),
            working_dir: target.working_dir.clone(),
            group: target.group.clone(),
        };
        if target.kind.is_device() {
            self.device_files(index, &sources, &mut product);
        } else {
            self.objects(index, &sources);
            self.choose_emulated_device(index, &sources);
            self.warn_of_gpu_libraries(index);
            self.binary(index, &mut product);
        }
        self.data(index, &mut product);
        self.pass_on(index);
        self.describe_usage(index, &mut product);

        let mut outputs = product.artifacts.clone();
        outputs.extend(self.planned[index].relinked.clone());
        outputs.extend_from_slice(&self.planned[index].generated);
        outputs.extend(self.made_first(index));
        // A program that it only runs or loads is built with it, and so is what an interface stands for.
        for other in self.nodes[index].edges.iter().filter_map(|edge| edge.dep.node()) {
            if target.kind == TargetKind::Interface || !self.nodes[other].is_linkable() {
                outputs.extend_from_slice(&self.planned[other].outputs);
            }
        }
        self.finish(index, unique(outputs));
        self.planned[index].product = Some(self.graph.products.len());
        self.graph.products.push(product);
    }

    /// Adds a goal for each group of targets. One of them may have the group's name, and then stands for all.
    fn groups(&mut self) {
        let mut groups: BTreeMap<&str, Vec<FilePath>> = BTreeMap::new();
        for (target, planned) in self.project.targets.iter().zip(&self.planned) {
            if let Some(group) = &target.group {
                groups.entry(group).or_default().extend_from_slice(&planned.outputs);
            }
        }
        self.graph.goals.retain(|goal| !groups.contains_key(goal.name.as_str()));
        for (name, outputs) in groups {
            self.graph.goals.push(Goal { name: name.to_owned(), outputs: unique(outputs) });
        }
    }

    /// The product of a target that has been planned.
    fn product_of(&self, index: usize) -> Option<&Product> {
        self.graph.products.get(self.planned[index].product?)
    }

    fn finish(&mut self, index: usize, outputs: Vec<FilePath>) {
        self.graph
            .goals
            .push(Goal { name: self.nodes[index].name.to_owned(), outputs: outputs.clone() });
        self.planned[index].outputs = outputs;
    }

    /// An action of the toolchain, with its environment and its tools.
    fn tool_action(
        &self,
        kind: ActionKind,
        description: String,
        args: Vec<String>,
        output: FilePath,
        cuda: bool,
    ) -> Action {
        let mut action = Action::new(kind, description, args, output);
        action.env = self.env.clone();
        action.tools = if cuda { &self.cuda_tools } else { &self.host_tools }.clone();
        action
    }

    /// The free-form flags of a run of nvcc: `own`, and those from the environment around them.
    fn nvcc_flags<'f>(&'f self, own: &'f [String]) -> impl Iterator<Item = &'f String> {
        self.options.nvcc_prepend.iter().chain(own).chain(&self.options.nvcc_append)
    }

    /// The same flags, read.
    fn user_flags(&self, own: &[String]) -> UserFlags {
        UserFlags::new(self.nvcc_flags(own), &self.options.options_files)
    }

    /// The value, or `None` with the problem on record.
    fn checked<T>(&mut self, result: Result<T, impl Into<Problem>>) -> Option<T> {
        result.map_err(|problem| self.problems.push(problem.into())).ok()
    }

    fn msvc(&self) -> bool {
        self.toolchain.host.family == cuda_arch::HostFamily::Msvc
    }

    /// The path of a target's intermediate file.
    fn intermediate(&self, index: usize, name: &str) -> FilePath {
        FilePath::Build(format!("obj/{}/{name}", folder_name(self.nodes[index].name)))
    }

    fn object_suffix(&self) -> &'static str {
        if self.msvc() { ".obj" } else { ".o" }
    }
}

/// `items` with only the first of each value.
pub fn unique<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

fn strings<const N: usize>(words: [&str; N]) -> [String; N] {
    words.map(str::to_owned)
}
