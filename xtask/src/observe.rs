//! `observe`: the table of what code can observe, through each shortcut alone and with each compiler.

use cubuild::direct::Shortcut;
use cubuild_tests::{Change, OBSERVATIONS, Trial, tools};

use crate::Outcome;

/// Runs the trials whose descriptions have all of `words`.
pub(crate) fn run(words: &[String]) -> Outcome {
    cubuild_tests::use_release_build();
    let toolchains = [
        ("cuda-13 current-gcc", tools::cuda13(), tools::current_gcc()),
        ("cuda-13 clang", tools::cuda13(), tools::clang_for_nvcc()),
        ("cuda-12 system-gcc", tools::cuda12(), tools::program("g++")),
    ];
    let alone = Shortcut::ALL.iter().map(|shortcut| (shortcut.name(), Some(*shortcut), false));
    let ways = [("all", None, false), ("exec", None, true)].into_iter().chain(alone);
    let mut failed = 0;
    for (toolchain, cuda, host_compiler) in toolchains {
        for (way, only, under_exec) in ways.clone() {
            let description = format!("{toolchain} {way}");
            if !words.iter().all(|word| description.split(' ').any(|own| own == word)) {
                continue;
            }
            let (cuda, host_compiler) = (cuda.clone(), host_compiler.clone());
            let trial = Trial { cuda, host_compiler, only, under_exec, changes: Change::ALL };
            let differences = trial.differences(OBSERVATIONS);
            differences.iter().for_each(|difference| println!("{difference}\n"));
            println!("{description}: {} of {} rows differ", differences.len(), OBSERVATIONS.len());
            failed += differences.len();
        }
    }
    if failed == 0 { Ok(()) } else { Err(format!("{failed} rows differ from plain nvcc")) }
}
