//! Every example builds on every backend, with the same device code, and starts.
//!
//! Ninja and Make run the same commands, so in the short form each example has only one of the two.

use cubuild_tests::{Sandbox, have_same_device_code, images, short_or_long, tools};

fn check(name: &str, generator: &str, binaries: &[(&str, &str)]) {
    let project = Sandbox::example(name);
    for backend in short_or_long(vec!["direct", generator], crate::BACKENDS.to_vec()) {
        project
            .cubuild(&format!("build --backend {backend} --build-dir {backend}"))
            .ok()
            .lacks("warning");
        let start = if name == "python-module" {
            "python3 {}/release/lib/check.py".to_owned()
        } else {
            format!("{{}}/release/bin/{name}")
        };
        project.sh(&start.replace("{}", backend)).ok().has("no GPU is available");
        for (pattern, expected) in binaries {
            let [direct, file] = ["direct", backend].map(|dir| {
                project.path(project.sh(&format!("ls {dir}/release/{pattern}")).ok().stdout.trim())
            });
            assert_eq!(images(&file), *expected, "{pattern} by {backend}");
            assert!(have_same_device_code(&direct, &file), "{pattern} by {backend} differs");
        }
    }
}

#[test]
fn with_a_current_gcc_and_glibc_every_shortcut_gives_nvccs_code() {
    let all = ["gpuapp", "hopper", "saxpy", "libraries", "tiles", "embedded"];
    for name in short_or_long(&all[..2], &all) {
        let project = Sandbox::example(name).with("CXX", tools::current_gcc());
        // This profile has assertions, whose headers differ the most.
        let run = project.with("CUBUILD_EAGER", "1").cubuild("run --profile debug --verify");
        run.ok().lacks("warning").has("no GPU is available");
    }
}

#[test]
fn saxpy() {
    check("saxpy", "make", &[("bin/saxpy", "sm_75 compute_75")]);
}

#[test]
fn gpuapp() {
    check(
        "gpuapp",
        "ninja",
        &[
            ("bin/gpuapp", "sm_80 sm_90"),
            ("obj/gpuapp/src/main.cu.o", "sm_80 sm_90 compute_80 compute_90"),
        ],
    );
}

#[test]
fn libraries() {
    check(
        "libraries",
        "make",
        &[("bin/libraries", "sm_80 sm_90"), ("lib/libevens.so", "sm_80 sm_90 compute_90")],
    );
}

#[test]
fn hopper() {
    check("hopper", "ninja", &[("bin/hopper", "sm_80 sm_90 sm_90a compute_90a")]);
}

#[test]
fn tiles() {
    check("tiles", "make", &[("bin/tiles", "sm_80 sm_90 compute_80 compute_90")]);
}

#[test]
fn embedded() {
    check("embedded", "ninja", &[("device/kernels/scale.fatbin", "sm_80 sm_90 compute_90")]);
}

#[test]
fn python_module() {
    check("python-module", "make", &[("lib/gpusum.*.so", "sm_80 sm_90 compute_90")]);
}

#[test]
fn the_torch_operator_follows_the_interpreters_torch() {
    let project = Sandbox::example("torch-operator");
    let torch = |cuda: &str| {
        let package = format!(
            "import types\nversion = types.SimpleNamespace(cuda='{cuda}')\n_C = types.SimpleNamespace(_GLIBCXX_USE_CXX11_ABI=True)\n"
        );
        project.write("../site/torch/__init__.py", package);
        project.write("../site/torch/version.py", cuda);
        project.write("../site/torch/utils/cpp_extension.py", "flags = ['-std=c++20']\n");
        project.sh("mkdir -p ../site/torch/lib && cd ../site/torch/lib && touch libtorch_python.so libtorch.so libtorch_cuda.so libtorch_cpu.so libc10_cuda.so libc10.so").ok();
        project
            .with("PYTHONPATH", project.outside("site"))
            .with("PYTHONDONTWRITEBYTECODE", "1")
            .with("TORCH_CUDA_ARCH_LIST", "8.6;9.0+PTX")
    };
    torch("13.0")
        .cubuild("plan")
        .ok()
        .has("-D_GLIBCXX_USE_CXX11_ABI=1")
        .has("\"-std=c++20\"")
        .has("torch/lib/libc10_cuda.so")
        .has("86-real 90 (from TORCH_CUDA_ARCH_LIST)");
    // torch's own headers include the toolkit's, so a module needs those without any CUDA source too.
    let host_only = torch("13.0").sibling("host-only");
    host_only.fill(
        "[target.version]\nkind = 'module'\nsources = 'version.cpp'\ndeps = 'torch'\n",
        &[("version.cpp", "#include <cuda_runtime_api.h>\nint ask(int *version) { return cudaRuntimeGetVersion(version); }\n")],
    );
    host_only.cubuild("build").ok();
    host_only.sh("readelf -d build/release/lib/version.so").ok().has("libcudart.so.13");

    torch("12.8").cubuild("build").idle();
    project.edit("cubuild.toml", "enabled = false", "");
    torch("12.8")
        .cubuild("build")
        .status(2)
        .has("is built for CUDA 12.8, and the toolkit is 13.0; build with `--cuda 12.x`");
}
