//! Discovery. Layouts that cannot be installed here are directory trees with an nvcc that only answers.

use cubuild::model::{LinkItem, Platform};
use cubuild::toolchain::internal::parse_gpus;
use cubuild::toolchain::{ArmFlavor, Found, Query};
use cubuild_tests::{Sandbox, tools};

fn machine() -> Sandbox {
    let machine = Sandbox::new("[target.k]\nkind = 'object'\nsources = 'k.cu'\n", &[("k.cu", "")])
        .with("CUDA_HOME", "");
    // Only the host's own tools are on PATH, whatever toolkits this machine has.
    machine.sh("mkdir ../bin && for t in g++ gcc ar as ld sh rm cp chmod mkdir touch ln mv cat; do ln -s $(command -v $t) ../bin; done").ok();
    machine.with("PATH", machine.outside("bin"))
}

/// An nvcc at `root/bin` that reports `includes`, and the `files` of its toolkit.
fn fake(machine: &Sandbox, root: &str, release: &str, includes: &str, files: &[&str]) -> String {
    let (top, (major, minor)) =
        (machine.outside(root).display().to_string(), release.split_once('.').unwrap());
    let answer = format!(
        "echo run >> '{top}/runs'\ndir=\ncase \"$*\" in *list-gpu-code*) echo sm_75 sm_80 sm_90; exit;; *'-target-dir '*) all=$*; dir=targets/${{all##* }};; esac\n\
         echo \"#\\$ _HERE_={top}/bin\n#\\$ TOP={top}/bin/..\n#\\$ CICC_PATH={top}/nvvm/bin\n#\\$ INCLUDES={}\n\
         #\\$ gcc -D__CUDA_ARCH__=750 -D__CUDACC_VER_MAJOR__={major} -D__CUDACC_VER_MINOR__={minor} -D__CUDACC_VER_BUILD__=1\"",
        if includes.is_empty() { String::new() } else { format!("-I{top}/$dir/{includes}") }
    );
    machine.script(&format!("../{root}/nvvm/bin/cicc"), "");
    files.iter().for_each(|file| machine.write_now(&format!("../{root}/{file}"), ""));
    machine.script(&format!("../{root}/bin/nvcc"), &answer)
}

const CLASSIC: [&str; 4] = [
    "include/cuda_runtime.h",
    "lib64/libcudart_static.a",
    "lib64/libcudart.so",
    "lib64/libcudadevrt.a",
];

fn classic(machine: &Sandbox, root: &str, release: &str) -> String {
    fake(machine, root, release, "include", &CLASSIC)
}

fn find(machine: &Sandbox) -> Found {
    Query::new(machine.env.clone()).find().unwrap()
}

fn files(machine: &Sandbox, found: &Found, name: &str) -> String {
    let link = found.library(name).unwrap().unwrap().link;
    machine.scrub(
        &link
            .iter()
            .filter_map(
                |item| if let LinkItem::File(path) = item { Some(path.as_str()) } else { None },
            )
            .collect::<Vec<_>>()
            .join(" "),
    )
}

#[test]
fn the_search_order() {
    let machine = machine();
    machine
        .cubuild("build")
        .status(2)
        .has("no CUDA toolkit was found")
        .has("cubuild toolkit install 13.0");
    let mut shell = machine.clone();
    let chosen = |shell: &Sandbox| find(shell).toolchain.toolkit.version().release();
    classic(&machine, "system/usr/local/cuda-12.1", "12.1");
    classic(&machine, "system/usr/local/cuda-12.10", "12.10");
    assert_eq!(chosen(&shell), "12.10");
    classic(&machine, "path", "12.2");
    shell = shell.with_path(machine.outside("path/bin"));
    assert_eq!(chosen(&shell), "12.2");
    shell.cubuild("toolkit default 12.1").ok();
    assert_eq!(chosen(&shell), "12.1");
    for (minor, variable) in (3..).zip(["CUDAToolkit_ROOT", "CUDA_HOME", "CUDA_PATH", "CUDACXX"]) {
        let nvcc = classic(&machine, variable, &format!("12.{minor}"));
        shell = shell.with(
            variable,
            if variable == "CUDACXX" { nvcc.into() } else { machine.outside(variable) },
        );
        assert_eq!(chosen(&shell), format!("12.{minor}"));
    }
    shell.cubuild("plan --cuda 12.2").ok().has("path/bin/nvcc");
    shell.cubuild("plan --cuda '>12.6'").ok().has("cuda-12.10/bin/nvcc");
    insta::assert_snapshot!(machine.scrub(&shell.cubuild("toolkit list").ok().stdout));
    machine.cubuild("toolkit default auto").ok();
    assert_eq!(chosen(&machine), "12.10");
}

