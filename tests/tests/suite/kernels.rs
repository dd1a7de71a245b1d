//! `kernels`, `asm`, budgets and `--keep`. The figures are held against NVIDIA's own tools.

use std::collections::BTreeMap;
use std::path::Path;

use cubuild_tests::{Run, Sandbox, repository, tools};
use serde_json::Value;

use crate::BACKENDS;

fn varied() -> String {
    std::fs::read_to_string(repository().join("tests/data/varied_kernels.cu")).unwrap()
}

fn kernels(sandbox: &Sandbox, args: &str) -> Vec<Value> {
    let run = sandbox.cubuild(&format!("kernels {args} --message-format json")).ok();
    let events = run.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    events.filter(|event| event["event"] == "kernel").collect()
}

/// The number that stands before `unit` in `text`, or 0.
fn number_before(text: &str, unit: &str) -> u64 {
    text.split_once(unit)
        .map_or(0, |(before, _)| before.rsplit([' ', ':']).next().unwrap().parse().unwrap())
}

/// Holds the registers, stack, shared and constant memory of every kernel against `cuobjdump -res-usage`.
fn assert_as_cuobjdump_says(sandbox: &Sandbox, file: &str, own: &[Value]) {
    let text = Run::of(sandbox.command(tools::program("cuobjdump")).args(["-res-usage", file]))
        .ok()
        .stdout;
    for kernel in own {
        let start = format!("Function {}:", kernel["symbol"].as_str().unwrap());
        let line = text.split_once(&start).unwrap().1.lines().nth(1).unwrap();
        let field = |name: &str| {
            line.split_once(name).unwrap().1.split(' ').next().unwrap().parse::<u64>().unwrap()
        };
        let reserved = if kernel["architecture"].as_str().unwrap().parse::<u32>().unwrap() >= 90 {
            1024
        } else {
            0
        };
        let theirs = [
            field("REG:"),
            field("STACK:"),
            field("SHARED:").saturating_sub(reserved),
            field("CONSTANT[0]:"),
        ];
        let ours = ["registers", "stack_bytes", "shared_bytes", "constant_bytes"]
            .map(|name| kernel[name].as_u64().unwrap());
        assert_eq!(ours, theirs, "{kernel}");
    }
}

#[test]
fn the_figures_are_those_of_ptxas_and_cuobjdump() {
    let sandbox = Sandbox::new("", &[("k.cu", &varied())]);
    let cases = [
        (tools::cuda12(), "70 -Xfatbin=-compress-all"),
        (tools::cuda12(), "90"),
        (tools::cuda13(), "80"),
        (tools::cuda13(), "120 -Xfatbin=-compress-all"),
    ];
    for (toolkit, arch) in cases {
        let compile = format!(
            "{}/bin/nvcc -ccbin g++ -arch=sm_{arch} -Xptxas -v -fatbin k.cu",
            toolkit.display()
        );
        let report = sandbox.sh(&compile).ok().text;
        let own = kernels(&sandbox, "k.fatbin");
        assert_eq!(own.len(), 21);
        assert!(own.iter().filter(|kernel| kernel["spill_bytes"] != 0).count() >= 3);
        assert_as_cuobjdump_says(&sandbox, "k.fatbin", &own);
        for kernel in &own {
            let start = format!("Function properties for {}\n", kernel["symbol"].as_str().unwrap());
            let lines: String =
                report.split_once(&start).unwrap().1.split_inclusive('\n').take(2).collect();
            let units = [
                " registers",
                " bytes spill stores",
                " bytes spill loads",
                " bytes stack frame",
                " bytes smem",
            ];
            let ours =
                ["registers", "spill_bytes", "spill_load_bytes", "stack_bytes", "shared_bytes"]
                    .map(|name| kernel[name].as_u64().unwrap());
            assert_eq!(ours, units.map(|unit| number_before(&lines, unit)), "{arch}: {kernel}");
        }
    }
}

