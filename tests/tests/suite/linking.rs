//! Real links: device links, runtimes, run paths and long lines.

use cubuild_tests::{Sandbox, images, tools};

const CALLER: &str = "extern __device__ int callee();\n__global__ void k(int *p) { *p = callee(); }\nint start() { k<<<1, 1>>>(nullptr); return cudaGetLastError() ? 42 : 0; }\n";
const FILES: [(&str, &str); 3] = [
    ("caller.cu", CALLER),
    ("callee.cu", "__device__ int callee() { return 1; }\n"),
    ("main.cpp", "int start();\nint main() { return start(); }\n"),
];

/// Without a GPU the launch fails, and so the program has started and found its runtime.
const STARTED: i32 = 42;

#[test]
fn separable_archives_link_in_every_arrangement() {
    let manifest = r#"
[project]
architectures = "80-real"
[target.callee]
kind = "static"
sources = "callee.cu"
separable = true
[target.caller]
kind = "static"
sources = "caller.cu"
separable = true
deps = ["callee", "threads"]
link-flags = ["-pthread", "-Wl,--as-needed"]
[target.plain]
kind = "executable"
sources = "main.cpp"
deps = "caller"
[target.parts]
kind = "object"
sources = "*.cu"
separable = true
[target.linked]
kind = "static"
deps = "parts"
device-link = true
[target.wrapper]
kind = "shared"
sources = "wrapper.cpp"
deps = "linked"
runtime = "shared"
[target.over-shared]
kind = "executable"
sources = "main.cpp"
deps = "wrapper"
"#;
    for cuda in [tools::cuda13(), tools::cuda12()] {
        let project = Sandbox::new(
            manifest,
            &[&FILES[..], &[("wrapper.cpp", "int start();\nint (*keep)() = start;\n")]].concat(),
        )
        .with("CUDA_HOME", &cuda);
        let steps = project.cubuild("build").ok();
        assert_eq!(
            steps.steps().iter().filter(|step| step.starts_with("device-link")).collect::<Vec<_>>(),
            [&"device-link linked", &"device-link plain"]
        );
        project.sh("build/release/bin/plain").status(STARTED);
        project.sh("mv build moved && moved/release/bin/over-shared").status(STARTED);
        project.sh("readelf -d moved/release/lib/libwrapper.so").has("libcudart.so.1");
        assert_eq!(images(&project.path("moved/release/bin/plain")), "sm_80");
    }
    assert!(
        !tools::cuda13().join("lib/libcudart.so").exists(),
        "the toolkit stays as it was installed"
    );
}

#[test]
fn the_runtime_can_be_left_out() {
    let project = Sandbox::new(
        "[target.k]\nkind = 'shared'\nsources = 'k.cu'\nruntime = 'none'\n",
        &[("k.cu", "__global__ void k() {}\n")],
    );
    project.cubuild("build").ok();
    project
        .sh("nm -D build/release/lib/libk.so; readelf -d build/release/lib/libk.so")
        .has("U __cudaRegisterFatBinary")
        .lacks("cudart");
}

#[test]
fn files_with_their_own_architectures_link_together() {
    let manifest = r#"
[target.app]
kind = "executable"
sources = ["*.cu", "main.cpp"]
separable = true
[[target.app.files]]
match = "hopper.cu"
supports = "90a"
[[target.app.files]]
match = "family.cu"
supports = "103f"
"#;
    let special = |name: &str| {
        format!(
            "extern __device__ int callee();\n__global__ void {name}(int *p) {{ *p = callee(); }}\n"
        )
    };
    let main = "int start();\nint main() {\n#if defined CUBUILD_OMITTED_FAMILY && !defined CUBUILD_OMITTED_HOPPER\n  return start() + 1;\n#endif\n  return start();\n}\n";
    let project = Sandbox::new(
        manifest,
        &[
            FILES[0],
            FILES[1],
            ("main.cpp", main),
            ("hopper.cu", &special("hopper")),
            ("family.cu", &special("family")),
        ],
    );
    let held = |name: &str| {
        project
            .cubuild(&format!("inspect build/release/obj/app/{name}.o"))
            .ok()
            .stdout
            .lines()
            .next()
            .unwrap()
            .to_owned()
    };
    project
        .cubuild("run --arch 90-real,120-real")
        .status(STARTED + 1)
        .has("family.cu is left out: it supports 103f")
        .has("hopper.cu is built for 90a-real");
    assert_eq!(
        [held("hopper.cu"), held("caller.cu"), held("device-link")],
        ["machine code: sm_90a", "machine code: sm_90 sm_120", "machine code: sm_90a sm_120"]
    );
    project.cubuild("run --arch 103-real").status(STARTED);
    assert_eq!(
        [held("family.cu"), held("caller.cu")],
        ["machine code: sm_103f", "machine code: sm_103"]
    );
}

