//! `lint-c`: clang's warnings and its static analyser on the preloaded libraries.

use std::process::Command;

use cubuild_tests::{repository, tools};

use crate::Outcome;

pub(crate) fn run() -> Outcome {
    let dir = repository().join("crates/cubuild-observe/library");
    let entries = std::fs::read_dir(&dir).map_err(|error| error.to_string())?.flatten();
    let sources =
        entries.map(|entry| entry.path()).filter(|path| path.extension() == Some("c".as_ref()));
    let mut tidy = Command::new(tools::program("clang-tidy-22"));
    tidy.args([
        "--quiet",
        "--warnings-as-errors=*",
        "--checks=clang-diagnostic-*,clang-analyzer-*",
    ]);
    crate::run(tidy.args(sources).args(["--", "-std=gnu11", "-Wall", "-Wextra"]))
}
