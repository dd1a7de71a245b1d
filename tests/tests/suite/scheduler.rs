//! How many processes run at once, in which order, and what happens when memory runs out.

use cubuild::direct::{Direct, Jobserver};
use cubuild::model::{
    Action, ActionGraph, ActionKind, Backend, Event, FilePath, Layout, Platform, Span,
};
use cubuild_tests::Sandbox;

/// A graph of shell commands. Each gets its output as `$0`.
pub(crate) fn graph(project: &Sandbox, scripts: &[&str]) -> ActionGraph {
    let root = project.root.to_str().unwrap();
    let mut graph = ActionGraph::new(
        Layout::new(root, &format!("{root}/build")),
        Platform::new("x86_64-unknown-linux-gnu"),
    );
    graph.actions.extend(scripts.iter().enumerate().map(|(index, script)| {
        let args = ["sh", "-c", &format!("{script} && touch $0"), &format!("build/out{index}")]
            .map(str::to_owned)
            .to_vec();
        Action::new(
            ActionKind::Generate,
            format!("generate {index}"),
            args,
            FilePath::build(&format!("out{index}")),
        )
    }));
    graph
}

fn spans(backend: &Direct, graph: &ActionGraph) -> Vec<Span> {
    let mut spans = Vec::new();
    backend
        .build(graph, &[], &mut |event| {
            spans.extend(if let Event::Span(span) = event { Some(span) } else { None })
        })
        .unwrap();
    spans.sort_by_key(|span| span.start);
    spans
}

pub(crate) fn most_at_once(spans: &[Span]) -> usize {
    spans
        .iter()
        .map(|span| {
            spans
                .iter()
                .filter(|other| {
                    other.start <= span.start && span.start < other.start + other.duration
                })
                .count()
        })
        .max()
        .unwrap()
}

#[test]
fn one_file_spreads_over_exactly_the_jobs_given() {
    let manifest =
        "[target.k]\nkind = 'object'\nsources = 'k.cu'\narchitectures = '75 80 90 100'\n";
    let project = Sandbox::new(manifest, &[("k.cu", "__global__ void k() {}\n")]);
    let config = cubuild::Config::new(project.env.clone());
    let plan =
        config.load(&cubuild::Manifest::read(&project.root).unwrap()).unwrap().plan().unwrap();
    for jobs in [1, 3] {
        project.sh("rm -rf build").ok();
        assert_eq!(
            most_at_once(&spans(
                &Direct::new(project.env.clone()).jobs(jobs).memory(64 << 30),
                &plan.graph
            )),
            jobs
        );
    }
}

#[test]
fn a_jobserver_limits_the_processes_and_gets_its_tokens_back() {
    let project = Sandbox::named("project");
    let client = Jobserver::new(1).unwrap();
    let backend =
        Direct::new(project.env.clone()).jobs(8).memory(64 << 30).jobserver(client.clone());
    assert_eq!(most_at_once(&spans(&backend, &graph(&project, &["sleep 0.2"; 5]))), 2);
    assert_eq!(client.available().unwrap(), 1);
}

#[test]
fn the_longest_remaining_path_goes_first() {
    let project = Sandbox::named("project");
    let graph = graph(&project, &["true", "true", "true", "true", "sleep 0.6", "sleep 0.6"]);
    let backend = Direct::new(project.env.clone()).jobs(1);
    assert!(spans(&backend, &graph)[0].action < 4);
    project.sh("rm build/out*").ok();
    assert!(spans(&backend, &graph)[0].action >= 4);
}

/// Far more than this test program has, whose own peak counts towards each child's.
const HUNGRY: &str = "python3 -c 'import time; x = b\"x\" * (600 << 20); time.sleep(0.4)'";

#[test]
fn recorded_peaks_decide_how_many_fit() {
    let project = Sandbox::named("project");
    let graph = graph(&project, &[HUNGRY; 6]);
    let backend = Direct::new(project.env.clone()).jobs(16).memory(1700 << 20);
    let first = spans(&backend, &graph);
    assert!(
        first[1].start >= first[0].start + first[0].duration,
        "nothing is known of the first, so it runs alone"
    );
    assert_eq!(most_at_once(&first), 2);
    project.sh("rm build/out*").ok();
    assert_eq!(most_at_once(&spans(&backend, &graph)[..2]), 2);
}

#[test]
fn a_killed_compiler_is_tried_again_alone() {
    let project = Sandbox::named("project");
    let dies_in_company = "{ mkdir busy 2>/dev/null || kill -9 $$; } && sleep 0.3 && rmdir busy";
    let backend = Direct::new(project.env.clone()).jobs(3).memory(64 << 30);
    assert!(spans(&backend, &graph(&project, &[dies_in_company; 3])).len() > 3);
}

/// Needs the right to make a control group, which root has on most machines.
#[test]
#[ignore = "needs root and a memory cgroup; run it with `cargo xtask test -- --ignored`"]
fn under_a_real_memory_cap_a_build_that_plain_jobs_lose_finishes() {
    let source = |index: usize| {
        let body = "constexpr long f() { long a[600000] = {}, s = 0; for (int i = 0; i < 600000; i++) a[i] = i; for (long v : a) s += v; return s; }";
        format!("{body}\nconstexpr long value = f();\nlong get{index}() {{ return value; }}\n")
    };
    let project = Sandbox::new(
        "[target.k]\nkind = 'static'\nsources = '*.cpp'\ncxx-flags = ['-fconstexpr-loop-limit=9999999', '-fconstexpr-ops-limit=999999999']\n",
        &[],
    );
    (0..6).for_each(|index| project.write_now(&format!("f{index}.cpp"), source(index)));
    let capped = |command: &str| {
        project.with("CUBUILD", cubuild_tests::program()).sh(&format!(
            "if [ -d /sys/fs/cgroup/memory ]; then g=/sys/fs/cgroup/memory/cubuild-$$ limit=memory.limit_in_bytes; else g=/sys/fs/cgroup/cubuild-$$ limit=memory.max; fi
             mkdir $g && echo 700M > $g/$limit || exit 99
             echo 0 > $g/memory.swap.max; echo 0 > $g/memory.swappiness
             sh -c \"echo \\$\\$ > $g/cgroup.procs && exec '$CUBUILD' {command}\"; status=$?; rmdir $g; exit $status"
        ))
    };
    capped("build -j6 --backend ninja").status(1).has("Killed");
    capped("exec -j64 ninja -C build/release -j64").ok().lacks("trying it again");
    capped("build -j6 --no-cache").ok();
}

#[test]
fn one_failure_among_many_keeps_the_other_results() {
    let project = Sandbox::new("[target.k]\nkind = 'static'\nsources = '*.c'\n", &[]);
    (0..50).for_each(|index| {
        project.write_now(
            &format!("f{index}.c"),
            if index == 25 { "broken".to_owned() } else { format!("int f{index};") },
        )
    });
    assert_eq!(project.cubuild("build --keep-going --no-cache").status(1).steps().len(), 49);
    project.write("f25.c", "int mended;");
    project.cubuild("build --no-cache").compiled(&["f25.c"]);
}
