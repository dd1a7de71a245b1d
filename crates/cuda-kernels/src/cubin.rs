//! The kernels of one cubin, which is an ELF file.
//!
//! A function has the sections `.text.NAME` and `.nv.info.NAME`, and a kernel also `.nv.shared.NAME`
//! and `.nv.constantN.NAME`. Those of `.nv.info` are lists of attributes, under the names that
//! `cuobjdump -elf` prints for them.

use std::collections::{BTreeSet, HashMap};

use cuda_arch::Arch;
use object::elf::{ET_REL, FileHeader64, SHT_SYMTAB, STT_FUNC, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian, SymbolIndex};

use crate::kernel::Kernel;
use crate::names::demangle;
use crate::spills::Spills;

const MAX_THREADS: u8 = 0x05;
const REQNTID: u8 = 0x10;
const FRAME_SIZE: u8 = 0x11;
const MIN_STACK_SIZE: u8 = 0x12;
const REGCOUNT: u8 = 0x2f;
const NUM_BARRIERS: u8 = 0x4c;
const ANNOTATIONS: u8 = 0x55;

/// The format of an attribute whose value has a size of its own. The others have two bytes.
const SIZED: u8 = 4;

/// The bit of a symbol's `st_other` that makes a function a kernel.
const IS_ENTRY: u8 = 0x10;

/// From sm_90 on, linked code that has shared memory counts the system's own kilobyte as part of it.
const RESERVED_SHARED: u64 = 1024;

type Section = SectionHeader64<LittleEndian>;

struct Cubin<'a> {
    bytes: &'a [u8],
    arch: Arch,
    sections: HashMap<&'a str, &'a Section>,
    /// The size of each function's own banks of constant memory.
    constants: HashMap<&'a str, u64>,
    /// The values of `.nv.info`, by the attribute and the symbol that they are about.
    figures: HashMap<(u8, u32), u32>,
    callees: HashMap<u32, Vec<u32>>,
}

/// There is no answer if the file is damaged. `image` is the number that its kernels get.
pub(crate) fn kernels(bytes: &[u8], arch: Arch, image: usize) -> Option<Vec<Kernel>> {
    let header = FileHeader64::<LittleEndian>::parse(bytes).ok()?;
    let table = header.sections(LittleEndian, bytes).ok()?;
    let symbols = table.symbols(LittleEndian, bytes, SHT_SYMTAB).ok()?;
    let text =
        |name: object::Result<&'_ [u8]>| Some(std::str::from_utf8(name.ok()?).ok()?.to_owned());
    let named = table.iter().filter_map(|section| {
        Some((std::str::from_utf8(table.section_name(LittleEndian, section).ok()?).ok()?, section))
    });
    let cubin = Cubin::new(bytes, arch, named.collect());
    let name_of = |index: u32| {
        text(symbols.symbol_name(LittleEndian, symbols.symbol(SymbolIndex(index as usize)).ok()?))
    };
    let is_relocatable = header.e_type(LittleEndian) == ET_REL;

    let mut inner_starts: HashMap<u16, u64> = HashMap::new();
    for symbol in symbols
        .iter()
        .filter(|symbol| symbol.st_type() == STT_FUNC && symbol.st_value(LittleEndian) > 0)
    {
        let start = inner_starts.entry(symbol.st_shndx(LittleEndian)).or_insert(u64::MAX);
        *start = symbol.st_value(LittleEndian).min(*start);
    }

    let mut kernels = Vec::new();
    for (SymbolIndex(index), symbol) in symbols.enumerate() {
        if symbol.st_type() != STT_FUNC
            || symbol.st_other() & IS_ENTRY == 0
            || symbol.is_undefined(LittleEndian)
        {
            continue;
        }
        let (number, name) = (u32::try_from(index).ok()?, name_of(u32::try_from(index).ok()?)?);
        let code = cubin.section(".text", &name)?;
        let figure = |attribute: u8| cubin.figures.get(&(attribute, number)).copied();
        let attribute_of_kernel = |wanted: u8| {
            cubin
                .attributes_of(&name)
                .find(|(attribute, _)| *attribute == wanted)
                .map(|(_, value)| value)
        };
        // In a whole program, the functions that a kernel calls follow its own code in its section.
        let own_end = inner_starts.get(&symbol.st_shndx(LittleEndian)).copied().unwrap_or(u64::MAX);
        let spills = cubin.spills(&name, own_end);
        let reached = cubin.reached_from(number).into_iter().filter_map(name_of);
        let with_callees: Spills = reached.map(|callee| cubin.spills(&callee, u64::MAX)).sum();
        let shared = cubin.section(".nv.shared", &name).map_or(0, size);
        let has_reserve = arch.number() >= 90 && !is_relocatable;
        let stack = figure(MIN_STACK_SIZE).filter(|size| *size != u32::MAX && !is_relocatable);
        kernels.push(Kernel {
            name: demangle(&name),
            arch,
            // Older toolkits keep these two in spare bits of the section's header.
            registers: figure(REGCOUNT).unwrap_or(code.sh_info(LittleEndian) >> 24),
            barriers: attribute_of_kernel(NUM_BARRIERS)
                .map_or((code.sh_flags(LittleEndian) >> 20 & 0x1f) as u32, |value| {
                    value.first().copied().unwrap_or(0).into()
                }),
            spill_bytes: spills.stores,
            spill_load_bytes: spills.loads,
            called_spill_bytes: with_callees.stores.saturating_sub(spills.stores),
            stack_bytes: stack.or(figure(FRAME_SIZE)).unwrap_or(0).into(),
            stack_is_open: figure(MIN_STACK_SIZE) == Some(u32::MAX),
            shared_bytes: shared
                .checked_sub(RESERVED_SHARED)
                .filter(|_| has_reserve)
                .unwrap_or(shared),
            constant_bytes: cubin.constants.get(name.as_str()).copied().unwrap_or(0),
            module_constant_bytes: cubin.sections.get(".nv.constant3").copied().map_or(0, size),
            code_bytes: size(code),
            max_threads: attribute_of_kernel(REQNTID)
                .or_else(|| attribute_of_kernel(MAX_THREADS))
                .map(|value| words(value).fold(1, u32::saturating_mul)),
            is_relocatable,
            is_ptx: false,
            symbol_index: index,
            image,
            symbol: name,
        });
    }
    Some(kernels)
}