#[test]
fn a_file_for_one_gpu_does_not_take_the_others_kernels_from_its_family() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = ['*.cu', 'main.cpp']\nseparable = true\narchitectures = '100-real'\n\
                    files = { match = 'special.cu', supports = '100a' }\n";
    let project = Sandbox::new(
        manifest,
        &[&FILES[..], &[("special.cu", "__global__ void special() {}\n")]].concat(),
    );
    for backend in crate::BACKENDS {
        project.cubuild(&format!("run --backend {backend}")).status(STARTED).lacks("warning");
        assert_eq!(images(&project.path("build/release/obj/app/device-link.o")), "sm_100 sm_100a");
    }
    project.edit("cubuild.toml", "100a", "100f");
    project.cubuild("run").status(STARTED).lacks("nothing is linked");
    project.cubuild("inspect build/release/bin/app").has("machine code: sm_100f\n");
}

#[test]
fn a_long_chain_of_shared_libraries_is_planned_in_little_memory() {
    let library = |index: usize| {
        format!(
            "[target.t{}]\nkind = 'shared'\nsources = 'a.c'\npublic.deps = 't{index}'\n",
            index + 1
        )
    };
    let chain: String = (0..100).map(library).collect();
    let manifest = format!("[target.t0]\nkind = 'interface'\ndeps = 'cuda::cublas'\n{chain}");
    let project = Sandbox::new(&manifest, &[("a.c", "")]);
    let plan = format!("ulimit -v 1500000 && '{}' plan", cubuild_tests::program().display());
    project.sh(&plan).ok().has("link libt100.so");
}

#[test]
fn two_thousand_long_object_names_link() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = ['*.cu', 'main.cpp', '**/*.c']\nseparable = true\n";
    let project = Sandbox::new(manifest, &FILES);
    (0..2000).for_each(|index| {
        project.write_now(&format!("a folder/a_source_file_with_a_rather_long_name_{index}.c"), "")
    });
    // Copying one empty object stands in for two thousand runs of the compiler.
    project.sh("gcc -c -x c /dev/null -o empty.o").ok();
    project.script("../tools/gcc", "while [ $# -gt 0 ]; do case $1 in -MF) echo 'x: empty.o' > $2;; -o) exec cp empty.o $2;; esac; shift; done");
    let build = format!(
        "run --no-cache --host-compiler {}",
        project.script("../tools/g++", "exec g++ \"$@\"")
    );
    project.cubuild(&build).status(STARTED);
    assert_eq!(
        project.sh("find build -name '*.rsp'").stdout,
        "build/release/options/bin/app.rsp\n"
    );
}

#[test]
fn a_device_link_too_long_for_one_line_links() {
    let project = Sandbox::new(
        "[target.app]\nkind = 'executable'\nsources = ['**/*.cu', 'main.cpp']\nseparable = true\n",
        &FILES,
    );
    let deep = vec!["d".repeat(200); 16].join("/");
    (0..32).for_each(|index| project.write_now(&format!("{deep}/pad{index}.cu"), ""));
    // The padding is compiled as empty C++, which is all that the length of the line needs.
    let launcher = project.script("../pad", "case \"$*\" in *pad[0-9]*) while [ $1 != -o ]; do shift; done; exec g++ -c -x c++ /dev/null -o $2;; esac\nexec \"$@\"");
    project
        .cubuild(&format!("run --launcher {launcher}"))
        .status(STARTED)
        .has("gather the device code of app");
    project
        .sh(&format!(
            "PATH='{0}/bin' cuobjdump -sass build/release/obj/app/device-link.o",
            tools::cuda13().display()
        ))
        .has("Function : _Z1kPi");
}

#[test]
fn device_code_targets_have_fixed_names() {
    let manifest = "[project]\narchitectures = '80;90a'\n[target.text]\nkind = 'ptx'\nsources = 'k.txt'\nlanguage = 'cuda'\n[target.code]\nkind = 'cubin'\nsources = 'k.cu'\ndevice-debug = true\n\
        [target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = ['text', 'code']\ndata = ['${target.text.file}', '${command.list.dir}/*']\n\
        [command.list]\nrun = ['ls', '${target.code.file}/k.sm_80.cubin']\nstdout = 'list.txt'\n";
    let main = "#include <string.h>\n#include \"code.h\"\n#include \"text.h\"\nint main(void) { return !strstr((const char *)text_k_compute_90a, \".target sm_90a\") || memcmp(code_k_sm_80, \"\\177ELF\", 4); }\n";
    let project = Sandbox::new(
        manifest,
        &[
            ("k.cu", "__global__ void k() {}\n"),
            ("k.txt", "__global__ void k() {}\n"),
            ("main.c", main),
        ],
    );
    project.cubuild("run --verify").ok();
    project.sh("cd build/release && ls bin/k.compute_80.ptx device/text/k.compute_90a.ptx && readelf -SW device/code/k.sm_80.cubin").ok().has(".debug_info");
    project
        .cubuild("inspect build/release/device/code/k.sm_90a.cubin")
        .has("machine code: sm_90a\nPTX: none")
        .has("H100, H200        runs\n")
        .has("B200              does not run");
    project.write("other/k.cu", "");
    project.edit("cubuild.toml", "'k.cu'", "'**/k.cu'");
    project.cubuild("build").status(2).has("give device outputs with one name");
}

