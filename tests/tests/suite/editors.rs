//! The compilation database, read by real clangd, and the files for editors.

use cubuild_tests::{Run, Sandbox, tools};

#[test]
fn clangd_finds_no_error_in_the_examples() {
    for (example, cuda) in [
        ("saxpy", tools::cuda12()),
        ("gpuapp", tools::cuda13()),
        ("libraries", tools::cuda13()),
        ("hopper", tools::cuda13()),
        ("embedded", tools::cuda13()),
        ("python-module", tools::cuda13()),
    ] {
        let project = Sandbox::example(example).with("CUDA_HOME", cuda);
        project.cubuild(if example == "embedded" { "build" } else { "generate ninja" }).ok();
        let database: Vec<serde_json::Value> =
            serde_json::from_str(&project.read("build/compile_commands.json")).unwrap();
        assert!(!database.is_empty());
        for entry in database {
            // Without --check-locations=false it also tries every refactoring at every token.
            let check = format!("--check={}", entry["file"].as_str().unwrap());
            Run::of(
                project
                    .command(tools::program("clangd-22"))
                    .args([&check, "--check-locations=false"]),
            )
            .ok()
            .has("Compile command from CDB")
            .has(", 0 errors");
        }
    }
}

#[test]
fn the_database_stays_current_and_can_be_exact() {
    let project = Sandbox::new(
        "[target.k]\nkind = 'object'\nsources = 'k.cu'\narchitectures = '80;90'\ndefines = 'PAIR=1,2'\n",
        &[("k.cu", "")],
    );
    let database = |options: &str| {
        project.cubuild(&format!("generate make {options}")).ok();
        project.read("build/compile_commands.json")
    };
    assert!(
        database("").contains(r#""-DPAIR=1,2""#) && database("").matches("gpu-arch").count() == 1
    );
    assert!(database("--compile-commands exact").contains("-gencode=arch=compute_90"));
    assert!(!database("--profile debug").contains("NDEBUG") && database("").contains("NDEBUG"));
}

#[test]
fn editor_files_never_replace_the_users_own() {
    let project = Sandbox::example("saxpy");
    project.write(".vscode/settings.json", "// mine");
    project.cubuild("generate vscode visual-studio --profile debug").ok().has("kept your");
    assert_eq!(project.read(".vscode/settings.json"), "// mine");
    let json = |path: &str| serde_json::from_str::<serde_json::Value>(&project.read(path)).unwrap();
    assert_eq!(
        json(".vscode/launch.json")["configurations"][0]["program"],
        "${workspaceFolder}/build/debug/bin/saxpy"
    );
    assert_eq!(
        json(".vscode/tasks.json")["tasks"][0]["args"],
        serde_json::json!(["build", "--profile=debug"])
    );
    assert_eq!(json(".vs/launch.vs.json")["configurations"][0]["project"], "build/debug/bin/saxpy");
    assert_eq!(json("CppProperties.json")["configurations"][0]["name"], "debug");
}

#[test]
fn the_problem_matcher_of_vs_code_reads_what_nvcc_prints() {
    let source = "__global__ void k() {\n  1 == 2;\n}\n\nint x = y;\n";
    let project =
        Sandbox::new("[target.k]\nkind = 'object'\nsources = 'k.cu'\n", &[("k.cu", source)]);
    project.cubuild("generate vscode").ok();
    let tasks: serde_json::Value =
        serde_json::from_str(&project.read(".vscode/tasks.json")).unwrap();
    let pattern = tasks["tasks"][0]["problemMatcher"][0]["pattern"]["regexp"].as_str().unwrap();
    let (pattern, printed) =
        (regex_lite::Regex::new(pattern).unwrap(), project.cubuild("build").status(1).text);
    let mut found: Vec<String> = (printed.lines().filter_map(|line| pattern.captures(line)))
        .map(|parts| format!("{} {} {}", &parts[1], &parts[2], &parts[3]))
        .collect();
    found.sort();
    let file = project.path("k.cu").display().to_string();
    assert_eq!(found, [format!("{file} 2 warning"), format!("{file} 5 error")], "{printed}");
}
