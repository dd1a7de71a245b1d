//! Dependencies that are installed: CMake packages, pkg-config's, Python's, and MPI.

use std::path::PathBuf;

use cubuild_tests::{Sandbox, tools};

use crate::BACKENDS;

const USES_FMT: &str =
    "#include <fmt/format.h>\nint main() { fmt::print(\"fmt {}\\n\", FMT_VERSION / 10000); }\n";

fn fmt_prefix() -> PathBuf {
    tools::conda("fmt-11", &["fmt=11"])
}

fn project(deps: &str, tables: &str, files: &[(&str, &str)]) -> Sandbox {
    let manifest = format!(
        "[target.app]\nkind = 'executable'\nsources = 'main.*'\narchitectures = '80'\ndeps = {deps}\n{tables}"
    );
    Sandbox::new(&manifest, files).with("CMAKE", tools::program("cmake"))
}

#[test]
fn a_real_cmake_package_is_found_in_the_active_environment() {
    let tables = "[dependency.fmt]\ncmake = 'fmt'\nversion = '>=11, <12'\n";
    let sandbox =
        project("'fmt::fmt'", tables, &[("main.cpp", USES_FMT)]).with("CONDA_PREFIX", fmt_prefix());
    for backend in BACKENDS {
        sandbox.cubuild(&format!("run --backend {backend}")).ok().has("fmt 11");
    }
    sandbox
        .sh("ldd build/release/bin/app")
        .has(&format!("{}/lib/libfmt.so", fmt_prefix().display()));
    sandbox.edit("cubuild.toml", "'fmt::fmt'", "'fmt::fmt-header-only'");
    sandbox.cubuild("run").ok().has("fmt 11");
    sandbox.sh("ldd build/release/bin/app").lacks("libfmt");
    sandbox.edit("cubuild.toml", "header-only", "headers-only");
    sandbox.cubuild("build").status(2).has("did you mean `fmt::fmt-header-only`?").has("^^^");
    sandbox.edit("cubuild.toml", ">=11, <12", "99");
    sandbox
        .cubuild("build")
        .status(2)
        .has("no package `fmt` in version 99")
        .has("passed over version 11.");
    sandbox.with("CMAKE", "no-cmake").cubuild("build").status(2).has("pip install cmake");

    let by_pkg_config = project("'pkg::fmt'", "", &[("main.cpp", USES_FMT)]);
    for variable in ["CMAKE_PREFIX_PATH", "CONDA_PREFIX", "VIRTUAL_ENV"] {
        by_pkg_config.with(variable, fmt_prefix()).cubuild("run").ok().has("fmt 11");
    }
}

/// A package whose meaning only CMake's own evaluation gives.
const CONFIG: &str = r#"
file(APPEND "${CMAKE_CURRENT_LIST_DIR}/../../../../asked" "x")
get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(Shapes::base STATIC IMPORTED)
set_target_properties(Shapes::base PROPERTIES IMPORTED_LOCATION "${prefix}/lib/libbase.a"
  INTERFACE_COMPILE_DEFINITIONS "PRIVATE_TO_BASE")
add_library(shapes_core INTERFACE IMPORTED GLOBAL)
target_include_directories(shapes_core INTERFACE "${prefix}/include")
target_link_libraries(shapes_core INTERFACE "$<LINK_ONLY:Shapes::base>")
target_compile_features(shapes_core INTERFACE cxx_std_20)
target_compile_definitions(shapes_core INTERFACE "SIDES=$<IF:$<CONFIG:Debug>,3,${SHAPES_SIDES}>" "NAME=\"a b\"")
target_compile_options(shapes_core INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-fno-ident>"
  "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-Xcompiler -fno-ident -Xcompiler -fPIC --extended-lambda>")
