use cubuild_engine::Summary;
use nvcc_phases::Decline;

use crate::script::{Script, compile};

/// The commands after an edit of the code, if the comparison finds the device code as it was or not.
fn after_an_edit(is_eager: bool, is_alike: bool) -> String {
    let (mut script, graph) = (Script::new(), compile("-code=sm_80"));
    script.fast_path.eager = is_eager;
    script.answer("align", Ok::<(), Decline>(()));
    script.override_results(move |command, result| {
        if is_alike && command.kind.name == "cicc comparison" {
            result.summaries = vec![Summary::default()];
        }
    });
    script.transcript(&graph);
    script.code = "kernel, and a new declaration";
    script.runs(&graph)
}

#[test]
fn the_optimiser_runs_again_only_if_the_comparison_finds_a_difference() {
    let (alike, different) = (after_an_edit(true, true), after_an_edit(true, false));
    assert!(
        alike.contains("cicc comparison 80")
            && !alike.contains("cicc 80")
            && !alike.contains("ptxas"),
        "{alike}"
    );
    assert!(
        different.contains("cicc comparison 80") && different.contains("cicc 80"),
        "{different}"
    );
}

#[test]
fn a_quick_run_is_not_worth_comparing_with() {
    assert!(!after_an_edit(false, true).contains("comparison"));
}
