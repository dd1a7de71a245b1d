//! Mistakes that a GPU may let pass make an emulated run fail, with no option given.

use cubuild_tests::Sandbox;

use super::{FINDING, program};

/// The argument chooses a case. Each prints what it has found, and returns 0.
const SOURCE: &str = r#"#include <cstdio>
    #include <string>
    __global__ void set(int* p, int value) { *p = value; }
    __global__ void copy(int* to, const int* from) { *to = *from; }
    __global__ void show_shared() { __shared__ volatile int s[2]; printf("%x ", s[threadIdx.x]); }
    __global__ void sum(int* total) {
      int own = 1;
      for (int step = 16; step > 0; step /= 2) own += __shfl_xor_sync(~0u, own, step);
      if (threadIdx.x % 32 == 0) atomicAdd(total, own);
    }
    int main(int, char** words) {
      const std::string name = words[1];
      int *device, *pinned, *managed;
      cudaStream_t one, other;
      cudaMalloc(&device, 4), cudaMallocHost(&pinned, 4), cudaMallocManaged(&managed, 4);
      cudaStreamCreate(&one), cudaStreamCreate(&other);
      if (name == "fresh") show_shared<<<1, 1>>>(), cudaMemcpy(managed, device, 4, cudaMemcpyDefault), printf("%x %x", *managed, *pinned);
      *pinned = *managed = 0;
      if (name == "fault") set<<<1, 1>>>(nullptr, 1);
      if (name == "host") printf("%d", *device);
      if (name == "shuffle") sum<<<1, 180>>>(managed);
      if (name == "managed") set<<<1, 1>>>(managed, 5), printf("%d", *managed);
      if (name == "copy") set<<<1, 1, 0, one>>>(device, 5), cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDefault, one), cudaStreamSynchronize(other), printf("%d", *pinned);
      if (name == "streams") set<<<1, 1, 0, one>>>(managed, 5), copy<<<1, 1, 0, other>>>(pinned, managed), cudaDeviceSynchronize(), printf("%d", *pinned);
      if (name == "default") set<<<1, 1, 0, one>>>(managed, 5), copy<<<1, 1>>>(pinned, managed), cudaDeviceSynchronize(), printf("%d", *pinned);
    }"#;

fn project(more: &str) -> Sandbox {
    program(more, SOURCE)
}

#[test]
fn a_fault_fails_a_test_unless_that_expects_one() {
    let project = project("test = true\nargs = ['fault']\npass-regex = 'illegal'\n");
    project
        .cubuild("test --emulate")
        .status(1)
        .has("failed with a finding of the emulator")
        .has("illegal write");
    project.cubuild("test --emulate --sanitize address").status(1).lacks("LeakSanitizer");
    project.edit(
        "cubuild.toml",
        "test = true",
        "test = true\nenv = { CUBUILD_EMULATE_FAULTS = 'expected' }",
    );
    project.cubuild("test --emulate").ok();
}

#[test]
fn memory_and_shuffles_give_nothing_that_a_gpu_does_not_promise() {
    let project = project("");
    let run = |name: &str| project.cubuild(&format!("run --emulate -- {name}"));
    assert_eq!(run("fresh").ok().stdout, "7f7f7f7f 7f7f7f7f 7f7f7f7f");
    run("host").status(-1).has("host code uses device memory").has("at main.cu:20\n");
    run("shuffle")
        .status(FINDING)
        .has("which takes no part in it")
        .has("stored at main.cu:9\n  at main.cu:8\n");
}

#[test]
fn work_is_done_as_late_as_cuda_allows() {
    let project = project("");
    let printed = |name: &str| project.cubuild(&format!("run --emulate -- {name}")).ok().stdout;
    assert_eq!(["managed", "copy", "streams", "default"].map(printed), ["0", "0", "0", "5"]);
    project.edit("cubuild.toml", "kind", "cuda-flags = '--default-stream=per-thread'\nkind");
    assert_eq!(printed("default"), "0");
}
