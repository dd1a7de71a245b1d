//! Launches that run at one time share job slots and warm front ends.

use std::process::{Child, Stdio};

use cubuild_tests::{Sandbox, program, tools, wait_for};

/// A project with a compiler `w/gcc` that notes its start, and then waits for the file `go-SOURCE`.
fn project() -> Sandbox {
    let project = Sandbox::new("", &[]).with_path(tools::cuda13().join("bin"));
    let project = project.with("TMPDIR", project.outside("tmp")).with("CUBUILD_EXPLAIN", "1");
    project.script(
        "w/gcc",
        "touch ../started-$2; until [ -e ../go-$2 ]; do sleep 0.02; done; touch ../ended-$2; exec gcc \"$@\"",
    );
    project.sh("mkdir ../tmp").ok();
    project.with("L", format!("{} launch", program().display()))
}

fn start(project: &Sandbox, name: &str) -> Child {
    project.write(&format!("{name}.c"), "int x;\n");
    let mut command = project.cubuild_command(&format!("launch w/gcc -c {name}.c"));
    command.stderr(Stdio::null()).spawn().unwrap()
}

fn count(project: &Sandbox, mark: &str) -> usize {
    project.sh(&format!("ls .. | grep -c ^{mark}-")).stdout.trim().parse().unwrap()
}

fn finish(project: &Sandbox, name: &str, mut launch: Child) {
    project.write(&format!("../go-{name}.c"), "");
    assert!(launch.wait().unwrap().success());
}

/// How many fork servers hold the lease of this project's group.
fn servers(project: &Sandbox) -> usize {
    let lease = format!("CUBUILD_FORK_LEASE={}", project.outside("tmp").display());
    project.sh(&format!("grep -las '{lease}' /proc/[0-9]*/environ")).stdout.lines().count()
}

#[test]
fn launches_together_run_no_more_than_the_limit() {
    let project = project().with("CUBUILD_JOBS", "2");
    let mut launches: Vec<_> = (0..8)
        .map(|number| (format!("s{number}"), start(&project, &format!("s{number}"))))
        .collect();
    for ended in 0..8 {
        wait_for("the next start", || count(&project, "started") >= (ended + 2).min(8));
        assert_eq!(count(&project, "started"), (ended + 2).min(8));
        let has_started =
            |(name, _): &(String, Child)| project.outside(&format!("started-{name}.c")).exists();
        let (name, launch) = launches.remove(launches.iter().position(has_started).unwrap());
        finish(&project, &name, launch);
    }
    assert_eq!(project.sh("ls ../tmp").stdout, "");
    let project = project.with("CUBUILD_JOBS", "many");
    project.sh("$L gcc -c s0.c").status(2).has("CUBUILD_JOBS");
    project.sh("$L echo passed through").ok().has("passed through");
}

#[test]
fn a_launch_that_is_killed_or_stopped_holds_no_slot() {
    let project = project().with("CUBUILD_JOBS", "1");
    for signal in ["KILL", "STOP"] {
        let mut holder = start(&project, signal);
        wait_for("the first start", || project.outside(&format!("started-{signal}.c")).exists());
        let name = format!("after{signal}");
        let waiter = start(&project, &name);
        project.sh(&format!("kill -{signal} {}", holder.id())).ok();
        finish(&project, &name, waiter);
        project.sh(&format!("touch ../go-{signal}.c; kill -CONT {}", holder.id())).ok();
        assert_eq!(holder.wait().unwrap().success(), signal == "STOP");
    }
}

#[test]
fn one_launch_alone_takes_the_idle_cores() {
    let project = project().with("CUBUILD_JOBS", "2");
    // Each of the two preprocessors goes on only once the other has started.
    let meet = "case \"$*\" in *-D__CUDACC__*k.cu*) touch ../met-$$; until [ $(ls .. | grep -c ^met-) -ge 2 ]; do sleep 0.02; done; esac";
    let host = project.script("meeting/g++", &format!("{meet}; exec g++ \"$@\""));
    project.write("k.cu", "__global__ void k() {}\n");
    project.sh(&format!("timeout 120 $L nvcc -ccbin {host} -c k.cu")).ok().has("split into phases");
    assert!(count(&project, "met") >= 2);
}

#[test]
fn warm_front_ends_serve_other_launches_and_end_with_the_last() {
    let project = project().with("CUBUILD_JOBS", "3");
    project.write("common.h", "#pragma once\n#include <cstdio>\n#define N 3\n");
    let source = |name: &str| {
        format!("#include \"common.h\"\n__global__ void {name}(int *p) {{ *p = N; }}\n")
    };
    ["a", "b", "c"].iter().for_each(|name| project.write(&format!("{name}.cu"), source(name)));
    for ending in ["go", "kill"] {
        let mut holder = start(&project, ending);
        wait_for("the holder's start", || project.outside(&format!("started-{ending}.c")).exists());
        let compile = |name: &str| project.sh(&format!("$L nvcc -D{ending} -c {name}.cu")).ok();
        compile("a").has("cudafe++ starts cold: no other compile has begun with the same headers");
        compile("b").has("cudafe++ reads the shared headers");
        assert!(servers(&project) > 0);
        if ending == "go" {
            project.edit("common.h", "N 3", "N 4");
            compile("c");
            project.sh("nvcc -c c.cu -o plain.o").ok();
            let code = |file: &str| cubuild_tests::device_code(&project.path(file));
            assert_eq!(code("c.o"), code("plain.o"));
            finish(&project, ending, holder);
        } else {
            holder.kill().unwrap();
            holder.wait().unwrap();
        }
        wait_for("the end of the servers", || servers(&project) == 0);
    }
}
