//! Whether two objects are the same program, although one of them lacks code that nothing uses.
//!
//! Both must be compiled without optimisation, and with a section for each function and variable. The
//! comparison starts at what a linker or the loader would use, and follows the relocations of both
//! objects in step. So the names and the order of local symbols do not matter.

use std::collections::{BTreeMap, HashSet};

use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, Relocation, RelocationKind,
    RelocationTarget, SectionIndex, SectionKind,
};

use crate::compare::Comparison;

type File<'d> = ElfFile64<'d, LittleEndian>;

/// How the sections start that the loader runs or reads although no code refers to them.
const OF_THE_LOADER: [&str; 5] =
    [".init_array", ".fini_array", ".preinit_array", ".ctors", ".dtors"];

/// No more differences than this are named.
const MOST_NAMED: usize = 5;

/// What a relocation refers to.
#[derive(PartialEq)]
enum Target<'d> {
    /// A symbol of another object, with the addend.
    Foreign(&'d [u8], i64),
    /// The first bytes of a literal, in a section that holds those of many functions.
    Literal(&'d [u8]),
    /// A place in a section of its own.
    Inside(SectionIndex, i64),
}

/// Compares the symbols, the initialisers and the functions of two objects.
pub fn compare_programs(pruned: &[u8], whole: &[u8]) -> Comparison {
    let differences = match [pruned, whole].map(File::parse) {
        [Ok(pruned), Ok(whole)] => differences([&pruned, &whole]),
        _ => vec!["its format".to_owned()],
    };
    let named =
        differences.iter().take(MOST_NAMED).map(|name| format!("the pruned host code, at {name}"));
    Comparison { compared: 1, differences: named.collect() }
}

fn differences(files: [&File<'_>; 2]) -> Vec<String> {
    let (entries, mut found, mut pairs) = (files.map(entry_points), Vec::new(), Vec::new());
    for (name, _) in entries.iter().flatten().filter(|(_, (_, is_needed))| *is_needed) {
        match entries.each_ref().map(|entries| entries.get(name)) {
            [Some((pruned, _)), Some((whole, _))] => pairs.push([*pruned, *whole]),
            _ => found.push(name.clone()),
        }
    }
    let mut seen: HashSet<[SectionIndex; 2]> = pairs.iter().copied().collect();
    while let Some(pair) = pairs.pop() {
        match referred_to_by(files, pair) {
            Some(next) => pairs.extend(next.into_iter().filter(|pair| seen.insert(*pair))),
            None => found.extend(
                files[1]
                    .section_by_index(pair[1])
                    .and_then(|section| section.name().map(str::to_owned)),
            ),
        }
    }
    found.dedup();
    found
}

/// The section of each global symbol and of each of the loader's tables, and whether it must be there.
///
/// A weak symbol need not be, if it is only there for the code that refers to it.
fn entry_points(file: &File<'_>) -> BTreeMap<String, (SectionIndex, bool)> {
    let mut referred_to = HashSet::new();
    for section in file.sections() {
        for (_, relocation) in section.relocations() {
            let Some(Target::Inside(target, _)) = target_of(file, &relocation) else { continue };
            let is_code = || {
                file.section_by_index(target).is_ok_and(|target| target.kind() == SectionKind::Text)
            };
            // The tables for unwinding refer to every function.
            if target != section.index() && !(section.name() == Ok(".eh_frame") && is_code()) {
                referred_to.insert(target);
            }
        }
    }
    let symbols = file.symbols().filter(|symbol| symbol.is_global()).filter_map(|symbol| {
        let section = symbol.section_index()?;
        let is_shared =
            symbol.is_weak() || symbol.elf_symbol().st_bind() == object::elf::STB_GNU_UNIQUE;
        Some((
            symbol.name().ok()?.to_owned(),
            (section, !is_shared || !referred_to.contains(&section)),
        ))
    });
    let tables = file.sections().filter_map(|section| {
        let name = section
            .name()
            .ok()
            .filter(|name| OF_THE_LOADER.iter().any(|start| name.starts_with(start)))?;
        Some((name.to_owned(), (section.index(), true)))
    });
    symbols.chain(tables).collect()
}

/// The pairs of sections that a pair refers to. There are none if the two differ.
fn referred_to_by(
    files: [&File<'_>; 2],
    pair: [SectionIndex; 2],
) -> Option<Vec<[SectionIndex; 2]>> {
    let [ours, theirs] = [0, 1].map(|side| files[side].section_by_index(pair[side]).ok());
    let (ours, theirs) = (ours?, theirs?);
    let is_alike = ours.size() == theirs.size()
        && ours.data() == theirs.data()
        && ours.relocations().count() == theirs.relocations().count();
    let mut next = is_alike.then(Vec::new)?;
    for ((at, one), (other_at, other)) in ours.relocations().zip(theirs.relocations()) {
        (at == other_at && one.flags() == other.flags()).then_some(())?;
        match (target_of(files[0], &one)?, target_of(files[1], &other)?) {
            (Target::Inside(one, place), Target::Inside(other, other_place))
                if place == other_place =>
            {
                next.push([one, other])
            }
            (Target::Inside(..), _) => return None,
            (one, other) => (one == other).then_some(())?,
        }
    }
    Some(next)
}

fn target_of<'d>(file: &File<'d>, relocation: &Relocation) -> Option<Target<'d>> {
    let RelocationTarget::Symbol(symbol) = relocation.target() else {
        return Some(Target::Foreign(b"", relocation.addend()));
    };
    let symbol = file.symbol_by_index(symbol).ok()?;
    let Some(section) = symbol.section_index().and_then(|index| file.section_by_index(index).ok())
    else {
        return Some(Target::Foreign(symbol.name_bytes().ok()?, relocation.addend()));
    };
    let place = symbol.address() as i64 + relocation.addend();
    if !holds_literals(&section) {
        return Some(Target::Inside(section.index(), place));
    }
    // On x86-64 an instruction counts from its own end.
    let is_from_end = relocation.kind() == RelocationKind::Relative
        && file.architecture() == object::Architecture::X86_64;
    let literal =
        section.data().ok()?.get(usize::try_from(place + 4 * i64::from(is_from_end)).ok()?..)?;
    // Its length is not known. What follows a string is another function's.
    Some(Target::Literal(
        literal
            .split_inclusive(|byte| *byte == 0)
            .next()
            .unwrap_or_default()
            .chunks(256)
            .next()
            .unwrap_or_default(),
    ))
}

fn holds_literals(section: &ElfSection64<'_, '_, LittleEndian>) -> bool {
    section.name().is_ok_and(|name| {
        name == ".rodata" || name.starts_with(".rodata.str") || name.starts_with(".rodata.cst")
    })
}
