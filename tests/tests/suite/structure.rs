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
        assert_eq!(
            heavy,
            ["cubuild-cli", "cubuild-launch"].contains(&package.name.as_str()),
            "{}",
            package.name
        );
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
    assert_eq!(
        files_with(
            r"\b(Target|Project|Product)\b|\.products",
            "backend-*/src cubuild-engine/src cuda-fast-path/src/layers"
        ),
        ""
    );
    assert_eq!(files_with("cicc|ptxas|fatbin|PathPolicy", "cubuild-engine/src"), "");
    assert_eq!(
        files_with(
            "gencode|-Xcompiler|cicc",
            "backend-ninja/src backend-make/src backend-shell/src"
        ),
        ""
    );
    assert_eq!(files_with(r"doc\(hidden\)", "*/src"), "");
    let libraries = "backend-*/src cuda-*/src cxx-prune/src nvcc-phases/src cubuild-engine/src cubuild-launch/src cubuild-os/src cubuild/src";
    assert_eq!(
        files_with(r"println!|io::std(out|err)|process::exit", libraries),
        "cubuild/src/cargo/directives.rs\ncuda-emulator/src/server/mod.rs\n"
    );
    assert_eq!(
        files_with(r"env::var", libraries),
        "cubuild/src/cargo/compile.rs\ncubuild/src/lib.rs\n"
    );
}

#[test]
fn the_files_of_each_crate_import_each_other_in_no_circle() {
    let crates = std::fs::read_dir(repository().join("crates")).unwrap();
    let circles: Vec<_> = crates
        .map(|entry| entry.unwrap().path())
        .filter_map(|dir| Some((circle_in(&dir)?, dir)))
        .collect();
    assert!(circles.is_empty(), "{circles:#?}");

    // A circle through three kinds of import shows that they are read at all.
    let files = [
        ("lib.rs", "pub use a::A;"),
        ("a/mod.rs", "use self::b::{\n    B,\n};"),
        ("a/b.rs", "use crate::{A};"),
    ];
    let dir = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(dir.path().join("src/a")).unwrap();
    files
        .iter()
        .for_each(|(name, text)| std::fs::write(dir.path().join("src").join(name), text).unwrap());
    assert_eq!(circle_in(dir.path()).unwrap().len(), 3);
}

/// The modules of the crate in `dir` that are part of a circle, each with those of them that it imports.
fn circle_in(dir: &Path) -> Option<BTreeMap<String, BTreeSet<String>>> {
    let mut imports = BTreeMap::new();
    read_imports(&dir.join("src"), "crate", &mut imports);
    // A path leads to the longest name of a module that it starts with.
    let modules: BTreeSet<String> = imports.keys().cloned().collect();
    let module_of = |path: &String| {
        modules.iter().rfind(|module| format!("{path}::").starts_with(&format!("{module}::")))
    };
    let imported = |module: &String, paths: &[String]| {
        paths.iter().filter_map(module_of).filter(|to| *to != module).cloned().collect()
    };
    let mut edges: BTreeMap<String, BTreeSet<String>> =
        imports.iter().map(|(module, paths)| (module.clone(), imported(module, paths))).collect();
    // Taking away the files that import none of the others, or that none imports, leaves only circles.
    loop {
        let before = edges.clone();
        edges.values_mut().for_each(|used| used.retain(|to| before.contains_key(to)));
        edges.retain(|module, used| {
            !used.is_empty() && before.values().any(|used| used.contains(module))
        });
        if edges == before {
            return (!edges.is_empty()).then_some(edges);
        }
    }
}

/// Enters the absolute paths that each module below `dir` imports, leaving out its tests.
fn read_imports(dir: &Path, parent: &str, imports: &mut BTreeMap<String, Vec<String>>) {
    let statement = regex_lite::Regex::new(r"(?m)^(?:pub\S* )?use ([^;]*);").unwrap();
    for path in std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()) {
        let module = match path.file_stem().unwrap().to_str().unwrap() {
            "tests" | "script" | "snapshots" => continue,
            "lib" | "main" | "mod" => parent.to_owned(),
            name => format!("{parent}::{name}"),
        };
        if path.is_dir() {
            read_imports(&path, &module, imports);
            continue;
        }
        if path.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let mut paths = Vec::new();
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("\nmod tests {").next().unwrap();
        for found in statement.captures_iter(code) {
            let used: String = found[1].split_whitespace().collect();
            let above = module.rsplit_once("::").map_or("", |(above, _)| above);
            let used = match used.split_once("::") {
                Some(("crate", rest)) => format!("crate::{rest}"),
                Some(("self", rest)) => format!("{module}::{rest}"),
                Some(("super", rest)) => format!("{above}::{rest}"),
                _ if module == "crate" => format!("crate::{used}"),
                _ => continue,
            };
            let (start, names) = used.split_once('{').unwrap_or(("", &used));
            paths.extend(
                names
                    .trim_end_matches('}')
                    .split_terminator(',')
                    .map(|name| format!("{start}{name}")),
            );
        }
        imports.insert(module, paths);
    }
}