target_precompile_headers(shapes_core INTERFACE <vector>)
target_link_options(shapes_core INTERFACE "LINKER:-rpath,$ORIGIN/shapes")
add_library(Shapes::core ALIAS shapes_core)
if(NOT "${Shapes_FIND_COMPONENTS}" STREQUAL "round")
  set(Shapes_FOUND FALSE)
  set(Shapes_NOT_FOUND_MESSAGE "only round shapes are installed")
endif()
"#;

#[test]
fn cmake_says_what_a_target_means_and_is_asked_again_only_after_a_change() {
    let tables = "[[target.app.when]]\nif.dependency = 'shapes'\ndeps = 'Shapes::core'\n\
        [dependency.shapes]\ncmake = 'Shapes'\ncomponents = 'round'\nvariables.SHAPES_SIDES = 4\noptional = true\n";
    let main = "#include <cstdio>\n#ifdef SIDES\n#include <span>\n#include <shapes.h>\n#ifdef PRIVATE_TO_BASE\n#error\n#endif\n\
        int main() { auto f = [] __device__ {}; std::printf(\"%s %d\\n\", NAME, SIDES + base() + int(std::span<int>().size())); }\n\
        #else\nint main() { std::puts(\"without\"); }\n#endif\n";
    let sandbox = project("[]", tables, &[("main.cu", main)]);
    let prefix = sandbox.sibling("the prefix");
    let sandbox = sandbox.with("CMAKE_PREFIX_PATH", &prefix.root);
    sandbox.cubuild("run").ok().has("without");

    prefix.write("include/shapes.h", "int base();\n");
    prefix.write("lib/cmake/Shapes/ShapesConfig.cmake", CONFIG);
    prefix.sh("echo 'int base() { return 10; }' | g++ -xc++ -c - -o base.o && ar rc lib/libbase.a base.o").ok();
    sandbox.cubuild("run").ok().has("a b 14");
    sandbox.sh("readelf -d build/release/bin/app").has("$ORIGIN/shapes").lacks("$$");
    let asked = sandbox.read("../asked");
    sandbox.cubuild("build").idle();
    assert_eq!(sandbox.read("../asked"), asked);
    prefix.edit("lib/cmake/Shapes/ShapesConfig.cmake", "\"NAME=\\\"a b", "\"NAME=\\\"c");
    sandbox.cubuild("run --profile debug").ok().has("c 13");
    sandbox.edit(
        "cubuild.toml",
        "'round'\nvariables.SHAPES_SIDES = 4\noptional = true",
        "'square'",
    );
    sandbox.cubuild("build").status(2).has("The package says: only round shapes are installed");
}

#[test]
fn an_old_package_is_its_variables_and_a_range_means_its_numbers() {
    let config = "add_library(Needed::z INTERFACE IMPORTED)\nset(Old_LIBRARIES old)\n\
        set(Old_LIBRARY_DIRS ${CMAKE_CURRENT_LIST_DIR})\nset(Old_DEFINITIONS \"-DA=1 -DB=2\" C=4)\n";
    // It knows no ranges, and so looks only at their lower end.
    let any_newer = "set(PACKAGE_VERSION 10.1)\n\
        if(PACKAGE_FIND_VERSION VERSION_LESS_EQUAL 10.1)\nset(PACKAGE_VERSION_COMPATIBLE TRUE)\nendif()\n";
    let files = [
        ("main.c", "extern int old;\nint main(void) { return A + B + C + old; }\n"),
        ("old/OldConfig.cmake", config),
        ("old/OldConfigVersion.cmake", any_newer),
    ];
    let sandbox =
        project("'old'", "[dependency.old]\ncmake = 'Old'\nversion = '>=9, <10'\n", &files)
            .with("CMAKE_PREFIX_PATH", "old");
    sandbox.sh("echo 'int old = 8;' | gcc -xc -c - -o old.o && ar rc old/libold.a old.o").ok();
    sandbox.cubuild("build").status(2).has("version 10.1, which is outside the range");

    sandbox.edit("cubuild.toml", "<10", "<12");
    let same_major = "PACKAGE_FIND_VERSION_MAJOR EQUAL 10";
    sandbox.edit(
        "old/OldConfigVersion.cmake",
        "PACKAGE_FIND_VERSION VERSION_LESS_EQUAL 10.1",
        same_major,
    );
    sandbox.cubuild("run").status(15);
    sandbox.edit("cubuild.toml", ">=9, <12", ">=9");
    sandbox.cubuild("run").status(15);
    sandbox.edit("cubuild.toml", ">=9", ">=11");
    sandbox.cubuild("build").status(2).has("in version 11 or later");
}

