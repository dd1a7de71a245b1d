//! All sources of a target get one standard, one order of include directories, and one forced include.

use cubuild_tests::{Sandbox, tools};

/// A program that prints what the macro `ANSWER` of `answer.h` is in a CUDA source and in a C++ one.
fn project(answer: &str, files: &[(&str, &str)]) -> Sandbox {
    let main = "#include <iostream>\n#include \"answer.h\"\nlong other();\nint main() { std::cout << ANSWER << ' ' << other(); }\n";
    let other = "#include \"answer.h\"\nlong other() { return ANSWER; }\n";
    let own = [("main.cu", main), ("other.cpp", other), ("answer.h", answer)];
    let project = Sandbox::new("", &[&own, files].concat());
    project.with("PKG_CONFIG_PATH", &project.root)
}

#[track_caller]
fn check(project: &Sandbox, settings: &str, answer: &str) {
    let target = "[target.app]\nkind = 'executable'\nsources = ['main.cu', 'other.cpp']";
    project.write("cubuild.toml", format!("{target}\n{settings}\n"));
    let run = project.cubuild("run").ok().lacks("warning");
    assert_eq!(run.stdout, format!("{answer} {answer}"), "{settings}");
}

fn package(flags: &str) -> String {
    format!("Name: x\nDescription: x\nVersion: 1\nCflags: {flags}\n")
}

#[test]
fn a_dependency_raises_the_standard_and_never_lowers_it() {
    let (old, new) = (package("-std=c++14"), package("-std=gnu++2a"));
    let project = project("#define ANSWER __cplusplus\n", &[("old.pc", &old), ("new.pc", &new)]);
    let interface = "deps = 'lib'\n[target.lib]\nkind = 'interface'";
    for (settings, standard) in [
        ("std = 'c++20'\ndeps = 'pkg::old'".to_owned(), "202002"),
        ("deps = 'pkg::old'".to_owned(), "201703"),
        ("std = 'c++17'\ndeps = ['pkg::new', 'pkg::old']".to_owned(), "202002"),
        (format!("std = 'c++14'\n{interface}\nmin-std = 'c++20'"), "202002"),
        (format!("std = 'c++20'\n{interface}\nmin-std = 'c++17'"), "202002"),
        (format!("std = 'c++17'\n{interface}\ncuda-flags = '-std=c++20'"), "202002"),
        ("std = 'c++17'\ncompile-flags = '-std=c++20'".to_owned(), "202002"),
    ] {
        check(&project, &settings, standard);
    }
}

#[test]
fn a_forced_include_is_read_once() {
    let forcing = package("-include ${pcfiledir}/first.h");
    let header = "#pragma once\nstruct First { int value = 5; };\n";
    let project =
        project("#define ANSWER First{}.value\n", &[("first.h", header), ("x.pc", &forcing)]);
    check(&project, "compile-flags = ['-include', 'first.h']", "5");
    check(&project, "deps = 'pkg::x'", "5");
}

#[test]
fn include_directories_have_one_order() {
    let flags = package("-I${pcfiledir}/flag");
    let files = [
        ("setting/cuda_occupancy.h", "#define ANSWER 1\n"),
        ("flag/cuda_occupancy.h", "#define ANSWER 2\n"),
        ("x.pc", &flags),
    ];
    // The toolkit has a header of this name too, and comes last.
    let project = project("#include <cuda_occupancy.h>\n", &files);
    for (settings, answer) in [
        ("system-include-dirs = 'setting'", "1"),
        ("include-dirs = 'setting'\ncompile-flags = '-Iflag'", "1"),
        ("system-include-dirs = 'setting'\ncompile-flags = ['-isystem', 'flag']", "1"),
        ("system-include-dirs = 'setting'\ncompile-flags = '-Iflag'", "2"),
        ("deps = 'pkg::x'", "2"),
    ] {
        check(&project, settings, answer);
    }
    check(&project.with("CUDA_HOME", tools::cuda12()), "system-include-dirs = 'setting'", "1");
}

#[test]
fn the_compilers_own_directory_may_be_named_in_any_spelling() {
    let project = project("#include <cmath>\n#define ANSWER long(std::sqrt(9.0))\n", &[]);
    project.sh("ln -s /usr/include linked").ok();
    check(&project, "system-include-dirs = ['linked', '/usr/include/../include']", "3");
    check(&project, "compile-flags = ['-isystem', 'linked']", "3");
}
