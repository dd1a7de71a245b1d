//! The built-ins that tell a place in the source, and those of them that no code evaluates.
//!
//! As a default argument, such a built-in tells the place of each call. So it tells nothing if the function
//! is never called, as `std::source_location::current` mostly is not. A call must spell the function's
//! name, so each word of that spelling is looked at. Any that is not plainly something else counts as a call.

use cubuild_os::search;

/// How the names of the functions start or end that the language calls without naming them.
const CALLED_UNNAMED: [&str; 8] =
    ["begin", "end", "get", "await_", "_suspend", "return_", "yield_value", "unhandled_exception"];

/// The words that an expression may follow. After any other, a name is being declared.
const BEFORE_EXPRESSION: &str = "and and_eq bitand bitor case co_await co_return co_yield compl delete do \
    else new not not_eq or or_eq requires return sizeof template throw xor xor_eq";

/// No list of parameters or arguments that is looked into has more bytes.
const LONGEST_LIST: usize = 2000;

/// The offsets in `code` of the built-ins that may be evaluated, of those at `offsets`.
pub(crate) fn evaluated(code: &[u8], mut offsets: Vec<usize>) -> Vec<usize> {
    let mut verdicts: Vec<(&[u8], bool)> = Vec::new();
    offsets.retain(|at| {
        let Some(name) = function_with_default(code, *at) else { return true };
        let known = verdicts.iter().find(|(other, _)| *other == name).map(|(_, verdict)| *verdict);
        let verdict = known.unwrap_or_else(|| may_be_called(code, name));
        verdicts.push((name, verdict));
        verdict
    });
    offsets
}

/// The name of the ordinary function that has the built-in at `at` as a whole default argument.
fn function_with_default(code: &[u8], at: usize) -> Option<&[u8]> {
    let after = skip(&code[at + first_word(&code[at..]).len()..]).strip_prefix(b"(")?;
    skip(skip(after).strip_prefix(b")")?).first().filter(|next| b",)".contains(next))?;
    let declared = skip_back(&code[..at]).strip_suffix(b"=")?;
    let open = open_bracket(declared)?;
    let parameter = declared[open + 1..].rsplit(|byte| *byte == b',').next()?;
    // Two words in a row are no expression.
    let mut words = parameter.split(|byte| byte.is_ascii_whitespace()).filter(|it| !it.is_empty());
    let ends_in_word = words.next()?.last().is_some_and(|byte| is_in_word(*byte));
    (ends_in_word && !first_word(words.next()?).is_empty()).then_some(())?;

    let before = skip_back(&code[..open]);
    let (name, start) = (last_word(before), before.iter().rposition(|byte| b";{}".contains(byte)));
    let head = &declared[start.unwrap_or(0)..];
    let is_special =
        ["template", "operator", "auto"].iter().any(|word| search::contains(head, word))
            || CALLED_UNNAMED
                .iter()
                .map(|it| it.as_bytes())
                .any(|it| name.starts_with(it) || name.ends_with(it));
    let is_statement = [&b"if"[..], b"for", b"while", b"switch", b"constexpr"].contains(&name);
    (!name.is_empty() && !is_special && !is_statement).then_some(name)
}

fn may_be_called(code: &[u8], name: &[u8]) -> bool {
    search::find_all(code, name).any(|at| {
        let (before, after) = (&code[..at], &code[at + name.len()..]);
        last_word(before).is_empty()
            && first_word(after).is_empty()
            && may_call(before, skip(after))
    })
}

/// Whether a name between these two texts may be called, or may be that of a class with a constructor.
fn may_call(before: &[u8], mut after: &[u8]) -> bool {
    if !after.starts_with(b"(") {
        let may_be_class =
            matches!(after, [b'{', ..] | [b':', ..]) || first_word(after) == b"final";
        let has_brackets = after.starts_with(b")");
        while let Some(rest) = after.strip_prefix(b")") {
            after = skip(rest);
        }
        let follows_name =
            skip_back(before).last().is_some_and(|it| is_in_word(*it) || b")]:".contains(it));
        return has_brackets && after.starts_with(b"(") || may_be_class && follows_name;
    }
    let word = last_word(skip_back(before));
    let is_declared = !word.is_empty()
        && !word.starts_with(b"__")
        && !BEFORE_EXPRESSION.split(' ').any(|keyword| keyword.as_bytes() == word);
    !is_declared && !leads_to_body(after) && !has_parameter(after)
}

/// Whether the parentheses with which `text` starts begin with a word that no argument begins with.
fn has_parameter(text: &[u8]) -> bool {
    first_word(skip(&text[1..])) == b"const"
}

