//! What cubuild cannot see of a step makes that step run again, unless the manifest vouches for it.

use cubuild_tests::Sandbox;

use crate::BACKENDS;
use crate::observing::returns;

/// A program that returns the number which the command `header` prints.
fn generated(command: &str, files: &[(&str, &str)]) -> Sandbox {
    let app = "[target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = 'header'\n";
    let main = [("main.c", "int main(void) { return\n#include <n.h>\n; }\n")];
    let manifest = format!("{app}[command.header]\nstdout = 'n.h'\n{command}\n");
    Sandbox::new(&manifest, &[&main, files].concat())
}

/// A program that returns the macro `N`.
fn compiled(settings: &str, files: &[(&str, &str)]) -> Sandbox {
    let main = "#if __has_include(<n.h>)\n#include <n.h>\n#endif\nint main() { return N; }\n";
    let manifest = format!("[target.app]\nkind = 'executable'\n{settings}\n");
    Sandbox::new(&manifest, &[&[("main.cpp", main), ("main.cu", main)], files].concat())
}

#[test]
fn a_command_runs_again_when_a_variable_changes_comes_or_goes() {
    for backend in BACKENDS {
        let project = generated("run = ['sh', '-c', 'printenv SIZE || echo 9']", &[]);
        for (value, status) in [("1", 1), ("2", 2), ("", 9), ("3", 3)] {
            let project = project.with("SIZE", value);
            project.cubuild(&format!("run --backend {backend}")).status(status);
            let other_shell = project.with("SHLVL", "7").with("OLDPWD", "/usr");
            other_shell.cubuild(&format!("build --backend {backend}")).idle();
        }
    }
}

#[test]
fn declared_variables_are_the_only_ones_that_count() {
    for backend in BACKENDS {
        let project = generated("run = ['printenv', 'SIZE']\nvariables = ['SIZE']", &[]);
        let run = format!("run --explain --backend {backend}");
        project.with("SIZE", "1").cubuild(&run).status(1);
        let changed = project.with("SIZE", "2").cubuild(&run).status(2);
        assert!(backend != "direct" || changed.text.contains("the variable SIZE changed"));
        let unrelated = project.with("SIZE", "2").with("OTHER", "1");
        unrelated.cubuild(&format!("build --backend {backend}")).idle();
        project.sh("grep -rl SIZE=2 build").status(1);
    }
}

#[test]
fn variables_count_behind_a_wrapper_and_not_without_one() {
    for sources in ["sources = 'main.cpp'", "sources = 'main.cu'"] {
        let project = compiled(sources, &[]);
        let wrapper = project.script("../tools/g++", "exec g++ $WRAPPED \"$@\"");
        for value in [1, 2] {
            let wrapped = project.with("CXX", &wrapper).with("CC", "gcc");
            returns(&wrapped.with("WRAPPED", format!("-DN={value}")), value);
        }
        project.edit("cubuild.toml", "sources", "defines = 'N=3'\nsources");
        project.cubuild("run").status(3);
        project.with("WRAPPED", "1").cubuild("build").idle();
    }
}

#[test]
fn the_program_that_path_leads_to_counts() {
    let command = generated("run = ['sh', '-c', 'number']\nvariables = []", &[]);
    let wrapped = compiled("sources = 'main.cpp'", &[]).with("CC", "gcc");
    let wrapper = wrapped.script("../tools/g++", "exec g++ -DN=$(number) \"$@\"");
    for project in [command, wrapped.with("CXX", wrapper)] {
        project.script("../far/number", "echo 1");
        project.script("../aside/number", "echo 3");
        let project = project.with_path(project.outside("far")).with_path(project.outside("near"));
        returns(&project, 1);
        project.script("../near/number", "echo 2");
        returns(&project, 2);
        project.sh("chmod -x ../near/number").ok();
        returns(&project, 1);
        returns(&project.with_path(project.outside("aside")), 3);
    }
}

