//! The same edits on all three backends, with the same rebuilds and the same programs.

use cubuild_tests::{Run, Sandbox, images, tools};

const MANIFEST: &str = r#"
[project]
architectures = "80-real"
[target.parts]
kind = "static"
sources = ["src/**/*.{cu,c}", "../outside/far.c"]
public.include-dirs = "inc é"
[target.app]
kind = "executable"
sources = "my main.c"
deps = "parts"
defines = "OFFSET=0"
"#;

/// The program prints the sum of what its parts return.
fn project(name: &str) -> Sandbox {
    let project = Sandbox::named(name);
    let main = "#include <stdio.h>\nint a(void), b(void), far(void);\nint main(void) { printf(\"%d\", a() + b() + far() + OFFSET); }\n";
    let files = [
        ("my main.c", main),
        ("inc é/a.h", "#define A 1\n"),
        ("src/one/part.c", "#include \"a.h\"\nint a(void) { return A; }\n"),
        ("src/two/part.c", "int b(void) { return 10; }\n"),
        ("../outside/far.c", "int far(void) { return 100; }\n"),
    ];
    project.fill(MANIFEST, &files);
    project
}

fn output(project: &Sandbox) -> String {
    project.sh("build/release/bin/app").ok().stdout
}

const ALL: [&str; 4] = ["../outside/far.c", "my main.c", "src/one/part.c", "src/two/part.c"];

fn everyday_edits(build: &dyn Fn(&Sandbox) -> Run) {
    let project = project("a prøject");
    build(&project).compiled(&ALL);
    assert_eq!(output(&project), "111");
    build(&project).idle();

    project.edit("src/two/part.c", "10", "20");
    build(&project).compiled(&["src/two/part.c"]);
    project.edit("inc é/a.h", "1", "2");
    build(&project).compiled(&["src/one/part.c"]);
    project.edit("../outside/far.c", "100", "200");
    build(&project).compiled(&["../outside/far.c"]);
    project.edit("cubuild.toml", "OFFSET=0", "OFFSET=1000");
    build(&project).compiled(&["my main.c"]);
    assert_eq!(output(&project), "1222");

    project.sh("rm 'inc é/a.h'").ok();
    assert_ne!(build(&project).has("a.h: No such file").status, 0);
    assert_ne!(build(&project).status, 0);
    project.write("src/one/part.c", "int a(void) { return 3; }\n");
    build(&project).compiled(&["src/one/part.c"]);

    project.write("src/extra.c", "int extra(void) { return 0; }\n");
    build(&project).compiled(&["src/extra.c"]);
    project.sh("nm build/release/lib/libparts.a; sleep 0.02; rm src/extra.c").has("T extra");
    build(&project).compiled(&[]);
    project.sh("nm build/release/lib/libparts.a").ok().lacks("extra");

    project.sh("rm build/release/bin/app build/release/obj/parts/src/two/part.c.o").ok();
    build(&project).compiled(&["src/two/part.c"]);
    assert_eq!(output(&project), "1223");
    build(&project).idle();
}

fn compiler_replaced(backend: &str) {
    let project = project("project");
    let install = |flags: &str| {
        project.script("../tools/gcc", &format!("exec gcc \"$@\" {flags}"));
        project.sh("touch -d 2001-01-01 ../tools/gcc").ok();
    };
    install("");
    let build = format!(
        "build --backend {backend} --host-compiler {}",
        project.script("../tools/g++", "exec g++ \"$@\"")
    );
    project.cubuild(&build).compiled(&ALL);
    install("-UOFFSET -DOFFSET=5");
    project.cubuild(&build).compiled(&ALL);
    assert_eq!(output(&project), "116");
    project.cubuild(&build).idle();
}

