//! Whether an output is whole. A tool may exit with status 0 although it could not write it all.

use std::io::{self, Read, Seek, SeekFrom};

use cubuild_os::number_at;

use crate::step::Format;

const ELF: &[u8] = b"\x7fELF";
const ARCHIVE: &[u8] = b"!<arch>\n";
const BITCODE: &[u8] = b"BC\xc0\xde";
const FATBIN: &[u8] = b"\x50\xed\x55\xba";

/// Whether `file` holds all that its own headers, or its syntax, say it must.
pub(crate) fn is_whole(file: &mut (impl Read + Seek), format: Format) -> io::Result<bool> {
    let length = usize::try_from(file.seek(SeekFrom::End(0))?).unwrap_or(usize::MAX);
    let head = read_at(file, 0, length.min(64))?;
    Ok(match format {
        Format::Any => true,
        Format::Source => length > 0,
        Format::Object | Format::Linked if head.starts_with(ELF) => {
            is_whole_elf(file, &head, length)?
        }
        Format::Object => head.starts_with(BITCODE) && length % 4 == 0,
        Format::Linked if head.starts_with(ARCHIVE) => is_whole_archive(file, length)?,
        // A linker can be told to write any format. Its header comes last, and is zeros until then.
        Format::Linked => head.len() >= ARCHIVE.len() && head.iter().any(|byte| *byte != 0),
        Format::Fatbin => {
            let size = number_at(&head, 6, 2).zip(number_at(&head, 8, 8));
            head.starts_with(FATBIN)
                && size.is_some_and(|(header, rest)| fits(header, rest, length))
        }
        Format::Ptx => is_whole_ptx(&read_at(file, 0, length)?),
    })
}

/// Both tables of an ELF file, and every section, must lie within it.
fn is_whole_elf(file: &mut (impl Read + Seek), head: &[u8], length: usize) -> io::Result<bool> {
    const WITHOUT_CONTENTS: usize = 8;
    const OF_THE_PROCESSOR: usize = 0x7000_0000;
    if !head[ELF.len()..].starts_with(b"\x02\x01") {
        // Only a flag such as `-m32` gives anything but a 64-bit little-endian file.
        return Ok(head.len() == 64);
    }
    let table = |start_at: usize, size_at: usize| {
        let (size, count) = (number_at(head, size_at, 2)?, number_at(head, size_at + 2, 2)?);
        let start = number_at(head, start_at, 8)?;
        fits(start, size * count, length).then_some((start, size, count))
    };
    let (Some(_segments), Some((start, size, count))) = (table(0x20, 0x36), table(0x28, 0x3a))
    else {
        return Ok(false);
    };
    let sections = read_at(file, start, size * count)?;
    Ok(sections.chunks(size.max(1)).all(|section| {
        let [kind, offset, size] = [(4, 4), (0x18, 8), (0x20, 8)]
            .map(|(at, width)| number_at(section, at, width).unwrap_or_default());
        // A cubin's own kinds of section, such as shared memory, may have a size and no contents.
        kind == WITHOUT_CONTENTS || kind >= OF_THE_PROCESSOR || fits(offset, size, length)
    }))
}

/// The members of an archive must end where it does.
fn is_whole_archive(file: &mut (impl Read + Seek), length: usize) -> io::Result<bool> {
    const HEADER: usize = 60;
    let mut next = ARCHIVE.len();
    while fits(next, HEADER, length) {
        let header = read_at(file, next, HEADER)?;
        let Ok(size) = String::from_utf8_lossy(&header[48..58]).trim().parse::<usize>() else {
            return Ok(false);
        };
        next += HEADER + size.next_multiple_of(2);
    }
    Ok(next == length)
}

/// PTX names its target, closes every brace, and ends its last line.
fn is_whole_ptx(text: &[u8]) -> bool {
    let (mut depth, mut rest) = (0_i64, text);
    while let Some(at) = rest.iter().position(|byte| b"{}\"/".contains(byte)) {
        let (first, after) = (rest[at], &rest[at + 1..]);
        let closer: &[u8] = match (first, after.first()) {
            (b'"', _) => b"\"",
            (b'/', Some(b'/')) => b"\n",
            (b'/', Some(b'*')) => b"*/",
            _ => b"",
        };
        depth += i64::from(first == b'{') - i64::from(first == b'}');
        let Some(end) = memchr::memmem::find(after, closer) else { return false };
        rest = &after[end + closer.len()..];
    }
    let ends_line = text.strip_suffix(b"\0").unwrap_or(text).ends_with(b"\n");
    depth == 0 && ends_line && memchr::memmem::find(text, b"\n.target").is_some()
}

fn fits(start: usize, size: usize, length: usize) -> bool {
    start.checked_add(size).is_some_and(|end| end <= length)
}

fn read_at(file: &mut (impl Read + Seek), start: usize, size: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; size];
    file.seek(SeekFrom::Start(start as u64))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Cursor;

    use crate::step::Format;

    fn is_whole(bytes: &[u8], format: Format) -> bool {
        super::is_whole(&mut Cursor::new(bytes), format).unwrap()
    }

    #[test]
    fn no_part_of_an_object_a_program_or_an_archive_is_whole() {
        let dir = tempfile::tempdir().unwrap();
        let script =
            "echo 'int main() {}' | gcc -x c -c - -o a.o && gcc a.o -o app && ar qcs a.a a.o";
        let made = std::process::Command::new("sh").args(["-c", script]).current_dir(&dir).status();
        assert!(made.unwrap().success());
        for (name, format) in
            [("a.o", Format::Object), ("app", Format::Linked), ("a.a", Format::Linked)]
        {
            let bytes = std::fs::read(dir.path().join(name)).unwrap();
            assert!(is_whole(&bytes, format), "{name}");
            // An archive that ends after its index is an archive too, so cuts start behind that.
            for length in [0, 3].into_iter().chain((100..bytes.len()).step_by(37)) {
                assert!(!is_whole(&bytes[..length], format), "{length} bytes of {name}");
            }
        }
    }

    #[test]
    fn ptx_and_fatbins_are_checked_to_their_ends() {
        let ptx = b"// {\n.version 9.0\n.target sm_80\n.file 1 \"a{.cu\"\n.entry k()\n{ /* } */\n ret;\n}\n";
        assert!(is_whole(ptx, Format::Ptx));
        assert!(
            [10, ptx.len() - 2, ptx.len() - 1]
                .iter()
                .all(|cut| !is_whole(&ptx[..*cut], Format::Ptx))
        );
        let fatbin = [super::FATBIN, &[1, 0, 16, 0], &4_u64.to_le_bytes(), b"code"].concat();
        assert!(is_whole(&fatbin, Format::Fatbin) && !is_whole(&fatbin[..19], Format::Fatbin));
    }
}
