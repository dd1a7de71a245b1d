//! Puts the device code into an object that was compiled with an empty fatbin.
//!
//! fatbinary writes C that holds the fatbin as one block of assembly, which is all of one section.
//! Nothing in the object depends on that section's size, so its bytes can be replaced afterwards.

use object::elf::{FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, U64};

use crate::decline::Decline;

/// The C that fatbinary writes, taken apart.
#[derive(Default)]
struct Embedded<'t> {
    section: &'t str,
    data: Vec<u8>,
    /// Every line but the data and the declaration that has their size.
    frame: Vec<&'t str>,
}

/// `object`, which was compiled with the C text `empty`, as if it had been compiled with `full`.
pub fn embed_fatbin(object: Vec<u8>, empty: &str, full: &str) -> Result<Vec<u8>, Decline> {
    let (empty, full) = (Embedded::parse(empty).zip(Embedded::parse(full)))
        .filter(|(empty, full)| empty.frame == full.frame && !full.data.is_empty())
        .ok_or_else(|| Decline::new("fatbinary's output is not understood"))?;
    replace_section(object, empty.section, &empty.data, &full.data)
}

/// `object` with the bytes `new` in the section that holds just `old`.
pub fn replace_section(
    mut object: Vec<u8>,
    name: &str,
    old: &[u8],
    new: &[u8],
) -> Result<Vec<u8>, Decline> {
    let unknown = || Decline::new(format!("the object has no section `{name}` of its own"));
    let (header_at, alignment) = find_section(&object, name, old).ok_or_else(unknown)?;

    let start = object.len().next_multiple_of(alignment);
    let (header, _) =
        object::from_bytes_mut::<SectionHeader64<LittleEndian>>(&mut object[header_at..])
            .map_err(|()| unknown())?;
    header.sh_offset = U64::new(LittleEndian, start as u64);
    header.sh_size = U64::new(LittleEndian, new.len() as u64);
    object.resize(start, 0);
    object.extend_from_slice(new);
    Ok(object)
}

/// The offset of the header of the section that holds just `data`, and the section's alignment.
fn find_section(object: &[u8], name: &str, data: &[u8]) -> Option<(usize, usize)> {
    let file = FileHeader64::<LittleEndian>::parse(object).ok()?;
    let sections = file.sections(file.endian().ok()?, object).ok()?;
    let (index, section) = sections.section_by_name(LittleEndian, name.as_bytes())?;
    let header_at = file.e_shoff(LittleEndian) as usize + index.0 * size_of_val(section);
    let alignment = section.sh_addralign(LittleEndian).max(1) as usize;
    // An object from a remote cache could otherwise ask for any amount of padding.
    let is_wanted = alignment <= 1 << 16 && section.data(LittleEndian, object).ok()? == data;
    is_wanted.then_some((header_at, alignment))
}

impl<'t> Embedded<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let mut parsed = Self::default();
        for line in text.lines() {
            if let Some(words) = line.strip_prefix("\".quad ") {
                for word in words.strip_suffix("\\n\"")?.split(',') {
                    let number = u64::from_str_radix(word.trim().strip_prefix("0x")?, 16).ok()?;
                    parsed.data.extend(number.to_le_bytes());
                }
            } else if !line.starts_with("extern const unsigned long long fatbinData[") {
                let section =
                    line.strip_prefix("\".section ").and_then(|rest| rest.split(',').next());
                parsed.section = section.unwrap_or(parsed.section);
                parsed.frame.push(line);
            }
        }
        Some(parsed)
    }
}