fn cuda_headers(backend: &str) {
    let project = Sandbox::named("with space é");
    let kernel = "#if __CUDA_ARCH__ == 900\n#include \"hopper only.h\"\n#else\n#define N 0\n#endif\n__global__ void k(int *p) { *p = N; }\n";
    let manifest = "[target.k]\nkind = 'static'\nsources = '*.c*'\narchitectures = '80-real;90'\n";
    project.fill(
        manifest,
        &[("k.cu", kernel), ("hopper only.h", "#define N 1234\n"), ("other.cpp", "int other;\n")],
    );
    let build = format!("build --backend {backend}");
    project.cubuild(&build).compiled(&["k.cu", "other.cpp"]);
    project.cubuild(&build).idle();
    project.edit("hopper only.h", "1234", "4321");
    project.cubuild(&build).compiled(&["k.cu"]);
    let library = project.path("build/release/lib/libk.a");
    assert_eq!(images(&library), "sm_80 sm_90 compute_90");
    assert!(cubuild_tests::device_code(&library).concat().contains("4321"));
}

/// Options, conditions, variables, includes, a tool that the project builds, data, modules and versions.
fn a_composed_project(backend: &str) {
    let manifest = r#"
include = ["parts/*/cubuild.toml"]
[project]
name = "composed"
defines = ["FROM_PROJECT=7"]
[options]
tile = 32
fused = false
[command.tables]
run = ["${target.tool.file}", "${out-dir}/table.c", "${out-dir}/table.h", "${option.tile}"]
outputs = ["table.c", "table.h"]
[target.tool]
kind = "executable"
sources = "tool.c"
[target.plugin]
kind = "module"
sources = "plugin.c"
output-suffix = ".plug"
output-dir = "plugins"
[target.app]
kind = "executable"
sources = ["main.c", "${command.tables.dir}/*.c"]
deps = ["tables", "registry", "versioned"]
defines = ['PLUGIN="${target.plugin.file}"', 'WHO="${env.WHO} $${x}"']
libs = "dl"
data = "note.txt"
args = ["note.txt"]
working-dir = "${build-dir}/bin"
[[target.app.when]]
if = { option = "fused", os = "linux", cuda = ">=12.8", not = { profile = "debug" } }
defines = "FUSED"
"#;
    let part = "[target.registry]\nkind = 'static'\nsources = 'registry.c'\nwhole-archive = true\n\
        [target.versioned]\nkind = 'shared'\nsources = 'versioned.inc.txt'\nlanguage = 'c'\nversion = '2.1.0'\n";
    let tool = r##"#include <stdio.h>
int main(int n, char **a) { fprintf(fopen(a[1], "w"), "int table = %s;\n", a[3]); fprintf(fopen(a[2], "w"), "#define TILE %s\n", a[3]); }"##;
    let main = r#"#include <dlfcn.h>
#include <stdio.h>
#include "table.h"
extern int table, versioned;
int main(int n, char **a) {
  char note[9] = "";
  fscanf(fopen(a[1], "r"), "%8s", note);
  printf("%d %d %d %d %s %s", TILE, table, versioned, *(int *)dlsym(dlopen(PLUGIN, RTLD_NOW), "plugin"), note, WHO);
#ifdef FUSED
  printf(" fused");
#endif
}"#;
    let registry = "#include <stdio.h>\n__attribute__((constructor)) static void enrol(void) { printf(\"enrolled \"); }\n";
    let files = [
        ("parts/a/cubuild.toml", part),
        ("parts/a/registry.c", registry),
        ("parts/a/versioned.inc.txt", "int versioned = FROM_PROJECT;\n"),
        ("tool.c", tool),
        ("plugin.c", "int plugin = 5;\n"),
        ("main.c", main),
        ("note.txt", "first"),
    ];
    let project = Sandbox::new(manifest, &files).with("WHO", "a b");
    let run = |project: &Sandbox, options: &str| {
        project.cubuild(&format!("run app --backend {backend} {options}")).ok()
    };
    assert_eq!(run(&project, "").stdout, "enrolled 32 32 7 5 first a b ${x}");
    run(&project, "").idle();
    project
        .sh("readelf -d build/release/lib/libversioned.so.2.1.0 build/release/plugins/plugin.plug")
        .ok()
        .has("[libversioned.so.2]");
    project.write("note.txt", "second");
    assert_eq!(
        run(&project.with("WHO", "c"), "--set tile=64 --set fused=true").stdout,
        "enrolled 64 64 7 5 second c ${x} fused"
    );
    project.edit("tool.c", "TILE %s", "TILE 1%s");
    assert_eq!(run(&project, "").stdout, "enrolled 132 32 7 5 second a b ${x}");
    run(&project, "").idle();
}

