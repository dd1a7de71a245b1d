use cubuild_engine::Summary;
use nvcc_phases::Decline;

use super::{OPTION, is_worth_threads, with_fewest_threads};
use crate::script::{Script, compile};

#[test]
fn a_run_with_threads_that_fails_is_repeated_without_them() {
    for (code, expected) in [(0, vec![true]), (1, vec![true, false])] {
        let has_threads = |args: &[String]| args.iter().any(|arg| arg == OPTION);
        let mut script = Script::uncached();
        script
            .answer("count the kernels", true)
            .answer("level the note", Ok::<_, Decline>(Summary::default()))
            .override_results(move |command, result| {
                result.code = if has_threads(&command.args) { code } else { 0 };
            });
        assert!(script.transcript(&compile("-code=sm_80")).ends_with("built"));
        let runs = script.commands.iter().filter(|command| command.kind.name == "ptxas");
        assert_eq!(Vec::from_iter(runs.map(|run| has_threads(&run.args))), expected);
    }
}

#[test]
fn threads_need_several_kernels_much_code_and_a_new_toolkit() {
    let ptx = |version: &str, kernels: usize| {
        format!("//\n.version {version}\n{}", ".entry k()\n".repeat(kernels)).into_bytes()
    };
    assert!(is_worth_threads(&ptx("9.0", 2), 0) && is_worth_threads(&ptx("10.1", 2), 0));
    assert!(!is_worth_threads(&ptx("9.0", 1), 0));
    assert!(!is_worth_threads(&ptx("9.0", 2), 1000));
    assert!(!is_worth_threads(&ptx("8.5", 2), 0));
}

#[test]
fn only_the_note_is_changed() {
    let cubin = b"-m 64 -split-compile 7 \0 a string: -split-compile 7 ".to_vec();
    assert_eq!(
        with_fewest_threads(cubin, 7),
        b"-m 64 -split-compile 2 \0 a string: -split-compile 7 "
    );
}
