//! Source text without its comments, as far as every compiler and standard agrees on them.

use std::borrow::Cow;

use cubuild_os::search;
use memchr::memmem;

/// A source after line splicing. Whatever a compiler takes for code is in one of the two parts.
pub(crate) struct Uncommented {
    /// Whole logical lines, with a space for each comment. Comments after a quote stay in.
    pub(crate) lines: Vec<u8>,
    /// All from the first line at whose end it is open whether a comment or a string goes on.
    pub(crate) unsure: Vec<u8>,
}

impl Uncommented {
    /// There is none if even the lines of `text` depend on the compiler or on its flags.
    pub(crate) fn new(text: &[u8]) -> Option<Self> {
        let lone_return = search::find_all(text, "\r").any(|at| text.get(at + 1) != Some(&b'\n'));
        let trigraph = search::find_all(text, "?/").any(|at| text[..at].ends_with(b"?"));
        if lone_return || trigraph || search::contains(text, "\0") {
            return None;
        }
        let text = spliced(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text));
        let (mut lines, mut whole) = (Vec::with_capacity(text.len() / 2), 0);
        let mut rest = &text[..];
        while !rest.is_empty() {
            let line = &rest[..search::find(rest, "\n").unwrap_or(rest.len())];
            let opener = search::find_all(line, "/")
                .find(|at| matches!(line.get(at + 1), Some(b'/' | b'*')));
            let code = &line[..opener.unwrap_or(line.len())];
            lines.extend_from_slice(code);
            if may_quote(&lines[whole..], opener.is_some()) {
                if may_go_on(line) {
                    let unsure = [&lines[whole..], &rest[code.len()..]].concat();
                    lines.truncate(whole);
                    return Some(Self { lines, unsure });
                }
                lines.extend_from_slice(&line[code.len()..]);
            } else if let Some(comment) = rest[code.len()..].strip_prefix(b"/*") {
                rest = &comment[search::find(comment, b"*/")? + 2..];
                lines.push(b' ');
                continue;
            }
            lines.push(b'\n');
            whole = lines.len();
            rest = rest.get(line.len() + 1..).unwrap_or_default();
        }
        Some(Self { lines, unsure: Vec::new() })
    }
}

/// Whether a header holds nothing but directives, as a file of settings does. No macro is expanded
/// into code there, so `__FILE__` cannot put the header's own path into a program.
pub fn has_only_directives(text: &[u8]) -> bool {
    Uncommented::new(text).is_some_and(|Uncommented { lines, unsure }| {
        let mut lines = lines.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        unsure.is_empty() && lines.all(|line| line.is_empty() || line.starts_with(b"#"))
    })
}

/// GCC and clang also splice where blanks follow the backslash.
fn spliced(text: &[u8]) -> Cow<'_, [u8]> {
    let (mut joined, mut from) = (Vec::new(), 0);
    for at in search::find_all(text, "\\") {
        let blanks = text[at + 1..].iter().take_while(|byte| b" \t\r\x0b\x0c".contains(byte));
        let end = at + 1 + blanks.count();
        if text.get(end) == Some(&b'\n') {
            joined.extend_from_slice(&text[from..at]);
            from = end + 1;
        }
    }
    if from == 0 { Cow::Borrowed(text) } else { Cow::Owned([&joined, &text[from..]].concat()) }
}

/// Whether a literal may begin in `code`, or other text in which a comment only seems to open.
fn may_quote(code: &[u8], before_opener: bool) -> bool {
    let directive = || matches!(code.trim_ascii_start().first(), Some(b'#' | b'%' | b'?' | 0x0b));
    // A header's name. The `<` after `__CUDA_ARCH__` opens none.
    let in_brackets = || {
        let mut open = code.rsplit(|byte| *byte == b'>').next().unwrap_or_default();
        open = &open[..open.iter().rposition(|byte| *byte == b'<').unwrap_or(0)];
        let compares = open.trim_ascii_end().ends_with(b"__CUDA_ARCH__") && !open.contains(&b'<');
        !open.is_empty() && !compares
    };
    // clang takes the rest of such a line as it stands.
    let in_message =
        || ["warning", "error", "mark", "region"].iter().any(|word| search::contains(code, word));
    memchr::memchr2(b'"', b'\'', code).is_some()
        || (before_opener && directive() && (in_brackets() || in_message()))
}

/// Whether some reading of `line` leaves a comment or a raw string open at its end.
fn may_go_on(line: &[u8]) -> bool {
    let comment =
        memmem::rfind(line, b"/*").is_some_and(|at| search::find(&line[at + 2..], b"*/").is_none());
    let raw = |at: usize| {
        line[at + 2..].iter().take(17).take_while(|byte| **byte != b' ').any(|byte| *byte == b'(')
    };
    comment || search::find_all(line, b"R\"").any(raw)
}
