//! Files with placeholders, such as `config.h.in`, filled in as CMake's `configure_file` does.

use std::collections::BTreeMap;

use crate::error::near_miss;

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
    values: BTreeMap<String, Vec<u8>>,
}

/// A placeholder that has no value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct TemplateError {
    /// The number of the line, from 1.
    pub line: usize,
    /// What is wrong, and the fix.
    pub message: String,
}

/// The values that CMake takes for false, in any letter case.
const FALSE: [&str; 7] = ["", "0", "OFF", "NO", "FALSE", "N", "IGNORE"];

/// Placeholders within the names of placeholders are followed this deep.
const MAX_NESTING: usize = 8;

impl Template {
    /// Gives a placeholder its value.
    #[must_use]
    pub fn value(self, name: impl Into<String>, value: impl ToString) -> Self {
        self.value_of_bytes(name, value.to_string().into_bytes())
    }

    /// Gives a placeholder a value that need not be UTF-8.
    #[must_use]
    pub fn value_of_bytes(mut self, name: impl Into<String>, value: Vec<u8>) -> Self {
        self.values.insert(name.into(), value);
        self
    }

    /// `text` with its placeholders filled in. A value is not searched for more of them.
    ///
    /// An `@NAME@` without a value is an error, where CMake would leave a gap.
    pub fn fill(&self, text: &str) -> Result<String, TemplateError> {
        Ok(String::from_utf8_lossy(&self.fill_bytes(text.as_bytes())?).into_owned())
    }

    /// Like [`fill`](Self::fill), for a text in any encoding that extends ASCII.
    pub fn fill_bytes(&self, text: &[u8]) -> Result<Vec<u8>, TemplateError> {
        let mut filled = Vec::with_capacity(text.len());
        for (line, number) in text.split_inclusive(|byte| *byte == b'\n').zip(1..) {
            let content = without_line_end(line);
            self.fill_line(content, &mut filled)
                .map_err(|message| TemplateError { line: number, message })?;
            filled.extend_from_slice(&line[content.len()..]);
        }
        Ok(filled)
    }

    /// The contents of a template's file, with every line ended by `line_end` as CMake ends it.
    pub fn with_line_ends(contents: &[u8], line_end: &str) -> Vec<u8> {
        let lines = contents.split_inclusive(|byte| *byte == b'\n').map(without_line_end);
        lines.flat_map(|line| [line, line_end.as_bytes()]).flatten().copied().collect()
    }

    /// The names of the values that `text` does not mention, which are probably misspelled.
    pub fn unused(&self, text: &[u8]) -> Vec<&str> {
        let text = String::from_utf8_lossy(text);
        let is_word_character = |c: char| u8::try_from(c).is_ok_and(|byte| is_identifier(&byte));
        let is_mentioned = |name: &str| {
            text.match_indices(name).any(|(at, _)| {
                !text[..at].ends_with(is_word_character)
                    && !text[at + name.len()..].starts_with(is_word_character)
            })
        };
        self.values.keys().map(String::as_str).filter(|name| !is_mentioned(name)).collect()
    }

    fn get(&self, name: &[u8]) -> Option<&[u8]> {
        self.values.get(std::str::from_utf8(name).ok()?).map(Vec::as_slice)
    }

