use insta::assert_snapshot;

use crate::script::{Script, compile};

#[test]
fn a_compile_that_was_seen_before_starts_no_process() {
    let (mut script, graph) = (Script::new(), compile("-code=sm_80"));
    script.transcript(&graph);
    assert_snapshot!(script.transcript(&graph), @r"
    prepare
    hit nvcc
    rename the module
    publish work/cubuild-aside/out as build/out
    cached
    ");
}

#[test]
fn a_flag_whose_result_depends_on_the_moment_keeps_every_phase_out_of_the_cache() {
    let mut script = Script::new();
    let transcript = script.transcript(&compile("-code=sm_80 -Xcompiler=-ftime-report"));
    assert!(transcript.contains("not cached, because of `-ftime-report`"), "{transcript}");
    assert!(script.stored.is_empty());
}
