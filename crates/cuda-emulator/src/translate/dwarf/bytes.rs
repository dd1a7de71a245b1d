//! The contents of a section of debug information, as PTX spells them.

use crate::ptx::{Tokens, Type};

/// One byte. An address takes as many as it is wide, and stands in the first.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Byte<'a> {
    Plain(u8),
    Address { name: &'a str, offset: i64 },
}

/// A section, and the offset of each label in it.
#[derive(Debug, Default)]
pub(super) struct Section<'a> {
    pub(super) bytes: Vec<Byte<'a>>,
    pub(super) labels: Vec<(&'a str, usize)>,
}

impl<'a> Section<'a> {
    pub(super) fn read(text: &'a str) -> Option<Self> {
        let (mut tokens, mut section) = (Tokens::new(text), Self::default());
        loop {
            let word = tokens.next();
            if word.is_empty() {
                return Some(section);
            } else if tokens.take(":") {
                section.labels.push((word, section.bytes.len()));
                continue;
            }
            let width = Type::named(word.strip_prefix('.')?)?.bytes() as usize;
            loop {
                let (start, mut ahead) = (section.bytes.len(), tokens);
                if let Ok(number) = ahead.integer() {
                    tokens = ahead;
                    section.bytes.extend(number.to_le_bytes().map(Byte::Plain));
                } else {
                    section
                        .bytes
                        .push(Byte::Address { name: tokens.next(), offset: tokens.offset().ok()? });
                }
                section.bytes.resize(start + width, Byte::Plain(0));
                if !tokens.take(",") {
                    break;
                }
            }
        }
    }
}

/// Reads the encodings of DWARF. It gives `None` at the end, and for an address where a number belongs.
#[derive(Debug, Clone, Copy)]
pub(super) struct Reader<'s, 'a>(pub(super) &'s [Byte<'a>]);

impl<'s, 'a> Reader<'s, 'a> {
    pub(super) fn take(&mut self, count: usize) -> Option<&'s [Byte<'a>]> {
        self.0.split_off(..count)
    }

    pub(super) fn number(&mut self, width: usize) -> Option<u64> {
        self.take(width)?.iter().rev().try_fold(0, |number, byte| match byte {
            Byte::Plain(byte) => Some(number << 8 | u64::from(*byte)),
            Byte::Address { .. } => None,
        })
    }

    /// A number in LEB128. The name of a register is written as one, and can be long.
    pub(super) fn varying(&mut self) -> Option<u128> {
        let mut number = 0;
        for shift in (0..u128::BITS).step_by(7) {
            let byte = self.number(1)?;
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    /// The bytes that `read` takes.
    pub(super) fn span<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<&'s [Byte<'a>]> {
        let start = self.0;
        read(self)?;
        Some(&start[..start.len() - self.0.len()])
    }
}

/// Directives of the assembler for bytes that hold no address.
pub(super) fn directives(bytes: &[Byte<'_>]) -> String {
    let numbers = bytes.iter().map(|byte| match byte {
        Byte::Plain(byte) => byte.to_string(),
        Byte::Address { .. } => "0".to_owned(),
    });
    let numbers = Vec::from_iter(numbers);
    numbers.chunks(64).map(|line| format!(".byte {}\n", line.join(","))).collect()
}
