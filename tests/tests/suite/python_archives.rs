//! What the build backend puts into wheels and source distributions.

use cubuild_tests::{Run, Sandbox, tools};

const PYPROJECT: &str = r#"
[project]
name = "Deep.Sum"
dynamic = ["version"]
readme = "README.md"
description = """
Sums,
in one line.
"""
license = "mit"
license-files = ["legal/*"]
scripts = { deep-sum = "deep_sum:main" }
entry-points = { "deep.plugins" = { sum = "deep_sum" } }

[tool.cubuild]
include = ["deep_sum/made.txt"]
exclude = ["notes/"]
wheel-exclude = ["*.cu"]
modules = { "deep_sum.ops._core" = "core" }
"#;

const MANIFEST: &str = r#"
[project]
version = "1.2"
architectures = "80-real"

[options]
number = 1

[target.core]
kind = "module"
sources = "deep_sum/core.cu"
defines = "NUMBER=${option.number}"
system-include-dirs = "${env.SITE}/other/include"
libs = ["${env.SITE}/other/lib/libother.so", "vendor/libvendor.so"]
rpath = ["/nowhere/lib", "$ORIGIN/plugins"]
deps = ["python", "helper", "cuda::curand"]
data = ["table.bin", "${target.tool.file}"]

[target.helper]
kind = "shared"
sources = "helper.c"
version = "2.1"

[target.tool]
kind = "executable"
sources = "tool.c"
deps = "helper"

[target.unused]
kind = "executable"
sources = "broken.c"
"#;

const CORE: &str = r#"
#include <Python.h>
#include <curand.h>
#include <other/api.h>
extern "C" int helper();
extern "C" int vendor();
__global__ void kernel(const char **file) { *file = file_of_other(); }
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_core", nullptr, -1};
PyMODINIT_FUNC PyInit__core() {
  PyObject *module = PyModule_Create(&definition);
  int version = 0;
  curandGetVersion(&version);
  PyModule_AddIntConstant(module, "total", NUMBER + helper() + other() + vendor());
  PyModule_AddStringConstant(module, "file", file_of_other());
  return module;
}
"#;

/// A package that uses a library of its own, a copied one, another package's, and NVIDIA's.
fn project() -> Sandbox {
    let header = "extern \"C\" int other();\n__host__ __device__ inline const char *file_of_other() { return __FILE__; }\n";
    let files = [
        ("pyproject.toml", PYPROJECT),
        ("README.md", "Sums, in depth.\n"),
        ("legal/MIT.txt", "The licence.\n"),
        (".gitignore", "\u{feff}*.log\n*.txt\nmalformed\\\n"),
        (".env", "SECRET=1\n"),
        ("notes/plan.md", ""),
        (
            "deep_sum/__init__.py",
            "def main():\n    from .ops import _core\n    print(_core.total, _core.file)\n",
        ),
        ("deep_sum/.gitignore", "!kept.log\n"),
        ("deep_sum/core.cu", CORE),
        ("deep_sum/made.txt", ""),
        ("deep_sum/kept.log", ""),
        ("deep_sum/dropped.log", ""),
        ("table.bin", "1"),
        ("helper.c", "int helper(void) { return 20; }\n"),
        ("tool.c", "int helper(void);\nint main(void) { return helper(); }\n"),
        ("broken.c", "#error no module needs this\n"),
        ("../site/other/include/other/api.h", header),
        ("../site/other-1.dist-info/METADATA", "Name: other\nVersion: 1\n"),
    ];
    let project = Sandbox::new(MANIFEST, &files).with_backend();
    for (name, dir, value) in [("other", "../site/other/lib", 300), ("vendor", "vendor", 4000)] {
        let compile = format!("gcc -xc - -shared -Wl,-soname,lib{name}.so -o {dir}/lib{name}.so");
        project
            .sh(&format!("mkdir -p {dir} && echo 'int {name}() {{ return {value}; }}' | {compile}"))
            .ok();
    }
    with_site(&project, "site")
}

