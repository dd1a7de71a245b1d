//! Compiles the libraries that are preloaded into other programs. The crate embeds their bytes.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::path::{Path, PathBuf};

const OBSERVER_SOURCES: [&str; 9] = [
    "forward.c",
    "log.c",
    "reads.c",
    "writes.c",
    "start.c",
    "spawn.c",
    "pause.c",
    "held.c",
    "server.c",
];

/// The library links no C library, so that it loads under whichever one a tool uses. The flags
/// that begin with `-fno` undo what `CFLAGS` or a distribution's defaults may have asked for.
const FLAGS: &str = "-std=gnu11 -O2 -s -shared -fPIC -nostdlib -fvisibility=hidden -fno-builtin \
    -fno-stack-protector -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE -Wl,--hash-style=gnu";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=library");
    build(
        "observer.so",
        &OBSERVER_SOURCES,
        "cubuild will not observe its tools, and so cache nothing",
    )?;
    build("interceptor.so", &["intercept.c"], "`cubuild exec` will not work")
}

/// Writes the library `name`. If it cannot be compiled it is empty, and a warning tells of the `loss`.
fn build(name: &str, sources: &[&str], loss: &str) -> Result<(), Box<dyn Error>> {
    let library = PathBuf::from(std::env::var("OUT_DIR")?).join(name);
    std::fs::write(&library, b"")?;
    let target = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}"));
    if target("OS")? == "linux"
        && target("POINTER_WIDTH")? == "64"
        && let Err(error) = compile(&library, sources, &target("ARCH")?)
    {
        println!("cargo::warning={loss}: {error}");
        std::fs::write(&library, b"")?;
    }
    Ok(())
}

fn compile(library: &Path, sources: &[&str], processor: &str) -> Result<(), Box<dyn Error>> {
    let mut build = cc::Build::new();
    if processor == "aarch64" {
        build.flag_if_supported("-mno-outline-atomics");
    }
    let mut command = build.debug(false).try_get_compiler()?.to_command();
    command.args(FLAGS.split_whitespace()).arg("-o").arg(library);
    let output =
        command.args(sources.iter().map(|name| Path::new("library").join(name))).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&output.stderr).replace('\n', " ").into())
}
