//! The cubins and the PTX in a program, library, object, fatbin or cubin, unpacked.

use std::borrow::Cow;
use std::io::Read;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_arch::Arch;
use object::elf::{ET_REL, FileHeader64};
use object::read::elf::FileHeader;

use crate::cubin;
use crate::images::{ImageKind, Packing, StoredImage, stored_images};
use crate::kernel::Kernel;
use crate::listing::entries;

/// A header that claims more than this is damaged.
const MAX_IMAGE: usize = 1 << 31;

/// Neither packer gets near this.
const MAX_RATIO: usize = 1 << 14;

/// The demangler recurses as deep as templates nest.
const STACK: usize = 64 << 20;

/// Device code that cannot be read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("its device code for sm_{0} is damaged, or has a form that this cubuild does not know")]
pub struct Damaged(Arch);

/// Every kernel that has machine code in a binary, in the order of the file. All cores read at once.
pub fn kernels(bytes: &[u8]) -> Result<Vec<Kernel>, Damaged> {
    let (images, next) = (stored_images(bytes), AtomicUsize::new(0));
    let work = || {
        let mut kernels = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(stored) = images.get(index) else { return Ok(kernels) };
            if stored.image.kind == ImageKind::Code {
                let read = cubin::kernels(&unpack(stored)?, stored.image.arch, index);
                kernels.extend(read.ok_or(Damaged(stored.image.arch))?);
            }
        }
    };
    let count = std::thread::available_parallelism().map_or(1, usize::from).min(images.len());
    let parts: Vec<Result<Vec<Kernel>, Damaged>> = std::thread::scope(|scope| {
        let start =
            |_| std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work).ok();
        let threads: Vec<_> = (0..count).filter_map(start).collect();
        let done = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        // This thread does what is left where no other could be started.
        done.chain(std::iter::once_with(work)).collect()
    });
    let mut kernels = parts.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    kernels.sort_by_key(|kernel| (kernel.image, kernel.symbol_index));
    // A program keeps the inputs of its device link too, and runs none of them.
    let header = FileHeader64::<object::LittleEndian>::parse(bytes);
    let is_program = header.is_ok_and(|header| header.e_type(object::LittleEndian) != ET_REL);
    kernels.retain(|kernel| !(is_program && kernel.is_relocatable));
    Ok(kernels)
}

/// The cubin in which [`kernels`] has found `kernel` in the same `bytes`.
pub fn cubin_of(bytes: &[u8], kernel: &Kernel) -> Result<Vec<u8>, Damaged> {
    let images = stored_images(bytes);
    unpack(images.get(kernel.image).ok_or(Damaged(kernel.arch))?).map(Cow::into_owned)
}

/// The PTX of a binary that can be read, each text with its virtual architecture.
pub fn ptx_texts(bytes: &[u8]) -> impl Iterator<Item = (Arch, String)> {
    let images =
        stored_images(bytes).into_iter().filter(|stored| stored.image.kind == ImageKind::Ptx);
    images.filter_map(|stored| {
        Some((stored.image.arch, String::from_utf8_lossy(&unpack(&stored).ok()?).into_owned()))
    })
}

/// Every kernel that the PTX of a binary defines, once for each virtual architecture.
pub fn ptx_kernels(bytes: &[u8]) -> Vec<Kernel> {
    let of_text = |(arch, text): (Arch, String)| -> Vec<Kernel> {
        entries(&text).map(|symbol| Kernel::in_ptx(symbol, arch)).collect()
    };
    ptx_texts(bytes).flat_map(of_text).collect()
}

fn unpack<'a>(stored: &StoredImage<'a>) -> Result<Cow<'a, [u8]>, Damaged> {
    let is_plausible = |size: usize| size <= MAX_IMAGE && size / MAX_RATIO <= stored.bytes.len();
    let unpacked = match stored.packing {
        Packing::Plain => return Ok(Cow::Borrowed(stored.bytes)),
        Packing::Lz4(size) if is_plausible(size) => {
            let mut bytes = vec![0; size];
            lz4_flex::block::decompress_into(stored.bytes, &mut bytes).ok().map(|_| bytes)
        }
        Packing::Zstd(size) if is_plausible(size) => {
            let mut bytes = Vec::new();
            let decoder = ruzstd::decoding::StreamingDecoder::new(stored.bytes).ok();
            decoder
                .and_then(|decoder| decoder.take(size as u64).read_to_end(&mut bytes).ok())
                .map(|_| bytes)
        }
        _ => None,
    };
    unpacked.map(Cow::Owned).ok_or(Damaged(stored.image.arch))
}
