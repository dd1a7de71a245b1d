//! Kernels of the two kinds that real projects have: under heavy headers, or slow to optimise.

use std::process::Command;

use cubuild_tests::{Run, tools};

use super::contender::{Contender, Kernels, Tool};
use super::{heading, medians, row};

const TOOLS: [(Tool, &str); 4] = [
    (Tool::Cmake, "CMake and Ninja"),
    (Tool::CmakeWithSccache, "With sccache"),
    (Tool::CmakeUnderExec, "Under `exec`"),
    (Tool::Cubuild, "Ported"),
];

/// The same kernels under each tool, for one architecture.
struct Field([Contender; 4]);

/// The places in a source at which it is edited. Each is the text that follows what is inserted.
struct Edits {
    file: &'static str,
    /// An operand in a kernel's body.
    operand: &'static str,
    /// The start of a statement there.
    statement: &'static str,
    /// An operand in host code.
    host_operand: &'static str,
}

impl Field {
    /// Builds them `rounds` times from nothing, prints that row, and keeps the last builds.
    fn cold(title: &str, kernels: &Kernels, rounds: usize) -> Self {
        heading(title, &TOOLS.map(|(_, name)| name));
        let mut last = None;
        let seconds = medians(rounds, || {
            let field = Self(TOOLS.map(|(tool, _)| Contender::new(tool, kernels)));
            last.insert(field).after(|contender| contender.configure("90"))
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

    /// The first edit starts the front ends that the later ones find waiting.
    fn edit(mut self, edits: &Edits, rounds: usize) {
        for contender in &mut self.0 {
            contender.project = contender.project.with("CUBUILD_KEEP_WARM", "1");
        }
        let insert = |text: &str, place: &str| {
            let new = format!("{text}{place}");
            self.after(|contender| contender.project.edit(edits.file, place, &new))
        };
        row("A kernel's body edited", &insert("3 * ", edits.operand));
        let later = [
            ("Edited again, kept warm", "3 * ", edits.operand),
            ("The same, with a line added", "__threadfence();\n  ", edits.statement),
            ("Host code edited", "1 + ", edits.host_operand),
        ];
        for (name, text, place) in later {
            row(name, &medians(rounds, || insert(text, place)));
        }
    }
}

impl Drop for Field {
    fn drop(&mut self) {
        for contender in &self.0 {
            contender.sccache("--stop-server");
            contender.project.cubuild("cache stop");
        }
    }
}

pub(super) fn thrust() {
    let edits = Edits {
        file: "softmax.cu",
        operand: "value * 1",
        statement: "value = weight",
        host_operand: "count), block",
    };
    Field::cold("Eight files under CUB and Thrust", &Kernels::plain("thrust"), 3).edit(&edits, 3);
}

fn under_torch() -> Kernels {
    let include = tools::pip_for("torch==2.11.*", &["--no-deps"]).join("torch/include");
    let ask = "import sysconfig; print(sysconfig.get_path('include'))";
    let python = Run::of(Command::new("python3").args(["-c", ask])).ok().stdout;
    let system_include_dirs =
        vec![include.join("torch/csrc/api/include"), include, python.trim().into()];
    Kernels { system_include_dirs, ..Kernels::plain("torch") }
}

pub(super) fn one_torch_file() {
    let edits = Edits {
        file: "gate.cu",
        operand: "exp(-a[i])",
        statement: "if (i < count)",
        host_operand: "255) / 256",
    };
    let kernels = Kernels { files: edits.file, ..under_torch() };
    Field::cold("One file under `torch/extension.h`", &kernels, 1).edit(&edits, 1);
}

pub(super) fn torch() {
    Field::cold("Four files under `torch/extension.h`", &under_torch(), 1);
}

pub(super) fn cutlass() {
    let package = tools::pip_for("nvidia-cutlass==4.2.*", &["--no-deps"]);
    let system_include_dirs = vec![package.join("cutlass_library/source/include")];
    Field::cold(
        "Four CUTLASS products",
        &Kernels { system_include_dirs, ..Kernels::plain("cutlass") },
        3,
    );
}

pub(super) fn slow() {
    let field = Field::cold("Two files of slow kernels", &Kernels::plain("slow"), 1);
    let mut count = 0;
    let seconds = medians(3, || {
        count += 1;
        let declarations =
            format!("int query_{count}(const Problem &problem);\nvoid multiply_2_bits");
        field.after(|contender| {
            contender.project.edit("api.h", "void multiply_2_bits", &declarations)
        })
    });
    row("A host declaration added to their header", &seconds);
}
