//! Copies the debug information of one unit, with its addresses, files and locations as the translation has them.
//!
//! Locations change their lengths, so each entry gets a label, by which the others refer to it.

use std::collections::HashMap;

use super::bytes::{Byte, Reader, Section, directives};
use super::locations::Locations;
use crate::ptx::Unit;
use crate::translate::scope::{KernelScope, Scope};
use crate::translate::tables::Tables;

const AT_LOCATION: u128 = 0x02;
const AT_LOW_PC: u128 = 0x11;
const AT_DECL_FILE: u128 = 0x3a;
const AT_CALL_FILE: u128 = 0x58;

/// The attributes and their forms, for each code of an entry.
type Abbreviations = HashMap<u128, Vec<(u128, u128)>>;

/// The name that the assembler has for a label of PTX.
pub(super) fn symbol(unit: usize, label: &str) -> String {
    format!(".Lunit{unit}_{}", label.replace(|sign: char| !sign.is_ascii_alphanumeric(), "_"))
}

pub(super) struct UnitCopy<'c, 'k, 'b, 'a> {
    pub(super) kernel: &'c KernelScope<'b, 'a>,
    pub(super) index: usize,
    pub(super) unit: &'c Unit<'a>,
    /// The function of each label that the translation has.
    pub(super) labels: HashMap<&'a str, &'c Scope<'b, 'a>>,
    pub(super) locations: &'c mut Locations,
    pub(super) tables: &'c mut Tables<'k>,
}

/// What is known while the entries are read.
#[derive(Default)]
struct Progress<'c, 'b, 'a> {
    /// The function that the latest entry with code is in.
    function: Option<&'c Scope<'b, 'a>>,
    old_lists: Section<'a>,
    new_lists: String,
    list_count: usize,
    version: u64,
}

