//! What NVIDIA's cuobjdump finds in a binary. It shares no code with cubuild's own comparison.

use std::path::Path;
use std::process::Command;

use crate::{Run, tools};

fn cuobjdump(file: &Path, flags: &[&str]) -> String {
    let program = tools::program("cuobjdump");
    Run::of(
        Command::new(&program).args(flags).arg(file).env("PATH", program.parent().expect("a file")),
    )
    .ok()
    .stdout
}

/// The machine code and PTX in a file, as in `sm_80 sm_90 compute_90`.
pub fn images(file: &Path) -> String {
    let listed = |flag: &str, prefix: &str| {
        let text = cuobjdump(file, &[flag]);
        let mut archs: Vec<String> = text
            .lines()
            .filter_map(|line| {
                Some(format!("{prefix}_{}", line.rsplit_once("sm_")?.1.split('.').next()?))
            })
            .collect();
        archs.sort_by_key(|arch| {
            (arch.len() - usize::from(arch.ends_with(['a', 'f'])), arch.clone())
        });
        archs.dedup();
        archs
    };
    [listed("--list-elf", "sm"), listed("--list-ptx", "compute")].concat().join(" ")
}

/// Every function's disassembly and every PTX module in a file, without names made from the module id.
pub fn device_code(file: &Path) -> Vec<String> {
    let text = cuobjdump(file, &["--dump-sass", "--dump-ptx"]);
    let mut parts = Vec::new();
    for image in text.split("\nFatbin ").skip(1) {
        // Debug sections spell names byte by byte, and the identifier is the source's path.
        let lines = image
            .lines()
            .take_while(|line| !line.contains(".section"))
            .filter(|line| !line.starts_with("identifier") && !line.starts_with("member "));
        let words = lines.filter(|line| !line.trim().is_empty()).flat_map(|line| {
            line.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').chain(["\n"])
        });
        let plain: String =
            words.map(|word| if word.contains("_cu_") { "NAME " } else { word }).collect();
        let arch = plain.lines().find(|line| line.starts_with("arch = ")).unwrap_or_default();
        parts.extend(plain.split("Function : ").map(|function| format!("{arch}\n{function}")));
    }
    assert!(!parts.is_empty(), "{} holds no device code", file.display());
    parts.sort();
    parts
}
