//! cubuild as its users meet it, with real nvcc, Ninja, Make, CMake and Cargo. One program, to link once.

mod build_scripts;
mod cache;
mod checks;
mod cmake_packages;
mod command_line;
mod configure;
mod conformance;
mod dependencies;
mod editors;
mod edits;
mod embedding;
mod emulation;
mod examples;
mod exec;
mod fast_path;
mod faults;
mod fetching;
mod flags;
mod freshness;
mod generated_files;
mod generators;
mod inspect;
mod install;
mod installed_packages;
mod instances;
mod invisible;
mod kernels;
mod languages;
mod launch;
mod launch_commands;
mod launch_group;
mod launch_oddities;
mod lazy;
mod leftovers;
mod limits;
mod linking;
mod manifests;
mod manual;
mod model;
mod module_ids;
mod msbuild;
mod observations;
mod observing;
mod outside_libraries;
mod packagers;
mod platforms;
mod portability;
mod pruning;
mod python_archives;
mod python_errors;
mod python_installs;
mod registration;
mod released;
mod remote_cache;
mod reuse;
mod routing;
mod run_time_compilers;
mod scheduler;
mod shipping;
mod structure;
mod test_runner;
mod toolkits;
mod torch;
mod unseen;
mod users_files;
mod warm;
mod watch;

const BACKENDS: [&str; 3] = ["direct", "ninja", "make"];

/// A seeded configuration for property tests.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}
