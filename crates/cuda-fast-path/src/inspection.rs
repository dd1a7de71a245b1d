//! Looks into the files that compilers write: whether each is whole, and what its summary is.

use std::io::{Read, Seek};
use std::sync::Arc;

use cubuild_engine::{ListedHeader, Output, OutputFormat, ReadSeek, Roots, Summary};
use cubuild_os::{Digest, search};
use nvcc_phases::Preprocessed;
use object::elf::{ELFCLASS64, ELFMAG, FileHeader32, FileHeader64, SHT_LOPROC};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, ReadCache, ReadRef};

use crate::format::{Format, Mark};

const ARCHIVE: &[u8] = b"!<arch>\n";
pub(crate) const BITCODE: &[u8] = b"BC\xc0\xde";
const OPTIX_IR: &[u8] = b"\xed\x43\x4e\x7f";
const FATBIN: &[u8] = b"\x50\xed\x55\xba";

impl Format {
    /// An output of this format that must be written.
    pub(crate) fn output(self, path: impl Into<String>) -> Output {
        Output { format: Some(Arc::new(self)), ..Output::new(path) }
    }
}

impl OutputFormat for Format {
    fn is_whole(&self, file: &mut dyn ReadSeek) -> bool {
        is_whole(file, *self)
    }

    fn quotes_source(&self) -> bool {
        matches!(self, Self::Source | Self::HostSource)
    }

    fn rewritten(&self, bytes: &[u8], cwd: &str) -> Option<Vec<u8>> {
        (*self == Self::RelativePtx).then(|| nvcc_phases::with_relative_files(bytes, cwd))
    }

    fn summarize(&self, bytes: &[u8], roots: &Roots) -> (Summary, Vec<ListedHeader>) {
        let mut mentioned = roots.mentioned_in(bytes);
        if matches!(self, Self::Ptx | Self::RelativePtx) {
            mentioned |= roots.mentioned_in(&nvcc_phases::strings_of_ptx(bytes));
        }
        let rename = |name: &str| roots.hide_absolute_paths(name);
        let text = match self {
            Self::Source => Preprocessed::read(bytes, &rename),
            Self::HostSource => Preprocessed::read_host_code(bytes, &rename),
            _ => {
                let marks = Mark::ShowsPositions.bit_if(Preprocessed::shows_positions(bytes));
                let digest = Digest::of(bytes);
                return (
                    Summary { digest, roots: mentioned, marks, ..Summary::default() },
                    Vec::new(),
                );
            }
        };
        let summary = Summary {
            digest: text.exact,
            loose_digest: text.loose,
            roots: mentioned,
            roots_in_code: if text.sees_file { mentioned } else { roots.mentioned_in(&text.code) },
            marks: Mark::ShowsPositions.bit_if(true)
                | Mark::SeesPaths.bit_if(text.sees_file)
                | Mark::Asserts.bit_if(text.has_assert)
                | Mark::SeesModuleId.bit_if(text.sees_module_id)
                | Mark::NamesArchMacro.bit_if(text.names_arch_macro),
        };
        let listed = |(path, is_system)| ListedHeader { path, is_system };
        (summary, text.headers.into_iter().map(listed).collect())
    }
}

/// Any bytes can be checked as any output, without reading past their end.
#[cfg(feature = "fuzzing")]
pub fn fuzz_output(bytes: &[u8]) {
    for format in [Format::Object, Format::Linked, Format::Ptx, Format::Fatbin] {
        is_whole(std::io::Cursor::new(bytes), format);
    }
}

/// Whether `file` holds all that its own headers, or its syntax, say it must. Only headers are read.
fn is_whole(file: impl Read + Seek, format: Format) -> bool {
    let file = &ReadCache::new(file);
    let Ok(length) = file.len() else { return false };
    let Ok(head) = file.read_bytes_at(0, length.min(16)) else { return false };
    match format {
        Format::Any => true,
        Format::Source | Format::HostSource => length > 0,
        Format::Object | Format::Linked if head.starts_with(&ELFMAG) => match head.get(4) {
            Some(&ELFCLASS64) => end_of_elf::<FileHeader64<Endianness>>(file),
            _ => end_of_elf::<FileHeader32<Endianness>>(file),
        }
        .is_some_and(|end| end <= length),
        Format::Object => head.starts_with(BITCODE) && length % 4 == 0,
        Format::Linked if head.starts_with(ARCHIVE) => is_whole_archive(file, length),
        // A linker can be told to write any format. Its header comes last, and is zeros until then.
        Format::Linked => head.len() >= ARCHIVE.len() && head.iter().any(|byte| *byte != 0),
        Format::Fatbin => end_of_fatbin(head).is_some_and(|end| end <= length),
        // Nothing but its start is known of this format.
        Format::OptixIr => head.starts_with(OPTIX_IR),
        Format::Ptx | Format::RelativePtx => file.read_bytes_at(0, length).is_ok_and(is_whole_ptx),
    }
}

/// Where the last section of an ELF file ends, if both its tables are there.
fn end_of_elf<'data, Header: FileHeader>(file: impl ReadRef<'data>) -> Option<u64> {
    let header = Header::parse(file).ok()?;
    let endian = header.endian().ok()?;
    header.program_headers(endian, file).ok()?;
    let sections = header.section_headers(endian, file).ok()?.iter();
    // A cubin's own kinds of section, such as shared memory, may have a size and no contents.
    let usual = sections.filter(|section| section.sh_type(endian) < SHT_LOPROC);
    let ranges = usual.filter_map(|section| section.file_range(endian));
    Some(ranges.map(|(start, size)| start.saturating_add(size)).max().unwrap_or_default())
}

/// The members of an archive must end where it does.
fn is_whole_archive<'data>(file: impl ReadRef<'data>, length: u64) -> bool {
    let Ok(archive) = ArchiveFile::parse(file) else { return false };
    let last = archive
        .members()
        .try_fold(None, |_, member| member.map(|member| Some(member.file_range())));
    match last {
        Ok(Some((start, size))) => start.saturating_add(size).next_multiple_of(2) == length,
        // An empty archive has no index, so one with an index has lost its members.
        Ok(None) => length == ARCHIVE.len() as u64,
        Err(_) => false,
    }
}

/// A fatbin starts with its magic number, its version, and the sizes of its header and of the rest.
fn end_of_fatbin(head: &[u8]) -> Option<u64> {
    let sizes = head.strip_prefix(FATBIN)?.get(2..)?;
    let (header, rest) = sizes.split_first_chunk()?;
    u64::from_le_bytes(*rest.first_chunk()?).checked_add(u16::from_le_bytes(*header).into())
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
        let Some(end) = search::find(after, closer) else { return false };
        rest = &after[end + closer.len()..];
    }
    let ends_line = text.strip_suffix(b"\0").unwrap_or(text).ends_with(b"\n");
    depth == 0 && ends_line && search::contains(text, b"\n.target")
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Cursor;

    use crate::format::Format;

    fn is_whole(bytes: &[u8], format: Format) -> bool {
        super::is_whole(Cursor::new(bytes), format)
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
