//! What the program says without a project or a toolkit.

use std::process::Command;

fn cubuild(args: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_cubuild")).args(args).output().unwrap();
    (
        output.status.code(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned(),
    )
}

#[test]
fn each_shell_gets_completions() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let (status, script) = cubuild(&["completions", shell]);
        assert!(status == Some(0) && script.contains("host-compiler"), "{shell}");
    }
}

#[test]
fn wrong_usage_has_status_2() {
    let (status, text) = cubuild(&["build", "--backend", "ninaj"]);
    assert!(status == Some(2) && text.contains("ninja"), "{text}");
    assert_eq!(cubuild(&["build", "-j0"]).0, Some(2));
}
