//! Front ends that are forked behind shared headers give what cold ones give.

use std::collections::BTreeMap;
use std::path::Path;

use cubuild_tests::{Sandbox, device_code, tools};

const COMMON: &str = r#"#pragma once
#include <cstdio>
#include "factor.h"
namespace { __device__ int calls; }
template <class T> __device__ T scaled(T x) { calls++; return x * FACTOR; }
constexpr int first = __COUNTER__;
"#;

const FORKED: [&str; 3] = ["the preprocessor", "cudafe++", "cicc for 80"];

fn source(name: &str) -> String {
    format!(
        "#include \"common.h\"\n\n__global__ void {name}(int *p) {{ *p = scaled(*p) + 1 + first + __COUNTER__; }}\n\
         void launch_{name}() {{ {name}<<<1, 1>>>(nullptr); printf(\"%s %d\\n\", __FILE__, __LINE__); }}\n"
    )
}

/// A library of one source for each of `names`, which all begin with the same header.
fn library(names: &[&str], settings: &str) -> Sandbox {
    let project = Sandbox::new(
        &format!(
            "[project]\narchitectures = '80'\n[target.k]\nkind = 'static'\nsources = '*.cu'\n{settings}"
        ),
        &[("common.h", COMMON), ("factor.h", "#define FACTOR 3\n")],
    );
    names.iter().for_each(|name| project.write(&format!("{name}.cu"), source(name)));
    project
}

fn object(project: &Sandbox, name: &str) -> Vec<u8> {
    project.bytes(&format!("build/release/obj/k/{name}.cu.o"))
}

/// Asserts that the object of `name` is the one that a build with cold front ends makes.
fn assert_as_cold(project: &Sandbox, name: &str) {
    let warm = object(project, name);
    project
        .cubuild("build --no-cache --explain --without warm-front-ends")
        .ok()
        .has("split into")
        .lacks("starts warm");
    assert!(warm == object(project, name), "the object of {name}.cu differs");
}

fn forks_are_as_cold_runs(cuda: &Path, settings: &str) {
    let project = library(&["one", "other"], settings).with("CUDA_HOME", cuda);
    let mut run = project.cubuild("build -j2 --explain").ok().lacks("starts cold");
    for tool in FORKED {
        run = run.forked(&format!("other.cu (k): {tool}"));
    }
    project.cubuild("cache stop").has("stopped 0 ");
    assert_as_cold(&project, "other");
}

#[test]
fn on_cuda_13() {
    forks_are_as_cold_runs(&tools::cuda13(), "");
}

#[test]
fn on_cuda_12_with_separable_code_and_line_information() {
    forks_are_as_cold_runs(&tools::cuda12(), "separable = true\nlineinfo = true");
}

#[test]
fn separable_sources_share_headers_that_have_static_kernels() {
    for cuda in [tools::cuda13(), tools::cuda12()] {
        let project = library(&["one", "other"], "separable = true").with("CUDA_HOME", cuda);
        let kernel = "template <class T> static __global__ void fill(T *p) { *p = 1; }\nconstexpr";
        project.edit("common.h", "constexpr", kernel);
        project.edit("other.cu", "printf", "fill<int><<<1, 1>>>(nullptr); printf");
        project.cubuild("build -j2 --explain").ok().forked("other.cu (k): cudafe++");
        assert_as_cold(&project, "other");
    }
}

