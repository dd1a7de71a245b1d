//! Lazy builds through the other backends, other build systems, Cargo and Python.

use cubuild_tests::{Sandbox, images, repository, tools};

use super::{compiles, project, run, run_app};
use crate::build_scripts::{cargo, package_with};

#[test]
fn ninja_and_make_build_lazily() {
    let project = project();
    for backend in ["ninja", "make"] {
        tools::program(backend);
        project.cubuild(&format!("build --lazy --backend {backend}")).ok();
        assert_eq!(images(&project.path("build/lazy/release/bin/app")), "");
        run_app(&project, "1").ok();
    }
}

#[test]
fn an_ordinary_build_replaces_the_objects_of_a_lazy_exec() {
    tools::program("ninja");
    let project = project().with_path(tools::program("cmake").parent().unwrap());
    let lists = "cmake_minimum_required(VERSION 3.25)\nset(CMAKE_CUDA_ARCHITECTURES 90-real)\nproject(p CUDA)\n\
        include(CheckSourceCompiles)\ncheck_source_compiles(CUDA \"__global__ void k() { unknown(); } int main() {}\" WORKS)\n\
        if(WORKS)\nmessage(FATAL_ERROR \"a check was lazy\")\nendif()\n\
        set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)\nadd_executable(app app.cu)\n";
    project.write("CMakeLists.txt", lists);
    for (generator, dir) in [("Ninja", "ninja"), ("'Unix Makefiles'", "make")] {
        project.cubuild(&format!("exec --lazy -- cmake -G {generator} -B {dir}")).ok();
        let lazily = format!("exec --lazy -- cmake --build {dir}");
        project.cubuild(&lazily).ok();
        assert_eq!(compiles(&run(&project, &format!("{dir}/app 1")).ok()) > 0, dir == "ninja");
        project.cubuild(&lazily).ok().has("nothing was compiled");
        assert_eq!(images(&project.path(&format!("{dir}/app"))), "");
        project.cubuild(&format!("exec -- cmake --build {dir}")).ok();
        assert_eq!(images(&project.path(&format!("{dir}/app"))), "sm_90");
    }
}

#[test]
fn a_short_program_that_another_build_system_writes_may_be_a_check() {
    let project =
        Sandbox::new("", &[("try.cu", "__global__ void k() { unknown(); }\nint main() {}\n")]);
    project.cubuild("exec --lazy -- nvcc -c try.cu").ok();
    let check = "exec --lazy -- sh -c 'sleep 0.1; cp try.cu new.cu; nvcc -c new.cu'";
    project.cubuild(check).has("\"unknown\" is undefined");
    assert!(!project.path("new.o").exists());
}

#[test]
fn a_build_script_is_lazy_while_the_variable_is_set() {
    let script = r#"cubuild::cargo::Build::from_manifest("cubuild.toml")?.compile()?;"#;
    let files = [
        (
            "cubuild.toml",
            "[project]\narchitectures = '90-real'\n[target.k]\nkind = 'static'\nsources = 'k.cu'\nruntime = 'shared'\n",
        ),
        ("k.cu", "__global__ void k() {}\nextern \"C\" void go() { k<<<1, 1>>>(); }\n"),
        ("src/main.rs", "unsafe extern \"C\" { safe fn go(); }\nfn main() { go() }\n"),
    ];
    let project = package_with("lazy", "", script, &files).with_stand_in(13000);
    let program = repository().join("examples/rust/target/debug/lazy").display().to_string();
    let lazy = project.with("CUBUILD_LAZY", "1");
    cargo(&lazy, "build").has("needs the `cubuild` program on PATH");
    cargo(&lazy.with_path(cubuild_tests::program().parent().unwrap()), "build").ok();
    run(&project, &program).ok().has("compiling k of k.cu");
    cargo(&project, "build").ok();
    assert_eq!(images(program.as_ref()), "sm_90");
}

#[test]
fn an_editable_install_may_be_lazy_and_a_wheel_may_not() {
    let project = Sandbox::named("project");
    project.cubuild("new --template python squares").ok();
    project.sh("mv squares/* .").ok();
    let project = project.with_backend().with("CUDAARCHS", "90-real");
    project.hook("build_editable", "{'lazy': 'true'}").ok();
    project.sh("readelf -S build/*-editable/lazy/release/lib/core.so").ok().has(".cubuild_lazy");
    let refused = project.with("CUBUILD_LAZY", "1").hook("build_wheel", "None");
    assert_ne!(refused.has("has objects of a lazy build").status, 0);
}
