//! `build-example`: the projects with a manifest, and the crates with a build script.

use std::path::PathBuf;
use std::process::Command;

use cubuild::toolchain::Query;
use cubuild_tests::{repository, tools};

use crate::{Outcome, cargo, run};

pub(crate) fn build(args: &[String]) -> Outcome {
    let (name, options) = match args.split_first() {
        Some((name, rest)) if !name.starts_with('-') => (Some(name), rest),
        _ => (None, args),
    };
    let workspace = repository().join("examples/rust");
    let mut projects = projects();
    let mut crates = Vec::new();
    if name.is_none_or(|name| !projects.contains(name)) {
        let metadata = cargo_metadata::MetadataCommand::new()
            .current_dir(&workspace)
            .no_deps()
            .exec()
            .map_err(|error| error.to_string())?;
        crates.extend(metadata.packages.iter().map(|package| package.name.to_string()));
    }
    if let Some(name) = name.filter(|name| !projects.contains(name) && !crates.contains(name)) {
        return Err(format!(
            "there is no example `{name}`; there are {}",
            [projects, crates].concat().join(", ")
        ));
    }
    [&mut projects, &mut crates]
        .into_iter()
        .for_each(|names| names.retain(|own| name.is_none_or(|name| own == name)));

    let value_of = |option: &str| {
        let joined = options.iter().find_map(|arg| arg.strip_prefix(option)?.strip_prefix('='));
        joined.or_else(|| Some(options.get(options.iter().position(|arg| arg == option)? + 1)?))
    };
    let toolkit = if value_of("--cuda").is_some() {
        None
    } else {
        missing_toolkit(value_of("--target").is_some())?
    };
    let with_toolkit = |mut command: Command| {
        command.envs(toolkit.iter().map(|root| ("CUDACXX", root)));
        command
    };
    if let Some(tool @ ("ninja" | "make")) = value_of("--backend") {
        tools::program(tool);
    }
    for name in projects {
        let dir = repository().join("examples").join(&name);
        println!("== {name}, in {}", dir.join("build").display());
        run(with_toolkit(Command::new(cubuild_tests::program()))
            .args(["build", "-C"])
            .arg(dir)
            .args(options))?;
    }
    for name in crates {
        println!("== {name}, with Cargo");
        let mut build = with_toolkit(cargo());
        let passed = [("CUBUILD_CUDA", value_of("--cuda")), ("CUDAARCHS", value_of("--arch"))];
        build.envs(passed.into_iter().filter_map(|(variable, value)| Some((variable, value?))));
        run(build.current_dir(&workspace).args([
            "build",
            "--quiet",
            "--workspace",
            "--bin",
            &name,
        ]))?;
    }
    Ok(())
}

/// The examples that have a manifest.
pub(crate) fn projects() -> Vec<String> {
    let entries = std::fs::read_dir(repository().join("examples")).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter(|entry| entry.path().join("cubuild.toml").is_file())
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.sort();
    names
}

/// The pinned wheels, unless this machine has a toolkit with cuBLAS.
fn missing_toolkit(cross: bool) -> Result<Option<PathBuf>, String> {
    let mut query = Query::new(std::env::vars_os().collect());
    if cross {
        query = query.target(cubuild::model::Platform::new("aarch64-unknown-linux-gnu"));
    }
    match query.find() {
        Ok(found) if found.library("cuda::cublas").is_some_and(|library| library.is_ok()) => {
            return Ok(None);
        }
        Ok(found) => println!(
            "The toolkit in {} has no cuBLAS, so the examples use NVIDIA's wheels.",
            found.toolchain.toolkit.root
        ),
        Err(_)
            if query
                .toolkits()
                .is_ok_and(|all| all.iter().all(|(_, toolkit)| toolkit.is_err())) =>
        {
            println!("This machine has no CUDA toolkit, so the examples use NVIDIA's wheels.")
        }
        Err(error) => return Err(error.to_string()),
    }
    Ok(Some(tools::wheels(tools::PINNED, &["cublas"], cross)))
}
