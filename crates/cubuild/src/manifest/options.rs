//! `[options]`: typed values with defaults, which `--set` replaces.

use cuda_model::internal::near_miss;

use super::diagnostics::Diagnostic;
use super::evaluate::Evaluator;
use super::tree::{Node, Value};

/// The value of an option.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Setting {
    Bool(bool),
    Integer(i64),
    /// As it was written.
    Number(String),
    Text(String),
}

impl Setting {
    fn of(node: &Node) -> Option<Self> {
        match &node.value {
            Value::Bool(on) => Some(Self::Bool(*on)),
            Value::Number(text) => {
                Some(text.parse().map_or_else(|_| Self::Number(text.clone()), Self::Integer))
            }
            Value::Text(text) => Some(Self::Text(text.clone())),
            _ => None,
        }
    }

    /// `text` as a value of the same type.
    pub(super) fn like(&self, text: &str) -> Result<Self, String> {
        let (value, expected) = match self {
            Self::Bool(_) => (parse_bool(text).map(Self::Bool), "true or false"),
            Self::Integer(_) => (text.parse().ok().map(Self::Integer), "a whole number"),
            Self::Number(_) => {
                (text.parse::<f64>().ok().map(|_| Self::Number(text.to_owned())), "a number")
            }
            Self::Text(_) => (Some(Self::Text(text.to_owned())), "text"),
        };
        value.ok_or_else(|| format!("it takes {expected}, not `{text}`"))
    }

    /// A boolean is 1 or 0, which `#if` understands in C and in C++.
    pub(super) fn text(&self) -> String {
        match self {
            Self::Bool(on) => u8::from(*on).to_string(),
            Self::Integer(number) => number.to_string(),
            Self::Number(text) | Self::Text(text) => text.clone(),
        }
    }
}

pub(super) fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "on" | "yes" | "1" => Some(true),
        "false" | "off" | "no" | "0" => Some(false),
        _ => None,
    }
}

impl<'a> Evaluator<'a> {
    pub(super) fn read_options(&mut self, entries: impl Iterator<Item = &'a (Node, Node)>) {
        let set = &self.context.config.set;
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
    fn default(&mut self, node: &Node, replaced: bool) -> Option<Setting> {
        let Value::Text(text) = &node.value else { return Setting::of(node) };
        let other = text
            .strip_prefix("${option.")
            .and_then(|rest| self.options.get(rest.strip_suffix('}')?));
        other.cloned().or_else(|| {
            Some(Setting::Text(if replaced {
                String::new()
            } else {
                self.text(node).unwrap_or_default()
            }))
        })
    }

    pub(super) fn option(&self, name: &str) -> Result<&Setting, String> {
        self.options.get(name).ok_or_else(|| {
            let fix = near_miss(name, self.options.keys().copied())
                .unwrap_or_else(|| "declare it under `[options]`".to_owned());
            format!("there is no option `{name}`; {fix}")
        })
    }
}
