//! Split phases and shared cicc runs give the device code of plain nvcc, as cuobjdump sees it.

use std::path::Path;

use cubuild_tests::{Run, Sandbox, device_code, have_same_device_code, tools};

const PLAIN: &str = r#"
#include <cassert>
#include <cstdio>
#include <vector>
inline const char *why() { return std::vector<int>(1).empty() ? "" : cudaGetErrorString(cudaGetLastError()); }
namespace {
__device__ int calls;
__device__ __noinline__ float hidden(float x) { calls++; return sinf(x) + __expf(x) + powf(x, 2.5f); }
}
template <class T> __global__ void reduce(T *p) {
  __shared__ T s[32];
  s[threadIdx.x] = *p;
  __syncthreads();
  atomicAdd(p, s[1] + __shfl_xor_sync(~0u, s[2], 1) / sqrt(s[3]) + isnan(s[4]));
}
__global__ void report(float *p) { assert(p); printf("%d %s\n", min(1, int(hidden(p[0]))), __FILE__); }
void launch() { reduce<float><<<1, 1>>>(nullptr); reduce<double><<<1, 1>>>(nullptr); }
"#;

const MATHS: &str = "__global__ void maths(float *p) { p[0] = sinpif(p[1]) + erfcinvf(p[2]); }\n";
const SIMD: &str =
    "__global__ void simd(unsigned *p) { p[0] = __vadd2(p[1], p[2]) + __vsadu4(p[3], p[4]); }\n";
const BRANCH: &str = "__global__ void branch(int *p) {\n#if __CUDA_ARCH__ >= 890\n  *p = 1;\n#else\n  *p = 2;\n#endif\n}\n";
const REFLECT: &str = "extern \"C\" __device__ int __nvvm_reflect(const char *);\n__global__ void reflect(int *p) { *p = __nvvm_reflect(\"__CUDA_ARCH\"); }\n";
const SEPARABLE: &str = "extern __device__ int elsewhere(int);\nstatic __device__ int own = 3;\nstatic __global__ void k(int *p) { *p = elsewhere(own++); }\n\
    namespace { [[maybe_unused]] int started = (k<<<1, 1>>>(nullptr), 0); }\n";
const CUB: &str = "#include <cub/warp/warp_reduce.cuh>\n__global__ void sum(int *p) {\n  __shared__ cub::WarpReduce<int>::TempStorage storage;\n  \
    *p = cub::WarpReduce<int>(storage).Sum(p[threadIdx.x]);\n}\n";

/// Builds `files` by the fast path, then by running each planned command as it is, and compares.
fn differential(cuda: &Path, settings: &str, files: &[(&str, &str)]) -> Run {
    let project =
        Sandbox::new(&format!("[target.k]\nkind = 'static'\nsources = '*.cu'\n{settings}"), files)
            .with("CUDA_HOME", cuda);
    let run = project.cubuild("build --explain").ok().lacks("nvcc runs whole");
    project.sh("cp -r build/release/obj/k ../fast").ok();
    project.cubuild("build --backend ninja").ok();
    for (name, _) in files {
        let [fast, plain] =
            ["../fast", "build/release/obj/k"].map(|dir| project.path(&format!("{dir}/{name}.o")));
        assert!(have_same_device_code(&fast, &plain), "{name} differs from plain nvcc's");
    }
    run
}

#[test]
fn built_ins_and_branches_on_cuda_13() {
    let files =
        [("plain.cu", PLAIN), ("maths.cu", MATHS), ("simd.cu", SIMD), ("branch.cu", BRANCH)];
    differential(&tools::cuda13(), "architectures = '80 86 89 100 110 120'", &files)
        .has("plain.cu (k): one cicc run serves 80, 86, 89")
        .has("plain.cu (k): one cicc run serves 100, 110, 120")
        .has("maths.cu (k): `sinpif` compiles differently for 80 and 86")
        .has("maths.cu (k): one cicc run serves 86, 89")
        .has("simd.cu (k): `__vadd2` compiles differently for 100 and 110")
        .has("branch.cu (k): one cicc run serves 80, 86\n");
}

#[test]
fn built_ins_and_branches_on_cuda_12() {
    let files =
        [("plain.cu", PLAIN), ("maths.cu", MATHS), ("simd.cu", SIMD), ("branch.cu", BRANCH)];
    differential(&tools::cuda12(), "architectures = '75 80 86 89'", &files)
        .has("plain.cu (k): one cicc run serves 80, 86, 89")
        .has("maths.cu (k): `sinpif` compiles differently for 80 and 86");
}

