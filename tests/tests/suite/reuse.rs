//! A path causes a miss only if it reaches the result. Each kind of hit has a twin that must be refused.

use cubuild_tests::{Run, Sandbox, device_code, tools};

const KERNEL: &str = "__global__ void k(int *p) { *p = 1; }\n";

/// Two checkouts with these files, whose names differ in length.
fn checkouts(files: &[(&str, &str)]) -> [Sandbox; 2] {
    let first = Sandbox::named("one").with_path(tools::cuda13().join("bin"));
    [first.clone(), first.sibling("another")].map(|checkout| {
        files.iter().for_each(|(path, text)| checkout.write(path, text));
        checkout
    })
}

/// Compiles a checkout's `source` by its absolute path, as CMake would.
fn launch(checkout: &Sandbox, options: &str, command: &str, source: &str) -> Run {
    let source = checkout.path(source).display().to_string();
    checkout.cubuild(&format!("exec --explain {options} -- {command} -c {source} -o k.o")).ok()
}

/// What the program prints that the checkout's object is linked to.
fn output(checkout: &Sandbox) -> String {
    checkout.sh("nvcc -arch=sm_80 -L$CUDA_HOME/lib k.o -o app && ./app").ok().stdout
}

#[test]
fn a_default_argument_ties_a_result_only_once_it_is_used() {
    let manifest = "[project]\nname = 'p'\narchitectures = '80-real'\n[target.app]\nkind = 'executable'\nsources = 'k.cu'\n";
    let header = "struct Place { static constexpr int length_of_path(const char *file = __builtin_FILE()) { return *file ? 1 + length_of_path(file + 1) : 0; } };";
    let unused = header.replace("1 + length_of_path(file + 1)", "1");
    for (header, value, is_hit) in
        [(&*unused, "1", true), (header, "Place::length_of_path()", false)]
    {
        let source =
            format!("#include \"place.h\"\n__device__ int v = {value};\nint main() {{}}\n");
        let [first, second] =
            checkouts(&[("cubuild.toml", manifest), ("place.h", header), ("k.cu", &source)]);
        first.cubuild("build").ok();
        assert_eq!(second.cubuild("build").ok().text.contains("(from the cache)"), is_hit);
        let code = [first, second].map(|checkout| checkout.bytes("build/release/obj/app/k.cu.o"));
        assert_eq!(code[0] == code[1], is_hit);
    }
}

#[test]
fn equal_headers_in_another_environment_are_a_hit_unless_their_path_counts() {
    let main = "#include <cstdio>\n#include <lib.h>\nint main() { std::printf(\"%d\", value); }\n";
    let [project, _] = checkouts(&[
        ("k.cu", main),
        ("k.cpp", main),
        ("k.c", "#include <lib.h>\nint main(void) { __builtin_printf(\"%d\", value); }\n"),
    ]);
    for (compiler, source) in [("nvcc -arch=sm_80", "k.cu"), ("g++", "k.cpp"), ("gcc", "k.c")] {
        let build = |name: &str, value: &str| {
            let dir = project.outside(name).display().to_string();
            project
                .write(&format!("{dir}/include/lib.h"), format!("enum {{ value = {value} }};\n"));
            let run = launch(
                &project,
                "",
                &format!("{compiler} -MD -MF k.d -I{dir}/first -isystem {dir}/include"),
                source,
            );
            assert!(project.read("k.d").contains(&format!("{dir}/include/lib.h")));
            (run.text.contains("1 of 1 compiles"), output(&project))
        };
        assert_eq!(build("a", "1"), (false, "1".to_owned()));
        assert_eq!(build("bb", "1"), (true, "1".to_owned()), "{source}");
        assert_eq!(build("ccc", "2"), (false, "2".to_owned()));
        // A folder that the first environment lacks hides the header in this one.
        project.write("../d/first/lib.h", "enum { value = 3 };\n");
        assert!(
            launch(
                &project,
                "",
                &format!(
                    "{compiler} -I{0}/first -isystem {0}/include",
                    project.outside("d").display()
                ),
                source
            )
            .text
            .contains("0 of 1")
        );
        assert_eq!(output(&project), "3");
        let [short, long] = ["e", "eeee"].map(|name| build(name, "sizeof __FILE__"));
        assert_eq!(
            (long.0, long.1.parse::<i32>().unwrap() - short.1.parse::<i32>().unwrap()),
            (false, 3)
        );
    }
}

