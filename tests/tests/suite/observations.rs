//! Whatever code can observe of its own compile is what it would observe under plain nvcc.
//!
//! `cargo xtask observe` runs every combination. These tests run those that differ the most.

use cubuild_tests::{Change, OBSERVATIONS, Observation, Trial, short_or_long, tools};

fn with_all_shortcuts(host_compiler: std::path::PathBuf, changes: &'static [Change]) -> Trial {
    Trial { cuda: tools::cuda13(), host_compiler, only: None, under_exec: false, changes }
}

/// Asserts that the rows which have one of `words` in their names give what plain nvcc gives.
#[track_caller]
fn assert_as_plain_nvcc(trial: &Trial, words: &[&str]) {
    let is_wanted = |row: &Observation| words.iter().any(|word| row.name.contains(word));
    let rows: Vec<Observation> = OBSERVATIONS.iter().copied().filter(is_wanted).collect();
    let differences = trial.differences(&rows);
    assert!(rows.len() >= words.len() && differences.is_empty(), "{}", differences.join("\n\n"));
}

#[test]
fn every_row_with_a_current_gcc_and_glibc() {
    assert_as_plain_nvcc(&with_all_shortcuts(tools::current_gcc(), &[Change::Written]), &[""]);
}

#[test]
fn files_and_lines_through_edits() {
    let trial = with_all_shortcuts(tools::program("g++"), Change::ALL);
    assert_as_plain_nvcc(&trial, &["the file, by a built-in", "the line, by a built-in"]);
}

#[test]
fn an_assertion_through_edits_with_a_current_glibc() {
    let changes = short_or_long(&Change::ALL[..2], Change::ALL);
    assert_as_plain_nvcc(&with_all_shortcuts(tools::current_gcc(), changes), &["assertion"]);
}

#[test]
fn names_under_exec_in_two_checkouts() {
    let trial =
        with_all_shortcuts(tools::program("g++"), &[Change::Written, Change::OtherCheckout]);
    assert_as_plain_nvcc(&Trial { under_exec: true, ..trial }, &["hashed", "assertion"]);
}

#[test]
fn code_that_observes_nothing_takes_the_shortcuts() {
    let trial = with_all_shortcuts(tools::current_gcc(), &[Change::Written]);
    let explanation =
        trial.explanation(&OBSERVATIONS[0]).replace("reads the shared headers", "starts warm");
    for shortcut in [
        "one.cu (app): the preprocessor starts warm",
        "one.cu (app): cudafe++ starts warm",
        "one.cu (app): cicc for 80 starts warm",
        "one.cu (app): one cicc run serves 80, 86",
        "one.cu (app): the host's text is pruned",
        "one.cu (app): the text for 80 is pruned",
        "one.cpp (app): its text is pruned",
    ] {
        assert!(explanation.contains(shortcut), "expected `{shortcut}` in:\n{explanation}");
    }
}
