//! The attributes that make a compiler emit a declaration, and those that put it on the device.

use std::ops::Range;

use crate::tokens::{Position, Tokens};
use crate::words::Kind;

/// The attributes with which a definition is emitted although nothing names it.
const EMITTING: [&[u8]; 12] = [
    b"alias",
    b"constructor",
    b"destructor",
    b"dllexport",
    b"externally_visible",
    b"ifunc",
    b"retain",
    b"section",
    b"symver",
    b"target_clones",
    b"used",
    b"weakref",
];

/// What the attributes in some tokens say.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Attributes {
    pub(crate) emits: bool,
    pub(crate) is_kernel: bool,
    /// Whether there is a `__device__`, `__constant__`, `__managed__` or `__shared__`.
    pub(crate) is_on_device: bool,
    /// Whether a variable that is `static` lies in the device's global memory.
    pub(crate) has_static_on_device: bool,
}

impl Attributes {
    pub(crate) fn read(tokens: &Tokens<'_>, range: Range<Position>) -> Self {
        let (mut found, mut at) = (Self::default(), range.start);
        // These three are about the present statement.
        let (mut is_static, mut is_global_memory, mut is_function) = (false, false, false);
        while at < range.end {
            match tokens.kind(at) {
                Kind::Static => is_static = true,
                Kind::Semicolon | Kind::OpenBrace | Kind::CloseBrace | Kind::Assign => {
                    // A `{` after the parameters begins a member function of a local class.
                    let before = tokens[at - 1];
                    is_function |= tokens.kind(at) == Kind::OpenBrace
                        && before.kind == Kind::CloseParen
                        && tokens.kind(before.partner as Position - 1) == Kind::Word;
                    found.has_static_on_device |= is_static && is_global_memory && !is_function;
                    (is_static, is_global_memory, is_function) = (false, false, false);
                }
                Kind::Attribute | Kind::OpenBracket => {
                    for inside in at..tokens.after_attribute(at).unwrap_or(at) {
                        let word = without_underscores(tokens.spelling(inside));
                        is_global_memory |= matches!(word, b"device" | b"constant" | b"managed");
                        is_function |= word == b"host";
                        found.emits |= EMITTING.contains(&word);
                        found.is_kernel |= word == b"global";
                        found.is_on_device |= is_global_memory || word == b"shared";
                    }
                }
                _ => {}
            }
            at += 1;
        }
        found
    }
}

pub(crate) fn without_underscores(word: &[u8]) -> &[u8] {
    word.strip_prefix(b"__").and_then(|rest| rest.strip_suffix(b"__")).unwrap_or(word)
}
