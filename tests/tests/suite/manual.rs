//! The README, the tutorial and the guides, run as they are printed.
//!
//! In a `console` block, a line that starts with `$ ` is a command. The lines below it must appear
//! in its output, and `…` stands for any text. Any other block whose first line is a comment with
//! a path is a file to write, or with `Add to PATH` text to append.

use std::path::{Path, PathBuf};

use cubuild_tests::{Background, Run, Sandbox, python, repository, tools};

use crate::emulation::sharing_the_emulator;

/// The comments that tell a reader what a command needs. A command with one of them is not run.
const NOT_RUN: [&str; 7] = [
    "# needs a GPU",
    "# needs torch",
    "# downloads torch",
    "# in cubuild's checkout",
    "# if you have no toolkit",
    "# if you have no clang 22",
    "# if you have no nvdisasm",
];

#[test]
fn the_readme() {
    follow("README.md", sharing_the_emulator(terminal()));
}

#[test]
fn the_tutorial() {
    follow("docs/tutorial.md", sharing_the_emulator(terminal()));
}

#[test]
fn the_guide_to_tuning_a_kernel() {
    follow("docs/guide.md", sharing_the_emulator(terminal())).cubuild("cache stop").ok();
}

#[test]
fn the_guide_to_ci() {
    let project = sharing_the_emulator(terminal());
    // It passes only if assertions are on.
    let test = "#include <cassert>\n__managed__ int n;\n__global__ void k() { assert(++n); }\n\
        int main() { k<<<1, 1>>>(); cudaDeviceSynchronize(); return n != 1; }\n";
    project.fill(
        "[target.k]\nkind = 'executable'\nsources = 'k.cu'\ntest = true\n",
        &[("k.cu", test)],
    );
    assert!(follow("docs/ci.md", project).read("results.xml").contains("<testcase name=\"k\""));
}

#[test]
fn the_guide_to_a_teams_cache() {
    follow("docs/team-cache.md", terminal());
}

#[test]
fn the_guide_to_existing_builds() {
    let project = terminal().with_path(tools::program("cmake").parent().unwrap());
    let lists =
        "cmake_minimum_required(VERSION 3.25)\nproject(p CXX CUDA)\nadd_library(p k.cu host.cpp)\n";
    project.write_now("CMakeLists.txt", lists);
    project.write_now("Makefile", "NVCC = nvcc\nall:\n\t$(NVCC) -c k.cu -o k.o\n");
    project.write_now("k.cu", "__global__ void k(int *n) { *n = 1; }\n");
    project.write_now("host.cpp", "int one() { return 1; }\n");
    follow("docs/existing-builds.md", project);
}

#[test]
fn the_guide_to_lazy_builds() {
    let project = terminal().with_path(tools::program("cmake").parent().unwrap());
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p CUDA)\nadd_library(p k.cu)\n";
    project.write_now("CMakeLists.txt", lists);
    project.write_now("k.cu", "__global__ void k(int *n) { *n = 1; }\n");
    follow("docs/lazy.md", project).sh("readelf -S build/libp.a").ok().has(".cubuild_lazy");
}

#[test]
fn the_guide_to_python() {
    let machine = Sandbox::named("work").with_wheel_under_test().without_rust_or_cuda();
    // The template's three architectures would only repeat the same compile.
    let machine = machine.with("CUDAARCHS", "80-real");
    follow("docs/python.md", machine.with_path(python::interpreter().parent().unwrap()));
}

