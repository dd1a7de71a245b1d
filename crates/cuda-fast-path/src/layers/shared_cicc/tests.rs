use std::cmp::Reverse;

use cubuild_engine::Summary;

use crate::script::{Script, compile, name};

#[test]
fn an_architecture_gets_its_own_run_if_the_ptx_cannot_be_retargeted() {
    let (mut script, graph) = (Script::uncached(), compile("-code=sm_80 -code=sm_86"));
    assert!(!script.runs(&graph).contains("cicc 86"));
    script.answer("retarget 80 to 86", None::<Vec<Summary>>);
    assert!(script.runs(&graph).contains("cicc 86"));
}

#[test]
fn the_compiles_of_a_build_measure_once() {
    let (mut script, mut graph) = (Script::uncached(), compile("-code=sm_80 -code=sm_86"));
    graph.actions.push(graph.actions[0].clone());
    script.settings.observe = false;
    let runs = script.runs(&graph);
    assert_eq!(
        (runs.matches("cicc 80").count(), runs.matches("probe 86").count()),
        (2, 1),
        "{runs}"
    );
}

#[test]
fn the_host_compile_and_the_cicc_that_it_waits_for_go_before_their_like() {
    let mut script = Script::new();
    script.code = "#if __CUDA_ARCH__ >= 900\n#endif\n";
    script.transcript(&compile("-code=sm_80 -code=sm_90"));
    script
        .commands
        .retain(|command| ["cicc", "ptxas", "host compile"].contains(&command.kind.name));
    script.commands.sort_by_key(|command| Reverse(command.hints.percent_remaining));
    let order: Vec<String> = script.commands.iter().map(name).collect();
    assert_eq!(order, ["cicc 90", "cicc 80", "host compile", "ptxas 80", "ptxas 90"]);
}
