//! `exec --emulate` builds other build systems' projects for the emulator.

use cubuild_tests::{Sandbox, tools};

use super::sharing_the_emulator;

const KERNELS: &str = r#"#include <cstdio>
    __device__ int doubled(int);
    __global__ void k() { printf("%d on %d\n", doubled(21), CUBUILD_EMULATED); }
    int launch() { k<<<1, 1>>>(); return cudaDeviceSynchronize(); }"#;

fn project(name: &str, text: &str) -> Sandbox {
    let project = sharing_the_emulator(Sandbox::named("other"));
    project.write(name, text);
    project.write("k.cu", KERNELS);
    project.write("d.cu", "__device__ int doubled(int x) { return 2 * x; }\n");
    project.write("main.cpp", "int launch();\nint main() { return launch(); }\n");
    project
}

#[test]
fn a_cmake_project_passes_its_tests_whatever_architectures_it_names() {
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p CXX CUDA)\nenable_testing()\n\
        add_library(k k.cu d.cu)\nadd_executable(app main.cpp)\ntarget_link_libraries(app k)\n\
        set_target_properties(k PROPERTIES CUDA_ARCHITECTURES \"60-real;86-real;120\" \
        CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON)\nadd_test(NAME app COMMAND app)\n";
    let project =
        project("CMakeLists.txt", lists).with_path(tools::program("cmake").parent().unwrap());
    project.cubuild("exec --emulate -- cmake -B b -G Ninja").ok();
    project.cubuild("exec --emulate -- ninja -C b").ok();
    project.sh("ctest --test-dir b -V").ok().has("42 on 86");
    project.cubuild("exec --emulate -- ninja -C b").ok().has("no work to do");
    project.sh("ninja -C b -n").ok().has("k.cu.o");
}

#[test]
fn a_makefile_may_ask_for_the_local_gpu_and_for_link_time_optimisation() {
    let rules = "app: k.cu d.cu main.cpp\n\tnvcc -arch=native -dlto $^ $$CUDA_HOME/lib/libcudart.so.13 -lcuda -o $@\n";
    let project = project("Makefile", rules);
    project.cubuild("exec --emulate -- make").ok();
    project.sh("./app").ok().has("42 on 80");
    project.with("CUBUILD_EMULATE", "1").cubuild("exec --arch 90 -- make -B").ok();
    project.sh("./app").ok().has("42 on 90");
    project.cubuild("exec --arch 90 -- make").status(2).has("add --emulate");
}

#[test]
fn a_program_that_loads_the_driver_by_its_name_runs_ptx() {
    let script = r#"import ctypes as c
cuda, context, module, kernel = c.CDLL("libcuda.so.1"), c.c_void_p(), c.c_void_p(), c.c_void_p()
assert not any([
    cuda.cuInit(0),
    cuda.cuCtxCreate_v2(c.byref(context), 0, 0),
    cuda.cuModuleLoad(c.byref(module), b"hello.ptx"),
    cuda.cuModuleGetFunction(c.byref(kernel), module, b"hello"),
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 2, 1, 1, 0, None, None, None),
    cuda.cuCtxSynchronize(),
])
"#;
    let project = project("use.py", script);
    project.write("hello.cu", "#include <cstdio>\nextern \"C\" __global__ void hello() { printf(\"<%d>\", threadIdx.x); }\n");
    project.cubuild("exec --emulate -- nvcc -ptx hello.cu").ok();
    project.cubuild("exec --emulate -- python3 use.py").ok().has("<0><1>");
}
