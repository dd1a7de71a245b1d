//! Whole expansions that are answered from a script. Each layer has its own tests beside it.

use std::sync::Arc;

use cubuild_engine::Footprint;
use cuda_model::ActionKind;
use insta::assert_snapshot;

use crate::script::{Script, compile, graph, name};

#[test]
fn a_cold_compile_shares_work_between_its_architectures() {
    assert_snapshot!(Script::new().transcript(&compile("-code=sm_80 -code=sm_86")));
}

#[test]
fn a_failure_for_one_architecture_is_named_and_nothing_is_published() {
    let mut script = Script::uncached();
    script.override_results(|command, result| {
        if name(command) == "ptxas 80" {
            (result.code, result.printed) = (1, "too old\n".to_owned());
        }
    });
    assert_snapshot!(script.transcript(&compile("-code=sm_80 -code=sm_90")));
}

#[test]
fn a_dry_run_that_is_not_understood_leaves_the_work_to_nvcc() {
    let mut script = Script::new();
    script.override_results(|command, result| {
        if command.kind.name == "dry run" {
            result.printed += "#$ tileiras work/k.ii\n";
        }
    });
    assert_snapshot!(script.transcript(&compile("-code=sm_80")), @r"
    prepare
    miss nvcc
      # no whole-file hit: unknown
    RUN dry run
      # nvcc runs whole: nvcc's dry run has the unknown phase `tileiras`
    RUN `nvcc -code=sm_80 -c k.cu -o work/cubuild-aside/out`
    publish work/cubuild-aside/out as build/out
    built
    ");
}

#[test]
fn what_a_command_that_was_not_watched_has_touched_stays_out_of_the_cache() {
    let mut script = Script::new();
    script.override_results(|command, result| {
        if command.kind.name == "ptxas" {
            let gap = Some("`ptxas` is static".to_owned());
            result.footprint = Arc::new(Footprint { gap, ..Footprint::default() });
        }
    });
    let transcript = script.transcript(&compile("-code=sm_80"));
    assert!(transcript.contains("store cicc 80"), "{transcript}");
    assert!(!transcript.contains("store ptxas") && !transcript.contains("store nvcc"));
    assert!(transcript.contains("`ptxas` is static, so what it read is known by its dependency"));
}

#[test]
fn options_files_are_read_to_any_depth_and_are_part_of_the_key() {
    let (mut script, graph) = (Script::new(), compile("--options-file outer"));
    script.files.extend([("outer", "--options-file inner"), ("inner", "-code=sm_80")]);
    assert!(script.transcript(&graph).starts_with("prepare\nread outer\nread inner\nmiss nvcc\n"));
    assert!(script.transcript(&graph).ends_with("cached"));
    script.files.insert("inner", "-code=sm_90");
    assert!(script.runs(&graph).contains("ptxas 90"));
}

#[test]
fn a_link_writes_aside_unless_it_names_files_after_its_output() {
    let (mut script, graph) = (Script::new(), graph(ActionKind::Link, "g++ a.o -o build/out"));
    assert_snapshot!(script.transcript(&graph), @r"
    prepare
    RUN `g++ a.o -o work/cubuild-aside/out`
    publish work/cubuild-aside/out as build/out
    built
    ");
    script.override_results(|command, result| {
        result.depends_on_output_path = command.outputs[0].path.contains("aside");
    });
    assert_snapshot!(script.transcript(&graph), @r"
    prepare
    RUN `g++ a.o -o work/cubuild-aside/out`
      # it names files after its output, so it runs again in place
    RUN `g++ a.o -o build/out`
    publish
    built
    ");
}
