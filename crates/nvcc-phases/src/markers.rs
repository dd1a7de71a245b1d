//! The lines of preprocessed text: code, blank lines, and markers such as `# 12 "a.h" 1 3`.

use std::ops::Range;

use cubuild_os::search;

/// A line that tells which line of which file comes next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Marker<'t> {
    pub(crate) line: usize,
    /// The file's name, escaped as in the text.
    pub(crate) name: &'t [u8],
    pub(crate) flags: &'t [u8],
}

impl<'t> Marker<'t> {
    pub(crate) fn parse(line: &'t [u8]) -> Option<Self> {
        let rest = line.strip_prefix(b"# ")?;
        let (digits, rest) =
            rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let rest = rest.trim_ascii_end().strip_prefix(b" \"")?;
        let close = rest.iter().rposition(|byte| *byte == b'"')?;
        let line = str::from_utf8(digits).ok()?.parse().ok()?;
        Some(Self { line, name: &rest[..close], flags: &rest[close + 1..] })
    }

    /// Whether the file begins here, because it was included.
    pub(crate) fn enters(&self) -> bool {
        self.flags.starts_with(b" 1")
    }

    /// Whether the file goes on here, after one that it included.
    pub(crate) fn returns(&self) -> bool {
        self.flags.starts_with(b" 2")
    }

    /// The flags that make what follows a system header's. They decide over warnings.
    pub(crate) fn system_flags(&self) -> &'static str {
        match (self.flags.contains(&b'3'), self.flags.contains(&b'4')) {
            (false, false) => "",
            (true, false) => " 3",
            (false, true) => " 4",
            (true, true) => " 3 4",
        }
    }

    /// The line of this marker with another name.
    pub(crate) fn naming(&self, name: &str) -> Vec<u8> {
        [format!("# {} \"{name}\"", self.line).as_bytes(), self.flags, b"\n"].concat()
    }

    /// Whether it names a file, and not the command line or the built-in macros.
    pub(crate) fn names_file(&self) -> bool {
        !self.name.starts_with(b"<")
    }

    /// The file's name. GCC escapes quotes and backslashes, and clang also bytes outside ASCII.
    pub(crate) fn path(&self) -> String {
        let (mut name, mut bytes) = (self.name, Vec::with_capacity(self.name.len()));
        loop {
            name = match name {
                [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                    bytes.push((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'));
                    rest
                }
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                    bytes.push(*byte);
                    rest
                }
                [] => return String::from_utf8_lossy(&bytes).into_owned(),
            };
        }
    }
}

/// What a line is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind<'t> {
    Marker(Marker<'t>),
    /// A marker that names no file, such as `# 12`. cudafe++ writes those.
    Number,
    Blank,
    Code,
    /// It may continue a raw string, in which any line is text.
    Quoted,
}

/// One line, with its end.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Line<'t> {
    /// Its offset in the text.
    pub(crate) start: usize,
    pub(crate) bytes: &'t [u8],
    pub(crate) kind: Kind<'t>,
}

/// The lines of `text`.
pub(crate) fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut strings = raw_strings(text).peekable();
    let (mut next, mut quoted_until) = (0, 0);
    let ends = search::find_all(text, "\n").map(|newline| newline + 1).chain([text.len()]);
    ends.filter_map(move |end| {
        let start = std::mem::replace(&mut next, end);
        while let Some(string) = strings.next_if(|string| string.start < start) {
            quoted_until = string.end.max(quoted_until);
        }
        let bytes = &text[start..end];
        let kind = match Marker::parse(bytes) {
            _ if start < quoted_until => Kind::Quoted,
            Some(marker) => Kind::Marker(marker),
            None if bytes.trim_ascii().is_empty() => Kind::Blank,
            None if bytes.trim_ascii_end().strip_prefix(b"# ").is_some_and(is_number) => {
                Kind::Number
            }
            None => Kind::Code,
        };
        (start < end).then_some(Line { start, bytes, kind })
    })
}

fn is_number(word: &[u8]) -> bool {
    word.iter().all(u8::is_ascii_digit)
}

/// All that may be a raw string. No lexer says so, so some of it may be none, and may overlap.
fn raw_strings(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const LONGEST_DELIMITER: usize = 16;
    search::find_all(text, b"R\"").filter_map(|at| {
        let rest = &text[at + 2..];
        let open = rest.iter().take(LONGEST_DELIMITER + 1).position(|byte| *byte == b'(')?;
        let delimiter = &rest[..open];
        if delimiter.iter().any(|byte| b" )\\\t\n".contains(byte)) {
            return None;
        }
        let end = [b")", delimiter, b"\""].concat();
        Some(at..at + 2 + search::find(rest, &end)? + end.len())
    })
}

/// `text` with `new` in each place of `old`.
pub(crate) fn replace(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let (mut replaced, mut from) = (Vec::with_capacity(text.len()), 0);
    for at in search::find_all(text, old) {
        replaced.extend_from_slice(&text[from..at]);
        replaced.extend_from_slice(new.as_bytes());
        from = at + old.len();
    }
    replaced.extend_from_slice(&text[from..]);
    replaced
}

#[cfg(test)]
mod tests {
    use super::{Kind, lines};

    #[test]
    fn what_a_raw_string_holds_is_no_marker() {
        let text = b"# 1 \"a\\\\b\" 1 3 \ns = R\"x(\n\n# 2 \"b\"\n)x\"; t = \"OR\"(1);\n \n# 3 \"c\" 2\nend";
        let kinds: Vec<String> = lines(text)
            .map(|line| match line.kind {
                Kind::Marker(marker) => {
                    format!("{}:{}{}", marker.path(), marker.line, marker.system_flags())
                }
                other => format!("{other:?}"),
            })
            .collect();
        assert_eq!(
            kinds,
            ["a\\b:1 3", "Code", "Quoted", "Quoted", "Quoted", "Blank", "c:3", "Code"]
        );
    }
}
