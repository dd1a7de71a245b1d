//! Binaries that share a process each keep their own device code.

use cubuild_tests::{Sandbox, tools};

/// Stands in for the runtime's function, and prints each kernel with the binary that its code lies in.
const SPY: &str = r#"#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
static const char *file_of(const void *address) {
  Dl_info info;
  return dladdr(address, &info) ? strrchr(info.dli_fname, '/') + 1 : "?";
}
void **__cudaRegisterFatBinary(void **wrapper) { return wrapper; }
void __cudaRegisterFatBinaryEnd(void **handle) {}
void __cudaUnregisterFatBinary(void **handle) {}
void __cudaRegisterFunction(void **handle, const char *stub, char *name) {
  printf("%s has %s\n", file_of(handle[1]), name);
}
"#;

const KERNEL: &str =
    "extern \"C\" __global__ void KERNEL() {}\nextern \"C\" void ENTRY() { KERNEL<<<1, 1>>>(); }\n";
const MAIN: &str = "extern \"C\" void entry_a(), entry_b();\nint main(int count, char **) { if (count > 1) entry_a(), entry_b(); }\n";

/// What `program` registers as it starts, sorted.
fn registered(project: &Sandbox, program: &str) -> String {
    project.write("../spy.c", SPY);
    let line = format!("gcc -shared -fPIC ../spy.c -o ../spy.so && LD_PRELOAD=../spy.so {program}");
    let printed = project.sh(&line).ok().stdout;
    let mut lines: Vec<&str> = printed.lines().collect();
    lines.sort_unstable();
    lines.join(", ")
}

#[test]
fn two_builds_of_one_library_both_register_their_kernels() {
    let manifest = "[options]\nname = 'a'\n[target.ops]\nkind = 'shared'\nsources = 'k.cu'\nseparable = true\nruntime = 'shared'\n\
                    output-name = '${option.name}'\ndefines = ['KERNEL=kernel_${option.name}', 'ENTRY=entry_${option.name}']\n";
    for (cuda, backend) in [(tools::cuda13(), "direct"), (tools::cuda12(), "ninja")] {
        let project = Sandbox::new(manifest, &[("k.cu", KERNEL), ("main.cpp", MAIN)]);
        let project = project.with("CUDA_HOME", cuda);
        for name in ["a", "b"] {
            let options = format!("--backend {backend} --set name={name} --build-dir {name}");
            project.cubuild(&format!("build {options}")).ok();
        }
        project.sh("cp ?/release/lib/*.so . && g++ main.cpp liba.so libb.so -Wl,-rpath,$PWD").ok();
        assert_eq!(registered(&project, "./a.out"), "liba.so has kernel_a, libb.so has kernel_b");
    }
}

#[test]
fn libraries_and_a_program_with_a_common_archive_each_register_it() {
    let manifest = r#"
[project]
separable = true
runtime = "shared"
[target.common]
kind = "static"
sources = "common.cu"
[target.a]
kind = "shared"
sources = "k.cu"
defines = ["KERNEL=kernel_a", "ENTRY=entry_a"]
deps = "common"
[target.b]
kind = "shared"
sources = "k.cu"
defines = ["KERNEL=kernel_b", "ENTRY=entry_b"]
deps = "common"
[target.app]
kind = "executable"
sources = ["main.cpp", "k.cu"]
defines = ["KERNEL=kernel_app", "ENTRY=entry_app"]
deps = ["a", "b", "common"]
"#;
    let calling =
        format!("__device__ void common();\n{}", KERNEL.replacen("{}", "{ common(); }", 1));
    let common = "__device__ void common() {}\nextern \"C\" __global__ void kernel_common() {}\n";
    let project =
        Sandbox::new(manifest, &[("k.cu", &calling), ("common.cu", common), ("main.cpp", MAIN)]);
    project.cubuild("build").ok();
    assert_eq!(
        registered(&project, "build/release/bin/app"),
        "app has kernel_app, app has kernel_common, liba.so has kernel_a, liba.so has kernel_common, \
         libb.so has kernel_b, libb.so has kernel_common"
    );
    project
        .sh("cd build/release && nm -D bin/app lib/*.so")
        .ok()
        .lacks("__fatbinwrap")
        .lacks("__cudaRegisterLinkedBinary");
}
