//! Files with placeholders, such as `config.h.in`, filled in as CMake's `configure_file` does.

use std::collections::{BTreeMap, BTreeSet};

use crate::internal::near_miss;

/// The values for the placeholders of a text.
///
/// `@NAME@` becomes the value. So does `${NAME}`, if there is such a value. A line
/// `#cmakedefine NAME …` becomes a `#define` if the value is true, and a comment otherwise.
/// `#cmakedefine01 NAME` defines `NAME` as 1 or 0.
///
/// ```
/// use cuda_model::Template;
///
/// let template = Template::default().value("TILE", 32).value("FAST", false);
/// let text = template.fill("#define TILE @TILE@\n#cmakedefine01 FAST\n")?;
/// assert_eq!(text, "#define TILE 32\n#define FAST 0\n");
/// # Ok::<(), cuda_model::TemplateError>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template {
    values: BTreeMap<String, String>,
}

/// A placeholder that has no value, or a line that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct TemplateError {
    /// The number of the line, from 1.
    pub line: usize,
    /// What is wrong, and the fix.
    pub message: String,
}

/// The values that CMake takes for false, in any letter case. So is one that ends in `-NOTFOUND`.
const FALSE: [&str; 8] = ["", "0", "OFF", "NO", "FALSE", "N", "IGNORE", "NOTFOUND"];

const DIRECTIVE: &str = "cmakedefine";

impl Template {
    /// Gives a placeholder its value.
    #[must_use]
    pub fn value(mut self, name: impl Into<String>, value: impl ToString) -> Self {
        self.values.insert(name.into(), value.to_string());
        self
    }

    /// `text` with its placeholders filled in. A value is not searched for more of them.
    ///
    /// An `@NAME@` without a value is an error, where CMake would leave a gap.
    pub fn fill(&self, text: &str) -> Result<String, TemplateError> {
        let mut filled = String::with_capacity(text.len());
        for (line, number) in text.trim_start_matches('\u{feff}').split_inclusive('\n').zip(1..) {
            let content = line.trim_end_matches(['\r', '\n']);
            let result = self.directive(content).and_then(|line| self.placeholders(&line));
            filled += &result.map_err(|message| TemplateError { line: number, message })?;
            filled += &line[content.len()..];
        }
        Ok(filled)
    }

    /// The names of the values that `text` does not mention, which are probably misspelled.
    #[doc(hidden)]
    pub fn unused<'a>(&'a self, text: &str) -> impl Iterator<Item = &'a str> {
        let words: BTreeSet<&str> = text.split(|c| !is_name_character(c)).collect();
        let unused = self.values.keys().filter(|name| !words.contains(name.as_str()));
        unused.map(String::as_str).collect::<Vec<_>>().into_iter()
    }

    fn is_true(&self, name: &str) -> bool {
        self.values.get(name).is_some_and(|value| {
            !FALSE.iter().any(|word| word.eq_ignore_ascii_case(value))
                && !value.ends_with("-NOTFOUND")
        })
    }

    /// A line with its `#cmakedefine` or `#cmakedefine01` turned into C.
    fn directive(&self, line: &str) -> Result<String, String> {
        let Some((start, rest)) = line.split_once(DIRECTIVE) else { return Ok(line.to_owned()) };
        let (is_numeric, rest) = rest.strip_prefix("01").map_or((false, rest), |rest| (true, rest));
        if !start.trim_end().ends_with('#') || rest.starts_with(is_name_character) {
            return Ok(line.to_owned());
        }
        let name = leading_name(rest.trim_start());
        if name.is_empty() {
            return Err(format!("`#{DIRECTIVE}` has no name; write `#{DIRECTIVE} NAME`"));
        }
        Ok(match (is_numeric, self.is_true(name)) {
            (true, is_true) => format!("{start}define{rest} {}", u8::from(is_true)),
            (false, true) => format!("{start}define{rest}"),
            (false, false) => format!("/* #undef {name} */"),
        })
    }

    fn placeholders(&self, mut rest: &str) -> Result<String, String> {
        let mut filled = String::new();
        while let Some(at) = rest.find(['@', '$']) {
            filled += &rest[..at];
            rest = &rest[at..];
            let (open, close) = if rest.starts_with('@') { ("@", "@") } else { ("${", "}") };
            let placeholder = rest.strip_prefix(open).and_then(|inside| {
                let name = leading_name(inside);
                Some((name, inside[name.len()..].strip_prefix(close)?)).filter(|_| !name.is_empty())
            });
            match placeholder.map(|(name, after)| (name, self.values.get(name), after)) {
                Some((_, Some(value), after)) => {
                    filled += value;
                    rest = after;
                }
                Some((name, None, _)) if open == "@" => return Err(self.missing(name)),
                _ => {
                    filled += &rest[..1];
                    rest = &rest[1..];
                }
            }
        }
        Ok(filled + rest)
    }

    fn missing(&self, name: &str) -> String {
        let fix = near_miss(name, self.values.keys().map(String::as_str))
            .unwrap_or_else(|| "give it one in `values`, which may be \"\"".to_owned());
        format!("`@{name}@` has no value; {fix}")
    }
}

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn leading_name(text: &str) -> &str {
    text.split(|c| !is_name_character(c)).next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::Template;

    #[test]
    fn only_whole_placeholders_are_filled_and_only_once() {
        let template = Template::default().value("A", "@B@").value("B", "${A}");
        let filled = template.fill("\u{feff}@A@ ${B} ${C} a@b.c $5 @@ é@\r\n@B@");
        assert_eq!(filled.unwrap(), "@B@ ${A} ${C} a@b.c $5 @@ é@\r\n${A}");
    }

    #[test]
    fn a_placeholder_without_a_value_is_named_with_its_line() {
        let template = Template::default().value("VERSION", 1);
        let error = template.fill("#cmakedefine OFF @NEVER_READ@\n@VERSON@\n").unwrap_err();
        assert_eq!(error.to_string(), "line 2: `@VERSON@` has no value; did you mean `VERSION`?");
        assert_eq!(template.unused("@VERSON@ MY_VERSION").collect::<Vec<_>>(), ["VERSION"]);
        assert!(template.fill("#cmakedefine01\n").unwrap_err().message.contains("has no name"));
    }
}
