//! Small programs, each compiled by g++ as it is and pruned.

mod effects;
mod lookups;
mod messages;
mod texts;

use std::path::Path;
use std::process::{Command, Output};

use crate::{Decline, Options, Origin, Pruned, Reader, prune};

const OPTIONS: Options = Options {
    reader: Reader::Cxx,
    has_debug_information: false,
    lists_device_names: false,
    least_loss: 0,
};

/// A library and its user's code, as the preprocessor would write them.
fn text_of(library: &str, own: &str) -> String {
    format!("# 1 \"own.cpp\"\n# 1 \"library.h\" 1\n{library}\n# 2 \"own.cpp\" 2\n{own}\n")
}

fn try_prune(text: &str, options: Options) -> Result<Pruned, Decline> {
    prune(text.as_bytes(), options, |name, _| match name {
        b"library.h" => Origin::Library,
        b"compiler.h" => Origin::Compiler,
        _ => Origin::User,
    })
}

fn pruned(library: &str, own: &str, options: Options) -> String {
    String::from_utf8(try_prune(&text_of(library, own), options).unwrap().text).unwrap()
}

/// Runs g++ on a text in `dir`.
fn compile(text: &str, flags: &[&str], dir: &Path) -> Output {
    std::fs::write(dir.join("own.ii"), text).unwrap();
    Command::new("g++")
        .args(["-std=c++20", "own.ii"])
        .args(flags)
        .current_dir(dir)
        .output()
        .unwrap()
}

/// The exit status of the program in `text`.
fn status_of(text: &str) -> Option<i32> {
    let dir = tempfile::tempdir().unwrap();
    let compiled = compile(text, &["-w"], dir.path());
    assert!(
        compiled.status.success(),
        "g++ refuses\n{text}\n{}",
        String::from_utf8_lossy(&compiled.stderr)
    );
    Command::new(dir.path().join("a.out")).status().unwrap().code()
}

/// Checks programs whose `main` returns 7, and in whose library all that is called `gone…` must go.
///
/// Each is a library, a line `---`, and the user's code. An empty line parts it from the next.
fn assert_all_give_seven(programs: &str) {
    for program in programs.trim().split("\n\n") {
        let (library, own) = program.split_once("---").unwrap();
        let library = format!("{library}\ninline void gone_last() {{}}");
        let text = pruned(&library, own, OPTIONS);
        assert!(!text.contains("gone"), "something has stayed in\n{text}");
        let status = status_of(&text);
        assert_eq!(
            status,
            Some(7),
            "the whole text gives {:?}, and this\n{text}",
            status_of(&text_of(&library, own))
        );
    }
}
