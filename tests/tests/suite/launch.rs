//! The fast path in front of other build systems' nvcc, and sccache in front of ours.

use cubuild_tests::{Run, Sandbox, device_code, tools};

const KERNEL: &str = "#include \"n.h\"\n__global__ void k(int *p) { int unused; *p = N; }\nint main() { return N; }\n";

#[test]
fn a_cmake_project_builds_through_launch() {
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p CUDA)\nadd_executable(app k.cu)\ntarget_include_directories(app PRIVATE \"my inc\")\n";
    let project = Sandbox::new(
        "",
        &[("CMakeLists.txt", lists), ("k.cu", KERNEL), ("my inc/n.h", "#define N 3\n")],
    );
    let project = project
        .with_path(tools::program("cmake").parent().unwrap())
        .with("CUDACXX", tools::cuda13().join("bin/nvcc"))
        .with("LIBRARY_PATH", tools::cuda13().join("lib"));
    project.sh(&format!("cmake -B b '-DCMAKE_CUDA_ARCHITECTURES=80;86' '-DCMAKE_CUDA_COMPILER_LAUNCHER={};launch'", cubuild_tests::program().display())).ok();
    let build = || project.with("CUBUILD_EXPLAIN", "1").sh("cmake --build b && b/app");
    build().status(3).has("one cicc run serves 80, 86").has("\"unused\" was declared");
    build().status(3).lacks("Building");
    project.edit("my inc/n.h", "3", "4");
    build().status(4);
    project.edit("my inc/n.h", "4", "3");
    build().status(3).has("\"unused\" was declared").lacks("split into phases");
    project.edit("my inc/n.h", "3", "5");
    build().status(5);
}

#[test]
fn launch_keeps_nvccs_outputs_and_status() {
    let project =
        Sandbox::new("", &[("k.cu", KERNEL), ("n.h", "#define N 3\n"), ("bad.cu", "oops")])
            .with_path(tools::cuda13().join("bin"))
            .with("CUBUILD_EXPLAIN", "1");
    let compile = "nvcc -w -gencode arch=compute_80,code=sm_80 -gencode arch=compute_89,code=sm_89 -MD -c k.cu -o";
    project.cubuild(&format!("launch {compile} fast.o")).ok().has("serves 80, 89");
    project.sh(&format!("{compile} plain.o")).ok();
    assert_eq!(device_code(&project.path("fast.o")), device_code(&project.path("plain.o")));
    assert_eq!(project.read("fast.d"), project.read("plain.d").replace("plain.o", "fast.o"));

    let plain = project.sh("nvcc -c bad.cu -o bad.o");
    project
        .cubuild("launch nvcc -c bad.cu -o bad.o")
        .status(plain.status)
        .has(plain.text.lines().next().unwrap());
    project.cubuild("launch nvcc --version").ok().has("release 13.0").has("passed through");
    project.cubuild("launch sh -c 'exit 9'").status(9);
}

#[test]
fn sccache_works_as_the_launcher_on_every_backend() {
    let project = Sandbox::new(
        "[target.app]\nkind = 'executable'\nsources = 'k.cu'\n",
        &[("k.cu", KERNEL), ("n.h", "#define N 3\n")],
    );
    let project = project
        .with("SCCACHE_DIR", project.outside("sccache"))
        .with("SCCACHE_SERVER_UDS", project.outside("socket"))
        .with("SCCACHE_IDLE_TIMEOUT", "60");
    let sccache = tools::program("sccache");
    let run = |launcher: &str, backend: &str| {
        project.cubuild(&format!("run --backend {backend} --launcher '{launcher}'"))
    };
    for (value, backend) in (4..).zip(crate::BACKENDS) {
        project.write("n.h", format!("#define N {value}\n"));
        run(sccache.to_str().unwrap(), backend).status(value);
        run(sccache.to_str().unwrap(), backend).status(value).lacks("compile k.cu");
    }
    Run::of(project.command(&sccache).arg("--stop-server")).ok().has("Cache misses (CUDA)");
    run(&format!("{} launch", cubuild_tests::program().display()), "ninja").status(6);
    project.write("n.h", "#define N 7\n");
    run(&format!("{} launch", cubuild_tests::program().display()), "ninja").status(7);
}

#[test]
fn launch_sees_what_nvcc_reads_and_writes_besides_its_phases() {
    let project = Sandbox::new(
        "",
        &[("k.cu", "__global__ void k(float *p) { p[0] = p[1] * p[2] + p[3]; }\n")],
    )
    .with_path(tools::cuda13().join("bin"));
    let both = |project: &Sandbox, flags: &str| {
        project.cubuild(&format!("launch nvcc {flags} -cubin k.cu -o fast.cubin")).ok();
        project
            .sh(&format!("nvcc {flags} -cubin k.cu -o plain.cubin && cmp fast.cubin plain.cubin"))
            .ok();
    };
    for level in ["-O3", "-O0"] {
        project.write("ptxas", level);
        both(&project, "-Xptxas -optf=ptxas");
    }
    let ptx = |project: &Sandbox| {
        project.cubuild("launch nvcc -ptx k.cu -o k.ptx").ok();
        project.read("k.ptx")
    };
    assert_ne!(ptx(&project), ptx(&project.with("NV_NVVM_VERSION", "nvvm-latest")));
    project.cubuild("launch nvcc -fdevice-time-trace=trace -c k.cu -o k.o").ok();
    assert!(project.path("trace.json").exists());
}
