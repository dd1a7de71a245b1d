//! `matrix`: the examples on every backend and in the emulator, with toolkits that are too many for CI.

use std::path::PathBuf;

use cubuild_tests::{EMULATED_EXAMPLES, Sandbox, tools};

use crate::Outcome;

const TOOLKITS: [&str; 4] = ["debian", "12.0", "12.9", "13.5"];

const SYSTEM_LIBRARIES: &str = r#"
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cstdio>
#include <nvToolsExt.h>
__global__ void nothing() {}
int main() {
  cl_uint platforms = 0;
  nvtxMarkA("start");
  clGetPlatformIDs(0, nullptr, &platforms);
  std::puts("linked");
}
"#;

pub(crate) fn run(names: &[String]) -> Outcome {
    cubuild_tests::use_release_build();
    // With one cache for all emulated builds, the emulator is built once for each toolkit.
    let shared = Sandbox::named("shared");
    let mut failed = 0;
    for name in TOOLKITS
        .into_iter()
        .filter(|name| names.is_empty() || names.iter().any(|given| given == name))
    {
        let toolkit = toolkit(name)?;
        // The Python examples depend on the interpreter, not on the toolkit.
        let examples =
            crate::examples::projects().into_iter().filter(|example| !example.contains('-'));
        let mut projects: Vec<(String, Sandbox)> =
            examples.map(|example| (example.clone(), Sandbox::example(&example))).collect();
        if name == "debian" {
            let manifest = "[target.linked]\nkind = 'executable'\nsources = 'main.cu'\ndeps = ['cuda::nvToolsExt', 'cuda::nvtx3', 'cuda::OpenCL']\n";
            projects.push((
                "NVTX and OpenCL".to_owned(),
                Sandbox::new(manifest, &[("main.cu", SYSTEM_LIBRARIES)]),
            ));
        }
        for (example, project) in projects {
            // CUDA 11.8 has no sm_90a.
            let arch = if name == "debian" && example == "hopper" { "--arch 80" } else { "" };
            let sharing = project.with("CUBUILD_CACHE_DIR", shared.outside("cache"));
            let emulated = EMULATED_EXAMPLES
                .contains(&example.as_str())
                .then_some((&sharing, "direct --emulate"));
            let for_a_gpu = ["direct --verify", "ninja", "make"].map(|backend| (&project, backend));
            for (project, backend) in for_a_gpu.into_iter().chain(emulated) {
                let run = project.cubuild(&format!(
                    "run --cuda '{}' --backend {backend} {arch}",
                    toolkit.display()
                ));
                println!(
                    "{name:<7} {example:<16} {backend:<16} {}",
                    if run.status == 0 { "ok" } else { &run.text }
                );
                failed += usize::from(run.status != 0);
            }
        }
    }
    if failed == 0 { Ok(()) } else { Err(format!("{failed} builds failed")) }
}

fn toolkit(name: &str) -> Result<PathBuf, String> {
    match name {
        "debian" => Some(PathBuf::from("/usr/bin/nvcc")).filter(|nvcc| nvcc.is_file()).ok_or_else(|| {
            "install Debian's nvidia-cuda-toolkit (component non-free), or name the other toolkits: `cargo xtask matrix 12.0 12.9 13.5`".to_owned()
        }),
        "13.5" => Ok(tools::wheels("13.5.0", &["cublas"], false)),
        release => Ok(tools::conda_cuda(release, &["libcublas-dev"])),
    }
}
