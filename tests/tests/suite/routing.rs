//! A flag reaches the step that it belongs to, wherever it was written, or a warning names the setting.

use std::process::Command;

use cubuild::arch::nvcc::{NvccOption, Value};
use cubuild_tests::{Run, Sandbox, images, tools};

const FILES: [(&str, &str); 2] = [
    ("callee.cu", "__device__ int twice(int x) { return 2 * x; }\n"),
    (
        "main.cu",
        "__device__ int twice(int);\n__global__ void k(int *p) { *p = twice(*p); }\nint main(int count, char **) { if (count > 1) k<<<1, 1>>>(nullptr); }\n",
    ),
];

/// A kernel that takes more than 32 registers unless it is told otherwise.
const HUNGRY: &str = "__global__ void hungry(double *p, int rounds) {
  double state[24];
  for (int i = 0; i < 24; i++) state[i] = p[i];
  while (rounds--)
    for (int i = 0; i < 24; i++) state[i] += state[(i + 5) % 24] * state[(i + 11) % 24];
  for (int i = 0; i < 24; i++) p[i] = state[i];
}
int main(int count, char **) { if (count > 1) hungry<<<1, 1>>>(nullptr, count); }
";

fn app(settings: &str) -> String {
    format!("[target.app]\nkind = 'executable'\nsources = '*.cu'\n{settings}\n")
}

#[test]
fn the_table_has_every_option_of_each_tested_nvcc() {
    for cuda in [tools::cuda12(), tools::cuda13(), tools::cuda_for_aarch64()] {
        let nvcc = |option: &str| Run::of(Command::new(cuda.join("bin/nvcc")).arg(option)).text;
        let help = nvcc("--help");
        let is_heading = |line: &&str| line.starts_with("--") && line.contains("(-");
        assert!(help.lines().filter(is_heading).count() > 100, "{help}");
        for heading in help.lines().filter(is_heading) {
            let (long, short) = heading.trim_end().trim_end_matches(')').rsplit_once('(').unwrap();
            let long = long.split(' ').next().unwrap();
            let option = NvccOption::spelled(long).expect(heading);
            assert_eq!(
                NvccOption::spelled(short).map(|found| found.name),
                Some(option.name),
                "{long}"
            );
            // The help does not show every option's value, so nvcc is asked.
            let wants_value = nvcc(long).contains("argument expected")
                || nvcc(&format!("{long}=x")).contains("Value 'x'");
            assert_eq!(option.value != Value::None, wants_value, "{long}");
        }
        // A warning counts as nvcc's own just if the host compiler does not know it.
        let (_, about_warnings) = help.split_once("\n--Werror").unwrap();
        let (_, kinds) = about_warnings.split_once("Allowed values").unwrap();
        for kind in kinds.split('.').next().unwrap().split('\'').skip(1).step_by(2) {
            let flag = format!("-Werror={kind}");
            let host = Run::of(Command::new("g++").args([&flag, "-E", "-xc++", "/dev/null"]));
            let is_own = cubuild::arch::nvcc::parse([&flag])[0].is_only_for_nvcc();
            assert_eq!(is_own, host.status != 0, "{flag}");
        }
    }
}

#[test]
fn an_unknown_option_costs_speed_only() {
    // A newer nvcc has an option that takes a value.
    let project = Sandbox::new("", &[("k.cu", "__global__ void k() { static_assert(N == 4); }\n")]);
    let nvcc = project.script(
        "../newer/nvcc",
        &format!("[ \"$1\" = --new-option ] || exit 9\nvalue=$2; shift 2\nexec '{}/bin/nvcc' -DN=$value \"$@\"", tools::cuda13().display()),
    );
    project.cubuild(&format!("launch {nvcc} --new-option 4 -c k.cu -o k.o")).ok();
    assert_eq!(images(&project.path("k.o")), "sm_75 compute_75");
    project
        .cubuild(&format!("launch {nvcc} --new-option 5 -c k.cu -o k.o"))
        .has("static assertion");
}

#[test]
fn launch_caches_every_spelling_of_a_compile() {
    let project = Sandbox::new("", &[("k.cu", "__global__ void k() {}\n")]);
    let project = project.with("CUBUILD_EXPLAIN", "1").with_path(tools::cuda13().join("bin"));
    for flags in ["-c -c", "-dc -c", "--compile --compress-mode size"] {
        let launch = format!("launch nvcc {flags} k.cu -o k.o");
        project.cubuild(&launch).ok().has("no whole-file hit");
        project.cubuild(&launch).ok().lacks("no whole-file hit").lacks("passed through");
    }
}

