use cubuild_engine::Summary;
use cubuild_os::Digest;

use super::Stubs;
use crate::script::{Script, compile};

#[test]
fn the_host_code_is_compiled_again_unless_the_guess_was_right() {
    let real = Digest::of_parts(["kernel", ""]);
    for (digest, compiles) in [(real, 1), (Digest::of(b"other stubs"), 2)] {
        let mut script = Script::uncached();
        (script.fast_path.eager, script.slow_command) = (true, "cicc");
        let summary = Summary { digest, ..Summary::default() };
        script
            .answer("see if it is new", true)
            .answer("name the stubs", Some(Stubs { path: "guess".to_owned(), summary }));
        assert!(script.transcript(&compile("-code=sm_80")).ends_with("built"));
        let of_host = script.commands.iter().filter(|command| command.kind.name == "host compile");
        let stubs = Vec::from_iter(of_host.map(|command| command.copies[0].0.as_str()));
        assert_eq!(stubs, ["guess", "work/k.compute_80.cudafe1.stub.c"][..compiles]);
    }
}

#[test]
fn an_object_that_has_been_built_before_needs_no_guess() {
    let mut script = Script::uncached();
    (script.fast_path.eager, script.slow_command) = (true, "cicc");
    assert!(!script.runs(&compile("-code=sm_80")).contains("cicc stubs"));
}
