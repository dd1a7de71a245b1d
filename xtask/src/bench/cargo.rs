//! Build scripts: cubuild beside the crates cc and cudaforge, for one architecture, as cudaforge builds.

use std::path::Path;

use cubuild_tests::{Run, Sandbox, repository, tools};

use super::{heading, row, time};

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

pub(super) fn build_scripts(_: &Path) {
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
    let mut columns = Vec::new();
    for (dependency, statement) in SCRIPTS {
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

        let dependency = build(&project, false);
        let first = build(&project, true);
        project.edit("cuda/common.cuh", "kBlock = 256", "kBlock = 128");
        let edited = build(&project, true);
        cargo(&project, "clean --release --package kernels").ok();
        build(&project, false);
        columns.push([dependency, first, edited, build(&project, true)]);
    }
    heading("From Cargo", &["cudaforge", "cc", "cubuild"]);
    for (index, name) in [
        "Compiling the build-dependency",
        "The kernels: first build",
        "The kernels: a header edited",
        "The kernels: after `cargo clean`",
    ]
    .iter()
    .enumerate()
    {
        row(name, &columns.iter().map(|column| column[index]).collect::<Vec<_>>());
    }
}
