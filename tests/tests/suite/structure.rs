//! The invariants of ARCHITECTURE.md, checked on the crate graph and on the sources.

use std::collections::BTreeSet;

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
        let heavy = normal().any(|dep| {
            [
                "clap",
                "indicatif",
                "signal-hook",
                "tokio",
                "anyhow",
                "serde",
                "serde_json",
                "thiserror",
            ]
            .contains(&dep.name.as_str())
        });
        assert_eq!(heavy, package.name.as_str() == "cubuild-cli", "{}", package.name);
    }
}

#[test]
fn each_kind_of_knowledge_stays_in_its_crate() {
    let files_with = |pattern: &str, dirs: &str| {
        let search = format!(
            "cd crates && grep -rnE --include='*.rs' '{pattern}' {dirs} | grep -vE '^[^:]*:[0-9]*: *//' | cut -d: -f1 | sort -u"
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
