use std::sync::Arc;

use cubuild_engine::{Footprint, Summary};
use cubuild_os::Digest;
use nvcc_phases::{Cut, Decline};

use crate::Shortcut;
use crate::script::{Script, compile};

/// The transcript of two compiles with the same head, in which a file may have a `twin` in that head.
fn two_compiles(twin: Option<String>) -> String {
    let (mut script, mut graph) = (Script::uncached(), compile("-code=sm_80"));
    graph.actions.push(graph.actions[0].clone());
    (script.fast_path.eager, script.fast_path.without) = (true, vec![Shortcut::WarmFrontEnds]);
    script
        .answer(
            "list host cuts",
            vec![Cut { digest: Digest::of(b"head"), size: 1000, is_stable: true }],
        )
        .answer("divide the host code", Ok::<(), String>(()))
        .answer("keep the footprint", Ok::<(), String>(()))
        .answer("recall the footprint", Ok::<Arc<Footprint>, String>(Arc::default()))
        .answer("find a twin", twin)
        .answer("restore the module id", Ok::<_, Decline>(Summary::default()))
        .transcript(&graph)
}

#[test]
fn one_header_serves_both_compiles() {
    let transcript = two_compiles(None);
    assert_eq!(transcript.matches("RUN precompile headers").count(), 1, "{transcript}");
    assert_eq!(transcript.matches("starts from a precompiled header").count(), 2, "{transcript}");
}

#[test]
fn a_compile_that_gcc_may_have_misread_is_done_again() {
    let transcript = two_compiles(Some("copy.h".to_owned()));
    assert!(transcript.contains("starts cold: copy.h has the same text"), "{transcript}");
    assert_eq!(transcript.matches("RUN host compile").count(), 4, "{transcript}");
}
