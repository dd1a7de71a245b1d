//! A host compile that starts from a precompiled header gives the object of a cold one.

use cubuild_tests::{Run, Sandbox};

const USED: &str = "the host compiler starts from a precompiled header";

/// Builds two sources that begin with `header`, and asserts that the objects are as without a header.
fn build(extension: &str, header: &str, body: &str) -> Run {
    let manifest = format!(
        "[project]\narchitectures = '80'\n[target.k]\nkind = 'static'\nsources = '*.{extension}'\n"
    );
    let project = Sandbox::new(&manifest, &[("common.h", header)]).with("CUBUILD_EAGER", "1");
    let names = ["one", "other"];
    for name in names {
        project.write(
            &format!("{name}.{extension}"),
            format!("#include \"common.h\"\n{}\n", body.replace("NAME", name)),
        );
    }
    let objects =
        || names.map(|name| project.bytes(&format!("build/release/obj/k/{name}.{extension}.o")));
    let run = project.cubuild("build -j2 --explain").ok();
    let warm = objects();
    project.cubuild("clean").ok();
    project
        .cubuild("build --no-cache --explain --without precompiled-headers")
        .ok()
        .lacks("precompiled");
    assert!(warm == objects(), "the objects differ:\n{}", run.text);
    run
}

#[test]
fn for_cxx_sources() {
    let header = "#pragma once\n#include <vector>\nstatic int counted = __COUNTER__;\n";
    let body = "int NAME(int n) { return std::vector<int>(n).size() + counted++ + __COUNTER__; }";
    build("cpp", header, body)
        .has(&format!("one.cpp (k): {USED}"))
        .has(&format!("other.cpp (k): {USED}"));
}

#[test]
fn for_the_host_code_of_cuda_sources() {
    let header = "#pragma once\n#include <vector>\nnamespace { int calls; }\n";
    let body = "namespace { __global__ void k() {} }\nint NAME(int n) { k<<<1, 1>>>(); return std::vector<int>(n).size() + calls++; }";
    build("cu", header, body)
        .has(&format!("one.cu (k): {USED}"))
        .has(&format!("other.cu (k): {USED}"));
}

#[test]
fn a_name_from_an_anonymous_namespace_as_text_means_a_cold_compile() {
    let header = "#pragma once\n#include <typeinfo>\nnamespace { struct Own {}; }\n";
    build("cu", header, "const char *NAME() { return typeid(Own).name(); }")
        .has("in an anonymous namespace")
        .lacks(USED);
}

#[test]
fn what_a_precompiled_header_would_change_keeps_it_from_being_made() {
    let size = "struct S { char c; int i; };\nint NAME() { return sizeof(S) + N; }";
    for (header, why) in [
        ("#pragma once\n#pragma pack(1)\n#define N 1\n", "a pragma reaches past the headers"),
        (
            "#ifdef N\n#undef N\n#define N 2\n#else\n#define N 1\n#endif\n",
            "does something each time",
        ),
        (
            "#pragma once\n#define N sizeof name\nconst char name[] = __BASE_FILE__;\n",
            "asks how it was included",
        ),
    ] {
        build("cpp", header, size).has(why).lacks(USED);
    }
}

#[test]
fn two_equal_headers_stay_two() {
    let twin = "#pragma once\n+ 1\n";
    let header = "#pragma once\nconst int one = 0\n#include \"a/twin.h\"\n;\n";
    let project = Sandbox::new(
        "[target.app]\nkind = 'executable'\nsources = '*.cpp'\n",
        &[
            ("common.h", header),
            ("a/twin.h", twin),
            ("b/twin.h", twin),
            ("other.cpp", "#include \"common.h\"\n"),
            (
                "main.cpp",
                "#include \"common.h\"\nint main() { return one\n#include \"b/twin.h\"\n; }\n",
            ),
        ],
    );
    project.sh("touch -d 2001-01-01 a/twin.h").ok();
    project
        .with("CUBUILD_EAGER", "1")
        .cubuild("run -j2 --explain")
        .status(2)
        .has("has the same text as a precompiled file");
}

#[test]
fn a_warning_comes_from_a_cold_compile() {
    let header = "#pragma once\n[[deprecated]] inline int old() { return 1; }\n";
    let run =
        build("cpp", header, "int NAME() { return old(); }").lacks(USED).lacks("cubuild-headers");
    assert_eq!(run.text.matches("is deprecated").count(), 2, "{}", run.text);
}

#[test]
fn few_sources_or_small_headers_get_none() {
    let project = Sandbox::new(
        "[target.k]\nkind = 'static'\nsources = '*.cpp'\n",
        &[("common.h", "#pragma once\n")],
    );
    let add = |number: usize| project.write(&format!("{number}.cpp"), "#include \"common.h\"\n");
    (0..3).for_each(add);
    project.cubuild("build -j2 --explain").ok().lacks("precompiled");
    (3..30).for_each(add);
    project.cubuild("build -j2 --explain").ok().has("the headers are too small").lacks(USED);
}
