//! The shortcuts for a first build give the program and the messages of the whole work.

use cubuild_tests::{Sandbox, device_code, tools};

/// A library with each kind of effect that code can have without being named.
const LIBRARY: &str = r#"#pragma once
#include <cstdio>
inline int registered = 0;
template <class T> struct Registered { static inline int number = ++registered; };
inline int never_called() { return Registered<char>::number; }
inline void unused_helper() {}
struct Point { int x, y; int sum() const { return x + y; } int unused() const { return x; } };
constexpr int library_limit = 42;
inline int twice(int n) { return 2 * n; }
#ifdef __CUDACC__
template <class T> __global__ void fill(T *p) { *p = 1; }
template <class T> __device__ T counter;
inline void launch_int() { fill<int><<<1, 1>>>(nullptr); }
inline void only_through_another() { launch_int(); }
template <class T> __global__ void clear(T *p) { *p = 0; }
template <class T> void named_for_the_device_link() { clear<T><<<1, 1>>>(nullptr); }
inline void *address_of_counter() { return &counter<long>; }
#endif
"#;

const MAIN: &str = r#"#include <library.h>
int main() {
    Point point{twice(1), 3};
    std::printf("%d %d %d\n", registered, point.sum(), __LINE__);
}
"#;

/// A program of one source, whose library is installed outside the project.
fn program(source: &str, settings: &str) -> Sandbox {
    let project = Sandbox::new("", &[(source, MAIN)]).with("CUBUILD_EAGER", "1");
    project.write("../installed/library.h", LIBRARY);
    project.write(
        "cubuild.toml",
        format!(
            "[project]\narchitectures = '80'\nstd = 'c++17'\n[target.app]\nkind = 'executable'\n\
             sources = '{source}'\nsystem-include-dirs = '{}'\n{settings}",
            project.outside("installed").display()
        ),
    );
    project
}

#[test]
fn kernels_and_initialisers_that_nothing_names_stay() {
    for cuda in tools::one_toolkit_or_both() {
        for settings in ["", "separable = true"] {
            let project = program("main.cu", settings).with("CUDA_HOME", &cuda);
            let run = project.cubuild("build --explain --verify").ok().lacks("without pruning");
            run.has("the host's text is pruned").has("the text for 80 is pruned").has("verified");
            project.sh("build/release/bin/app").ok().has("1 5 4");
            let code = device_code(&project.path("build/release/obj/app/main.cu.o")).concat();
            assert!(code.contains("_Z4fillIiEvPT_"), "{code}");
        }
    }
}

#[test]
fn a_cxx_source_is_pruned_and_a_debugger_still_knows_its_library() {
    let project = program("main.cpp", "");
    let run = project.cubuild("build --profile debug --explain --verify").ok();
    run.has("its text is pruned").has("verified");
    project.sh("build/debug/bin/app").ok().has("1 5 4");
    let session = |options: &str| {
        project.cubuild(&format!("build --profile debug {options}")).ok();
        let questions =
            ["ptype Point", "print library_limit", "info line twice", "info scope main"];
        let mut gdb = project.command(tools::program("gdb"));
        gdb.args(["-batch", "-nx", "build/debug/bin/app"]);
        cubuild_tests::Run::of(gdb.args(questions.iter().flat_map(|text| ["-ex", text]))).ok().text
    };
    let pruned = session("");
    assert!(pruned.contains("unused(") && pruned.contains("= 42"), "{pruned}");
    assert_eq!(pruned, session("--without pruning"));
}

#[test]
fn errors_and_warnings_in_the_users_code_are_those_of_the_whole_text() {
    for source in ["main.cu", "main.cpp"] {
        let project = program(source, "compile-flags = '-Wall'");
        let messages = |options: &str, status| {
            let run = project.cubuild(&format!("build --no-cache {options}")).status(status);
            let lines =
                run.text.lines().filter(|line| line.contains(source) && line.contains(": "));
            lines.map(str::to_owned).collect::<Vec<_>>().join("\n")
        };
        let faults = [
            ("int main", "inline void idle() { int spare; }\nint main", "spare", 0),
            ("int spare;", "int spare = NULL;", "spare", 0),
            ("twice(1)", "twice()", "twice", 1),
            ("twice()", "unused_helpr()", "unused_helpr", 1),
        ];
        for (old, new, word, status) in faults {
            project.edit(source, old, new);
            let pruned = messages("", status);
            assert!(status == 1 || pruned.contains(word), "{pruned}");
            assert_eq!(pruned, messages("--without pruning", status));
        }
    }
}

#[test]
fn a_configure_check_sees_an_error_in_code_that_it_does_not_use() {
    let project = program("main.cpp", "").with("CUBUILD_EAGER", "");
    let broken = "#include <regex>\n#include <random>\ninline void unused() { no_such_name(); }\n";
    project.write("../installed/broken.h", broken);
    project.write("check.cpp", "#include <broken.h>\nint main() { return 0; }\n");
    let flags =
        format!("-isystem {} -c check.cpp -o check.o", project.outside("installed").display());
    project.cubuild(&format!("launch -- g++ {flags}")).status(1).has("no_such_name");
}

#[test]
fn an_object_is_the_same_however_many_threads_ptxas_has_had() {
    let kernels =
        (0..4).map(|n| format!("__global__ void k{n}(float *p) {{ *p = sinf(*p + {n}); }}\n"));
    let manifest = "[project]\narchitectures = '80'\n[target.k]\nkind = 'static'\nsources = 'k.cu'";
    let project = Sandbox::new(manifest, &[("k.cu", &String::from_iter(kernels))]);
    let object = |jobs: usize| {
        project.sh("rm -rf build").ok();
        let build = format!("build --no-cache --explain --verify -j{jobs}");
        let run = project.with("CUBUILD_EAGER", "1").cubuild(&build).ok().has("verified");
        let threads = run.text.split("ptxas has ").nth(1).unwrap()[..1].to_owned();
        (threads, project.bytes("build/release/obj/k/k.cu.o"))
    };
    let [(few, one), (many, other)] = [1, 8].map(object);
    assert!(few < many && one == other, "with {few} and {many} threads");
}

#[test]
fn an_object_is_the_same_if_its_host_code_was_compiled_beside_cicc() {
    let source = "__global__ void plain(float *p) { *p = 0; }\n\
        template <int N> __global__ void slow(float *p) {\n#pragma unroll\n\
        for (int i = 0; i < 200; ++i) p[i] = tanf(p[i + N]);\n}\n\
        template __global__ void slow<1>(float *);\n";
    let manifest = "[project]\narchitectures = '80'\n[target.k]\nkind = 'static'\nsources = 'k.cu'";
    let project = Sandbox::new(manifest, &[("k.cu", source)]).with("CUBUILD_EAGER", "1");
    let object = |options: &str| {
        project.sh("rm -rf build").ok();
        let run = project.cubuild(&format!("build --no-cache --explain -j4 {options}")).ok();
        (run.text.contains("while cicc optimised"), project.bytes("build/release/obj/k/k.cu.o"))
    };
    let [(is_early, early), (is_also_early, late)] = ["", "--without early-stubs"].map(object);
    assert!(is_early && !is_also_early && early == late);
}
