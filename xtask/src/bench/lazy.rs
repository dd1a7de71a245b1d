//! Lazy builds of many kernels over CUTLASS, up to the launch of one on the stand-in for CUDA's runtime.

use cubuild_tests::{Run, Sandbox, repository, tools};

use super::{heading, jobs, row, time};

/// Whole projects have at least so many files for each core.
const FILES_PER_CORE: usize = 4;

const MAIN: &str = "template <int> bool multiply(bool, const void *, const void *, float *, int);\n\
    int main() { return !multiply<1>(true, nullptr, nullptr, nullptr, 1024); }\n";

/// A project with a manifest and with CMake's lists, and with an empty cache.
fn project() -> Sandbox {
    let headers = tools::pip_for("nvidia-cutlass==4.2.*", &["--no-deps"]);
    let headers = headers.join("cutlass_library/source/include");
    let manifest = format!(
        "[project]\narchitectures = '90'\nstd = 'c++17'\n[target.app]\nkind = 'executable'\n\
         sources = ['*.cu', 'main.cpp']\nruntime = 'shared'\nsystem-include-dirs = '{}'\n",
        headers.display()
    );
    let lists = format!(
        "cmake_minimum_required(VERSION 3.25)\nset(CMAKE_CUDA_ARCHITECTURES 90)\nproject(app CXX CUDA)\n\
         set(CMAKE_CUDA_STANDARD 17)\nset(CMAKE_CUDA_RUNTIME_LIBRARY Shared)\nfile(GLOB sources *.cu main.cpp)\n\
         add_executable(app ${{sources}})\ntarget_include_directories(app SYSTEM PRIVATE \"{}\")\n",
        headers.display()
    );
    let project = Sandbox::new(&manifest, &[("CMakeLists.txt", &lists), ("main.cpp", MAIN)]);
    let header = std::fs::read(repository().join("xtask/kernels/dispatched/product.cuh"));
    project.write("product.cuh", header.expect("the kernels are in the repository"));
    for slope in 1..=FILES_PER_CORE * jobs() {
        let instance = format!(
            "template bool multiply<{slope}>(bool, const void *, const void *, float *, int);"
        );
        project
            .write(&format!("slope{slope}.cu"), format!("#include \"product.cuh\"\n{instance}\n"));
    }
    tools::program("ninja");
    let project = project.with_path(tools::program("cmake").parent().expect("it is a file"));
    // CMake finds no library in the wheels by itself.
    project.cubuild("exec -- cmake -G Ninja -B cmake -DCMAKE_BUILD_TYPE=Release").ok();
    project.cubuild("plan").ok();
    project.with_stand_in(13000)
}

pub(super) fn lazy() {
    let (cubuild, jobs) = (cubuild_tests::program().display().to_string(), jobs());
    let contenders = [
        (
            format!("LIBRARY_PATH=$(echo $PWD/../cache/links-*/*/lib64) ninja -C cmake -j{jobs}"),
            "cmake/app",
        ),
        (format!("'{cubuild}' exec --lazy -- ninja -C cmake -j{jobs}"), "cmake/app"),
        (format!("'{cubuild}' build --lazy -j{jobs}"), "build/lazy/release/bin/app"),
    ]
    .map(|(build, program)| (project(), build, program));
    let up_to_a_launch = |(project, build, program): &(Sandbox, String, &str)| -> Run {
        project.sh(&format!("{build} && {} {program}", project.on_gpu(90)))
    };
    let measure = || contenders.each_ref().map(|contender| time(|| up_to_a_launch(contender)));
    heading(
        "16 kernels in each file",
        &["CMake and Ninja", "Under `exec --lazy`", "Ported, `--lazy`"],
    );
    row("From nothing to one launch", &measure());
    for (project, ..) in &contenders {
        project.edit(
            "product.cuh",
            "    return result;",
            "    result[0] += 1;\n    return result;",
        );
    }
    row("From an edit of the kernel to that launch", &measure());
}
