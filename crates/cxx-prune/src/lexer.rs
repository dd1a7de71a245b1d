//! Reads the output of GCC's or clang's preprocessor into tokens.

use memchr::{memchr, memmem};

use crate::decline::Decline;
use crate::tokens::{Directive, MARGIN, Origin, Reach, Token, Tokens};
use crate::words::{Kind, Name, Words};

/// How the pragmas begin that set a state for all that follows.
const LASTING_PRAGMAS: [&str; 14] = [
    "GCC diagnostic",
    "GCC optimize",
    "GCC pop_options",
    "GCC push_options",
    "GCC system_header",
    "GCC target",
    "GCC visibility",
    "clang diagnostic",
    "diag_",
    "endregion",
    "nv_diag",
    "once",
    "pack",
    "region",
];

/// How the pragmas begin that act on the next declaration or statement.
const ATTACHED_PRAGMAS: [&str; 13] = [
    "GCC ivdep",
    "GCC unroll",
    "clang loop",
    "hd_warning_disable",
    "nounroll",
    "nv_exec_check_disable",
    "omp atomic",
    "omp barrier",
    "omp critical",
    "omp for",
    "omp parallel",
    "omp simd",
    "unroll",
];

/// What is in the path of each header of GCC's and clang's standard libraries.
const OF_STANDARD_LIBRARY: &[u8] = b"/c++/";

/// Tells whose a file is, by its name in a line marker and by whether it is a system header.
pub(crate) type OriginOf<'a> = &'a mut dyn FnMut(&[u8], bool) -> Origin;

#[derive(Clone, Copy)]
struct File {
    origin: Origin,
    is_standard: bool,
}

const MAIN_FILE: File = File { origin: Origin::User, is_standard: false };

struct Lexer<'t, 'a> {
    tokens: Tokens<'t>,
    origin_of: OriginOf<'a>,
    /// The punctuation that each byte is by itself, which spares most tokens a search by their spelling.
    alone: [Option<(Kind, Name)>; 256],
    /// The headers that include the present one, and then itself.
    files: Vec<File>,
    open_brackets: Vec<usize>,
}

pub(crate) fn read<'t>(text: &'t [u8], origin_of: OriginOf<'_>) -> Result<Tokens<'t>, Decline> {
    let length = u32::try_from(text.len()).map_err(|_| Decline::Unreadable)?;
    let end = Token {
        kind: Kind::End,
        name: Name::default(),
        origin: Origin::User,
        is_standard: false,
        offset: length,
        partner: 0,
    };
    let (words, directives, named_by_pragmas) = (Words::new(), Vec::new(), Vec::new());
    let tokens = Tokens {
        text,
        words,
        list: vec![end; MARGIN],
        directives,
        named_by_pragmas,
        may_be_template: Vec::new(),
    };
    let alone = std::array::from_fn(|byte| tokens.words.get(&[byte as u8]));
    let mut lexer =
        Lexer { tokens, origin_of, alone, files: Vec::new(), open_brackets: Vec::new() };
    lexer.tokens.list.reserve(text.len() / 4);
    let mut at = 0;
    while let Some(byte) = text.get(at) {
        at = match byte {
            b' ' | b'\n' | b'\t' | b'\r' | b'\x0b' | b'\x0c' => Some(at + 1),
            b'#' if at == 0 || text[at - 1] == b'\n' => Some(lexer.directive(at)),
            // CUTLASS has macros that expand to a pragma, which nvcc's front ends then obey.
            b'#' if text[at..].starts_with(b"#pragma") && begins_line(text, at) => {
                Some(lexer.directive(at))
            }
            _ => lexer.token(at),
        }
        .ok_or(Decline::Unreadable)?;
    }
    lexer.tokens.list.extend([end; MARGIN]);
    lexer.tokens.may_be_template = class_templates(&lexer.tokens);
    lexer.open_brackets.is_empty().then_some(lexer.tokens).ok_or(Decline::Unreadable)
}

