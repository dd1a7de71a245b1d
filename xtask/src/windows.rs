//! `check-windows`: the crates must compile for MSVC, which cannot be installed here to link them.

use cargo_metadata::MetadataCommand;
use cubuild_tests::{repository, tools};

use crate::{Outcome, cargo};

pub(crate) const TARGET: &str = "x86_64-pc-windows-msvc";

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
    // The build script of ring would need MSVC's C compiler. With this setting Cargo does not run it.
    let metadata = MetadataCommand::new()
        .current_dir(repository())
        .other_options(["--filter-platform", TARGET].map(String::from))
        .exec();
    let packages = metadata.map_err(|error| error.to_string())?.packages;
    let ring = packages.iter().filter(|package| package.name.as_str() == "ring");
    for library in ring.filter_map(|package| package.links.as_ref()) {
        check.arg("--config").arg(format!("target.{TARGET}.{library}.rustc-link-lib=[]"));
    }
    crate::run(check.env(
        "CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS",
        format!("--sysroot {} -D warnings", sysroot.display()),
    ))
}
