//! One way to build a folder of kernels into a shared library, with the same flags as every other.

use std::path::PathBuf;
use std::process::Command;

use cubuild_tests::{Run, Sandbox, repository, tools};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tool {
    Cmake,
    CmakeWithSccache,
    CmakeWithLaunch,
    CmakeUnderExec,
    Cubuild,
}

/// A folder of `xtask/kernels`, and how every tool is to compile it.
#[derive(Clone)]
pub(super) struct Kernels {
    pub(super) folder: &'static str,
    /// The files of it that count, as a pattern of the shell's.
    pub(super) files: &'static str,
    pub(super) standard: u32,
    pub(super) system_include_dirs: Vec<PathBuf>,
    pub(super) lineinfo: bool,
    /// Only cubuild has a setting for this. Without a cache, CMake would gain nothing by it.
    pub(super) relative_debug_paths: bool,
}

#[derive(Clone)]
pub(super) struct Contender {
    tool: Tool,
    kernels: Kernels,
    pub(super) project: Sandbox,
}

impl Kernels {
    /// Kernels in C++17 that need the toolkit's headers only.
    pub(super) fn plain(folder: &'static str) -> Self {
        let (system_include_dirs, lineinfo, relative_debug_paths) = Default::default();
        Self {
            folder,
            files: "*",
            standard: 17,
            system_include_dirs,
            lineinfo,
            relative_debug_paths,
        }
    }
}

impl Contender {
    /// A fresh copy of the kernels, with an empty cache.
    pub(super) fn new(tool: Tool, kernels: &Kernels) -> Self {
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
        let folder = repository().join("xtask/kernels").join(kernels.folder);
        project.sh(&format!("cp '{}'/{} .", folder.display(), kernels.files)).ok();
        Self { tool, kernels: kernels.clone(), project }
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
        let Kernels { standard, lineinfo, relative_debug_paths, .. } = self.kernels;
        let dirs =
            self.kernels.system_include_dirs.iter().map(|dir| format!("\"{}\"", dir.display()));
        let dirs: Vec<String> = dirs.collect();
        if self.tool == Tool::Cubuild {
            let manifest = format!(
                "[project]\nname = 'kernels'\narchitectures = '{architectures}'\nstd = 'c++{standard}'\n\
                 lineinfo = {lineinfo}\nrelative-debug-paths = {relative_debug_paths}\n\
                 [target.kernels]\nkind = 'shared'\nsources = '*.cu'\nsystem-include-dirs = [{}]\n",
                dirs.join(", ")
            );
            project.write("cubuild.toml", manifest);
            project.cubuild("plan").ok();
            return;
        }
        let lists = format!(
            "cmake_minimum_required(VERSION 3.25)\nproject(kernels CUDA)\nset(CMAKE_CUDA_STANDARD {standard})\n\
             file(GLOB sources *.cu)\nadd_library(kernels SHARED ${{sources}})\n\
             target_include_directories(kernels SYSTEM PRIVATE {})\n",
            dirs.join(" ")
        );
        project.write("CMakeLists.txt", lists);
        let launcher = match self.tool {
            Tool::CmakeWithSccache => tools::program("sccache").display().to_string(),
            Tool::CmakeWithLaunch => format!("{};launch", cubuild_tests::program().display()),
            _ => String::new(),
        };
        let mut cmake = self.command("cmake");
        cmake
            .args(["-B", "build", "-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release"])
            .arg(format!("-DCMAKE_CUDA_COMPILER={}/bin/nvcc", tools::cuda13().display()));
        cmake
            .arg(format!("-DCMAKE_CUDA_ARCHITECTURES={architectures}"))
            .arg(format!("-DCMAKE_CUDA_COMPILER_LAUNCHER={launcher}"));
        Run::of(cmake.args(lineinfo.then_some("-DCMAKE_CUDA_FLAGS=-lineinfo"))).ok();
        if !project.outside("sccache.socket").exists() {
            self.sccache("--start-server");
        }
    }

    pub(super) fn build(&self) -> f64 {
        super::time(|| match self.tool {
            Tool::Cubuild => self.project.cubuild(&format!("build -j{}", super::jobs())),
            _ => Run::of(self.command("ninja").args([
                "-C",
                "build",
                &format!("-j{}", super::jobs()),
            ])),
        })
    }

    /// One of CMake's or Ninja's commands, as this contender runs it.
    fn command(&self, name: &str) -> Command {
        if self.tool != Tool::CmakeUnderExec {
            return self.project.command(tools::program(name));
        }
        let mut exec = self.project.command(cubuild_tests::program());
        exec.args(["exec", "--"]).arg(tools::program(name));
        exec
    }

    pub(super) fn sccache(&self, order: &str) {
        if self.tool == Tool::CmakeWithSccache {
            Run::of(self.project.command(tools::program("sccache")).arg(order));
        }
    }
}