#[test]
fn a_header_that_needs_the_sources_id_is_tried_once_and_then_left_out_of_the_head() {
    let project = library(&["one", "other"], "");
    // As it parses this, cicc names a template of the local type after the module id.
    let local_type = "#include <unordered_map>\nstatic bool is_known() {\n\
        struct Hash { size_t operator()(int key) const { return key; } };\n\
        static std::unordered_map<int, bool, Hash> known;\nreturn known.find(1) != known.end();\n}\n";
    let declarations = "void declared(int);\n".repeat(2000);
    project.edit("common.h", "constexpr", &format!("{local_type}{declarations}constexpr"));
    let heads_read = || {
        let run = project.cubuild("build -j2 --explain --message-format json").ok();
        let run = run.has("cicc for 80 starts warm").lacks("starts cold");
        run.stdout.matches(r#""phase":"cicc headers""#).count()
    };
    // The first build reads the self-check's head, the long one in vain, and the short one.
    assert_eq!(heads_read(), 3);
    project.edit("one.cu", "+ 1", "+ 2");
    project.edit("other.cu", "+ 1", "+ 2");
    assert_eq!(heads_read(), 1);
    assert_as_cold(&project, "one");
}

#[test]
fn diagnostics_keep_their_file_line_and_order() {
    let project = library(&["one", "other"], "");
    project.edit("common.h", "constexpr", "inline void shared() { int in_header; }\nconstexpr");
    project.edit(
        "one.cu",
        "\n\n",
        "\n#warning early\nstatic __device__ int f() { int in_source; return 0; }\n",
    );
    project.edit("other.cu", "scaled(*p)", "scaled(p)");
    let messages = |options: &str| {
        let run = project
            .cubuild(&format!("build --keep-going --no-cache --message-format json {options}"));
        let events = run.status(1).stdout;
        let events =
            events.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let ends = events.filter(|event| event["event"] == "finished");
        BTreeMap::from_iter(
            ends.map(|end| (end["description"].to_string(), end["output"].to_string())),
        )
    };
    let warm = messages("");
    let [one, other] = ["one", "other"].map(|name| &warm[&format!("\"compile {name}.cu (k)\"")]);
    assert!(one.contains("common.h(6): warning") && one.contains("one.cu(3): warning"), "{one}");
    assert!(other.contains("other.cu(3): error"), "{other}");
    assert_eq!(warm, messages("--without warm-front-ends"));
}

#[test]
fn kept_front_ends_serve_the_next_edit_until_a_header_changes() {
    let project = library(&["one"], "");
    let processes = || project.cubuild("build --keep-warm --message-format json").ok().stdout;
    let is_warmed_up = |events: String| events.contains(r#""phase":"cicc headers""#);
    assert!(is_warmed_up(processes()));
    project.edit("one.cu", "+ 1", "+ 2");
    assert!(!is_warmed_up(processes()));

    project.edit("factor.h", "3", "4");
    project
        .cubuild("build --keep-warm --explain")
        .ok()
        .has("a warm front end has ended, since")
        .forked("the preprocessor");
    assert_as_cold(&project, "one");
    // A header that appears earlier on the search path has not been read by any of them.
    project.edit("cubuild.toml", "[target.k]", "[target.k]\ninclude-dirs = 'near'");
    project.write("near/other.h", "");
    project.cubuild("build --keep-warm").ok();
    project.write("near/cstdio", "#include_next <cstdio>\n#error hidden\n");
    project.cubuild("build --keep-warm").status(1).has("#error hidden");

    project
        .sibling("else")
        .with("HOME", project.outside("else"))
        .cubuild("cache stop")
        .has("stopped 0 ");
    project.cubuild("cache stop").ok().lacks("stopped 0 ");
    project.cubuild("cache stop").has("stopped 0 ");
}

#[test]
fn launch_finds_them_from_one_command_to_the_next() {
    let project = library(&["one", "other"], "").with_path(tools::cuda13().join("bin"));
    let project = project.with("CUBUILD_EXPLAIN", "1").with("CUBUILD_KEEP_WARM", "1");
    project.cubuild("launch nvcc -arch=sm_80 -c one.cu -o one.o").ok();
    project
        .cubuild("launch nvcc -arch=sm_80 -c other.cu -o other.o")
        .ok()
        .has("cicc for 80 starts warm");
    project.cubuild("cache stop").has("stopped 4 ");
    project.sh("nvcc -arch=sm_80 -c other.cu -o plain.o").ok();
    assert_eq!(device_code(&project.path("other.o")), device_code(&project.path("plain.o")));
}

#[test]
fn a_front_end_that_fails_its_self_check_runs_cold() {
    let project = library(&["one", "other"], "");
    let toolkit = project.copy_of_the_toolkit();
    project.sh("mv ../toolkit/bin/cudafe++ ../toolkit/bin/real").ok();
    project.script("../toolkit/bin/cudafe++", "\"${0%/*}/real\" \"$@\" && echo \"process $$\" >&2");
    let run = project.with("CUDA_HOME", toolkit).cubuild("build -j2 --explain").ok();
    run.has("cudafe++ fails its self-check")
        .lacks("cudafe++ starts warm")
        .lacks("cudafe++ reads the shared headers")
        .has("cicc for 80 starts warm");
}

#[test]
fn a_shortcut_that_does_not_exist_is_refused() {
    let project = library(&["one"], "");
    project.cubuild("build --without warmth").status(2).has("there are host-half, warm-front-ends");
    project
        .with("CUBUILD_WITHOUT", "warmth")
        .cubuild("build")
        .status(2)
        .has("CUBUILD_WITHOUT is wrong");
    project.cubuild("build --keep-warm --backend ninja").status(2).has("for the direct backend");
}

#[test]
fn a_flag_that_is_not_known_to_be_safe_means_a_cold_run() {
    let project = library(&["one", "other"], "lineinfo = true\ncuda-flags = '-src-in-ptx'");
    let run = project.cubuild("build -j2 --explain --verify").ok();
    run.has("is not known to be safe").lacks("cicc for 80 starts warm");
}