#[test]
fn a_wrong_choice_is_an_error_and_other_misses_are_skipped() {
    let machine = machine();
    classic(&machine, "new", "13.0");
    classic(&machine, "system/opt/cuda", "12.4");
    machine.edit(
        "cubuild.toml",
        "[target.k]\nkind = 'object'",
        "[project]\ncuda = '12.x'\n[target.k]\nkind = 'executable'",
    );
    machine
        .with_path(machine.outside("new/bin"))
        .cubuild("plan")
        .ok()
        .has("opt/cuda/lib64/libcudart_static.a")
        .lacks("/new/");
    machine
        .with("CUDA_HOME", machine.outside("new"))
        .cubuild("build")
        .status(2)
        .has("CUDA_HOME names")
        .has("it is CUDA 13.0, and the project asks for 12.x");
    machine
        .cubuild("build --cuda /no/where")
        .status(2)
        .has("--cuda names `/no/where`, but it does not exist")
        .has("Point it at a toolkit's root");
    machine.with("CUDA_PATH", &machine.root).cubuild("build").status(2).has("it holds no nvcc");
    machine
        .cubuild("build --cuda 12.9")
        .status(2)
        .has("--cuda asks for 12.9")
        .has("micromamba create -n cuda cuda-version=12.9");
    machine.cubuild("toolkit install 12.6").status(2).has("hold nvcc from 13.0 on");
    machine.cubuild("toolkit install 13.0 --with cublass").status(2).has("did you mean `cublas`?");
}

#[test]
fn probes_are_cached_until_a_tool_changes() {
    let machine = machine();
    classic(&machine, "system/usr/local/cuda", "12.4");
    let runs = || machine.read("../system/usr/local/cuda/runs").lines().count();
    find(&machine);
    find(&machine);
    assert_eq!(runs(), 2);
    machine.script("../system/usr/local/cuda/nvvm/bin/cicc", "changed");
    find(&machine);
    assert_eq!(runs(), 4);
    classic(&machine, "system/usr/local/cuda", "27.3");
    machine.cubuild("plan").ok().has("\"version\": \"27.3.1\"");
}

#[test]
fn a_wrapper_is_asked_again_since_its_choice_cannot_be_seen() {
    let machine = machine();
    let nvcc = machine.script("../wrappers/nvcc", "exec \"$(cat \"${0%/*}/choice\")\" \"$@\"");
    let cxx = machine.script("../wrappers/g++", "exec g++ $(cat \"${0%/*}/flags\") \"$@\"");
    let machine = machine.with("CUDACXX", nvcc).with("CXX", cxx);
    for (release, standard) in [("12.4", "c++14"), ("12.8", "c++20")] {
        machine.write("../wrappers/choice", classic(&machine, release, release));
        machine.write("../wrappers/flags", format!("-std={standard}"));
        let toolchain = find(&machine).toolchain;
        assert_eq!(toolchain.toolkit.version().release(), release);
        assert_eq!(toolchain.host.default_std.unwrap().to_string(), standard);
    }
}

#[test]
fn the_toolkits_header_decides_on_the_host_compiler_as_the_preprocessor_reads_it() {
    let machine = machine();
    classic(&machine, "system/usr/local/cuda", "12.4");
    let with_limit = |limit: u32| {
        let header = format!(
            "/* Once: #if __GNUC__ > 4, unsupported GNU version */\n#define NEWEST {limit}\n\
             #if !__NV_NO_HOST_COMPILER_CHECK && NEWEST < __GNUC__\n#error too new\n#endif\n"
        );
        machine.write("../system/usr/local/cuda/include/crt/host_config.h", header);
        machine.cubuild("plan")
    };
    with_limit(99).ok();
    with_limit(7).status(2).has("CUDA 12.4 accepts GCC up to 7");
}

