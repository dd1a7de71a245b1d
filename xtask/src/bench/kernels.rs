//! Cold builds and rebuilds of kernels, beside CMake with Ninja.

use super::contender::{Contender, Kernels, Tool};
use super::{heading, medians, row};

const EIGHT: &str = "75;80;86;89;90;100;110;120";

fn cold_row(
    name: &str,
    other: Tool,
    (kernels, architectures): (&'static str, &str),
    rounds: usize,
) {
    let once = |tool| {
        let contender = Contender::new(tool, &Kernels::plain(kernels));
        contender.configure(architectures);
        contender.build()
    };
    row(name, &medians(rounds, || vec![once(Tool::Cmake), once(other)]));
}

pub(super) fn cold() {
    heading("Cold build", &["CMake and Ninja", "cubuild"]);
    cold_row("Ordinary kernels, 8 architectures", Tool::Cubuild, ("ordinary", EIGHT), 3);
    cold_row("Ordinary kernels, 1 architecture", Tool::Cubuild, ("ordinary", "90"), 5);
}

pub(super) fn heavy() {
    heading("Cold build", &["CMake and Ninja", "cubuild"]);
    cold_row("CUB, 8 architectures", Tool::Cubuild, ("cub", EIGHT), 3);
    cold_row("Template-heavy attention, 8 architectures", Tool::Cubuild, ("templates", EIGHT), 3);
}

pub(super) fn launch() {
    heading("Cold build", &["CMake and Ninja", "with `cubuild launch`"]);
    cold_row("Ordinary kernels, 8 architectures", Tool::CmakeWithLaunch, ("ordinary", EIGHT), 1);
}

/// Neither side has a cache or the shortcuts that rest on observing, since one could not use them.
pub(super) fn observing() {
    heading("Cold build without a cache", &["not observed", "observed"]);
    for (name, kernels, architectures, rounds) in [
        ("Ordinary kernels, 8 architectures", "ordinary", EIGHT, 7),
        ("Ordinary kernels, 1 architecture", "ordinary", "90", 21),
        ("CUB, 1 architecture", "cub", "90", 11),
    ] {
        let once = |observe: &str| {
            let contender = Contender::new(Tool::Cubuild, &Kernels::plain(kernels));
            contender.configure(architectures);
            let project = contender.project.with("CUBUILD_OBSERVE", observe);
            let project = project.with("CUBUILD_WITHOUT", "warm-front-ends");
            super::time(|| project.cubuild(&format!("build --no-cache -j{}", super::jobs())))
        };
        row(name, &medians(rounds, || vec![once("0"), once("1")]));
    }
}

/// One project goes through a day of edits.
pub(super) fn edits(lineinfo: bool) {
    heading(
        if lineinfo { "With `-lineinfo`" } else { "Release" },
        &["CMake and Ninja", "with sccache", "cubuild"],
    );
    let kernels =
        Kernels { lineinfo, relative_debug_paths: lineinfo, ..Kernels::plain("ordinary") };
    let contenders = [Tool::Cmake, Tool::CmakeWithSccache, Tool::Cubuild]
        .map(|tool| Contender::new(tool, &kernels));
    let scenario = |name: &str, change: &dyn Fn(&Contender)| {
        let timed = contenders.iter().map(|contender| {
            change(contender);
            contender.build()
        });
        row(name, &timed.collect::<Vec<_>>());
    };
    scenario("Cold", &|contender| contender.configure(EIGHT));
    scenario("A comment added to the common header", &|contender| {
        contender.project.edit(
            "common.cuh",
            "constexpr int",
            "// Threads in a block.\nconstexpr int",
        )
    });
    scenario("An edit for some architectures only", &|contender| {
        contender.project.edit(
            "reduce.cu",
            "  T own = 0;\n",
            "  T own = 0;\n#if __CUDA_ARCH__ >= 1000\n  __builtin_assume(n > 0);\n#endif\n",
        );
    });
    scenario("A host-only edit in a .cu file", &|contender| {
        contender.project.edit("matmul.cu", "launched(\"matmul\")", "launched(\"the product\")")
    });
    scenario("Everything touched", &|contender| {
        drop(contender.project.sh("sleep 0.1; touch *.cu *.cuh").ok())
    });
    let second = contenders.iter().map(Contender::second_checkout).map(|contender| {
        contender.configure(EIGHT);
        contender.build()
    });
    row("A second checkout", &second.collect::<Vec<_>>());
    scenario("One architecture added", &|contender| contender.configure(&format!("{EIGHT};121")));
    contenders.iter().for_each(|contender| contender.sccache("--stop-server"));
}