/// For each name, whether it is anywhere the `List` in `template <class T> class List`, which may be a
/// parameter of another template. Such a name can be in use before its declaration ends.
fn class_templates(tokens: &Tokens<'_>) -> Vec<bool> {
    let mut found = vec![false; tokens.words.count()];
    for at in tokens.all().filter(|at| tokens.kind(*at) == Kind::Greater) {
        if matches!(tokens.kind(at + 1), Kind::ClassKey | Kind::Typename) {
            let name = tokens
                .after_attributes(at + 2 + usize::from(tokens.kind(at + 2) == Kind::Ellipsis));
            found[tokens[name].name.index()] = true;
        }
    }
    found
}

impl Lexer<'_, '_> {
    /// Reads the token at `start`, and returns where it ends.
    fn token(&mut self, start: usize) -> Option<usize> {
        let rest = &self.tokens.text[start..];
        let unnamed = |kind| (kind, Name::default());
        let (length, (kind, name)) = match rest {
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
                // A number has the name of its suffix, which a library may have defined.
                let number = &rest[..number_length(rest)];
                let suffix = suffix_of(number).map(|suffix| self.tokens.words.word(suffix).1);
                (number.len(), (Kind::Literal, suffix.unwrap_or_default()))
            }
            [b'"', ..] => (quoted_length(rest)?, unnamed(Kind::String)),
            [b'\'', ..] => (quoted_length(rest)?, unnamed(Kind::Literal)),
            [first, ..] if is_in_word(*first) => {
                let (word, rest) = rest.split_at(word_length(rest));
                match (word, rest.first()) {
                    (b"R" | b"LR" | b"uR" | b"UR" | b"u8R", Some(b'"')) => {
                        (word.len() + raw_length(rest)?, unnamed(Kind::String))
                    }
                    (b"L" | b"u" | b"U" | b"u8", Some(b'"' | b'\'')) => {
                        (word.len() + quoted_length(rest)?, unnamed(Kind::Literal))
                    }
                    _ => (word.len(), self.tokens.words.word(word)),
                }
            }
            // Comments and digraphs would need rules of their own.
            [b'/', b'/' | b'*', ..] | [b'<', b'%', ..] | [b'%', b'>' | b':', ..] => return None,
            [b'<', b':', next, ..] if *next != b':' => return None,
            _ => self.punctuation(rest)?,
        };
        let position = self.tokens.list.len();
        let mut partner = 0;
        if kind.opens() {
            self.open_brackets.push(position);
        } else if kind.closes() {
            partner = self.open_brackets.pop()?;
            let opening = &mut self.tokens.list[partner];
            opening.partner = position as u32;
            if opening.kind as u8 + 1 != kind as u8 {
                return None;
            }
        }
        let File { origin, is_standard } = self.files.last().copied().unwrap_or(MAIN_FILE);
        let (offset, partner) = (start as u32, partner as u32);
        self.tokens.list.push(Token { kind, name, origin, is_standard, offset, partner });
        Some(start + length)
    }

    /// The longest punctuation with which `rest` begins, and its length.
    fn punctuation(&self, rest: &[u8]) -> Option<(usize, (Kind, Name))> {
        let longest = rest.iter().take(3).take_while(|byte| may_be_joined(**byte)).count();
        let mut lengths = (2..=longest).rev();
        let (length, found) = lengths
            .find_map(|length| Some((length, self.tokens.words.get(&rest[..length])?)))
            .or_else(|| Some((1, self.alone[usize::from(rest[0])]?)))?;
        // `>>` may close two lists, so it is two tokens. The first has the operator's name.
        Some((if found.0 == Kind::Greater { 1 } else { length }, found))
    }

    /// Reads the directive at `start`, and returns where its line ends.
    fn directive(&mut self, start: usize) -> usize {
        let text = self.tokens.text;
        let end = memchr(b'\n', &text[start..]).map_or(text.len(), |length| start + length);
        let line = text[start + 1..end].trim_ascii();
        let pragma = line.strip_prefix(b"pragma").unwrap_or_default().trim_ascii();
        let is_among =
            |starts: &[&str]| starts.iter().any(|start| pragma.starts_with(start.as_bytes()));
        let reach = if line.first().is_some_and(u8::is_ascii_digit) {
            self.follow_marker(line);
            Reach::Rest
        } else if is_among(&LASTING_PRAGMAS) {
            Reach::Rest
        } else {
            for word in line.split(|byte| !is_in_word(*byte)).filter(|word| !word.is_empty()) {
                self.tokens.named_by_pragmas.push(self.tokens.words.word(word).1);
            }
            if is_among(&ATTACHED_PRAGMAS) { Reach::Next } else { Reach::Unknown }
        };
        self.tokens.directives.push(Directive {
            bytes: start..end,
            before: self.tokens.list.len(),
            reach,
        });
        end
    }

    /// Follows a marker such as `12 "a.h" 1 3` into a file or out of it.
    fn follow_marker(&mut self, marker: &[u8]) {
        let (Some(open), Some(close)) = (memchr(b'"', marker), memchr::memrchr(b'"', marker))
        else {
            return;
        };
        let flags = &marker[close + 1..];
        if flags.starts_with(b" 1") {
            let name = &marker[open + 1..close.max(open + 1)];
            let mut origin = (self.origin_of)(name, flags.contains(&b'3'));
            if self.files.last().is_some_and(|file| file.origin == Origin::Compiler) {
                origin = origin.max(Origin::Compiler);
            }
            let is_standard =
                origin != Origin::User && memmem::find(name, OF_STANDARD_LIBRARY).is_some();
            self.files.push(File { origin, is_standard });
        } else if flags.starts_with(b" 2") {
            self.files.pop();
        }
    }
}

