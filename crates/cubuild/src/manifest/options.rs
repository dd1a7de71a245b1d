//! `[options]`: typed values with defaults, which `--set` replaces.

use cuda_model::internal::near_miss;

use super::diagnostics::Diagnostic;
use super::evaluator::Evaluator;
use super::option_value::OptionValue;
use super::tree::{Node, Value};

impl<'a> Evaluator<'a> {
    pub(super) fn read_options(&mut self, entries: impl Iterator<Item = &'a (Node, Node)>) {
        let set = self.context.set;
        for (key, node) in entries {
            let name = key.name();
            let Some(default) = self.default(
                node.get("default").unwrap_or(node),
                set.iter().any(|(own, _)| own == name),
            ) else {
                continue;
            };
            let given =
                set.iter().rfind(|(own, _)| own == name).map(|(_, text)| default.like(text));
            let given = given.and_then(|value| {
                self.check(
                    key,
                    value.map_err(|why| format!("the option `{name}` cannot be set so: {why}")),
                )
            });
            let value = given.unwrap_or(default);
            let allowed: Vec<&str> =
                node.get("values").into_iter().flat_map(Node::items).map(Node::name).collect();
            if !allowed.is_empty() && !allowed.contains(&value.text().as_str()) {
                self.error(
                    key,
                    format!(
                        "the option `{name}` cannot be `{}`; it takes one of {}",
                        value.text(),
                        allowed.join(", ")
                    ),
                );
            }
            if self.options.insert(name, value).is_some() {
                self.error(key, format!("another manifest has an option `{name}` too; rename one"));
            }
        }
        let unknown = set
            .iter()
            .filter_map(|(name, _)| self.option(name).err())
            .map(|message| Diagnostic { place: None, message });
        self.diagnostics.extend(unknown.collect::<Vec<_>>());
    }

    /// A default may use variables. One that is just an earlier option takes its type too.
    fn default(&mut self, node: &Node, replaced: bool) -> Option<OptionValue> {
        let Value::Text(text) = &node.value else { return OptionValue::of(node) };
        let other = text
            .strip_prefix("${option.")
            .and_then(|rest| self.options.get(rest.strip_suffix('}')?));
        other.cloned().or_else(|| {
            Some(OptionValue::Text(if replaced {
                String::new()
            } else {
                self.text(node).unwrap_or_default()
            }))
        })
    }

    pub(super) fn option(&self, name: &str) -> Result<&OptionValue, String> {
        self.options.get(name).ok_or_else(|| {
            let fix = near_miss(name, self.options.keys().copied())
                .unwrap_or_else(|| "declare it under `[options]`".to_owned());
            format!("there is no option `{name}`; {fix}")
        })
    }
}
