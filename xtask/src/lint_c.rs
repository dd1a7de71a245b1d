//! `lint-c`: clang-tidy on the preloaded libraries, on that of lazy builds, and on the emulator.

use std::path::{Path, PathBuf};
use std::process::Command;

use cubuild::Config;
use cubuild::model::Project;
use cubuild_tests::{Sandbox, repository, tools};

use crate::Outcome;

/// Of the checks for likely faults, these would flag what the emulator does on purpose: it takes
/// CUDA's names and parameters, narrows the words of instructions, and joins its sources into one.
const EMULATOR_CHECKS: &str = "bugprone-*,performance-*,-bugprone-easily-swappable-parameters,\
    -bugprone-reserved-identifier,-bugprone-narrowing-conversions,-bugprone-suspicious-include,\
    -bugprone-implicit-widening-of-multiplication-result,-performance-no-int-to-ptr,-performance-enum-size";

pub(crate) fn run() -> Outcome {
    let libraries = entries(&repository().join("crates/cubuild-observe/library"))?;
    let sources = libraries.iter().filter(|path| path.extension() == Some("c".as_ref()));
    let of_lazy_builds = repository().join("crates/cuda-fast-path/src/layers/lazy/library.c");
    crate::run(tidy("clang-analyzer-*").args(sources).arg(of_lazy_builds).args([
        "--",
        "-std=gnu11",
        "-Wall",
        "-Wextra",
    ]))?;
    emulator()
}

/// Some of its sources are generated, so this reads them where a build has put them.
fn emulator() -> Outcome {
    // The suite has its emulator in the same cache, so that it is built once.
    let cache = crate::target_dir()?.join("tmp/emulator-cache");
    let project = Sandbox::named("empty").with("CUBUILD_CACHE_DIR", cache);
    let config = Config::new(project.env.clone()).emulate(true);
    let loaded = config.load_project(Project::new("empty"), &project.root);
    let emulator = loaded.map_err(|error| error.to_string())?.found.toolchain.emulator;
    let header = emulator.ok_or("no emulator was built")?.device_choice;
    let root = Path::new(&header).ancestors().nth(2).ok_or("the emulator has no folder")?;
    let mut tidy = tidy(EMULATOR_CHECKS);
    tidy.args(["--header-filter=.*", "--exclude-header-filter=\\.inc", "hot.cpp", "cold.cpp"]);
    tidy.args([
        "stand_ins/missing_functions.cpp",
        "stand_ins/error_texts.cpp",
        "tools/list_errors.cpp",
    ]);
    tidy.args([
        "--",
        "-std=c++20",
        "-fno-exceptions",
        "-Wall",
        "-Wextra",
        "-Wno-missing-field-initializers",
    ]);
    tidy.args(["-Igenerated", "-Ibuild/gen/errors", "-isystem"])
        .arg(tools::cuda13().join("include"));
    crate::run(tidy.current_dir(root))
}

fn tidy(checks: &str) -> Command {
    let mut tidy = Command::new(tools::program("clang-tidy-22"));
    tidy.args([
        "--quiet",
        "--warnings-as-errors=*",
        &format!("--checks=-*,clang-diagnostic-*,{checks}"),
    ]);
    tidy
}

fn entries(dir: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = std::fs::read_dir(dir).map_err(|error| error.to_string())?;
    Ok(entries.flatten().map(|entry| entry.path()).collect())
}
