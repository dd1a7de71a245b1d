use cubuild_engine::Reach;
use nvcc_phases::Comparison;

use crate::script::{Script, compile};

#[test]
fn a_difference_from_plain_nvcc_fails_the_compile_and_keeps_it_out_of_the_cache() {
    let (mut script, graph) = (Script::new(), compile("-code=sm_80"));
    script.fast_path.verify = true;
    let mut differing = Comparison::default();
    differing.differences.push("k.ptx".to_owned());
    script.answer("compare", differing).answer("compare objects", Comparison::default());
    assert!(
        script.transcript(&graph).contains("failed: the fast path and plain nvcc differ in k.ptx")
    );
    assert!(script.stored.iter().all(|storage| storage.key.reach != Reach::SharedWhole));

    script.answer("compare", Comparison::default());
    for _ in 0..2 {
        let transcript = script.transcript(&graph);
        assert!(transcript.contains("verified") && transcript.ends_with("built"), "{transcript}");
    }
}