impl<'c, 'b, 'a> UnitCopy<'c, '_, 'b, 'a> {
    /// The directives for all its sections. It is `None` if they have a form that is not known here.
    pub(super) fn sections(&mut self) -> Option<String> {
        let section = |name| Section::read(self.unit.sections.get(name).unwrap_or(&""));
        let (info, abbreviations) = (section(".debug_info")?, section(".debug_abbrev")?);
        let (strings, ranges) = (section(".debug_str")?, section(".debug_ranges")?);
        let mut progress = Progress { old_lists: section(".debug_loc")?, ..Progress::default() };
        let entries = self.entries(&info, &read_abbreviations(&abbreviations)?, &mut progress)?;
        let ranges = String::from_iter(ranges.bytes.chunks(8).map(|word| self.word(word)));
        let copied = |section: &Section<'_>| {
            let label = |(name, offset): &(&str, usize)| {
                format!("{} = . + {offset}\n", symbol(self.index, name))
            };
            String::from_iter(section.labels.iter().map(label)) + &directives(&section.bytes)
        };
        let all = [
            (".debug_info", entries),
            (".debug_abbrev", copied(&abbreviations)),
            (".debug_str", copied(&strings)),
            (".debug_ranges", ranges),
            (".debug_loc", progress.new_lists),
        ];
        let wrapped = |(name, text): (&str, String)| {
            format!(".pushsection {name}\n{}:\n{text}.popsection\n", symbol(self.index, name))
        };
        Some(all.map(wrapped).concat())
    }

    fn entries(
        &mut self,
        info: &Section<'a>,
        abbreviations: &Abbreviations,
        progress: &mut Progress<'c, 'b, 'a>,
    ) -> Option<String> {
        let mut reader = Reader(&info.bytes);
        reader.take(4)?;
        progress.version = reader.number(2).filter(|version| *version < 5)?;
        let (start, end) = (self.entry_at(0), symbol(self.index, "end"));
        let mut text =
            format!("{start}:\n.long {end} - {start} - 4\n.short {}\n", progress.version);
        text += &(self.word(reader.take(4)?) + &directives(reader.take(1)?));
        while !reader.0.is_empty() {
            text += &format!("{}:\n", self.entry_at((info.bytes.len() - reader.0.len()) as u64));
            let code = reader.varying()?;
            text += &format!(".uleb128 {code}\n");
            for (name, form) in if code == 0 { &[][..] } else { abbreviations.get(&code)? } {
                text += &self.attribute(&mut reader, *name, *form, progress)?;
            }
        }
        Some(format!("{text}{end}:\n"))
    }

    fn attribute(
        &mut self,
        reader: &mut Reader<'_, 'a>,
        name: u128,
        form: u128,
        progress: &mut Progress<'c, 'b, 'a>,
    ) -> Option<String> {
        let width = match form {
            // `flag_present`, `data1` and `flag`, `data2`, then `data4`, `strp` and `sec_offset`, `addr` and `data8`.
            0x19 => 0,
            0x0b | 0x0c => 1,
            0x05 => 2,
            0x06 | 0x0e | 0x17 => 4,
            0x01 | 0x07 => 8,
            // `string`, and `sdata` and `udata`.
            0x08 => {
                let end = reader.0.iter().position(|byte| *byte == Byte::Plain(0))?;
                return reader.take(end + 1).map(directives);
            }
            0x0d | 0x0f => return reader.span(Reader::varying).map(directives),
            // `ref4`, and `ref_addr`.
            0x13 => {
                return Some(format!(
                    ".long {} - {}\n",
                    self.entry_at(reader.number(4)?),
                    self.entry_at(0)
                ));
            }
            0x10 => {
                let width = if progress.version == 2 { 8 } else { 4 };
                let offset = match reader.0.first()? {
                    Byte::Address { offset, .. } => {
                        reader.take(width).map(|_| offset.cast_unsigned())
                    }
                    Byte::Plain(_) => reader.number(width),
                };
                return Some(format!(".{width}byte {}\n", self.entry_at(offset?)));
            }
            // `block1`, `block2` and `block4`.
            0x0a => return self.block(reader, 1, name == AT_LOCATION, progress),
            0x03 => return self.block(reader, 2, name == AT_LOCATION, progress),
            0x04 => return self.block(reader, 4, name == AT_LOCATION, progress),
            _ => return None,
        };
        let bytes = reader.take(width)?;
        match (name, bytes.first()) {
            (AT_LOW_PC, Some(Byte::Address { name, .. })) => {
                progress.function = self.labels.get(name).copied()
            }
            (AT_LOCATION, Some(Byte::Address { offset, .. })) => {
                return self.list(*offset, progress);
            }
            (AT_DECL_FILE | AT_CALL_FILE, Some(Byte::Plain(_))) => {
                let path = self.unit.files.get(&(Reader(bytes).number(width)? as u32));
                let number = path.map_or(0, |path| self.tables.file(path) as u128 + 1);
                let fitting = Some(number).filter(|number| number >> (8 * width) == 0).unwrap_or(0);
                return Some(directives(&fitting.to_le_bytes().map(Byte::Plain)[..width]));
            }
            _ => {}
        }
        Some(self.word(bytes))
    }

    /// A block behind its length. A location that cannot be rewritten is left empty, which means that there is none.
    fn block(
        &mut self,
        reader: &mut Reader<'_, 'a>,
        width: usize,
        is_location: bool,
        progress: &Progress<'c, 'b, 'a>,
    ) -> Option<String> {
        // A piece of a variable takes 25 bytes more than before, so more than a few do not fit a short block.
        const LONGEST_IN_SHORT_BLOCK: usize = 48;
        let length = reader.number(width)? as usize;
        let bytes = reader.take(length)?;
        let text = match is_location {
            true if width == 1 && length > LONGEST_IN_SHORT_BLOCK => None,
            true => self.locations.rewrite(bytes, self.kernel, self.index, progress.function),
            false => Some(directives(bytes)),
        };
        let directive = if width == 1 { ".byte".to_owned() } else { format!(".{width}byte") };
        Some(format!("{directive} 2f - 1f\n1:\n{}2:\n", text.unwrap_or_default()))
    }

    /// Copies the list of locations at this offset, and refers to the copy.
    fn list(&mut self, offset: i64, progress: &mut Progress<'c, 'b, 'a>) -> Option<String> {
        let (mut reader, mut text) =
            (Reader(progress.old_lists.bytes.get(offset as usize..)?), String::new());
        while let ([first @ Byte::Address { .. }, ..], Some(_)) = (reader.0, progress.function) {
            let range = self.word(&[*first; 8]) + &self.word(&reader.take(16)?[8..]);
            text += &(range + &self.block(&mut reader, 2, true, progress)?);
        }
        progress.list_count += 1;
        let label = symbol(self.index, &format!("list{}", progress.list_count));
        progress.new_lists += &format!("{label}:\n{text}.quad 0, 0\n");
        Some(format!(".long {label}\n"))
    }

    /// A number or an address. That of code which is not in this kernel is 0, as a linker would leave it.
    fn word(&self, bytes: &[Byte<'a>]) -> String {
        let target = match bytes.first() {
            Some(Byte::Address { name: ".debug_line", .. }) => ".debug_line".to_owned(),
            Some(Byte::Address { name, offset })
                if is_data(name) || self.labels.contains_key(name) =>
            {
                format!("{} + {offset}", symbol(self.index, name))
            }
            _ => return directives(bytes),
        };
        format!(".{}byte {target}\n", bytes.len())
    }

    fn entry_at(&self, offset: u64) -> String {
        symbol(self.index, &format!("entry{offset}"))
    }
}

/// Whether a label is of a section that is copied.
fn is_data(label: &str) -> bool {
    [".debug_abbrev", ".debug_str", ".debug_ranges"].contains(&label)
        || label.contains("info_string")
}

fn read_abbreviations(section: &Section<'_>) -> Option<Abbreviations> {
    let (mut reader, mut all) = (Reader(&section.bytes), Abbreviations::new());
    while let code @ 1.. = reader.varying()? {
        // The tag, and whether there are children.
        reader.varying().and(reader.take(1))?;
        let attributes = all.entry(code).or_default();
        while let pair @ (1.., _) = (reader.varying()?, reader.varying()?) {
            attributes.push(pair);
        }
    }
    Some(all)
}
