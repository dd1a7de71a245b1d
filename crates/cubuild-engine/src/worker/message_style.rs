//! What decides how a tool words and colours its messages: the terminal and the locale.

use cubuild_os::{Digest, Hasher, character_set};
use cuda_model::Environment;

/// The variables by which compilers lay out their messages, and those that they heed on a terminal.
const LAYOUT: [&str; 5] =
    ["GCC_COLORS", "GCC_URLS", "GCC_EXTRA_DIAGNOSTIC_OUTPUT", "DEFAULT_EDG_COLORS", "NOCOLOR"];
const ON_TERMINAL: [&str; 5] = ["TERM", "COLORTERM", "TERM_URLS", "NO_COLOR", "COLUMNS"];

/// A digest that two runs of a tool share only if they would print one message in the same way.
pub(super) fn message_style(env: &Environment, has_terminal: bool) -> Digest {
    let locale = |category: &str| env.get("LC_ALL").or(env.get(category)).or(env.get("LANG"));
    // The tools' own language is American English.
    let is_translated =
        |name: &&str| !matches!(name.split('.').next(), Some("C" | "POSIX" | "en_US"));
    let mut style = Hasher::default();
    style.all(locale("LC_CTYPE").and_then(character_set)).add([u8::from(has_terminal)]);
    style
        .all(locale("LC_MESSAGES").filter(is_translated))
        .all(env.get("LANGUAGE").filter(is_translated));
    for name in LAYOUT.iter().chain(ON_TERMINAL.iter().filter(|_| has_terminal)) {
        style.all(env.get(name));
    }
    style.finish()
}
