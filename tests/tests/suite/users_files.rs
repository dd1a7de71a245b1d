//! Nothing of the user's is deleted or overwritten, and files keep their modes.

use cubuild_tests::Sandbox;

const APP: &str = "[target.app]\nkind = 'executable'\nsources = 'main.c'\n";
const MAIN: (&str, &str) = ("main.c", "int main(void) {}\n");

#[test]
fn clean_leaves_what_another_tool_wrote() {
    let theirs = ["build/release/Makefile", "build/release/bin/app", "build/compile_commands.json"];
    let project = Sandbox::new(APP, &[&[MAIN][..], &theirs.map(|path| (path, "theirs"))].concat());
    project.cubuild("build --backend make").status(2);
    project.cubuild("clean").ok();
    assert_eq!(theirs.map(|path| project.read(path)), ["theirs"; 3]);
}

#[test]
fn clean_leaves_a_file_in_the_place_of_an_output_that_was_never_built_or_was_replaced() {
    let manifest =
        format!("{APP}{}{}", APP.replace("app", "replaced"), APP.replace("app", "never"));
    let project = Sandbox::new(&manifest, &[MAIN]);
    project.cubuild("build app replaced").ok();
    project.write("build/release/bin/never", "theirs");
    project.write("build/release/bin/replaced", "theirs");
    project.cubuild("clean").ok();
    assert_eq!(
        project.sh("find build -type f | sort").stdout,
        "build/release/bin/never\nbuild/release/bin/replaced\n"
    );
}

#[test]
fn a_link_from_an_output_to_its_own_input_is_refused() {
    let project = Sandbox::new(
        &format!("{APP}data = 'assets/table.txt'\n"),
        &[MAIN, ("assets/table.txt", "kept")],
    );
    project.sh("mkdir -p build/release && ln -s ../../assets build/release/bin").ok();
    for backend in crate::BACKENDS {
        project
            .cubuild(&format!("build --backend {backend}"))
            .status(2)
            .has("would replace `assets/table.txt`");
        project.cubuild("clean").ok();
        assert_eq!(project.read("assets/table.txt"), "kept");
    }
}

#[test]
fn a_command_that_writes_a_file_which_it_names_runs_once() {
    let manifest =
        "[command.c]\nrun = ['sh', 'make.sh', '${out-dir}/out.h', 'runs.log']\noutputs = 'out.h'\n";
    for backend in crate::BACKENDS {
        let project =
            Sandbox::new(manifest, &[("make.sh", "echo > $1; sleep 0.05; echo ran >> $2\n")]);
        let build = format!("build --backend {backend}");
        project.cubuild(&build).ok();
        project.cubuild(&build).idle();
        project.edit("make.sh", "ran", "again");
        project.cubuild(&build).ok();
        project.cubuild(&build).idle();
        assert_eq!(project.read("runs.log"), "ran\nagain\n", "{backend}");
    }
}

#[test]
fn the_mode_of_a_data_file_and_of_a_program_counts() {
    let project =
        Sandbox::new(&format!("{APP}data = 'tool.sh'\n"), &[MAIN, ("tool.sh", "exit 4\n")]);
    project.cubuild("install --prefix ../prefix").ok();
    project.sh("chmod +x tool.sh && chmod -x build/release/bin/app").ok();
    project.cubuild("install --prefix ../prefix").ok();
    for dir in ["build/release/bin", "../prefix/bin"] {
        project.sh(&format!("{dir}/app && {dir}/tool.sh")).status(4);
    }
}
