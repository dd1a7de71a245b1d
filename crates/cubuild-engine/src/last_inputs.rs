//! What the last build of a graph depended on, for the tools that decide when to run cubuild again.

use std::collections::BTreeSet;

use cuda_model::{ActionGraph, Environment};

use crate::footprint::{Fact, Usage};
use crate::state::State;

/// The absolute paths that the last build of a graph has read or looked for.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LastInputs {
    /// The headers and sources that it read, and the other files that its tools opened.
    pub read: BTreeSet<String>,
    /// Where it looked for a file in vain. A folder that it listed is given as `FOLDER/*`, since any
    /// new name there may matter.
    pub absent: BTreeSet<String>,
    /// Whether this is not known of some action, which must then run in the next build.
    pub is_partial: bool,
}

impl LastInputs {
    /// Reads them from the state in the build directory of `graph`.
    pub fn of(graph: &ActionGraph) -> Self {
        let ((state, _), mut inputs) = (State::load(graph.layout.build_dir()), Self::default());
        for group in graph.actions.iter().flat_map(|action| state.footprint(action)) {
            for (name, fact) in &group.facts {
                match fact {
                    Fact::Unknown { .. } => inputs.is_partial = true,
                    Fact::Contents { usage: Usage::Read | Usage::Named, .. }
                    | Fact::Status { .. } => inputs.read.extend([group.path_of(name)]),
                    Fact::Absent => inputs.absent.extend([group.path_of(name)]),
                    Fact::Listing { .. } => inputs.absent.extend([group.path_of(name) + "/*"]),
                    _ => {}
                }
            }
        }
        inputs
    }
}

/// The files that the last build of `graph` has [read](LastInputs::read), if all of them are known.
pub fn discovered_inputs(graph: &ActionGraph) -> Option<BTreeSet<String>> {
    let LastInputs { read, is_partial, .. } = LastInputs::of(graph);
    (!is_partial).then_some(read)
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
