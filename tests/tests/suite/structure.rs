//! The invariants of ARCHITECTURE.md, checked on the crate graph and on the sources.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cubuild_tests::{Run, repository};

#[test]
fn crates_depend_only_as_the_code_map_says() {
    let metadata =
        cargo_metadata::MetadataCommand::new().current_dir(repository()).no_deps().exec().unwrap();
    let map = std::fs::read_to_string(repository().join("ARCHITECTURE.md")).unwrap();
    for package in metadata.packages.iter().filter(|package| package.publish.is_none()) {
        let row = map
            .lines()
            .find(|line| line.starts_with(&format!("| `{}` |", package.name)))
            .expect("a row for each crate");
        let allowed: BTreeSet<&str> =
            row.split('|').nth(3).unwrap().split('`').skip(1).step_by(2).collect();
        let normal = || {
            package
                .dependencies
                .iter()
                .filter(|dep| dep.kind == cargo_metadata::DependencyKind::Normal)
        };
        assert_eq!(
            normal()
                .filter(|dep| dep.path.is_some())
                .map(|dep| dep.name.as_str())
                .collect::<BTreeSet<_>>(),
            allowed,
            "{}",
            package.name
        );
        // A build script compiles all of these, unless they are behind a feature.
        let heavy = ["clap", "indicatif", "signal-hook", "tokio", "anyhow", "serde", "serde_json"];
        let heavy = normal().any(|dep| !dep.optional && heavy.contains(&dep.name.as_str()));
        assert_eq!(heavy, package.name.as_str() == "cubuild-cli", "{}", package.name);
    }
}

#[test]
fn each_kind_of_knowledge_stays_in_its_crate() {
    let files_with = |pattern: &str, dirs: &str| {
        let search = format!(
            "cd crates && grep -rnE --include='*.rs' --exclude=tests.rs '{pattern}' {dirs} | grep -vE '^[^:]*:[0-9]*: *//' | cut -d: -f1 | sort -u"
        );
        Run::of(std::process::Command::new("sh").args(["-c", &search]).current_dir(repository()))
            .stdout
    };
    assert_eq!(
        files_with(
            "std::(fs|process|env|thread|net)|SystemTime|Instant",
            "cuda-arch/src cuda-model/src"
        ),
        ""
    );
    assert_eq!(files_with(r"\b(Target|Project|Product)\b|\.products", "backend-*/src"), "");
    assert_eq!(
        files_with(
            "gencode|-Xcompiler|cicc",
            "backend-ninja/src backend-make/src backend-shell/src"
        ),
        ""
    );
    let libraries = "backend-*/src cuda-*/src nvcc-phases/src cubuild-os/src cubuild/src";
    assert_eq!(
        files_with(r"println!|io::std(out|err)|process::exit", libraries),
        "cubuild/src/cargo/directives.rs\n"
    );
    assert_eq!(
        files_with(r"env::var", libraries),
        "cubuild/src/cargo/compile.rs\ncubuild/src/lib.rs\n"
    );
}

#[test]
fn the_files_of_the_direct_backend_import_each_other_in_no_circle() {
    assert_no_circle("backend-direct", ["crate::executor", "crate::expand"]);
}

#[test]
fn the_files_of_the_main_crate_import_each_other_in_no_circle() {
    assert_no_circle("cubuild", ["crate::clean", "crate::outputs"]);
}

/// The first module of `known` imports the second, which shows that imports are read at all.
fn assert_no_circle(package: &str, known: [&str; 2]) {
    let mut imports = BTreeMap::new();
    read_imports(&repository().join(format!("crates/{package}/src")), "crate", &mut imports);
    // A path leads to the longest name of a module that it starts with.
    let modules: BTreeSet<String> = imports.keys().cloned().collect();
    let module_of = |path: &String| {
        modules.iter().rfind(|module| format!("{path}::").starts_with(&format!("{module}::")))
    };
    let mut edges: BTreeMap<&String, BTreeSet<&String>> = (imports.iter())
        .map(|(own, paths)| {
            (own, paths.iter().filter_map(module_of).filter(|to| *to != own).collect())
        })
        .collect();
    assert!(edges[&known[0].to_owned()].contains(&known[1].to_owned()));
    // Taking away the files that import none of the remaining ones leaves only circles.
    while let Some(leaf) = edges
        .iter()
        .find(|(_, used)| used.iter().all(|to| !edges.contains_key(to)))
        .map(|(own, _)| *own)
    {
        edges.remove(leaf);
    }
    assert!(edges.is_empty(), "{edges:#?}");
}

/// Enters the absolute paths that each module below `dir` imports, leaving out its tests.
fn read_imports(dir: &Path, parent: &str, imports: &mut BTreeMap<String, Vec<String>>) {
    for path in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        let module = match path.file_stem().unwrap().to_str().unwrap() {
            "tests" => continue,
            "lib" | "mod" => parent.to_owned(),
            name => format!("{parent}::{name}"),
        };
        if path.is_dir() {
            read_imports(&path, &module, imports);
            continue;
        }
        let mut paths = Vec::new();
        let text = std::fs::read_to_string(&path).unwrap();
        for line in text.split("\nmod tests {").next().unwrap().lines() {
            let Some((_, used)) = line.split_once("use ").filter(|_| !line.starts_with("//"))
            else {
                continue;
            };
            let above = module.rsplit_once("::").map_or("", |(above, _)| above);
            let used = match used.trim_end_matches(';').split_once("::") {
                Some(("crate", rest)) => format!("crate::{rest}"),
                Some(("self", rest)) => format!("{module}::{rest}"),
                Some(("super", rest)) => format!("{above}::{rest}"),
                _ if module == "crate" => format!("crate::{used}"),
                _ => continue,
            };
            let (start, names) = used.split_once('{').unwrap_or(("", &used));
            paths.extend(
                names.trim_end_matches('}').split(", ").map(|name| format!("{start}{name}")),
            );
        }
        imports.insert(module, paths);
    }
}
