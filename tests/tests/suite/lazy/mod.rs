//! Lazy builds, whose programs run on a stand-in for CUDA's runtime.

mod builds;
mod first_use;
mod ways_in;

use cubuild_tests::{Run, Sandbox};

const MANIFEST: &str = "[project]\narchitectures = '80-real,90-real'\n\
    [target.app]\nkind = 'executable'\nsources = 'app.cu'\nruntime = 'shared'\n";

/// Each argument launches the instance with that number.
const APP: &str = r#"#include <cassert>
#include <cstdlib>
template <int N> __device__ int value() {
    return N + 1000;
}
template <int N> __global__ void put(int *p) { *p = value<N>(); }
int main(int count, char **arguments) {
    assert(count > 0);
    for (int i = 1; i < count; i++) (atoi(arguments[i]) == 1 ? put<1> : put<2>)<<<1, 1>>>(nullptr);
    return cudaGetLastError();
}
"#;

/// The status of a program whose kernel has no image.
const NO_IMAGE: i32 = 209;

fn project() -> Sandbox {
    Sandbox::new(MANIFEST, &[("app.cu", APP)]).with_stand_in(13000)
}

fn run(project: &Sandbox, command: &str) -> Run {
    project.sh(&format!("{} {command}", project.on_gpu(90)))
}

fn run_app(project: &Sandbox, arguments: &str) -> Run {
    run(project, &format!("build/lazy/release/bin/app {arguments}"))
}

/// How many compiles a program has told of.
fn compiles(run: &Run) -> usize {
    run.text.matches("cubuild: compiling ").count()
}
