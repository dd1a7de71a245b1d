//! Reading the entries of tar and zip files. The format is told by the first bytes, never by a name.

use std::cell::Cell;
use std::io::{self, BufRead, Read, Seek};
use std::path::{Path, PathBuf};

use cuda_model::Cancel;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tar::EntryType;

use super::folder::{Folder, Limits};

const FORMATS: &str = "a zip file, or a tar file that is plain or made by gzip, xz, bzip2 or zstd";
/// The tar crate keeps the names and attributes of an entry in memory, so they are bounded.
const LONGEST_HEADERS: u64 = 1 << 20;
const LONGEST_LINK: u64 = 4096;
/// The strongest preset of xz needs 65 MiB.
const XZ_MEMORY_KIB: u32 = 1 << 20;

/// Unpacks into the new directory `dir`, and returns that, or the one folder that it then holds.
pub(crate) fn unpack(
    mut archive: impl BufRead + Seek,
    dir: &Path,
    limits: Limits,
    cancel: &Cancel,
) -> io::Result<PathBuf> {
    let mut folder = Folder::create(dir, limits, cancel)?;
    archive.rewind()?;
    match archive.fill_buf()? {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => unzip(archive, &mut folder),
        [0x1f, 0x8b, ..] => untar(&mut flate2::bufread::MultiGzDecoder::new(archive), &mut folder),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            let mut reader = lzma_rust2::XzReader::new_mem_limit(archive, true, XZ_MEMORY_KIB);
            untar(&mut reader, &mut folder)
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
            untar(&mut bzip2::bufread::MultiBzDecoder::new(archive), &mut folder)
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            untar(&mut ZstdFrames { source: archive, decoder: FrameDecoder::new() }, &mut folder)
        }
        _ => untar(&mut archive, &mut folder),
    }?;
    folder.finish()
}

fn untar(reader: &mut dyn Read, folder: &mut Folder<'_>) -> io::Result<()> {
    let allowance = Cell::new(LONGEST_HEADERS);
    let mut archive = tar::Archive::new(Rationed { reader, allowance: &allowance });
    for (index, entry) in archive.entries()?.enumerate() {
        let mut entry = entry.map_err(|error| match index {
            0 => io::Error::other(format!("it is damaged or no archive; give {FORMATS}")),
            _ => error,
        })?;
        let (name, size) = (entry.path()?.into_owned(), entry.size());
        let target = entry.link_name()?.unwrap_or_default().into_owned();
        allowance.set(size);
        match entry.header().entry_type() {
            EntryType::Directory => folder.add_directory(&name)?,
            // Old programs mark a directory only by the slash at the end of its name.
            EntryType::Regular if entry.path_bytes().ends_with(b"/") => {
                folder.add_directory(&name)?;
            }
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                refuse_pax_sparse(&mut entry, &name)?;
                let mode = entry.header().mode()?;
                folder.add_file(&name, mode, size, &mut entry)?;
            }
            EntryType::Symlink => folder.add_symlink(&name, &target)?,
            EntryType::Link => folder.add_hard_link(&name, &target)?,
            // `git archive` notes the commit in such an entry.
            EntryType::XGlobalHeader => folder.count(0)?,
            _ => {
                let name = name.display();
                return Err(io::Error::other(format!("`{name}` is no file, folder or link")));
            }
        }
        allowance.set(LONGEST_HEADERS);
    }
    Ok(())
}

/// The tar crate does not know how the pax format stores a file with holes. It would give the map of
/// the holes as the file's contents, and under another name.
fn refuse_pax_sparse(entry: &mut tar::Entry<'_, impl Read>, name: &Path) -> io::Result<()> {
    let mut attributes = entry.pax_extensions()?.into_iter().flatten().flatten();
    if attributes.any(|attribute| attribute.key_bytes().starts_with(b"GNU.sparse.")) {
        let (name, fix) = (name.display(), "pack it again without `--sparse`");
        return Err(io::Error::other(format!(
            "`{name}` is a sparse file in the pax format; {fix}"
        )));
    }
    Ok(())
}

fn unzip(reader: impl Read + Seek, folder: &mut Folder<'_>) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(reader)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        // Some programs on Windows write their own separator.
        let name = PathBuf::from(entry.name()?.replace('\\', "/"));
        if entry.is_dir() {
            folder.add_directory(&name)?;
        } else if entry.is_symlink() {
            let target = io::read_to_string(entry.take(LONGEST_LINK))?;
            folder.add_symlink(&name, Path::new(&target))?;
        } else {
            folder.add_file(&name, entry.unix_mode().unwrap_or(0), entry.size(), &mut entry)?;
        }
    }
    Ok(())
}

/// A reader that fails once it has given as many bytes as it is allowed to.
struct Rationed<'a> {
    reader: &'a mut dyn Read,
    allowance: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let left = self.allowance.get().checked_sub(count as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a header in it is too long"))?);
        Ok(count)
    }
}

/// Reads all frames of a zstd file. The crate's own reader stops after the first.
struct ZstdFrames<R> {
    source: R,
    decoder: FrameDecoder,
}

impl<R: BufRead> Read for ZstdFrames<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if !self.decoder.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder
                    .decode_blocks(&mut self.source, one_block)
                    .map_err(io::Error::other)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.start_frame()?;
            }
        }
        self.decoder.read(buffer)
    }
}

impl<R: BufRead> ZstdFrames<R> {
    fn start_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.source) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => io::copy(&mut (&mut self.source).take(length.into()), &mut io::sink()).map(drop),
            started => started.map_err(io::Error::other),
        }
    }
}
