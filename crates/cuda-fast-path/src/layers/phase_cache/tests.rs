use crate::script::{Script, compile, name};

#[test]
fn a_new_comment_costs_the_preprocessors_unless_lines_are_kept() {
    let after_a_comment = |flags: &str| {
        let (mut script, graph) = (Script::new(), compile(flags));
        script.transcript(&graph);
        script.comments = "// New.";
        script.runs(&graph)
    };
    assert_eq!(
        after_a_comment("-code=sm_80"),
        "dry run, preprocess, preprocess 80, fatbinary, fatbinary"
    );
    assert_eq!(
        after_a_comment("-code=sm_80 -g"),
        "dry run, preprocess, preprocess 80, cudafe++, cicc 80, fatbinary, fatbinary, host compile"
    );
}

#[test]
fn a_phase_that_warns_runs_again_when_its_lines_move() {
    let (mut script, graph) = (Script::new(), compile("-code=sm_80"));
    script.override_results(|command, result| {
        if name(command) == "cicc 80" {
            result.printed = "k.cu(3): warning\n".to_owned();
        }
    });
    script.transcript(&graph);
    script.comments = "// New.";
    assert!(script.runs(&graph).contains("cicc 80"));
}