#[test]
fn separable_code_and_lto_count_as_they_are_after_the_device_link() {
    let manifest = "[project]\narchitectures = '90'\nseparable = true\ncuda-flags = ['-maxrregcount=32', '-Xptxas=-v', '-Xnvlink=-v']\n\
        [options]\nlto = false\n[profile.release]\ndevice-lto = '${option.lto}'\n\
        [target.lib]\nkind = 'static'\nsources = 'lib.cu'\n[target.app]\nkind = 'executable'\nsources = 'main.cu'\ndeps = 'lib'\n";
    let body = "float a[60];\n#pragma unroll\nfor (int i = 0; i < 60; i++) a[i] = p[i * threadIdx.x];\n__syncthreads();\n\
        #pragma unroll\nfor (int i = 0; i < 60; i++) p[i] = a[i] * a[59 - i];\n";
    let library = format!(
        "__device__ __noinline__ void helper(float* p) {{ __shared__ float t[64]; t[threadIdx.x] = *p; {body} *p = t[1]; }}\n"
    );
    let with_call = body.replace("__syncthreads()", "helper(p)");
    let main = format!(
        "__device__ void helper(float*);\n__global__ void calls(float* p) {{ {with_call} }}\n\
        static __global__ void own(float* p) {{ {body} }}\nint main() {{ calls<<<1, 1>>>(0); own<<<1, 1>>>(0); }}\n"
    );
    let sandbox = Sandbox::new(manifest, &[("lib.cu", &library), ("main.cu", &main)]);
    for toolkit in [tools::cuda12(), tools::cuda13()] {
        let sandbox = sandbox.with("CUDA_HOME", toolkit);
        for lto in [false, true] {
            let report = sandbox.cubuild(&format!("build --set lto={lto}")).ok().text;
            let own = kernels(&sandbox, &format!("--set lto={lto}"));
            let names: Vec<&str> =
                own.iter().map(|kernel| kernel["name"].as_str().unwrap()).collect();
            assert_eq!(names, ["calls(float*)", "own(float*)"]);
            assert_eq!(own[0]["shared_bytes"], 256);
            assert_as_cuobjdump_says(&sandbox, "build/release/bin/app", &own);
            let spilled = |name: &str| {
                let mut parts = report
                    .split("Function properties for ")
                    .map(|part| part.lines().take(2).collect::<String>());
                let own = parts.find(|lines| lines.contains(name) && lines.contains("spill"));
                number_before(&own.unwrap_or_else(|| panic!("{report}")), " bytes spill stores")
            };
            assert_eq!(
                [&own[0]["spill_bytes"], &own[1]["spill_bytes"]],
                [spilled("calls"), spilled("own")],
                "{report}"
            );
            assert!(own[1]["spill_bytes"] != 0 && own[0]["called_spill_bytes"] != 0);
        }
    }
}

/// NVIDIA's calculator, with the documented sizes of a multiprocessor. It reads one kernel a line.
const CALCULATOR: &str = r#"#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  int arch, threads, kib, block;
  size_t dynamic;
  cudaOccFuncAttributes kernel;
  while (std::scanf("%d %d %d %d %zu %d %zu %d", &arch, &threads, &kib, &kernel.numRegs, &kernel.sharedSizeBytes, &block, &dynamic, &kernel.numBlockBarriers) == 8) {
    cudaOccDeviceProp gpu;
    gpu.computeMajor = arch / 10, gpu.computeMinor = arch % 10, gpu.warpSize = 32, gpu.numSms = 1;
    gpu.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024, gpu.maxThreadsPerMultiprocessor = threads;
    gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
    gpu.reservedSharedMemPerBlock = arch >= 80 ? 1024 : 0;
    gpu.sharedMemPerBlock = 49152, gpu.sharedMemPerMultiprocessor = kib * 1024;
    gpu.sharedMemPerBlockOptin = kib * 1024 - gpu.reservedSharedMemPerBlock;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = dynamic;
    cudaOccDeviceState state;
    cudaOccResult result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, block, dynamic)) return 1;
    std::printf("%d\n", result.activeBlocksPerMultiprocessor);
  }
}
"#;

#[test]
fn occupancy_is_that_of_nvidias_calculator() {
    let sandbox = Sandbox::named("loose");
    sandbox.write("k.cu", varied());
    sandbox.write("calculator.cpp", CALCULATOR);
    let sizes = BTreeMap::from([
        ("75", "1024 64"),
        ("86", "1536 100"),
        ("90", "2048 228"),
        ("120", "1536 100"),
    ]);
    let object = sandbox.cubuild("build --arch 75-real,86-real,90-real,120-real k.cu").ok().stdout;
    let (mut questions, mut ours) = (String::new(), String::new());
    for (block, dynamic) in [(32, 0), (100, 7000), (256, 0), (640, 0), (1024, 60000)] {
        for kernel in kernels(
            &sandbox,
            &format!("{} --block-size {block} --dynamic-shared {dynamic}", object.trim()),
        ) {
            let arch = kernel["architecture"].as_str().unwrap();
            let [registers, shared, barriers] =
                ["registers", "shared_bytes", "barriers"].map(|name| &kernel[name]);
            questions += &format!(
                "{arch} {} {registers} {shared} {block} {dynamic} {barriers}\n",
                sizes[arch]
            );
            ours += &format!("{}\n", kernel["blocks"]);
        }
    }
    assert_eq!(ours.lines().count(), 21 * 4 * 5);
    sandbox.write("questions", questions);
    assert_eq!(
        sandbox.sh("g++ -I$CUDA_HOME/include calculator.cpp && ./a.out < questions").ok().stdout,
        ours
    );
}

