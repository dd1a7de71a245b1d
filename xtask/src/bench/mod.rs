//! `bench`: cubuild beside other tools, on the same sources in the same run. Each row is a ratio.

mod cargo;
mod contender;
mod emulation;
mod growth;
mod inner_loop;
mod kernels;
mod lazy;
mod real_code;
mod reuse;
mod scale;
mod unported;

use std::time::Instant;

use cubuild_tests::{Run, tools};

use crate::Outcome;

type Suite = fn();

const SUITES: [(&str, Suite); 25] = [
    ("thrust", real_code::thrust),
    ("torch-edits", real_code::one_torch_file),
    ("torch", real_code::torch),
    ("cutlass", real_code::cutlass),
    ("slow", real_code::slow),
    ("lazy", lazy::lazy),
    ("cold", kernels::cold),
    ("heavy", kernels::heavy),
    ("edits", || kernels::edits(false)),
    ("lineinfo", || kernels::edits(true)),
    ("launch", kernels::launch),
    ("exec-cmake", unported::cmake),
    ("exec-torch", unported::setup_py),
    ("exec-c", unported::small_c_files),
    ("elsewhere", reuse::elsewhere),
    ("isolated", reuse::isolated),
    ("load-inline", reuse::run_time_compiler),
    ("observing", kernels::observing),
    ("generate", scale::generate),
    ("growth", growth::growth),
    ("no-op", scale::no_op),
    ("watch", inner_loop::watch),
    ("kernels", inner_loop::kernels),
    ("emulation", emulation::emulation),
    ("cargo", cargo::build_scripts),
];

pub(crate) fn run(names: &[String]) -> Outcome {
    if let Some(name) = names.iter().find(|name| !SUITES.iter().any(|(known, _)| known == name)) {
        return Err(format!(
            "there is no suite `{name}`; there are {}",
            SUITES.map(|(name, _)| name).join(", ")
        ));
    }
    cubuild_tests::use_release_build();
    let version = |name: &str| {
        Run::of(std::process::Command::new(tools::program(name)).arg("--version"))
            .stdout
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned()
    };
    println!(
        "{} jobs; CUDA {}; {}; Ninja {}; {}; {}",
        jobs(),
        tools::PINNED,
        version("cmake"),
        version("ninja"),
        version("sccache"),
        version("g++")
    );
    SUITES
        .iter()
        .filter(|(name, _)| names.is_empty() || names.iter().any(|given| given == name))
        .for_each(|(_, suite)| suite());
    Ok(())
}

fn jobs() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The seconds that a command takes. It must succeed.
fn time(command: impl FnOnce() -> Run) -> f64 {
    let start = Instant::now();
    command().ok();
    start.elapsed().as_secs_f64()
}

/// The median of each column over `rounds` rounds. Within a round the contenders take turns.
fn medians(rounds: usize, mut round: impl FnMut() -> Vec<f64>) -> Vec<f64> {
    let rows: Vec<Vec<f64>> = (0..rounds).map(|_| round()).collect();
    let median = |column: usize| {
        let mut times: Vec<f64> = rows.iter().map(|row| row[column]).collect();
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };
    (0..rows[0].len()).map(median).collect()
}

fn heading(title: &str, columns: &[&str]) {
    println!("\n| {title} | {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len() + 1));
}

/// The first time is the baseline. Each other shows how many times as fast it is.
fn row(name: &str, seconds: &[f64]) {
    let others: String =
        seconds[1..].iter().map(|own| format!(" {own:.3} s, {:.2}× |", seconds[0] / own)).collect();
    println!("| {name} | {:.3} s |{others}", seconds[0]);
}