#[test]
fn openmp_pkg_config_and_the_drivers_stub() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'main.cu'\ndeps = ['openmp', 'pkg::answer']\n\
        [target.driver]\nkind = 'shared'\nsources = 'driver.c'\ndeps = 'cuda::cuda_driver'\n[target.user]\nkind = 'executable'\nsources = 'user.c'\ndeps = 'driver'\n";
    let main = "#include <answer.h>\n#include <omp.h>\nint main() { int n = 0;\n#pragma omp parallel num_threads(3) reduction(+ : n)\n n++;\n return n + answer(); }\n";
    let package = "Name: answer\nDescription: -\nVersion: 1\nCflags: -I${pcfiledir} -DBASE=30\nLibs: -L${pcfiledir} -lanswer -pthread -Wl,-z,now\n";
    let files = [
        ("main.cu", main),
        ("pkg/answer.pc", package),
        (
            "pkg/answer.h",
            "extern \"C\" int nine();\ninline int answer() { return BASE + nine(); }\n",
        ),
        ("driver.c", "#include <cuda.h>\nint start(void) { return cuInit(0); }\n"),
        ("user.c", "int start(void);\nint main(void) { return start(); }\n"),
    ];
    let project = Sandbox::new(manifest, &files).with("CUDA_HOME", tools::cuda12());
    project.sh("echo 'int nine(void) { return 9; }' | gcc -shared -x c - -o pkg/libanswer.so").ok();
    project.cubuild("build").status(2).has("`pkg::answer` was not found").has("PKG_CONFIG_PATH");
    project.with("PKG_CONFIG_PATH", project.path("pkg")).cubuild("build").ok();
    project.sh("build/release/bin/app").status(42);
    project.sh("readelf -d build/release/lib/libdriver.so").has("libcuda.so.1").lacks("stubs");
    project.edit("driver.c", "return", "int missing(void); return missing() +");
    project
        .with("PKG_CONFIG_PATH", project.path("pkg"))
        .cubuild("build")
        .status(1)
        .has("undefined reference to `missing'");
}

#[test]
fn the_users_own_flags_reach_the_device_link() {
    let project =
        Sandbox::new("[target.app]\nkind = 'executable'\nsources = ['*.cu', 'main.cpp']\n", &FILES);
    for (name, flags) in [
        ("CUDAFLAGS", "-rdc true -arch sm_90"),
        ("NVCC_APPEND_FLAGS", "-rdc=true -gencode arch=compute_90,code=sm_90"),
    ] {
        project.with(name, flags).cubuild("run").status(STARTED).lacks("warning");
        assert_eq!(images(&project.path("build/release/obj/app/device-link.o")), "sm_90");
    }
}

#[test]
fn device_code_in_a_library_given_by_name_is_linked_and_watched() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = ['caller.cu', 'main.cpp']\nseparable = true\narchitectures = '80-real'\nlib-dirs = '.'\nlibs = ['callee', 'm', 'pthread']\n";
    let project = Sandbox::new(manifest, &FILES).with_path(tools::cuda13().join("bin"));
    for value in ["0x1234", "0x4321"] {
        project.write("callee.cu", format!("__device__ int callee() {{ return {value}; }}\n"));
        project.sh("nvcc -arch=sm_80 -dc callee.cu && ar rcs libcallee.a callee.o").ok();
        project.cubuild("run").status(STARTED).lacks("warning");
        project.sh("cuobjdump -sass build/release/obj/app/device-link.o").has(&value[2..]);
    }
}

#[test]
fn a_program_takes_the_runtime_that_its_library_loads() {
    let manifest = "[target.k]\nkind = 'shared'\nsources = 'k.cu'\nruntime = 'shared'\n[target.app]\nkind = 'executable'\nsources = 'main.cpp'\ndeps = 'k'\n";
    let project = Sandbox::new(
        manifest,
        &[
            ("k.cu", ""),
            ("main.cpp", "#include <cuda_runtime.h>\nint main() { cudaGetLastError(); }\n"),
        ],
    );
    project.cubuild("run").ok();
    project.sh("nm build/release/bin/app").has("U cudaGetLastError");
}

#[test]
fn a_newcomers_first_failures_name_the_setting() {
    let project =
        Sandbox::new("[target.app]\nkind = 'executable'\nsources = ['*.cu', 'main.cpp']\n", &FILES);
    project.cubuild("build --release").status(1).has("set `separable = true`");
    project.edit("cubuild.toml", "kind", "separable = true\nkind");
    project.write(
        "main.cpp",
        "#include <cublas_v2.h>\nint main() { return cublasCreate(nullptr); }\n",
    );
    project.cubuild("build").status(1).has("`cuda::cublas` may be missing");
    project.edit(
        "cubuild.toml",
        "kind",
        "files = { match = 'caller.cu', runtime = 'shared' }\nkind",
    );
    project.cubuild("build").status(2).has("`runtime` is for a whole target");
}