#[test]
fn separable_code_with_line_information() {
    for cuda in tools::one_toolkit_or_both() {
        let settings = "architectures = '80 86 90a'\nseparable = true\nlineinfo = true";
        differential(&cuda, settings, &[("plain.cu", PLAIN), ("unnamed.cu", SEPARABLE)])
            .has("unnamed.cu (k): one cicc run serves 80, 86\n");
    }
}

#[test]
fn cub() {
    for cuda in tools::one_toolkit_or_both() {
        differential(&cuda, "architectures = '80 86'", &[("cub.cu", CUB)]).has("split into phases");
    }
}

#[test]
fn what_cannot_be_measured_is_not_shared() {
    let wide = "__global__ void wide(__float128 *p) { p[0] = p[1] * p[2]; }\n";
    differential(
        &tools::cuda13(),
        "architectures = '100 120'",
        &[("reflect.cu", REFLECT), ("wide.cu", wide)],
    )
    .has("it uses `__nvvm_reflect`, which cannot be measured")
    .has("it uses `__float128`, which cannot be measured")
    .lacks("one cicc run serves");
}

#[test]
fn architectures_that_lay_out_plain_code_differently_do_not_share() {
    let long = "__global__ void f(__int128 *q, int *r) { q[0] = q[1] / q[2]; r[0] = r[1]; }\n";
    let lanes = "__global__ void g(unsigned *p, long *l) { p[0] = __match_any_sync(~0u, p[1]) + __match_all_sync(~0u, *l, (int *)p); }\n";
    differential(
        &tools::cuda13(),
        "architectures = '100 103 120 121'",
        &[("long.cu", long), ("lanes.cu", lanes)],
    )
    .has("long.cu (k): the language itself compiles differently for 100 and 103")
    .has("long.cu (k): one cicc run serves 103, 121")
    .has("lanes.cu (k): one cicc run serves 100, 120");
}

fn one_kernel(source: &str, settings: &str) -> Sandbox {
    Sandbox::new(
        &format!(
            "[project]\narchitectures = '80 86'\n[target.k]\nkind = 'object'\nsources = 'k.cu'\n{settings}"
        ),
        &[("k.cu", source)],
    )
}

#[test]
fn architectures_that_no_condition_tells_apart_are_preprocessed_once() {
    for cuda in tools::one_toolkit_or_both() {
        let project = one_kernel("#include \"n.h\"\n__global__ void k(int *p) { *p = N; }\n", "")
            .with("CUDA_HOME", cuda);
        let build = |header: &str| {
            project.write("n.h", header);
            project.cubuild("build -j1 --arch 80,86,89 --verify --explain").ok().has("verified")
        };
        build("#define N 1\n").has("preprocessed for 80;");
        // The second condition is in a file that the first run does not read.
        project
            .write("new.h", "#if __CUDA_ARCH__ == 890\n#define N 3\n#else\n#define N 2\n#endif\n");
        build("#if __CUDA_ARCH__ > 800\n#include \"new.h\"\n#else\n#define N 1\n#endif\n")
            .lacks("preprocessed for");
        build("#define JOIN(a, b) a##b\n#ifdef __CUDA_ARCH__\n#define N JOIN(__CUDA, _ARCH__)\n#else\n#define N 0\n#endif\n").lacks("preprocessed for");
        project.edit("cubuild.toml", "[target.k]", "[target.k]\ndefines = 'N=__CUDA_ARCH__'");
        build("#ifndef __CUDA_ARCH__\n#undef N\n#define N 0\n#endif\n").lacks("preprocessed for");
    }
}

#[test]
fn without_line_markers_the_headers_are_known_only_by_observing() {
    let project = one_kernel("#include \"branch.h\"\n", "host-flags = '-Wp,-P'");
    project.write("branch.h", BRANCH);
    project.cubuild("build -j1 --arch 86,89 --verify").ok();
    project.cubuild("build --arch 86,89").idle();
    project.edit("branch.h", "*p = 1", "*p = 3");
    let unobserved = project.with("CUBUILD_OBSERVE", "0");
    unobserved.cubuild("build -j1 --arch 86,89 --verify").compiled(&["k.cu"]);
    unobserved
        .cubuild("build --arch 86,89 --explain")
        .ok()
        .has("did not say which headers it read");
}