    fn is_true(&self, name: &[u8]) -> bool {
        self.get(name).is_some_and(|value| {
            !FALSE.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(value))
                && value != b"NOTFOUND"
                && !value.ends_with(b"-NOTFOUND")
        })
    }

    /// The first `#cmakedefine` of a line decides for the whole line, or else its first `#cmakedefine01`.
    fn fill_line(&self, line: &[u8], filled: &mut Vec<u8>) -> Result<(), String> {
        let line = if let Some(directive) = Directive::find(line, "cmakedefine") {
            match self.is_true(directive.name) {
                true => directive.as_define(line),
                false => [b"/* #undef ", directive.name, b" */"].concat(),
            }
        } else if let Some(directive) = Directive::find(line, "cmakedefine01") {
            let value = if self.is_true(directive.name) { b" 1" } else { b" 0" };
            [&directive.as_define(line)[..], value].concat()
        } else {
            line.to_vec()
        };
        let mut rest = &line[..];
        while let Some((first, others)) = rest.split_at_checked(1) {
            let piece = self.placeholder(rest, 0)?;
            let piece = piece.unwrap_or(Placeholder { value: first, rest: others });
            filled.extend_from_slice(piece.value);
            rest = piece.rest;
        }
        Ok(())
    }

    /// The placeholder that `text` starts with, if it does and that has a value.
    fn placeholder<'a>(
        &'a self,
        text: &'a [u8],
        depth: usize,
    ) -> Result<Option<Placeholder<'a>>, String> {
        if let Some(inside) = text.strip_prefix(b"@") {
            let (name, after) = split_while(inside, is_in_variable_name);
            let Some(rest) = after.strip_prefix(b"@").filter(|_| !name.is_empty()) else {
                return Ok(None);
            };
            return match self.get(name) {
                None if name.iter().all(is_identifier) => Err(self.missing(name)),
                value => Ok(value.map(|value| Placeholder { value, rest })),
            };
        }
        let Some(mut rest) = text.strip_prefix(b"${").filter(|_| depth < MAX_NESTING) else {
            return Ok(None);
        };
        let mut name = Vec::new();
        loop {
            let (part, after) = split_while(rest, is_in_variable_name);
            name.extend_from_slice(part);
            if let Some(rest) = after.strip_prefix(b"}") {
                return Ok(self.get(&name).map(|value| Placeholder { value, rest }));
            }
            let Some(inner) = self.placeholder(after, depth + 1)? else { return Ok(None) };
            name.extend_from_slice(inner.value);
            rest = inner.rest;
        }
    }

    fn missing(&self, name: &[u8]) -> String {
        let name = String::from_utf8_lossy(name);
        let fix = near_miss(&name, self.values.keys().map(String::as_str))
            .unwrap_or_else(|| "give it one in `values`, which may be \"\"".to_owned());
        format!("`@{name}@` has no value; {fix}")
    }
}

/// An `@NAME@` or a `${NAME}`.
struct Placeholder<'a> {
    value: &'a [u8],
    /// The text behind it.
    rest: &'a [u8],
}

/// A `#`, a keyword and at least one blank. It may stand anywhere in a line, and may lack its name.
struct Directive<'a> {
    /// The blanks between the `#` and the keyword.
    indentation: &'a [u8],
    keyword: &'static str,
    name: &'a [u8],
}

impl<'a> Directive<'a> {
    fn find(line: &'a [u8], keyword: &'static str) -> Option<Self> {
        let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
        line.split(|byte| *byte == b'#').skip(1).find_map(|after_sign| {
            let (indentation, rest) = split_while(after_sign, is_blank);
            let (gap, rest) = split_while(rest.strip_prefix(keyword.as_bytes())?, is_blank);
            let (name, _) = split_while(rest, is_identifier);
            (!gap.is_empty()).then_some(Self { indentation, keyword, name })
        })
    }

    /// `line` with a `#define` wherever it spells a directive as this one is spelled.
    fn as_define(&self, line: &[u8]) -> Vec<u8> {
        let spelling = [self.indentation, self.keyword.as_bytes()].concat();
        let parts = line.split(|byte| *byte == b'#').enumerate().map(|(index, part)| {
            match part.strip_prefix(&spelling[..]).filter(|_| index > 0) {
                Some(rest) => [self.indentation, b"define", rest].concat(),
                None => part.to_vec(),
            }
        });
        parts.collect::<Vec<_>>().join(&b'#')
    }
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn is_identifier(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn is_in_variable_name(byte: &u8) -> bool {
    is_identifier(byte) || b"/.+-".contains(byte)
}

/// The bytes at the start of `text` for which `belongs` holds, and the others.
fn split_while(text: &[u8], belongs: impl Fn(&u8) -> bool) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| belongs(byte)).count())
}

#[cfg(test)]
mod tests {
    use super::Template;

    #[test]
    fn only_whole_placeholders_are_filled_and_only_once() {
        let template = Template::default().value("A", "@B@").value("B", "${A}");
        let filled = template.fill("@A@ ${B} ${C} a@b.c,d@e.f@ $5 @@ é@\r\n@B@");
        assert_eq!(filled.unwrap(), "@B@ ${A} ${C} a@b.c,d@e.f@ $5 @@ é@\r\n${A}");
        let unclosed = "${".repeat(10_000);
        assert_eq!(template.fill(&unclosed).unwrap(), unclosed);
    }

    #[test]
    fn a_placeholder_without_a_value_is_named_with_its_line() {
        let template = Template::default().value("VERSION", 1);
        let error = template.fill("#cmakedefine OFF @NEVER_READ@\n@VERSON@\n").unwrap_err();
        assert_eq!(error.to_string(), "line 2: `@VERSON@` has no value; did you mean `VERSION`?");
        assert_eq!(template.unused(b"@VERSON@ MY_VERSION"), ["VERSION"]);
    }
}