#[test]
fn the_kind_of_thing_that_a_name_is_counts() {
    let lists = "import os\nprint(sum(1 + entry.is_dir() + 2 * entry.is_symlink() for entry in os.scandir('d')))";
    let asks = "if [ -p d/x ]; then echo 4; elif [ -L d/x ]; then echo 3; elif [ -d d/x ]; then echo 2; else echo 1; fi";
    for (program, script, of_pipe) in [("python3", lists, 1), ("sh", asks, 4)] {
        let project = generated(&format!("run = ['{program}', 'ask']"), &[("ask", script)]);
        for (make, status) in [("touch", 1), ("mkdir", 2), ("ln -s ../ask", 3), ("mkfifo", of_pipe)]
        {
            project.sh(&format!("mkdir -p d && rm -rf d/x && {make} d/x")).ok();
            project.cubuild("run").status(status);
        }
    }
}

#[test]
fn a_library_that_was_looked_for_in_vain_counts() {
    let tool = "#include <dlfcn.h>\n#include <stdio.h>\n\
        int main(int count, char **args) { puts(dlopen(args[1], RTLD_NOW) ? \"2\" : \"1\"); }\n";
    for (name, link_flags, library_path) in [
        ("./plugins/libplugin.so", "", ""),
        ("libplugin.so", "", "plugins"),
        ("libplugin.so", "-Wl,--enable-new-dtags,-rpath,$PWD/plugins", ""),
    ] {
        let project = generated(&format!("run = ['./tool', '{name}']"), &[("tool.c", tool)]);
        project.sh(&format!("gcc tool.c -o tool {link_flags} && mkdir plugins")).ok();
        let project = project.with("LD_LIBRARY_PATH", library_path);
        returns(&project, 1);
        project.sh("gcc -shared -x c /dev/null -o plugins/libplugin.so").ok();
        returns(&project, 2);
    }
}

const PRINTS_A_FILE: &str = "#include <fcntl.h>\n#include <unistd.h>\nint opened(const char *path);\n\
    int main(void) { char text[8]; return write(1, text, read(opened(\"n.txt\"), text, 8)) < 0; }\n";

