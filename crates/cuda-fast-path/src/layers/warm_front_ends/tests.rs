use cubuild_engine::RunnerFailure;
use cubuild_os::Digest;
use cuda_model::ActionGraph;
use nvcc_phases::{Cut, FrontEnd};

use crate::script::{Script, compile, name};

/// Two compiles whose inputs all start with the same head.
fn two_compiles() -> (Script, ActionGraph) {
    let (mut script, mut graph) = (Script::uncached(), compile("-code=sm_80"));
    graph.actions.push(graph.actions[0].clone());
    script.memory = 64 << 30;
    let cut = Cut { digest: Digest::of(b"head"), size: 1000, is_stable: true };
    script
        .answer("list cuts", (vec![cut], Digest::default(), None::<FrontEnd>))
        .answer("stop a server", ());
    (script, graph)
}

#[test]
fn two_compiles_fork_from_one_server_that_has_passed_its_self_check() {
    let (mut script, graph) = two_compiles();
    let transcript = script.transcript(&graph);
    assert_eq!(transcript.matches("cicc for 80 starts warm").count(), 1, "{transcript}");
    assert_eq!(
        transcript.matches("cicc for 80 reads the shared headers").count(),
        1,
        "{transcript}"
    );
    // One server is the self-check's.
    assert_eq!(transcript.matches("RUN cicc headers 80").count(), 2, "{transcript}");
}

#[test]
fn a_front_end_whose_server_fails_runs_cold() {
    let (mut script, graph) = two_compiles();
    script.override_results(|command, result| {
        if name(command) == "cicc headers 80" {
            *result = RunnerFailure::new("it did not pause").into();
        }
    });
    let transcript = script.transcript(&graph);
    assert!(transcript.contains("cicc fails its self-check: it did not pause"), "{transcript}");
    assert!(
        !transcript.contains("cicc for 80 starts warm") && !transcript.contains("failed:"),
        "{transcript}"
    );
}
