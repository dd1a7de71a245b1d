//! The device code inside a binary, read from the headers of its fatbins.

use std::collections::BTreeSet;

use cuda_arch::{Arch, Variant};
use memchr::memmem;

/// One piece of device code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Image {
    /// What it is.
    pub kind: ImageKind,
    /// What it is built for.
    pub arch: Arch,
}

/// The forms of device code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ImageKind {
    /// Machine code.
    Code,
    /// PTX.
    Ptx,
    /// Input for link-time optimisation, which no GPU runs.
    Lto,
}

const FATBIN_MAGIC: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];

/// The images of each fatbin in a program, library, object, fatbin, cubin or PTX file.
///
/// A source file gives one fatbin. A binary runs on a GPU only if each of them does.
pub fn inspect(bytes: &[u8]) -> Vec<BTreeSet<Image>> {
    if let Some(image) = cubin(bytes).or_else(|| ptx(bytes)) {
        return vec![BTreeSet::from([image])];
    }
    memmem::find_iter(bytes, &FATBIN_MAGIC)
        .filter_map(|at| fatbin(&bytes[at..]))
        .filter(|images| !images.is_empty())
        .collect()
}

/// The little-endian number of `size` bytes at `at` in a fatbin's header.
fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    Some(bytes.get(at..)?.get(..size)?.iter().rfold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

fn fatbin(bytes: &[u8]) -> Option<BTreeSet<Image>> {
    let mut rest = bytes.get(16..)?.get(..number(bytes, 8, 8)?)?;
    let mut images = BTreeSet::new();
    while !rest.is_empty() {
        let variant = match number(rest, 40, 8)? >> 20 & 3 {
            1 => Variant::Specific,
            2 => Variant::Family,
            _ => Variant::Generic,
        };
        let kind = match number(rest, 0, 2)? {
            1 => Some(ImageKind::Ptx),
            2 | 16 => Some(ImageKind::Code),
            8 => Some(ImageKind::Lto),
            _ => None,
        };
        let arch = Arch::new(u16::try_from(number(rest, 28, 4)?).ok()?).with_variant(variant);
        images.extend(kind.zip(arch).map(|(kind, arch)| Image { kind, arch }));
        rest = rest.get(
            number(rest, 4, 4)
                .filter(|header| *header >= 48)?
                .checked_add(number(rest, 8, 8)?)?..,
        )?;
    }
    Some(images)
}

/// An ELF file for the machine EM_CUDA. ABI version 8 moved the architecture to the second byte of the flags.
fn cubin(bytes: &[u8]) -> Option<Image> {
    if !bytes.starts_with(b"\x7fELF") || number(bytes, 18, 2)? != 190 {
        return None;
    }
    let plain =
        Arch::new(number(bytes, if number(bytes, 8, 1)? >= 8 { 49 } else { 48 }, 1)? as u16);
    // The suffix is in the note that records ptxas's arguments.
    let suffixed = ["a", "f"].iter().find(|suffix| {
        memmem::find(bytes, format!("-arch sm_{plain}{suffix}").as_bytes()).is_some()
    });
    Some(Image {
        kind: ImageKind::Code,
        arch: format!("{plain}{}", suffixed.unwrap_or(&"")).parse().ok()?,
    })
}

fn ptx(bytes: &[u8]) -> Option<Image> {
    let text = std::str::from_utf8(bytes).ok()?;
    let arch = text
        .lines()
        .find_map(|line| line.strip_prefix(".target "))?
        .split([',', ' '])
        .next()?
        .parse()
        .ok()?;
    Some(Image { kind: ImageKind::Ptx, arch })
}
