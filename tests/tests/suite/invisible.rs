//! A command gives under `exec` what it gives alone: its files, both streams, and the way in which it ends.

use std::os::unix::process::ExitStatusExt;

use cubuild_tests::{Sandbox, program, tools};

const SLOPPY: &str = "#include <stddef.h>\n#include \"a header with a rather long name.h\"\n#warning early\n\
    int f(void) { int unused; return N; }\nint main(void) { return 0; }\n";

/// A project in which `X` stands for `cubuild exec`.
fn project() -> Sandbox {
    let kernel = format!("{SLOPPY}__global__ void k(int *p) {{ int idle; *p = N; }}\n");
    let files = [
        ("in/a.c", SLOPPY),
        ("in/a.cpp", SLOPPY),
        ("in/k.cu", &kernel),
        ("in/bad.c", "#include <stddef.h>\nint broken = ;\n"),
        ("in/bad.cu", "__global__ void k() { int idle; }\nint broken = ;\n"),
        ("in/a header with a rather long name.h", "#include <limits.h>\n#define N 1\n"),
    ];
    let project = crate::launch_commands::project(&files).with("CUBUILD_EXPLAIN", "");
    project.with("X", format!("{} exec --", program().display()))
}

/// What `command` prints, leaves and ends with, behind `prefix`. Text files are shown whole.
fn effects(project: &Sandbox, prefix: &str, command: &str) -> String {
    let script = format!(
        "rm -rf here && cp -r in here && cd here && {{ {prefix} {command} >out 2>err; echo \"status $?\"; }} \
         && sed -i '/^cubuild: /d' err && ls -A && tail -n +1 out err $(find . -name '*.d' | sort)"
    );
    project.sh(&script).ok().stdout
}

/// Asserts that a miss and a hit each have the plain command's effects.
#[track_caller]
fn assert_invisible(project: &Sandbox, command: &str) {
    let plain = effects(project, "", command);
    for _ in 0..2 {
        let own = effects(project, "$X", command);
        assert!(own == plain, "`{command}` gives\n{own}\nand alone\n{plain}");
    }
}

#[test]
fn host_compilers_print_and_write_the_same() {
    let project = project();
    tools::program("clang++-22");
    for compiler in ["gcc", "clang-22"] {
        for arguments in [
            "-Wall -MD -c a.c",
            "-MMD -MP -MT 'own target' -MF deps.d -c a.cpp -o other.o",
            "-MD -c bad.c a.c",
            "-Wall a.c",
            "-c -Wa,-adhln a.c",
            "-c --write-dependencies a.c",
            "-c --assemble a.c",
            "-da a.c",
            "-ftime-trace a.c",
        ] {
            assert_invisible(&project, &format!("{compiler} {arguments}"));
        }
    }
    assert_invisible(&project, "clang-22 --target=wasm32 -ffreestanding -c a.c");
    project.cubuild("cache stats").lacks("hits: 0\nremote");
}

#[test]
fn nvcc_prints_and_writes_the_same() {
    let project = project();
    let both = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_86,code=sm_86";
    for arguments in [
        &format!("{both} -MD -c k.cu"),
        "-MMD -MP -MF deps.d -Xcompiler -Wall -c k.cu",
        "-MMD -c a.cpp",
        &format!("{both} -MD -c bad.cu k.cu"),
    ] {
        assert_invisible(&project, &format!("nvcc {arguments}"));
    }
    project.cubuild("cache stats").lacks("hits: 0\nremote").has("passed through: 0");
    project.sh("cd in && echo old > k.o && ! $X nvcc -c bad.cu k.cu && grep -x old k.o").ok();
}

#[test]
fn messages_are_those_for_the_locale_and_the_terminal() {
    let project = project().with("TERM", "xterm");
    project.write("terminal.py", "import pty, sys\npty.spawn(sys.argv[1:])\n");
    let warning = |project: &Sandbox, prefix: &str| {
        let line =
            format!("{prefix} gcc -Wall -c in/a.c </dev/null 2>&1 | grep -a 'unused variable'");
        project.sh(&line).ok().stdout
    };
    let mut warnings = Vec::new();
    for (locale, terminal) in [("C.UTF-8", ""), ("C", ""), ("C", "python3 terminal.py")] {
        let project = project.with("LC_ALL", locale);
        warnings.push(warning(&project, terminal));
        assert_eq!(Some(&warning(&project, &format!("{terminal} $X"))), warnings.last());
    }
    warnings.dedup();
    assert_eq!(warnings.len(), 3);
}

#[test]
fn programs_do_not_see_the_library() {
    let project = project();
    project.sh("gcc -fsanitize=address in/a.c -o checked").ok();
    project.sh("$X sh -c ./checked").ok();
    for command in ["ldd ./checked | cut -d'(' -f1", "awk '{ print $6 }' /proc/self/maps | sort -u"]
    {
        assert_eq!(project.sh(&format!("$X {command}")).stdout, project.sh(command).stdout);
    }
}

#[test]
fn a_compiler_that_starts_after_the_end_runs_as_it_is() {
    let project = project();
    project.sh("mkfifo ended").ok();
    let late = "(cat ended; gcc -w -c in/a.c; echo $?) >late 2>&1 &";
    project.sh(&format!("$X sh -c '{late}' && : > ended")).ok();
    cubuild_tests::wait_for("the late compile", || !project.read("late").is_empty());
    assert_eq!(project.read("late"), "0\n");
}

#[test]
fn it_dies_of_the_signal_that_its_command_dies_of() {
    let project = project();
    for signal in [1, 2, 9, 15] {
        let python = format!(
            "import os, signal\nif {signal} != 9: signal.signal({signal}, signal.SIG_DFL)\nos.kill(os.getpid(), {signal})"
        );
        let mut exec = project.cubuild_command("exec python3 -c");
        assert_eq!(exec.arg(python).output().unwrap().status.signal(), Some(signal));
    }
}

#[test]
fn cuda_for_clang_and_quoted_options_files_are_cached() {
    let project = project();
    project.write(
        "quoted",
        "\"--generate-code=arch=compute_80,code=[compute_80,sm_80]\" \"-DTEXT=a b\"\n",
    );
    let cuda = tools::cuda13();
    let clang = format!("clang++-22 --cuda-path={} --cuda-gpu-arch=sm_80", cuda.display());
    for compiler in ["nvcc --options-file quoted", &clang] {
        for hits in [0, 1] {
            let run = project.sh(&format!("$X {compiler} -w -c in/k.cu")).ok();
            run.has(&format!("{hits} of 1 compiles"));
            assert!(cubuild_tests::images(&project.path("k.o")).starts_with("sm_80"));
        }
    }
}
