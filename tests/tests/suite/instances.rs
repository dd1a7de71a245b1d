//! Matrices of defines, one target for each file, and OptiX IR.

use cubuild_tests::Sandbox;

use crate::BACKENDS;

const MATRIX: &str = r#"
[project]
architectures = ["80"]

[target.app]
kind = "executable"
sources = ["main.cpp", "attention.cu"]

[[target.app.instances]]
source = "attention.cu"
matrix = { DTYPE = ["float", "unsigned int"], HEAD = [64, 128, 256] }
except = [{ DTYPE = "unsigned int", HEAD = [128, 256] }]
cases = [{ match = { HEAD = 256 }, supports = [">=90"] }]
"#;

const ATTENTION: &str = "#include <cstdio>\n#define TEXT(x) #x\n#define NAME(x) TEXT(x)\n\
    template <class T, int N> __global__ void attend(T* x) { *x = N; }\n\
    template __global__ void attend<DTYPE, HEAD>(DTYPE*);\nstatic int shown = std::printf(\"%s %d;\", NAME(DTYPE), HEAD);\n";

#[test]
fn a_matrix_compiles_one_source_for_each_combination() {
    let sandbox =
        Sandbox::new(MATRIX, &[("attention.cu", ATTENTION), ("main.cpp", "int main() {}\n")]);
    for backend in BACKENDS {
        let run = format!("run --backend {backend}");
        let first = sandbox.cubuild(&run).ok().has("attention.cu [DTYPE=unsigned int HEAD=64]");
        assert_eq!(first.stdout, "float 64;float 128;unsigned int 64;");
        sandbox.cubuild(&run).idle();
    }
    sandbox.cubuild("run --arch 90").ok().has("float 256;");
    sandbox.edit("cubuild.toml", "[64, 128, 256]", "[32, 64, 128, 256]");
    let added = ["attention.cu [DTYPE=float HEAD=32]", "attention.cu [DTYPE=unsigned int HEAD=32]"];
    sandbox.cubuild("build --arch 90").compiled(&added);
}

#[test]
fn instances_share_the_front_end_of_headers_that_do_not_use_their_defines() {
    let manifest = "[target.k]\nkind = 'static'\narchitectures = '80'\n\
        instances = [{ source = 'k.cu', matrix = { HEAD = [1, 2, 3] } }]\n";
    let source = "#include <vector>\n#include <cuda_fp16.h>\n#include \"sized.h\"\ntemplate __global__ void k<HEAD>(half*);\n";
    let header = "template <int N> __global__ void k(half* x) { *x = N + HEAD; }\n";
    let sandbox =
        Sandbox::new(manifest, &[("k.cu", source), ("sized.h", header)]).with("CUBUILD_EAGER", "1");
    let run = sandbox.cubuild("build --explain --verify").ok();
    let forked = run.text.lines().filter(|line| line.contains("cicc") && line.contains("warm"));
    assert_eq!(forked.count(), 3, "{}", run.text);
}

#[test]
fn each_makes_a_program_of_every_file() {
    let manifest = r#"
        [target.unit]
        kind = "executable"
        each = "tests/*.cpp"
        exclude = "tests/common.cpp"
        defines = 'NAME="${each.stem}"'
        deps = "common"
        test = true
        when = [{ if.each = "tests/with_args.cpp", args = ["x"] }, { if.each = "tests/off*", enabled = false }]
        [target.common]
        kind = "static"
        sources = "tests/common.cpp"
    "#;
    let test = |count: u32| {
        format!(
            "#include <cstdio>\nint common();\nint main(int n, char**) {{ std::puts(NAME); return n != {count} + common(); }}\n"
        )
    };
    let sandbox = Sandbox::new(
        manifest,
        &[
            ("tests/common.cpp", "int common() { return 0; }\n"),
            ("tests/plain.cpp", &test(1)),
            ("tests/with_args.cpp", &test(2)),
            ("tests/off.cpp", "#error\n"),
        ],
    );
    for backend in BACKENDS {
        sandbox.cubuild(&format!("test unit --backend {backend}")).ok().has("2 passed");
    }
    sandbox.write("tests/new.cpp", test(1));
    sandbox
        .sh("make -C build/release unit && build/release/bin/new")
        .compiled(&["tests/new.cpp"])
        .has("new\n");
    sandbox.cubuild("run plain").ok().has("plain\n");
    sandbox.cubuild("run unit").status(2).has("stands for several targets");
}

#[test]
fn too_much_and_mistakes_get_a_caret_and_the_fix() {
    let sandbox = Sandbox::new("", &[("k.cu", ""), ("a/x.cu", ""), ("b/x.cu", "")]);
    sandbox.sh("mkdir many && cd many && seq -f %g.cu 10001 | xargs touch").ok();
    let axes: Vec<String> = (0..40).map(|number| format!("A{number} = [0, 1]")).collect();
    let matrix = |keys: &str| format!("[[target.k.instances]]\nsource = 'k.cu'\n{keys}\n");
    let cases = [
        matrix(&axes.iter().map(|axis| format!("matrix.{axis}\n")).collect::<String>()),
        "each = 'many/*.cu'\n".to_owned(),
        "each = '{a,b}/x.cu'\n".to_owned(),
        "sources = 'k.cu'\ndefines = '${each.stem}'\n".to_owned(),
        matrix("matrix = { HEAD = [64] }\nexcept = [{ HAED = 64 }]"),
        matrix("matrix = { HEAD = [64, 128] }\nexcept = [{ HEAD = 32 }]"),
        matrix("matrix = { HEAD = [] }"),
        matrix("matrix = { HEAD = [64, 64] }"),
        matrix("matrix = { 'A B' = [1] }"),
        matrix("matrix = [1]"),
    ];
    let messages = cases.map(|keys| {
        sandbox.write(
            "cubuild.toml",
            format!("[target.k]\nkind = 'static'\narchitectures = '80'\n{keys}"),
        );
        sandbox.cubuild("build").status(2).text
    });
    insta::assert_snapshot!(messages.join("\n"));
    sandbox.write("cubuild.toml", "[target.k]\nkind = 'static'\neach = '{a,b}/x.cu'\noutput-name = '${each.folder}_${each.stem}'\n");
    sandbox.cubuild("plan").ok().has("lib/liba_x.a").has("lib/libb_x.a");
}

#[test]
fn optix_ir_is_what_nvcc_makes_and_can_be_embedded() {
    let manifest = "[target.rays]\nkind = 'optix-ir'\nsources = 'rays.cu'\narchitectures = '80'\n\
        [target.app]\nkind = 'executable'\nsources = 'main.cpp'\ndeps = 'rays'\n";
    let main = "#include <cstdio>\n#include <rays.h>\nint main() { std::fwrite(rays_rays_compute_80, 1, sizeof rays_rays_compute_80, std::fopen(\"embedded\", \"w\")); }\n";
    let rays = "extern \"C\" __global__ void __raygen__main() {}\n";
    let sandbox = Sandbox::new(manifest, &[("rays.cu", rays), ("main.cpp", main)]);
    sandbox.sh("$CUDA_HOME/bin/nvcc --optix-ir -arch=compute_80 rays.cu -o plain").ok();
    for backend in BACKENDS {
        sandbox.cubuild(&format!("run --backend {backend}")).ok();
        let built = sandbox.bytes("build/release/device/rays/rays.compute_80.optixir");
        assert_eq!(built[..4], sandbox.bytes("plain")[..4]);
        assert_eq!(sandbox.bytes("embedded"), built);
    }
}
