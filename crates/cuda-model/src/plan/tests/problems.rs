//! The problems that each pass finds, which are all reported at once.

use insta::assert_snapshot;

use super::samples::{options, project, toolchain};
use crate::{Target, TargetKind, plan};

fn problems<const N: usize>(targets: [Target; N]) -> String {
    plan(&project(targets), &toolchain(false), &options(false)).unwrap_err().to_string()
}

#[test]
fn the_problems_of_all_passes_are_reported_at_once() {
    let program = |name: &str| Target::executable(name).sources(["main.cu"]);
    let text = problems([
        program("clean").defines(["-DWRONG"]),
        program("misspelled").deps(["cuda::cudrat"]),
        Target::static_library("empty"),
        program("unknown").sources(["notes.txt"]),
        program("old").architectures("35".parse().unwrap()),
        program("unescaped").cuda_flags(["-DHOME=$HOME"]),
        Target::new("device", TargetKind::Ptx).sources(["host.cpp", "a/k.cu", "b/k.cu"]),
        program("omitted").supports("120".parse().unwrap()),
    ]);
    assert_snapshot!("all_at_once", text);
}

#[test]
fn a_cycle_is_spelled_out() {
    let library = |name: &str, dep: &str| Target::static_library(name).sources(["k.c"]).deps([dep]);
    assert_eq!(
        problems([library("a", "b"), library("b", "c"), library("c", "b")]),
        "in `c`: the dependencies form a cycle: b -> c -> b; remove one of them"
    );
}

#[test]
fn two_actions_may_not_write_one_file() {
    let mut twin = Target::executable("twin").sources(["twin.c"]);
    twin.output_name = Some("app".to_owned());
    let text = problems([Target::executable("app").sources(["app.c"]), twin]);
    assert!(text.contains("both write `bin/app`"), "{text}");
}
