//! The cache skips all that it can, and never changes a result.

use cubuild_tests::Sandbox;

const MANIFEST: &str = "[project]\nname = 'p'\narchitectures = '80 86 90'\n[target.k]\nkind = 'static'\nsources = ['k.cu', 'host.cpp']\n";
const KERNEL: &str = "#include \"common.h\"\n__global__ void k(int *p) {\n#if __CUDA_ARCH__ >= 900\n  *p = 900;\n#endif\n  p[1] = COMMON;\n}\n\
    const char *host() { return __FILE__ \"first\"; }\n";
const FILES: [(&str, &str); 3] = [
    ("k.cu", KERNEL),
    ("common.h", "#define COMMON 1\ninline int common() { return 1; }\n"),
    ("host.cpp", "const char *name = __FILE__;\n"),
];
const LIBRARY: &str = "build/release/lib/libk.a";

#[test]
fn work_stops_where_a_phases_input_is_unchanged() {
    let project = Sandbox::new(MANIFEST, &FILES);
    let build = |options: &str| project.cubuild(&format!("build --explain {options}")).ok();
    build("").has("new input for cudafe++; cicc for 80, 90; ptxas for 80, 86, 90; host compile;");
    project.edit("k.cu", "*p = 900", "*p = 901");
    build("").has("new input for cicc for 90; ptxas for 90; 4 came");
    project.edit("k.cu", "first", "second");
    build("").has("new input for cudafe++; cicc for 80, 90; host compile;");
    // The host compiler is told the list of architectures, so it runs again when that changes.
    build("--arch 75,80,86,89,90")
        .has("new input for cicc for 75; ptxas for 75, 89; host compile;");
    build("--arch 80,86,90,100").has("new input for cicc for 100; ptxas for 100; host compile;");
    project.edit("common.h", "#define", "// A comment.\n\n#define");
    build("--arch 80,86,90,100").has("no whole-file hit").has("no compiler had new input");
    let cached = project.bytes(LIBRARY);
    project.sh("rm -r build").ok();
    build("--arch 80,86,90,100 --no-cache");
    assert!(cached == project.bytes(LIBRARY));
    assert_eq!(project.sh("find build -name '*.phases' -o -name '*.ii'").stdout, "");
}

