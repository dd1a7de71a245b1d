//! A torch extension that has been compiled before, in another checkout or environment, or under another name.
//!
//! Each time is that of compiling and linking alone, without what pip, uv and Python do around it.

use std::path::PathBuf;

use cubuild_tests::{Run, Sandbox, program, repository, tools};

use super::{heading, row};

const SETUP_PY: &str = "from setuptools import setup\n\
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension\n\
    setup(name='kernels', ext_modules=[CUDAExtension('kernels', ['module.cpp', 'gate.cu'])],\n\
          cmdclass={'build_ext': BuildExtension})\n";

const MODULE: &str = "#include <torch/extension.h>\ntorch::Tensor gate(torch::Tensor, torch::Tensor);\n\
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def(\"gate\", gate); }\n";

const MANIFEST: &str = "[project]\nname = 'kernels'\narchitectures = '90'\n[target.kernels]\nkind = 'module'\n\
    sources = ['module.cpp', 'gate.cu']\ndeps = 'torch'\ndefines = 'TORCH_EXTENSION_NAME=kernels'\n";

const PYPROJECT: &str = "[build-system]\nrequires = ['cubuild[cuda]', 'torch==2.11.*']\nbuild-backend = 'cubuild.build'\n\
    [project]\nname = 'kernels'\nversion = '1'\ndependencies = ['torch']\n[tool.cubuild.modules]\nkernels = 'kernels'\n";

/// Has torch build the kernel in each file that an argument names, as a module of that name.
const LOAD_INLINE: &str = "import re, sys\nfrom torch.utils.cpp_extension import load_inline\n\
    for name in sys.argv[1:]:\n    \
        source = open(name + '.cu').read().replace('#include <torch/extension.h>', '')\n    \
        declaration = re.search(r'^torch::Tensor (\\w+)\\(.*\\)', source, re.M)\n    \
        load_inline(name, declaration[0] + ';', source, functions=[declaration[1]])\n";

/// A checkout of the extension beside `other`, with the same cache.
fn checkout(other: &Sandbox, name: &str) -> Sandbox {
    let checkout = other.sibling(name);
    let kernels = repository().join("xtask/kernels/torch");
    checkout.sh(&format!("cp '{}'/* . && git init -q", kernels.display())).ok();
    let files = [("setup.py", SETUP_PY), ("module.cpp", MODULE), ("load.py", LOAD_INLINE)];
    files.iter().for_each(|(path, text)| checkout.write(path, text));
    checkout
}

/// A machine with an empty cache, on which torch's own builder works.
fn machine() -> Sandbox {
    tools::program("ninja");
    let machine = Sandbox::named("home").with_path(tools::cuda13().join("bin"));
    with_packages(&machine, tools::pip("torch==2.11.*")).with("TORCH_CUDA_ARCH_LIST", "9.0")
}

fn with_packages(project: &Sandbox, packages: PathBuf) -> Sandbox {
    let path = std::env::join_paths([packages, tools::pip("wheel==0.*")]);
    project.with("PYTHONPATH", path.expect("no path has a colon"))
}

/// The same checkout with another installation of torch, whose headers are copies with other times.
fn in_second_environment(checkout: &Sandbox) -> Sandbox {
    let first = tools::pip("torch==2.11.*").display().to_string();
    let copy = format!(
        "cp -al '{first}' ../site && rm -r ../site/torch/include && cp -r '{first}/torch/include' ../site/torch && touch -d 2001-01-01 ../site/torch/include/ATen/ops/[_a-m]*"
    );
    checkout.sh(&copy).ok();
    with_packages(checkout, checkout.outside("site"))
}

/// When the Ninja build in `dir` had made the last of the files whose names hold `word`.
fn seconds_of_ninja(project: &Sandbox, dir: &str, word: &str) -> f64 {
    let log = project.sh(&format!("grep -F '{word}' {dir}/.ninja_log")).ok().stdout;
    let ends = log.lines().filter_map(|line| line.split('\t').nth(1)?.parse::<f64>().ok());
    ends.fold(0.0, f64::max) / 1000.0
}