#[test]
fn a_package_finds_the_toolkits_libraries_in_the_wheels_too() {
    let config = "include(CMakeFindDependencyMacro)\nfind_dependency(CUDAToolkit)\nadd_library(Blas::Blas INTERFACE IMPORTED)\ntarget_link_libraries(Blas::Blas INTERFACE CUDA::cublas)\n";
    let main = "#include <cstdio>\n#include <cublas_v2.h>\nint main() { std::puts(cublasGetStatusName(CUBLAS_STATUS_SUCCESS)); }\n";
    let files = [("main.cpp", main), ("prefix/share/cmake/Blas/BlasConfig.cmake", config)];
    let sandbox = project("'blas'", "[dependency.blas]\ncmake = 'Blas'\n", &files);
    sandbox.with("CMAKE_PREFIX_PATH", "prefix").cubuild("run").ok().has("CUBLAS_STATUS_SUCCESS");
    sandbox.sh("rm -r ../cache && build/release/bin/app").ok();
}

#[test]
fn a_tree_stands_in_for_a_package_that_is_missing() {
    let tables = "[dependency.fmt]\ncmake = 'fmt'\nversion = '>=11, <12'\npath = 'vendor'\ninclude-dirs = '.'\n";
    let stand_in = "#include <cstdio>\n#define FMT_VERSION 0\nnamespace fmt { inline void print(const char*, int) { std::puts(\"vendored\"); } }\n";
    let sandbox =
        project("'fmt::fmt'", tables, &[("main.cpp", USES_FMT), ("vendor/fmt/format.h", stand_in)]);
    sandbox.cubuild("run").ok().has("vendored");
    sandbox.with("CMAKE_PREFIX_PATH", fmt_prefix()).cubuild("run").ok().has("fmt 11");
}

#[test]
fn a_python_package_gives_its_headers() {
    let main = "#include <cstdio>\n#include <pybind11/detail/common.h>\nint main() { std::printf(\"pybind11 %d\\n\", PYBIND11_VERSION_MAJOR); }\n";
    let sandbox = project(
        "['pybind11', 'python']",
        "[dependency.pybind11]\npython = 'pybind11'\n",
        &[("main.cpp", main)],
    );
    sandbox.with("PYTHONPATH", tools::pip("pybind11==3.*")).cubuild("run").ok().has("pybind11 3");
    sandbox.edit("cubuild.toml", "python = 'pybind11'", "python = 'no-such-package'");
    sandbox.cubuild("build").status(2).has("-m pip install no-such-package").has("^^^");
}

#[test]
fn mpi_is_what_its_wrapper_says() {
    let main = "#include <cstdio>\n#include <mpi.h>\nint main() { int major, minor; MPI_Get_version(&major, &minor); std::printf(\"MPI %d\\n\", major == MPI_VERSION); }\n";
    let sandbox = project("'mpi'", "", &[("main.cu", main)]);
    sandbox
        .with("MPI_HOME", tools::conda("mpich-4", &["mpich=4"]))
        .cubuild("run")
        .ok()
        .has("MPI 1");
    sandbox
        .with("MPICXX", "no-wrapper")
        .cubuild("build")
        .status(2)
        .has("MPICXX names `no-wrapper`");
}
