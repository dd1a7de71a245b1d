//! `cubuild::cargo` through real Cargo.

use cubuild_tests::{Run, Sandbox, repository, tools};

/// The examples' target directory is shared, so that the build-dependency is compiled once.
pub(crate) fn cargo(project: &Sandbox, args: &str) -> Run {
    let target = repository().join("examples/rust/target");
    Run::of(
        project
            .command("cargo")
            .args(args.split(' '))
            .env("CARGO_TARGET_DIR", target)
            .env_remove("CARGO_MANIFEST_DIR"),
    )
}

fn package(name: &str, script: &str, files: &[(&str, &str)]) -> Sandbox {
    package_with(name, "", script, files)
}

/// A crate whose build script has cubuild with these features, which are written as in TOML.
pub(crate) fn package_with(
    name: &str,
    features: &str,
    script: &str,
    files: &[(&str, &str)],
) -> Sandbox {
    let project = Sandbox::named(name);
    let dependency = repository().join("crates/cubuild");
    files.iter().for_each(|(path, text)| project.write_now(path, text));
    project.write("Cargo.toml", format!("[package]\nname = '{name}'\nedition = '2024'\n[build-dependencies]\ncubuild = {{ path = '{}', features = [{features}] }}\n[workspace]\n", dependency.display()));
    project
        .write("Cargo.lock", std::fs::read(repository().join("examples/rust/Cargo.lock")).unwrap());
    project.write(
        "build.rs",
        format!("fn main() -> Result<(), cubuild::Error> {{\n{script}\nOk(())\n}}\n"),
    );
    project
}

#[test]
fn edits_reach_the_binary_and_nothing_else_runs_the_script() {
    let script = r#"let build = cubuild::cargo::Build::from_manifest("cubuild.toml")?.ptx("type", ["cuda/scale.cu"]).amend(|project| project.settings.usage.defines.push("MORE=100".into()));
        println!("cargo::rustc-env=BEFORE={}", build.resolved_architectures()?);
        build.compile()?;"#;
    let manifest = "[project]\narchitectures = '80'\n[target.k]\nkind = 'static'\nsources = 'cuda/lib/*.cu'\ninclude-dirs = 'include'\n[[target.k.files]]\nmatch = 'cuda/lib/new.cu'\nsupports = '>=90'\n[[target.k.when]]\nif.not.cuda = '>=12'\nerror = 'too old'\n";
    let main = r#"include!(concat!(env!("OUT_DIR"), "/cubuild.rs"));
        unsafe extern "C" { safe fn value() -> i32; }
        fn main() {
            assert!(type_::SCALE.contains(".entry") && type_::SCALE_CSTR.to_bytes() == type_::SCALE.as_bytes());
            print!("{} {} {:?} {} {}", value(), env!("BEFORE"), CUDA_ARCHITECTURES, cfg!(cuda_arch = "90"), cfg!(cuda_file = "cuda/lib/new.cu"));
        }"#;
    let value = "#include <n.h>\n__global__ void k() { int unused; }\nextern \"C\" int value() { return N + MORE; }\n";
    let files = [
        ("cubuild.toml", manifest),
        ("src/main.rs", main),
        ("cuda/lib/value.cu", value),
        ("cuda/lib/new.cu", ""),
        ("cuda/scale.cu", "__global__ void scale() {}\n"),
        ("include/n.h", "#define N 1\n"),
    ];
    let project = package("edits", script, &files);
    assert_eq!(
        cargo(&project, "run").ok().has("\"unused\" was declared").lacks("unexpected `cfg`").stdout,
        "101 80 [\"80\"] false false"
    );
    cargo(&project, "build").ok().lacks("Compiling");
    project.edit("include/n.h", "1", "2");
    assert!(cargo(&project, "run").ok().stdout.starts_with("102 "));
    assert_eq!(
        cargo(&project.with("CUDA_COMPUTE_CAP", "90"), "run").ok().stdout,
        "102 90 [\"90\"] true true"
    );
    assert_eq!(
        project.sh("ls -A").stdout,
        "Cargo.lock\nCargo.toml\nbuild.rs\ncubuild.toml\ncuda\ninclude\nsrc\n"
    );

    project.write("cuda/lib/added.cu", "__global__ void broken() { nonsense(); }\n");
    cargo(&project, "build")
        .status(101)
        .has("failed: compile cuda/lib/added.cu")
        .has("to run it again: cd ")
        .has("added.cu(1): error: identifier \"nonsense\" is undefined");

    let nowhere = project.with("CUDA_HOME", "/no/toolkit");
    cargo(&nowhere, "check").status(101).has("CUDA_HOME names `/no/toolkit`");
    cargo(&nowhere.with("DOCS_RS", "1"), "check").ok();
}

