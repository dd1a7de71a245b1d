//! Whether code can compute with the names that its compiler gives to functions and types.
//!
//! Such a name may hold more than the code says. nvcc calls an anonymous namespace after the module
//! id, and clang calls a lambda after its file and line. Code that hashes or measures the name leaves
//! no trace of that in its object, so the question is put to the text.

use cubuild_os::search;
use memchr::memmem;

use crate::markers::{Kind, lines};

/// The words that give a function's name, with its scope or with the types in it.
const NAMING: [&str; 5] = [
    "__PRETTY_FUNCTION__",
    "__FUNCTION__",
    "__func__",
    "__builtin_FUNC",
    "__builtin_source_location",
];

/// How the functions end that print a failed assertion. Their arguments go no further.
const ASSERTION: &[u8] = b"assert_fail";

/// Whether `code` has a function's name in any way.
pub(crate) fn are_used(code: &[u8]) -> bool {
    uses(code).next().is_some()
}

/// Whether it has one anywhere but in the message of an assertion.
pub(crate) fn can_be_measured(code: &[u8]) -> bool {
    uses(code).any(|at| {
        let mut after_word = code[at..].iter().skip_while(|byte| is_in_word(**byte));
        let is_whole_argument = after_word.next().is_some_and(|byte| b",)".contains(byte));
        !(is_whole_argument && begins_argument(code, at, ASSERTION))
    })
}

/// Whether an argument begins at `at`, of a call on that line whose function's name ends in `function`.
fn begins_argument(code: &[u8], at: usize, function: &[u8]) -> bool {
    let line = &code[memchr::memrchr(b'\n', &code[..at]).unwrap_or(0)..at];
    memmem::rfind(line, function)
        .is_some_and(|start| ends_among_arguments(&line[start + function.len()..]))
}

fn uses(code: &[u8]) -> impl Iterator<Item = usize> {
    NAMING.into_iter().flat_map(move |word| search::find_all(code, word))
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Whether the start of a call's brackets has led to the start of one of its own arguments.
fn ends_among_arguments(call: &[u8]) -> bool {
    let Some(arguments) = call.trim_ascii().strip_prefix(b"(") else { return false };
    let (mut depth, mut is_quoted, mut bytes) = (0_usize, false, arguments.iter());
    while let Some(byte) = bytes.next() {
        match (byte, is_quoted) {
            (b'\\', _) => drop(bytes.next()),
            (b'"', _) => is_quoted = !is_quoted,
            (b'(', false) => depth += 1,
            (b')', false) if depth == 0 => return false,
            (b')', false) => depth -= 1,
            _ => {}
        }
    }
    let before = arguments.strip_suffix(b"__extension__").unwrap_or(arguments);
    depth == 0 && before.trim_ascii_end().ends_with(b",")
}

/// Whether a preprocessed `text` may have a namespace without a name.
pub(crate) fn has_anonymous_namespace(text: &[u8]) -> bool {
    const KEYWORD: &[u8] = b"namespace";
    search::find_all(text, KEYWORD).any(|at| {
        let rest = &text[at + KEYWORD.len()..];
        let is_keyword = !rest.first().is_some_and(|byte| is_in_word(*byte));
        // Only a few lines are looked at, since `lines` first searches its text for raw strings.
        let mut code = lines(&rest[..rest.len().min(1024)]).filter(|line| line.kind == Kind::Code);
        is_keyword
            && code.next().is_none_or(|line| {
                let next = line.bytes.trim_ascii_start();
                ["{", "[[", "__attribute"].iter().any(|start| next.starts_with(start.as_bytes()))
            })
    })
}

#[cfg(test)]
mod tests {
    use super::{can_be_measured, has_anonymous_namespace};

    #[test]
    fn only_an_assertions_own_argument_cannot_be_measured() {
        for (code, expected) in [
            (
                r#"__assert_fail ("f(\")", __builtin_FILE (), 3, __extension__ __PRETTY_FUNCTION__);"#,
                false,
            ),
            (r#"std::__glibcxx_assert_fail("h", 3, __PRETTY_FUNCTION__, "x");"#, false),
            (r#"__assert_fail("x", "h", hash(1, __PRETTY_FUNCTION__), "f");"#, true),
            (r#"__assert_fail("x", "h", 3, "f"); hash(1, __func__);"#, true),
            (r#"__assert_fail("x", "h", 3, __PRETTY_FUNCTION__ + 9);"#, true),
            ("for (char c : __PRETTY_FUNCTION__) {}", true),
            ("int i;", false),
        ] {
            assert_eq!(can_be_measured(code.as_bytes()), expected, "{code}");
        }
    }

    #[test]
    fn an_anonymous_namespace_is_found_in_any_layout() {
        for text in
            ["namespace{}", "inline namespace\n\n# 9 \"h\"\n {", "namespace [[deprecated]] {"]
        {
            assert!(has_anonymous_namespace(text.as_bytes()), "{text}");
        }
        assert!(!has_anonymous_namespace(
            b"namespace a { using namespace ::b; int namespaces{}; }"
        ));
    }
}
