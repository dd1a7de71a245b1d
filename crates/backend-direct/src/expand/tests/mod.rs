//! Expansions that are answered from a script, with snapshots of what they ask for.

mod script;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::sync::Arc;

use cuda_model::{Action, ActionGraph, ActionKind, CompileHints, FilePath, Layout, Platform};
use insta::assert_snapshot;
use nvcc_phases::Tool;

use self::script::Script;
use crate::footprint::{Fact, Footprint, Usage};
use crate::step::{ASIDE_DIR, Role};

/// A graph of one action, which runs `command` to make `build/out`.
fn graph(kind: ActionKind, command: &str) -> ActionGraph {
    let layout = Layout::new("/project", "/project/build");
    let mut graph = ActionGraph::new(layout, Platform::new("x86_64-unknown-linux-gnu"));
    let args = command.split(' ').map(str::to_owned).collect();
    graph.actions.push(Action::new(kind, kind.name().to_owned(), args, FilePath::build("out")));
    graph
}

fn compile(flags: &str) -> ActionGraph {
    let mut graph = graph(ActionKind::Compile, &format!("nvcc {flags} -c k.cu -o build/out"));
    graph.actions[0].inputs.push("k.cu".into());
    graph.actions[0].compile = Some(CompileHints::nvcc("k.cu".into(), "k".to_owned()));
    graph
}

/// The processes in a transcript, in order.
fn runs(transcript: &str) -> Vec<&str> {
    let tasks = transcript.lines().flat_map(|line| line.split(" | "));
    tasks.filter_map(|task| task.strip_prefix("RUN ")).collect()
}

#[test]
fn a_cold_compile_shares_work_between_its_architectures() {
    assert_snapshot!(Script::new().transcript(&compile("-code=sm_80 -code=sm_86")));
}

