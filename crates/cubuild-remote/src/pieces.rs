//! An entry as the files that a server keeps.
//!
//! The entry is compressed, gets a header, and is cut into pieces. A piece is below the 1 MiB that
//! nginx takes by default, so one time limit suits every request. The first piece has a name that
//! follows from the key alone. Its header holds a checksum, from which the other names follow.
//!
//! bazel-remote takes only names of 64 hexadecimal digits, and below `ac/` only Bazel's message
//! `ActionResult`. So each piece is the field `stdout_raw` of such a message, on every server.

use cubuild_os::Digest;

/// Raise this with any change to this file's format. It is part of every name, so that programs
/// with different formats never see each other's files.
const FORMAT: &[u8] = b"cubuild remote 1";

/// The bytes in each piece but the last.
pub(crate) const PIECE: usize = 1_000_000;

/// The bytes in a file. bazel-remote adds a field with the uploader's address to each message.
pub(crate) const LARGEST_FILE: usize = PIECE + 4096;

/// How protocol buffers begin the field `stdout_raw`: its number is 5, and it has a length.
const STDOUT_RAW: u8 = 5 << 3 | 2;

/// One file on the server.
pub(crate) struct File {
    pub(crate) name: String,
    pub(crate) bytes: Vec<u8>,
}

/// Why the files on a server give no entry.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NoEntry<E> {
    /// A piece is not there. Servers remove old files one by one, so that is no fault.
    Missing,
    Damaged,
    /// Reading a file has failed.
    Unread(E),
}

struct Header {
    /// The digest of the key and of the compressed bytes.
    checksum: Digest,
    compressed_size: u32,
    size: u32,
}

cubuild_os::stored!(Header { checksum, compressed_size, size });

/// The files of an entry, in the order of their upload: the one that leads to the others is last.
pub(crate) fn pack(key: Digest, entry: &[u8]) -> Option<Vec<File>> {
    let compressed = lz4_flex::block::compress(entry);
    let header = Header {
        checksum: checksum(key, &compressed),
        compressed_size: compressed.len().try_into().ok()?,
        size: entry.len().try_into().ok()?,
    };
    let stream = [FORMAT, &borsh::to_vec(&header).ok()?, &compressed].concat();
    let file =
        |(index, piece)| File { name: name(key, header.checksum, index), bytes: wrap(piece) };
    Some(stream.chunks(PIECE).enumerate().rev().map(file).collect())
}

/// The entry under `key`, from the files that `read` gives by name. It has `limit` bytes at most.
pub(crate) fn unpack<E>(
    key: Digest,
    limit: usize,
    mut read: impl FnMut(String) -> Result<Option<Vec<u8>>, E>,
) -> Result<Vec<u8>, NoEntry<E>> {
    let mut file = |checksum, index| {
        read(name(key, checksum, index)).map_err(NoEntry::Unread)?.ok_or(NoEntry::Missing)
    };
    let first = file(Digest::default(), 0)?;
    let mut rest =
        unwrap(&first).and_then(|piece| piece.strip_prefix(FORMAT)).ok_or(NoEntry::Damaged)?;
    let header: Header =
        borsh::BorshDeserialize::deserialize(&mut rest).map_err(|_| NoEntry::Damaged)?;
    let (size, compressed_size) = (header.size as usize, header.compressed_size as usize);
    if size > limit || compressed_size > lz4_flex::block::get_maximum_output_size(size) {
        return Err(NoEntry::Damaged);
    }
    let mut compressed = rest.to_vec();
    for index in 1.. {
        let lacking = compressed_size.saturating_sub(compressed.len());
        if lacking == 0 {
            break;
        }
        // Shorter pieces would let a server ask for any number of requests.
        let next = file(header.checksum, index)?;
        let piece = unwrap(&next).filter(|piece| piece.len() == lacking.min(PIECE));
        compressed.extend_from_slice(piece.ok_or(NoEntry::Damaged)?);
    }
    if checksum(key, &compressed) != header.checksum {
        return Err(NoEntry::Damaged);
    }
    let mut entry = vec![0; size];
    match lz4_flex::block::decompress_into(&compressed, &mut entry) {
        Ok(written) if written == size => Ok(entry),
        _ => Err(NoEntry::Damaged),
    }
}

/// With the key in it, an entry that is served under another name counts as damaged.
fn checksum(key: Digest, compressed: &[u8]) -> Digest {
    Digest::of_parts([key, Digest::of(compressed)])
}

fn name(key: Digest, checksum: Digest, index: usize) -> String {
    let version = if index == 0 { Digest::default() } else { checksum };
    let piece = Digest::of_parts([FORMAT, version.as_ref(), &(index as u64).to_le_bytes()]);
    format!("{key}{piece}")
}

