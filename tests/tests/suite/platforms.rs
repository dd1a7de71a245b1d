//! aarch64 under an emulator, clang in both its roles, and the layout of the Windows wheels.

use cubuild::model::Platform;
use cubuild_tests::{Run, Sandbox, images, tools};

#[test]
fn an_aarch64_program_builds_and_starts() {
    tools::program("aarch64-linux-gnu-g++");
    let project = Sandbox::example("libraries").with("CUDA_HOME", tools::cuda_for_aarch64());
    project
        .cubuild("build --target aarch64-unknown-linux-gnu --arch 90 -v")
        .ok()
        .has("sbsa-linux")
        .lacks("cu13/lib");
    let program = "build/aarch64-unknown-linux-gnu/release/bin/libraries";
    project.sh(&format!("readelf -h {program}")).has("AArch64");
    Run::of(project.command(tools::program("qemu-aarch64")).args([
        "-L",
        "/usr/aarch64-linux-gnu",
        program,
    ]))
    .ok()
    .has("no GPU is available");
    project.cubuild("build squares --arch 90").ok();
    project.cubuild("clean").ok();
    assert!(!project.path("build").exists());
}

#[test]
fn clang_compiles_whole_program_code() {
    let project = Sandbox::example("saxpy").with("CUDACXX", tools::program("clang++-22"));
    project
        .cubuild("run --arch '80-real;90' -v")
        .ok()
        .has("--cuda-gpu-arch=sm_90")
        .lacks("bin/nvcc")
        .has("no GPU is available");
    assert_eq!(images(&project.path("build/release/bin/saxpy")), "sm_80 sm_90 compute_90");
    project.cubuild("build --arch '80-real;90'").idle();
}

#[test]
fn clang_as_the_host_compiler() {
    let project = Sandbox::example("saxpy");
    let run = format!("run --explain --host-compiler {}", tools::program("clang++-22").display());
    project.cubuild(&run).status(2).has("is clang 22, and CUDA 13.0 accepts clang up to 20");
    project.edit("cubuild.toml", "kind =", "cuda-flags = '-allow-unsupported-compiler'\nkind =");
    project
        .cubuild(&format!("{run} --verify"))
        .ok()
        .has("split into phases")
        .has("no GPU is available");
    project.sh("readelf -p .comment build/release/bin/saxpy").has("clang version 22");
}

#[test]
fn the_windows_wheels_layout() {
    let root = tools::pip_for(
        "nvidia-cuda-runtime==13.0.*",
        &["--platform", "win_amd64", "--only-binary=:all:"],
    )
    .join("nvidia/cu13");
    let (includes, libs) =
        cubuild::toolchain::internal::survey(&root, &Platform::new("x86_64-pc-windows-msvc"), None);
    assert!(std::path::Path::new(&includes[0]).join("cuda_runtime.h").is_file());
    assert!(
        ["cudart.lib", "cudart_static.lib", "cudadevrt.lib"]
            .iter()
            .all(|name| std::path::Path::new(&libs[0]).join(name).is_file()),
        "{libs:?}"
    );
    assert!(root.join("bin/x86_64/cudart64_13.dll").is_file());
}