#[test]
fn debians_layout() {
    let machine = machine();
    let real = fake(&machine, "usr/lib/nvidia-cuda-toolkit", "11.8", "", &[]);
    machine.script("../usr/bin/nvcc", &format!("exec '{real}' \"$@\""));
    for file in ["include/cuda_runtime.h", "include/nvToolsExt.h", "include/CL/cl.h"]
        .into_iter()
        .map(str::to_owned)
        .chain(
            ["cudart.so", "nvToolsExt.so", "OpenCL.so"]
                .map(|name| format!("lib/x86_64-linux-gnu/lib{name}")),
        )
    {
        machine.write_now(&format!("../usr/{file}"), "");
    }
    let found = find(&machine.with_path(machine.outside("usr/bin")));
    for name in ["cudart", "nvToolsExt", "OpenCL"] {
        assert_eq!(
            files(&machine, &found, &format!("cuda::{name}")),
            format!("[temp]/usr/lib/x86_64-linux-gnu/lib{name}.so")
        );
    }
}

#[test]
fn the_hpc_sdk_has_its_maths_libraries_beside_the_toolkit() {
    let machine = machine();
    let sdk = "system/opt/nvidia/hpc_sdk/Linux_x86_64/24.5";
    for release in ["11.8", "12.4"] {
        classic(&machine, &format!("{sdk}/cuda/{release}"), release);
        ["include/cublas_v2.h", "include/cublasLt.h", "lib64/libcublas.so", "lib64/libcublasLt.so"]
            .iter()
            .for_each(|file| {
                machine.write_now(&format!("../{sdk}/math_libs/{release}/{file}"), "")
            });
    }
    let math = format!("[temp]/{sdk}/math_libs/12.4/lib64");
    assert_eq!(
        files(&machine, &find(&machine), "cuda::cublas"),
        format!("{math}/libcublas.so {math}/libcublasLt.so")
    );
}

#[test]
fn a_virtual_environment_with_cudnn_beside_the_toolkit() {
    let machine = machine();
    let site = "venv/lib/python3.12/site-packages";
    fake(
        &machine,
        &format!("{site}/nvidia/cu13"),
        "13.0",
        "include",
        &[
            "include/cuda_runtime.h",
            "lib/libcudart.so.13",
            "../cudnn/lib/libcudnn.so.9",
            "../cudnn/include/cudnn.h",
        ],
    );
    let shell = machine.with("VIRTUAL_ENV", machine.outside("venv"));
    assert!(files(&machine, &find(&shell), "cuda::cudart").ends_with("cu13/lib/libcudart.so.13"));
    assert!(
        files(&machine, &find(&shell), "cuda::cudnn").ends_with("nvidia/cudnn/lib/libcudnn.so.9")
    );
    machine.write(&format!("../{site}/nvidia_nvvm-13.2.51.dist-info/METADATA"), "");
    shell
        .cubuild("build")
        .status(2)
        .has("it mixes versions: nvcc is 13.0, but the wheel nvidia-nvvm is 13.2");
}

#[test]
fn headers_of_another_release_are_reported_before_compiling() {
    let machine = machine();
    classic(&machine, "cuda", "12.4");
    machine.write("../cuda/include/cuda_runtime_api.h", "#define CUDART_VERSION  12060\n");
    machine
        .cubuild("build --cuda ../cuda")
        .status(2)
        .has("it mixes versions: nvcc is 12.4")
        .has("cuda_runtime_api.h is 12.6");
}

#[test]
fn a_cross_build_takes_the_targets_directory_and_never_probes_a_gpu() {
    let machine = machine().with_path(tools::program("aarch64-linux-gnu-g++").parent().unwrap());
    let target = |name: &str| {
        CLASSIC.map(|file| format!("targets/{name}-linux/{}", file.replace("lib64", "lib")))
    };
    let all = [target("x86_64"), target("sbsa"), CLASSIC.map(str::to_owned)].concat();
    fake(&machine, "cuda", "12.6", "include", &all.iter().map(String::as_str).collect::<Vec<_>>());
    machine.script("../cuda/bin/__nvcc_device_query", "touch probed; echo 90");
    machine.edit("cubuild.toml", "object", "executable");
    let plan = "plan --cuda ../cuda --target aarch64-unknown-linux-gnu --sysroot /";
    machine
        .cubuild(plan)
        .ok()
        .has("targets/sbsa-linux/lib/libcudart_static.a")
        .has("--sysroot=/")
        .has("compute_75")
        .lacks("x86_64-linux/")
        .lacks("cuda/lib64");
    machine.cubuild(&format!("{plan} --arch native")).status(2).has("this is a cross build");

    target("aarch64").iter().for_each(|file| machine.write_now(&format!("../cuda/{file}"), ""));
    machine.cubuild(plan).status(2).has("`--arm server` or `--arm jetson`");
    let query = Query::new(machine.env.clone().with("CUDA_HOME", machine.outside("cuda")))
        .target(Platform::new("aarch64-unknown-linux-gnu"))
        .arm(ArmFlavor::Jetson);
    assert_eq!(
        files(&machine, &query.find().unwrap(), "cuda::cudart"),
        "[temp]/cuda/targets/aarch64-linux/lib/libcudart.so"
    );
}

