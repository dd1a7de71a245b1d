//! What the last build of a graph depended on, for the tools that decide when to run cubuild again.

use std::collections::BTreeSet;

use cuda_model::{ActionGraph, Environment};

use crate::footprint::{Fact, Usage};
use crate::state::State;

/// The absolute paths of the headers and sources that the last build of `graph` read, and of the
/// other files that its tools opened.
///
/// There is no answer if that is not known of some action, which must then run in the next build.
pub fn discovered_inputs(graph: &ActionGraph) -> Option<BTreeSet<String>> {
    let (paths, are_all) = known_inputs(graph);
    are_all.then_some(paths)
}

/// Those of the [`discovered_inputs`] that are known, and whether they are all.
pub fn known_inputs(graph: &ActionGraph) -> (BTreeSet<String>, bool) {
    let (state, _) = State::load(graph.layout.build_dir());
    let (mut paths, mut are_all) = (BTreeSet::new(), true);
    for group in graph.actions.iter().flat_map(|action| state.footprint(action)) {
        for (name, fact) in &group.facts {
            match fact {
                Fact::Unknown { .. } => are_all = false,
                Fact::Contents { usage: Usage::Read | Usage::Named, .. } | Fact::Status { .. } => {
                    paths.insert(group.path_of(name));
                }
                _ => {}
            }
        }
    }
    (paths, are_all)
}

/// The absolute paths at which the last build of `graph` looked for a file in vain.
///
/// A folder that it listed is given as `FOLDER/*`, since any new name there may matter.
pub fn absent_inputs(graph: &ActionGraph) -> BTreeSet<String> {
    let (state, _) = State::load(graph.layout.build_dir());
    let groups = graph.actions.iter().flat_map(|action| state.footprint(action));
    let absent = groups.flat_map(|group| {
        group.facts.iter().filter_map(|(name, fact)| match fact {
            Fact::Absent => Some(group.path_of(name)),
            Fact::Listing { .. } => Some(group.path_of(name) + "/*"),
            _ => None,
        })
    });
    absent.collect()
}

/// The variables that the last build of `graph` may have read unseen. Those that it has declared to
/// read need not be set.
pub fn variables_read(graph: &ActionGraph, env: &Environment) -> BTreeSet<String> {
    let (state, _) = State::load(graph.layout.build_dir());
    let facts = graph
        .actions
        .iter()
        .flat_map(|action| state.footprint(action))
        .flat_map(|group| &group.facts);
    let names = facts.flat_map(|(_, fact)| match fact {
        Fact::Variables { declared: Some(names), .. } => names.clone(),
        Fact::Variables { .. } => env
            .readable(None)
            .iter()
            .filter_map(|(name, _)| Some(name.to_str()?.to_owned()))
            .collect(),
        _ => Vec::new(),
    });
    names.collect()
}
