//! What users have stored with a release opens in this one.
//!
//! `tests/released/COMMIT.tar.gz` holds what that release wrote below `/tmp/first`: the record of
//! `toolkit install 13.0.2` without the wheels, the choice of `toolkit default 13.0`, and a project after
//! `build` and `build --profile debug --backend ninja`.

use cubuild_tests::{Sandbox, repository, tools};

fn first_release() -> Sandbox {
    let project = Sandbox::named("project").with("CUDA_HOME", "");
    let (top, archive) = (project.outside(""), repository().join("tests/released/4a98724.tar.gz"));
    let toolkit = project.copy_of_the_toolkit();
    let script = format!(
        "cd .. && tar -xzf '{}' && sed -i 's#/tmp/first/#{}#' config/cubuild/default-toolkit && \
         cd cache/toolkits/13.0 && mkdir nvidia && mv '{}' nvidia/cu13 && cp -r '{}'/../../*.dist-info .",
        archive.display(),
        top.display(),
        toolkit.display(),
        tools::cuda13().display()
    );
    project.sh(&script).ok();
    project.with("XDG_CONFIG_HOME", project.outside("config"))
}

#[test]
fn the_first_releases_toolkit_default_and_build_directory_still_serve() {
    let project = first_release();
    let toolkit = project.outside("cache/toolkits/13.0/nvidia/cu13").display().to_string();
    // Without pip, any attempt to install it again would fail.
    let install = project.with("PIP_NO_INDEX", "1").cubuild("toolkit install 13.0.2");
    install.ok().has(&format!("CUDA 13.0.2 is in {toolkit}")).lacks("Collecting");

    // The old objects are of the source as it was, and none may be taken for up to date.
    project.edit("main.cu", "return 1", "return 2");
    project.sh("touch -r cubuild.toml main.cu && echo mine > build/release/notes.txt").ok();
    project
        .cubuild("build")
        .has(&format!("{toolkit} (from the saved default)"))
        .compiled(&["main.cu"]);
    project.cubuild("run").status(2);
    project.cubuild("build").idle();
    project.cubuild("run --profile debug --backend ninja").status(2).has("compile main.cu");

    project.cubuild("clean").ok();
    assert_eq!(project.sh("find build -type f").stdout, "build/release/notes.txt\n");
}

#[test]
fn clean_opens_the_first_releases_build_directory() {
    let project = first_release();
    project.cubuild("clean").ok();
    // That release did not record what its direct backend wrote, so those files may be the user's.
    assert_eq!(
        project.sh("find build -type f ! -name compile_commands.json | sort").stdout,
        "build/release/bin/app\nbuild/release/obj/app/main.cu.o\n"
    );
}
