//! An emulated build is an ordinary one, for every backend, the cache and Cargo.

use cubuild_tests::Sandbox;

use super::{APP, program, sharing_the_emulator};
use crate::build_scripts::{cargo, package_with};

const MAIN: &str = r#"#include "value.cuh"
extern __device__ int offset;
extern __managed__ int result;
__device__ int doubled(int);
__global__ void k() { result = doubled(VALUE) + offset; }
int main() {
  int one = 1;
  cudaMemcpyToSymbol(offset, &one, sizeof one);
  k<<<1, 1>>>();
  cudaDeviceSynchronize();
  return result;
}
"#;
const OTHER: &str = "__device__ int offset;\n__managed__ int result;\n__device__ int doubled(int x) { return 2 * x; }\n";
const ONLY_FOR_DEVICE: &str =
    "#ifdef __CUDA_ARCH__\n#include \"device.h\"\n#else\n#define VALUE 0\n#endif\n";

fn separable_project() -> Sandbox {
    let files = [
        ("main.cu", MAIN),
        ("other.cu", OTHER),
        ("value.cuh", ONLY_FOR_DEVICE),
        ("device.h", "#define VALUE 10\n"),
    ];
    sharing_the_emulator(Sandbox::new(&format!("{APP}separable = true\n"), &files))
}

#[test]
fn every_backend_follows_a_header_that_only_device_code_reads() {
    for backend in crate::BACKENDS {
        let project = separable_project();
        let run = || project.cubuild(&format!("run --emulate --backend {backend}"));
        run().status(21);
        project.cubuild(&format!("build --emulate --backend {backend}")).idle();
        project.edit("device.h", "10", "20");
        assert_eq!(
            run().status(41).steps(),
            ["compile main.cu (app)", "device-link app", "link app"]
        );
        assert!(project.path("build/emulated/release/bin/app").exists());
        project.cubuild("clean").ok();
        assert!(!project.path("build").exists());
    }
}

#[test]
fn the_cache_serves_it() {
    let project = separable_project();
    project.cubuild("run --emulate").status(21);
    project.cubuild("clean").ok();
    project.cubuild("run --emulate").status(21).has("from the cache");
}

#[test]
fn device_code_from_another_source_needs_separable() {
    let project = separable_project();
    project.edit("cubuild.toml", "separable = true", "");
    project.cubuild("build --emulate").status(1).has("doubled").has("`separable = true`");
}

#[test]
fn checks_budgets_and_device_files_are_as_for_a_gpu() {
    let more = "budget = { registers = 1 }\n[[target.app.when]]\nif.check = 'by-nvcc'\ndefines = 'BY_NVCC=7'\n\
        [check.by-nvcc]\ncompiles = 'int version = __CUDACC_VER_MAJOR__; __global__ void k() {}'\n\
        [target.code]\nkind = 'fatbin'\nsources = 'main.cu'\ndefines = 'BY_NVCC=0'\n";
    let project = program(more, "__global__ void k() {}\nint main() { return BY_NVCC; }\n");
    project.cubuild("build --emulate").ok();
    project.cubuild("run --emulate").status(7);
    let fatbin = project.path("build/emulated/release/device/code/main.fatbin");
    assert_eq!(cubuild_tests::images(&fatbin), "sm_80 compute_80");
}

#[test]
fn the_choice_can_be_remembered_and_commands_for_gpus_refuse_it() {
    let project = program(
        "test = true\n",
        "int main() { int n = 0; cudaGetDeviceCount(&n); return n != 1; }\n",
    );
    project.cubuild("test").status(1).has("`cubuild test --emulate`");
    project.cubuild("configure --emulate").ok();
    project.cubuild("test --parallel 2").ok().has("1 passed");
    for command in ["kernels", "asm k", "install --prefix out"] {
        project.cubuild(command).status(2).has("needs a build for a GPU");
    }
}

#[test]
fn the_old_flag_and_a_cross_build_lead_the_way() {
    let project = program("cuda-flags = '-deviceemu'\n", "int main() {}\n");
    project.cubuild("build").status(2).has("use `cubuild run --emulate`");
    project.cubuild("build --emulate").status(2).has("drop the flag").lacks("host-flags");
    project.cubuild("doctor").has("with --emulate\n  this toolchain can run them");
    project.cubuild("build --emulate --target aarch64-unknown-linux-gnu").status(2);
}

#[test]
fn a_build_script_emulates_when_a_variable_says_so() {
    let script = r#"cubuild::cargo::Build::new("k").sources(["k.cu"]).compile()?;"#;
    let kernel = "__managed__ int n;\n__global__ void k() { atomicAdd(&n, 1); }\n\
        extern \"C\" int count() { k<<<3, 14>>>(); cudaDeviceSynchronize(); return n; }\n";
    let main =
        "unsafe extern \"C\" { safe fn count() -> i32; }\nfn main() { print!(\"{}\", count()); }\n";
    let files = [("k.cu", kernel), ("src/main.rs", main)];
    let emulating = |name, features| {
        sharing_the_emulator(package_with(name, features, script, &files))
            .with("CUBUILD_EMULATE", "1")
    };
    assert_eq!(cargo(&emulating("emulated", "'emulate'"), "run").ok().stdout, "42");
    cargo(&emulating("featureless", ""), "run").status(101).has("turn on the feature `emulate`");
}

#[test]
fn the_dialect_is_that_of_nvcc_and_a_manifest_can_ask_for_emulation() {
    let source = r#"#include <cstdio>
        struct V { __host__ __device__ int f() const; };
        inline int V::f() const { return 7; }
        __global__ void k() { register int own = V().f(); printf("%d", own); }
        int main(int count, char**) {
          k << <1, 1 >> > ();
          return cudaDeviceSynchronize() + isnan(1.0f * count) + count - 2;
        }"#;
    let more = "host-flags = '-fno-gnu-unique'\ntest = true\nwhen = [{ if = { emulate = true }, args = ['small'] }]\n";
    let project = program(more, source);
    project.cubuild("test --emulate -v").ok().has("7");
}

#[test]
fn a_module_works_after_nvidias_runtime_has_been_loaded() {
    let kernel = "__managed__ int n;\n__global__ void k() { n = 5; }\n\
        extern \"C\" int f() { k<<<1, 1>>>(); return cudaDeviceSynchronize() + n; }\n";
    let script = "import ctypes, glob, sys\n\
        real = ctypes.CDLL(glob.glob(sys.argv[1] + '/lib/libcudart.so.*')[0], ctypes.RTLD_GLOBAL)\n\
        own = ctypes.CDLL('build/emulated/release/lib/m.so')\n\
        print(own.f(), real.cudaGetDeviceCount(ctypes.byref(ctypes.c_int())) != 0)\n";
    let manifest = "[target.m]\nkind = 'module'\nsources = 'k.cu'\n";
    let project =
        sharing_the_emulator(Sandbox::new(manifest, &[("k.cu", kernel), ("use.py", script)]));
    project.cubuild("build --emulate").ok();
    assert_eq!(project.sh("python3 use.py $CUDA_HOME").ok().stdout, "5 True\n");
}
