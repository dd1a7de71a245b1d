//! What a GPU would fail on, or the emulator cannot do, is reported with its place.

use cubuild_tests::{Run, Sandbox, tools};

use super::{FINDING, program};

/// The status of a program that has called `abort`, as `Run` has it.
const ABORTED: i32 = -1;

/// A program whose argument names the kernel to launch. Each kernel is one line, from line 3 on.
fn kernels(more: &str, bodies: &[(&str, &str)]) -> Sandbox {
    let definitions: String = bodies
        .iter()
        .map(|(name, body)| {
            format!("__global__ void {name}(int* p, int* host) {{ int t = threadIdx.x; {body} }}\n")
        })
        .collect();
    let launches: String = bodies
        .iter()
        .map(|(name, _)| {
            format!("  if (!strcmp(words[1], \"{name}\")) {name}<<<2, 64, 256>>>(p, host);\n")
        })
        .collect();
    let main = format!(
        "int main(int, char** words) {{\n  int *p, host[64];\n  cudaMalloc(&p, 256);\n  cudaMemset(p, 0, 256);\n  \
         if (!strcmp(words[1], \"freed\")) cudaFree(p);\n{launches}  puts(cudaGetErrorName(cudaDeviceSynchronize()));\n}}\n"
    );
    let head = "#include <cstdio>\n__device__ __noinline__ int deep(int n) { volatile int a[99]; a[n % 99] = n; return n ? deep(n - 1) + a[0] : 0; }\n";
    program(more, &format!("{head}{definitions}{main}")).with("CUBUILD_EMULATE_CORES", "1")
}

#[test]
fn bad_accesses_end_the_kernel_with_cudas_error() {
    let project = kernels(
        "",
        &[
            ("of_host", "if (t == 5) p[0] = host[t];"),
            ("misaligned", "if (blockIdx.x == 1) ((int4*)(p + t % 2))[0] = make_int4(t, 2, 3, 4);"),
            ("null", "*(int*)(size_t)p[0] = 1;"),
            ("far", "p[1LL << 33] = 1;"),
            ("no_function", "((void (*)())host)();"),
            ("recursion", "p[0] = deep(100000 + t);"),
            ("trap", "__trap();"),
            (
                "in_copy",
                "__shared__ int s[64]; asm(\"cp.async.ca.shared.global [%0], [%1], 4;\" :: \"r\"((int)__cvta_generic_to_shared(s)), \"l\"(host));",
            ),
            ("dynamic", "extern __shared__ int d[]; d[2 * t] = t;"),
            ("local", "int own[4]; for (int i = 0; i < t; i++) own[i] = p[i]; p[t] = own[p[0]];"),
            ("unset", "int** pointers = (int**)malloc(8); **(int* volatile*)pointers = 1;"),
        ],
    );
    let run = |name: &str| project.cubuild(&format!("run --emulate -- {name}")).status(FINDING);
    run("of_host")
        .has("illegal read of 4 bytes")
        .has("a host pointer")
        .has("main.cu:3\n  in kernel of_host(int*, int*), block (0, 0, 0), thread (5, 0, 0)")
        .has("cudaErrorIllegalAddress");
    run("misaligned")
        .has("misaligned write")
        .has("main.cu:4\n  in kernel misaligned(int*, int*), block (1, 0, 0), thread (1, 0, 0)")
        .has("cudaErrorMisalignedAddress");
    run("null").has("a null pointer").has("cudaErrorIllegalAddress");
    run("far").has("out of bounds").has("cudaErrorIllegalAddress");
    run("no_function").has("which is no device function").has("cudaErrorInvalidPc");
    run("recursion").has("more than 512 KiB of stack").has("in kernel recursion");
    run("trap").has("main.cu:9").has("cudaErrorLaunchFailure");
    run("in_copy").has("a host pointer").has("main.cu:10");
    run("dynamic")
        .has("outside the 256 bytes of dynamic shared memory")
        .has("main.cu:11\n  in kernel dynamic(int*, int*), block (0, 0, 0), thread (32, 0, 0)");
    run("local").has("outside the thread's local variables").has("main.cu:12");
    run("unset").has("misaligned write of 4 bytes at 0x7f7f7f7f7f7f7f7f");
}

#[test]
fn a_kernel_that_no_gpu_could_hold_or_that_needs_clusters_is_refused() {
    let source = "struct Big { char bytes[40000]; };\n\
        __global__ void k(Big big) { __shared__ volatile char s[50000]; s[threadIdx.x] = big.bytes[0]; }\n\
        int main() {}\n";
    let project = program("architectures = '90'\n", source);
    project.cubuild("build --emulate").status(1).has("parameter space overflowed");
    for (attribute, sizes) in [("__cluster_dims__", "N, 1, 1"), ("__block_size__", "(N, 1, 1)")] {
        let kernel = format!("template <int N> __global__ void {attribute}({sizes}) k() {{}}\n");
        project.write("main.cu", kernel + "int main() { k<2><<<2, 1>>>(); }\n");
        let run = project.cubuild("run --emulate").status(ABORTED);
        run.has(&format!("error: `{attribute}` is not emulated")).has("main.cu:2");
    }
}

