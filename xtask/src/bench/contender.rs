//! One way to build a folder of kernels into a shared library, with the same flags as every other.

use cubuild_tests::{Run, Sandbox, repository, tools};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Cmake,
    CmakeWithSccache,
    CmakeWithLaunch,
    Cubuild,
}

#[derive(Clone)]
pub(super) struct Contender {
    tool: Tool,
    lineinfo: bool,
    pub(super) project: Sandbox,
}

impl Contender {
    /// A fresh copy of a folder of `xtask/kernels`, with an empty cache.
    pub(super) fn new(tool: Tool, kernels: &str, lineinfo: bool) -> Self {
        let project = Sandbox::named("first");
        // CMake finds no library in the wheels without this.
        let project = project.with("LIBRARY_PATH", tools::cuda13().join("lib"));
        let project = project
            .with("SCCACHE_DIR", project.outside("sccache"))
            .with("SCCACHE_SERVER_UDS", project.outside("sccache.socket"));
        let project = project.with(
            "SCCACHE_BASEDIRS",
            format!("{}:{}", project.root.display(), project.outside("second").display()),
        );
        project
            .sh(&format!("cp '{}'/* .", repository().join("xtask/kernels").join(kernels).display()))
            .ok();
        Self { tool, lineinfo, project }
    }

    /// The same sources in another directory, with the same cache.
    pub(super) fn second_checkout(&self) -> Self {
        let project = self.project.sibling("second");
        project.sh("cp ../first/*.cu* .").ok();
        Self { project, ..self.clone() }
    }

    /// Does what CMake calls configuring, which no row counts. cubuild's share is to probe the tools.
    pub(super) fn configure(&self, architectures: &str) {
        let project = &self.project;
        if self.tool == Tool::Cubuild {
            let settings = format!(
                "name = 'kernels'\narchitectures = '{architectures}'\nstd = 'c++17'\nlineinfo = {}",
                self.lineinfo
            );
            project.write(
                "cubuild.toml",
                format!(
                    "[project]\n{settings}\n[target.kernels]\nkind = 'shared'\nsources = '*.cu'\n"
                ),
            );
            project.cubuild("plan").ok();
            return;
        }
        let lists = "cmake_minimum_required(VERSION 3.25)\nproject(kernels CUDA)\nset(CMAKE_CUDA_STANDARD 17)\nfile(GLOB sources *.cu)\nadd_library(kernels SHARED ${sources})\n";
        project.write("CMakeLists.txt", lists);
        let launcher = match self.tool {
            Tool::CmakeWithSccache => tools::program("sccache").display().to_string(),
            Tool::CmakeWithLaunch => format!("{};launch", cubuild_tests::program().display()),
            _ => String::new(),
        };
        let mut cmake = project.command(tools::program("cmake"));
        cmake
            .args(["-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release"])
            .arg(format!("-DCMAKE_CUDA_COMPILER={}/bin/nvcc", tools::cuda13().display()));
        cmake
            .arg(format!("-DCMAKE_CUDA_ARCHITECTURES={architectures}"))
            .arg(format!("-DCMAKE_CUDA_COMPILER_LAUNCHER={launcher}"));
        Run::of(cmake.args(self.lineinfo.then_some("-DCMAKE_CUDA_FLAGS=-lineinfo"))).ok();
        if !project.outside("sccache.socket").exists() {
            self.sccache("--start-server");
        }
    }

    pub(super) fn build(&self) -> f64 {
        super::time(|| match self.tool {
            Tool::Cubuild => self.project.cubuild(&format!("build -j{}", super::jobs())),
            _ => Run::of(self.project.command(tools::program("ninja")).args([
                "-C",
                "build",
                &format!("-j{}", super::jobs()),
            ])),
        })
    }

    pub(super) fn sccache(&self, order: &str) {
        if self.tool == Tool::CmakeWithSccache {
            Run::of(self.project.command(tools::program("sccache")).arg(order));
        }
    }
}
