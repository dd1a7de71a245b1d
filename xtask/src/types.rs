//! `types`: ruff on every Python file, and mypy on all but the templates.

use std::process::Command;

use cubuild_tests::{python, repository, tools};

use crate::Outcome;

pub(crate) fn run() -> Outcome {
    let ruff = tools::pip("ruff==0.17.*").join("bin/ruff");
    for args in [&["check"][..], &["format", "--check"]] {
        let mut command = Command::new(&ruff);
        crate::run(command.args(args).args(["--quiet", "--no-cache"]).current_dir(repository()))?;
    }

    let mut paths = vec![tools::pip("mypy==1.*")];
    paths.extend(python::dependencies().iter().map(|requirement| tools::pip(requirement)));
    let paths = std::env::join_paths(paths).map_err(|error| error.to_string())?;
    // Two scripts are named `check`, so one run cannot take them together.
    let sources = [
        "python/cubuild",
        "examples/python-module/check.py",
        "examples/torch-operator/check.py",
        "crates/cuda-toolchain/src/ask_torch.py",
    ];
    sources.iter().try_for_each(|source| {
        let mut mypy = Command::new("python3");
        mypy.args(["-m", "mypy", "--cache-dir=/dev/null", source]);
        crate::run(mypy.env("PYTHONPATH", &paths).current_dir(repository()))
    })
}
