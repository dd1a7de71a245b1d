//! The direct backend knows what a tool has read because it watched, however the tool came to read it.

use cubuild_tests::{Run, Sandbox};

const RETURNS_N: &str = "#include <n.h>\nint main() { return N; }\n";

fn app(settings: &str, files: &[(&str, &str)]) -> Sandbox {
    Sandbox::new(&format!("[target.app]\nkind = 'executable'\n{settings}\n"), files)
}

/// Asserts the program's exit status after a build, and after one that has only the cache to go by.
#[track_caller]
pub(crate) fn returns(project: &Sandbox, status: i32) {
    project.cubuild("run").status(status);
    project.cubuild("build").idle();
    project.sh("rm -r build").ok();
    project.cubuild("run").status(status);
}

/// A line of the shell that waits for the next edit of [`run_with_edits`], and does nothing otherwise.
///
/// It only writes to the pipes. A step that reads from one is never up to date, whatever else it does.
const PAUSE: &str = "[ -z \"$PAUSES\" ] || { : > ../paused; : > ../edited; }";

/// Builds and runs the program, while another process makes one of `edits` at each [`PAUSE`].
fn run_with_edits(project: &Sandbox, edits: &[&str]) -> Run {
    project.sh("mkfifo ../paused ../edited").ok();
    let editor = edits.iter().map(|edit| format!("cat ../paused; {edit}; cat ../edited\n"));
    project.write("../editor", String::from_iter(editor));
    std::thread::scope(|scope| {
        scope.spawn(|| project.sh("timeout 60 sh -e ../editor").ok());
        project.with("PAUSES", "1").cubuild("run --explain")
    })
}

