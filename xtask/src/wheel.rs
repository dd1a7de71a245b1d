//! `wheel`: the program and the build backend as a manylinux wheel, made by maturin.
//!
//! zig compiles the C sources and links, against the headers and symbols of an old glibc. maturin
//! then checks that the program needs nothing that the tag does not promise.

use std::path::{Path, PathBuf};

use cubuild_tests::{cargo, python, repository, tools};

/// The oldest glibc that the wheel runs on, which is also the one that torch's wheels need.
pub(crate) const GLIBC: &str = "2.28";

/// Writes the wheel, and returns its path.
pub(crate) fn build() -> Result<PathBuf, String> {
    let target = crate::target_dir()?;
    let (build_dir, wheels) = (target.join("wheel-build"), target.join("wheels"));
    let (fresh, zig) = (build_dir.join("new"), tools::pip("ziglang==0.17.*").join("ziglang/zig"));
    drop(std::fs::remove_dir_all(&fresh));

    let mut maturin = python::maturin();
    maturin.args(["build", "--release", "--zig", "--compatibility"]);
    maturin.arg(format!("manylinux_{}", GLIBC.replace('.', "_")));
    maturin.arg("--target-dir").arg(&build_dir).arg("--out").arg(&fresh);
    maturin.env("CARGO_ZIGBUILD_ZIG_COMMAND", zig).env("CARGO_ENCODED_RUSTFLAGS", hidden_paths()?);
    for (name, _) in cargo().get_envs() {
        maturin.env_remove(name);
    }
    crate::run(&mut maturin)?;
    check_preloaded_libraries(&build_dir)?;

    let built = files_in(&fresh).pop().ok_or("maturin has written no wheel")?;
    let wheel = wheels.join(built.file_name().unwrap_or_default());
    // A pattern such as `cubuild-*.whl` must not find an older one too.
    let is_ours = |path: &PathBuf| path.to_string_lossy().contains("/wheels/cubuild-");
    files_in(&wheels).into_iter().filter(is_ours).for_each(|old| drop(std::fs::remove_file(old)));
    std::fs::create_dir_all(&wheels)
        .and_then(|()| std::fs::rename(&built, &wheel))
        .map_err(|error| format!("cannot write {}: {error}", wheel.display()))?;
    println!("{}", wheel.display());
    Ok(wheel)
}

/// The flags of rustc that name the sources of dependencies by their crates in panic messages.
fn hidden_paths() -> Result<String, String> {
    let metadata = cargo_metadata::MetadataCommand::new().current_dir(repository()).exec();
    let packages = metadata.map_err(|error| error.to_string())?.packages;
    let downloaded = packages.iter().filter(|package| package.source.is_some());
    let dirs: std::collections::BTreeSet<_> =
        downloaded.filter_map(|package| package.manifest_path.parent()?.parent()).collect();
    let flags: Vec<String> = dirs.iter().map(|dir| format!("--remap-path-prefix={dir}=")).collect();
    Ok(flags.join("\x1f"))
}

/// A build leaves a preloaded library empty if it does not compile. A wheel must not lack one.
fn check_preloaded_libraries(build_dir: &Path) -> crate::Outcome {
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let scripts = files_in(&build_dir.join(triple).join("release/build"));
    let outputs = scripts.iter().flat_map(|dir| files_in(&dir.join("out")));
    let libraries = outputs.filter(|path| path.extension() == Some("so".as_ref()));
    match libraries.filter_map(|path| Some(path.metadata().ok()?.len())).min() {
        Some(1..) => Ok(()),
        _ => Err(format!(
            "a library of cubuild-observe was not built; \
             see the warning above, and remove {}",
            build_dir.display()
        )),
    }
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