#[test]
fn the_guide_to_cargo() {
    // With the examples' lock file and target directory, the build-dependency is compiled once.
    let examples = repository().join("examples/rust");
    let machine = sharing_the_emulator(terminal())
        .with("CHECKOUT", repository())
        .with("CARGO_TARGET_DIR", examples.join("target"))
        .with("CARGO_MANIFEST_DIR", "");
    machine.write_now("counter/Cargo.lock", std::fs::read(examples.join("Cargo.lock")).unwrap());
    follow("docs/cargo.md", machine);
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let docs = std::fs::read_dir(repository().join("docs")).unwrap();
    let others = ["README.md", "ARCHITECTURE.md", "tests/conformance/README.md"];
    let pages = docs.map(|entry| entry.unwrap().path());
    let mut broken = Vec::new();
    for page in pages.chain(others.map(|name| repository().join(name))) {
        let text = prose(&page);
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || prose(&target).lines().any(|line| is_heading(line, anchor));
            if !(target.exists() && (anchor.is_empty() || has_heading())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// An empty folder, with the program under test on `PATH`.
fn terminal() -> Sandbox {
    Sandbox::named("work").with_path(cubuild_tests::program().parent().unwrap())
}

/// Writes the files of a page and runs its commands. Returns the terminal as they leave it.
fn follow(page: &str, mut terminal: Sandbox) -> Sandbox {
    let text = std::fs::read_to_string(repository().join(page)).unwrap();
    assert!(text.contains("```console\n$ "), "{page} has no command");
    for block in text.split("```").skip(1).step_by(2) {
        let (language, body) = block.split_once('\n').unwrap();
        assert_ne!(language, "sh", "{page} has commands that this test would not run");
        if language != "console" {
            write_file(&terminal, body);
            continue;
        }
        for step in format!("\n{body}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            check_command(&mut terminal, command, shown);
        }
    }
    terminal
}

fn write_file(terminal: &Sandbox, body: &str) {
    let Some(("//" | "#", name)) = body.lines().next().unwrap().split_once(' ') else { return };
    match name.strip_prefix("Add to ") {
        Some(path) => terminal.write(path, terminal.read(path) + body),
        None => terminal.write(name, body),
    }
}

fn check_command(terminal: &mut Sandbox, command: &str, shown: &str) {
    if let Some(skipped) = NOT_RUN.iter().find_map(|comment| command.strip_suffix(comment)) {
        // cubuild's own options can still be checked. After `--`, they would be another program's.
        if skipped.starts_with("cubuild ") && !skipped.contains(" -- ") {
            terminal.sh(&format!("{skipped} --help")).ok();
        }
        return;
    }
    let printed = match command.strip_prefix("cubuild watch") {
        Some(rest) => Background::start(terminal.cubuild_command(&format!("watch {rest}")))
            .until("waiting for a change"),
        None => {
            let fails = shown.starts_with("error:") || shown.contains(": failed");
            let run = type_in(terminal, command);
            assert_eq!(run.status, i32::from(fails), "`{command}` prints:\n{}", run.text);
            run.text
        }
    };
    for line in shown.lines() {
        let is_printed = printed.lines().any(|printed| matches(printed, line));
        assert!(is_printed, "`{command}` does not print `{line}`:\n{printed}");
    }
}

/// Runs a command. As in a shell, its folder and variables last for the next one.
fn type_in(terminal: &mut Sandbox, command: &str) -> Run {
    let saved = terminal.outside("variables");
    let save = format!("export PWD; env -0 > '{}'", saved.display());
    let script = format!("{command}\nstatus=$?; {save}; exit $status");
    let run = Run::of(terminal.command("bash").args(["-c", &script]));
    let variables = std::fs::read(saved).unwrap();
    let variables = String::from_utf8_lossy(&variables);
    terminal.env = variables.split('\0').filter_map(|pair| pair.split_once('=')).collect();
    terminal.root = PathBuf::from(terminal.env.get("PWD").unwrap());
    run
}

/// Whether `line` has the parts of `pattern` that its `…` separate, in their order.
fn matches(line: &str, pattern: &str) -> bool {
    pattern.split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
}

/// The text of a page without its blocks of code.
fn prose(page: &Path) -> String {
    std::fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// Whether `line` is a heading that gets this anchor when the page is rendered.
fn is_heading(line: &str, anchor: &str) -> bool {
    let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    let kept = title.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c));
    line.starts_with('#') && kept.eq(anchor.chars())
}
