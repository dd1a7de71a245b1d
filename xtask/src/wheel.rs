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

/// A build goes on with an empty preloaded library if that does not compile. A wheel must not.
fn check_preloaded_libraries(build_dir: &Path) -> crate::Outcome {
    let release = build_dir.join(format!("{}-unknown-linux-gnu/release", std::env::consts::ARCH));
    let program = std::fs::read(release.join("cubuild")).map_err(|error| error.to_string())?;
    let is_embedded = |path: &PathBuf| {
        let library = std::fs::read(path).unwrap_or_default();
        !library.is_empty() && program.windows(library.len()).any(|part| part == library)
    };
    // Builds with other flags have left their libraries here too, under the same names.
    let scripts = files_in(&release.join("build"));
    let mut libraries: Vec<_> = scripts.iter().flat_map(|dir| files_in(&dir.join("out"))).collect();
    libraries.retain(|path| path.extension() == Some("so".as_ref()));
    let (embedded, others): (Vec<_>, Vec<_>) = libraries.into_iter().partition(is_embedded);
    let is_missing =
        |path: &&PathBuf| embedded.iter().all(|own| own.file_name() != path.file_name());
    match others.iter().find(is_missing) {
        Some(path) => Err(format!("the program lacks {}; see the warning above", path.display())),
        None => Ok(()),
    }
}

fn files_in(dir: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
