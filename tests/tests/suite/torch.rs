//! The dependency `torch`, with a stand-in that has the shape of torch's builder. `cargo xtask torch`
//! uses the real one, which is too large for these tests.

use cubuild_tests::Sandbox;

const PACKAGE: &str = "import types\nversion = types.SimpleNamespace(cuda='13.0')\n\
    _C = types.SimpleNamespace(_GLIBCXX_USE_CXX11_ABI=True)\n";

const BUILDER: &str = r#""""Pass -std=c++23 if you like."""
import os
CUDA_HOME = None
def _write_ninja_file(**flags):
    raise SystemExit('nothing is to be written')
def _prepare_ldflags(extra_ldflags, with_cuda, a_later_parameter):
    return extra_ldflags + ['-ltorch_python', '-lnew_part', '-ltorch_cuda', '-lcudart']
def _write_ninja_file_to_build_library(path, name, extra_cuda_cflags, extra_ldflags, with_cuda):
    common = ['-DTORCH_EXTENSION_NAME=' + name, '-DSTYLE=\\"first\\"', '-std=c++%d' % int(os.getenv('YEAR', 17))]
    nvcc = ['-DFOR_KERNELS', '--extended-lambda', '--compiler-options', "'-fPIC'"]
    _write_ninja_file(cflags=common, cuda_cflags=common + nvcc + extra_cuda_cflags, ldflags=extra_ldflags)
"#;

fn with_torch(manifest: &str, files: &[(&str, &str)]) -> Sandbox {
    let project = Sandbox::new(manifest, files);
    let torch = project.sibling("site/torch");
    torch.write("__init__.py", PACKAGE);
    torch.write("utils/cpp_extension.py", BUILDER);
    torch.write(
        "lib/torch_python.c",
        "extern int Py_Version;\nint bound(void) { return Py_Version; }\n",
    );
    torch.write("lib/new_part.c", "int has_cuda;\n");
    torch.write("lib/torch_cuda.c", "extern int has_cuda;\n__attribute__((constructor)) static void enlist(void) { has_cuda = 7; }\n");
    torch
        .sh("cd lib && for name in *.c; do gcc -shared -fPIC $name -o lib${name%.c}.so; done")
        .ok();
    (project.with("PYTHONPATH", project.outside("site"))).with("PYTHONDONTWRITEBYTECODE", "1")
}

#[test]
fn torch_gives_what_its_builder_would_and_is_asked_again_after_a_change() {
    let manifest = "[project]\nstd = 'c++17'\narchitectures = '80'\n\
        [target.op]\nkind = 'module'\nsources = ['op.cu', 'bind.cpp']\ndeps = 'torch'\n";
    let project = with_torch(manifest, &[("op.cu", ""), ("bind.cpp", "")]);
    let plan = project.cubuild("plan").ok().has("-std=c++17").lacks("-std=c++2");
    let plan = plan.has("--extended-lambda").lacks("-arch=native").lacks("TORCH_EXTENSION_NAME");
    assert_eq!(plan.has("first").stdout.matches("-DFOR_KERNELS").count(), 1);
    project.with("YEAR", "20").cubuild("plan").ok().has("-std=c++20").lacks("-std=c++17");
    project.cubuild("plan").ok().lacks("-std=c++20");

    project.edit("../site/torch/utils/cpp_extension.py", "first", "second");
    project.cubuild("plan").ok().has("second");
    // Another torch comes to stand earlier on the interpreter's path.
    let earlier = project.sibling("earlier");
    let both = std::env::join_paths([&earlier.root, &project.outside("site")]).unwrap();
    project.with("PYTHONPATH", &both).cubuild("plan").ok().lacks("earlier/torch");
    earlier.sh("cp -r ../site/torch .").ok();
    project.with("PYTHONPATH", &both).cubuild("plan").ok().has("earlier/torch/lib");
}

#[test]
fn a_program_loads_torchs_cuda_part_and_only_a_module_that_uses_it_its_python_part() {
    let manifest = "[project]\ndeps = 'torch'\n[target.bench]\nkind = 'executable'\nsources = 'bench.c'\ndeps = 'ops'\n\
        [target.ops]\nkind = 'shared'\nsources = 'ops.c'\n[target.bind]\nkind = 'module'\nsources = 'bind.c'\n";
    let files = [
        ("bench.c", "int ask(void);\nint main(void) { return ask(); }\n"),
        ("ops.c", "extern int has_cuda;\nint ask(void) { return has_cuda; }\n"),
        ("bind.c", "int bound(void);\nint init(void) { return bound(); }\n"),
    ];
    let project = with_torch(manifest, &files);
    for default in ["-Wl,--as-needed", "-Wl,--no-as-needed"] {
        project.with("LDFLAGS", default).cubuild("build").ok();
        project.sh("build/release/bin/bench").status(7);
        project.sh("readelf -d build/release/lib/bind.so").has("libtorch_python.so");
    }
}
