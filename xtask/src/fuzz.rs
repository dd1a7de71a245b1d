//! `fuzz`: libFuzzer on each parser, starting from what the real tools write.

use cubuild_tests::{Sandbox, repository, tools};

use crate::{Outcome, cargo};

const TARGETS: [&str; 19] = [
    "architectures",
    "depfile",
    "dry-run",
    "command",
    "state",
    "source",
    "pruning",
    "binary",
    "kernels",
    "output",
    "manifest",
    "template",
    "lock-file",
    "archive",
    "remote-file",
    "remote-entry",
    "observer-log",
    "cmake-answer",
    "ptx",
];

const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

/// Fills a directory for each target. The state and the cache's entries go without their headers.
const SEEDS: &str = r#"set -e
printf '80-real;9.0+PTX, Hopper sm_100f native 70? all-major\n>=80 90a 103f 75..86' > architectures/a
printf '>=12.4, <13' > architectures/b
printf '%s\n' nvcc -I a,b -DN=1\\,2 -Xcompiler=-O2,-g -gencode arch=compute_80,code=sm_80 -MD -MP -MF k.d -t2 -x cu -c k.cu -o k.o > command/a
flags='--keep --keep-dir work -gencode=arch=compute_80,code=[sm_80,compute_80] -gencode=arch=compute_86,code=sm_86 -c k.cu -o k.o'
nvcc --dryrun $flags 2> dry-run/a
nvcc $flags -MD -MP -MF work/k.d
head -c 600 work/k.d > depfile/a
tail -c +33 build/release/.cubuild/state > state/a
cp work/*.fatbin work/*.cubin work/*.ptx binary
cp binary/* kernels && nvdisasm -c -g work/*80*.cubin > kernels/text
nvcc -fatbin -rdc=true k.cu -o kernels/packed
cp binary/* build/release/lib/libk.a output
for file in work/*80.cudafe1.gpu work/*80.ptx work/*.cpp4.ii "$CUDA_HOME/include/crt/sm_80_rt.h"; do tail -c 3000 "$file" > "source/${file##*/}"; done
printf '#if __has_include(H) /* a */\n#define H <a.h>\n#include "b.h"\nasm(".incbin \\"c\\""); R"x(\n)x"' > source/a
printf '#include <utility>\n#include <new>\nint a = std::move(1);' | g++ -E -x c++ - > pruning/a
printf '# 1 "k.cu"\ntemplate <int> __attribute__((global)) void k() { f(); } __attribute__((device)) int f() {\n #pragma unroll\n}' > pruning/b
printf '.version 9\n.global .b8 t[2] = {1};\n.entry k()\n{\nmov.u64 %%r, t;\n}\nstatic __device__ const int (*t)[2];\n' > source/b
cp ../share/* remote-file
for file in ../cache/compiles-*/*/*; do tail -c +49 $file > remote-entry/${file##*/}; done
printf '#cmakedefine A @A@ ${B}\r\n# cmakedefine01 B' > template/a
printf 'version = 1\n[dependency.a]\ngit = "x"\nrev = "v"\ncommit = "%040d"\n' 0 > lock-file/a
mkdir -p tree/a && cp k.c tree/a && ln -s a/k.c tree/link
tar -cf archive/a tree && tar -czf archive/b tree && python3 -m zipfile -c archive/c tree
printf '{"Data": {"Includes": ["c:\\\\a.h"]}}' > depfile/b
printf '%s\n' 'found yes' 'cubuild_0.source a.o' 'cubuild_0.CUDA.flags -Xcompiler -O2' 'cubuild_2.CUDA.standard 20' 'cubuild_0.link -L/a -la /b/libc.so' > cmake-answer/a
cp work/*80.ptx ptx && nvcc -G -ptx k.cu -o work/debug && (printf '\14' && cat work/debug) > ptx/debug
cp cubuild.toml manifest/a"#;

const MANIFEST: &str = r#"[project]
std = "c++17"
[options]
n = { default = 1, values = [1, 2] }
[command.c]
run = ["echo", "int n = ${option.n};"]
stdout = "c.h"
[target.k]
kind = "static"
sources = "*.{c,cu}"
exclude = "k.cu"
public = { deps = "c", defines = ["A=${build-dir}"] }
files = [{ match = "k.c", supports = ">=80" }]
when = [{ if = { option = "n=2", not = { os = "windows" } }, separable = true, output-name = "x" }]
instances = [{ source = "k.c", matrix = { M = [1, 2], T = "x" }, except = { M = 2 } }]
[command.t]
text = "@V@"
values.V = true
outputs = "t.h"
[target.e]
kind = "object"
each = "*.c"
output-name = "e_${each.stem}"
deps = ["c", "d"]
[test.u]
run = "${target.k.file}"
cases = { a = ["b"] }
gpus = 0.5
pass-regex = "a+"
[dependency.d]
path = "."
manifest = false
include-dirs = "."
[profile.p]
inherits = "debug"
"#;

pub(crate) fn run(args: &[String]) -> Outcome {
    let (seconds, names) = args.split_first().map_or(("180", args), |(first, rest)| (first, rest));
    if seconds.parse::<u32>().is_err() || names.iter().any(|name| !TARGETS.contains(&name.as_str()))
    {
        return Err(format!("give the seconds, and then any of {}", TARGETS.join(", ")));
    }
    // With a target named, build scripts are compiled without the flags.
    let (triple, dir) = (
        format!("{}-unknown-linux-gnu", std::env::consts::ARCH),
        crate::target_dir()?.join("fuzz"),
    );
    let mut build = cargo();
    build.current_dir(repository().join("fuzz")).env("RUSTFLAGS", COVERAGE);
    crate::run(
        build
            .args(["build", "--locked", "--release", "--target", &triple, "--target-dir"])
            .arg(&dir),
    )?;

    let files = [
        ("k.cu", "__global__ void k(float *p) { *p = sinf(*p); }\n"),
        ("k.c", "#include \"c.h\"\n"),
    ];
    let project = Sandbox::new(MANIFEST, &files).with_path(tools::cuda13().join("bin"));
    let writer = project.with("CUBUILD_REMOTE_CACHE", project.outside("share"));
    writer.with("CUBUILD_REMOTE_WRITE", "1").cubuild("build").ok();
    project.sh(&format!("mkdir work {}\n{SEEDS}", TARGETS.join(" "))).ok();
    for name in
        TARGETS.iter().filter(|name| names.is_empty() || names.iter().any(|given| given == *name))
    {
        println!("Fuzzing {name} for {seconds} s");
        let program = dir.join(&triple).join("release/cubuild-fuzz");
        let mut fuzzer = project.command(program);
        fuzzer.env("FUZZ_TARGET", name).args([
            name,
            "-timeout=10",
            "-verbosity=0",
            "-print_funcs=0",
            "-print_final_stats=1",
        ]);
        fuzzer
            .arg(format!("-max_total_time={seconds}"))
            .arg(format!("-artifact_prefix={}/{name}-", dir.display()));
        crate::run(&mut fuzzer)?;
    }
    Ok(())
}
