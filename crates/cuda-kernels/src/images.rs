//! The device code inside a binary, read from the headers of its fatbins.

use std::collections::{BTreeSet, HashMap};

use cuda_arch::{Arch, ArchSet, Emit, Variant};
use memchr::memmem;
use object::elf::{ET_REL, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection};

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

/// An image with its bytes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StoredImage<'a> {
    /// What it is.
    pub(crate) image: Image,
    /// Its bytes in the binary.
    pub(crate) bytes: &'a [u8],
    /// How those are to be read.
    pub(crate) packing: Packing,
}

/// How an image is compressed, with its size once it is unpacked.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Packing {
    /// Not at all.
    Plain,
    /// As one block of LZ4.
    Lz4(usize),
    /// By zstd.
    Zstd(usize),
}

const FATBIN_MAGIC: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];

/// The machine of an ELF file that is a cubin.
const EM_CUDA: u16 = 190;

/// The runtime is given each fatbin in a wrapper of this size, whose version is 2 for a device link.
const WRAPPER_SIZE: usize = 24;
const WRAPPER_OF_A_LINK: [u8; 8] = [0xb1, 0x43, 0x62, 0x46, 2, 0, 0, 0];

type Images = BTreeSet<Image>;

/// The images of each module in a program, library, object, fatbin, cubin or PTX file.
///
/// A source file gives one module, and so does a device link with all its files. A binary runs on
/// a GPU only if each module does.
pub fn inspect(bytes: &[u8]) -> Vec<BTreeSet<Image>> {
    if let Some(image) = cubin(bytes).or_else(|| ptx(bytes)) {
        return vec![BTreeSet::from([image])];
    }
    with_device_links(bytes).unwrap_or_else(|| fatbins(bytes).map(|(_, images)| images).collect())
}

/// Every image in a binary, as it is stored there.
pub(crate) fn stored_images(bytes: &[u8]) -> Vec<StoredImage<'_>> {
    match cubin(bytes).or_else(|| ptx(bytes)) {
        Some(image) => vec![StoredImage { image, bytes, packing: Packing::Plain }],
        None => stored_fatbins(bytes).flat_map(|(_, images)| images).collect(),
    }
}

/// Each fatbin in `bytes`, with its offset.
fn stored_fatbins(bytes: &[u8]) -> impl Iterator<Item = (usize, Vec<StoredImage<'_>>)> {
    memmem::find_iter(bytes, &FATBIN_MAGIC)
        .filter_map(|at| Some((at, fatbin(&bytes[at..])?)))
        .filter(|(_, images)| !images.is_empty())
}

fn fatbins(bytes: &[u8]) -> impl Iterator<Item = (usize, Images)> {
    stored_fatbins(bytes)
        .map(|(at, stored)| (at, stored.iter().map(|stored| stored.image).collect()))
}

/// The modules of a program or shared library, if it holds a device link.
///
/// The fatbins of the linked files are kept too. Where the link has no code for a GPU, the driver
/// links them again, so their PTX counts as the link's.
fn with_device_links(bytes: &[u8]) -> Option<Vec<Images>> {
    let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
    let (start, size) = file.section_by_name("__nv_relfatbin")?.file_range()?;
    let links = offsets_of_links(&file).filter(|links| !links.is_empty())?;
    let is_linked_file = |(at, _): &(usize, Images)| (*at as u64).wrapping_sub(start) < size;
    let (files, modules): (Vec<_>, Vec<_>) = fatbins(bytes).partition(is_linked_file);
    let files: Vec<Images> = files.into_iter().map(|(_, images)| images).collect();
    let is_ptx = |image: &&Image| image.kind == ImageKind::Ptx;
    let serves = |images: &Images, arch: Arch| {
        images.iter().any(|image| is_ptx(&image)) && runnable(images).runs_on(arch)
    };
    let mut common: Images = files.iter().flatten().filter(is_ptx).copied().collect();
    common.retain(|ptx| files.iter().all(|images| serves(images, ptx.arch.generic())));
    let with_ptx = |(at, mut images): (usize, Images)| {
        if links.contains(&(at as u64)) {
            images.extend(&common);
        }
        images
    };
    Some(modules.into_iter().map(with_ptx).collect())
}