impl<'a> Cubin<'a> {
    fn new(bytes: &'a [u8], arch: Arch, sections: HashMap<&'a str, &'a Section>) -> Self {
        let mut constants: HashMap<&str, u64> = HashMap::new();
        for (name, section) in &sections {
            if let Some((_, function)) =
                name.strip_prefix(".nv.constant").and_then(|rest| rest.split_once('.'))
            {
                let total = constants.entry(function).or_default();
                *total = total.saturating_add(size(section));
            }
        }
        let data = |name: &str| {
            sections
                .get(name)
                .and_then(|section| section.data(LittleEndian, bytes).ok())
                .unwrap_or_default()
        };
        let figures = attributes(data(".nv.info")).filter_map(|(attribute, value)| {
            let mut words = words(value);
            Some(((attribute, words.next()?), words.next()?))
        });
        // It lists pairs of a caller and a callee. Those with a caller of 0 head the lists, and the first has the calls.
        let mut callees: HashMap<u32, Vec<u32>> = HashMap::new();
        let pairs: Vec<u32> = words(data(".nv.callgraph")).collect();
        for pair in pairs.chunks_exact(2).skip(1).take_while(|pair| pair[0] != 0) {
            callees.entry(pair[0]).or_default().push(pair[1]);
        }
        Self { bytes, arch, constants, figures: figures.collect(), callees, sections }
    }

    fn section(&self, kind: &str, function: &str) -> Option<&'a Section> {
        self.sections.get([kind, ".", function].concat().as_str()).copied()
    }

    fn data(&self, kind: &str, function: &str) -> &'a [u8] {
        self.section(kind, function)
            .and_then(|section| section.data(LittleEndian, self.bytes).ok())
            .unwrap_or_default()
    }

    fn attributes_of(&self, function: &str) -> impl Iterator<Item = (u8, &'a [u8])> + use<'a> {
        attributes(self.data(".nv.info", function))
    }

    /// A function and all that it calls.
    fn reached_from(&self, function: u32) -> BTreeSet<u32> {
        let (mut reached, mut open) = (BTreeSet::new(), vec![function]);
        while let Some(next) = open.pop() {
            if reached.insert(next) {
                open.extend(self.callees.get(&next).into_iter().flatten());
            }
        }
        reached
    }

    /// The spills in a function's section, before the offset `end`.
    fn spills(&self, function: &str, end: u64) -> Spills {
        let lists = self.attributes_of(function).filter(|(attribute, _)| *attribute == ANNOTATIONS);
        let annotations: Vec<u32> = lists.flat_map(|(_, value)| words(value)).collect();
        let code = self.data(".text", function);
        Spills::count(&annotations, code.get(..end as usize).unwrap_or(code), self.arch)
    }
}

fn size(section: &Section) -> u64 {
    section.sh_size(LittleEndian)
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    bytes.as_chunks::<4>().0.iter().map(|word| u32::from_le_bytes(*word))
}

/// Each attribute with its value. One starts with its format, its number, and its size or its value.
fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    std::iter::from_fn(move || {
        let (head, tail) = rest.split_at_checked(4)?;
        let (value, tail) = match head[0] {
            SIZED => tail.split_at_checked(u16::from_le_bytes([head[2], head[3]]).into())?,
            _ => (&head[2..], tail),
        };
        rest = tail;
        Some((head[1], value))
    })
}