#[test]
fn threads_that_would_hang_a_gpu_are_reported() {
    let project = kernels(
        "",
        &[
            ("shuffle", "if (t < 16) p[t] = __shfl_sync(~0u, t, 0);\n__syncthreads();"),
            ("two_barriers", "if (t < 16) { p[0] = 1; __syncthreads(); p[2] = 1; }\nelse { atomicAdd(p, 2); __syncthreads(); atomicAdd(p, 2); }"),
            ("early_end", "if (t >= 40) return; __syncthreads();"),
            ("own_mask", "p[t] = __ballot_sync(1, t);"),
            ("forever", "while (*(volatile int*)p == 0) {}"),
        ],
    )
    .with("CUBUILD_EMULATE_PATIENCE", "1");
    let run = |name: &str| project.cubuild(&format!("run --emulate -- {name}"));
    run("shuffle")
        .status(ABORTED)
        .has("deadlock")
        .has("thread (0, 0, 0) and 15 more wait for the lanes 0xffffffff, at main.cu:3")
        .has("thread (16, 0, 0) and 47 more wait at barrier 0, at main.cu:4")
        .has("in kernel shuffle(int*, int*), block (0, 0, 0)");
    run("two_barriers")
        .status(ABORTED)
        .has("only some threads of a warp reach this barrier: thread (16, 0, 0) waits at another, at main.cu:6")
        .has("main.cu:5\n  in kernel two_barriers");
    // GPUs let this pass, so the program goes on.
    let early = run("early_end").ok().has("cudaSuccess").has("thread (40, 0, 0)");
    assert_eq!(early.text.matches("warning: only some threads reach this barrier").count(), 1);
    run("own_mask").status(ABORTED).has("lane 1 takes part").has("main.cu:8");
    run("forever").status(ABORTED).has("deadlock: for 1 s").has("main.cu:9\n  in kernel forever");
}

#[test]
fn video_instructions_that_a_gpu_computes_otherwise_than_ptx_says_are_refused() {
    let source = r#"__global__ void a(int* p) { asm("vadd.u32.u32.u32.sat %0, %0, %0;" : "+r"(*p)); }
        __global__ void b(int* p) { asm("vsub.s32.u32.s32.max %0, %0, %0, %0;" : "+r"(*p)); }
        int main(int count, char**) { int* p; cudaMalloc(&p, 4); (count == 1 ? a : b)<<<1, 1>>>(p); }"#;
    let project = program("", source);
    project
        .cubuild("run --emulate")
        .status(ABORTED)
        .has("the PTX `vadd.u32.u32.u32.sat` is not emulated");
    project
        .cubuild("run --emulate -- b")
        .status(ABORTED)
        .has("the PTX `vsub.s32.u32.s32.max` is not emulated");
}

#[test]
fn what_is_not_emulated_is_named() {
    let source = r#"#include <cuda.h>
        #include <cublas_v2.h>
        __global__ void sure(int* p) { asm volatile("wgmma.fence.sync.aligned;"); }
        __global__ void maybe(int* p) { if (*p) asm("getctarank.shared::cluster.u32 %0, %0;" : "+r"(p[1])); }
        __global__ void texel(float* p, cudaTextureObject_t t) { if (*p) *p = tex1Dfetch<float>(t, 0); }
        int main(int, char** words) {
          int* p;
          cudaMallocManaged(&p, 8);
          *p = words[1][0] != '-';
          cudaGraph_t graph = nullptr;
          float sum;
          if (words[1][0] == 's') sure<<<1, 1>>>(p);
          if (words[1][0] == 't') texel<<<1, 1>>>((float*)p, 0);
          if (words[1][0] == 'g') cudaGraphDebugDotPrint(graph, "", 0);
          if (words[1][0] == 'd') cuLinkDestroy(nullptr);
          if (words[1][0] == 'b') cublasSasum(nullptr, 0, nullptr, 1, &sum);
          maybe<<<1, 1>>>(p);
          return cudaDeviceSynchronize();
        }"#;
    let project =
        program("architectures = '90a'\ndeps = ['cuda::cublas', 'cuda::cuda_driver']\n", source);
    let run = |word: &str| project.cubuild(&format!("run --emulate -- {word}"));
    run("-").ok();
    for (word, what, line) in [
        ("s", "the PTX `wgmma.fence.sync.aligned`", 3),
        ("m", "the PTX `getctarank.shared::cluster.u32`", 4),
        ("t", "the PTX `tex.1d.v4.f32.s32", 5),
        ("g", "cudaGraphDebugDotPrint, of CUDA's runtime API, is not emulated", 14),
        ("d", "cuLinkDestroy, of CUDA's driver API, is not emulated", 15),
        ("b", "cublasSasum_v2, of cuBLAS, is not emulated", 16),
    ] {
        run(word).status(ABORTED).has(what).has(&format!("main.cu:{line}\n"));
    }
}

