//! Which actions belong to a target itself, and not to its dependencies.

use std::collections::BTreeMap;

use cuda_model::{Action, Goal, TargetKind};

use crate::plan::Plan;

impl Plan {
    /// The actions of each goal, without those of its dependencies, as an IDE's project needs them.
    ///
    /// An action that several goals need belongs to the goal that is done first.
    pub(crate) fn actions_by_goal(&self) -> BTreeMap<&str, Vec<&Action>> {
        let (graph, producers) = (&self.graph, self.graph.producers());
        let makers = |goal: &Goal| -> Vec<usize> {
            goal.outputs.iter().filter_map(|output| producers.get(output).copied()).collect()
        };
        let kinds: BTreeMap<&str, TargetKind> =
            graph.products.iter().map(|product| (product.name.as_str(), product.kind)).collect();
        // A group or an interface names the outputs of others, and must not claim them.
        let mut goals: Vec<&Goal> = graph.goals.iter().collect();
        goals.sort_by_cached_key(|goal| {
            let builds =
                kinds.get(goal.name.as_str()).is_some_and(|kind| *kind != TargetKind::Interface);
            (makers(goal).into_iter().max(), !builds, goal.outputs.len())
        });

        let mut is_claimed = vec![false; graph.actions.len()];
        let mut by_goal = BTreeMap::new();
        for goal in goals {
            let (mut open, mut claimed) = (makers(goal), Vec::new());
            while let Some(index) = open.pop() {
                if !std::mem::replace(&mut is_claimed[index], true) {
                    let inputs = graph.actions[index].inputs.iter();
                    open.extend(inputs.filter_map(|input| producers.get(input)));
                    claimed.push(index);
                }
            }
            claimed.sort_unstable();
            by_goal.insert(
                goal.name.as_str(),
                claimed.iter().map(|index| &graph.actions[*index]).collect(),
            );
        }
        by_goal
    }
}
