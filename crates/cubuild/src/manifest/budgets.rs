//! `budget`, on a target or on the project.

use cuda_model::Budget;

use super::evaluator::Evaluator;
use super::tree::Node;

impl Evaluator<'_> {
    /// The budgets in a table and in those of its blocks that hold.
    pub(super) fn budgets(&mut self, blocks: &[&Node]) -> Vec<Budget> {
        let entries = blocks.iter().filter_map(|block| block.get("budget")).flat_map(Node::items);
        entries.map(|entry| self.budget(entry)).collect()
    }

    fn budget(&mut self, entry: &Node) -> Budget {
        let mut budget = Budget::default();
        budget.kernels = entry.get("kernels").map(|node| self.texts(node)).unwrap_or_default();
        if let Some(node) = entry.get("architectures") {
            self.joined(
                node,
                |own: &mut Budget, text| text.parse().map(|list| own.architectures = Some(list)),
                &mut budget,
            );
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
            let Some((node, text)) = entry.get(key).and_then(|node| Some((node, self.text(node)?)))
            else {
                continue;
            };
            *limit = self.check(
                node,
                text.parse()
                    .map_err(|_| format!("`{key}` is a whole number, and `{text}` is none")),
            );
        }
        budget
    }
}