#[test]
fn each_flag_for_relocatable_code_brings_a_device_link() {
    let project = Sandbox::new("", &FILES);
    for (flags, lto) in
        [("'-dc'", false), ("'--relocatable-device-code', 'true'", false), ("'-dlto'", true)]
    {
        project.write("cubuild.toml", app(&format!("cuda-flags = [{flags}]")));
        project.cubuild("run").ok().lacks("warning");
        let object = project.cubuild("inspect build/release/obj/app/main.cu.o").ok();
        assert_eq!(object.stdout.contains("for LTO: lto_75"), lto, "{flags}");
    }
}

#[test]
fn a_register_limit_holds_under_lto_wherever_it_was_written() {
    let project = Sandbox::new("", &[("main.cu", HUNGRY), ("limit.txt", "-maxrregcount 32\n")]);
    let project = project.with_path(tools::cuda13().join("bin"));
    let registers = |project: &Sandbox, settings: &str| -> u32 {
        project.write("cubuild.toml", app(&format!("device-lto = true\n{settings}")));
        project.cubuild("build --verify").ok();
        let usage = project.sh("cuobjdump -res-usage build/release/bin/app").ok().stdout;
        usage.split("REG:").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap()
    };
    assert!(registers(&project, "") > 32);
    for settings in [
        "ptxas-flags = '--maxrregcount=32'",
        "cuda-flags = ['-Xptxas', '-maxrregcount=32']",
        "cuda-flags = ['-optf', 'limit.txt']",
        "deps = 'limits'\n[target.limits]\nkind = 'interface'\ncuda-flags = '--maxrregcount=32'",
    ] {
        assert!(registers(&project, settings) <= 32, "{settings}");
    }
    assert!(registers(&project.with("CUDAFLAGS", "-maxrregcount 32"), "") <= 32);
}

#[test]
fn flags_for_the_links_reach_them_from_every_list() {
    let flags = [
        "-Xlinker",
        "-soname,marked",
        "-Xnvlink",
        "--verbose",
        "-cudart",
        "shared",
        "-lcublas",
        "-Xcompiler",
        "-fopenmp",
    ];
    let main = "#include <cublas_v2.h>\n#include <omp.h>\n__global__ void k() {}\n\
                int main() { int major; cublasGetProperty(MAJOR_VERSION, &major); return major * (omp_get_max_threads() > 0); }\n";
    let project = Sandbox::new("", &[("main.cu", main)]);
    let (list, line) = (format!("cuda-flags = {flags:?}"), flags.join(" "));
    for (settings, variable) in [
        (list.clone(), "UNUSED"),
        (format!("deps = 'lib'\n[target.lib]\nkind = 'interface'\n{list}"), "UNUSED"),
        (String::new(), "CUDAFLAGS"),
        (String::new(), "NVCC_APPEND_FLAGS"),
    ] {
        project.sh("rm -rf build").ok();
        project.write("cubuild.toml", app(&format!("separable = true\n{settings}")));
        project.with(variable, &line).cubuild("run").status(13).has("nvlink info").lacks("warning");
        project.sh("readelf -d build/release/bin/app").has("[marked]").has("libcudart.so");
    }
}

#[test]
fn a_flag_that_cannot_be_honoured_gets_a_warning_that_names_the_setting() {
    let project = Sandbox::new("", &[("main.cu", "int main() {}\n")]);
    for (settings, warning) in [
        (
            "cuda-flags = '-shared'",
            "`-shared` among the flags for nvcc has no effect on the link: set `kind = \"shared\"`",
        ),
        ("cuda-flags = '-cudart=none'", "set `runtime = \"none\"`"),
        (
            "cuda-flags = '-cudart=shared'\nruntime = 'static'",
            "the setting `runtime` says otherwise",
        ),
        ("cuda-flags = '-lnowhere'", "no such library was found; name it in `libs` or `deps`"),
    ] {
        project.write("cubuild.toml", app(settings));
        project.cubuild("run").ok().has("warning: ").has(warning);
    }
}

