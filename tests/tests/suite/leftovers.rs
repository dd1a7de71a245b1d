//! On every backend, a build is right whatever an earlier plan or an unfinished command has left.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use cubuild_tests::{Sandbox, has_ended, wait_for};

use crate::BACKENDS;

/// A program that returns `N` from `n.h`, which the command `header` is to make.
fn project(rest_of_manifest: &str, files: &[(&str, &str)]) -> Sandbox {
    let app = "[target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = 'header'\nsystem-include-dirs = 'include'\n";
    let main =
        [("main.c", "#include <n.h>\nint main(void) { return N; }\n"), ("include/other.h", "")];
    Sandbox::new(&format!("{app}[command.header]\n{rest_of_manifest}\n"), &[&main, files].concat())
}

#[track_caller]
fn returns(project: &Sandbox, backend: &str, status: i32) {
    project.cubuild(&format!("run app --backend {backend}")).status(status);
    project.cubuild(&format!("build app --backend {backend}")).idle();
}

#[test]
fn a_deleted_input_of_a_command_is_noticed() {
    for backend in BACKENDS {
        let command = "run = ['sh', 'count.sh']\ninputs = 'parts/*'\nstdout = 'n.h'";
        let count = "echo \"#define N $(ls parts | wc -l)\"";
        let project = project(command, &[("count.sh", count), ("parts/a", ""), ("parts/b", "")]);
        returns(&project, backend, 2);
        project.sh("rm parts/b").ok();
        returns(&project, backend, 1);
    }
}

#[test]
fn a_deleted_library_is_noticed() {
    for backend in BACKENDS {
        let manifest = "[target.app]\nkind = 'executable'\nsources = 'main.c'\nlibs = 'v'\nlib-dirs = ['near', 'far']\n";
        let files = [
            ("main.c", "extern int value;\nint main(void) { return value; }\n"),
            ("near/v.c", "int value = 1;\n"),
            ("far/v.c", "int value = 2;\n"),
        ];
        let project = Sandbox::new(manifest, &files);
        project.sh("for d in far near; do (cd $d && gcc -c v.c && ar rcs libv.a v.o); done").ok();
        returns(&project, backend, 1);
        project.sh("rm near/libv.a").ok();
        returns(&project, backend, 2);
    }
}

#[test]
fn a_changed_library_of_a_generator_is_noticed() {
    for backend in BACKENDS {
        let manifest = "run = ['${target.tool.file}']\nstdout = 'n.h'\n\
            [target.tool]\nkind = 'executable'\nsources = 'tool.c'\ndeps = 'outer'\n\
            [target.outer]\nkind = 'shared'\nsources = 'outer.c'\ndeps = 'inner'\n\
            [target.inner]\nkind = 'shared'\nsources = 'inner.c'";
        let tool = "#include <stdio.h>\nint outer(void);\nint main(void) { printf(\"#define N %d\\n\", outer()); }\n";
        let outer = "int inner(void);\nint outer(void) { return inner(); }\n";
        let project = project(manifest, &[("tool.c", tool), ("outer.c", outer)]);
        for value in [1, 2] {
            project.write("inner.c", format!("int inner(void) {{ return {value}; }}\n"));
            returns(&project, backend, value);
        }
    }
}

#[test]
fn a_header_that_is_no_longer_generated_is_not_included() {
    for backend in BACKENDS {
        let command = "run = ['sh', 'make.sh', '${out-dir}']\noutputs = ['more.h', 'n.h']";
        let project =
            project(command, &[("make.sh", ": > $1/more.h\necho '#define N 1' > $1/n.h\n")]);
        returns(&project, backend, 1);
        project.edit("cubuild.toml", ", 'n.h'", "");
        project.write("make.sh", ": > $1/more.h\n");
        project.write("include/n.h", "#define N 2\n");
        returns(&project, backend, 2);
    }
}

