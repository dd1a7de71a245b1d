//! From the names that a user asks for to the actions that a backend must run.

use crate::backend::BuildError;
use crate::error::near_miss;
use crate::graph::{ActionGraph, Goal};

impl ActionGraph {
    /// The goal with this name.
    pub fn goal(&self, name: &str) -> Result<&Goal, BuildError> {
        self.goals.iter().find(|goal| goal.name == name).ok_or_else(|| {
            let names = || self.goals.iter().map(|goal| goal.name.as_str());
            let some: Vec<&str> = names().take(20).collect();
            let fix = near_miss(name, names())
                .unwrap_or_else(|| format!("there are {}", some.join(", ")));
            BuildError::UnknownGoal { name: name.to_owned(), fix }
        })
    }

    /// The indices, ascending, of the actions that `goals` need. No goal means all.
    pub fn needed_for(&self, goals: &[String]) -> Result<Vec<usize>, BuildError> {
        if goals.is_empty() {
            return Ok((0..self.actions.len()).collect());
        }
        let producers = self.producers();
        let mut needed = vec![false; self.actions.len()];
        for name in goals {
            let makers = self.goal(name)?.outputs.iter().filter_map(|output| producers.get(output));
            makers.for_each(|index| needed[*index] = true);
        }
        for (index, before) in self.prerequisites().iter().enumerate().rev() {
            if needed[index] {
                before.iter().for_each(|earlier| needed[*earlier] = true);
            }
        }
        Ok((0..needed.len()).filter(|index| needed[*index]).collect())
    }
}
