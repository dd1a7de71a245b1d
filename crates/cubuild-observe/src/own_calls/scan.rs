//! Looks through a program or a library for system calls that take a path.
//!
//! Such a call is one instruction, shortly behind one that loads its number. A search that takes
//! other bytes for that only makes a command run again.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use cubuild_os::{Stamp, search};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, SegmentFlags};

/// How the names start of the libraries that make such calls for themselves, or through the wrappers.
const RUNTIMES: [&str; 9] = [
    "libc.",
    "libc-",
    "libpthread",
    "ld-",
    "libasan",
    "libhwasan",
    "liblsan",
    "libtsan",
    "libubsan",
];

/// How many bytes before a call its number is looked for.
const REACH: usize = 48;

/// The answers so far, by the stamps of their files.
#[derive(Debug, Default)]
pub(crate) struct Scans(Mutex<HashMap<Stamp, bool>>);

impl Scans {
    /// Whether the file at `path`, which has this stamp, seems to have such a call.
    pub(crate) fn finds_calls(&self, path: &str, stamp: Stamp) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        if RUNTIMES.iter().any(|start| name.starts_with(start)) {
            return false;
        }
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = known().get(&stamp).copied();
        let answer = earlier.unwrap_or_else(|| file_has_calls(path).unwrap_or(false));
        known().insert(stamp, answer);
        answer
    }
}

/// There is no answer for a script, or for a file that has gone.
fn file_has_calls(path: &str) -> Option<bool> {
    let file = &object::ReadCache::new(std::fs::File::open(path).ok()?);
    let file = ElfFile64::<LittleEndian, _>::parse(file).ok()?;
    let is_code =
        |flags| matches!(flags, SegmentFlags::Elf { p_flags } if p_flags & object::elf::PF_X != 0);
    let mut code = file.segments().filter(|segment| is_code(segment.flags()));
    Some(code.any(|segment| segment.data().is_ok_and(has_calls)))
}

fn takes_path(number: u32) -> bool {
    super::calls::call_numbered(number.into()).is_some()
}

#[cfg(target_arch = "x86_64")]
fn has_calls(code: &[u8]) -> bool {
    search::find_all(code, b"\x0f\x05").any(|at| {
        let before = &code[at.saturating_sub(REACH)..at];
        if is_an_operand(before, &code[at + 2..]) {
            return false;
        }
        let number = before.windows(6).rev().find_map(|bytes| match *bytes {
            [_, 0xb8, low, high @ (0 | 1), 0, 0] | [0xc7, 0xc0, low, high @ (0 | 1), 0, 0] => {
                Some(u16::from_le_bytes([low, high]))
            }
            _ => None,
        });
        // A function for any call moves its first argument to `rax`, and its second to `rdi`.
        let has_move = |bytes: &[u8; 2]| search::contains(before, bytes);
        number.map_or(has_move(b"\x89\xf8") && has_move(b"\x89\xf7"), |number| {
            takes_path(number.into())
        })
    })
}

/// Whether the two bytes between these only look like the instruction of a call.
#[cfg(target_arch = "x86_64")]
fn is_an_operand(before: &[u8], after: &[u8]) -> bool {
    // They may be the start of a distance, whose upper bytes are all 0 or all 1, or the end of one.
    matches!(after, [0, ..] | [_, 0 | 0xff, ..])
        || matches!(before, [.., 0x8b | 0x8d, 0x05, _, _])
        // They may also be the offset of a byte, and the 5 that is stored there or compared with it.
        || matches!(before, [.., 0xc6, 0x40..=0x47] | [.., 0x80, 0x78..=0x7f])
}

#[cfg(target_arch = "aarch64")]
fn has_calls(code: &[u8]) -> bool {
    const CALL: u32 = 0xd400_0001;
    let words: Vec<u32> =
        code.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect();
    words.iter().enumerate().filter(|(_, word)| **word == CALL).any(|(at, _)| {
        let mut before = words[at.saturating_sub(REACH / 4)..at].iter().rev();
        // This is `mov x8, #number`. Without it, the call may be any.
        let load = before.find(|word| **word & 0x7fe0_001f == 0x5280_0008);
        load.is_none_or(|word| takes_path(word >> 5 & 0xffff))
    })
}