#[test]
fn a_library_that_is_no_longer_built_is_not_linked() {
    for backend in BACKENDS {
        let library = "[target.old]\nkind = 'static'\nsources = 'v.c'\n";
        let files = [
            ("main.c", "extern int value;\nint main(void) { return value; }\n"),
            ("v.c", "int value = 1;\n"),
        ];
        let project = Sandbox::new(library, &files);
        project.cubuild(&format!("build --backend {backend}")).ok();
        let app = "[target.app]\nkind = 'executable'\nsources = 'main.c'\nlibs = 'old'\nlib-dirs = 'build/release/lib'\n";
        project.write("cubuild.toml", app);
        project.cubuild(&format!("build --backend {backend}")).status(1).has("-lold");
    }
}

#[test]
fn a_command_ends_with_a_killed_cubuild_and_its_half_written_output_is_made_again() {
    for (backend, sign) in BACKENDS.into_iter().flat_map(|name| [(name, ""), (name, "-")]) {
        let command = "run = ['sh', 'make.sh', '${out-dir}']\noutputs = 'n.h'";
        let script = "printf '#define N 1' > $1/n.h\n\
            [ -e ../pid ] || sh -c 'echo $$ > ../pid.new; mv ../pid.new ../pid; exec sleep 600'\n\
            echo 2 >> $1/n.h\n";
        let project = project(command, &[("make.sh", script)]);
        let mut build = project.cubuild_command(&format!("build --backend {backend}"));
        let mut build = build.stderr(Stdio::null()).process_group(0).spawn().unwrap();
        wait_for("the command's start", || project.outside("pid").exists());
        project.sh(&format!("kill -KILL {sign}{}", build.id())).ok();
        build.wait().unwrap();
        wait_for("the grandchild's end", || has_ended(project.read("../pid").trim()));
        returns(&project, backend, 12);
    }
}

#[test]
fn a_command_starts_in_an_empty_folder_unless_it_is_incremental() {
    for backend in BACKENDS {
        for (key, second) in [("", 1), ("incremental = true", 2)] {
            let command =
                format!("run = ['sh', 'make.sh', '${{out-dir}}']\noutputs = 'n.h'\n{key}");
            let script = "echo >> $1/runs\necho \"#define N $(wc -l < $1/runs)\" > $1/n.h\n";
            let project = project(&command, &[("make.sh", script)]);
            returns(&project, backend, 1);
            project.write("make.sh", format!("{script}\n"));
            returns(&project, backend, second);
        }
    }
}

#[test]
fn dropped_programs_and_data_files_go() {
    for backend in BACKENDS {
        let app = "[target.app]\nkind = 'executable'\nsources = 'main.c'\ndata = '*.txt'\n";
        let files = [("main.c", "int main() {}"), ("kept.txt", ""), ("dropped.txt", "")];
        let project = Sandbox::new(app, &files);
        project.cubuild(&format!("build --backend {backend}")).ok();
        project.sh("rm dropped.txt && touch build/release/bin/users-own").ok();
        project.edit("cubuild.toml", "target.app", "target.renamed");
        project.cubuild(&format!("build --backend {backend}")).ok();
        assert_eq!(project.sh("ls build/release/bin").stdout, "kept.txt\nrenamed\nusers-own\n");
    }
}

#[test]
fn a_second_build_removes_nothing_that_the_first_still_needs() {
    let library = "[target.v]\nkind = 'static'\nsources = 'v.c'\n";
    let script = "until [ -e ../go ]; do sleep 0.02; done; echo '#define N 1'";
    let files = [("wait.sh", script), ("v.c", "int v;")];
    let project = project(&format!("run = ['sh', 'wait.sh']\nstdout = 'n.h'\n{library}"), &files);
    project.edit("cubuild.toml", "deps = 'header'", "deps = ['header', 'v']");
    let mut first = project.cubuild_command("build -j2").stderr(Stdio::null()).spawn().unwrap();
    let archive = project.path("build/release/lib/libv.a");
    wait_for("the library", || archive.exists());

    project.edit("cubuild.toml", library, "");
    project.edit("cubuild.toml", ", 'v'", "");
    let second = cubuild_tests::Background::start(project.cubuild_command("build"));
    second.until("waiting");
    project.write("../go", "");
    assert!(first.wait().unwrap().success());
    wait_for("the library's removal", || !archive.exists());
}
