//! `api`: the names that a release promises, read from the documentation and compared with a record.

use std::collections::BTreeSet;
use std::path::Path;

use cubuild_tests::repository;

use crate::{Outcome, cargo};

const CRATES: [&str; 7] = [
    "backend_direct",
    "backend_make",
    "backend_ninja",
    "cubuild",
    "cuda_arch",
    "cuda_model",
    "cuda_toolchain",
];
const MEMBERS: [&str; 5] =
    ["method.", "tymethod.", "structfield.", "variant.", "associatedconstant."];
const RECORD: &str = "xtask/api.txt";

/// With `accept`, new names enter the record. None ever leaves it.
pub(crate) fn run(accept: bool) -> Outcome {
    let mut document = cargo();
    document.args(["doc", "--quiet", "--locked", "--workspace", "--no-deps"]);
    crate::run(document.env("RUSTDOCFLAGS", "-D warnings"))?;
    let mut now = BTreeSet::new();
    for name in CRATES {
        collect(&crate::target_dir()?.join("doc").join(name), name, &mut now)
            .map_err(|error| error.to_string())?;
    }
    let path = repository().join(RECORD);
    let promised: BTreeSet<String> =
        std::fs::read_to_string(&path).unwrap_or_default().lines().map(str::to_owned).collect();
    let lines = |names: &mut dyn Iterator<Item = &String>| {
        names.map(|name| format!("{name}\n")).collect::<String>()
    };
    match (lines(&mut promised.difference(&now)), lines(&mut now.difference(&promised))) {
        (gone, _) if !gone.is_empty() => {
            Err(format!("{gone}Programs may use these names, and they are gone."))
        }
        (_, new) if new.is_empty() => Ok(()),
        _ if accept => {
            std::fs::write(&path, lines(&mut now.iter())).map_err(|error| error.to_string())
        }
        (_, new) => Err(format!(
            "{new}These names would be public for good. Hide them, or run `cargo xtask api --accept`."
        )),
    }
}

fn collect(dir: &Path, module: &str, names: &mut BTreeSet<String>) -> std::io::Result<()> {
    for entry in std::fs::read_dir(dir)? {
        let path = entry?.path();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            collect(&path, &format!("{module}::{stem}"), names)?;
        } else if let Some((_, item)) = stem.split_once('.') {
            let page = std::fs::read_to_string(&path)?;
            if page.contains("http-equiv=\"refresh\"") {
                continue;
            }
            let ids = page.split(" id=\"").filter_map(|rest| rest.split('"').next());
            let own =
                ids.take_while(|id| !id.ends_with("-implementations") && *id != "implementors");
            let members =
                own.filter_map(|id| MEMBERS.iter().find_map(|kind| id.strip_prefix(kind)));
            names.extend(
                members
                    .filter(|member| !member.ends_with(".fields"))
                    .map(|member| format!("{module}::{item}::{member}")),
            );
            names.insert(format!("{module}::{item}"));
        }
    }
    Ok(())
}
