use cubuild_engine::Summary;

use crate::Shortcut;
use crate::script::{Script, compile};

#[test]
fn an_object_that_cannot_take_its_fatbin_afterwards_is_compiled_with_it() {
    let mut script = Script::uncached();
    script
        .answer("embed", nvcc_phases::embed_fatbin(Vec::new(), "", "").map(|_| Summary::default()));
    let graph = compile("-code=sm_80");
    assert!(
        script.transcript(&graph).contains("the host code is compiled again, with the device code")
    );
    assert!(script.runs(&graph).ends_with("fatbinary, host compile"));
}

#[test]
fn without_it_the_host_code_waits_for_the_machine_code() {
    let mut script = Script::uncached();
    script.fast_path.without.push(Shortcut::HostHalf);
    assert!(script.runs(&compile("-code=sm_80")).ends_with("ptxas 80, fatbinary, host compile"));
}
