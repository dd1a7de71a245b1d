//! Whether split phases made the same device code as nvcc itself, names from the module id aside.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::Path;

use crate::Phases;

/// The result of [`compare`].
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// How many files were compared.
    pub compared: usize,
    /// What differs, such as "the PTX for 86".
    pub differences: Vec<String>,
}

/// Compares the files of `phases`, which ran in `dir`, with those that nvcc kept in `plain`.
pub fn compare(phases: &Phases, dir: &Path, plain: &Path) -> io::Result<Comparison> {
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
            without_id(text.split("\t.section\t.debug_").next().unwrap_or_default(), id)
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
            without_id(
                &text.lines().filter(|line| !line.starts_with("# ")).collect::<Vec<_>>().join("\n"),
                id,
            )
        });
        record(ours == theirs, "the kernel stubs".to_owned());
    }
    Ok(comparison)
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

/// The code of each function in a cubin, which is a 64-bit little-endian ELF file.
fn machine_code(elf: &[u8], id: &str) -> Option<BTreeMap<String, Vec<u8>>> {
    let number = |at: usize, size: usize| cubuild_os::number_at(elf, at, size);
    let (table, size, count) = (number(0x28, 8)?, number(0x3a, 2)?, number(0x3c, 2)?);
    let header = |index: usize| table.checked_add(index * size).filter(|at| *at < elf.len());
    let contents =
        |header: usize| elf.get(number(header + 0x18, 8)?..)?.get(..number(header + 0x20, 8)?);
    let names = contents(header(number(0x3e, 2)?)?)?;
    let mut code = BTreeMap::new();
    for index in 0..count {
        let name = names.get(number(header(index)?, 4)?..)?.split(|byte| *byte == 0).next()?;
        if name.starts_with(b".text.") {
            code.insert(
                without_id(&String::from_utf8_lossy(name), id),
                contents(header(index)?)?.to_vec(),
            );
        }
    }
    elf.starts_with(b"\x7fELF\x02\x01").then_some(code)
}
