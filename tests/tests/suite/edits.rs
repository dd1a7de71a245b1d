//! An edit costs only the phases that can see it, and the result is that of a build from nothing.

use std::path::Path;

use cubuild_tests::{Run, Sandbox, short_or_long, tools};

const HEADER: &str = "#pragma once\nstruct Pair { int a, b; };\nvoid launch(Pair *pair);\n";

const SOURCE: &str = "#include \"api.h\"\nstatic __global__ void k(Pair *p) { p->b = p->a + 1; }\n\
    void launch(Pair *pair) { k<<<1, 1>>>(pair); }\n";

const OBJECT: &str = "build/release/obj/k/k.cu.o";

/// A project that has been built, and that takes the cut-off however quick its kernels are.
fn built(cuda: &Path, settings: &str) -> Sandbox {
    let manifest = format!(
        "[project]\nname = 'p'\narchitectures = '80'\n[target.k]\nkind = 'object'\nsources = 'k.cu'\n{settings}"
    );
    let project = Sandbox::new(&manifest, &[("api.h", HEADER), ("k.cu", SOURCE)]);
    let project = project.with("CUDA_HOME", cuda).with("CUBUILD_EAGER", "1");
    project.cubuild("build").ok();
    project
}

/// Builds after an edit, and asserts that the object is the one that no cache has a part in.
fn after(project: &Sandbox, file: &str, from: &str, to: &str) -> Run {
    project.edit(file, from, to);
    let run = project.cubuild("build --explain").ok();
    let object = project.bytes(OBJECT);
    std::fs::remove_file(project.path(OBJECT)).unwrap();
    project.cubuild("build --no-cache").compiled(&["k.cu"]);
    assert!(object == project.bytes(OBJECT), "the object differs:\n{}", run.text);
    run
}

#[test]
fn a_kernels_body_does_not_reach_the_host_compiler() {
    for cuda in tools::one_toolkit_or_both() {
        let project = built(&cuda, "");
        after(&project, "k.cu", "+ 1", "+ 2")
            .has("new input for cudafe++; cicc for 80; ptxas for 80; 1 came");
        project.edit("k.cu", "+ 2", "+ 3");
        project.cubuild("build --explain --verify").ok().has("verified").lacks("host compile");
    }
}

#[test]
fn a_host_declaration_does_not_reach_the_optimiser() {
    for (cuda, settings) in [(tools::cuda12(), "separable = true"), (tools::cuda13(), "")] {
        after(
            &built(&cuda, settings),
            "api.h",
            "void launch",
            "int query(const Pair &);\nvoid launch",
        )
        .has("the device code for 80 is as it was")
        .has("new input for cudafe++; host compile;");
    }
}

#[test]
fn raw_strings_of_several_lines_are_compared_like_other_code() {
    let project = built(&tools::cuda13(), "");
    // This header has such strings of its own, and so has CUB.
    let include = short_or_long("", "#include <cuda/atomic>\n");
    let text = format!("{include}__device__ const char TEXT[] = R\"(one \n\n)\";\nstruct");
    project.edit("api.h", "struct", &text);
    after(&project, "k.cu", "+ 1", "+ TEXT[p->b]");
    after(&project, "api.h", "void launch", "int query();\nvoid launch")
        .has("the device code for 80 is as it was");
    after(&project, "api.h", "struct", "// A comment.\nstruct").has("no compiler had new input");
    after(&project, "api.h", "one \n", "one\n").has("cicc optimises for 80 again");
}

#[test]
fn a_type_or_an_overload_outside_the_kernel_does() {
    let project = built(&tools::cuda13(), "");
    after(&project, "api.h", "int a, b", "int a, padding, b")
        .has("cicc optimises for 80 again")
        .has("ptxas for 80");
    project.edit(
        "api.h",
        "void launch",
        "template <class T> __device__ int more(T) { return 1; }\nvoid launch",
    );
    after(&project, "k.cu", "+ 1", "+ more(p->a)");
    after(
        &project,
        "api.h",
        "void launch",
        "inline __device__ int more(int) { return 2; }\nvoid launch",
    )
    .has("cicc optimises for 80 again");
}

#[test]
fn memory_tuning_leaves_no_trace_in_an_object() {
    for settings in ["", "host-flags = ['-frecord-gcc-switches']"] {
        let project = built(&tools::cuda13(), settings);
        let tuned = project.bytes(OBJECT);
        project.cubuild("build --without memory-tuning").compiled(&["k.cu"]);
        assert!(tuned == project.bytes(OBJECT), "the objects differ with `{settings}`");
    }
}

#[test]
fn quick_kernels_get_no_cut_off_and_both_shortcuts_can_be_switched_off() {
    let project = built(&tools::cuda13(), "").with("CUBUILD_WITHOUT", "host-half,device-cut-off");
    project.cubuild("build").compiled(&["k.cu"]);
    project.edit("api.h", "void launch", "int query();\nvoid launch");
    project.cubuild("build --explain").ok().has("cicc for 80").lacks("is as it was");
    project.edit("k.cu", "+ 1", "+ 2");
    project.cubuild("build --explain").ok().has("host compile");

    let project = project
        .with("CUBUILD_WITHOUT", "")
        .with("CUBUILD_EAGER", "")
        .with("CUBUILD_CACHE_DIR", project.outside("new"));
    project.cubuild("build").ok();
    project.edit("api.h", "query", "other");
    project.cubuild("build --explain").ok().has("cicc for 80").lacks("optimise");
}

#[test]
fn with_line_information_a_moved_line_does_not_reach_the_host_compiler() {
    let project = built(&tools::cuda13(), "lineinfo = true");
    after(&project, "k.cu", "static", "// A comment.\nstatic")
        .has("new input for cicc for 80; ptxas for 80;")
        .lacks("host compile");
    after(&project, "api.h", "struct", "// A comment.\nstruct")
        .has("new input for cicc for 80;")
        .lacks("ptxas");
}

#[test]
fn relative_debug_paths_serve_a_second_checkout() {
    let first =
        built(&tools::cuda13(), "lineinfo = true\ndebug = true\nrelative-debug-paths = true");
    let second = first.sibling("second");
    second.sh("cp ../project/*.* .").ok();
    second.cubuild("build --explain").ok().has("(from the cache)").lacks("split into phases");
    // ptxas notes the time of each source in its line table.
    second.sh(&format!("touch -r ../project/k.cu k.cu && rm {OBJECT}")).ok();
    second.cubuild("build --no-cache --verify").ok().has("verified");
    assert!(first.bytes(OBJECT) == second.bytes(OBJECT));
    let ptx =
        Run::of(second.command(tools::program("cuobjdump")).args(["--dump-ptx", OBJECT])).ok();
    ptx.has("\"./k.cu\"").lacks(&format!(".file 1 \"{}", second.root.display()));
}