#[test]
fn both_shortcuts_can_be_turned_off() {
    let project = one_kernel(BRANCH, "");
    let object = project.path("build/release/obj/k/k.cu.o");
    project.cubuild("build --explain").ok().has("cicc for 80;");
    let (shared, bytes) = (device_code(&object), std::fs::read(&object).unwrap());

    project.edit("cubuild.toml", "[target.k]", "[target.k]\nshare-ptx = false");
    project.cubuild("build --explain --no-cache").ok().has("cicc for 80, 86;").lacks("serves");
    assert!(bytes == std::fs::read(&object).unwrap());

    let events = project.cubuild("build --no-split --message-format json").ok().stdout;
    assert!(events.contains(r#""phase":"nvcc""#) && !events.contains("cicc"), "{events}");
    assert_eq!(shared, device_code(&object));
}

/// A toolkit whose nvcc is a script in front of the real one.
fn wrapped(project: &Sandbox, body: &str) -> Sandbox {
    project.with(
        "CUDACXX",
        project.script(
            "../wrapper/nvcc",
            &format!("real='{}/bin/nvcc'\n{body}", tools::cuda13().display()),
        ),
    )
}

#[test]
fn verify_compares_with_plain_nvcc() {
    let project =
        one_kernel("#ifndef N\n#define N 1\n#endif\n__global__ void k(int *p) { *p = N; }\n", "");
    project.cubuild("build").ok();
    project.cubuild("build --verify").ok().has("verified, 6 files equal plain nvcc's");
    let two_faced = wrapped(
        &project,
        r#"case "$*" in *--dryrun*|*--list*) exec "$real" "$@";; *) exec "$real" -DN=2 "$@";; esac"#,
    );
    two_faced
        .cubuild("build --verify")
        .status(1)
        .has("differ in the PTX for 80, the machine code for 80, the PTX for 86");
    assert!(!project.path("build/release/obj/k/k.cu.o").exists());
}

#[test]
fn an_unknown_dry_run_falls_back_to_plain_nvcc() {
    let project = wrapped(
        &one_kernel(BRANCH, ""),
        r##""$real" "$@" && case "$*" in *--dryrun*) echo '#$ tileiras x.tile -o x.cubin';; esac"##,
    );
    project
        .cubuild("build --explain")
        .ok()
        .has("nvcc runs whole: nvcc's dry run has the unknown phase `tileiras`");
    assert_eq!(
        cubuild_tests::images(&project.path("build/release/obj/k/k.cu.o")),
        "sm_80 sm_86 compute_80 compute_86"
    );
    project.cubuild("build").idle();
}

#[test]
fn a_diagnostic_appears_once() {
    let project = one_kernel(
        "#warning look here\n__global__ void k() { int unused; }\n",
        "ptxas-flags = '-v'",
    );
    for options in ["", "--no-split"] {
        let text = project.cubuild(&format!("build --arch 80,90 {options}")).ok().text;
        let counts = ["warning: #warning", "\"unused\" was declared", "Remark:", "Used "]
            .map(|words| text.matches(words).count());
        assert_eq!(counts, [1, 1, 1, 2], "{text}");
    }
}

#[test]
fn a_failed_compile_gives_the_compilers_words_and_a_command() {
    let project = one_kernel("__global__ void k() { nonsense(); }\n", "");
    let text = project.cubuild("build").status(1).lacks("it failed for").text;
    assert_eq!(text.matches("identifier \"nonsense\" is undefined").count(), 1, "{text}");
    let again = text.split("to run it again: ").nth(1).unwrap().trim();
    assert_ne!(project.sibling("elsewhere").sh(again).has("\"nonsense\" is undefined").status, 0);
}

#[test]
fn a_failure_for_some_architectures_says_which() {
    let project = one_kernel("__global__ void k(unsigned short *p) { atomicCAS(p, (unsigned short)1, (unsigned short)2); }\n", "").with("CUDA_HOME", tools::cuda12());
    project
        .cubuild("build --arch 61,86")
        .status(1)
        .has("\"atomicCAS\"")
        .has("it failed for 61 and not for 86")
        .has("supports = \">=86\"");
}
