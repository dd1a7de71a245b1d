//! `exec` in front of projects that know nothing of cubuild.

use cubuild_tests::{Sandbox, device_code, program, tools, wait_for};

const MAIN: &str = "#include <cublas_v2.h>\n__global__ void k(int *p) { *p = 1; }\nint extra();\n\
    int main() { int major = 0; cublasGetProperty(MAJOR_VERSION, &major); return major + extra(); }\n";
const FILES: [(&str, &str); 2] = [("main.cu", MAIN), ("extra.cpp", "int extra() { return 2; }\n")];

#[test]
fn a_makefile_builds_with_the_wheels_and_leaves_them_as_they_are() {
    let project = Sandbox::new("", &FILES);
    let makefile = "app: main.cu extra.o ; $(CUDA_HOME)/bin/nvcc $^ -lcublas -o $@\nversion: ; nvcc --version\n";
    project.write("Makefile", makefile);
    let toolkit = || project.sh("find \"$CUDA_HOME\" -printf '%p %T@\\n'").stdout;
    let before = toolkit();
    project.sh("make").status(2).has("cannot find -lcublas");

    project.cubuild("exec -- make -B app version").ok().has("release 13.0").has(
        "cubuild: 0 of 2 compiles were cache hits; 1 passed through (1 × it compiles nothing)",
    );
    project.sh("./app").status(15);
    project.cubuild("exec make -B -j2").ok().has("2 of 2 compiles were cache hits, which saved ");
    project.sh("./app").status(15);
    assert_eq!(toolkit(), before);

    project
        .cubuild("cache stats")
        .has("launched compiles: 4\nhits: 2\nremote hits: 0\ncompiler time saved: ")
        .has("passed through: 1\n  1 × it compiles nothing");
    project.cubuild("cache clean").ok();
    project.cubuild("cache stats").has("launched compiles: 0");
}

#[test]
fn a_cmake_project_finds_the_toolkit_and_a_second_build_directory_compiles_nothing() {
    let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p CXX CUDA)\nfind_package(CUDAToolkit REQUIRED)\n\
        add_executable(app main.cu extra.cpp)\ntarget_link_libraries(app CUDA::cublas)\n";
    let project = Sandbox::new("", &FILES).with_path(tools::program("cmake").parent().unwrap());
    tools::program("ninja");
    project.write("CMakeLists.txt", lists);
    let exec = |command: &str| {
        let cuda = tools::cuda13();
        project
            .with("CUDA_HOME", "")
            .cubuild(&format!("exec --cuda {} -- {command}", cuda.display()))
            .ok()
    };
    for (dir, hits) in [("first", 0), ("../second", 2)] {
        let configured = exec(&format!("cmake -G Ninja -B {dir} -DCMAKE_CUDA_ARCHITECTURES=80"));
        // The slowest of CMake's checks, that of CUDA's ABI, is among the hits.
        configured.has(if hits == 0 { "cubuild: 0 of" } else { "cubuild: 3 of 3 compiles" });
        exec(&format!("cmake --build {dir}")).has(&format!("{hits} of 2 compiles"));
        project.sh(&format!("{dir}/app")).status(15);
    }
    project.sh(&format!("grep -r '{}' first", program().display())).status(1);
    project.edit("extra.cpp", "2", "3");
    exec("cmake --build first").has("0 of 1 compiles");
    project.sh("first/app").status(16);
}