/// A length in protocol buffers has seven bits in each byte, and the eighth set in all but the last.
fn wrap(piece: &[u8]) -> Vec<u8> {
    let (mut message, mut length) = (vec![STDOUT_RAW], piece.len());
    while length >= 0x80 {
        message.push(length as u8 | 0x80);
        length >>= 7;
    }
    message.push(length as u8);
    message.extend_from_slice(piece);
    message
}

/// The piece in a message. The field that bazel-remote adds has a higher number, and so follows it.
fn unwrap(message: &[u8]) -> Option<&[u8]> {
    let field = message.strip_prefix(&[STDOUT_RAW])?;
    let last_digit = field.iter().take(3).position(|byte| *byte < 0x80)?;
    let (digits, rest) = field.split_at(last_digit + 1);
    rest.get(..digits.iter().rfold(0, |length, digit| length << 7 | usize::from(digit & 0x7f)))
}

/// No file gives an entry above the limit, even with a right checksum, and any entry comes back.
#[cfg(feature = "fuzzing")]
pub fn fuzz(bytes: &[u8]) {
    const LIMIT: usize = 1 << 16;
    let key = Digest::default();
    let read = |file: &[u8], limit| unpack(key, limit, |_| Ok::<_, ()>(Some(file.to_vec())));
    assert!(read(bytes, LIMIT).unwrap_or_default().len() <= LIMIT);
    if let Some((size, compressed)) = bytes.split_first_chunk() {
        let (size, compressed_size) = (u16::from_le_bytes(*size).into(), compressed.len() as u32);
        let header = Header { checksum: checksum(key, compressed), compressed_size, size };
        let file = wrap(&[FORMAT, &borsh::to_vec(&header).unwrap(), compressed].concat());
        assert!(read(&file, LIMIT).unwrap_or_default().len() <= LIMIT);
    }
    if let [file] = &pack(key, bytes).unwrap()[..] {
        assert_eq!(read(&file.bytes, bytes.len()).as_deref(), Ok(bytes));
    }
}

/// So many bytes that do not compress.
pub(crate) fn noise(length: usize) -> Vec<u8> {
    (0_u64..).flat_map(|number| Digest::of(&number.to_le_bytes()).0).take(length).collect()
}

#[cfg(test)]
mod tests {
    use cubuild_os::Digest;

    use super::{File, NoEntry, PIECE, noise, pack, unpack};

    const KEY: Digest = Digest([7; 16]);

    fn read(files: &[File], limit: usize) -> Result<Vec<u8>, NoEntry<()>> {
        let find = |name| files.iter().find(|file| file.name == name);
        unpack(KEY, limit, |name| Ok(find(name).map(|file| file.bytes.clone())))
    }

    #[test]
    fn an_entry_of_any_size_comes_back_from_files_that_every_server_takes() {
        for (size, count) in [(0, 1), (100, 1), (PIECE, 2), (2 * PIECE + 1, 3)] {
            let entry = noise(size);
            let mut files = pack(KEY, &entry).unwrap();
            assert_eq!(files.len(), count);
            assert!(files.iter().all(|file| file.name.len() == 64 && file.bytes.len() < 1 << 20));
            // This is the field `execution_metadata`, as bazel-remote adds it.
            files.iter_mut().for_each(|file| file.bytes.extend(b"\x4a\x05\x0a\x03::1"));
            assert!(read(&files, size) == Ok(entry));
            assert_eq!(read(&files[1..], size), Err(NoEntry::Missing));
        }
    }

    #[test]
    fn a_changed_cut_or_misplaced_file_is_damaged() {
        let good = pack(KEY, &b"some text, some text".repeat(9)).unwrap().remove(0);
        let with = |bytes: Vec<u8>| read(&[File { name: good.name.clone(), bytes }], 1000);
        assert!(with(good.bytes.clone()).is_ok());
        for place in 0..good.bytes.len() {
            let mut changed = good.bytes.clone();
            changed[place] ^= 0x80;
            assert!(with(changed).is_err(), "byte {place}");
            assert_eq!(with(good.bytes[..place].to_vec()), Err(NoEntry::Damaged));
        }
        let other = pack(Digest([8; 16]), b"text").unwrap().remove(0);
        assert_eq!(with(other.bytes), Err(NoEntry::Damaged));
    }

    #[test]
    fn a_small_file_does_not_unpack_beyond_the_limit() {
        let files = pack(KEY, &vec![0; PIECE]).unwrap();
        assert!(files[0].bytes.len() < PIECE / 100);
        assert_eq!(read(&files, PIECE - 1), Err(NoEntry::Damaged));
    }
}
