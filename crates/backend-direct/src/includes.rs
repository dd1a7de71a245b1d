//! What a source text may ask the preprocessor or the assembler for, under any condition.
//!
//! A dependency file lists what was found. It does not list where the compiler looked in vain, and
//! a file that appears there changes the result as well.

use memchr::memmem;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Includes {
    /// The operands of `#include` and `__has_include`.
    pub(crate) names: Vec<String>,
    /// Whether a macro names a header.
    pub(crate) computed: bool,
    /// The operands of `.incbin`, `.include` and `#embed`, which no line marker shows.
    pub(crate) embedded: Vec<String>,
    /// The macros that are operands of `__has_include`.
    pub(crate) asked_macros: Vec<String>,
    /// How the text asks for a file whose name cannot be read here, if it does.
    pub(crate) unknown: Option<&'static str>,
    /// Whether the text has `__TIME__` or its kin.
    pub(crate) tells_time: bool,
    /// Whether the text has `#pragma once`.
    pub(crate) once: bool,
}

impl Includes {
    pub(crate) fn scan(text: &[u8]) -> Self {
        let mut found = Self::default();
        for word in ["include", "INCLUDE", "import", "embed", "incbin"] {
            for at in memmem::find_iter(text, word) {
                let before =
                    &text[memchr::memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1)..at];
                let after = &text[at + word.len()..];
                found.note(word, before, after.strip_prefix(b"_next").unwrap_or(after));
            }
        }
        found.tells_time = tells_time(text);
        found.once = memmem::find_iter(text, "once")
            .any(|at| text[..at].trim_ascii_end().ends_with(b"pragma"));
        found
    }

    fn embed(&mut self, name: Option<String>) {
        self.unknown =
            self.unknown.or(name.is_none().then_some("embeds a file that cannot be followed"));
        self.embedded.extend(name);
    }

    /// Notes the operand of `__has_include`, which follows `before` in its line.
    fn ask(&mut self, before: &[u8], inside: &[u8], comment: bool) {
        if let Some(name) = operand(inside) {
            return self.names.push(name);
        }
        let Some(name) = words(inside)
            .next()
            .filter(|name| !comment && inside.trim_ascii_start().starts_with(name))
        else {
            return;
        };
        let mut head = words(before);
        match (head.next(), head.next()) {
            // This defines the operator, or a wrapper whose uses are found as the operator's are.
            (Some(b"define"), Some(wrapper))
                if head.clone().next().is_none() || head.any(|parameter| parameter == name) =>
            {
                let lower = wrapper.to_ascii_lowercase();
                let known = [&b"has_"[..], b"has_include", b"has_include_next"]
                    .iter()
                    .any(|end| lower.ends_with(end));
                self.unknown =
                    self.unknown.or((!known).then_some("wraps `__has_include` in a macro"));
            }
            _ => self.asked_macros.push(String::from_utf8_lossy(name).into_owned()),
        }
    }

    fn note(&mut self, word: &str, before: &[u8], after: &[u8]) {
        let directive = before.trim_ascii_end().strip_suffix(b"#").is_some_and(|lead| {
            let lead = lead.trim_ascii();
            lead.is_empty() || lead.ends_with(b"*/") || lead == "\u{feff}".as_bytes()
        });
        // Libraries wrap the operator in macros such as _CCCL_HAS_INCLUDE.
        let operator =
            before.len() >= 4 && before[before.len() - 4..].eq_ignore_ascii_case(b"has_");
        let assembler = before.ends_with(b".")
            && (word == "incbin"
                || before.ends_with(b"\".")
                || (before.trim_ascii_start() == b"." && operand(after).is_some()))
            && matches!(after.first(), Some(b' ' | b'\t' | b'\\' | b'"'));
        let comment = [&b"//"[..], b"*", b"/*"]
            .iter()
            .any(|start| before.trim_ascii_start().starts_with(start));
        if assembler && !comment {
            // In a string of C the quotes are escaped, and in assembly they are not.
            let name = match before.contains(&b'"') {
                true => after
                    .trim_ascii_start()
                    .strip_prefix(b"\\\"")
                    .and_then(|rest| text_until(rest, b'\\')),
                false => operand(after),
            };
            let name = name.filter(|name| !name.contains(['"', '\\']));
            // What the assembler includes is not scanned, and may read more.
            self.embed(name.filter(|_| word == "incbin"));
        } else if directive && word == "embed" {
            self.embed(operand(after));
        } else if directive {
            self.computed |= operand(after).is_none();
            self.names.extend(operand(after));
        } else if operator {
            if let Some(inside) = after.trim_ascii_start().strip_prefix(b"(") {
                self.ask(before, inside, comment);
            }
        } else if before.trim_ascii_start().starts_with(b"#") && word == "include" {
            // Not a directive that is understood, such as one with a comment inside.
            self.computed |= !before.trim_ascii_start()[1..]
                .trim_ascii_start()
                .first()
                .is_some_and(u8::is_ascii_alphabetic);
        }
    }
}

