//! Linking cubuild.exe without Microsoft's libraries.
//!
//! The Rust code is compiled for the MSVC target, as users have it. MinGW gives the import libraries,
//! the start-up code, and a compiler for the C of dependencies.

use std::path::{Path, PathBuf};
use std::process::Command;

use cubuild_tests::{Run, tools};

use crate::windows::TARGET;

/// Makes `NAME.lib` of each library of MinGW, and the three symbols that only MSVC's runtime has.
const PREPARE: &str = r#"set -e
for library in "$1"/lib*.a; do name=${library##*/lib}; ln -sf "$library" "${name%.a}.lib"; done
ln -sf msvcrt.lib legacy_stdio_definitions.lib
printf 'LIBRARY vcruntime140.dll\nEXPORTS\n__CxxFrameHandler3\n' > handler.def
x86_64-w64-mingw32-dlltool -d handler.def -l handler.lib
echo 'int _fltused; void *table __asm__("\"??_7type_info@@6B@\"");' | x86_64-w64-mingw32-gcc -xc -c - -o rest.o
cp "$1/crt2.o" "$(x86_64-w64-mingw32-gcc -print-libgcc-file-name)" ."#;

/// Rust's standard library takes random bytes from this DLL, which Wine 8 lacks.
const RANDOM_BYTES: &str = r#"echo 'char SystemFunction036(void *, unsigned);
int ProcessPrng(void *bytes, unsigned long long size) { return SystemFunction036(bytes, size); }' |
x86_64-w64-mingw32-gcc -xc -shared - -o bcryptprimitives.dll"#;

pub(super) fn build() -> Result<PathBuf, String> {
    let gcc = tools::program("x86_64-w64-mingw32-gcc");
    let printed = |command: &mut Command| PathBuf::from(Run::of(command).ok().stdout.trim());
    let start_up = printed(Command::new(&gcc).arg("-print-file-name=crt2.o"));
    let dir = crate::target_dir()?.join("wine");
    std::fs::create_dir_all(&dir).map_err(|error| error.to_string())?;
    let mingw = start_up.parent().unwrap_or(Path::new("."));
    crate::run(Command::new("sh").args(["-c", PREPARE, "sh"]).arg(mingw).current_dir(&dir))?;

    let link_args = format!(
        "-lldmingw -libpath:{} crt2.o rest.o mingw32.lib mingwex.lib libgcc.a msvcrt.lib handler.lib \
         -alternatename:__chkstk=___chkstk_ms -alternatename:__image_base__=__ImageBase",
        dir.display()
    );
    let linker = printed(Command::new("rustc").args(["--print", "target-libdir"]))
        .with_file_name("bin/rust-lld");
    let flags = [
        format!("--sysroot={}", tools::rust_std(TARGET).display()),
        format!("-Clinker={}", linker.display()),
        format!("-Clink-args={link_args}"),
    ];
    let mut build = crate::cargo();
    build.args(["build", "--locked", "--target", TARGET, "--target-dir"]).arg(&dir);
    build.args([
        "--package=cubuild-cli",
        "--package=cubuild-os",
        "--features=cubuild-os/no-assembly",
    ]);
    build.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).env("CARGO_PROFILE_DEV_DEBUG", "0");
    build
        .env(format!("CC_{TARGET}"), gcc)
        .env(format!("AR_{TARGET}"), tools::program("llvm-lib-22"));
    crate::run(&mut build)?;
    let programs = dir.join(TARGET).join("debug");
    crate::run(Command::new("sh").args(["-c", RANDOM_BYTES]).current_dir(&programs))?;
    Ok(programs.join("cubuild.exe"))
}
