//! The `cubuild` program under test. Cargo is asked for it, so that it is never an old one.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use cargo_metadata::Message;

static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

/// The program, built from the present sources. It is a debug build unless [`use_release_build`] came first.
pub fn program() -> &'static Path {
    PROGRAM.get_or_init(|| build("dev"))
}

/// Has [`program`] give an optimised build.
pub fn use_release_build() {
    PROGRAM.set(build("release")).expect("no other build has been used");
}

/// Cargo, set up to run in the repository.
pub fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(crate::repository());
    // Build scripts watch these, which Cargo has set for this program alone.
    let is_own = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_own)) {
        cargo.env_remove(name);
    }
    cargo
}

fn build(profile: &str) -> PathBuf {
    let mut command = cargo();
    command.args(["build", "--quiet", "--profile", profile]).args(selection());
    command.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let output = command.output().expect("Cargo runs");
    assert!(output.status.success(), "cubuild does not compile");
    let executable = Message::parse_stream(&output.stdout[..]).find_map(|message| match message {
        Ok(Message::CompilerArtifact(artifact)) if artifact.target.name == "cubuild" => {
            artifact.executable
        }
        _ => None,
    });
    executable.expect("Cargo names the program").into()
}

/// What Cargo is asked to build. The features of dependencies follow from that, so the suite selects
/// what `cargo test --workspace` does. Otherwise, every crate would be compiled a second time.
fn selection() -> &'static [&'static str] {
    if std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == env!("CARGO_PKG_NAME")) {
        &["--workspace", "--bin", "cubuild", "--test", "suite"]
    } else {
        &["--package", "cubuild-cli"]
    }
}
