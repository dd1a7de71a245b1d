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

/// Builds `lists` as a CMake project beside the prefix, with a C program that returns what `go` does.
fn consume_from_c(project: &Sandbox, lists: &str) -> cubuild_tests::Run {
    let user = project.sibling("user").with_path(tools::program("cmake").parent().unwrap());
    user.write("main.c", "int go(int);\nint main(int count, char **args) { return go(count); }\n");
    let start = "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nadd_executable(app main.c)";
    user.write("CMakeLists.txt", format!("{start}\n{lists}\n"));
    user.sh("rm -rf b && cmake -B b -G Ninja -DCMAKE_PREFIX_PATH=$PWD/../prefix && cmake --build b && b/app")
}

const GO: (&str, &str) = (
    "go.cu",
    "#include <string>\n__global__ void k() {}\nextern \"C\" int go(int n) { if (n > 1) k<<<1, 1>>>(); return std::to_string(n * 1000).size(); }\n",
);

#[test]
fn a_c_program_links_an_installed_archive_through_cmake_and_pkg_config() {
    let project = Sandbox::new("", &[GO]);
    for settings in ["", "separable = true\nruntime = 'shared'\ndeps = 'cuda::cublas'"] {
        let flags = "link-flags = ['-z', 'now', '-u', 'go', '-z', 'relro', '-Xlinker', '-soname', '-Xlinker', 'marked']";
        let target =
            format!("[target.go]\nkind = 'static'\nsources = 'go.cu'\n{flags}\n{settings}");
        project.write("cubuild.toml", format!("[project]\nname = 'p'\n{target}\n"));
        project.cubuild("install --prefix ../prefix").ok();
        for lists in [
            "find_package(p REQUIRED)\ntarget_link_libraries(app p::go)",
            "find_package(PkgConfig)\npkg_check_modules(go REQUIRED IMPORTED_TARGET go)\ntarget_link_libraries(app PkgConfig::go)",
        ] {
            consume_from_c(&project, lists).status(4);
            project.sh("readelf -d ../user/b/app").has("BIND_NOW").has("[marked]");
        }
        (project.with("PKG_CONFIG_PATH", project.outside("prefix/lib/pkgconfig")))
            .sh("gcc ../user/main.c $(pkg-config --libs go) && ./a.out")
            .status(4);
    }
}

#[test]
fn the_cmake_package_honours_version_ranges_and_passes_on_the_standard() {
    let manifest = "[project]\nname = 'p'\nversion = '2.0'\n[target.headers]\nkind = 'interface'\nmin-std = 'c++20'\n";
    let project = Sandbox::new(manifest, &[]);
    project.cubuild("install --prefix ../prefix").ok();
    let user = project.sibling("user").with_path(tools::program("cmake").parent().unwrap());
    let asked = ["1.0...<2.0", "1.0...2.0", "1.0...<3", "2.1...3", "2", "1"];
    let finds = asked
        .map(|range| format!("find_package(p {range} QUIET)\nstring(APPEND found ${{p_FOUND}})\n"));
    user.write("main.cpp", "static_assert(__cplusplus >= 202002);\nint main() {}\n");
    let lists = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\n{}message(\"found ${{found}}\")\n\
         add_executable(app main.cpp)\ntarget_link_libraries(app p::headers)\n",
        finds.concat()
    );
    user.write("CMakeLists.txt", lists);
    user.sh("cmake -B b -G Ninja -DCMAKE_PREFIX_PATH=$PWD/../prefix && cmake --build b")
        .ok()
        .has("found 011010");
}

#[test]
fn the_cmake_package_quotes_its_flags_and_names_only_what_is_installed() {
    let manifest = "[project]\nname = 'p'\n\
        [target.go]\nkind = 'static'\nsources = 'go.c'\nwhole-archive = true\n\
        link-flags = '-Wl,-rpath,$ORIGIN/a b'\npublic.include-dirs = 'no-headers'\n\
        [target.two]\nkind = 'shared'\nsources = 'two.c'\nversion = '2.1'\n";
    let files = [
        ("go.c", "int go = 1;\n"),
        ("two.c", "int two = 2;\n"),
        ("no-headers/notes.txt", ""),
        ("../user/main.c", "extern int go, two;\nint main(void) { return go + two; }\n"),
    ];
    let project = Sandbox::new(manifest, &files);
    project.cubuild("install --prefix ../prefix").ok();
    let user = project.sibling("user").with_path(tools::program("cmake").parent().unwrap());
    user.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(user C)\nfind_package(p REQUIRED)\n\
         add_executable(app main.c)\ntarget_link_libraries(app p::go p::two)\n\
         install(IMPORTED_RUNTIME_ARTIFACTS p::two DESTINATION lib)\n",
    );
    user.sh("mv ../prefix '../the prefix'").ok();
    let user = user.with("CMAKE_PREFIX_PATH", project.outside("the prefix"));
    for generator in ["Ninja", "Unix Makefiles"] {
        user.sh(&format!("rm -rf b && cmake -B b -G '{generator}' && cmake --build b && b/app"))
            .status(3);
        user.sh("readelf -d b/app").has("$ORIGIN/a b").lacks("$$");
    }
    user.sh("cmake --install b --prefix out && test -f out/lib/libtwo.so.2").ok();
}

#[test]
fn a_header_that_is_a_link_is_installed_with_its_text() {
    let manifest = "[target.api]\nkind = 'interface'\ninclude-dirs = 'include'\n";
    let project = Sandbox::new(manifest, &[("include/api.h.v2", "text"), ("elsewhere.h", "far")]);
    project.sh("ln -s api.h.v2 include/api.h && ln -s ../elsewhere.h include/far.h").ok();
    project.cubuild("install --prefix ../prefix").ok();
    assert_eq!(project.sh("cat ../prefix/include/*").stdout, "textfar");
}
