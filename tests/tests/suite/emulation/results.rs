//! Emulated programs compute what a GPU does.

use std::collections::BTreeSet;

use cubuild_tests::{EMULATED_EXAMPLES, Sandbox, repository, short_or_long, tools};

use super::{program, sharing_the_emulator};

#[test]
fn the_conformance_suite_gives_what_a_gpu_has_recorded() {
    let project = sharing_the_emulator(Sandbox::named("conformance"));
    let suite = repository().join("tests/conformance");
    project.sh(&format!("cp -r '{}/.' . && rm -rf build", suite.display())).ok();
    let topics = project.sh("ls expected | wc -l").stdout;
    let all_passed = format!("{} passed, 0 failed, 0 skipped", topics.trim());
    project.cubuild("test --emulate").ok().has(&all_passed);
    let ordered = short_or_long("algorithms async_copies blas graphs groups lanes", "");
    project.cubuild(&format!("test --emulate --seed 1 {ordered}")).ok();
    project
        .with("CUBUILD_EMULATE_CHECK", "racecheck")
        .cubuild(&format!("test --emulate {ordered}"))
        .ok();

    // Each operation of PTX that is a function of the runtime must be called by some kernel.
    let operations = |files: &str| -> BTreeSet<String> {
        let symbols = project.sh(&format!("nm -D --without-symbol-versions {files}")).ok().stdout;
        let words = symbols.split_whitespace();
        words.filter(|word| word.starts_with("cubuild_ptx_")).map(str::to_owned).collect()
    };
    let runtime = "$(ldd build/emulated/release/bin/ptx | grep -o '/.*/libcubuild.*.so')";
    let supported = operations(runtime);
    assert!(!supported.is_empty());
    assert_eq!(operations(&format!("$(dirname {runtime})/../../kernels/*.so")), supported);
}

#[test]
fn the_examples_compute_their_answers() {
    for name in EMULATED_EXAMPLES {
        let project = sharing_the_emulator(Sandbox::example(name));
        project.cubuild("run --emulate").ok().has(", correct").lacks("WRONG");
    }
    let module = sharing_the_emulator(Sandbox::example("python-module"));
    module.cubuild("build --emulate").ok();
    module.sh("python3 build/emulated/release/lib/check.py").ok().has("correct").lacks("WRONG");
}

#[test]
fn a_new_project_is_told_of_emulation_and_then_has_its_answer() {
    let home = sharing_the_emulator(Sandbox::named("home"));
    home.cubuild("new hello").ok();
    home.cubuild("run -C hello").ok().has("no GPU was found; `cubuild run --emulate`");
    home.cubuild("run -C hello --emulate").ok().has("999 squared is 998001").lacks("no GPU");
    home.cubuild("run hello/src/main.cu --emulate").ok().has("999 squared is 998001");
}

#[test]
fn the_device_has_the_limits_of_the_chosen_architecture_even_for_host_code_alone() {
    let source = r#"#include <cstdio>
        #include <cuda_runtime.h>
        int main() {
          cudaDeviceProp p;
          cudaGetDeviceProperties(&p, 0);
          printf("%d.%d %zu %d", p.major, p.minor, p.sharedMemPerBlockOptin, p.maxThreadsPerMultiProcessor);
        }"#;
    let manifest =
        "[target.query]\nkind = 'executable'\nsources = 'main.cpp'\ndeps = 'cuda::cudart'\n";
    let project = sharing_the_emulator(Sandbox::new(manifest, &[("main.cpp", source)]));
    let limits = |options: &str| project.cubuild(&format!("run --emulate {options}")).ok().stdout;
    assert_eq!(limits(""), "8.0 166912 2048");
    assert_eq!(limits("--arch native"), "8.0 166912 2048");
    assert_eq!(limits("--arch 75,90"), "7.5 65536 1024");
    assert_eq!(limits("--arch 90a"), "9.0 232448 2048");
}

#[test]
fn a_kernel_for_a_newer_gpu_does_not_launch() {
    let source = r#"#include <cstdio>
        __global__ void k() {}
        int main() { k<<<1, 1>>>(); printf("%s", cudaGetErrorName(cudaGetLastError())); }"#;
    let project =
        program("[[target.app.files]]\nmatch = 'main.cu'\narchitectures = '90'\n", source);
    assert_eq!(project.cubuild("run --emulate").ok().stdout, "cudaErrorNoKernelImageForDevice");
    assert_eq!(project.cubuild("run --emulate --arch 90").ok().stdout, "cudaSuccess");
}

#[test]
fn flags_for_nvcc_keep_their_meaning() {
    let source = r#"#include <cstdio>
        __global__ void k(float tiny, float a) {
          #ifdef __CUDA_ARCH__
          printf("%d %d %d %d %d", __CUDA_ARCH__, OWN, OF_HOST, tiny * a != 0, a * a - (1 + 0x1p-11f) != 0);
          const float square = powf(-2 * a, 2);
          printf(" %d %d %d", square != square, __CUDACC_VER_MAJOR__, __CUDACC_EXTENDED_LAMBDA__);
          #endif
        }
        int main() { k<<<1, 1>>>(1e-40f, 1 + 0x1p-12f); return cudaDeviceSynchronize(); }"#;
    let usual =
        "'-DOWN=1', '-Xcompiler=-DOF_HOST=2,-ffast-math', '--extended-lambda', '-maxrregcount=32'";
    let project = program(&format!("cuda-flags = [{usual}]\n"), source);
    assert_eq!(project.cubuild("run --emulate").ok().stdout, "800 1 2 1 1 0 13 1");
    project.edit("cubuild.toml", "32'", "32', '--use_fast_math', '-fmad=false', '-arch=sm_86'");
    assert_eq!(project.cubuild("run --emulate").ok().stdout, "860 1 2 0 0 1 13 1");
}

