//! `record`: rewrites the expected outputs of the conformance suite, from this machine's GPU.

use std::process::Command;

use cubuild::toolchain::Query;
use cubuild_tests::repository;

use crate::Outcome;

pub(crate) fn run() -> Outcome {
    let found =
        Query::new(std::env::vars_os().collect()).find().map_err(|error| error.to_string())?;
    if found.visible_gpus().is_empty() {
        return Err("the records must come from a real GPU, and this machine has none".to_owned());
    }
    crate::run(
        Command::new(cubuild_tests::program())
            .args(["test", "-C"])
            .arg(repository().join("tests/conformance"))
            .args(["--", "--record"]),
    )
}
