//! An installed project serves CMake and pkg-config, from wherever the prefix is moved.

use cubuild_tests::{Sandbox, tools};

#[test]
fn other_build_systems_use_an_installed_separable_library() {
    let project = Sandbox::example("libraries");
    project.edit(
        "cubuild.toml",
        "include-dirs = [\"../common\"]",
        "include-dirs = [\"../common\"]\nruntime = \"shared\"",
    );
    project
        .with("DESTDIR", project.outside("stage"))
        .cubuild("install --prefix /opt/x --arch 80")
        .ok();
    project.sh("rm -r build && mv ../stage/opt/x ../prefix").ok();
    insta::assert_snapshot!(project.sh("cd ../prefix && find . ! -type d | LC_ALL=C sort").stdout);
    project
        .sh("../prefix/bin/libraries && readelf -d ../prefix/lib/libevens.so")
        .ok()
        .has("no GPU")
        .has("[libevens.so.1]");

    let user = project.sibling("user");
    user.write("main.cpp", "#include <evens.h>\n#include <squares.h>\nint main(int count, char **) { return count > 1 ? sum_of_squares(1) + count_evens(1) : 7; }\n");
    user.write(
        "own.cu",
        "extern __device__ int square(int);\n__global__ void own(int *p) { *p = square(*p); }\n",
    );
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(user CXX CUDA)\nfind_package(libraries 1.0 REQUIRED)\nlink_libraries(libraries::squares libraries::evens)\n\
        add_executable(plain main.cpp)\nadd_executable(calling main.cpp own.cu)\nset_target_properties(calling PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RUNTIME_LIBRARY None)\n";
    user.write("CMakeLists.txt", lists);
    let cmake = user
        .with_path(tools::program("cmake").parent().unwrap())
        .with("CUDACXX", tools::cuda13().join("bin/nvcc"))
        .with("LIBRARY_PATH", tools::cuda13().join("lib"));
    let wheel = format!("-DCMAKE_CUDA_FLAGS=-L{}/lib", tools::cuda13().display());
    cmake.sh(&format!("cmake -B b -G Ninja -DCMAKE_PREFIX_PATH=$PWD/../prefix -DCMAKE_CUDA_ARCHITECTURES=80 {wheel} && cmake --build b")).ok();
    user.sh("b/plain").status(7);
    user.sh("b/calling").status(7);
    user.with("PKG_CONFIG_PATH", project.outside("prefix/lib/pkgconfig"))
        .sh("g++ main.cpp $(pkg-config --cflags --libs squares evens) && ./a.out")
        .status(7);
}

#[test]
fn a_native_build_is_installed_with_a_warning() {
    let project = Sandbox::example("saxpy").with("CUDA_VISIBLE_DEVICES", "");
    project.script("../smi/nvidia-smi", "echo 8.6");
    project
        .with_path(project.outside("smi"))
        .cubuild("install --prefix out")
        .ok()
        .has("for the GPUs of this machine, and may run on no other");
}

#[test]
fn a_target_can_stay_out_of_the_install() {
    let manifest = "[target.inner]\nkind = 'interface'\ninclude-dirs = 'private'\ninstall = false\n[target.part]\nkind = 'static'\nsources = 'a.c'\ninstall = false\n\
                    [target.outer]\nkind = 'shared'\nsources = 'a.c'\ndeps = ['inner', 'part']\npublic.include-dirs = 'include'\n";
    let project = Sandbox::new(
        manifest,
        &[("a.c", "int a;\n"), ("private/secret.h", ""), ("include/a.h", "")],
    );
    project
        .cubuild("install --prefix ../prefix")
        .ok()
        .has("include/a.h")
        .lacks("secret.h")
        .lacks("prefix/lib/libpart.a")
        .lacks("inner.pc");
    project.edit("cubuild.toml", "'shared'", "'static'");
    project
        .cubuild("install --prefix ../prefix")
        .status(2)
        .has("`outer` is installed and needs `part`");
}

#[test]
fn two_device_targets_of_one_source_are_installed() {
    let project = Sandbox::new(
        "[target.a]\nkind = 'fatbin'\nsources = 'k.cu'\n[target.b]\nkind = 'fatbin'\nsources = 'k.cu'\n",
        &[("k.cu", "__global__ void k() {}\n")],
    );
    project.cubuild("install --prefix ../prefix").ok();
    project.sh("printf '#include <a.h>\\n#include <b.h>\\nint n = sizeof a_k + sizeof b_k;' | gcc -fsyntax-only -I../prefix/include -x c -").ok();
}