/// The project with its dependency installed in this folder.
fn with_site(project: &Sandbox, site: &str) -> Sandbox {
    let paths = std::env::join_paths([project.outside("backend"), project.outside(site)]).unwrap();
    project.with("PYTHONPATH", paths).with("SITE", project.outside(site))
}

fn written(run: Run) -> String {
    format!("dist/{}", run.ok().stdout.trim())
}

#[test]
fn a_wheel_finds_its_libraries_anywhere_and_holds_no_path_of_this_machine() {
    let project = project();
    project.write("deep_sum/ops/_core.abi3.so", "left by another tool");
    let built = project.hook("build_wheel", "{'set.number': '5'}");
    let wheel = written(built.has("add `nvidia-curand` to").lacks("holds the path"));
    assert!(wheel.starts_with("dist/deep_sum-1.2-cp3") && !wheel.contains("abi3"), "{wheel}");

    let listing = project.sh(&format!("$PYTHON -m zipfile -e {wheel} ../files && cd ../files && find . -type f | sed 's/cpython-.*so/SUFFIX/' | LC_ALL=C sort && cat */METADATA */entry_points.txt"));
    insta::assert_snapshot!(listing.ok().stdout);
    project
        .sh("readelf -d ../files/deep_sum/ops/_core.*")
        .has("[$ORIGIN/../../deep_sum.libs:$ORIGIN/../../other/lib:$ORIGIN/../../nvidia/cu13/lib:$ORIGIN/plugins]");
    let (scratch, toolkit) = (project.outside(""), tools::cuda13());
    project
        .sh(&format!("grep -rlF -e '{}' -e '{}' ../files", scratch.display(), toolkit.display()))
        .status(1);

    // The other packages are installed in another place than they were for the build.
    let place =
        format!("cp -r ../site/other ../user && ln -s '{}/..' ../user/nvidia", toolkit.display());
    project.sh(&format!("$PYTHON -m pip install --target ../user {wheel} && {place} && rm -r ../site build vendor")).ok();
    let user = project.sibling("user").with("PYTHONPATH", project.outside("user"));
    user.sh("bin/deep-sum").ok().has("4325 other/api.h");
    user.sh("deep_sum/ops/tool").status(20);
}

#[test]
fn a_source_distribution_gives_the_same_wheel_in_another_place() {
    let project = project();
    project.sh("mkdir -p env build && touch env/pyvenv.cfg env/file build/file").ok();
    let sdist = written(project.with("CUDA_HOME", "/no/toolkit").hook("build_sdist", "None"));
    insta::assert_snapshot!(project.sh(&format!("tar -tzf {sdist}")).ok().stdout);
    let wheel = written(project.hook("build_wheel", "None"));

    let other = project.sibling("a much longer name");
    other
        .sh(&format!(
            "tar -xzmf ../project/{sdist} --strip-components=1 && mv ../site ../another-site"
        ))
        .ok();
    let other = with_site(&other, "another-site");
    assert_eq!(written(other.hook("build_sdist", "None")), sdist);
    assert_eq!(written(other.hook("build_wheel", "{'no-cache': 'true'}")), wheel);
    for archive in [&sdist, &wheel] {
        assert!(project.bytes(archive) == other.bytes(archive), "{archive} differs");
    }

    let folder = written(project.hook("prepare_metadata_for_build_wheel", "None"));
    project.sh(&format!("$PYTHON -m zipfile -e {wheel} ../files && diff -r -x RECORD {folder} ../files/*.dist-info")).ok();
}

