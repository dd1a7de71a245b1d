//! `budget`, on a target or on the project.

use cuda_model::Budget;

use super::evaluator::Evaluator;
use super::tree::{Blocks, Node};

impl Evaluator<'_> {
    /// The budgets in a table and in those of its blocks that hold.
    pub(super) fn budgets(&mut self, blocks: &Blocks<'_>) -> Vec<Budget> {
        let entries = blocks.items("budget");
        entries.map(|entry| self.budget(entry)).collect()
    }

    fn budget(&mut self, entry: &Node) -> Budget {
        let mut budget = Budget::default();
        budget.kernels = self.texts_of(entry, "kernels");
        if let Some(node) = entry.get("architectures") {
            let store = |budget: &mut Budget, text: &str| {
                text.parse().map(|list| budget.architectures = Some(list))
            };
            self.joined(node, store, &mut budget);
        }
        let limits = [
            ("registers", &mut budget.registers),
            ("spill-bytes", &mut budget.spill_bytes),
            ("stack-bytes", &mut budget.stack_bytes),
            ("shared-bytes", &mut budget.shared_bytes),
        ];
        if limits.iter().all(|(key, _)| entry.get(key).is_none())
            && self.assembly.certain.is_empty()
        {
            self.error(entry, "the budget limits nothing; add `registers`, `spill-bytes`, `stack-bytes` or `shared-bytes`");
        }
        for (key, limit) in limits {
            let Some(node) = entry.get(key) else { continue };
            let wrong = |text: &str| format!("`{key}` is a whole number, and `{text}` is none");
            *limit = self.parsed(node, |text| text.parse().map_err(|_| wrong(text)));
        }
        budget
    }
}
