//! `[options]`: typed values with defaults, which `--set` replaces.

use cuda_model::internal::near_miss;

use super::assembly::UnknownOption;
use super::evaluator::Evaluator;
use super::option_value::{ManifestOption, OptionValue};
use super::tree::{Node, Value};

impl Evaluator<'_> {
    pub(super) fn read_options(&mut self) {
        let set = self.owner.set.clone();
        for (key, node) in self.manifest.named("options") {
            let name = key.name();
            let (unknowns, answers_read) = (self.assembly.unknowns, self.answers_read);
            let Some(default) = self.default(
                node.get("default").unwrap_or(node),
                set.iter().any(|(option, _)| option == name),
            ) else {
                continue;
            };
            let given =
                set.iter().rfind(|(option, _)| option == name).map(|(_, text)| default.like(text));
            let given = given.and_then(|value| {
                self.check(
                    key,
                    value.map_err(|why| format!("the option `{name}` cannot be set so: {why}")),
                )
            });
            let is_known = self.assembly.unknowns == unknowns;
            if self.answers_read != answers_read {
                self.options_from_checks.insert(name, is_known);
            }
            let value = given.unwrap_or(default);
            let allowed: Vec<&str> = node.items_of("values").iter().map(Node::name).collect();
            if is_known && !allowed.is_empty() && !allowed.contains(&value.text().as_str()) {
                self.error(
                    key,
                    format!(
                        "the option `{name}` cannot be `{}`; it takes one of {}",
                        value.text(),
                        allowed.join(", ")
                    ),
                );
            }
            self.assembly.options.push(ManifestOption {
                name: self.global(name),
                value: value.written(),
                default: OptionValue::of(node.get("default").unwrap_or(node))
                    .map(|value| value.written())
                    .unwrap_or_default(),
                allowed: allowed.into_iter().map(str::to_owned).collect(),
                description: node.get("description").map_or("", Node::name).to_owned(),
            });
            if self.options.insert(name, value).is_some() {
                self.error(key, format!("another manifest has an option `{name}` too; rename one"));
            }
        }
        for (name, _) in set {
            if let Err(message) = self.option(&name) {
                let dependency = self.owner.name.clone();
                self.assembly.unknown_options.push(UnknownOption { dependency, name, message });
            }
        }
    }

    /// A default may use variables. One that is just an earlier option, or a check, takes its type too.
    fn default(&mut self, node: &Node, replaced: bool) -> Option<OptionValue> {
        let Value::Text(text) = &node.value else { return OptionValue::of(node) };
        let only = |start: &str| {
            text.strip_prefix(start)?.strip_suffix('}').filter(|name| !name.contains('}'))
        };
        if only("${check.").is_some() {
            return Some(OptionValue::Bool(!replaced && self.boolean(node) == Some(true)));
        }
        let other = only("${option.").and_then(|name| match replaced {
            true => self.options.get(name).cloned(),
            false => self.option(name).ok(),
        });
        other.or_else(|| {
            Some(OptionValue::Text(if replaced {
                String::new()
            } else {
                self.text(node).unwrap_or_default()
            }))
        })
    }

    pub(super) fn option(&mut self, name: &str) -> Result<OptionValue, String> {
        if let Some(is_known) = self.options_from_checks.get(name).copied() {
            self.answers_read += 1;
            self.assembly.unknowns += usize::from(!is_known || self.is_for_checks);
        }
        self.options.get(name).cloned().ok_or_else(|| {
            let fix = near_miss(name, self.options.keys().copied())
                .unwrap_or_else(|| "declare it under `[options]`".to_owned());
            format!("there is no option `{name}`; {fix}")
        })
    }
}
