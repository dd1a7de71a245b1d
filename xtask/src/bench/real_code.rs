//! Kernels of the two kinds that real projects have: under heavy headers, or slow to optimise.

use std::process::Command;

use cubuild_tests::{Run, tools};

use super::contender::{Contender, Kernels, Tool};
use super::{heading, medians, row};

/// The same kernels under CMake and under cubuild, for one architecture.
struct Pair([Contender; 2]);

/// A number in a kernel's body: its file, and the text before it. It is 1 at first.
struct Constant {
    file: &'static str,
    before: &'static str,
}

impl Pair {
    /// Builds them `rounds` times from nothing, prints that row, and keeps the last pair.
    fn cold(title: &str, kernels: &Kernels, rounds: usize) -> Self {
        heading(title, &["CMake and Ninja", "cubuild"]);
        let mut last = None;
        let seconds = medians(rounds, || {
            let pair = Self([Tool::Cmake, Tool::Cubuild].map(|tool| Contender::new(tool, kernels)));
            last.insert(pair).after(|contender| contender.configure("90"))
        });
        row("Cold", &seconds);
        last.expect("there is a round")
    }

    /// The seconds that each takes to build after a change.
    fn after(&self, change: impl Fn(&Contender)) -> Vec<f64> {
        let build = |contender| {
            change(contender);
            contender.build()
        };
        self.0.iter().map(build).collect()
    }

    /// The first edit starts the front ends that the `rounds` later ones find waiting.
    fn edit_a_kernel(mut self, constant: &Constant, rounds: usize) {
        self.0[1].project = self.0[1].project.with("CUBUILD_KEEP_WARM", "1");
        let mut value = 1;
        let mut edit = || {
            let [old, new] = [value, value + 1].map(|value| format!("{}{value}", constant.before));
            value += 1;
            self.after(|contender| contender.project.edit(constant.file, &old, &new))
        };
        row("A kernel's body edited", &edit());
        row("Edited again, kept warm", &medians(rounds, edit));
        self.0[1].project.cubuild("cache stop").ok();
    }
}

pub(super) fn thrust() {
    Pair::cold("Eight files under CUB and Thrust", &Kernels::plain("thrust"), 3)
        .edit_a_kernel(&Constant { file: "softmax.cu", before: "value * " }, 5);
}

pub(super) fn torch() {
    let include = tools::pip_for("torch==2.11.*", &["--no-deps"]).join("torch/include");
    let ask = "import sysconfig; print(sysconfig.get_path('include'))";
    let python = Run::of(Command::new("python3").args(["-c", ask])).ok().stdout;
    let system_include_dirs =
        vec![include.join("torch/csrc/api/include"), include, python.trim().into()];
    let kernels = Kernels { system_include_dirs, ..Kernels::plain("torch") };
    Pair::cold("Four files under `torch/extension.h`", &kernels, 3)
        .edit_a_kernel(&Constant { file: "gate.cu", before: "a[i] / (" }, 1);
}

pub(super) fn cutlass() {
    let package = tools::pip_for("nvidia-cutlass==4.2.*", &["--no-deps"]);
    let system_include_dirs = vec![package.join("cutlass_library/source/include")];
    Pair::cold(
        "Four CUTLASS products",
        &Kernels { system_include_dirs, ..Kernels::plain("cutlass") },
        3,
    );
}

pub(super) fn slow() {
    let pair = Pair::cold("Two files of slow kernels", &Kernels::plain("slow"), 1);
    let mut count = 0;
    let seconds = medians(3, || {
        count += 1;
        let declarations =
            format!("int query_{count}(const Problem &problem);\nvoid multiply_2_bits");
        pair.after(|contender| {
            contender.project.edit("api.h", "void multiply_2_bits", &declarations)
        })
    });
    row("A host declaration added to their header", &seconds);
}