const MANIFEST: &str = "[project]\narchitectures = ['80-real', '90']\n[target.lib]\nkind = 'static'\nsources = 'k.cu'\n\
    [target.app]\nkind = 'executable'\nsources = 'main.cpp'\ndeps = 'lib'\n";

const SOURCE: &str = "namespace math { template <class T> __global__ void scale(T* p) {\n  *p *= 2;\n} }\n\
    __global__ void tile(float* p) { __shared__ float s[100]; s[threadIdx.x] = *p; __syncthreads(); *p = s[1]; }\n\
    void launch() { math::scale<<<1, 1>>>((float*)0); math::scale<<<1, 1>>>((double*)0); }\n";

fn project(more: &str) -> Sandbox {
    Sandbox::new(
        &[MANIFEST, more].concat(),
        &[
            ("k.cu", SOURCE),
            ("main.cpp", "void launch();\nint main(int n, char**) { if (n > 1) launch(); }\n"),
        ],
    )
}

#[test]
fn the_report_filters_sorts_and_marks_changes() {
    let sandbox = project("");
    sandbox.cubuild("build").ok();
    let first = sandbox.cubuild("kernels --save-baseline base.json --sort shared --only 90").idle();
    insta::assert_snapshot!(first.stdout);
    let names = |args: &str| {
        kernels(&sandbox, args)
            .iter()
            .map(|kernel| kernel["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(names("'scale<f*>' --only 80"), ["void math::scale<float>(float*)"]);
    assert_eq!(names("build/release/lib/liblib.a").len(), 6);
    sandbox.cubuild("kernels scael").status(2).has("no kernel matches");
    sandbox.cubuild("kernels ./cubuild.toml").status(2).has("has no kernel");

    sandbox.edit("k.cu", "s[100]", "s[200]");
    sandbox.edit("k.cu", "(double*)", "(int*)");
    sandbox.cubuild("build --backend ninja").ok();
    for compared in ["", "--baseline base.json"] {
        let changed = sandbox
            .cubuild(&format!("kernels --backend ninja --changed --only 90 {compared}"))
            .idle();
        changed
            .has("(+400) 800")
            .has("math::scale<int>(int*)  [new]")
            .lacks("<float>")
            .has("1 changed, 1 new");
    }
    sandbox
        .cubuild("kernels --backend ninja --html")
        .ok()
        .has("gone: void math::scale<double>(double*) for sm_80");
    let page = sandbox.read("build/release/cubuild-kernels.html");
    assert!(
        page.contains("<code>math::scale&lt;int&gt;(int*)</code>")
            && page.contains("<svg")
            && !page.contains("http")
    );
    sandbox.cubuild("kernels --baseline k.cu").status(2).has("is no baseline");
    sandbox.cubuild("clean").ok();
    assert!(!sandbox.path("build").exists());
}

#[test]
fn a_damaged_binary_is_an_error() {
    let sandbox = Sandbox::new("", &[("k.cu", SOURCE)]);
    sandbox.sh("$CUDA_HOME/bin/nvcc -fatbin -Xfatbin=-compress-all k.cu").ok();
    let mut bytes = sandbox.bytes("k.fatbin");
    bytes[200..400].fill(0xee);
    sandbox.write("k.fatbin", bytes);
    sandbox.cubuild("kernels k.fatbin").status(2).has("is damaged");
}

#[test]
fn a_budget_fails_the_build_and_names_the_kernel() {
    let budgets = "[[target.lib.budget]]\nkernels = 'tile'\nshared-bytes = 500\narchitectures = '>=90'\n[project.budget]\nspill-bytes = 0\nregisters = 32\n";
    let sandbox = project(budgets);
    let message = "`tile(float*)` has 800 bytes of shared memory on sm_90, and its budget is 500";
    for backend in BACKENDS {
        let run = format!("run --backend {backend}");
        sandbox.write("k.cu", SOURCE);
        sandbox.cubuild(&run).ok();
        sandbox.cubuild(&run).idle().lacks("check the budget");
        sandbox.edit("k.cu", "s[100]", "s[200]");
        sandbox.cubuild(&run).status(1).has(message).lacks("sm_80,");
        sandbox.cubuild(&run).status(1).has(message);
    }
    sandbox.cubuild("kernels tile --backend make").ok().has("800");
    assert_ne!(sandbox.sh("make -C build/release").has(message).status, 0);

    let config = cubuild::Config::new(sandbox.env.clone());
    let plan =
        config.load(&cubuild::Manifest::read(&sandbox.root).unwrap()).unwrap().plan().unwrap();
    let error = plan.build(&config.direct().unwrap(), &[], &mut |_| {}).unwrap_err().to_string();
    assert_eq!(error, message);
    sandbox.edit("cubuild.toml", "'tile'", "'tiel'");
    sandbox.cubuild("build").ok().has("a budget of `lib` covers no kernel");
    sandbox.edit("cubuild.toml", "spill-bytes = 0", "spills = false");
    sandbox.cubuild("build").status(2).has("did you mean `spill-bytes`?");
}

#[test]
fn asm_shows_one_kernel_beside_its_source_and_what_has_changed() {
    let sandbox = project("[profile.release]\nlineinfo = true\n");
    sandbox.cubuild("asm scale").status(2).has("2 kernels match").has("math::scale<double>");
    sandbox
        .cubuild("asm 'scale<float>'")
        .ok()
        .has("for sm_80 in lib, app")
        .has("for sm_90")
        .has("// k.cu:2  *p *= 2;")
        .has("FADD")
        .lacks("DADD");
    // Only the PTX of sm_90 is in the binary.
    let ptx = sandbox
        .cubuild("asm 'scale<float>' --ptx")
        .ok()
        .has("no PTX for sm_80, so it is made now")
        .lacks("tile");
    assert_eq!(
        ["add.f32", "// k.cu:2  *p *= 2;"].map(|text| ptx.stdout.matches(text).count().min(2)),
        [2, 2],
        "{}",
        ptx.stdout
    );
    sandbox.cubuild("asm tile --diff").status(2).has("no build before");

    sandbox.edit("k.cu", "*= 2", "*= 3");
    let difference = sandbox.cubuild("asm 'scale<float>' --diff --only 90").ok().stdout;
    let changed: Vec<&str> = difference
        .lines()
        .filter(|line| line.starts_with("- ") || line.starts_with("+ "))
        .collect();
    assert!(
        changed.len() == 2 && changed[0].contains("FADD") && changed[1].contains("FMUL"),
        "{difference}"
    );
    sandbox.cubuild("asm tile --diff --ptx --only 90").ok().has("the same as in the build before");
    sandbox.cubuild("asm build/release/bin/app tile").ok().has("BAR.SYNC");
    let without = sandbox.with("CUDA_HOME", tools::cuda12()).with("PATH", "/usr/bin:/bin");
    without
        .cubuild("asm build/release/bin/app tile")
        .status(2)
        .has("`nvdisasm` was not found")
        .has("--with cuobjdump");
}

#[test]
fn asm_shows_the_ptx_of_an_architecture_that_has_no_machine_code() {
    let manifest = "[target.lib]\nkind = 'static'\nsources = 'k.cu'\n";
    let sandbox = Sandbox::new(manifest, &[("k.cu", "__global__ void set(int *n) { *n = 7; }\n")]);
    let from_ptx = "// set(int*) for compute_90 in";
    sandbox.cubuild("asm set --arch 90-virtual").status(2).has("`cubuild asm --ptx`");
    sandbox.cubuild("asm set --arch 90-virtual --ptx").ok().has(from_ptx).has("st.global");
    sandbox.cubuild("asm set --arch 80-real,90-virtual --ptx").ok().has("sm_80 in").has(from_ptx);

    let of_file =
        |more: &str| sandbox.cubuild(&format!("asm build/release/lib/liblib.a set {more}"));
    of_file("--ptx").ok().has("no PTX of this kernel for sm_80").has(from_ptx).has("st.global");
    of_file("--ptx --only 90").ok().lacks("sm_80").has("st.global");
    of_file("--ptx --only 80").status(2).has("no PTX of this kernel for sm_80");
}

#[test]
fn intermediate_files_are_kept_in_the_build_directory() {
    let sandbox = project("");
    sandbox.edit("cubuild.toml", "['80-real', '90']", "'80'\nseparable = true");
    let beside = sandbox.sh("ls").stdout;
    let has_files = |dir: &Path| dir.join("k.ptx").is_file() && dir.join("k.cpp1.ii").is_file();
    for (backend, how) in BACKENDS.into_iter().zip(["--keep", "--keep", ""]) {
        if how.is_empty() {
            sandbox.edit(
                "cubuild.toml",
                "separable = true",
                "separable = true\ncuda-flags = '--keep'",
            );
        }
        sandbox.cubuild(&format!("run --backend {backend} {how}")).ok();
        assert!(has_files(&sandbox.path("build/release/keep/lib/k.cu.o")), "{backend}");
        sandbox.cubuild("clean").ok();
        assert_eq!(sandbox.sh("ls").stdout, beside);
    }
}