#[test]
fn address_sanitizer_finds_overflows_in_every_kind_of_memory() {
    let project = kernels(
        "",
        &[
            ("global", "p[t + 1] = t;"),
            ("shared", "__shared__ int s[64]; s[t + 1 + p[0]] = t; __syncthreads(); p[1] = s[t];"),
            ("dynamic", "extern __shared__ int d[]; d[t + 1] = t;"),
            (
                "local",
                "int own[8]; for (int i = 0; i <= t; i++) own[i] = p[i]; __syncwarp(); p[t] = own[p[0]];",
            ),
            ("freed", "p[t] = t;"),
            (
                "clean",
                "__shared__ int s[64]; extern __shared__ int d[]; d[t] = s[t] = t; __syncthreads(); p[t] = s[63 - t] + d[t];",
            ),
            (
                "small_local",
                "int a[4], b[4]; for (int i = 0; i <= p[0] + 4; i++) a[i] = b[i % 4] = i; p[t] = a[t % 4] + b[t % 4];",
            ),
        ],
    );
    let run = |name: &str| project.cubuild(&format!("run --emulate --sanitize address -- {name}"));
    let finds = |name: &str, what: &str, line: u32| {
        run(name)
            .status(FINDING)
            .has(what)
            .has(&format!("main.cu:{line}"))
            .has(&format!("in kernel {name}(int*, int*), block (0, 0, 0)"))
    };
    finds("global", "heap-buffer-overflow", 3).has("thread (63, 0, 0)");
    finds("shared", "outside the shared variable shared(int*, int*)::s, of 256 bytes", 4);
    finds("dynamic", "outside the 256 bytes of dynamic shared memory", 5);
    finds("local", "stack-buffer-overflow", 6).has("thread (8, 0, 0)");
    finds("small_local", "stack-buffer-overflow", 9);
    finds("freed", "heap-use-after-free", 7);
    assert_eq!(run("clean").ok().stdout, "cudaSuccess\n");
    project.cubuild("run --emulate --sanitize memcheck").status(2).has("memcheck needs a GPU");
}

#[test]
fn a_seed_brings_out_a_missing_barrier_and_gives_the_same_order_again() {
    let source = r#"#include <cstdio>
        __global__ void shift() {
          __shared__ int s[64];
          s[threadIdx.x] = 0;
          __syncthreads();
          s[threadIdx.x] = 1;
          // The barrier is missing here.
          if (threadIdx.x > 0 && s[threadIdx.x - 1] == 0) printf("%d.%d ", blockIdx.x, threadIdx.x);
        }
        int main() { shift<<<8, 64>>>(); return cudaDeviceSynchronize(); }"#;
    let project = program("", source);
    let stale = |options: &str| project.cubuild(&format!("run --emulate {options}")).ok().stdout;
    assert_eq!(stale(""), "");
    let first = stale("--seed 1");
    assert!(!first.is_empty() && first == stale("--seed 1") && first != stale("--seed 2"));
    let blocks: Vec<&str> = first.split_whitespace().map(|thread| &thread[..1]).collect();
    assert!(!blocks.is_sorted(), "{first}");
    project.cubuild("run --seed 1").status(2).has("add --emulate");
    project
        .with("CUBUILD_EMULATE_SEED", "one")
        .cubuild("run --emulate")
        .status(ABORTED)
        .has("CUBUILD_EMULATE_SEED is `one`");
}

#[test]
fn gdb_stops_in_one_thread_and_shows_its_variables() {
    let source = r#"__global__ void k(int factor, int* p) {
          __shared__ int tile[4];
          int own = threadIdx.x * factor;
          struct { int first; double second; } pair = {own, 0.5};
          tile[threadIdx.x % 4] = own; __syncthreads();
          p[1] = own + tile[0] + pair.first;
        }
        int main() { int *p, n = 77; cudaMalloc(&p, 8); cudaMemcpy(p, &n, 4, cudaMemcpyDefault); k<<<2, 8>>>(3, p); return cudaDeviceSynchronize(); }"#;
    let project = program("", source).with("CUBUILD_EMULATE_CORES", "1");
    project.cubuild("build --emulate --profile debug").ok();
    let commands = [
        "break main",
        "run",
        "break main.cu:6 if threadIdx.x == 5 && blockIdx.x == 1",
        "continue",
        "info locals",
        "print threadIdx",
        "print *p",
    ];
    let mut gdb = project.command(tools::program("gdb"));
    gdb.arg("--batch").args(commands.iter().flat_map(|command| ["-ex", command]));
    Run::of(gdb.arg("build/emulated/debug/bin/app"))
        .has("k (factor=3, p=")
        .has("own = 15")
        .has("tile = {12, 15, 18, 21}")
        .has("pair = {first = 15, second = 0.5}")
        .has("$2 = 77")
        .has("{x = 5, y = 0, z = 0}");
}
