//! What a lazy build compiles, and what it leaves to ordinary ones.

use cubuild_tests::{Sandbox, images, short_or_long, tools};

use super::{APP, MANIFEST, compiles, project, run, run_app};

#[test]
fn the_next_build_compiles_the_kernels_that_ran_and_no_host_code() {
    let project = project();
    project.write("cubuild.toml", MANIFEST.replace("'app.cu'", "'app.cu'\nassertions = true"));
    let (device, host) = APP.split_once("template <int N> __global__").unwrap();
    project.write("value.cuh", device);
    project.write("app.cu", format!("#include \"value.cuh\"\ntemplate <int N> __global__{host}"));
    project.cubuild("build --lazy --explain").ok().has("each of its 2 kernels").lacks("ptxas");
    assert_eq!(images(&project.path("build/lazy/release/bin/app")), "");
    assert_eq!(compiles(&run_app(&project, "1 2").ok()), 2);
    let before = project.bytes("module-1.fatbin");

    project.edit("value.cuh", "return N", "__threadfence();\n    return N");
    let built = project.cubuild("build --lazy --explain").ok();
    built
        .has("compiles now, with 2 of its kernels")
        .has("no compiler had new input")
        .forked("cicc for 90");
    assert_eq!(compiles(&run_app(&project, "1").ok()), 0);
    assert_ne!(project.bytes("module-1.fatbin"), before);

    project.edit("value.cuh", "__threadfence();", "static_assert(N == 1, \"unseen\");");
    project.cubuild("build --lazy --explain").ok().has("compiles now, with 1 of its kernels");
    project.edit("value.cuh", "N == 1, \"unseen", "N == 2, \"seen");
    project.cubuild("build --lazy").status(1).has("value.cuh(4): error: static assertion failed");
}

#[test]
fn a_line_more_in_device_code_compiles_no_host_code_unless_an_assertion_moves() {
    // With this C library, `assert` asks for its place by built-ins.
    let project = project().with("CUBUILD_EXPLAIN", "1");
    let (device, host) = APP.split_once("template <int N> __global__").unwrap();
    project.write("value.cuh", device);
    project.write("app.cu", format!("#include \"value.cuh\"\ntemplate <int N> __global__{host}"));
    let build = || {
        let source = project.path("app.cu");
        project.cubuild(&format!(
            "launch --lazy {}/bin/nvcc -ccbin {} -c {}",
            tools::cuda13().display(),
            tools::current_gcc().display(),
            source.display()
        ))
    };
    build().ok();
    project.edit("value.cuh", "return N", "__threadfence();\n    return N");
    build().ok().has("no compiler had new input");
    project.edit("app.cu", "    assert", "\n    assert");
    build().ok().has("host compile");
}

#[test]
fn a_file_that_cannot_wait_compiles_at_once_and_says_why() {
    let manifest = "[project]\narchitectures = '90-real'\n\
        [target.separable]\nkind = 'object'\nsources = 'k.cu'\nseparable = true\n\
        [target.managed]\nkind = 'object'\nsources = 'managed.cu'\n\
        [target.ptx]\nkind = 'ptx'\nsources = 'k.cu'\n\
        [target.wrong]\nkind = 'object'\nsources = 'wrong.cu'\n";
    let files = [
        ("k.cu", "__global__ void k() {}\n"),
        ("managed.cu", "__managed__ int n;\n__global__ void k() { n++; }\n"),
        ("wrong.cu", "__global__ void k() {}\nint f() { return unknown; }\n"),
    ];
    let built = Sandbox::new(manifest, &files).cubuild("build --lazy --explain -k").status(1);
    let built = built.has("wrong.cu(2): error: identifier \"unknown\"").lacks("it is lazy");
    for why in
        ["it is separable code", "it has a managed variable", "its output is device code alone"]
    {
        assert!(
            built.text.contains(&format!("it is not lazy, and compiles whole: {why}")),
            "{why}"
        );
    }
}

#[test]
fn before_cxx17_a_template_compiles_with_all_its_instances() {
    let project = project();
    project.write("cubuild.toml", MANIFEST.replace("[target", "std = 'c++14'\n[target"));
    project.cubuild("build --lazy --explain").ok().has("before C++17");
    project.cubuild("inspect build/lazy/release/bin/app").status(2).has("of a lazy build");
    assert_eq!(run_app(&project, "1 2").ok().lacks("all of").stdout.lines().count(), 2);
}

#[test]
fn what_only_device_code_uses_is_not_called_unused() {
    let project = project();
    let flags = "cuda-flags = ['-Werror', 'all-warnings']\nhost-flags = ['-Wall', '-Wextra', '-Wunused-const-variable', '-Werror']\n";
    project.write("cubuild.toml", [MANIFEST, flags].concat());
    let own = "static const int offset = 4;\nstatic __device__ int twice(int n) { return 2 * n + offset; }\n";
    project.write("app.cu", [own, &APP.replace("N + 1000", "twice(N)")].concat());
    project.cubuild("build --lazy --explain").ok().has("it is lazy").lacks("warning");
    run_app(&project, "1").ok();
}

#[test]
fn the_stubs_suit_a_sanitizer_and_clang() {
    let project = project().with("ASAN_OPTIONS", "verify_asan_link_order=0");
    project.cubuild("build --lazy --sanitize address").ok();
    assert_eq!(compiles(&run(&project, "build/lazy/release+address/bin/app 1").ok()), 1);
    if short_or_long(false, true) {
        project.with("CXX", tools::clang_for_nvcc()).cubuild("build --lazy").ok();
        assert_eq!(compiles(&run_app(&project, "2").ok()), 1);
    }
}

#[test]
fn lazy_and_ordinary_builds_stay_apart_and_nothing_lazy_is_installed() {
    let project = project();
    project.write("cubuild.toml", "[project]\narchitectures = '90-real'\n[target.app]\nkind = 'executable'\nsources = 'app.cu'\n\
        [target.parts]\nkind = 'static'\nsources = 'app.cu'\n");
    project.cubuild("build").ok();
    let ordinary = project.bytes("build/release/bin/app");
    let lazy = project.with("CUBUILD_LAZY", "1");
    lazy.cubuild("build").ok();
    // With the static runtime and no driver, it ends as the ordinary program does.
    let statuses =
        ["build", "build/lazy"].map(|dir| project.sh(&format!("{dir}/release/bin/app 1")).status);
    assert!(statuses[0] == statuses[1] && statuses[0] > 0, "{statuses:?}");
    project.cubuild("build").idle();
    lazy.cubuild("build").idle();
    project.sh("mv build/lazy/release/lib/libparts.a .").ok();
    project.cubuild("clean").ok();
    assert!(!project.path("build").exists());
    project.cubuild("build").ok().has("2 from the cache");
    assert_eq!(project.bytes("build/release/bin/app"), ordinary);

    lazy.cubuild("install --prefix ../prefix").status(2).has("a lazy build has none");
    project.write("cubuild.toml", "[target.app]\nkind = 'executable'\nsources = 'empty.cpp'\nlibs = ['parts']\nlib-dirs = '.'\ndeps = 'cuda::cudart'\n");
    project.write("empty.cpp", "");
    project.cubuild("install --prefix ../prefix").has("bin/app` has objects of a lazy build");
    assert!(!project.outside("prefix").exists());
}
