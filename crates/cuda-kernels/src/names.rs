//! The names of kernels: demangling them, shortening them, and matching them.

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// The templates of CUTLASS nest far deeper than the demangler allows unasked.
const MAX_DEPTH: u32 = 1024;

/// The symbol as C++ has it, or itself if it is not mangled or cannot be read.
pub fn demangle(symbol: &str) -> String {
    let mangled = without_module_prefix(symbol);
    let parsed =
        Symbol::new_with_options(mangled, &ParseOptions::default().recursion_limit(MAX_DEPTH));
    let options = DemangleOptions::new().recursion_limit(MAX_DEPTH).hide_expression_literal_types();
    // A short name such as `f` would be read as a type.
    let parsed = parsed.ok().filter(|_| mangled.starts_with("_Z"));
    parsed
        .and_then(|parsed| parsed.demangle_with_options(&options).ok())
        .unwrap_or_else(|| mangled.to_owned())
}

/// In relocatable code a static kernel is `__nv_static_25_<25 characters>_<its symbol>`.
fn without_module_prefix(symbol: &str) -> &str {
    let inner_symbol = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse::<usize>().ok()?..)?.strip_prefix('_')
    };
    inner_symbol().unwrap_or(symbol)
}

/// A demangled name without its return type and its parameters.
pub fn short_name(name: &str) -> &str {
    let name = name.strip_prefix("void ").unwrap_or(name);
    let mut depth = 0;
    for (at, character) in name.char_indices().rev().filter(|_| name.ends_with(')')) {
        depth += i32::from(character == ')') - i32::from(character == '(');
        if depth == 0 {
            return &name[..at];
        }
    }
    name
}

/// Whether all of `text` fits a pattern in which `*` is any text and `?` any character.
pub fn matches_glob(pattern: &str, text: &str) -> bool {
    let (pattern, text): (Vec<char>, Vec<char>) =
        (pattern.chars().collect(), text.chars().collect());
    let (mut in_pattern, mut in_text, mut last_star) = (0, 0, None);
    while in_text < text.len() {
        match (pattern.get(in_pattern), last_star) {
            (Some('*'), _) => {
                (last_star, in_pattern) = (Some((in_pattern, in_text)), in_pattern + 1)
            }
            (Some(&wanted), _) if wanted == '?' || wanted == text[in_text] => {
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1)
            }
            (_, Some((star, taken))) => {
                (last_star, in_pattern, in_text) = (Some((star, taken + 1)), star + 1, taken + 1)
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|c| *c == '*')
}

#[cfg(test)]
mod tests {
    use super::{demangle, matches_glob, short_name};

    #[test]
    fn names_are_as_the_source_has_them() {
        let symbols = [
            "_Z6spillsILi60EEvPf",
            "f",
            "__nv_static_25__ed43a1f7_4_a_cu_805cd235__Z5plainv",
            "_ZN12_GLOBAL__N_11kEPFviE",
        ];
        let names = symbols.map(demangle);
        assert_eq!(
            names,
            ["void spills<60>(float*)", "f", "plain()", "(anonymous namespace)::k(void (*)(int))"]
        );
        assert_eq!(
            names.each_ref().map(|name| short_name(name)),
            ["spills<60>", "f", "plain", "(anonymous namespace)::k"]
        );
    }

    #[test]
    fn a_glob_covers_the_whole_text() {
        let fits = ["a*c", "*", "a?c", "*b*", "abc*", "a*b", "b*", "abcd"]
            .map(|pattern| matches_glob(pattern, "abc"));
        assert_eq!(fits, [true, true, true, true, true, false, false, false]);
    }
}