#[test]
fn whatever_the_assembler_reads_counts() {
    for (statement, text) in [
        (r#"asm(".data\nv: .INCBIN \"part\"\n.text");"#, "VALUE"),
        (
            "asm(\".data\\nv:\\n\" /* Here. */ \"\\t.inc\" \"lude \\\"part\\\"\\n.text\");",
            ".ascii \"VALUE\"\n",
        ),
    ] {
        let main = format!("{statement}\nextern \"C\" char v[];\nint main() {{ return v[0]; }}\n");
        let project =
            app("sources = 'main.cpp'\ncxx-flags = '-Wa,-Inear,-Ifar'", &[("main.cpp", &main)]);
        for (path, value) in [("far/part", 'A'), ("far/part", 'B'), ("near/part", 'C')] {
            project.write(path, text.replace("VALUE", &value.to_string()));
            returns(&project, value as i32);
        }
    }
}

#[test]
fn has_include_counts_however_it_is_spelled() {
    let conditions = [
        "#if __has_include( \\\n  \"0.h\")",
        "#if __has_include(/* Optional. */ \"1.h\")",
        "#define ALIAS __has_include\n#if ALIAS(\"2.h\")",
        "#define HAVE(name) \\\n  __has_include(name)\n#if HAVE(\"deep/3.h\")",
    ];
    let terms = conditions.map(|condition| format!("{condition}\n+ 1\n#endif\n")).concat();
    let project = app(
        "sources = 'main.cpp'",
        &[("main.cpp", &format!("int main() {{ return 0\n{terms}; }}"))],
    );
    returns(&project, 0);
    for (found, header) in (1..).zip(["0.h", "1.h", "2.h", "deep/3.h"]) {
        project.write(header, "");
        returns(&project, found);
    }
}

#[test]
fn what_changes_while_it_is_read_leaves_the_step_stale_and_uncached() {
    let asks = "#if __has_include(<n.h>)\n#include <n.h>\n#else\n#define N 2\n#endif\nint main() { return N; }\n";
    for (set_up, change) in [
        ("ln -s v1 dep", "ln -sfn v2 dep"),
        ("mv v1 dep", "mv dep old && mv v2 dep"),
        ("mv v1 dep", "rm dep/n.h"),
        ("mv v1 dep", "cat v2/n.h > dep/n.h && touch -r v2/n.h dep/n.h"),
    ] {
        let files = [("main.cpp", asks), ("v1/n.h", "#define N 1\n"), ("v2/n.h", "#define N 2\n")];
        let project = app("sources = 'main.cpp'\ninclude-dirs = 'dep'", &files);
        project.sh(&format!("touch -r v2/n.h v1/n.h && {set_up}")).ok();
        let wrapper = format!("g++ \"$@\" || exit\ncase \"$*\" in *-c*main.cpp*) {PAUSE};; esac");
        let project =
            project.with("CXX", project.script("../tools/g++", &wrapper)).with("CC", "gcc");
        run_with_edits(&project, &[change]).status(1).has("not cached: ").has("n.h changed while");
        returns(&project, 2);
    }
}

#[test]
fn a_command_is_stale_if_it_saw_an_edit_that_was_then_taken_back() {
    let command = "[command.copy]\nrun = ['sh', 'copy.sh']\ninputs = 'n.in'\nstdout = 'n.h'";
    let script = format!("{PAUSE}\ncat n.in\n{PAUSE}\n");
    let files = [("main.cpp", RETURNS_N), ("copy.sh", &script), ("n.in", "#define N 1\n")];
    let project = app(&format!("sources = 'main.cpp'\ndeps = 'copy'\n{command}"), &files);
    run_with_edits(&project, &["echo '#define N 2' > n.in", "echo '#define N 1' > n.in"]).status(2);
    returns(&project, 1);
}

#[test]
fn whatever_the_linker_reads_counts() {
    for (settings, archiver_flags, library_path) in [
        ("libs = 'real'\nlib-dirs = 'vendor'", "rcsT", ""),
        ("libs = 'script'\nlib-dirs = 'vendor'", "rcs", ""),
        ("link-flags = ['-Wl,--whole-archive', '@list', '-Wl,--no-whole-archive']", "rcs", ""),
        ("libs = 'real'", "rcs", "vendor"),
    ] {
        let files = [
            ("main.c", "int value(void);\nint main(void) { return value(); }\n"),
            ("vendor/libscript.so", "INPUT(libreal.a)\n"),
            ("list", "vendor/libreal.a\n"),
        ];
        let project = app(&format!("sources = 'main.c'\n{settings}"), &files)
            .with("LIBRARY_PATH", library_path);
        for value in [1, 2] {
            project.write("vendor/v.c", format!("int value(void) {{ return {value}; }}\n"));
            project
                .sh(&format!("cd vendor && gcc -c v.c && ar {archiver_flags} libreal.a v.o"))
                .ok();
            project.cubuild("run").status(value);
            project.cubuild("build").idle();
        }
    }
}

#[test]
fn options_files_count_to_any_depth() {
    let settings = "sources = ['main.cu', 'host.c']\ncuda-flags = ['--options-file', 'outer']\nc-flags = '@outer.rsp'";
    let files = [
        ("main.cu", "extern \"C\" int host;\nint main() { return host + N; }\n"),
        ("host.c", "int host = 10 * N;\n"),
        ("outer", "--options-file inner"),
        ("outer.rsp", "@inner"),
    ];
    let project = app(settings, &files);
    for value in [1, 2] {
        project.write("inner", format!("-DN={value}"));
        returns(&project, 11 * value);
    }
}

#[test]
fn the_times_of_equal_headers_count_where_they_decide_what_gcc_includes() {
    let main = "int main() { return 0\n#include \"a/twin.h\"\n#include \"b/twin.h\"\n; }\n";
    let twin = "#pragma once\n+ 1\n";
    for source in ["main.cpp", "main.cu"] {
        let files = [(source, main), ("a/twin.h", twin), ("b/twin.h", twin)];
        let project = app(&format!("sources = '{source}'"), &files);
        project.sh("touch -d 2020-01-01 */twin.h").ok();
        project.cubuild("run").status(1);
        project.sh("touch -d 2021-01-01 b/twin.h").ok();
        returns(&project, 2);
    }
}

#[test]
fn a_commands_undeclared_input_counts_and_is_named() {
    let command = "[command.header]\nrun = ['python3', 'header.py']\nstdout = 'n.h'";
    let script = "import glob, helper\nprint('#define N', helper.BASE + len(glob.glob('parts/*')) + int(open('n.txt').read()))\n";
    let files = [
        ("main.cpp", RETURNS_N),
        ("header.py", script),
        ("helper.py", "BASE = 10\n"),
        ("parts/a", ""),
        ("n.txt", "1"),
    ];
    let project = app(&format!("sources = 'main.cpp'\ndeps = 'header'\n{command}"), &files);
    let first = project.cubuild("run --explain").status(12);
    let named: Vec<&str> =
        first.text.split("it read ").skip(1).filter_map(|rest| rest.split(',').next()).collect();
    assert_eq!(named, ["helper.py", "n.txt"], "{}", first.text);
    first.has("Ninja and Make need it in `inputs`");
    for (path, text, status) in
        [("n.txt", "2", 13), ("helper.py", "BASE = 100\n", 103), ("parts/b", "", 104)]
    {
        project.write(path, text);
        project.cubuild("run").status(status);
        project.cubuild("build").idle();
    }
}

#[test]
fn a_program_that_a_compiler_wrapper_runs_counts() {
    let project = app("sources = 'main.cpp'", &[("main.cpp", "int main() { return N; }\n")]);
    let wrapper = project.script("../tools/g++", "exec \"$(dirname \"$0\")/inner\" \"$@\"");
    let project = project.with("CXX", wrapper).with("CC", "gcc");
    for value in [1, 2] {
        project.script("../tools/inner", &format!("exec g++ -DN={value} \"$@\""));
        returns(&project, value);
    }
}

#[test]
fn a_compiler_that_cannot_be_watched_runs_in_every_build_unless_its_dependency_file_is_trusted() {
    let wrapper = "#include <unistd.h>\nint main(int count, char **args) {\n  char *env[] = {\"PATH=/usr/bin:/bin\", 0};\n  \
        args[0] = \"/usr/bin/g++\";\n  return execve(args[0], args, env);\n}\n";
    let files = [("main.cpp", RETURNS_N), ("../tools/wrapper.c", wrapper)];
    let plain = app("sources = 'main.cpp'\ninclude-dirs = '.'", &files);
    plain.sh("cd ../tools && gcc -static wrapper.c -o g++").ok();
    let project = plain.with("CXX", plain.outside("tools/g++")).with("CC", "gcc");
    project.write("n.h", "#define N 3\n");
    project.cubuild("run").status(3).has("could not be watched").has("runs in every build");
    project.cubuild("build").compiled(&["main.cpp"]).lacks("from the cache");

    let trusting = project.with("CUBUILD_OBSERVE", "0");
    for value in [1, 2] {
        trusting.write("n.h", format!("#define N {value}\n"));
        let run = trusting.cubuild("run --explain").status(value);
        run.has("known by its dependency file, as under Ninja");
        trusting.cubuild("build").idle();
    }
    trusting.sh("rm -r build").ok();
    trusting.cubuild("build").ok().lacks("from the cache");
}

#[test]
fn a_users_own_preload_still_applies_and_is_part_of_the_key() {
    let command =
        "[command.header]\nrun = ['sh', '-c', 'echo \"#define N $(id -u)\"']\nstdout = 'n.h'";
    let project = app(
        &format!("sources = 'main.cpp'\ndeps = 'header'\n{command}"),
        &[("main.cpp", RETURNS_N)],
    );
    for value in [41, 42] {
        project.write("../id.c", format!("int geteuid(void) {{ return {value}; }}\n"));
        project.sh(&format!("gcc -shared -fPIC ../id.c -o ../id{value}.so")).ok();
        let project = project.with("LD_PRELOAD", project.outside(&format!("id{value}.so")));
        project.cubuild("run --explain").status(value).lacks("as under Ninja");
        project.cubuild("build").idle();
    }
}