#[test]
fn static_libraries_bring_their_dependencies_and_cufft_reaches_the_device_link() {
    let machine = machine();
    let libraries = [
        "cusolver",
        "cusolver_lapack",
        "cublas",
        "cublasLt",
        "cusparse",
        "nvJitLink",
        "nvptxcompiler",
        "cufft",
    ]
    .map(|name| format!("lib64/lib{name}_static.a"));
    let headers =
        ["cusolverDn", "cublas_v2", "cublasLt", "cusparse", "nvJitLink", "nvPTXCompiler", "cufft"]
            .map(|name| format!("include/{name}.h"));
    let more =
        ["lib64/libculibos.a", "extras/CUPTI/lib64/libcupti.so", "extras/CUPTI/include/cupti.h"];
    fake(
        &machine,
        "system/usr/local/cuda",
        "12.4",
        "include",
        &libraries
            .iter()
            .chain(&headers)
            .map(String::as_str)
            .chain(CLASSIC)
            .chain(more)
            .collect::<Vec<_>>(),
    );
    machine.write("cubuild.toml", "[target.k]\nkind = 'executable'\nsources = 'k.cu'\ndeps = ['cuda::cusolver_static', 'cuda::cufft_static', 'cuda::CUPTI']\n");
    let plan: serde_json::Value =
        serde_json::from_str(&machine.cubuild("plan").ok().has("extras/CUPTI/include").stdout)
            .unwrap();
    let names = |index: usize| {
        plan["actions"][index]["arguments"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|arg| arg.as_str()?.split_once("/lib64/lib")?.1.split(['.', '/']).next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names(1), "cufft_static");
    assert_eq!(
        names(2).replace("_static", ""),
        "cusolver cusolver_lapack cublas cublasLt cusparse nvJitLink nvptxcompiler cufft culibos cupti cudadevrt cudart"
    );
}

#[test]
fn a_missing_library_lists_the_places_tried_and_can_be_pointed_at() {
    let machine = machine();
    classic(&machine, "system/usr/local/cuda", "12.4");
    ["lib/libcurand.so", "include/curand.h"]
        .iter()
        .for_each(|file| machine.write_now(&format!("../extra/{file}"), ""));
    machine.edit("cubuild.toml", "'object'", "'executable'\ndeps = 'cuda::curand'");
    insta::assert_snapshot!(machine.scrub(&machine.cubuild("build").status(2).text));
    machine
        .with("CUBUILD_LIBRARY_PATH", machine.outside("extra"))
        .cubuild("plan")
        .ok()
        .has("extra/lib/libcurand.so");
    let loader = machine.with("LD_LIBRARY_PATH", machine.outside("extra/lib"));
    loader.cubuild("plan").ok().has("extra/include");
    machine.write("../extra/lib/libcudart.so.11", "");
    loader.cubuild("plan").status(2).has("but for other toolkits");
}

#[test]
fn native_needs_a_probe_that_answers() {
    assert_eq!(
        ["6.1\n6.1\n", "8.6\n8.9", "12.1", "90,80"].map(|text| parse_gpus(text)
            .unwrap()
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(" ")),
        ["61", "86 89", "121", "80 90"]
    );
    let machine = machine().with("CUDA_VISIBLE_DEVICES", "");
    classic(&machine, "system/usr/local/cuda", "12.4");
    machine
        .cubuild("plan --arch native")
        .status(2)
        .has("--arch: the architecture `native` needs a local GPU")
        .has("no GPU probe");
    let probe = |answer: &str| {
        machine.script(
            "../system/usr/local/cuda/bin/__nvcc_device_query",
            &format!("touch '{}/probed'; echo '{answer}'", machine.root.display()),
        )
    };
    probe("Failed to load 1 driver");
    machine.cubuild("plan --arch 80").ok();
    assert!(!machine.path("probed").exists());
    machine
        .with("CUDAARCHS", "native")
        .cubuild("plan")
        .status(2)
        .has("CUDAARCHS")
        .has("answered \"Failed to load 1 driver\"");
    probe("90,80,90");
    machine
        .cubuild("plan")
        .ok()
        .has("architectures 80-real 90-real (none were asked for, so those of the local GPUs)");
}

#[test]
fn a_host_compiler_that_is_too_new_gives_way_to_an_older_one() {
    let project = Sandbox::new(
        "[target.app]\nkind = 'executable'\nsources = 'k.cu'\n",
        &[("k.cu", "int main() {}\n")],
    )
    .with("CUDA_HOME", tools::cuda12());
    let real = tools::program("g++").display().to_string();
    let too_new =
        project.script("../new/g++", &format!("exec {real} -w -U__GNUC__ -D__GNUC__=99 \"$@\""));
    let project = project.with_path(project.outside("new"));
    project
        .cubuild("build -v")
        .ok()
        .has("is GCC 99, and CUDA 12.6 accepts GCC up to 13")
        .has("the host compiler is `/")
        .lacks("allow-unsupported")
        .lacks(&format!("{too_new} -"));
    project
        .cubuild(&format!("build --host-compiler {too_new}"))
        .status(2)
        .has("install an older one");
    project
        .with("CUDAHOSTCXX", "g++-0")
        .cubuild("build")
        .status(2)
        .has("CUDAHOSTCXX names the host compiler, but there is no program `g++-0`");
    project
        .with("NVCC_PREPEND_FLAGS", format!(" -ccbin={real}"))
        .cubuild("plan")
        .ok()
        .lacks("GCC 99")
        .lacks("-ccbin=");
}

#[test]
fn doctor_names_each_problem_with_its_fix() {
    let project = Sandbox::named("empty").with("CUDA_VISIBLE_DEVICES", "");
    let with_driver = |cuda: &str, gpu: &str| {
        project.script("../smi/nvidia-smi", &format!("case $1 in --query) echo 'Driver Version : 550.1\nCUDA Version : {cuda}';; *) echo {gpu};; esac"));
        project.with_path(project.outside("smi"))
    };
    with_driver("13.0", "9.0")
        .cubuild("doctor")
        .ok()
        .has("It comes from CUDA_HOME")
        .has("driver 550.1")
        .has(" cublas ")
        .has("a kernel compiles and links");
    with_driver("12.4", "9.0")
        .with("CUDA_HOME", tools::cuda12())
        .cubuild("doctor")
        .status(1)
        .has("the PTX of CUDA 12.6 is newer than the driver");
    with_driver("12.4", "6.1")
        .cubuild("doctor")
        .status(1)
        .has("no program of CUDA 13.0 starts")
        .has("the last toolkit that does is CUDA 12.9");
}

#[test]
fn an_installation_that_fails_or_runs_twice_leaves_one_whole_toolkit() {
    let machine = machine();
    let pip = "while [ $1 != --target ]; do shift; done\nmkdir -p $2/nvidia/cu13/bin $2/cuda_toolkit-13.0.9.dist-info; echo \"$3\" > $2/nvidia/cu13/bin/nvcc\n\
        echo Downloading; echo run >> $2/../../../pip-runs; /bin/sleep 0.3; case $3 in *cufft*) echo 'ERROR: no space'; exit 1;; esac";
    machine.script("../bin/python3", pip);
    let twice = [0, 1].map(|_| {
        machine
            .cubuild_command("toolkit install 13.0 --with cublas")
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap()
    });
    assert!(twice.into_iter().all(|mut install| install.wait().unwrap().success()));
    assert_eq!(machine.read("../pip-runs"), "run\n");
    let asked = || machine.read("../cache/toolkits/13.0/nvidia/cu13/bin/nvcc");
    machine
        .cubuild("toolkit install 13.0 --with cufft")
        .status(1)
        .has("Downloading")
        .has("ERROR: no space");
    assert_eq!(asked(), "cuda-toolkit[nvcc,nvvm,cudart,cccl,crt,nvtx,cublas]==13.0.*\n");
    machine.cubuild("toolkit install 13.0 --with curand").ok();
    assert_eq!(asked(), "cuda-toolkit[nvcc,nvvm,cudart,cccl,crt,nvtx,cublas,curand]==13.0.9\n");
}
