//! `cubuild inspect` says what a binary holds, and where it runs.

use cubuild_tests::{Sandbox, tools};

const KERNEL: &str =
    "__global__ void k() {}\nint main(int count, char **) { if (count > 1) k<<<1, 1>>>(); }\n";

#[test]
fn a_separable_program_runs_on_later_gpus_if_all_its_files_have_ptx() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = '*.cu'\nseparable = true\narchitectures = '80'\n";
    let project =
        Sandbox::new(manifest, &[("k.cu", KERNEL), ("other.cu", "__global__ void other() {}\n")]);
    let inspect = || {
        project.cubuild("build").ok();
        project.cubuild("inspect build/release/bin/app").ok().has("A100, A30         runs\n")
    };
    let by_the_driver = "H100, H200        runs once the driver has compiled its PTX";
    inspect().has("machine code: sm_80\nPTX: compute_80\n").has(by_the_driver);
    project.edit("cubuild.toml", "separable", "pic = false\nseparable");
    inspect().has(by_the_driver);
    project.edit(
        "cubuild.toml",
        "pic = false",
        "files = { match = 'other.cu', architectures = '80-real' }",
    );
    inspect().has("H100, H200        does not run");
}

#[test]
fn the_variant_of_an_architecture_is_shown_for_each_toolkit() {
    let manifest = "[project]\narchitectures = '90-real;90a-real'\n[target.code]\nkind = 'cubin'\nsources = 'k.cu'\n\
                    [target.app]\nkind = 'executable'\nsources = 'k.cu'\narchitectures = '90a'\n\
                    [target.linked]\nkind = 'executable'\nsources = 'k.cu'\narchitectures = '90a-real'\nseparable = true\n";
    for cuda in [tools::cuda12(), tools::cuda13()] {
        let project = Sandbox::new(manifest, &[("k.cu", KERNEL)]).with("CUDA_HOME", cuda);
        project.cubuild("build").ok();
        for (file, held) in [
            ("device/code/k.sm_90.cubin", "sm_90\nPTX: none"),
            ("device/code/k.sm_90a.cubin", "sm_90a\nPTX: none"),
            ("bin/app", "sm_90a\nPTX: compute_90a"),
            ("bin/linked", "sm_90a\nPTX: none"),
        ] {
            project
                .cubuild(&format!("inspect build/release/{file}"))
                .has(&format!("machine code: {held}\n"));
        }
    }
}
