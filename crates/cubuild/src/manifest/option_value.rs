//! The typed value of an option.

use super::tree::{Node, Value};

/// An option that a manifest declares.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ManifestOption {
    /// Its name, as [`Config::set`](crate::Config::set) takes it.
    pub name: String,
    /// The value that it has.
    pub value: String,
    /// Its default, as the manifest has it.
    pub default: String,
    /// The values that are allowed, if they are listed.
    pub allowed: Vec<String>,
    /// What it is for.
    pub description: String,
}

/// The value of an option.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum OptionValue {
    Bool(bool),
    Integer(i64),
    /// As it was written.
    Number(String),
    Text(String),
}

impl OptionValue {
    pub(super) fn of(node: &Node) -> Option<Self> {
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

    /// The value as a user would write it.
    pub(super) fn written(&self) -> String {
        if let Self::Bool(on) = self { on.to_string() } else { self.text() }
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
