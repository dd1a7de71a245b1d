//! `new`, `run`, `test`, the JSON events, the timings and the progress display.

use cubuild_tests::Sandbox;
use serde_json::Value;

#[test]
fn a_new_project_builds_runs_and_cleans() {
    let parent = Sandbox::named("work");
    parent.cubuild("new 'my app'").ok();
    parent
        .cubuild("run -C 'my app/src'")
        .ok()
        .has("No GPU is available")
        .has("the toolkit's default");
    parent.cubuild("new 'my app'").status(2).has("exists already");
    parent.cubuild("clean -C 'my app'").ok();
    assert!(!parent.path("my app/build").exists());
}

fn programs() -> Sandbox {
    let test = |name: &str, status: u8| {
        format!(
            "[target.{name}]\nkind = 'executable'\nsources = 'main.c'\ndefines = 'N={status}'\ntest = {}\n",
            name != "app"
        )
    };
    let main = "#include <stdio.h>\nint main(int count, char **args) { printf(\"said %s\\n\", args[count - 1]); return N; }\n";
    Sandbox::new(
        &[test("app", 9), test("good", 0), test("bad", 3), test("absent", 77)].concat(),
        &[("main.c", main)],
    )
}

#[test]
fn run_returns_the_programs_status_and_test_counts() {
    let project = programs();
    assert_eq!(project.cubuild("run -- --flag").status(9).stdout, "said --flag\n");
    assert_eq!(
        project.cubuild("test -- x").status(1).stdout,
        "test good: passed\ntest bad: failed with status 3\n  said x\ntest absent: skipped\n  said x\n1 passed, 1 failed, 1 skipped\n"
    );
    project.cubuild("test good").ok();
}

#[test]
fn json_events_are_versioned_and_name_each_artifact() {
    let project = programs();
    let events = |args: &str| {
        project
            .cubuild(&format!("{args} --message-format json"))
            .stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect::<Vec<Value>>()
    };
    for backend in crate::BACKENDS {
        let events = events(&format!("build app --backend {backend}"));
        assert!(events.iter().all(|event| event["version"] == 1));
        let artifacts: Vec<&Value> = events
            .iter()
            .filter(|event| event["event"] == "artifact")
            .map(|event| &event["path"])
            .collect();
        assert_eq!(artifacts, [project.path("build/release/bin/app").to_str().unwrap()]);
        assert_eq!(events.last().unwrap()["ran"], 2, "{backend}");
    }
    assert_eq!(events("build nothing").last().unwrap()["status"], 2);
}

#[test]
fn timings_are_a_page_and_a_trace_and_names_stay_text() {
    let project = Sandbox::new(
        "[target.k]\nkind = 'static'\nsources = '*.c'\n",
        &[("<img src=x>.c", "int a;\n")],
    );
    project.cubuild("build --timings").ok();
    let page = project.read("build/release/cubuild-timings.html");
    assert!(
        page.contains("step critical\"><span>compile &lt;img src=x&gt;.c")
            && !page.contains("<img"),
        "{page}"
    );
    assert_eq!(serde_json::from_str::<Value>(&project.read("build/release/cubuild-trace.json")).unwrap()["traceEvents"].as_array().unwrap().len(), 2);
}

#[test]
fn a_terminal_gets_a_bar_and_a_pipe_gets_lines() {
    let project = Sandbox::new(
        "[command.slow]\nrun = ['sh', '-c', 'sleep 0.5; echo made']\nstdout = 'x'\n",
        &[],
    )
    .with("TERM", "xterm");
    let on_terminal = format!(
        "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' '{}' build",
        cubuild_tests::program().display()
    );
    project.sh(&on_terminal).has("] 0/1").has("\u{1b}[").lacks("[1/1]");
    project.cubuild("build --profile debug").ok().has("[1/1] generate slow").lacks("\u{1b}");
}

#[test]
fn timings_name_the_include_that_is_most_of_a_files_cost_and_outlast_an_idle_build() {
    let source = "#include <cub/cub.cuh>\n__global__ void k() {}\n";
    let project =
        Sandbox::new("[target.k]\nkind = 'object'\nsources = 'k.cu'\n", &[("k.cu", source)]);
    let run = project.cubuild("build --timings").ok().has("Steps:").has("Phases:");
    run.has("Headers, estimated:").has("note: cub/cub.cuh is about");
    let page = project.read("build/release/cubuild-timings.html");
    assert!(page.contains("cub/cub.cuh"), "{page}");
    project.cubuild("build --timings").idle();
    assert_eq!(page, project.read("build/release/cubuild-timings.html"));
}