/// Whether `text` starts with a function's parameters or a member's initialiser, as the body behind shows.
fn leads_to_body(mut text: &[u8]) -> bool {
    while let Some(rest) = after_brackets(text).map(skip) {
        let Some(next) = rest.strip_prefix(b",").map(skip) else {
            return rest.starts_with(b"{")
                || [&b"const"[..], b"noexcept"].contains(&first_word(rest));
        };
        text = skip(&next[first_word(next).len()..]);
    }
    false
}

/// What follows the parentheses with which `text` starts, unless a literal in them could hide their end.
fn after_brackets(text: &[u8]) -> Option<&[u8]> {
    let (mut depth, list) = (1, text.strip_prefix(b"(")?);
    let end = list.iter().take(LONGEST_LIST).position(|byte| {
        depth += i32::from(*byte == b'(') - i32::from(*byte == b')');
        depth == 0 || b"\"'".contains(byte)
    })?;
    (depth == 0).then(|| &list[end + 1..])
}

/// The offset of the parenthesis that is open at the end of `text`, on the same terms.
fn open_bracket(text: &[u8]) -> Option<usize> {
    let mut depth = 1;
    let from_end = text.iter().rev().take(LONGEST_LIST).position(|byte| {
        depth += i32::from(*byte == b')') - i32::from(*byte == b'(');
        depth == 0 || b"\"';{}".contains(byte)
    })?;
    (depth == 0).then(|| text.len() - from_end - 1)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$".contains(&byte) || !byte.is_ascii()
}

fn first_word(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| is_in_word(**byte)).count()]
}

fn last_word(text: &[u8]) -> &[u8] {
    &text[text.len() - text.iter().rev().take_while(|byte| is_in_word(**byte)).count()..]
}

/// `text` from its next token on. What stands between two null bytes describes a line marker.
fn skip(text: &[u8]) -> &[u8] {
    match text.trim_ascii_start() {
        [0, rest @ ..] => skip(rest.splitn(2, |byte| *byte == 0).nth(1).unwrap_or_default()),
        rest => rest,
    }
}

/// `text` up to its last token. A pragma's line ends in no word of the code.
fn skip_back(text: &[u8]) -> &[u8] {
    match text.trim_ascii_end() {
        [rest @ .., 0] => skip_back(rest.rsplitn(2, |byte| *byte == 0).nth(1).unwrap_or_default()),
        rest if rest.len() < text.len() && is_pragma(rest) => &[],
        rest => rest,
    }
}

fn is_pragma(text: &[u8]) -> bool {
    let line = text.rsplit(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
    line.starts_with(b"#")
}

#[cfg(test)]
mod tests {
    fn is_evaluated(code: &str) -> bool {
        let at = code.find("__builtin_FILE").unwrap();
        !super::evaluated(code.as_bytes(), vec![at]).is_empty()
    }

    #[test]
    fn a_default_argument_counts_once_its_function_may_be_called() {
        let place = "struct P { static const char *now(int i,\n const char *f = __builtin_FILE ()) { return f; } };";
        let idle = "int now; | I() : now(a), b(c) {} | T now() const; | f(x.now) + 1 | known(1) | a ? now : b";
        let calls = "P::now(1); | return now(1); | (P::now)(1); | p.now\n\x001\0(1); | c ? f() : now(1); \
            | g(now(1), h()); | now(\"){\"); | struct now { | \n#pragma unroll\nnow(1); | __extension__ now(1);";
        for (uses, expected) in [(idle, false), (calls, true)] {
            for other in uses.split(" | ") {
                assert_eq!(is_evaluated(&format!("{place} {other}")), expected, "{other}");
            }
        }
    }

    #[test]
    fn any_other_use_counts_at_once() {
        for code in [
            "const char *f = __builtin_FILE();",
            "void g() { if (const char *f = __builtin_FILE()) h(f); }",
            "void g() { for (const char *f = __builtin_FILE(), *e = f;;) h(f); }",
            "void g() { h(*p = __builtin_FILE()); }",
            "struct E { explicit E(const char *f = __builtin_FILE()); };",
            "void *operator new(size_t, const char *f = __builtin_FILE());",
            "template <class T> void log(T, const char *f = __builtin_FILE());",
            "struct R { int *begin(const char *f = __builtin_FILE()); };",
            "auto l = [](const char *f = __builtin_FILE()) {};",
        ] {
            assert!(is_evaluated(code), "{code}");
        }
    }
}