#[test]
fn the_command_keeps_its_streams_status_and_signals() {
    let project = Sandbox::new("", &[("a.c", "int main(void) { return 0; }\n")]);
    let project = project.with("X", format!("{} exec", program().display()));
    let run = project.sh("echo in | $X sh -c 'cat; exit 9'").status(9).has("nothing was compiled");
    assert_eq!(run.stdout, "in\n");
    project.sh("$X $X gcc -fsanitize=address a.c && $X ./a.out").ok().has("0 of 1 compiles");
    project.sh("echo 'int x;' | $X gcc -x c -c - -o x.o && ls x.o").ok().has("1 passed through");
    project.sh("$X no-such-program").status(1).has("no-such-program");
    project.sh("$X --cuda /nowhere true").status(2).has("/nowhere");
    project.with("CUDA_HOME", "/nowhere").sh("$X true").ok().has("must find its own toolkit");

    let script = "trap 'exit 7' TERM; touch ready; while sleep 0.02; do :; done";
    let mut exec = project.cubuild_command(&format!("exec sh -c \"{script}\"")).spawn().unwrap();
    wait_for("the command's start", || project.path("ready").exists());
    project.sh(&format!("kill {}", exec.id())).ok();
    assert_eq!(exec.wait().unwrap().code(), Some(7));
}

#[test]
fn device_lto_links_with_the_wheels_and_passes_verification() {
    let main =
        "__device__ int f();\n__global__ void k(int *p) { *p = f(); }\nint main() { return 3; }\n";
    let project =
        Sandbox::new("", &[("a.cu", main), ("b.cu", "__device__ int f() { return 42; }\n")]);
    let script = "nvcc -arch=sm_80 -dlto -rdc=true a.cu b.cu && nvcc -arch=sm_80 -dlto -dc a.cu b.cu && nvcc -arch=sm_80 -dlto a.o b.o -o app";
    project.cubuild(&format!("exec --verify --explain sh -c '{script}'")).ok().has("verified");
    for program in ["a.out", "app"] {
        project.sh(&format!("./{program}")).status(3);
        // The constant is in the kernel only if the call has been inlined.
        let code = device_code(&project.path(program));
        assert!(
            code.iter().any(|part| part.contains("_Z1kPi") && part.contains("0x2a")),
            "{code:?}"
        );
    }
    project.sh("ls -A").lacks(".cubuild");
}

#[test]
fn a_colleague_with_another_checkout_and_toolkit_compiles_nothing() {
    let first = Sandbox::new("", &FILES);
    first.write("Makefile", "all: ; nvcc -c $(CURDIR)/main.cu && g++ -c $(CURDIR)/extra.cpp\n");
    let first = first.with("CUBUILD_REMOTE_CACHE", first.outside("team"));
    first.sh("mkdir ../team && cp -r . ../theirs").ok();
    first.with("CUBUILD_REMOTE_WRITE", "1").cubuild("exec make").ok().has("0 of 2 compiles");
    let colleague = (first.sibling("theirs"))
        .with("HOME", first.outside("their home"))
        .with("CUBUILD_CACHE_DIR", first.outside("their cache"))
        .with("CUDA_HOME", first.copy_of_the_toolkit());
    colleague.cubuild("exec make").ok().has("2 of 2 compiles were cache hits (2 remote)");
    assert_eq!(device_code(&colleague.path("main.o")), device_code(&first.path("main.o")));
}

#[test]
fn small_c_sources_run_unchanged_once_enough_of_them_have_been_brief() {
    let project = Sandbox::new("", &[("large.c", &"int x;\n".repeat(1000))]);
    let eight = "for n in $(seq 8); do echo \"int f$n;\" > s$n.c; gcc -c s$n.c; done";
    project.script("compile", &format!("{eight}\ngcc -c large.c"));
    let run = project.cubuild("exec -- ./compile").ok();
    run.has("0 of 9 compiles were cache hits; nothing was passed through");
    // How long they take depends on the load, so the tally is told that they took no time.
    let brief = r#"echo '{"small_sources": {"count": 8, "seconds": -1000}}' > $CUBUILD_EXEC_TALLY"#;
    project.script("compile", &format!("{brief}\ngcc -c s1.c; gcc -O1 -c s2.c; gcc -c large.c"));
    let run = project.cubuild("exec -- ./compile").ok().has("2 of 2 compiles were cache hits");
    run.has("1 passed through (1 × a small C source compiles faster by itself)");
}