fn begins_line(text: &[u8], at: usize) -> bool {
    text[..at].iter().rfind(|byte| !matches!(byte, b' ' | b'\t')) == Some(&b'\n')
}

/// The preprocessor writes each character outside ASCII in one way, which may be an escape.
fn is_in_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | b'\\' | 0x80..)
}

/// Whether a byte is in any punctuation of two or three.
fn may_be_joined(byte: u8) -> bool {
    matches!(
        byte,
        b'<'..=b'>' | b':' | b'.' | b'+' | b'-' | b'*' | b'&' | b'|' | b'!' | b'/' | b'%' | b'^'
    )
}

fn word_length(rest: &[u8]) -> usize {
    rest.iter().position(|byte| !is_in_word(*byte)).unwrap_or(rest.len())
}

fn number_length(rest: &[u8]) -> usize {
    let mut length = 1;
    loop {
        length += match &rest[length..] {
            [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] => 2,
            [b'\'', next, ..] if is_in_word(*next) => 2,
            [next, ..] if is_in_word(*next) || *next == b'.' => 1,
            _ => return length,
        };
    }
}

/// The `_km` in `3_km`, or the `ms` in `0x1Fms`. The standard's suffixes are letters alone.
fn suffix_of(number: &[u8]) -> Option<&[u8]> {
    let is_hexadecimal = matches!(number, [b'0', b'x' | b'X', ..]);
    let is_digit = |byte: &u8| byte.is_ascii_digit() || is_hexadecimal && byte.is_ascii_hexdigit();
    let letters =
        number.iter().rposition(|byte| !byte.is_ascii_alphabetic()).map_or(0, |at| at + 1);
    let digits = number.iter().enumerate().skip(letters.max(2 * usize::from(is_hexadecimal)));
    let start = memchr(b'_', number)
        .or_else(|| digits.skip_while(|(_, byte)| is_digit(byte)).map(|(at, _)| at).next());
    start.map(|start| &number[start..])
}

/// The length of the string or the character with which `rest` begins. A suffix is a word of its own.
pub(crate) fn quoted_length(rest: &[u8]) -> Option<usize> {
    let mut at = 1;
    while *rest.get(at)? != rest[0] {
        at += if rest[at] == b'\\' { 2 } else { 1 };
    }
    Some(at + 1)
}

fn raw_length(rest: &[u8]) -> Option<usize> {
    let end = [b")", &rest[1..memchr(b'(', rest)?], b"\""].concat();
    Some(memmem::find(rest, &end)? + end.len())
}
