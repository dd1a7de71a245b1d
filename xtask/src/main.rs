//! `cargo xtask`: each task gets the tools that it needs, and then does its work.

#![allow(clippy::print_stdout, clippy::print_stderr)]

mod api;
mod bench;
mod cluster;
mod examples;
mod fuzz;
mod lint_c;
mod matrix;
mod observe;
mod package;
mod python;
mod record;
mod soak;
mod torch;
mod types;
mod wheel;
mod windows;
mod wine;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use cubuild_tests::{THOROUGH_VARIABLE, cargo, repository, tools};

const USAGE: &str = "usage: cargo xtask TASK

  build-example [NAME] [OPTIONS]  build one example or all; the options go to `cubuild build`
  test [ARGS]                     run the tests; the arguments go to `cargo test`
  thorough [ARGS]                 the same, with the long form of each test that has one
  bench [SUITE…]                  compare with CMake and Ninja: thrust, torch, torch-edits, cutlass,
                                  slow, cold, heavy, edits, lineinfo, launch, exec-cmake, exec-torch, exec-c,
                                  observing, generate, growth, no-op, watch, kernels, emulation, cargo
  soak [STEPS [SEED]]             make random edits, and compare each build with one from scratch
  observe [WORD…]                 compare what code can observe of its compile with plain nvcc; a
                                  word picks a toolkit, a host compiler or a shortcut
  matrix [TOOLKIT…]               build and emulate the examples with old and new toolkits
  torch [REQUIREMENT…]            build and load the torch example with torch 2.11 and the newest
  cluster                         compile through a real sccache-dist cluster on loopback (as root)
  record                          record the conformance suite's results on this machine's GPU
  package                         package the crates, install them outside the checkout, and use them
  wheel                           write the manylinux wheel of cubuild into target/wheels
  python [CHECK…]                 use that wheel as users do: glibc, frontends, interpreters, torch,
                                  source
  fuzz [SECONDS [TARGET…]]        fuzz each parser, for 180 seconds unless told
  api [--accept]                  compare the public signatures with their records, or write those anew
  check-windows                   check that the crates compile for MSVC
  wine                            run cubuild.exe and nvcc.exe under Wine
  lint-c                          run clang-tidy on the C and C++ sources
  types                           lint the Python sources, and check their types";

type Outcome = Result<(), String>;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match args.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("build-example", rest)) => examples::build(rest),
        Some(("test", rest)) => test(&mut cargo(), rest),
        Some(("thorough", rest)) => test(cargo().env(THOROUGH_VARIABLE, "1"), rest),
        Some(("bench", rest)) => bench::run(rest),
        Some(("soak", rest)) => soak::run(rest),
        Some(("lint-c", [])) => lint_c::run(),
        Some(("observe", rest)) => observe::run(rest),
        Some(("matrix", rest)) => matrix::run(rest),
        Some(("torch", rest)) => torch::run(rest),
        Some(("cluster", [])) => cluster::run(),
        Some(("record", [])) => record::run(),
        Some(("package", [])) => package::run(),
        Some(("wheel", [])) => wheel::build().map(drop),
        Some(("python", rest)) => python::run(rest),
        Some(("check-windows", [])) => windows::run(),
        Some(("wine", [])) => wine::run(),
        Some(("fuzz", rest)) => fuzz::run(rest),
        Some(("api", [])) => api::run(false),
        Some(("api", [flag])) if flag == "--accept" => api::run(true),
        Some(("types", [])) => types::run(),
        _ => Err(USAGE.to_owned()),
    };
    outcome.map_or_else(
        |message| {
            eprintln!("{message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn test(cargo: &mut Command, args: &[String]) -> Outcome {
    tools::cuda13();
    tools::cuda12();
    tools::cuda_for_aarch64();
    tools::current_gcc();
    tools::oldest_rust();
    tools::nginx();
    tools::seaweedfs();
    tools::dotnet();
    for name in [
        "ninja",
        "make",
        "cmake",
        "pkg-config",
        "clang++-22",
        "clangd-22",
        "aarch64-linux-gnu-g++",
        "qemu-aarch64",
        "sccache",
        "gdb",
    ] {
        tools::program(name);
    }
    run(cargo.args(["test", "--workspace", "--no-fail-fast"]).args(args))
}

fn run(command: &mut Command) -> Outcome {
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{} failed: {status}", command.get_program().display())),
        Err(error) => Err(format!("cannot run {}: {error}", command.get_program().display())),
    }
}

fn target_dir() -> Result<PathBuf, String> {
    let metadata =
        cargo_metadata::MetadataCommand::new().current_dir(repository()).no_deps().exec();
    Ok(metadata.map_err(|error| error.to_string())?.target_directory.into())
}