#[test]
fn verify_notices_a_device_link_that_differs_from_plain_nvccs() {
    let project = Sandbox::new(&app("separable = true"), &FILES);
    let verified = project.cubuild("build --verify").ok();
    assert_eq!(verified.text.matches("verified, ").count(), 3, "{}", verified.text);
    // This nvlink drops the kernels of plain nvcc's objects.
    let toolkit = project.copy_of_the_toolkit();
    project.sh("mv ../toolkit/bin/nvlink ../toolkit/bin/real-nvlink").ok();
    project.script(
        "../toolkit/bin/nvlink",
        "case \"$*\" in *shared/plain*) exec real-nvlink -kernels-used=none \"$@\";; esac\nexec real-nvlink \"$@\"",
    );
    project
        .with("CUDA_HOME", toolkit)
        .cubuild("build --verify")
        .status(1)
        .has("failed: device-link app");
}

#[test]
fn host_lto_leaves_the_code_that_nvcc_generates_alone() {
    let settings = "separable = true\ncompile-flags = '-flto'\nlink-flags = '-flto'";
    Sandbox::new(&app(settings), &FILES).cubuild("run").ok();
}

#[test]
fn the_compilation_database_is_complete_behind_any_option() {
    let project = Sandbox::new("", &[("main.cu", ""), ("inc/a.h", "")]);
    for flags in ["--ftemplate-depth 1024", "--compress-mode size", "-Ofc max", "--dopt on", "-dc"]
    {
        let flags: Vec<&str> = flags.split(' ').collect();
        project.write(
            "cubuild.toml",
            app(&format!("include-dirs = 'inc'\ndefines = 'N=1'\ncuda-flags = {flags:?}")),
        );
        project.cubuild("generate ninja").ok();
        let database = project.scrub(&project.read("build/compile_commands.json"));
        for word in ["--cuda-gpu-arch=sm_75", "\"-DN=1\"", "\"-I[root]/inc\""] {
            assert!(database.contains(word), "{flags:?}: {database}");
        }
    }
}

#[test]
fn assertions_can_be_set_in_any_profile() {
    let main = "#include <cassert>\n__global__ void k(int n) { assert(n); }\nint main() { assert(false); }\n";
    let project = Sandbox::new("", &[("main.cu", main)]);
    for (settings, profile, checked) in [
        ("", "release", false),
        ("assertions = true", "release", true),
        ("", "debug", true),
        ("assertions = false", "debug", false),
    ] {
        project.write("cubuild.toml", app(settings));
        let run = project.cubuild(&format!("run --profile {profile}"));
        let code = cubuild_tests::device_code(&project.path(&format!("build/{profile}/bin/app")));
        assert_eq!(run.text.contains("Assertion `false' failed"), checked, "{}", run.text);
        assert_eq!(code.concat().contains("__assertfail"), checked);
    }
}

#[test]
fn compiler_variables_are_read_as_cmake_reads_them() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = ['K.CU', 'main.cpp']\n";
    let files = [
        ("K.CU", "__global__ void k() {}\nint of_cuda() { return CUDA + CXX; }\n"),
        ("main.cpp", "int of_cuda();\nint main() { return of_cuda() + CXX; }\n"),
    ];
    let project = Sandbox::new(manifest, &files);
    project.script("../tools/ccache", "echo \"$@\" >> \"$0.log\"; exec \"$@\"");
    let project = (project.with_path(project.outside("tools")))
        .with("CXX", "ccache g++ -DCXX=10")
        .with("CUDACXX", format!("{}/bin/nvcc -DCUDA=1", tools::cuda13().display()))
        .with("CUDAARCHS", "FALSE");
    project.cubuild("run -v").status(21).lacks("-gencode");
    assert!(project.read("../tools/ccache.log").contains("main.cpp"));
}

#[test]
fn a_variable_that_a_tool_reads_by_itself_counts() {
    let project = Sandbox::new(&app(""), &[("main.cu", "int main() {}\n")]);
    let plain = project.cubuild("plan").ok().stdout;
    for name in ["LLVMC_FLAGS", "LLVMDIS_FLAGS", "NVDISASM_FLAGS"] {
        assert_ne!(project.with(name, "-x").cubuild("plan").ok().stdout, plain, "{name}");
    }
    project.cubuild("build").ok();
    project.with("NVDISASM_FLAGS", "-x").cubuild("build").compiled(&["main.cu"]);
}