fn libraries_by_name_are_watched(backend: &str) {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'main.c'\nlibs = 'vendor'\nlib-dirs = 'vendor'\nlink-flags = '-Wl,--defsym=unused=0,-Map=app.map'\n";
    let project = Sandbox::new(
        manifest,
        &[("main.c", "int vendor(void);\nint main(void) { return vendor(); }\n")],
    );
    for value in [3, 4] {
        project.write("vendor/vendor.c", format!("int vendor(void) {{ return {value}; }}\n"));
        project.sh("cd vendor && gcc -c vendor.c && ar rcs libvendor.a vendor.o").ok();
        project.cubuild(&format!("run --backend {backend}")).status(value);
        project.cubuild(&format!("build --backend {backend}")).idle();
    }
}

/// No source of the program changes, so only the edge from the generated file can rebuild it.
fn generated_files_reach_their_users_in_one_build(backend: &str) {
    let manifest = r#"
[command.header]
run = ["cat", "value.txt"]
stdout = "value.h"
[command.script]
run = ["cat", "symbol.txt"]
stdout = "symbols.ld"
[command.copy]
run = ["cat", "${command.script.dir}/symbols.ld"]
stdout = "copy.ld"
[target.code]
kind = "ptx"
sources = "k.cu"
[target.app]
kind = "executable"
sources = "main.c"
deps = ["header", "code"]
link-flags = ["${command.copy.dir}/copy.ld"]
"#;
    let main = "#include <stdio.h>\n#include <string.h>\n#include \"value.h\"\n#include \"code.h\"\nextern int chosen;\nint one = 1, two = 2;\n\
int main(void) { printf(\"%d %d %d\", VALUE, chosen, !!strstr((const char *)code_k_compute_80, \"second\")); }\n";
    let files = [
        ("main.c", main),
        ("value.txt", "#define VALUE 1\n"),
        ("symbol.txt", "chosen = one;\n"),
        ("k.cu", "__global__ void first() {}\n"),
    ];
    let project = Sandbox::new(manifest, &files);
    let run = || project.cubuild(&format!("run -j4 --arch 80 --backend {backend}"));
    assert_eq!(run().ok().stdout, "1 1 0");
    for (file, from, to, printed) in [
        ("value.txt", "1", "2", "2 1 0"),
        ("symbol.txt", "one", "two", "2 2 0"),
        ("k.cu", "first", "second", "2 2 1"),
    ] {
        project.edit(file, from, to);
        assert_eq!(run().ok().stdout, printed);
        run().idle();
    }

    project.edit("cubuild.toml", "\"cat\", \"value.txt\"", "\"cat\", \"--wrong\", \"value.txt\"");
    run().status(1);
    project.edit("cubuild.toml", "\"--wrong\", ", "");
    assert_eq!(run().ok().stdout, "2 2 1");

    project.sh("mkdir moved && mv k.cu moved").ok();
    project.edit("cubuild.toml", "k.cu", "moved/k.cu");
    assert_eq!(run().ok().stdout, "2 2 1");
}

fn derived_options_alternatives_and_assembly(backend: &str) {
    let manifest = r#"
[project]
version = "1.2"
[options]
native = true
simd = "${option.native}"
fast = false
[target.app]
kind = "executable"
sources = ["main.c", "more.cpp", "value.S"]
defines = ['VERSION="${project.version}"']
[[target.app.when]]
if = { any = [{ option = "simd" }, { option = "fast" }] }
compile-flags = "-DN=1"
[[target.app.when]]
if = { option = ["fast", "!native"] }
error = "fast needs native"
[target.off]
kind = "executable"
sources = "main.c"
enabled = "${option.fast}"
"#;
    let default = "#ifndef N\n#define N 0\n#endif\n";
    let main = "#include <stdio.h>\n#include \"n.h\"\nextern int more, value;\nint main(void) { printf(\"%s %d %d %d\", VERSION, N, more, value); }\n";
    let assembly = "#include \"n.h\"\n.data\n.globl value\nvalue: .long N + 5\n.section .note.GNU-stack,\"\",%progbits\n";
    let project = Sandbox::new(
        manifest,
        &[
            ("main.c", main),
            ("n.h", default),
            ("more.cpp", "#include \"n.h\"\nint more = N;\n"),
            ("value.S", assembly),
        ],
    );
    let run = |options: &str| project.cubuild(&format!("run --backend {backend} {options}"));
    assert_eq!(run("").ok().stdout, "1.2 1 1 6");
    assert_eq!(run("--set native=false").ok().stdout, "1.2 0 0 5");
    project.edit("n.h", "0", "2");
    assert_eq!(run("--set native=false").ok().stdout, "1.2 2 2 7");
    run("--set native=false --set fast=true").status(2).has("error: fast needs native");
    run("off").status(2).has("the target `off` is disabled");
}