/// Where in the file the fatbins of its device links start.
fn offsets_of_links(file: &ElfFile64<'_, LittleEndian>) -> Option<Vec<u64>> {
    if file.elf_header().e_type(LittleEndian) == ET_REL {
        return None;
    }
    let (wrappers, code) =
        (file.section_by_name(".nvFatBinSegment")?, file.section_by_name(".nv_fatbin")?);
    // In position-independent code an address stands in its relocation.
    let relocations = file.dynamic_relocations().into_iter().flatten();
    let relocated: HashMap<u64, u64> =
        relocations.map(|(at, relocation)| (at, relocation.addend().cast_unsigned())).collect();
    let each = wrappers.data().ok()?.chunks(WRAPPER_SIZE).enumerate();
    let links = each.filter(|(_, wrapper)| wrapper.starts_with(&WRAPPER_OF_A_LINK));
    let offsets = links.map(|(index, wrapper)| {
        let field = wrappers.address().wrapping_add((index * WRAPPER_SIZE + 8) as u64);
        let address = relocated.get(&field).copied().or(Some(number(wrapper, 8, 8)? as u64))?;
        address.checked_sub(code.address())?.checked_add(code.file_range()?.0)
    });
    offsets.collect()
}

/// The architectures for which a module has something that a GPU can run.
pub fn runnable(images: &BTreeSet<Image>) -> ArchSet {
    let emitted = |image: &Image| match image.kind {
        ImageKind::Code => Some((image.arch, Emit::Code)),
        ImageKind::Ptx => Some((image.arch, Emit::Ptx)),
        ImageKind::Lto => None,
    };
    images.iter().filter_map(emitted).collect()
}

/// The little-endian number of `size` bytes at `at` in a fatbin's header.
fn number(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    Some(bytes.get(at..)?.get(..size)?.iter().rfold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}

fn fatbin(bytes: &[u8]) -> Option<Vec<StoredImage<'_>>> {
    let mut rest = bytes.get(16..)?.get(..number(bytes, 8, 8)?)?;
    let mut images = Vec::new();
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
        let header = number(rest, 4, 4).filter(|header| *header >= 48)?;
        let (payload, after) = rest.get(header..)?.split_at_checked(number(rest, 8, 8)?)?;
        let packing = match (number(rest, 40, 8)?, number(rest, 56, 8)) {
            (flags, Some(size)) if flags & 0x2000 != 0 => Packing::Lz4(size),
            (flags, Some(size)) if flags & 0x8000 != 0 => Packing::Zstd(size),
            _ => Packing::Plain,
        };
        // A packed image is padded, and has its exact size beside that.
        let exact = number(rest, 16, 4).filter(|_| !matches!(packing, Packing::Plain));
        let bytes = exact.and_then(|size| payload.get(..size)).unwrap_or(payload);
        images.extend(kind.zip(arch).map(|(kind, arch)| StoredImage {
            image: Image { kind, arch },
            bytes,
            packing,
        }));
        rest = after;
    }
    Some(images)
}

fn cubin(bytes: &[u8]) -> Option<Image> {
    /// Before version 8 of the ABI, the flags hold this bit for a variant such as `90a`.
    const SPECIFIC: u32 = 0x800;
    let header = FileHeader64::<LittleEndian>::parse(bytes).ok()?;
    if header.e_machine(LittleEndian) != EM_CUDA {
        return None;
    }
    let flags = header.e_flags(LittleEndian);
    let is_old = header.e_ident().abi_version < 8;
    let plain = Arch::new(flags.to_le_bytes()[usize::from(!is_old)].into());
    // Later the variant is only in the note that records ptxas's arguments.
    let was_asked_for = |suffix: &str| {
        memmem::find(bytes, format!("-arch sm_{plain}{suffix}").as_bytes()).is_some()
    };
    let variant = if (is_old && flags & SPECIFIC != 0) || was_asked_for("a") {
        Variant::Specific
    } else if was_asked_for("f") {
        Variant::Family
    } else {
        Variant::Generic
    };
    Some(Image { kind: ImageKind::Code, arch: plain.with_variant(variant)? })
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
