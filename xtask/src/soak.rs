//! `soak`: the model test for far longer than CI can afford, on every backend.

use std::sync::Mutex;

use cubuild_tests::{Soak, tools};

use crate::Outcome;

/// The steps of one run. Each has its own project and cache, and so starts cold.
const STEPS_OF_A_RUN: usize = 50;

/// The runs take these in turn. The direct backend has the most ways to go wrong.
const BACKENDS: [&str; 4] = ["direct", "direct", "ninja", "make"];

/// Of each round of runs, the first few have CUDA sources too. Those take far longer than the others.
const RUNS_OF_A_ROUND: usize = 40;
const RUNS_WITH_CUDA: usize = 5;

pub(crate) fn run(args: &[String]) -> Outcome {
    let number =
        |index: usize, default: usize| args.get(index).map_or(Ok(default), |text| text.parse());
    let (Ok(steps), Ok(first_seed)) = (number(0, 2000), number(1, 1)) else {
        return Err("give the number of steps, and then the first seed".to_owned());
    };
    cubuild_tests::use_release_build();
    tools::program("ninja");
    let runs = (0..steps.div_ceil(STEPS_OF_A_RUN)).map(|number| {
        // The seed decides all about a run, so that one which has failed can be repeated alone.
        let seed = first_seed + number;
        let place_in_round = (seed + RUNS_OF_A_ROUND - 1) % RUNS_OF_A_ROUND;
        let backend = BACKENDS[place_in_round % BACKENDS.len()];
        let cuda = place_in_round < RUNS_WITH_CUDA;
        let steps = STEPS_OF_A_RUN.min(steps - number * STEPS_OF_A_RUN);
        Soak { backend, cuda, seed: seed as u64, steps }
    });
    let (runs, mismatches) = (Mutex::new(runs), Mutex::new(Vec::new()));
    let next = || runs.lock().expect("no thread panics here").next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for soak in std::iter::from_fn(next) {
                    let Err(mismatch) = soak.run() else {
                        println!("{soak:?}: no mismatch");
                        continue;
                    };
                    println!("{mismatch}");
                    let again = format!("`cargo xtask soak {} {}`", soak.steps, soak.seed);
                    mismatches.lock().expect("no thread panics here").push(again);
                }
            });
        }
    });
    let mismatches = mismatches.into_inner().expect("no thread panics there");
    if !mismatches.is_empty() {
        return Err(format!("These runs had a mismatch: {}", mismatches.join(", ")));
    }
    println!("No mismatch in {steps} steps.");
    Ok(())
}