#[test]
fn one_job_means_one_compiler() {
    let project = package(
        "serial",
        r#"cubuild::cargo::Build::new("k").sources(["cuda/*.cu"]).compile()?;"#,
        &[("src/lib.rs", "")],
    );
    (0..8).for_each(|index| {
        project
            .write_now(&format!("cuda/k{index}.cu"), format!("__global__ void k{index}() {{}}\n"))
    });
    let busy = project.outside("busy").display().to_string();
    let guard = project.script("../tools/g++", &format!("mkdir '{busy}' || touch '{busy}.clash'\ng++ \"$@\"; status=$?\nrmdir '{busy}'; echo >> '{busy}.runs'; exit $status"));
    cargo(&project.with("NVCC_CCBIN", guard), "build -j1").ok();
    assert!(project.read("../busy.runs").len() > 24 && !project.outside("busy.clash").exists());
}

#[test]
fn a_dependent_crate_starts_with_shared_toolkit_libraries_and_gets_metadata() {
    let script = r#"cubuild::cargo::Build::from_manifest("cubuild.toml")?.compile()?;"#;
    let manifest = "[target.k]\nkind = 'static'\nsources = 'k.cu'\nruntime = 'shared'\npublic = { include-dirs = 'include', deps = 'cuda::cublas' }\n";
    let kernel = "#include <cublas_v2.h>\nextern \"C\" int major() { int value = 0; cublasGetProperty(MAJOR_VERSION, &value); return value; }\n";
    let library = package(
        "kernels",
        script,
        &[
            ("cubuild.toml", manifest),
            ("k.cu", kernel),
            ("include/k.h", ""),
            ("src/lib.rs", "unsafe extern \"C\" { pub safe fn major() -> i32; }"),
        ],
    );
    library.edit("Cargo.toml", "[build-dependencies]", "links = 'kernels'\n[build-dependencies]");
    let user = library.sibling("user");
    user.write("Cargo.toml", "[package]\nname = 'user'\nedition = '2024'\n[dependencies]\nkernels.path = '../kernels'\n[workspace]\n");
    user.write("Cargo.lock", library.read("Cargo.lock"));
    user.write("build.rs", r#"fn main() { assert!(std::env::var("DEP_KERNELS_INCLUDE").unwrap().ends_with("kernels/include")); }"#);
    user.write("src/main.rs", "fn main() { print!(\"{}\", kernels::major()); }");
    assert_eq!(cargo(&user, "run").ok().stdout, "13");
}

#[test]
fn the_rust_examples_build_and_start() {
    let mut examples = Sandbox::named("home");
    let saxpy = Sandbox::example("saxpy").with("CUDA_HOME", tools::cuda13());
    examples.root = repository().join("examples/rust");
    for name in ["blas", "launch"] {
        cargo(&examples, &format!("run --locked --package {name}"))
            .ok()
            .has("no GPU is available")
            .lacks("warning");
    }
    cargo(&examples, &format!("run --locked --package own-backend -- {}", saxpy.root.display()))
        .ok();
    saxpy
        .sh("sh build/release/build.sh && build/release/bin/saxpy")
        .ok()
        .has("no GPU is available");
}

#[test]
fn two_crates_with_the_same_separable_sources_link_together() {
    let script = r#"cubuild::cargo::Build::new("k").sources(["k.cu"]).separable(true).compile()?;"#;
    let kernel = |name: &str| {
        format!("__global__ void {name}_kernel() {{}}\nextern \"C\" int {name}() {{ return 1; }}\n")
    };
    let inner = package(
        "inner",
        script,
        &[
            ("k.cu", &kernel("inner")),
            ("src/lib.rs", "unsafe extern \"C\" { pub safe fn inner() -> i32; }"),
        ],
    );
    let main = "unsafe extern \"C\" { safe fn outer() -> i32; }\nfn main() { print!(\"{}\", outer() + inner::inner()); }";
    let outer = package("outer", script, &[("k.cu", &kernel("outer")), ("src/main.rs", main)]);
    outer.edit(
        "Cargo.toml",
        "[workspace]",
        &format!("[dependencies]\ninner.path = '{}'\n[workspace]", inner.root.display()),
    );
    assert_eq!(cargo(&outer, "run").ok().stdout, "2");
    let registered = outer.sh(&format!(
        "nm '{}' | grep -c ' __cudaRegisterLinkedBinary.*_k_cu'",
        repository().join("examples/rust/target/debug/outer").display()
    ));
    assert_eq!(registered.stdout, "2\n");
}

#[test]
fn several_builds_and_libraries_from_outside_link_as_written() {
    let script = r#"cubuild::cargo::Build::new("first").ptx("first", ["cuda/k.cu"]).architectures("80").compile()?;
cubuild::cargo::Build::from_manifest("cubuild.toml")?.compile()?;
assert!(cubuild::cargo::Build::new("first").ptx("first", ["cuda/k.cu"]).compile().is_err());"#;
    let manifest = "[project]\narchitectures = '90'\n[target.second]\nkind = 'fatbin'\nsources = 'cuda/k.cu'\n[target.own]\nkind = 'shared'\nsources = 'cuda/own.c'\n\
                    [target.sum]\nkind = 'static'\nsources = 'cuda/sum.c'\ndeps = 'own'\ninclude-dirs = ['../near', '../far']\nlibs = ['../a/libv.a', '../b/libv.a', 'named']\nlink-flags = ['-L', '../c']\n";
    let main = r#"include!(concat!(env!("OUT_DIR"), "/cubuild.rs"));
unsafe extern "C" { safe fn sum() -> i32; }
fn main() { print!("{} {CUDA_ARCHITECTURES:?} {}", sum(), !first::K.is_empty() && !second::K.is_empty()); }"#;
    let sum =
        "#include <n.h>\nextern int a, b, c, own;\nint sum(void) { return a + b + c + own + N; }\n";
    let files = [
        ("cubuild.toml", manifest),
        ("src/main.rs", main),
        ("cuda/k.cu", "__global__ void k() {}\n"),
        ("cuda/own.c", "int own = 1000;\n"),
        ("cuda/sum.c", sum),
        ("../far/n.h", "#define N 0\n"),
        ("../near/other.h", ""),
    ];
    let project = package("several", script, &files);
    let library = |dir: &str, name: &str, value: i32| {
        project.write(&format!("../{dir}/x.c"), format!("int {dir} = {value};\n"));
        project.sh(&format!("cd ../{dir} && gcc -fPIC -c x.c && ar rcs lib{name}.a x.o")).ok();
    };
    for (dir, name, value) in [("a", "v", 1), ("b", "v", 10), ("c", "named", 100)] {
        library(dir, name, value);
    }
    let run = || cargo(&project, "run").ok().stdout;
    assert_eq!(run(), "1111 [\"80\", \"90\"] true");
    cargo(&project, "build").ok().lacks("Compiling");
    library("c", "named", 200);
    assert!(run().starts_with("1211"));
    library("b", "v", 20);
    assert!(run().starts_with("1221"));

    // What this header embeds is not known, so neither is what to watch.
    let embedding = "#define FILE_NAME \"cubuild.toml\"\nasm(\".data\\n.incbin \\\"\" FILE_NAME \"\\\"\\n.text\");\n#include \"../deep/n.h\"\n";
    project.write("../deep/n.h", "#define N 1\n");
    project.write("../near/n.h", embedding);
    assert!(run().starts_with("1222"));
    project.edit("../deep/n.h", "1", "2");
    assert!(run().starts_with("1223"));

    project.edit("cubuild.toml", "'-L',", "'-Wl,--whole-archive', '-L',");
    cargo(&project, "build")
        .status(101)
        .has("rustc cannot keep the link flag `-Wl,--whole-archive`");
}

#[test]
fn a_group_of_archives_reaches_dependent_crates_and_a_package_reruns_the_script() {
    let script = r#"cubuild::cargo::Build::from_manifest("cubuild.toml")?.compile()?;"#;
    let manifest = "[dependency.sdk]\ncmake = 'Sdk'\n[target.entry]\nkind = 'static'\nsources = 'c/entry.c'\ndeps = 'sdk'\n\
        link-flags = ['-L../ring', '-Wl,--start-group', '-la', '../ring/libb.a', '-Wl,--end-group']\n";
    let config = "add_library(Sdk::Sdk INTERFACE IMPORTED)\ntarget_compile_definitions(Sdk::Sdk INTERFACE MORE=0$ENV{SDK_LEVEL})\n";
    let files = [
        ("cubuild.toml", manifest),
        ("src/lib.rs", "unsafe extern \"C\" { pub safe fn entry() -> i32; }\n"),
        ("c/entry.c", "int first(void);\nint entry(void) { return first() + MORE; }\n"),
        ("../ring/first.c", "int second(void);\nint first(void) { return second(); }\n"),
        ("../ring/second.c", "int third(void);\nint second(void) { return third(); }\n"),
        ("../ring/third.c", "int third(void) { return 30; }\n"),
        ("../prefix/share/cmake/Sdk/SdkConfig.cmake", config),
        ("../user/src/main.rs", "fn main() { print!(\"{}\", grouped::entry()); }\n"),
        (
            "../user/Cargo.toml",
            "[package]\nname = 'group-user'\nedition = '2024'\n[dependencies]\ngrouped.path = '../grouped'\n[workspace]\n",
        ),
    ];
    let library = package("grouped", script, &files);
    library.sh("cd ../ring && gcc -fPIC -c *.c && ar rc liba.a first.o third.o && ar rc libb.a second.o").ok();
    library.sh("cp Cargo.lock ../user").ok();
    // GNU ld, unlike Rust's default linker, does not go back to an archive by itself.
    library.write(
        "../user/build.rs",
        "fn main() { println!(\"cargo::rustc-link-arg=-fuse-ld=bfd\"); }",
    );
    let user = (library.sibling("user").with("CMAKE", tools::program("cmake")))
        .with("CMAKE_PREFIX_PATH", library.outside("prefix"));
    assert_eq!(cargo(&user, "run").ok().stdout, "30");
    cargo(&user, "build").ok().lacks("Compiling");
    // This package stands earlier in CMake's search.
    library.write("../prefix/SdkConfig.cmake", config.replace("=0", "=10+0"));
    assert_eq!(cargo(&user, "run").ok().stdout, "40");
    assert_eq!(cargo(&user.with("SDK_LEVEL", "4"), "run").ok().stdout, "44");
}

const LAUNCHING: [(&str, &str); 2] = [
    (
        "cuda/k.cu",
        "#include <string>\n__global__ void k() {}\nextern \"C\" int length() { k<<<1, 1>>>(); return std::to_string(cudaGetLastError()).size(); }\n",
    ),
    (
        "src/main.rs",
        "unsafe extern \"C\" { safe fn length() -> i32; }\nfn main() { print!(\"{}\", length() > 0); }",
    ),
];
const SEPARABLE: &str =
    r#"cubuild::cargo::Build::new("k").sources(["cuda/k.cu"]).separable(true).compile()?;"#;

#[test]
fn crt_static_and_a_launcher_reach_the_tools() {
    let project = package("fixed", SEPARABLE, &LAUNCHING);
    let launcher = project.script("../launcher", "echo \"$@\" >> \"$0.log\"; exec \"$@\"");
    let project = project
        .with("CUBUILD_LAUNCHER", launcher)
        .with("RUSTFLAGS", "-Ctarget-feature=+crt-static");
    assert_eq!(cargo(&project, "run --target x86_64-unknown-linux-gnu").ok().stdout, "true");
    let program = repository().join("examples/rust/target/x86_64-unknown-linux-gnu/debug/fixed");
    project.sh(&format!("readelf -d '{}'", program.display())).ok().lacks("NEEDED");
    assert!(project.read("../launcher.log").contains("/nvcc "));
}

#[test]
fn a_script_without_the_feature_says_that_it_uses_no_remote_cache() {
    let script = r#"cubuild::cargo::Build::new("k").sources(["c/a.c", "c/b.c"]).compile()?;"#;
    let files = [("src/main.rs", "fn main() {}"), ("c/a.c", "int a;"), ("c/b.c", "int b;")];
    let project = package("local", script, &files);
    let printed = cargo(&project.with("CUBUILD_REMOTE_CACHE", project.outside("share")), "check");
    assert_eq!(printed.ok().text.matches("turn on the feature `remote`").count(), 1);
}

#[test]
fn the_oldest_rust_builds_for_aarch64() {
    let linker = tools::program("aarch64-linux-gnu-g++");
    let project = package("cross", SEPARABLE, &LAUNCHING)
        .with_path(tools::oldest_rust().join("bin"))
        .with("RUSTC", "")
        .with("CARGO_TARGET_DIR", repository().join("examples/rust/target/oldest"))
        .with("CUDA_HOME", tools::cuda_for_aarch64())
        .with("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "cc")
        .with("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", linker)
        .with(
            "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER",
            format!("{} -L /usr/aarch64-linux-gnu", tools::program("qemu-aarch64").display()),
        );
    let printed =
        project.sh("rustc --version && cargo run --target aarch64-unknown-linux-gnu").ok().stdout;
    assert!(
        printed.starts_with(concat!("rustc ", env!("CARGO_PKG_RUST_VERSION")))
            && printed.ends_with("\ntrue"),
        "{printed}"
    );
}

#[test]
fn two_linked_builds_keep_their_assertions_in_a_crate_for_an_old_rust() {
    let script = r#"cubuild::cargo::Build::new("a").sources(["cuda/a.cu"]).compile()?;
cubuild::cargo::Build::new("b").sources(["cuda/b.cu"]).separable(true).compile()?;"#;
    let source = |name: &str| {
        format!(
            "__global__ void k_{name}() {{}}\nextern \"C\" int {name}() {{\n#ifdef NDEBUG\nreturn 0;\n#endif\nreturn 1;\n}}\n"
        )
    };
    let main = "extern \"C\" { fn a() -> i32; fn b() -> i32; }\nfn main() { print!(\"{}\", unsafe { a() + b() }); }";
    let files = [("cuda/a.cu", &*source("a")), ("cuda/b.cu", &source("b")), ("src/main.rs", main)];
    let project = package("old", script, &files);
    project.edit("Cargo.toml", "edition = '2024'", "edition = '2021'\nrust-version = '1.70'");
    // This optimises as the release profile does, and has the build-dependency compiled only once.
    project.edit(
        "Cargo.toml",
        "[workspace]",
        "[workspace]\n[profile.dev.package.old]\nopt-level = 3\ndebug-assertions = false",
    );
    assert_eq!(cargo(&project, "run").ok().stdout, "2");
}

#[test]
fn the_builder_has_exclusions_flags_for_one_target_dependencies_and_checks() {
    let script = r#"use cubuild::model::{Check, Matrix, Question};
        let instances = Matrix::new("cuda/scale.cu").axis("N", [1, 2]).instances()?;
        cubuild::cargo::Build::new("lib")
            .sources(["cuda/*.cpp"])
            .ptx("loaded", ["cuda/scale.cu"])
            .exclude(["cuda/broken*"])
            .architectures("80")
            .dependency(cubuild::Dependency::new("base").path("base"))
            .for_target("lib", |lib| lib.deps(["base"]).cxx_flags(["-DOWN=10"]))
            .for_target("loaded", move |loaded| loaded.instances(instances.clone()))
            .check(Check::new("extra", Question::Header("extra.h".into())).configure(|settings| settings.usage.include_dirs.push("include".into())), |project, holds| {
                project.settings.usage.defines.push(format!("EXTRA={}", u8::from(holds)))
            })
            .compile()?;"#;
    let main = r#"include!(concat!(env!("OUT_DIR"), "/cubuild.rs"));
        unsafe extern "C" { safe fn value() -> i32; }
        fn main() { print!("{} {}", value(), loaded::SCALE_1 != loaded::SCALE_2); }"#;
    let project = package(
        "described",
        script,
        &[
            ("src/main.rs", main),
            (
                "cuda/value.cpp",
                "int base();\nextern \"C\" int value() { return base() + OWN + EXTRA; }\n",
            ),
            ("cuda/broken.cpp", "#error\n"),
            (
                "cuda/scale.cu",
                "#ifdef OWN\n#error\n#endif\n__global__ void scale(int* x) { *x = N; }\n",
            ),
            ("include/other.h", ""),
            (
                "base/cubuild.toml",
                "[target.base]\nkind = 'static'\nsources = 'base.cpp'\n[target.unused]\nkind = 'shared'\nsources = 'gone.cpp'\n",
            ),
            ("base/base.cpp", "int base() { return 100; }\n"),
        ],
    );
    assert_eq!(cargo(&project, "run").ok().stdout, "110 true");
    cargo(&project, "build").ok().lacks("Compiling");
    project.write("include/extra.h", "");
    assert_eq!(cargo(&project, "run").ok().stdout, "111 true");
}