/// Whether a text has `__TIME__` or its kin.
pub(crate) fn tells_time(text: &[u8]) -> bool {
    ["__TIME__", "__DATE__", "__TIMESTAMP__"]
        .iter()
        .any(|word| memmem::find(text, word.as_bytes()).is_some())
}

/// The headers that `text` defines a macro as. There are none if it defines it as anything else.
pub(crate) fn definitions(text: &[u8], name: &str) -> Option<Vec<String>> {
    let defined = memmem::find_iter(text, name)
        .filter(|at| text[..*at].trim_ascii_end().ends_with(b"define"));
    let bodies = defined
        .map(|at| &text[at + name.len()..])
        .filter(|rest| !rest.first().is_some_and(is_word));
    bodies.map(operand).collect()
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    text.split(|byte| !is_word(byte)).filter(|word| !word.is_empty())
}

fn operand(text: &[u8]) -> Option<String> {
    match text.trim_ascii_start().split_first()? {
        (b'"', rest) => text_until(rest, b'"'),
        (b'<', rest) => text_until(rest, b'>'),
        _ => None,
    }
}

fn text_until(text: &[u8], close: u8) -> Option<String> {
    let end = memchr::memchr2(close, b'\n', text).filter(|end| text[*end] == close && *end > 0)?;
    Some(String::from_utf8_lossy(&text[..end]).into_owned())
}

#[cfg(test)]
mod tests {
    use super::Includes;

    #[test]
    fn finds_every_way_to_ask_for_a_file() {
        let found = Includes::scan(
            b"\xef\xbb\xbf#include \"a.h\"\r\n  #  include_next <b/c.h>\n#if __has_include(<d.h>) || X_HAS_INCLUDE ( \"e.h\" )\n\
              // include <no.h>\nasm(\".incbin \\\"blob.bin\\\"\");\n#pragma once\n",
        );
        assert_eq!(found.names, ["a.h", "b/c.h", "d.h", "e.h"]);
        assert_eq!(found.embedded, ["blob.bin"]);
        assert!(found.once && !found.computed && found.unknown.is_none() && !found.tells_time);
        assert!(Includes::scan(b"#include HEADER\n").computed);
        assert!(Includes::scan(b"asm(\".incbin \\\"\" NAME \"\\\"\");").unknown.is_some());
        let asking = Includes::scan(b"#define __has_include(x) 0\n#define MY_HAS_INCLUDE(x) __has_include(x)\n#if MY_HAS_INCLUDE(H)\n");
        assert!(asking.asked_macros == ["H"] && asking.unknown.is_none());
        assert!(Includes::scan(b"#define HAVE(x) __has_include(x)\n").unknown.is_some());
        assert_eq!(super::definitions(b"#define HH 1\n#define H <a.h>\n", "H").unwrap(), ["a.h"]);
        assert_eq!(super::definitions(b"#define H OTHER\n", "H"), None);
        assert!(Includes::scan(b"S s = {\n  .include = true,\n};").unknown.is_none());
        assert!(Includes::scan(b"puts(__DATE__);").tells_time);
    }
}