#[test]
fn the_times_of_equal_headers_count_only_if_a_second_reading_would() {
    let [project, _] = checkouts(&[(
        "k.cpp",
        "#include <cstdio>\nint n = 0\n#ifdef SUM\n#include <a.h>\n#include <b.h>\n#endif\n;\n\
        #include <a.h>\n#include <b.h>\nint main() { std::printf(\"%d\", n); }\n",
    )]);
    let empty = "#pragma once\n#include <vector>\nnamespace lib {\nstruct Later;\n}\n";
    for (flag, header, expected) in
        [("", empty, (true, "0")), ("-DSUM", "#pragma once\n+ 1\n", (false, "2"))]
    {
        let [_, copied] = [("first", 2001), ("copied", 2002)].map(|(name, year)| {
            let dir = project.outside(name).display().to_string();
            ["a", "b"].iter().for_each(|twin| project.write(&format!("{dir}/{twin}.h"), header));
            project
                .sh(&format!("touch -d 2001-01-01 {dir}/a.h && touch -d {year}-01-01 {dir}/b.h"))
                .ok();
            launch(&project, "", &format!("g++ {flag} -MD -MF k.d -I{dir}"), "k.cpp")
        });
        assert_eq!((copied.text.contains("1 of 1"), &*output(&project)), expected);
        assert!(project.read("k.d").contains("copied/b.h"));
    }
}

#[test]
fn an_include_directory_in_the_checkout_may_move_only_if_nothing_is_found_in_it() {
    let main = "#include <cstdio>\n#if __has_include(\"a/v.h\")\n#include \"a/v.h\"\n#else\n#define V 0\n#endif\nint main() { std::printf(\"%d\", V); }\n";
    let [project, _] = checkouts(&[("k.cpp", main), ("a/other.h", ""), ("b/other.h", "")]);
    let build = |dir: &str| {
        let run = launch(&project, "", &format!("g++ -I{}", project.path(dir).display()), "k.cpp");
        (run.text.contains("1 of 1"), output(&project))
    };
    assert_eq!([build("a"), build("b")], [(false, "0".to_owned()), (true, "0".to_owned())]);
    project.write("a/v.h", "#define V 1\n");
    assert_eq!(build("b").1, "1");
    build("a");
    project.write("b/v.h", "#define V 1\n");
    project.write("a/v.h", "#define V 2\n");
    assert_eq!(build("b").1, "2");
}

#[test]
fn a_path_in_a_check_of_the_host_leaves_the_device_half_a_hit() {
    let source = format!("#include <cstdio>\n{KERNEL}int main() {{ std::puts(__FILE__); }}\n");
    for flags in ["", "-g", "-rdc=true"] {
        let [first, second] = checkouts(&[("k.cu", &source)]);
        let command = format!("nvcc -arch=sm_80 {flags}");
        launch(&first, "", &command, "k.cu");
        let run = launch(&second, "--verify", &command, "k.cu");
        run.has("new input for cudafe++; host compile;");
        assert_eq!(output(&second).trim(), second.path("k.cu").to_str().unwrap());
        if flags == "-g" {
            second.sh("strings k.o").lacks(first.root.to_str().unwrap());
        }
    }
}

