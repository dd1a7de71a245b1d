//! `check-windows`: the crates must compile for MSVC, which cannot be installed here to link them.

use cubuild_tests::tools;

use crate::{Outcome, cargo};

const TARGET: &str = "x86_64-pc-windows-msvc";

pub(crate) fn run() -> Outcome {
    let sysroot = tools::rust_std(TARGET);
    let mut check = cargo();
    // BLAKE3's assembly would need MSVC's assembler.
    check.args([
        "check",
        "--quiet",
        "--target",
        TARGET,
        "--package",
        "cubuild-cli",
        "--package",
        "cubuild-os",
        "--features",
        "cubuild-os/no-assembly",
    ]);
    crate::run(check.env(
        "CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS",
        format!("--sysroot {} -D warnings", sysroot.display()),
    ))
}
