//! The plain directives with which a source begins. Sources that share them share their headers.

use cubuild_os::{Digest, Hasher, search};

use crate::cut::Cut;

/// What means something else in a main file.
const MAIN_FILE_WORDS: [&str; 3] = ["system_header", "include_next", "once"];

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The directives with which a source begins.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Preamble {
    pub(crate) directives: Vec<Directive>,
    /// Whether the source may be included at all.
    is_divisible: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Directive {
    /// Its text, without a comment or a newline.
    pub(crate) text: String,
    /// The number of its line, and the offset of the next.
    pub(crate) line: usize,
    end: usize,
}

impl Preamble {
    /// Reads comments, `#define`, `#undef` and `#include` with a literal name, up to anything else.
    pub(crate) fn read(source: &[u8]) -> Self {
        let is_pragma_or_include = |line: &[u8]| {
            ["pragma", "Pragma", "include"].iter().any(|word| has(line, word))
                && MAIN_FILE_WORDS.iter().any(|word| has(line, word))
        };
        let spliced = crate::markers::replace(source, "\\\n", "");
        let is_divisible = !spliced.split(|byte| *byte == b'\n').any(is_pragma_or_include);

        let (mut directives, mut in_comment) = (Vec::new(), false);
        let mut end = source.len() - without_mark(source).len();
        for (bytes, line) in without_mark(source).split_inclusive(|byte| *byte == b'\n').zip(1..) {
            end += bytes.len();
            let Some(code) =
                plain_line(bytes).and_then(|text| without_comments(text, &mut in_comment))
            else {
                break;
            };
            match code.strip_prefix('#').map(str::trim_start) {
                Some(words) if is_plain_directive(words) => {
                    directives.push(Directive { text: format!("#{words}"), line, end });
                }
                None if code.is_empty() => {}
                _ => break,
            }
        }
        Self { directives, is_divisible }
    }

    pub(crate) fn cuts(&self) -> Vec<Cut> {
        self.heads().map(|(_, cut)| cut).collect()
    }

    /// The directives up to this cut.
    pub(crate) fn up_to(mut self, cut: Digest) -> Option<Self> {
        let (count, _) = self.heads().find(|(_, other)| other.digest == cut)?;
        self.directives.truncate(count);
        Some(self)
    }

    /// Each cut with the number of directives before it. The first has only the forced includes.
    fn heads(&self) -> impl Iterator<Item = (usize, Cut)> {
        let first = Cut { digest: Digest::of(b"preamble"), size: 1, is_stable: true };
        let later =
            self.directives.iter().zip(1..).scan(first, |cut, (Directive { text, .. }, count)| {
                cut.digest = Hasher::default().add(cut.digest).add(text).finish();
                let is_include = text.starts_with("#include");
                // Nothing tells how large a header is, but a library's are usually larger.
                cut.size += if text.ends_with('>') { 4 } else { usize::from(is_include) };
                cut.is_stable &= !(is_include && text.ends_with('"'));
                Some(is_include.then_some((count, *cut)))
            });
        [(0, first)].into_iter().chain(later.flatten()).filter(|_| self.is_divisible)
    }

    /// What follows the directives in `source`.
    pub(crate) fn rest_of<'s>(&self, source: &'s [u8]) -> &'s [u8] {
        self.directives.last().map_or(without_mark(source), |last| &source[last.end..])
    }

    pub(crate) fn first_line_of_rest(&self) -> usize {
        self.directives.last().map_or(1, |last| last.line + 1)
    }
}

fn has(text: &[u8], word: &str) -> bool {
    search::contains(text, word)
}

fn without_mark(source: &[u8]) -> &[u8] {
    source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(source)
}

/// A line's text, unless it is continued or has anything else that GCC treats specially or warns of.
fn plain_line(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes.strip_suffix(b"\n")?).ok()?;
    let text = text.strip_suffix('\r').unwrap_or(text);
    let is_special = |c: char| {
        (c.is_control() && c != '\t')
            || matches!(c, '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    (!text.contains(is_special) && !text.contains("??") && !text.trim_end().ends_with('\\'))
        .then_some(text)
}

/// What a line has after the comments with which it starts, and before one with which it ends.
fn without_comments<'t>(mut text: &'t str, in_comment: &mut bool) -> Option<&'t str> {
    let mut follows_comment = false;
    loop {
        if *in_comment {
            let (comment, rest) =
                text.split_once("*/").map_or((text, None), |(comment, rest)| (comment, Some(rest)));
            if comment.contains("/*") || (comment.ends_with('/') && rest.is_some()) {
                return None;
            }
            let Some(rest) = rest else { return Some("") };
            (text, *in_comment, follows_comment) = (rest, false, true);
        }
        text = text.trim_matches([' ', '\t']);
        match text.strip_prefix("/*") {
            Some(rest) => (text, *in_comment) = (rest, true),
            None if text.is_empty() || text.starts_with("//") => return Some(""),
            None if follows_comment || text.contains("/*") => return None,
            None if text.contains("include") => return text.split(" //").next().map(str::trim_end),
            None => return Some(text),
        }
    }
}

fn is_plain_directive(words: &str) -> bool {
    let Some(name) = words.strip_prefix("include").map(str::trim_start) else {
        return (words.starts_with("define ") || words.starts_with("undef "))
            && !words.contains("include")
            && !words.contains("R\"");
    };
    let inside = [('<', '>'), ('"', '"')]
        .iter()
        .find_map(|(open, close)| name.strip_prefix(*open)?.strip_suffix(*close));
    inside.is_some_and(|name| !name.contains(['<', '>', '"']))
}

#[cfg(test)]
mod tests {
    use super::Preamble;

    fn directives(source: &str) -> Vec<String> {
        let found = Preamble::read(source.as_bytes()).directives;
        found.iter().map(|own| format!("{} {}", own.line, own.text)).collect()
    }

    #[test]
    fn comments_and_line_ends_do_not_count() {
        let source = "\u{feff}/* a\r\n * #include <no>\r\n */\r\n\r\n # include <a> // b\r\n#define N 1\n#include \"c\"\nint i;\n#include <d>\n";
        assert_eq!(directives(source), ["5 #include <a>", "6 #define N 1", "7 #include \"c\""]);
        let plain = "#include <a>\n#define N 1\n#include \"c\"\n";
        assert_eq!(
            Preamble::read(source.as_bytes()).cuts(),
            Preamble::read(plain.as_bytes()).cuts()
        );
    }

    #[test]
    fn anything_doubtful_ends_the_preamble() {
        for line in [
            "// a \\",
            "#if 1",
            "#include NAME",
            "#define A /*",
            "/* /* */",
            "// a ??/",
            "// a\rint i;",
            "#include <a> x",
        ] {
            assert_eq!(
                directives(&format!("#include <a>\n{line}\n#include <b>\n")).len(),
                1,
                "{line}"
            );
        }
    }

    #[test]
    fn a_source_that_must_be_the_main_file_has_no_cut() {
        for line in ["#pragma once", "#pragma GCC \\\nsystem_header", "#if __has_include_next(<a>)"]
        {
            assert_eq!(Preamble::read(format!("#include <a>\n{line}\n").as_bytes()).cuts(), []);
        }
    }
}