/// The sum of the times that cubuild has reported for its builds.
fn seconds_of_cubuild(run: Run) -> f64 {
    let text = run.ok().text;
    let times =
        text.split("done in ").skip(1).map(|rest| rest.split(' ').next()?.parse::<f64>().ok());
    times.sum::<Option<f64>>().filter(|sum| *sum > 0.0).expect("cubuild tells its time")
}

pub(super) fn elsewhere() {
    heading("A torch extension of two files", &["Cold", "Elsewhere"]);
    let under_exec = |project: &Sandbox| {
        project.cubuild("exec --hide-paths -- python3 setup.py build_ext").ok();
        seconds_of_ninja(project, "build/temp.*", ".o")
    };
    let ported = |project: &Sandbox| {
        project.write("cubuild.toml", MANIFEST);
        // This asks torch for its flags, as setup.py does before it starts Ninja.
        project.cubuild("plan").ok();
        seconds_of_cubuild(project.cubuild("build --hide-paths"))
    };
    let ways: [fn(&Sandbox) -> f64; 2] = [under_exec, ported];
    for (name, build) in ["Under `exec`", "Ported"].into_iter().zip(ways) {
        let first = checkout(&machine(), "first");
        let cold = build(&first);
        row(&format!("{name}, a second worktree"), &[cold, build(&checkout(&first, "second"))]);
        let third = in_second_environment(&checkout(&first, "third"));
        row(&format!("{name}, a second environment"), &[cold, build(&third)]);
    }
}

pub(super) fn isolated() {
    heading("The same by the build backend, in isolation", &["Cold", "Again"]);
    let caches = PathBuf::from(std::env::var_os("HOME").unwrap_or_default()).join(".cache");
    let uv = tools::pip("uv==0.*").join("bin/uv");
    let frontends = [
        ("`pip wheel`", "python3 -m pip wheel -v --no-deps -w dist .".to_owned()),
        ("`uv build`", format!("{} build --wheel --python python3", uv.display())),
    ];
    for (name, command) in frontends {
        let project = checkout(&Sandbox::named("home"), "project").with_wheel_under_test();
        project.fill(MANIFEST, &[("pyproject.toml", PYPROJECT)]);
        let project = (project.with("PIP_NO_INDEX", "").with("CUDA_HOME", ""))
            .with("PIP_CACHE_DIR", caches.join("pip"))
            .with("UV_CACHE_DIR", caches.join("uv"))
            .with("UV_FIND_LINKS", project.outside("wheels"));
        let build = || seconds_of_cubuild(project.sh(&format!("rm -rf build dist && {command}")));
        row(name, &[build(), build()]);
    }
}

pub(super) fn run_time_compiler() {
    heading("torch's `load_inline`", &["As it is", "Under `exec`"]);
    let third = |prefix: &str, modules: &str| {
        let project = checkout(&machine(), "project");
        project
            .sh("mkdir ../lib && ln -s \"$CUDA_HOME\"/lib/libcudart.so.* ../lib/libcudart.so")
            .ok();
        let project = project
            .with("LIBRARY_PATH", project.outside("lib"))
            .with("TORCH_EXTENSIONS_DIR", project.path("built"));
        project.sh(&format!("{prefix} python3 load.py {modules}")).ok();
        ["cuda.cuda.o", "rotate.so"].map(|file| seconds_of_ninja(&project, "built/rotate", file))
    };
    let exec = format!("{} exec --", program().display());
    let (plain, launched) = (third("", "rotate"), third(&exec, "gate huber rotate"));
    row("The third module's CUDA file", &[plain[0], launched[0]]);
    row("The whole module, with its pybind11 file", &[plain[1], launched[1]]);
}
