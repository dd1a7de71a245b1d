use super::meaning;
use crate::script::{Script, compile};

#[test]
fn the_meaning_has_the_processor_and_no_path() {
    let of = |path: &str, flags: &str| {
        meaning(&format!("OPTIONS='-march=native'\n {path}/cc1plus -E /dev/null {flags}\n"))
    };
    let one = of("/usr", "-march=znver3 -mavx2 --param l2-cache-size=512");
    assert!(one.is_some());
    assert_eq!(one, of("/opt", "-march=znver3 -mavx2 --param l2-cache-size=512"));
    assert_ne!(one, of("/usr", "-march=znver3 -mavx2 --param l2-cache-size=1024"));
    assert_eq!([of("/usr", "-march=native"), meaning("no such line")], [None, None]);
}

#[test]
fn a_result_serves_only_the_processor_that_it_was_compiled_for() {
    let (mut script, graph) = (Script::new(), compile("-code=sm_80 -Xcompiler=-march=native"));
    let mut on = |processor: &'static str| {
        script.override_results(move |command, result| {
            if command.kind.is_probe {
                result.printed = format!(" /usr/cc1plus -march={processor}\n");
            }
        });
        script.runs(&graph).contains("host compile")
    };
    assert_eq!([on("znver3"), on("znver3"), on("skylake")], [true, false, true]);
    assert_eq!([on("native"), on("native")], [true, true]);
}
