//! What is built on a machine without a driver, and is used on another.

use cubuild_tests::{Sandbox, tools};

const USES_DRIVER: &str = "#include <cuda.h>\nint start(void) { CUdeviceptr p; return cuInit(0) + cuMemAlloc(&p, 1) + cuStreamQuery(0); }\n";
const MAIN: &str = "int start(void);\nint main(void) { return start(); }\n";

fn with_cmake(project: Sandbox) -> Sandbox {
    tools::program("ninja");
    project.with_path(tools::program("cmake").parent().unwrap())
}

#[test]
fn the_driver_is_linked_without_one_and_its_stub_is_never_loaded() {
    let manifest = "[target.start]\nkind = 'shared'\nsources = 'start.c'\ndeps = 'cuda::cuda_driver'\n\
        [target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = 'start'\n";
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p C)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_library(start SHARED start.c)\ntarget_link_libraries(start PRIVATE CUDA::cuda_driver)\n\
        target_compile_definitions(start PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM)\n\
        add_executable(app main.c)\ntarget_link_libraries(app start)\n";
    let project = with_cmake(Sandbox::new(
        manifest,
        &[("start.c", USES_DRIVER), ("main.c", MAIN), ("CMakeLists.txt", lists)],
    ));
    project.cubuild("build").ok();
    project.cubuild("exec -- cmake -G Ninja -B cmake").ok();
    project.cubuild("exec -- cmake --build cmake").ok();
    let headers = tools::cuda13().join("include");
    project.cubuild(&format!("exec -- gcc -I{} start.c main.c -lcuda", headers.display())).ok();
    for program in ["build/release/bin/app", "cmake/app", "./a.out"] {
        project.sh(&format!("ldd {program}")).has("libcuda.so.1 => ").lacks("stubs");
    }
}

#[test]
fn the_wheels_libraries_are_found_by_binaries_with_a_run_path_of_their_own() {
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p C)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_library(base SHARED base.c)\nadd_library(start SHARED start.c)\n\
        target_link_libraries(start PRIVATE base CUDA::cudart)\n\
        add_executable(app main.c)\ntarget_link_libraries(app start)\ninstall(TARGETS start)\n";
    let start = "#include <cuda_runtime_api.h>\nint base(void);\n\
        int start(void) { return *cudaGetErrorName(0) != 'c' || base(); }\n";
    let files = [
        ("base.c", "int base(void) { return 0; }\n"),
        ("start.c", start),
        ("main.c", MAIN),
        ("CMakeLists.txt", lists),
    ];
    let project = with_cmake(Sandbox::new("", &files));
    project.cubuild("exec -- cmake -G Ninja -B cmake").ok();
    project.cubuild("exec -- cmake --build cmake").ok();
    project.sh("cmake/app && cmake --install cmake --prefix ../installed").ok();
}

#[test]
fn an_installed_package_is_moved_and_finds_another_toolkit_and_its_dependency() {
    let manifest = "[project]\nname = 'p'\narchitectures = '80-real'\n\
        [target.go]\nkind = 'static'\nsources = 'go.cu'\nruntime = 'shared'\nlibs = 'dep'\nlib-dirs = '${env.DEP}/lib'\n\
        public = { include-dirs = 'include', system-include-dirs = '${env.DEP}/include' }\n";
    let files = [
        (
            "include/go.h",
            "#include <cuda_runtime.h>\n#include <cub/version.cuh>\n#include <dep.h>\nint go();\n",
        ),
        ("go.cu", "#include <go.h>\n__global__ void k() {}\nint go() { return dep(); }\n"),
        ("../dep/include/dep.h", "int dep();\n"),
        ("../user/main.cpp", "#include <go.h>\nint main() { return go(); }\n"),
        (
            "../user/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(user CXX)\nfind_package(p REQUIRED)\n\
            add_executable(app main.cpp)\ntarget_link_libraries(app p::go)\n",
        ),
    ];
    let project = Sandbox::new(manifest, &files);
    project.sh("mkdir ../dep/lib && echo 'int dep() { return 7; }' | g++ -xc++ - -c && ar rcs ../dep/lib/libdep.a ./-.o").ok();
    project.with("DEP", project.outside("dep")).cubuild("install --prefix ../first").ok();
    let toolkit = project.copy_of_the_toolkit();
    project.sh("rm -r build && mv ../first ../moved && mv ../dep '../moved dep'").ok();
    let package = project.read("../moved/lib/cmake/p/pConfig.cmake");
    assert!(
        ![tools::cuda13(), project.outside("")]
            .iter()
            .any(|dir| package.contains(dir.to_str().unwrap())),
        "{package}"
    );

    let user = with_cmake(project.sibling("user")).with("CUDA_HOME", &toolkit);
    let build = "rm -rf b && cmake -B b -G Ninja -DCMAKE_PREFIX_PATH=\"$PWD/../moved;$DEP\" && cmake --build b && b/app";
    user.sh(build).status(1).has("It needs libdep.a");
    let user = user.with("DEP", project.outside("moved dep"));
    user.sh(build).status(7);
    user.sh("cat b/build.ninja && ldd b/app")
        .has(&format!("=> {}/lib/libcudart.so.13", toolkit.display()))
        .lacks(tools::cuda13().to_str().unwrap());
    user.sh(
        "sed -i 's/CUDART_VERSION  *13/CUDART_VERSION 14/' $CUDA_HOME/include/cuda_runtime_api.h",
    )
    .ok();
    let found_elsewhere = user.sh(build);
    assert!(
        found_elsewhere.text.contains("It needs CUDA 13")
            || !user.read("b/build.ninja").contains(toolkit.to_str().unwrap())
    );
}

