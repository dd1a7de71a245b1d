//! `torch`: the torch example with real releases of torch, which are too large for CI.

use cubuild_tests::{Sandbox, tools};

use crate::Outcome;

/// The oldest release whose usual wheel is for CUDA 13, and the newest.
const RELEASES: [&str; 2] = ["torch==2.11.*", "torch"];

/// Each of `requirements` is one for pip. Without any, the usual two are taken.
pub(crate) fn run(requirements: &[String]) -> Outcome {
    let given: Vec<&str> = requirements.iter().map(String::as_str).collect();
    for requirement in if given.is_empty() { RELEASES.to_vec() } else { given } {
        let project =
            Sandbox::example("torch-operator").with("PYTHONPATH", tools::pip(requirement));
        // The example leaves its target out where torch cannot be used, and that must fail here.
        project.edit("cubuild.toml", "enabled = false", "");
        let version = project.sh("python3 -c 'import torch; print(torch.__version__)'").stdout;
        let built = project.cubuild("build");
        let run = match built.status {
            0 => project.with("CUDA_VISIBLE_DEVICES", "").sh("python3 build/release/lib/check.py"),
            _ => built,
        };
        println!("torch {}: {}", version.trim(), run.stdout.trim());
        if run.status != 0 {
            return Err(run.text);
        }
    }
    Ok(())
}
