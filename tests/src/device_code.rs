//! What NVIDIA's cuobjdump finds in a binary. It shares no code with cubuild's own comparison.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use crate::{Run, tools};

/// All that a file's [`device_code`] follows from: the bytes of its cubins, its PTX and its headers.
type Stored = (Vec<Vec<u8>>, Vec<String>);

/// Disassembling takes a third of a second for each cubin, and tests mostly compare equal ones.
static DISASSEMBLED: Mutex<BTreeMap<Stored, Vec<String>>> = Mutex::new(BTreeMap::new());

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
    let (stored, known) = (stored(file), || DISASSEMBLED.lock().expect("no panic"));
    if let Some(code) = stored.as_ref().and_then(|stored| known().get(stored).cloned()) {
        return code;
    }
    let code = dump(file, &["--dump-sass", "--dump-ptx"]);
    known().extend(stored.map(|stored| (stored, code.clone())));
    code
}

/// Whether two files have the same [`device_code`]. It is quicker than getting that of both.
pub fn have_same_device_code(one: &Path, other: &Path) -> bool {
    stored(one).is_some_and(|stored_of_one| Some(stored_of_one) == stored(other))
        || device_code(one) == device_code(other)
}

/// There is no answer unless each cubin could be extracted to a file of its own.
fn stored(file: &Path) -> Option<Stored> {
    let dir = tempfile::tempdir().expect("a temporary directory");
    let mut extract = Command::new(tools::program("cuobjdump"));
    Run::of(extract.args(["--extract-elf", "all"]).arg(file).current_dir(&dir));
    let files = std::fs::read_dir(&dir).expect("it exists").flatten();
    let mut cubins: Vec<Vec<u8>> = files.flat_map(|file| std::fs::read(file.path())).collect();
    cubins.sort();
    let count = cuobjdump(file, &["--list-elf"]).matches("ELF file").count();
    (cubins.len() == count).then(|| (cubins, dump(file, &["--dump-ptx"])))
}

fn dump(file: &Path, flags: &[&str]) -> Vec<String> {
    let text = cuobjdump(file, flags);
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