#[test]
fn a_library_of_another_toolkit_is_looked_for_in_the_wheels_of_that_version() {
    let manifest = "[target.m]\nkind = 'module'\nsources = 'm.c'\ndeps = 'cuda::cudart'\n";
    let pyproject = "project = { name = 'm', version = '1' }\ntool.cubuild.modules.m = 'm'\n";
    let source = "#include <cuda_runtime_api.h>\nint m(void) { return cudaGetLastError(); }\n";
    let project = Sandbox::new(manifest, &[("pyproject.toml", pyproject), ("m.c", source)]);
    let project = project.with_backend().with("CUDA_HOME", tools::cuda12());
    let wheel = written(project.hook("build_wheel", "None").has("`nvidia-cuda-runtime-cu12`"));
    project
        .sh(&format!("$PYTHON -m zipfile -e {wheel} files && readelf -d files/m.so"))
        .has("[$ORIGIN/nvidia/cuda_runtime/lib]");
}

#[test]
fn builds_at_the_same_time_each_get_their_own_settings() {
    let manifest = "[options]\nn = 0\n[target.m]\nkind = 'module'\nsources = 'm.c'\ndefines = 'N=${option.n}'\n";
    let pyproject = "project = { name = 'm', version = '1' }\ntool.cubuild.modules.m = 'm'\n";
    let files = [("pyproject.toml", pyproject), ("m.c", "int n(void) { return N; }\n")];
    let project = Sandbox::new(manifest, &files).with_backend();
    let build = r#"$PYTHON -c "import cubuild.build as b; b.build_wheel('$n', {'set.n': '$n'})""#;
    project.sh(&format!("for n in 1 2 3; do {build} & done; wait")).ok();
    let call = "$PYTHON -c 'import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).n())' $n/m.so";
    let each = format!("for n in 1 2 3; do $PYTHON -m zipfile -e $n/*.whl $n && {call}; done");
    assert_eq!(project.sh(&each).ok().stdout, "1\n2\n3\n");
}

#[test]
fn an_editable_install_finds_libraries_and_packages_that_hold_only_modules() {
    let project = project().sibling("größe");
    project.sh("cp -r ../project/. .").ok();
    let wheel =
        written(project.hook("build_editable", "{'rebuild': 'false', 'set': ['number=7']}"));
    let nvidia = format!("ln -s '{}/..' ../site/nvidia", tools::cuda13().display());
    project
        .sh(&format!("$PYTHON -m pip install --target ../site {wheel} && {nvidia} && rm -r build"))
        .ok();
    project.edit("helper.c", "20", "30");
    let start = "import site; site.addsitedir(\"../site\"); import deep_sum; deep_sum.main()";
    project.sibling("elsewhere").sh(&format!("LC_ALL=C $PYTHON -c '{start}'")).ok().has("4327");
}

/// A package with a module, data beside that, and a subpackage that holds only a module.
fn small_package() -> Sandbox {
    let manifest = "[target.one]\nkind = 'module'\nsources = 'csrc/**/*.c'\ndata = 'table.bin'\n\
        libs = '${env.SITE}/other/libother.so'\n\
        [target.two]\nkind = 'module'\nsources = 'csrc/m.c'\ndata = 'table.bin'\n\
        [target.top]\nkind = 'module'\nsources = 'csrc/m.c'\n";
    let pyproject = "project = { name = 'pkg', version = '1' }\n\
        tool.cubuild.modules = { 'pkg._one' = 'one', 'pkg.bare._two' = 'two', '_top' = 'top' }\n";
    let files = [
        ("pyproject.toml", pyproject),
        ("csrc/m.c", "int n;\n"),
        ("table.bin", "first"),
        ("src/pkg/__init__.py", ""),
        ("src/pkg/notes.txt", "notes"),
        ("src/pkg/models/__init__.py", ""),
        ("src/pkg/models/sizes.json", ""),
        ("../site/other-2.1.0.dist-info/METADATA", "Name: other\nVersion: 2.1.0\n"),
        ("../site/other-2.1.0.dist-info/top_level.txt", "other\n"),
        ("../site/other/other.c", "int other;\n"),
    ];
    let project = Sandbox::new(manifest, &files).with_backend();
    project
        .sh("cd ../site/other && gcc other.c -shared -Wl,-soname,libother.so -o libother.so")
        .ok();
    with_site(&project, "site")
}