#[test]
fn a_path_that_reaches_the_device_code_is_compiled_in_each_checkout() {
    let assertion = "__assert_fail (\"x\", __builtin_FILE (), __builtin_LINE (), __extension__ __PRETTY_FUNCTION__)";
    for code in [
        "__global__ void k() { printf(\"%s\", __FILE__); }".to_owned(),
        format!("__global__ void k() {{ {assertion}; }}"),
        "template <int N> __global__ void k(int *p) { *p = N; }\n\
         template <int N> void fail(const char (&)[N]) { k<N><<<1, 1>>>(0); }\nvoid f() { fail(__FILE__); }".to_owned(),
    ] {
        let [first, second] = checkouts(&[("k.cu", &format!("#include <cassert>\n#include <cstdio>\n{code}\n"))]);
        launch(&first, "", "nvcc -arch=sm_80", "k.cu");
        let run = launch(&second, "", "nvcc -arch=sm_80", "k.cu").has("cicc for 80; ptxas");
        // No flag hides the path that cicc takes for a built-in.
        assert_eq!(run.text.contains("--hide-paths"), !code.contains(assertion), "{code}");
        assert_ne!(device_code(&first.path("k.o")), device_code(&second.path("k.o")), "{code}");
    }
}

#[test]
fn paths_are_hidden_only_on_request_and_the_summary_says_when_that_would_help() {
    let main = "#include <cstdio>\n#include <lib.h>\nnamespace { struct A {}; }\n\
        int main() { std::printf(\"%s %s %s\", __FILE__, lib(), __func__); }\n";
    let both = checkouts(&[("src/k.cu", main), ("src/k.cpp", main), (".git", "")]);
    for (compiler, source) in
        [("nvcc -arch=sm_80 -g", "src/k.cu"), ("g++ -g -fopenmp", "src/k.cpp")]
    {
        let build = |checkout: &Sandbox, options| {
            let dir = format!("{}-env/include", checkout.root.display());
            checkout
                .write(&format!("{dir}/lib.h"), "inline const char *lib() { return __FILE__; }\n");
            launch(checkout, options, &format!("{compiler} -I{dir}"), source)
        };
        let [first, second] = &both;
        build(first, "").lacks("--hide-paths");
        build(second, "").has("0 of 1").has("give `exec --hide-paths` in both places");
        assert!(output(second).starts_with(second.root.to_str().unwrap()));

        build(first, "--hide-paths").has("0 of 1");
        build(second, "--hide-paths").has("comes from the cache").has("1 of 1");
        assert_eq!(output(second), format!("{source} lib.h main"));
        second.sh("strings k.o").lacks(first.outside("").to_str().unwrap());
    }
}

#[test]
fn a_remote_cache_serves_the_device_half_to_another_checkout() {
    let source = format!("void fail(const char *);\n{KERNEL}void f() {{ fail(__FILE__); }}\n");
    let [first, second] = checkouts(&[("k.cu", &source)]).map(|checkout| {
        let remote = checkout.sibling("remote").root;
        let own = checkout.with("CUBUILD_CACHE_DIR", format!("{}-cache", checkout.root.display()));
        own.with("CUBUILD_REMOTE_CACHE", remote).with("CUBUILD_REMOTE_WRITE", "1")
    });
    launch(&first, "", "nvcc -arch=sm_80 -rdc=true", "k.cu");
    launch(&second, "", "nvcc -arch=sm_80 -rdc=true", "k.cu")
        .has("new input for cudafe++; host compile;");
}

#[test]
fn the_summary_counts_a_compile_for_which_no_compiler_ran() {
    let [project, _] = checkouts(&[("k.cu", KERNEL)]);
    launch(&project, "", "nvcc -arch=sm_80", "k.cu").lacks("no compiler ran");
    project.write("k.cu", format!("// A comment.\n{KERNEL}"));
    launch(&project, "", "nvcc -arch=sm_80", "k.cu")
        .has("0 of 1 compiles were cache hits; for 1 more, no compiler ran");
}
