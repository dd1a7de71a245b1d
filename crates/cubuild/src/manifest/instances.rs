//! `[[target.NAME.instances]]`: a matrix of defines over some sources.

use cuda_model::{Instance, Matrix, Settings};

use super::evaluator::Evaluator;
use super::tree::Node;

impl Evaluator<'_> {
    pub(super) fn instances(&mut self, entry: &Node) -> Vec<Instance> {
        let sources = entry.get("source").map(|node| self.files(node)).unwrap_or_default();
        let matrix =
            self.if_known(|this| this.matrix(entry)).filter(|_| self.assembly.certain.is_empty());
        let combinations = match matrix.map(|matrix| matrix.instances()) {
            Some(Ok(combinations)) => combinations,
            Some(Err(error)) => {
                for problem in error.problems() {
                    let table =
                        problem.key.as_deref().and_then(|key| entry.get(key)).unwrap_or(entry);
                    let value = table.find(&|node| {
                        node.scalar().is_some() && node.scalar() == problem.value.as_deref()
                    });
                    self.error(value.unwrap_or(table), &problem.message);
                }
                return Vec::new();
            }
            None => return Vec::new(),
        };
        if sources.len() * combinations.len() > Matrix::MAX_COMBINATIONS {
            self.error(entry.get("source").unwrap_or(entry), format!(
                "{} sources in {} combinations are more than the limit of {} instances; narrow the pattern, or leave out values",
                sources.len(), combinations.len(), Matrix::MAX_COMBINATIONS
            ));
            return Vec::new();
        }
        let mut instances = Vec::new();
        for source in sources {
            instances.extend(combinations.iter().cloned().map(|mut instance| {
                instance.source = source.clone();
                instance
            }));
        }
        instances
    }

    /// The matrix of an entry, over no source in particular.
    fn matrix(&mut self, entry: &Node) -> Matrix {
        let mut matrix = Matrix::new(".");
        for (name, list) in entry.entries_of("matrix") {
            let macro_name = name.name();
            if macro_name.starts_with(|c: char| c.is_ascii_digit())
                || !macro_name.chars().all(|c| c.is_alphanumeric() || c == '_')
            {
                self.error(
                    name,
                    format!("`{macro_name}` is no name of a macro; use letters, digits and `_`"),
                );
            }
            let values =
                list.items().iter().filter_map(|item| self.scalar(item, ["false", "true"]));
            matrix = matrix.axis(name.name(), values.collect::<Vec<_>>());
        }
        for exception in entry.items_of("except") {
            matrix = matrix.except(self.pairs(Some(exception)));
        }
        // The entry's own settings are a case that matches every combination.
        for case in [entry].into_iter().chain(entry.items_of("cases")) {
            let mut settings = Settings::default();
            self.settings(case, &mut settings);
            matrix = matrix.case(self.pairs(case.get("match")), |of_case| *of_case = settings);
        }
        matrix
    }
}
