use cubuild_engine::{Root, RootSet, Summary};
use cubuild_os::Digest;

use crate::script::{Script, compile};

#[test]
fn cicc_is_a_hit_for_a_text_that_differs_only_in_the_hosts_strings() {
    let (mut script, graph) = (Script::new(), compile("-code=sm_80"));
    script.override_results(|command, result| {
        if command.kind.name == "preprocess" {
            result.summaries[0].roots_in_code = RootSet::of(&[Root::Checkout]);
        }
    });
    let hidden = Summary { loose_digest: Some(Digest::of(b"hidden")), ..Summary::default() };
    script.answer("leave out paths", hidden).runs(&graph);
    script.code = "a kernel and another path";
    let runs = script.runs(&graph);
    assert!(!runs.contains("cicc") && runs.contains("host compile"), "{runs}");

    script.code = "a kernel that measures its path";
    let seen = Summary { digest: Digest::of(b"seen"), ..Summary::default() };
    script.answer("leave out paths", seen);
    assert!(script.runs(&graph).contains("cicc"));
}
