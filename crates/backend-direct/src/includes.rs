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
    /// Whether something is embedded whose name cannot be read here.
    pub(crate) embeds_unknown: bool,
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
        let has = |word: &str| memmem::find(text, word.as_bytes()).is_some();
        found.tells_time = has("__TIME__") || has("__DATE__") || has("__TIMESTAMP__");
        found.once = memmem::find_iter(text, "once")
            .any(|at| text[..at].trim_ascii_end().ends_with(b"pragma"));
        found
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
            && (word == "incbin" || before.ends_with(b"\"."))
            && matches!(after.first(), Some(b' ' | b'\t' | b'\\' | b'"'));
        let comment = [&b"//"[..], b"*", b"/*"]
            .iter()
            .any(|start| before.trim_ascii_start().starts_with(start));
        if assembler && !comment {
            let name = after
                .trim_ascii_start()
                .strip_prefix(b"\\\"")
                .and_then(|rest| text_until(rest, b'\\'));
            let name = name.filter(|name| !name.contains('"'));
            self.embeds_unknown |= name.is_none();
            self.embedded.extend(name);
        } else if directive && word == "embed" {
            self.embeds_unknown |= operand(after).is_none();
            self.embedded.extend(operand(after));
        } else if directive {
            self.computed |= operand(after).is_none();
            self.names.extend(operand(after));
        } else if operator {
            self.names.extend(after.trim_ascii_start().strip_prefix(b"(").and_then(operand));
        } else if before.trim_ascii_start().starts_with(b"#") && word == "include" {
            // Not a directive that is understood, such as one with a comment inside.
            self.computed |= !before.trim_ascii_start()[1..]
                .trim_ascii_start()
                .first()
                .is_some_and(u8::is_ascii_alphabetic);
        }
    }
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
        assert!(found.once && !found.computed && !found.embeds_unknown && !found.tells_time);
        assert!(Includes::scan(b"#include HEADER\n").computed);
        assert!(Includes::scan(b"asm(\".incbin \\\"\" NAME \"\\\"\");").embeds_unknown);
        assert!(Includes::scan(b"puts(__DATE__);").tells_time);
    }
}
