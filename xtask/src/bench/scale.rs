//! Large projects: generating their files, and a build that has nothing to do.

use cubuild_os::Process;
use cubuild_tests::{Run, Sandbox, tools};

use super::{heading, medians, row, time};

pub(super) fn generate() {
    let generate = |project: &Sandbox| {
        project.sh("rm -rf build").ok();
        time(|| project.cubuild("generate ninja"))
    };
    let (small, large) = (project(500, "cu"), project(5000, "cu"));
    let seconds = medians(5, || vec![cmake(&small), generate(&small), generate(&large)]);
    heading("Generating for Ninja", &["CMake", "cubuild"]);
    row("5,000 CUDA sources in 500 targets", &seconds[..2]);
    println!(
        "\nTen times that size takes cubuild {:.3} s, which is {:.1} times as long.",
        seconds[2],
        seconds[2] / seconds[1]
    );
}

pub(super) fn no_op() {
    // These are C, since 5,000 CUDA sources would take hours to build first.
    let built = project(500, "c");
    cmake(&built);
    let ninja = || Run::of(built.command(tools::program("ninja")).args(["-C", "cmake"]));
    ninja().ok();
    built.cubuild("build").ok();
    heading("Nothing to do", &["Ninja on CMake's files", "cubuild"]);
    row(
        "5,000 sources in 500 targets",
        &medians(11, || vec![time(ninja), time(|| built.cubuild("build").idle())]),
    );
    let peak =
        Process::from(built.cubuild_command("build")).run().map_or(0, |exit| exit.peak_memory);
    println!("\ncubuild's peak memory for that is {:.0} MB.", peak as f64 / 1e6);
}

/// The time that CMake takes to configure and generate.
fn cmake(project: &Sandbox) -> f64 {
    project.sh("rm -rf cmake").ok();
    let mut cmake = project.command(tools::program("cmake"));
    cmake.args([
        "-B",
        "cmake",
        "-G",
        "Ninja",
        "-DCMAKE_BUILD_TYPE=Release",
        "-DCMAKE_CUDA_ARCHITECTURES=80;90",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    ]);
    time(|| {
        Run::of(
            cmake
                .env("CUDACXX", tools::cuda13().join("bin/nvcc"))
                .env("LIBRARY_PATH", tools::cuda13().join("lib")),
        )
    })
}

/// Static libraries of ten sources each. Every one but the first uses the header of another.
fn project(targets: usize, extension: &str) -> Sandbox {
    let project = Sandbox::named("large");
    let mut manifest = "[project]\nname = 'large'\narchitectures = '80;90'\n".to_owned();
    let mut lists = format!(
        "cmake_minimum_required(VERSION 3.25)\nproject(large {})\nset(CMAKE_POSITION_INDEPENDENT_CODE ON)\n",
        if extension == "c" { "C" } else { "CUDA" }
    );
    for target in 0..targets {
        let (name, parent) = (format!("lib{target}"), format!("lib{}", target / 10));
        project.write_now(&format!("{name}/include/{name}.h"), format!("#pragma once\n#include <stdio.h>\n#include <stdlib.h>\n#define LIB{target} {target}\n"));
        let sources: Vec<String> =
            (0..10).map(|index| format!("{name}/src/part{index}.{extension}")).collect();
        for (index, source) in sources.iter().enumerate() {
            project.write_now(source, format!("#include \"{name}.h\"\n#include \"{parent}.h\"\nint {name}_part{index}(void) {{ return LIB{target}; }}\n"));
        }
        manifest += &format!(
            "[target.{name}]\nkind = 'static'\nsources = '{name}/src/*.{extension}'\npublic.include-dirs = '{name}/include'\n"
        );
        lists += &format!(
            "add_library({name} STATIC {})\ntarget_include_directories({name} PUBLIC {name}/include)\n",
            sources.join(" ")
        );
        if target > 0 {
            manifest += &format!("deps = '{parent}'\n");
            lists += &format!("target_link_libraries({name} PRIVATE {parent})\n");
        }
    }
    project.fill(&manifest, &[("CMakeLists.txt", &lists)]);
    project
}
