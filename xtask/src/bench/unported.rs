//! Projects that know nothing of cubuild, built by their usual commands with and without `exec`.

use cubuild_tests::{Sandbox, program, repository, tools};

use super::{heading, medians, row, time};

const CMAKE_LISTS: &str = "cmake_minimum_required(VERSION 3.25)\nproject(kernels CUDA)\n\
    set(CMAKE_CUDA_STANDARD 17)\nfile(GLOB sources *.cu)\nadd_library(kernels SHARED ${sources})\n";

const SETUP_PY: &str = "from glob import glob\nfrom setuptools import setup\n\
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension\n\
    setup(name='kernels', ext_modules=[CUDAExtension('kernels', ['module.cpp', *sorted(glob('*.cu'))])],\n\
          cmdclass={'build_ext': BuildExtension})\n";

const MODULE: &str = "#include <torch/extension.h>\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {}\n";

/// A copy of some kernels with an empty cache, and what stands before each of its commands.
struct Project {
    sandbox: Sandbox,
    prefix: String,
}

impl Project {
    /// The same project without `exec`, and with it.
    fn pair(folder: &str, files: &[(&str, &str)]) -> [Self; 2] {
        tools::program("ninja");
        [String::new(), format!("{} exec --", program().display())].map(|prefix| {
            let sandbox = Sandbox::named("project")
                .with_path(tools::cuda13().join("bin"))
                .with_path(tools::program("cmake").parent().expect("a file"));
            let folder = repository().join("xtask/kernels").join(folder);
            sandbox.sh(&format!("cp '{}'/* .", folder.display())).ok();
            files.iter().for_each(|(path, text)| sandbox.write(path, text));
            // Without `exec`, nothing links with the wheels unless it is given these.
            let links = "mkdir ../lib && cd ../lib && ln -s \"$CUDA_HOME\"/lib/*.a . && ln -s \"$CUDA_HOME\"/lib/libcudart.so.* libcudart.so";
            sandbox.sh(links).ok();
            let lib = sandbox.outside("lib");
            let sandbox = if prefix.is_empty() { sandbox.with("LIBRARY_PATH", lib) } else { sandbox };
            Self { sandbox, prefix }
        })
    }

    fn time(&self, command: &str) -> f64 {
        time(|| self.sandbox.sh(&format!("{} {command}", self.prefix)))
    }
}

pub(super) fn cmake() {
    heading("A CMake project of eight files under CUB and Thrust", &["as it is", "under `exec`"]);
    let seconds = medians(3, || {
        let pair = Project::pair("thrust", &[("CMakeLists.txt", CMAKE_LISTS)]);
        let mut seconds = Vec::new();
        for dir in ["first", "second"] {
            let configure = format!(
                "cmake -G Ninja -B {dir} -DCMAKE_BUILD_TYPE=Release -DCMAKE_CUDA_ARCHITECTURES=90"
            );
            let configuring = pair.each_ref().map(|project| project.time(&configure));
            let building =
                pair.each_ref().map(|project| project.time(&format!("cmake --build {dir}")));
            seconds.extend(building);
            seconds.extend([0, 1].map(|side| configuring[side] + building[side]));
        }
        seconds
    });
    let names = [
        "Cold",
        "Cold, with configuring",
        "A second build directory",
        "The same, with configuring",
    ];
    names.into_iter().zip(seconds.chunks(2)).for_each(|(name, seconds)| row(name, seconds));
}

pub(super) fn setup_py() {
    heading("A setup.py of five files under `torch/extension.h`", &["as it is", "under `exec`"]);
    let packages = std::env::join_paths([tools::pip("torch==2.11.*"), tools::pip("wheel==0.*")]);
    let packages = packages.expect("no path has a colon");
    let pair =
        Project::pair("torch", &[("setup.py", SETUP_PY), ("module.cpp", MODULE)]).map(|own| {
            let sandbox =
                own.sandbox.with("PYTHONPATH", &packages).with("TORCH_CUDA_ARCH_LIST", "9.0");
            Project { sandbox, ..own }
        });
    for name in ["`pip install .`", "Again, after `build` is removed"] {
        let install = |project: &Project| {
            project.sandbox.sh("rm -rf build ../site").ok();
            let seconds = project
                .time("python3 -m pip install --no-build-isolation --no-deps --target ../site .");
            project.sandbox.sh("cd ../site && python3 -c 'import torch, kernels'").ok();
            seconds
        };
        row(name, &pair.each_ref().map(install));
    }
}

pub(super) fn small_c_files() {
    heading("A Makefile of 200 small C files", &["as it is", "under `exec`"]);
    let makefile = "all: $(patsubst %.c,%.o,$(wildcard *.c))\nCFLAGS = -O2\n";
    let seconds = medians(5, || {
        let build = |project: Project| {
            for number in 0..200 {
                let text =
                    format!("#include <stdio.h>\nint f{number}(void) {{ return puts(\"\"); }}\n");
                project.sandbox.write(&format!("f{number}.c"), text);
            }
            project.time(&format!("make -j{}", super::jobs()))
        };
        Project::pair("ordinary", &[("Makefile", makefile)]).map(build).to_vec()
    });
    row("Cold", &seconds);
}