#[test]
fn a_new_architecture_is_the_only_one_to_be_preprocessed() {
    let project = Sandbox::new(&MANIFEST.replace(", 'host.cpp'", ""), &FILES);
    let runs = |archs: &str| {
        let events =
            project.cubuild(&format!("build --verify --message-format json --arch {archs}")).ok();
        // One run is that of `--verify` itself, for the host code.
        events.has("verified").stdout.matches(r#""phase":"preprocess""#).count() - 1
    };
    assert_eq!([runs("80,90"), runs("80,90,100")], [3, 1]);
    // The headers of the runs that were left out still count.
    project.edit("common.h", "COMMON 1", "COMMON 2");
    assert_eq!(runs("80,90"), 3);
    project.edit(
        "k.cu",
        "p[1] = COMMON",
        "int all[] = {JOIN(__CUDA_ARCH_, LIST__)}; p[1] = sizeof all",
    );
    project.edit("common.h", "#define", "#define JOIN(a, b) a##b\n#define");
    assert_eq!([runs("80"), runs("80,90")], [2, 3]);
    project.write("k.cu", "#warning shown each time\n");
    runs("80");
    project.cubuild("build --arch 80,90").ok().has("shown each time");
}

#[test]
fn another_checkout_gets_whole_hits_and_the_same_bytes() {
    let first = Sandbox::new(MANIFEST, &FILES);
    first.edit("k.cu", "p[1]", "int unused;\n  p[1]");
    first.cubuild("build --arch 80").ok();
    let second = first.sibling("else where");
    second.sh("cp ../project/*.* .").ok();
    let events = second
        .cubuild("build --arch 80 --message-format json")
        .ok()
        .has("else where/k.cu(6): warning")
        .lacks("project/k.cu")
        .stdout;
    assert!(events.contains(r#""cached":2"#) && !events.contains("preprocess"), "{events}");
    assert!(first.bytes(LIBRARY) == second.bytes(LIBRARY));
    second.cubuild("build --arch 80 --no-cache --build-dir ../far/away").ok();
    assert!(first.bytes(LIBRARY) == second.bytes("../far/away/release/lib/libk.a"));
}

#[test]
fn what_can_see_lines_or_paths_is_keyed_by_them() {
    let source =
        "#include \"h.h\"\n__global__ void k(int *p) { *p = 1; }\nint main() { return line(); }\n";
    let manifest =
        "[project]\nname = 'p'\n[target.app]\nkind = 'executable'\nsources = 'main.cu'\n";
    let project = Sandbox::new(
        manifest,
        &[("main.cu", source), ("h.h", "inline int line() { return __builtin_LINE(); }\n")],
    );
    project.cubuild("run").status(1);
    project.edit("h.h", "inline", "\n\ninline");
    project.cubuild("run").status(3);

    project.write("h.h", "inline int line() { return sizeof R\"(\n)\"; }\n");
    project.cubuild("run").status(2);
    project.edit("h.h", "(\n", "(\n\n");
    project.cubuild("run").status(3);

    // Debug information names the checkout but not the build directory.
    let object =
        |project: &Sandbox, dir: &str| project.bytes(&format!("{dir}/debug/obj/app/main.cu.o"));
    project.cubuild("build --profile debug").ok();
    project.cubuild("build --profile debug --build-dir hit").ok().has("(from the cache)");
    project.cubuild("build --profile debug --build-dir fresh --no-cache").ok();
    assert!(object(&project, "hit") == object(&project, "fresh"));
    let second = project.sibling("second");
    second.sh("cp ../project/*.* .").ok();
    second.cubuild("build --profile debug").ok().lacks("(from the cache)");
    second.sh("strings build/debug/obj/app/main.cu.o").has("/second").lacks("/project");
}

fn many_files(count: usize) -> Sandbox {
    let project =
        Sandbox::new("[project]\nname = 'p'\n[target.k]\nkind = 'static'\nsources = '*.c'\n", &[]);
    (0..count).for_each(|index| {
        project.write_now(&format!("f{index}.c"), format!("char f{index}[40000] = {{1}};\n"))
    });
    project
}

#[test]
fn a_damaged_or_unwritable_cache_only_costs_time() {
    let project = many_files(2);
    project.cubuild("build").ok();
    let good = project.bytes(LIBRARY);
    project.sh("rm -r build; find ../cache -type f | while read f; do printf XXXX | dd of=$f bs=1 seek=60 conv=notrunc 2>/dev/null; done").ok();
    project.cubuild("build").ok().lacks("from the cache");
    assert!(good == project.bytes(LIBRARY));
    project.sh("rm -r build").ok();
    project.with("CUBUILD_CACHE_DIR", project.path("cubuild.toml/no")).cubuild("build").ok();
    assert!(good == project.bytes(LIBRARY));
}

#[test]
fn the_size_is_bounded_and_only_entries_are_removed() {
    let project = many_files(30).with("CUBUILD_CACHE_SIZE", "400K");
    project.write("../cache/compiles-3/ab/mine.txt", "keep");
    project.cubuild("build").ok();
    let stats = cubuild::direct::Cache::new(project.outside("cache")).stats();
    assert!(stats.entries > 2 && stats.bytes <= 400 << 10, "{stats:?}");
    project.cubuild("cache stats").ok().has(&format!("entries: {}", stats.entries));
    project.cubuild("cache clean").ok();
    project.cubuild("cache stats").has("entries: 0");
    assert_eq!(project.read("../cache/compiles-3/ab/mine.txt"), "keep");
    project.with("CUBUILD_CACHE_SIZE", "lots").cubuild("build").status(2).has("like `500M`");
}

#[test]
fn many_processes_share_one_cache() {
    let project = many_files(12);
    let builds: Vec<_> = (0..4)
        .map(|index| {
            project
                .cubuild_command(&format!("build --build-dir b{index}"))
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    assert!(builds.into_iter().all(|mut build| build.wait().unwrap().success()));
    assert!((1..4).all(|index| project.bytes(&format!("b{index}/release/lib/libk.a"))
        == project.bytes("b0/release/lib/libk.a")));
}

#[test]
fn the_native_processor_is_cached_by_what_it_stands_for() {
    let manifest = "[target.k]\nkind = 'static'\nsources = ['k.cu', 'h.cpp']\narchitectures = '80'\ncompile-flags = '-march=native'\n";
    let sandbox = Sandbox::new(
        manifest,
        &[("k.cu", "int k() { return 1; }\n"), ("h.cpp", "int h() { return 2; }\n")],
    );
    // It stands for a compiler on another processor, of which it reads nothing from a file.
    let body = r#"for word; do shift; [ "$word" = -march=native ] && word=-march=$PROCESSOR; set -- "$@" "$word"; done; exec /usr/bin/g++ "$@""#;
    let build = format!("build --host-compiler {}", sandbox.script("../bin/g++", body));
    let hits = |processor: &str| {
        sandbox.cubuild("clean").ok();
        let run = sandbox.with("PROCESSOR", processor).cubuild(&build).ok();
        run.steps()
            .iter()
            .filter(|step| step.starts_with("compile") && step.ends_with("(from the cache)"))
            .count()
    };
    assert_eq!(["haswell", "haswell", "skylake", "haswell"].map(hits), [0, 2, 0, 2]);
}

#[test]
fn code_that_moves_from_a_header_into_the_source_gets_the_sources_warnings() {
    let (include, helper) = ("#include \"helper.h\"\n", "static int helper() { return 3; }\n");
    let manifest =
        "[target.k]\nkind = 'static'\nsources = 'k.cu'\ncuda-flags = '-Werror=all-warnings'\n";
    let project = Sandbox::new(manifest, &[("k.cu", include), ("helper.h", helper)]);
    project.cubuild("build").ok();
    project.fill(manifest, &[("k.cu", &format!("{include}{helper}")), ("helper.h", "")]);
    project.cubuild("build").status(1).has("never referenced");
}
