//! Whether split phases made the same device code as nvcc itself, names from the module id aside.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SectionFlags, elf};

use crate::phases::Phases;

/// The result of [`compare`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// How many files were compared.
    pub compared: usize,
    /// What differs, such as "the PTX for 86".
    pub differences: Vec<String>,
}

impl Comparison {
    /// Adds the result of another comparison.
    pub fn extend(&mut self, other: Self) {
        self.compared += other.compared;
        self.differences.extend(other.differences);
    }
}

/// Compares the files of `phases`, which ran in `dir`, with those that nvcc kept in `plain`.
///
/// If their texts were pruned, cicc has numbered its constants and ordered the stubs otherwise.
pub fn compare(
    phases: &Phases,
    dir: &Path,
    plain: &Path,
    is_pruned: bool,
) -> io::Result<Comparison> {
    let theirs = |file: &str| plain.join(file.rsplit('/').next().unwrap_or_default());
    // For PTX alone, cicc writes the id only if a name needs it.
    let their_id = fs::read_to_string(theirs(&phases.module_id_file))
        .unwrap_or_else(|_| phases.module_id.clone());
    let both = |file: &str| {
        io::Result::Ok([
            (fs::read(dir.join(file))?, phases.module_id.as_str()),
            (fs::read(theirs(file))?, their_id.trim()),
        ])
    };
    let mut comparison = Comparison::default();
    let mut record = |same: bool, what: String| {
        comparison.compared += 1;
        comparison.differences.extend((!same).then_some(what));
    };
    for device in &phases.devices {
        let [ours, theirs] = both(device.ptx())?.map(|(bytes, id)| {
            let text = String::from_utf8_lossy(&bytes);
            // Debug sections spell names byte by byte.
            let code = text.split("\t.section\t.debug_").next().unwrap_or_default();
            // The paths in line information may have been made relative.
            let code = crate::with_relative_files(code.as_bytes(), &dir.to_string_lossy());
            let code = without_id(&String::from_utf8_lossy(&code), id);
            if is_pruned { with_constants_renumbered(&code) } else { code }
        });
        record(ours == theirs, format!("the PTX for {}", device.arch));
        for (phase, cubin) in
            device.ptxas.iter().filter_map(|phase| Some((phase, phase.outputs.first()?)))
        {
            let [ours, theirs] = both(cubin)?.map(|(bytes, id)| machine_code(&bytes, id));
            record(
                ours.is_some() && ours == theirs,
                format!("the machine code for {}", phase.arch.unwrap_or(device.arch)),
            );
        }
    }
    if let Some(host) = &phases.host {
        let [ours, theirs] = both(&host.stub)?.map(|(bytes, id)| {
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.lines().filter(|line| !line.starts_with("# "));
            let stubs = without_id(&lines.collect::<Vec<_>>().join("\n"), id);
            if is_pruned { sorted_statements(&stubs) } else { stubs }
        });
        record(ours == theirs, "the kernel stubs".to_owned());
    }
    Ok(comparison)
}

/// Compares the cubins that two device links have kept, in the directories `ours` and `plain`.
///
/// The names of functions hold many module ids, so only their code is compared.
pub fn compare_links(ours: &Path, plain: &Path) -> io::Result<Comparison> {
    let functions = |file: &Path| {
        let code = machine_code(&fs::read(file).ok()?, "\0")?;
        let mut functions: Vec<Vec<u8>> = code.into_values().collect();
        functions.sort_unstable();
        Some(functions)
    };
    let mut comparison = Comparison::default();
    for entry in fs::read_dir(plain)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let Some(stem) = name.strip_suffix(".cubin") else { continue };
        let [ours, theirs] = [ours, plain].map(|dir| functions(&dir.join(&name)));
        comparison.compared += 1;
        if ours.is_none() || ours != theirs {
            comparison.differences.push(format!("the linked machine code in {stem}"));
        }
    }
    Ok(comparison)
}

/// Compares two objects of the host by their symbols and by all that a program loads of them.
pub fn compare_objects(ours: &[u8], plain: &[u8]) -> Comparison {
    let contents = |bytes| {
        let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
        let is_loaded = |flags| matches!(flags, SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0);
        let sections = file.sections().filter(|section| is_loaded(section.flags()));
        let sections = sections
            .map(|section| (section.name_bytes().ok(), section.size(), section.data().ok()));
        let symbols = file.symbols().filter(|symbol| symbol.is_global());
        let mut all: Vec<_> = sections
            .chain(symbols.map(|symbol| (symbol.name_bytes().ok(), symbol.size(), None)))
            .collect();
        all.sort_unstable();
        Some(all)
    };
    let is_same = ours == plain || contents(ours).is_some_and(|ours| Some(ours) == contents(plain));
    Comparison {
        compared: 1,
        differences: Vec::from_iter((!is_same).then(|| "the host code".to_owned())),
    }
}

/// PTX in which the constants that cicc calls `function$2702` count up from 0 as they appear.
fn with_constants_renumbered(ptx: &str) -> String {
    let (mut pieces, mut numbers) = (ptx.split('$'), BTreeMap::new());
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let (digits, next) = (&piece[..piece.len() - rest.len()], numbers.len());
        let new = (!digits.is_empty()).then(|| numbers.entry(digits).or_insert(next).to_string());
        text.extend(["$", &new.unwrap_or_default(), rest]);
    }
    text
}

/// The statements of some stubs in the order of the alphabet, without the numbers of their temporaries.
fn sorted_statements(stubs: &str) -> String {
    let pieces =
        stubs.split("__T").map(|piece| piece.trim_start_matches(|c: char| c.is_ascii_digit()));
    let text = pieces.collect::<Vec<_>>().join("__T");
    let mut statements: Vec<&str> = text.split([';', '{', '}']).map(str::trim).collect();
    statements.sort_unstable();
    statements.join(";")
}

/// `text` without the id, and without the lengths that mangled names put before it.
fn without_id(text: &str, id: &str) -> String {
    let mut pieces: Vec<&str> = text.split(id).collect();
    let last = pieces.pop().unwrap_or_default();
    let mut plain = String::with_capacity(text.len());
    for piece in pieces {
        let stem = ["_INTERNAL", "_GLOBAL__N_", "_"]
            .iter()
            .find_map(|word| piece.strip_suffix(word))
            .unwrap_or(piece);
        plain.extend([
            stem.trim_end_matches(|c: char| c.is_ascii_digit()),
            &piece[stem.len()..],
            "@",
        ]);
    }
    plain + last
}

/// The code of each function in a cubin, by its name without the module id.
fn machine_code(cubin: &[u8], id: &str) -> Option<BTreeMap<String, Vec<u8>>> {
    let file = ElfFile64::<LittleEndian>::parse(cubin).ok()?;
    let functions = file
        .sections()
        .filter(|section| section.name().is_ok_and(|name| name.starts_with(".text.")));
    functions
        .map(|code| Some((without_id(code.name().ok()?, id), code.data().ok()?.to_vec())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::with_constants_renumbered;

    #[test]
    fn constants_lose_their_numbers_but_stay_apart() {
        assert_eq!(with_constants_renumbered("f$27 $L__BB0 g$9 f$27+4"), "f$0 $L__BB0 g$1 f$0+4");
    }
}
