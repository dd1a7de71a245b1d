use cubuild_engine::{Command, Summary};
use cubuild_os::Digest;
use cuda_model::{ActionGraph, ActionKind, CompileHints, Language};

use super::{Outcome, place_of_disuse};
use crate::format::Mark;
use crate::script::{Script, compile, graph};

const AGAIN: &str = "it is compiled again without pruning";

/// A machine on which every text can be pruned.
fn pruning() -> Script {
    let (digest, marks) = (Digest::of(b"pruned"), Mark::IsPruned.bit_if(true));
    let summary = Summary { digest, marks, ..Summary::default() };
    let mut script = Script::uncached();
    script.answer("prune", Outcome::Pruned { summary, percent_lost: 80 });
    script
}

fn cxx_compile(flags: &str) -> ActionGraph {
    let mut graph = graph(ActionKind::Compile, &format!("g++ {flags} -c k.cpp -o build/out"));
    let mut hints = CompileHints::nvcc("k.cpp".into(), "k".to_owned());
    (hints.language, hints.nvcc) = (Language::Cxx, false);
    graph.actions[0].compile = Some(hints);
    graph
}

fn reads_pruned_text(command: &Command) -> bool {
    command.args.iter().any(|arg| arg == "c++-cpp-output")
}

#[test]
fn both_halves_of_a_cuda_source_are_pruned() {
    let transcript = pruning().transcript(&compile("-code=sm_80"));
    assert!(transcript.contains("the host's text is pruned by 80%"), "{transcript}");
    assert!(transcript.contains("the text for 80 is pruned by 80%") && !transcript.contains(AGAIN));
}

#[test]
fn after_a_failure_the_whole_text_is_compiled_and_only_its_messages_count() {
    let (mut script, runs) = (pruning(), std::cell::Cell::new(0));
    script.override_results(move |command, result| {
        if command.kind.name == "cudafe++" {
            runs.set(runs.get() + 1);
            (result.code, result.printed) = (1, format!("error of run {}\n", runs.get()));
        }
    });
    let transcript = script.transcript(&compile("-code=sm_80"));
    assert!(transcript.contains(AGAIN) && transcript.ends_with("failed: error of run 2"));
}

#[test]
fn a_warning_of_disuse_stands_only_if_it_is_about_the_users_code() {
    for is_own in [true, false] {
        let mut script = pruning();
        script.answer("place the warnings", is_own).override_results(|command, result| {
            if command.kind.name == "cicc" {
                result.printed =
                    "a.h(3): warning #177-D: declared but never referenced\n".to_owned();
            }
        });
        assert_eq!(script.transcript(&compile("-code=sm_80")).contains(AGAIN), !is_own);
    }
}

#[test]
fn a_warning_is_placed_through_its_colours() {
    let coloured = "\x1b[01m\x1b[K/lib/a.h:3:5:\x1b[m\x1b[K warning: defined [-Wunused-function]";
    assert_eq!(place_of_disuse(coloured).as_deref(), Some("/lib/a.h"));
    assert_eq!(place_of_disuse("    3 | // never used"), None);
}

#[test]
fn a_cxx_source_with_any_message_is_compiled_again_as_it_is() {
    let (mut script, graph) = (pruning(), cxx_compile("-O2"));
    assert_eq!(script.runs(&graph), "preprocess, compile");
    assert!(reads_pruned_text(&script.commands[1]));

    script.override_results(|command, result| result.code = i32::from(reads_pruned_text(command)));
    assert_eq!(script.runs(&graph), "preprocess, compile, compile");
    assert!(!reads_pruned_text(&script.commands[2]));
}

#[test]
fn nothing_is_pruned_under_a_flag_that_makes_unused_code_count() {
    for flag in ["-fkeep-inline-functions", "-g3", "-Wsystem-headers", "-fsanitize=undefined"] {
        assert_eq!(pruning().runs(&cxx_compile(flag)), "compile", "{flag}");
    }
}