fn a_failed_compile_stays_failed(backend: &str) {
    let project = Sandbox::named("a project (copy)");
    let manifest = "[target.app]\nkind = 'executable'\nsources = '*.c'\ninclude-dirs = ['near', 'far']\noutput-dir = '.'\ndata = 'note.txt'\n";
    let main = "#include <n.h>\nint main(void) { return N; }\n";
    project.fill(
        manifest,
        &[("main.c", main), ("near/n.h", "#define N 1\n"), ("far/n.h", ""), ("note.txt", "old")],
    );
    let build = || project.cubuild(&format!("build app --backend {backend}"));
    build().ok();
    project.write("note.txt", "new");
    build().ok();
    assert_eq!(project.read("build/release/note.txt"), "new");
    project.sh("rm near/n.h").ok();
    build().status(1);
    build().status(1);
}

macro_rules! on_each_backend {
    ($($backend:ident)*) => {$(
        mod $backend {
            const NAME: &str = stringify!($backend);

            #[test]
            fn everyday_edits() {
                super::everyday_edits(&|project| project.cubuild(&format!("build --backend {NAME}")));
            }

            #[test]
            fn compiler_replaced() {
                super::compiler_replaced(NAME);
            }

            #[test]
            fn generated_files_reach_their_users_in_one_build() {
                super::generated_files_reach_their_users_in_one_build(NAME);
            }

            #[test]
            fn a_failed_compile_stays_failed() {
                super::a_failed_compile_stays_failed(NAME);
            }

            #[test]
            fn derived_options_alternatives_and_assembly() {
                super::derived_options_alternatives_and_assembly(NAME);
            }

            #[test]
            fn cuda_headers() {
                super::cuda_headers(NAME);
            }

            #[test]
            fn a_composed_project() {
                super::a_composed_project(NAME);
            }

            #[test]
            fn libraries_by_name_are_watched() {
                super::libraries_by_name_are_watched(NAME);
            }
        }
    )*};
}

on_each_backend!(direct ninja make);

#[test]
fn generated_files_work_by_themselves() {
    for tool in ["ninja", "make"] {
        everyday_edits(&|project| {
            if !project.path("build").exists() {
                project.cubuild(&format!("generate {tool}")).ok();
            }
            // Neither the toolkit nor the flags may come from the shell that runs the tool.
            let elsewhere = project.with("CUDA_HOME", "").with("CFLAGS", "-DOFFSET=broken");
            Run::of(elsewhere.command(tools::program(tool)).args(["-C", "build/release", "-j2"]))
        });
    }
}

#[test]
fn switching_backends_in_one_build_directory() {
    let project = project("project");
    project.edit("cubuild.toml", "OFFSET=0", "OFFSET=${env.OFFSET}");
    // Each backend comes back to the very command that it last ran, after another has replaced the output.
    for (backend, offset) in [
        ("ninja", 1),
        ("direct", 2),
        ("ninja", 1),
        ("make", 3),
        ("ninja", 1),
        ("make", 3),
        ("direct", 2),
        ("make", 3),
    ] {
        project
            .with("OFFSET", offset.to_string())
            .cubuild(&format!("build --backend {backend}"))
            .ok();
        assert_eq!(output(&project), (111 + offset).to_string(), "{backend}");
    }
}