#[test]
fn an_install_takes_a_library_folder_single_targets_and_extra_files() {
    let manifest = "[project]\nname = 'p'\nversion = '2.10'\n\
        [command.version]\ntext = '@A@ @B@ @C@'\noutputs = 'version.txt'\n\
        values = { A = '${project.version-major}', B = '${project.version-minor}', C = '${project.version-patch}' }\n\
        [target.one]\nkind = 'shared'\nsources = 'one.c'\n[target.two]\nkind = 'static'\nsources = 'one.c'\n\
        [target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = 'one'\n\
        install-files = { 'share/doc/p' = ['*.md', '${command.version.dir}/version.txt'] }\n";
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nfind_package(p REQUIRED)\n\
        add_executable(app ../project/main.c)\ntarget_link_libraries(app p::one p::two)\n";
    let files = [
        ("one.c", "int start(void) { return 7; }\n"),
        ("main.c", MAIN),
        ("README.md", ""),
        ("../user/CMakeLists.txt", lists),
    ];
    let project = with_cmake(Sandbox::new(manifest, &files));
    let install = |arguments: &str| {
        project.cubuild(&format!("install --prefix ../prefix --lib-dir lib64/p {arguments}"))
    };
    install("app").ok().has("lib64/p/libone.so").has("share/doc/p/README.md").lacks("two");
    assert_eq!(project.read("../prefix/share/doc/p/version.txt").trim(), "2 10 0");
    install("two").ok().has("lib64/p/libtwo.a").lacks("bin/app");
    project.sh("build/release/bin/app").status(7);
    project
        .sh("rm -r build && mv ../prefix ../moved && test ! -e ../moved/lib && ../moved/bin/app")
        .status(7);
    project.sh("cd ../user && cmake -B b -G Ninja -Dp_DIR=$PWD/../moved/lib64/p/cmake/p && cmake --build b && b/app").status(7);
    project
        .sh("gcc main.c $(pkg-config --libs ../moved/lib64/p/pkgconfig/two.pc) && ./a.out")
        .status(7);

    install("ap").status(2).has("did you mean `app`");
    install("version").status(2).has("name another target");
    project
        .cubuild("install --prefix ../prefix --lib-dir /usr/lib")
        .status(2)
        .has("no folder below the prefix");
    project.edit("cubuild.toml", "share/doc/p", "../doc");
    install("").status(2).has("`../doc` is no folder below the prefix");
}

#[test]
fn a_wheel_says_which_python_and_which_torch_it_needs() {
    let manifest =
        "[target.m]\nkind = 'module'\nsources = 'm.cpp'\nlibs = '${env.SITE}/torch/libtorch.so'\n";
    let pyproject = "project = { name = 'm', version = '1', dependencies = ['torch>=2.9'] }\ntool.cubuild.modules.m = 'm'\n";
    let files = [
        ("pyproject.toml", pyproject),
        (
            "../backend/torch-2.11.1+cu130.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: torch\nVersion: 2.11.1+cu130\n",
        ),
        (
            "../backend/torch/torch.cpp",
            "namespace at { int empty() { return 0; } }\nextern \"C\" int aoti_torch_empty() { return 0; }\n",
        ),
    ];
    let project = Sandbox::new(manifest, &files).with_backend();
    let project = project.with("SITE", project.outside("backend"));
    project
        .sh("cd $SITE/torch && g++ -shared -fPIC torch.cpp -Wl,-soname,libtorch.so -o libtorch.so")
        .ok();
    let build = |declaration: &str, call: &str| {
        project.write("m.cpp", format!("{declaration}\nint m() {{ return {call}(); }}\n"));
        project.sh("rm -rf dist files").ok();
        let settings = "{'local-version': 'cu13torch2.11'}";
        project.hook("prepare_metadata_for_build_wheel", settings).ok();
        project.hook("build_wheel", settings).ok();
        project.sh("$PYTHON -m zipfile -e dist/*.whl files && diff dist/*-info/METADATA files/*-info && ls dist files && cat files/*-info/METADATA").ok()
    };
    let stable = build("extern \"C\" int aoti_torch_empty();", "aoti_torch_empty");
    stable
        .has("m-1+cu13torch2.11-py3-none-linux_")
        .has("\nm.so\n")
        .has("Requires-Dist: torch>=2.9");
    build("extern \"C\" int PyGILState_Check();", "PyGILState_Check")
        .has("m-1+cu13torch2.11-cp3")
        .has("\nm.cpython-3");
    build("namespace at { int empty(); }", "at::empty")
        .has("Requires-Dist: torch==2.11.1\n")
        .lacks(">=2.9");
    project.hook("build_sdist", "None").ok();
    project.sh("tar xOf dist/m-1.tar.gz m-1/PKG-INFO").has("Dynamic: Requires-Dist");

    project.hook("build_wheel", "{'local-version': 'a b'}").has("use letters, digits and dots");
    project.edit("pyproject.toml", ">=2.9", "<2.11");
    project
        .hook("build_wheel", "None")
        .has("built against torch 2.11.1+cu130")
        .has("requires `torch<2.11`");
}
