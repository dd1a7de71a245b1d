//! `api`: the signatures of the crates that embedders use, compared with their records.
//!
//! The records make each change of those signatures deliberate. What must keep working is what the
//! manual and the examples show, and their own tests check that.

use std::fs;
use std::path::Path;

use cubuild_tests::repository;

use crate::{Outcome, cargo};

const CRATES: [&str; 8] = [
    "backend_direct",
    "backend_make",
    "backend_ninja",
    "cubuild",
    "cubuild_launch",
    "cuda_arch",
    "cuda_model",
    "cuda_toolchain",
];

/// The inner crates of which those re-export some items.
const INNER_CRATES: [&str; 3] = ["cubuild_engine", "cubuild_fetch", "cuda_fast_path"];

/// rustdoc's JSON is unstable. Only rustdoc is given the variable that allows it, so that nothing is
/// compiled again.
const RUSTDOC: &str =
    "#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec rustdoc -Z unstable-options --output-format json \"$@\"\n";

/// With `accept`, the records are written anew.
pub(crate) fn run(accept: bool) -> Outcome {
    let target = crate::target_dir()?;
    let rustdoc = target.join("rustdoc-json");
    write_program(&rustdoc, RUSTDOC).map_err(|error| error.to_string())?;
    let mut document = cargo();
    document.args(["doc", "--quiet", "--locked", "--workspace", "--lib", "--no-deps"]);
    crate::run(document.env("RUSTDOC", rustdoc).env("RUSTDOCFLAGS", "-D warnings"))?;

    let inner: Vec<String> = INNER_CRATES
        .iter()
        .map(|name| signatures(&target, name))
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let mut changes = String::new();
    for name in CRATES {
        let mut lines = signatures(&target, name)?;
        let prefix = format!("pub use {name}::");
        let exported: Vec<&str> =
            lines.iter().filter_map(|line| line.strip_prefix(&prefix)).collect();
        let members =
            inner.iter().filter(|line| subject(line).is_some_and(|item| exported.contains(&item)));
        lines.extend(members.cloned().collect::<Vec<_>>());

        let (path, now) =
            (repository().join(format!("xtask/api/{name}.txt")), lines.join("\n") + "\n");
        if accept {
            fs::write(&path, &now).map_err(|error| error.to_string())?;
        }
        let recorded = fs::read_to_string(&path).unwrap_or_default();
        changes += &similar::TextDiff::from_lines(&recorded, &now)
            .unified_diff()
            .context_radius(0)
            .to_string();
    }
    match changes.is_empty() {
        true => Ok(()),
        false => Err(format!(
            "{changes}If embedders are to see these changes, run `cargo xtask api --accept`."
        )),
    }
}

/// Each public item of a crate, without the traits that it gets from the compiler or from others.
fn signatures(target: &Path, name: &str) -> Result<Vec<String>, String> {
    let builder = public_api::Builder::from_rustdoc_json(target.join(format!("doc/{name}.json")));
    let builder =
        builder.omit_blanket_impls(true).omit_auto_trait_impls(true).omit_auto_derived_impls(true);
    let api = builder
        .build()
        .map_err(|error| format!("cannot read the documentation of {name}: {error}"))?;
    Ok(api.items().map(ToString::to_string).collect())
}

/// The top-level item of an inner crate that a signature is about, or that it is a member of.
fn subject(signature: &str) -> Option<&str> {
    let (_, path) = signature
        .strip_prefix("pub ")
        .or(signature.strip_prefix("#[non_exhaustive] pub "))?
        .split_once("::")?;
    path.split(|c: char| !c.is_alphanumeric() && c != '_').next()
}

fn write_program(path: &Path, text: &str) -> std::io::Result<()> {
    fs::write(path, text)?;
    #[cfg(unix)]
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(())
}
