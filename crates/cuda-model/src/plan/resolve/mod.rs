//! The first pass: a node for each target and command, with its dependencies found by their names.
//!
//! A caller can ask some questions that need only this pass, before it has a whole toolchain.

pub(super) mod nodes;
pub(super) mod order;
pub(super) mod packages;
pub(super) mod resolver;

use std::collections::{BTreeMap, HashSet};

use self::nodes::BaseSettings;
use self::order::planning_order;
use self::packages::{Closure, Purpose};
use self::resolver::resolve;
use super::options::PlanOptions;
use crate::consumer::Consumer;
use crate::error::Problem;
use crate::path::Layout;
use crate::platform::Platform;
use crate::project::Project;
use crate::target::TargetKind;
use crate::toolchain::Toolchain;

/// The unknown names and the cycles among a project's dependencies, found without planning anything.
pub fn dependency_problems(
    project: &Project,
    toolchain: &Toolchain,
    layout: &Layout,
) -> Vec<Problem> {
    let bases = BaseSettings { of_project: project.settings.clone(), ..BaseSettings::default() };
    let (platform, libraries, mut problems) =
        (&toolchain.platform, &toolchain.libraries, Vec::new());
    let resolved = resolve(project, &bases, platform, libraries, layout, &mut problems);
    planning_order(&resolved, &mut problems);
    problems
}

/// The names of the targets and commands that are wanted, and of all that those need.
pub fn needed_names(
    project: &Project,
    profile: &str,
    platform: &Platform,
    layout: &Layout,
    is_wanted: &dyn Fn(&str) -> bool,
) -> HashSet<String> {
    let of_project = project.base_settings(profile).unwrap_or_default();
    let (bases, libraries) =
        (BaseSettings { of_project, ..BaseSettings::default() }, BTreeMap::new());
    let resolved = resolve(project, &bases, platform, &libraries, layout, &mut Vec::new());
    let mut open: Vec<_> = resolved.nodes().filter(|node| is_wanted(node.name)).collect();
    let mut needed = HashSet::new();
    while let Some(node) = open.pop() {
        if needed.insert(node.name.to_owned()) {
            open.extend(node.prerequisites().map(|id| &resolved[id]));
        }
    }
    needed
}

/// Every consumer whose answer a plan of `project` will look for.
///
/// The toolchain needs a library with a [`package`](crate::Library::package) for each name that
/// CMake is to explain. Such a library may be empty otherwise.
pub fn package_consumers(
    project: &Project,
    toolchain: &Toolchain,
    options: &PlanOptions,
) -> Vec<Consumer> {
    let bases = BaseSettings::new(project, options).unwrap_or_default();
    let (platform, libraries) = (&toolchain.platform, &toolchain.libraries);
    let resolved = resolve(project, &bases, platform, libraries, &options.layout, &mut Vec::new());
    let mut consumers = Vec::new();
    for (node, target) in resolved.nodes().zip(&project.targets) {
        let purposes = [
            target.has_sources().then_some(Purpose::Compiles),
            (!target.kind.is_device()).then_some(Purpose::Link),
            (target.kind == TargetKind::Shared).then_some(Purpose::LinkOfUser),
        ];
        for purpose in purposes.into_iter().flatten() {
            let mut new = Closure::new(&resolved, toolchain, node, purpose).consumers;
            new.retain(|consumer| !consumers.contains(consumer));
            consumers.extend(new);
        }
    }
    consumers
}
