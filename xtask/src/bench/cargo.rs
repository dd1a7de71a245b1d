//! Build scripts: cubuild beside the crates cc and cudaforge, for one architecture, as cudaforge builds.

use cubuild_tests::{Run, Sandbox, repository, tools};

use super::{heading, medians, row, time};

/// The dependency, and the build script's statement.
const SCRIPTS: [(&str, &str); 3] = [
    (
        "cudaforge = '0.1'",
        r#"cudaforge::KernelBuilder::new().source_glob("cuda/*.cu").watch(["cuda/common.cuh"]).compute_cap(90).arg("-O3").thread_percentage(1.0)
            .build_lib(std::env::var("OUT_DIR").unwrap() + "/libkernels.a").unwrap();
        println!("cargo::rerun-if-changed=cuda");"#,
    ),
    (
        "cc = { version = '1', features = ['parallel'] }",
        r#"let files = std::fs::read_dir("cuda").unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "cu");
        cc::Build::new().cuda(true).flag("-gencode=arch=compute_90,code=sm_90").files(files).compile("kernels");
        println!("cargo::rerun-if-changed=cuda");"#,
    ),
    (
        "cubuild = { path = 'CUBUILD' }",
        r#"cubuild::cargo::Build::new("kernels").sources(["cuda/*.cu"]).architectures("90-real").compile().unwrap();"#,
    ),
];

pub(super) fn build_scripts() {
    let cargo =
        |project: &Sandbox, args: &str| Run::of(project.command("cargo").args(args.split(' ')));
    // With the switch off the script does nothing, so that the difference is the kernels' share.
    let build = |project: &Sandbox, kernels: bool| {
        time(|| {
            cargo(
                &project.with("KERNELS", if kernels { "1" } else { "" }),
                "build --release --offline",
            )
        })
    };
    let projects = SCRIPTS.map(|(dependency, statement)| {
        let project = Sandbox::named("crate")
            .with_path(tools::cuda13().join("bin"))
            .with("CARGO_TARGET_DIR", "");
        let dependency = dependency
            .replace("CUBUILD", &repository().join("crates/cubuild").display().to_string());
        project.write("Cargo.toml", format!("[package]\nname = 'kernels'\nedition = '2024'\n[build-dependencies]\n{dependency}\n[workspace]\n"));
        project.write("src/lib.rs", "");
        project.write("build.rs", format!("fn main() {{\nprintln!(\"cargo::rerun-if-env-changed=KERNELS\");\nif std::env::var(\"KERNELS\").is_ok() {{\n{statement}\n}}\n}}\n"));
        project
            .sh(&format!("cp -r '{}' cuda", repository().join("xtask/kernels/ordinary").display()))
            .ok();
        cargo(&project, "fetch").ok();
        project
    });
    let scenario = |name: &str, rounds: usize, run: &dyn Fn(&Sandbox) -> f64| {
        row(name, &medians(rounds, || projects.iter().map(run).collect()))
    };
    heading("From Cargo", &["cudaforge", "cc", "cubuild"]);
    scenario("Compiling the build-dependency", 5, &|project| {
        cargo(project, "clean").ok();
        build(project, false)
    });
    scenario("The kernels: first build", 1, &|project| build(project, true));
    scenario("The kernels: a header edited", 1, &|project| {
        project.edit("cuda/common.cuh", "kBlock = 256", "kBlock = 128");
        build(project, true)
    });
    scenario("The kernels: after `cargo clean`", 3, &|project| {
        cargo(project, "clean --release --package kernels").ok();
        build(project, false);
        build(project, true)
    });
}
