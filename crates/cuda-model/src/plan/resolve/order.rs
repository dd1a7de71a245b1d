//! The order in which nodes are planned, and the cycles that would allow none.

use super::nodes::{ByNode, NodeId, Resolved};
use crate::error::Problem;

/// The longest chain of dependencies. The work for a chain can grow with its square.
const MAX_DEPTH: usize = 2_000;

/// An order in which each node comes after its prerequisites. It is empty if none exists.
pub(crate) fn planning_order(resolved: &Resolved<'_>, problems: &mut Vec<Problem>) -> Vec<NodeId> {
    // Two nodes with one name are reported with the other faults of names.
    let order = if resolved.has_unique_names() { sort(resolved) } else { Ok(Vec::new()) };
    order.map_err(|problem| problems.push(problem)).unwrap_or_default()
}

fn sort(resolved: &Resolved<'_>) -> Result<Vec<NodeId>, Problem> {
    let children = |id: NodeId| resolved[id].prerequisites();
    let mut order = Vec::new();
    let mut depth: ByNode<Option<usize>> = resolved.table();
    let mut is_open: ByNode<bool> = resolved.table();
    for root in resolved.nodes() {
        let mut stack = vec![(root.id, children(root.id))];
        while let Some(&mut (id, ref mut rest)) = stack.last_mut() {
            if depth[id].is_some() {
                stack.pop();
                continue;
            }
            is_open[id] = true;
            let name = resolved[id].name;
            match rest.next() {
                Some(child) if is_open[child] => {
                    let cycle = stack.iter().map(|(id, _)| *id).skip_while(|id| *id != child);
                    let names: Vec<_> = cycle.chain([child]).map(|id| resolved[id].name).collect();
                    let cycle = names.join(" -> ");
                    let message =
                        format!("the dependencies form a cycle: {cycle}; remove one of them");
                    return Err(Problem::about(names[0], message).under("deps").within(name));
                }
                Some(child) => stack.push((child, children(child))),
                None => {
                    let below = children(id).filter_map(|child| depth[child]).max().unwrap_or(0);
                    if below >= MAX_DEPTH {
                        let message = format!(
                            "dependencies may be {MAX_DEPTH} deep at most; merge some targets"
                        );
                        return Err(Problem::new(message).within(name));
                    }
                    (depth[id], is_open[id]) = (Some(below + 1), false);
                    order.push(id);
                }
            }
        }
    }
    Ok(order)
}
