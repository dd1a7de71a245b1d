//! Compiles the libraries that are preloaded into other programs. The crate embeds their bytes.

#![allow(clippy::print_stdout)]

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;

const OBSERVER_SOURCES: [&str; 10] = [
    "forward.c",
    "log.c",
    "reads.c",
    "writes.c",
    "start.c",
    "spawn.c",
    "pause.c",
    "placeholder.c",
    "held.c",
    "server.c",
];

/// The flags that begin with `-fno` undo what `CFLAGS` or a distribution's defaults may have asked for.
const FLAGS: &str = "-std=gnu11 -O2 -foptimize-sibling-calls -fPIC -fvisibility=hidden -fno-builtin -fno-stack-protector \
    -fno-sanitize=all -fno-lto -U_FORTIFY_SOURCE";

/// The library links no C library, so that it loads under whichever one a tool uses. The link is a
/// step of its own, since `zig cc` also drops the C library's headers for `-nostdlib`.
const LINK_FLAGS: &str = "-s -shared -nostdlib -Wl,--hash-style=gnu";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=library");
    println!("cargo::rustc-check-cfg=cfg(observable)");
    if is_observable() {
        println!("cargo::rustc-cfg=observable");
    }
    build(
        "observer.so",
        &OBSERVER_SOURCES,
        "cubuild will not observe its tools, and so cache nothing",
    )?;
    build("interceptor.so", &["intercept.c"], "`cubuild exec` will not work")
}

fn target(name: &str) -> String {
    std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default()
}

/// Whether the libraries know the target's system calls.
fn is_observable() -> bool {
    target("OS") == "linux" && ["x86_64", "aarch64"].contains(&target("ARCH").as_str())
}

/// Writes the library `name`. If it cannot be compiled it is empty, and a warning tells of the `loss`.
fn build(name: &str, sources: &[&str], loss: &str) -> Result<(), Box<dyn Error>> {
    let library = PathBuf::from(std::env::var("OUT_DIR")?).join(name);
    std::fs::write(&library, b"")?;
    if is_observable()
        && let Err(error) = compile(&library, sources, &target("ARCH"))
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
    let compiler = build.debug(false).try_get_compiler()?;
    let command = |output: &Path| {
        let mut command = compiler.to_command();
        command.args(FLAGS.split_whitespace()).arg("-o").arg(output);
        command
    };
    let objects: Vec<PathBuf> =
        sources.iter().map(|name| library.with_file_name(name).with_extension("o")).collect();
    for (name, object) in sources.iter().zip(&objects) {
        run(command(object).arg("-c").arg(Path::new("library").join(name)))?;
    }
    run(command(library).args(LINK_FLAGS.split_whitespace()).args(objects))
}

fn run(command: &mut Command) -> Result<(), Box<dyn Error>> {
    let output = command.output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(String::from_utf8_lossy(&output.stderr).replace('\n', " ").into())
}