#[test]
fn a_compile_that_was_seen_before_starts_no_process() {
    let (mut script, graph) = (Script::new(), compile("-code=sm_80"));
    script.transcript(&graph);
    assert_snapshot!(script.transcript(&graph), @r"
    prepare
    hit nvcc
    publish work/cubuild-aside/out as build/out
    cached
    ");
}

#[test]
fn a_new_comment_costs_the_preprocessors_unless_lines_are_kept() {
    let after_a_comment = |flags: &str| {
        let (mut script, graph) = (Script::new(), compile(flags));
        script.transcript(&graph);
        script.comments = "// New.";
        runs(&script.transcript(&graph)).join(", ")
    };
    assert_eq!(
        after_a_comment("-code=sm_80"),
        "dry run, preprocess, preprocess 80, fatbinary, fatbinary"
    );
    assert_eq!(
        after_a_comment("-code=sm_80 -g"),
        "dry run, preprocess, preprocess 80, cudafe++, cicc 80, fatbinary, fatbinary, host compile"
    );
}

#[test]
fn a_new_architecture_needs_its_own_phases_only() {
    let mut script = Script::new();
    script.code = "#if __CUDA_ARCH__ >= 900\n#endif\n";
    script.transcript(&compile("-code=sm_80"));
    let transcript = script.transcript(&compile("-code=sm_80 -code=sm_90"));
    assert_snapshot!(runs(&transcript).join(", "), @"dry run, preprocess 90, cicc 90, fatbinary, ptxas 90, fatbinary");
}

#[test]
fn the_host_compile_and_the_cicc_that_it_waits_for_go_before_their_like() {
    thread_local!(static SHARES: RefCell<Vec<(u64, String)>> = RefCell::default());
    let mut script = Script::new();
    script.code = "#if __CUDA_ARCH__ >= 900\n#endif\n";
    script.twist = |step, _| {
        if matches!(step.role, Role::Phase(Tool::Cicc | Tool::Ptxas | Tool::HostCompile)) {
            SHARES.with_borrow_mut(|all| all.push((step.share_ahead(), script::name(step))));
        }
    };
    script.transcript(&compile("-code=sm_80 -code=sm_90"));
    let mut shares = SHARES.take();
    shares.sort_by_key(|(share, _)| Reverse(*share));
    let order: Vec<String> = shares.into_iter().map(|(_, name)| name).collect();
    assert_eq!(order, ["cicc 90", "cicc 80", "host compile", "ptxas 80", "ptxas 90"]);
}

#[test]
fn gcc_collects_later_within_its_share_of_memory_and_as_usual_after_a_failure() {
    thread_local!(static HEAPS: RefCell<Vec<String>> = RefCell::default());
    let heaps = |flags: &str, memory_per_job: u64| {
        let mut script = Script::new();
        script.switches.memory_per_job = memory_per_job;
        script.twist = |step, outcome| {
            if step.role == Role::Phase(Tool::HostCompile) {
                let heap = step.args.last().unwrap().strip_prefix("--param=ggc-min-heapsize=");
                HEAPS.with_borrow_mut(|all| all.push(heap.unwrap_or("usual").to_owned()));
                outcome.code = i32::from(heap == Some("262144"));
            }
        };
        assert!(script.transcript(&compile(flags)).ends_with("built"));
        HEAPS.take()
    };
    assert_eq!(heaps("-code=sm_80", 64 << 30), ["1048576"]);
    assert_eq!(heaps("-code=sm_80", 2 << 30), ["524288"]);
    assert_eq!(heaps("-code=sm_80", 1 << 30), ["262144", "usual"]);
    assert_eq!(heaps("-code=sm_80", 512 << 20), ["usual"]);
    assert_eq!(heaps("-code=sm_80 -g", 64 << 30), ["usual"]);
}

#[test]
fn an_object_that_cannot_take_its_fatbin_afterwards_is_compiled_with_it() {
    let mut script = Script::new();
    script.switches.cache = false;
    script.embedding = nvcc_phases::embed_fatbin(Vec::new(), "", "").map(|_| Default::default());
    let transcript = script.transcript(&compile("-code=sm_80"));
    assert!(transcript.contains("the host code is compiled again, with the device code"));
    assert!(runs(&transcript).ends_with(&["fatbinary", "host compile"]), "{transcript}");
}

#[test]
fn a_failure_for_one_architecture_is_named_and_nothing_is_published() {
    let mut script = Script::new();
    script.switches.cache = false;
    script.twist = |step, outcome| {
        if step.role == Role::Phase(Tool::Ptxas) && step.arch == "80".parse().ok() {
            (outcome.code, outcome.printed) = (1, "too old\n".to_owned());
        }
    };
    assert_snapshot!(script.transcript(&compile("-code=sm_80 -code=sm_90")));
}

#[test]
fn a_dry_run_that_is_not_understood_leaves_the_work_to_nvcc() {
    let mut script = Script::new();
    script.twist = |step, outcome| {
        if step.role == Role::DryRun {
            outcome.printed += "#$ tileiras work/k.ii\n";
        }
    };
    assert_snapshot!(script.transcript(&compile("-code=sm_80")), @r"
    prepare
    miss nvcc
      # no whole-file hit: unknown
    RUN dry run
      # nvcc runs whole: nvcc's dry run has the unknown phase `tileiras`
    RUN `nvcc -code=sm_80 -c k.cu -o work/cubuild-aside/out`
    publish work/cubuild-aside/out as build/out
    built
    ");
}

#[test]
fn what_a_step_that_was_not_watched_has_touched_stays_out_of_the_cache() {
    let mut script = Script::new();
    script.twist = |step, outcome| {
        if step.role == Role::Phase(Tool::Ptxas) {
            let gap = Some("`ptxas` is static".to_owned());
            outcome.footprint = Arc::new(Footprint { gap, ..Footprint::default() });
        }
    };
    let transcript = script.transcript(&compile("-code=sm_80"));
    assert!(transcript.contains("store cicc 80"), "{transcript}");
    assert!(!transcript.contains("store ptxas") && !transcript.contains("store nvcc"));
    assert!(transcript.contains("`ptxas` is static, so what it read is known by its dependency"));
}

#[test]
fn options_files_are_read_to_any_depth_and_are_part_of_the_key() {
    let (mut script, graph) = (Script::new(), compile("--options-file outer"));
    script.files.extend([("outer", "--options-file inner"), ("inner", "-code=sm_80")]);
    assert!(script.transcript(&graph).starts_with("prepare\nread outer\nread inner\nmiss nvcc\n"));
    assert!(script.transcript(&graph).ends_with("cached"));
    script.files.insert("inner", "-code=sm_90");
    assert!(runs(&script.transcript(&graph)).contains(&"ptxas 90"));
}

#[test]
fn a_link_writes_aside_unless_it_names_files_after_its_output() {
    let (mut script, graph) = (Script::new(), graph(ActionKind::Link, "g++ a.o -o build/out"));
    assert_snapshot!(script.transcript(&graph), @r"
    prepare
    RUN `g++ a.o -o work/cubuild-aside/out`
    publish work/cubuild-aside/out as build/out
    built
    ");
    script.twist = |step, outcome| {
        outcome.depends_on_output_path = step.outputs[0].path.contains(ASIDE_DIR);
    };
    assert_snapshot!(script.transcript(&graph), @r"
    prepare
    RUN `g++ a.o -o work/cubuild-aside/out`
      # it names files after its output, so it runs again in place
    RUN `g++ a.o -o build/out`
    publish
    built
    ");
}

#[test]
fn a_commands_undeclared_inputs_are_named_but_not_the_systems() {
    let mut graph = graph(ActionKind::Generate, "python3 make.py build/out");
    graph.actions[0].inputs.push("make.py".into());
    let mut script = Script::new();
    script.twist = |_, outcome| {
        let read =
            Fact::Contents { digest: Default::default(), executable: false, usage: Usage::Read };
        let paths = [
            "/project/make.py",
            "/project/table.csv",
            "/project/__pycache__/helper.cpython-311.pyc",
            "/usr/lib/python3/os.py",
            "/home/user/.pyenv/version",
        ];
        outcome.footprint = Arc::new(Footprint::of(paths.map(|path| (path, read.clone()))));
    };
    assert_snapshot!(script.transcript(&graph), @r"
    prepare
    RUN `python3 make.py build/out`
      # it read helper.py, which it does not declare; Ninja and Make need it in `inputs`
      # it read table.csv, which it does not declare; Ninja and Make need it in `inputs`
    publish
    built
    ");
}