#[test]
fn threads_may_wait_for_each_other_as_on_a_gpu() {
    let source = r#"#include <cstdio>
        __managed__ int turn = 7, total, sum;
        // Each block waits for the one after it.
        __global__ void backwards() {
          while (atomicAdd(&turn, 0) != blockIdx.x) {}
          total = total * 10 + blockIdx.x;
          atomicSub(&turn, 1);
        }
        // This is how a warp summed up before there was __syncwarp.
        __global__ void in_step() {
          __shared__ volatile int values[64];
          values[threadIdx.x] = threadIdx.x;
          __syncthreads();
          if (threadIdx.x >= 32) return;
          for (int step = 32; step > 0; step /= 2) values[threadIdx.x] += values[threadIdx.x + step];
          if (threadIdx.x == 0) sum = values[0];
        }
        __global__ void with_fence() {
          __shared__ int is_ready;
          is_ready = 0;
          __syncthreads();
          if (threadIdx.x == 32) is_ready = 1;
          if (threadIdx.x == 0) while (!is_ready) __threadfence_block();
        }
        // The waiting blocks never stop writing.
        __global__ void counting() {
          __shared__ volatile int tries;
          if (blockIdx.x == 3) *(volatile int*)&turn = 100;
          while (!__syncthreads_or(*(volatile int*)&turn == 100)) if (threadIdx.x == 0) tries = tries + 1;
        }
        int main() {
          with_fence<<<1, 64>>>();
          backwards<<<8, 1>>>();
          in_step<<<1, 64>>>();
          counting<<<4, 32>>>();
          cudaDeviceSynchronize();
          printf("%d %d", total, sum);
        }"#;
    let project = program("", source);
    for options in ["", "--seed 3", "--profile debug"] {
        assert_eq!(
            project.cubuild(&format!("run --emulate {options}")).ok().stdout,
            "76543210 2016"
        );
    }
}

#[test]
fn each_source_has_its_own_instance_of_a_kernel_even_when_the_program_ends() {
    let header = r#"#include <cstdio>
        static __constant__ int factor;
        template <class T> __global__ void show(T value) { printf("%d ", factor * value); }
        static void show_times(int own) { cudaMemcpyToSymbol(factor, &own, 4); show<<<1, 1>>>(10); }"#;
    let other = "#include \"show.cuh\"\nvoid other() { show_times(2); }\n";
    let main = "#include \"show.cuh\"\nvoid other();\nstruct Last { ~Last() { show_times(3); } } last;\n\
        int main() { show_times(1); other(); }\n";
    let files = [("show.cuh", header), ("other.cu", other), ("main.cu", main)];
    let project = sharing_the_emulator(Sandbox::new(super::APP, &files));
    assert_eq!(project.cubuild("run --emulate --sanitize address").ok().stdout, "10 20 30 ");
}

#[test]
fn cuda_12_serves_too() {
    let project =
        sharing_the_emulator(Sandbox::example("libraries")).with("CUDA_HOME", tools::cuda12());
    project.cubuild("run --emulate").ok().has("CUDA 12.6").has(", correct").lacks("WRONG");
}

#[test]
fn kernels_and_the_host_may_wait_for_each_other() {
    let source = r#"#include <cstdio>
        __global__ void pass_on(volatile int* from, volatile int* to) { while (*from == 0) {} *to = *from + 1; }
        int main() {
          int* flags;
          cudaMallocHost(&flags, 20);
          memset(flags, 0, 20);
          cudaStream_t streams[2];
          for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
          pass_on<<<1, 1, 0, streams[0]>>>(flags, flags + 1);
          pass_on<<<1, 1, 0, streams[1]>>>(flags + 1, flags + 2);
          volatile int* polled = flags;
          polled[0] = 1;
          while (polled[2] == 0) {}
          pass_on<<<1, 1, 0, streams[0]>>>(flags + 2, flags + 3);
          pass_on<<<1, 1, 0, streams[1]>>>(flags + 3, flags + 4);
          while (cudaStreamQuery(streams[1]) == cudaErrorNotReady) {}
          printf("%d", flags[4]);
        }"#;
    let project = program("", source);
    for check in ["", "racecheck"] {
        assert_eq!(
            project.with("CUBUILD_EMULATE_CHECK", check).cubuild("run --emulate").ok().stdout,
            "5"
        );
    }
}

#[test]
fn coverage_counts_the_lines_of_kernels_that_ran_and_of_those_that_did_not() {
    let source = "__global__ void k(int* p) {\n  if (threadIdx.x < 3)\n    p[0] = 1;\n  if (threadIdx.x > 99)\n    p[1] = 2;\n}\n\
        __global__ void unused(int* p) { *p = 3; }\nint main() { int* p; cudaMalloc(&p, 8); k<<<2, 8>>>(p); }\n";
    let project = program("", source).with("CUBUILD_EMULATE_COVERAGE", "lines.info");
    project.cubuild("run --emulate --profile debug").ok();
    project
        .sh("cat lines.info")
        .has("/main.cu\n")
        .has("DA:2,16\nDA:3,6\nDA:4,16\nDA:5,0\n")
        .has("DA:7,0\nend_of_record");
}
