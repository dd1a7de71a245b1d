//! How the time to plan grows with a project, in each shape in which projects get large.

use std::fs::File;
use std::time::Instant;

use cubuild_os::Process;
use cubuild_tests::Sandbox;

use super::{heading, medians};

/// A way to grow, with the smaller of the two sizes that are measured. The other is ten times that.
struct Shape {
    name: &'static str,
    size: usize,
    /// Writes the sources of the part with this number, and returns its text in the manifest.
    part: fn(&Sandbox, usize) -> String,
}

const SHAPES: [Shape; 6] = [
    Shape { name: "Targets that each have a command", size: 500, part: with_command },
    Shape { name: "`files` entries", size: 500, part: files_entry },
    Shape {
        name: "A chain of static libraries",
        size: 199,
        part: |_, number| library("static", number, number.checked_sub(1)),
    },
    Shape {
        name: "A chain of shared libraries",
        size: 30,
        part: |_, number| library("shared", number, number.checked_sub(1)),
    },
    Shape { name: "Diamonds, ten wide", size: 500, part: diamond },
    Shape { name: "Sources", size: 5000, part: source },
];

pub(super) fn growth() {
    heading(
        "Planning",
        &["Sizes", "Seconds", "Time grows", "The plan's text grows", "Peak memory"],
    );
    for Shape { name, size, part } in SHAPES {
        let [small, large] = [size, 10 * size].map(|size| {
            let project = Sandbox::new("", &[("k.cu", "")]);
            let parts: String = (0..size).map(|number| part(&project, number)).collect();
            project.write("cubuild.toml", format!("[project]\narchitectures = '80;90'\n{parts}"));
            project
        });
        let figures = medians(5, || [plan(&small), plan(&large)].concat());
        let [seconds, bytes, _, more_seconds, more_bytes, peak] = figures[..] else { continue };
        println!(
            "| {name} | {size}; {} | {seconds:.3}; {more_seconds:.3} | {:.1}× | {:.1}× | {:.0} MB |",
            10 * size,
            more_seconds / seconds,
            more_bytes / bytes,
            peak / 1e6
        );
    }
}

/// The seconds of `cubuild plan`, the bytes that it prints, and its peak memory.
fn plan(project: &Sandbox) -> [f64; 3] {
    let path = project.outside("plan.json");
    let process = Process::from(project.cubuild_command("plan")).stdout(File::create(&path).ok());
    let start = Instant::now();
    let exit = process.run().expect("cubuild starts");
    let seconds = start.elapsed().as_secs_f64();
    assert!(exit.success(), "{}", project.cubuild("plan").text);
    [seconds, path.metadata().map_or(0, |file| file.len()) as f64, exit.peak_memory as f64]
}

fn library(kind: &str, number: usize, deps: impl IntoIterator<Item = usize>) -> String {
    let deps: Vec<String> = deps.into_iter().map(|other| format!("t{other}")).collect();
    format!("[target.t{number}]\nkind = '{kind}'\nsources = 'k.cu'\npublic.deps = {deps:?}\n")
}

fn with_command(_: &Sandbox, number: usize) -> String {
    format!(
        "[command.c{number}]\nrun = ['echo']\nstdout = 'made.cu'\n\
         [target.t{number}]\nkind = 'static'\nsources = '${{command.c{number}.dir}}/*.cu'\n"
    )
}

fn files_entry(project: &Sandbox, number: usize) -> String {
    let entry =
        format!("[[target.big.files]]\nmatch = 'src/k{number}.cu'\ndefines = 'N={number}'\n");
    source(project, number) + &entry
}

/// Each library uses all ten of the layer below its own.
fn diamond(_: &Sandbox, number: usize) -> String {
    let own_layer = number / 10 * 10;
    library("static", number, own_layer.saturating_sub(10)..own_layer)
}

fn source(project: &Sandbox, number: usize) -> String {
    project.write_now(&format!("src/k{number}.cu"), "");
    let target = "[target.big]\nkind = 'static'\nsources = 'src/*.cu'\n";
    if number == 0 { target.to_owned() } else { String::new() }
}