#[test]
fn a_file_that_git_tracks_is_in_both_archives_whatever_gitignore_says() {
    let project = small_package();
    project.sh("git init -q && git add . && touch src/pkg/models/weights.bin").ok();
    project.write(".gitignore", "models/\n*.txt\n");
    let listing = |project: &Sandbox| {
        let sdist = written(project.hook("build_sdist", "None"));
        let wheel = written(project.hook("build_wheel", "None"));
        let names = format!("tar -tzf {sdist}; $PYTHON -m zipfile -l {wheel}");
        let names = project.sh(&names).ok().stdout;
        ["models/__init__.py", "sizes.json", "notes.txt", "weights"]
            .map(|name| names.matches(name).count())
    };
    // With this variable, git takes the repository for another user's, as it does in a container.
    assert_eq!(listing(&project.with("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")), [2, 2, 2, 0]);

    // Without the repository, the code at least is there.
    project.sh("rm -rf .git").ok();
    assert_eq!(listing(&project), [2, 0, 0, 0]);
    project.hook("build_sdist", "None").has("`src/pkg/models/sizes.json` is left out");
}

/// Prints what the standard library can find out about the package that is installed in `argv[1]`.
const SURVEY: &str = r#"
import site, sys; site.addsitedir(sys.argv[1])
import importlib.util, os, pkgutil, pkg
from importlib.resources import as_file, files
print([(own.name, own.ispkg) for own in pkgutil.walk_packages(pkg.__path__, "pkg.")])
print([own.name for own in pkgutil.iter_modules([os.path.dirname(pkg.__file__)])])
print("_top" in [own.name for own in pkgutil.iter_modules()])
for own in pkgutil.iter_modules(importlib.import_module("pkg.bare").__path__, "pkg.bare."):
    print(own.name, own.module_finder.find_spec(own.name).origin == importlib.util.find_spec(own.name).origin)
print(sorted(own.name.split(".")[0] for own in files("pkg").iterdir() if "cache" not in own.name))
print([os.path.isfile(own) for own in files("pkg").rglob("*.so")], (files("pkg") / "none").is_file())
print(files("pkg").joinpath("notes.txt").read_text(), pkgutil.get_data("pkg", "table.bin"))
with as_file(files("pkg") / "bare" / "table.bin") as path:
    print(open(path).read(), (files("pkg.bare") / "table.bin").read_text())
"#;

#[test]
fn an_editable_install_shows_the_same_modules_and_data_as_a_wheel_and_no_stale_ones() {
    let project = small_package();
    let user = project.sibling("user").with("PYTHONPATH", project.outside("site"));
    user.write("survey.py", SURVEY);
    for (hook, folder) in [("build_wheel", "plain"), ("build_editable", "editable")] {
        let wheel = written(project.hook(hook, "None"));
        project.sh(&format!("$PYTHON -m zipfile -e {wheel} ../user/{folder}")).ok();
    }
    let expected = user.sh("$PYTHON survey.py plain").ok().has("('pkg._one', False)").stdout;
    let survey = |user: &Sandbox| user.sh("$PYTHON survey.py editable");
    assert_eq!(survey(&user).ok().stdout, expected);

    // Without cubuild, as after an isolated install, the loader itself must notice each change.
    for (change, undo, words) in [
        ("mkdir -p csrc/a/b && touch csrc/a/b/new.c", "rm -r csrc/a", "csrc has changed"),
        ("echo >> pyproject.toml", "sed -i '$d' pyproject.toml", "pyproject.toml has changed"),
        (
            "sed -i s/2.1.0/2.2.0/ ../site/*/METADATA",
            "sed -i s/2.2.0/2.1.5/ ../site/*/METADATA",
            "against other 2.1, and this environment has 2.2",
        ),
    ] {
        project.sh(change).ok();
        survey(&user).status(1).has(words);
        project.sh(undo).ok();
        survey(&user).ok();
    }
    project.write("table.bin", "second");
    let rebuilt = survey(&project.sibling("user")).ok().stdout;
    assert_eq!(rebuilt, expected.replace("first", "second"));
}
