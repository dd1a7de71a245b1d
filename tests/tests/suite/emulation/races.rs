//! `--sanitize racecheck`, on the planted races in `tests/races`.

use cubuild_tests::{Sandbox, repository};

use super::{FINDING, sharing_the_emulator};

#[test]
fn each_planted_race_is_found_with_its_lines_and_its_mended_form_is_not() {
    let project = sharing_the_emulator(Sandbox::named("races"));
    let suite = repository().join("tests/races");
    project.sh(&format!("cp -r '{}/.' . && rm -rf build", suite.display())).ok();
    let source = std::fs::read_to_string(suite.join("races.cu")).unwrap();
    let names = project.cubuild("run --emulate").ok().stdout;
    assert!(names.lines().count() > 30);
    let checking = project.with("CUBUILD_EMULATE_CHECK", "racecheck");
    for name in names.lines() {
        let run =
            |more: &str| checking.sh(&format!("build/emulated/release/bin/races {name} {more}"));
        let marked =
            source.lines().zip(1..).filter(|(line, _)| line.ends_with(&format!("// {name}")));
        let found = run("").status(FINDING).has("error: race between");
        marked.fold(found, |found, (_, number)| found.has(&format!("races.cu:{number}\n")));
        assert_eq!(run("mended").ok().text, "");
    }

    project
        .cubuild("run --emulate --sanitize racecheck -- shared_two_writers")
        .status(FINDING)
        .has("race between warps, on byte 0 of the shared variable shared_two_writers(int*, bool)::winner")
        .has("block (0, 0, 0), thread (0, 0, 0)\n")
        .has("block (0, 0, 0), thread (40, 0, 0)\n");
}