#[test]
fn a_command_that_cannot_be_watched_runs_in_every_build_until_its_inputs_are_complete() {
    let opens =
        "#include <fcntl.h>\nint opened(const char *path) { return open(path, O_RDONLY); }\n";
    let files = [("tool.c", PRINTS_A_FILE), ("opens.c", opens), ("n.txt", "1")];
    let project = generated("run = ['./tool']", &files);
    project.sh("gcc -static tool.c opens.c -o tool").ok();
    project.cubuild("run --explain").status(1).has("unless it has `complete-inputs`");
    assert_eq!(project.cubuild("build").ok().steps(), ["generate header"]);
    project.write("n.txt", "2");
    project.cubuild("run").status(2);

    project.edit("cubuild.toml", "run =", "inputs = 'n.txt'\ncomplete-inputs = true\nrun =");
    returns(&project, 2);
    project.write("n.txt", "3");
    returns(&project, 3);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_file_that_a_command_opens_by_its_own_system_call_counts() {
    let opens = "int opened(const char *path) {\n  long number = 257;\n  \
        __asm__ volatile(\"syscall\" : \"+a\"(number) : \"D\"(-100L), \"S\"(path), \"d\"(0L) : \"rcx\", \"r11\");\n  \
        return number;\n}\n";
    let in_a_library =
        "gcc -O2 -shared opens.c -o libopens.so && gcc tool.c $PWD/libopens.so -o tool";
    for build in ["gcc -O2 tool.c opens.c -o tool", in_a_library] {
        let project =
            generated("run = ['./tool']", &[("tool.c", PRINTS_A_FILE), ("opens.c", opens)]);
        project.sh(build).ok();
        for value in [1, 2] {
            project.write("n.txt", value.to_string());
            project.cubuild("run").status(value);
        }
    }
}

#[test]
fn the_usual_tools_can_be_watched() {
    let cmake = cubuild_tests::tools::program("cmake");
    let tools =
        format!("{} -E true; $CUDA_HOME/bin/nvcc -V; $CUDA_HOME/bin/ptxas -V", cmake.display());
    let script =
        format!("set -e; ({tools}; python3 -V; gcc -v; id; git -v) >/dev/null 2>&1; echo 1");
    returns(&generated("run = ['sh', 'tools']", &[("tools", &script)]), 1);
}

#[test]
fn newer_ways_to_ask_about_a_file_are_seen() {
    for call in [
        "syscall(SYS_faccessat2, AT_FDCWD, \"x\", R_OK, 0)",
        "syscall(SYS_readlinkat, AT_FDCWD, \"x\", (char[9]){0}, 9)",
    ] {
        let tool = format!(
            "#include <fcntl.h>\n#include <stdio.h>\n#include <sys/syscall.h>\n#include <unistd.h>\n\
             int main(void) {{ puts({call} < 0 ? \"1\" : \"2\"); }}\n"
        );
        let project = generated("run = ['./tool']", &[("tool.c", &tool)]);
        project.sh("gcc tool.c -o tool").ok();
        returns(&project, 1);
        project.sh("ln -s tool x").ok();
        returns(&project, 2);
    }
}

#[test]
fn a_child_that_a_current_glibc_starts_with_no_variables_is_watched() {
    let tool = "#include <spawn.h>\n#include <sys/wait.h>\nint main(int, char **args) {\n  \
        int child; char *none[] = {nullptr};\n  \
        return pidfd_spawn(&child, args[1], nullptr, nullptr, args + 1, none) || wait(nullptr) < 0;\n}\n";
    let project = generated("run = ['./tool', '/bin/cat', 'n.txt']", &[("tool.cpp", tool)]);
    let with_its_glibc = "lib=$($CXX -print-sysroot)/lib64 && \
        $CXX tool.cpp -o tool -Wl,--as-needed,-rpath,$lib,-dynamic-linker,$(echo $lib/ld-linux*)";
    project.with("CXX", cubuild_tests::tools::current_gcc()).sh(with_its_glibc).ok();
    for value in [1, 2] {
        project.write("n.txt", value.to_string());
        returns(&project, value);
    }
}

#[test]
fn a_command_may_still_gain_privileges() {
    let here = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = here.lines().find(|line| line.starts_with("NoNewPrivs")).unwrap();
    let asks = format!("run = ['./as-owner', '-c', '{line}', '/proc/self/status']");
    let project = generated(&asks, &[]).with("CUBUILD", cubuild_tests::program());
    project.sh("cp $(which grep) as-owner && chmod u+s as-owner").ok();
    // The kernel lets an administrator watch a program without taking anything from it.
    let as_user = "$([ $(id -u) = 0 ] && echo setpriv --bounding-set -sys_admin)";
    project.sh(&format!("{as_user} $CUBUILD run")).status(1).lacks("error");
}

#[test]
fn a_header_counts_by_whatever_path_it_is_read() {
    for dir in ["/proc/self/cwd/some-cubuild-headers", "some-cubuild-headers"] {
        let project = compiled(&format!("sources = 'main.cpp'\ncxx-flags = '-I{dir}'"), &[]);
        for value in [1, 2] {
            project.write("some-cubuild-headers/n.h", format!("#define N {value}\n"));
            returns(&project, value);
        }
    }
}

#[test]
fn an_include_folder_that_was_dropped_as_a_duplicate_counts() {
    for sources in ["main.cpp", "main.cu"] {
        let settings =
            format!("sources = '{sources}'\ninclude-dirs = 'now'\nsystem-include-dirs = 'old'");
        let project =
            compiled(&settings, &[("old/n.h", "#define N 1"), ("new/n.h", "#define N 2")]);
        for (target, status) in [("old", 1), ("new", 2), ("old", 1)] {
            project.sh(&format!("ln -sfn {target} now")).ok();
            returns(&project, status);
        }
    }
}

#[test]
fn equal_headers_take_cache_space_in_proportion_to_their_number() {
    let [few, many] = [50, 500].map(|count| {
        let project = compiled("sources = 'main.cpp'\ndefines = 'N=0'\ninclude-dirs = '.'", &[]);
        (0..count).for_each(|number| project.write_now(&format!("{number}.h"), "#pragma once\n"));
        let includes = (0..count).map(|number| format!("#include <{number}.h>\n"));
        project.write("n.h", String::from_iter(includes));
        project.cubuild("build --explain").ok().lacks("not cached");
        let size = project.sh("find ../cache/compiles-* -type f -exec cat {} + | wc -c").stdout;
        size.trim().parse::<usize>().unwrap()
    });
    assert!(many < 12 * few, "{few} bytes, and {many} for ten times the headers");
}
