//! `inspect`: the architectures in a binary, and the GPUs that it runs on.

use std::collections::BTreeSet;
use std::path::Path;

use cubuild::arch::{Arch, ArchSet};
use cubuild::kernels::{Image, ImageKind, runnable};

use crate::error::Error;

#[rustfmt::skip]
const GPUS: [(u16, &str); 17] = [
    (50, "GTX 750"), (52, "GTX 900"), (60, "P100"), (61, "GTX 10, P40"), (70, "V100"), (72, "Jetson Xavier"), (75, "T4, RTX 20"),
    (80, "A100, A30"), (86, "RTX 30, A10, A40"), (87, "Jetson Orin"), (89, "RTX 40, L4, L40"), (90, "H100, H200"), (100, "B200"),
    (103, "B300"), (110, "Jetson Thor"), (120, "RTX 50"), (121, "GB10"),
];

pub(crate) fn inspect(file: &Path) -> Result<(), Error> {
    let bytes = std::fs::read(file).map_err(Error::unusable("read", file))?;
    let modules = cubuild::kernels::inspect(&bytes);
    if modules.is_empty() {
        let is_lazy = cubuild::direct::has_lazy_code(file);
        let error = if is_lazy { Error::LazyCode } else { Error::NoDeviceCode };
        return Err(error(file.to_owned()));
    }
    let all: BTreeSet<&Image> = modules.iter().flatten().collect();
    for (kind, label, prefix) in [
        (ImageKind::Code, "machine code", "sm"),
        (ImageKind::Ptx, "PTX", "compute"),
        (ImageKind::Lto, "for LTO", "lto"),
    ] {
        let names: Vec<String> = all
            .iter()
            .filter(|image| image.kind == kind)
            .map(|image| format!("{prefix}_{}", image.arch))
            .collect();
        if !names.is_empty() || kind != ImageKind::Lto {
            say!("{label}: {}", if names.is_empty() { "none".to_owned() } else { names.join(" ") });
        }
    }
    let sets: Vec<ArchSet> = modules.iter().map(runnable).filter(|set| !set.is_empty()).collect();
    for (number, examples) in GPUS {
        let count = |runs: fn(&ArchSet, Arch) -> bool| {
            sets.iter().filter(|set| runs(set, Arch::new(number))).count()
        };
        let verdict = match (count(ArchSet::runs_on), count(ArchSet::has_code_for)) {
            (0, _) => "does not run".to_owned(),
            (runs, _) if runs < sets.len() => format!("{runs} of its {} modules run", sets.len()),
            (runs, native) if native < runs => {
                "runs once the driver has compiled its PTX".to_owned()
            }
            _ => "runs".to_owned(),
        };
        say!("{:>4}.{} {examples:<17} {verdict}", number / 10, number % 10);
    }
    Ok(())
}
