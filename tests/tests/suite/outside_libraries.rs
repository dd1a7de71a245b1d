//! Code from outside the project is linked the same, however it was found.

use cubuild_tests::{Sandbox, tools};

fn app(sources: &str, settings: &str) -> String {
    format!("[target.app]\nkind = 'executable'\nsources = '{sources}'\n{settings}\n")
}

fn package(flags: &str) -> String {
    format!("Name: x\nDescription: x\nVersion: 1\n{flags}\n")
}

/// A project beside `ext/libext.a`, which holds relocatable device code.
fn beside_a_relocatable_archive() -> Sandbox {
    let files = [
        (
            "ext/ext.cu",
            "__device__ int twice(int x) { return 2 * x; }\n__global__ void own() {}\nint seven(int n) { if (n > 1) own<<<1, 1>>>(); return 7; }\n",
        ),
        ("ext/ext.pc", &package("Libs: -L${pcfiledir} -lext")),
        (
            "main.cu",
            "__device__ int twice(int);\n__global__ void k(int *p) { *p = twice(*p); }\nint main() { return 7; }\n",
        ),
        ("main.cpp", "int seven(int);\nint main(int count, char **) { return seven(count); }\n"),
    ];
    let project = Sandbox::new("", &files).with_path(tools::cuda13().join("bin"));
    project.sh("cd ext && nvcc -dc -Xcompiler -fPIC ext.cu && ar rcs libext.a ext.o").ok();
    project
}

#[test]
fn an_archive_reaches_the_device_link_however_the_linker_finds_it() {
    let project = beside_a_relocatable_archive();
    let dir = project.path("ext").display().to_string();
    let search = format!("-L{dir}");
    for (settings, variable, value) in [
        ("libs = 'ext/libext.a'", "UNUSED", ""),
        ("deps = 'pkg::ext'", "PKG_CONFIG_PATH", &dir),
        ("libs = 'ext'", "LIBRARY_PATH", &dir),
        ("libs = 'ext'", "LDFLAGS", &search),
        ("link-flags = ['-L', 'ext', '-l:libext.a']", "UNUSED", ""),
        ("cuda-flags = ['-Lext', '-lext']", "UNUSED", ""),
    ] {
        project.write("cubuild.toml", app("main.cu", &format!("separable = true\n{settings}")));
        project.with(variable, value).cubuild("run").status(7).lacks("warning");
    }
}

#[test]
fn a_failed_link_names_the_setting_to_use() {
    let project = beside_a_relocatable_archive();
    project.write("cubuild.toml", app("main.cpp", "libs = 'ext/libext.a'"));
    project.cubuild("build").status(1).has("set `device-link = true` on this target");
    project.edit("cubuild.toml", "libs", "device-link = true\nlibs");
    project.cubuild("run").status(7);
    project.write("main.cpp", "int main() {}\n");
    project.write("cubuild.toml", app("main.cpp", "libs = 'cudart'"));
    project.cubuild("build").status(1).has("`deps = [\"cuda::cudart\"]`");
    project.edit("cubuild.toml", "cudart", "cublas");
    project.cubuild("build").status(1).has("write `cuda::cublas` in `deps`");
}

#[test]
fn a_whole_archive_stays_in_its_group() {
    let files = [
        ("main.c", "int marked;\nint main(void) { return marked; }\n"),
        (
            "mark.c",
            "extern int marked;\n__attribute__((constructor)) static void mark(void) { marked = 3; }\n",
        ),
        (
            "whole.pc",
            &package("Libs: -L${pcfiledir} -Wl,--whole-archive -lmark -Wl,--no-whole-archive"),
        ),
        ("plain.pc", &package("Libs: -L${pcfiledir} -lmark")),
    ];
    let project = Sandbox::new("", &files);
    project.sh("gcc -c -fPIC mark.c && ar rcs libmark.a mark.o").ok();
    for deps in ["'pkg::whole', 'pkg::plain'", "'pkg::plain', 'pkg::whole'"] {
        project.write("cubuild.toml", app("main.c", &format!("deps = [{deps}]")));
        project.with("PKG_CONFIG_PATH", &project.root).cubuild("run").status(3);
    }
}

#[test]
fn archives_that_need_each_other_stay_repeated() {
    let files = [
        ("main.c", "int first(void);\nint main(void) { return first(); }\n"),
        ("first.c", "int second(void);\nint first(void) { return second(); }\n"),
        ("second.c", "int third(void);\nint second(void) { return third(); }\n"),
        ("third.c", "int third(void) { return 3; }\n"),
    ];
    let project = Sandbox::new(&app("main.c", "lib-dirs = '.'\nlibs = ['a', 'b', 'a']"), &files);
    project.sh("gcc -c first.c second.c third.c && ar rc liba.a first.o third.o && ar rc libb.a second.o").ok();
    project.cubuild("run").status(3);
}

#[test]
fn pkg_configs_answer_is_read_as_it_means_it() {
    let flags = "Cflags: -D BASE=30 -I ${pcfiledir}\nLibs: -L ${pcfiledir} -l nine -z now";
    let files = [
        ("main.cu", "#include <nine.h>\nint main() { return BASE + nine(); }\n"),
        ("bücher/nine.h", "extern \"C\" int nine();\n"),
        ("bücher/nine.c", "int nine(void) { return 9; }\n"),
        ("bücher/x.pc", &package(flags)),
    ];
    let project = Sandbox::new(&app("main.cu", "deps = 'pkg::x'"), &files);
    project.sh("cd bücher && gcc -shared nine.c -o libnine.so").ok();
    project.with("PKG_CONFIG_LIBDIR", "bücher").cubuild("run").status(39);
    project.sh("readelf -d build/release/bin/app").has("BIND_NOW");
}

#[test]
fn generated_files_keep_the_variables_of_pkg_config() {
    let files = [
        ("main.c", "#include <n.h>\nint main(void) { return N; }\n"),
        ("root/opt/n.h", "#define N 6\n"),
        ("pc/x.pc", &package("Cflags: -I/opt")),
    ];
    let project = Sandbox::new(&app("main.c", "deps = 'pkg::x'"), &files);
    (project.with("PKG_CONFIG_LIBDIR", project.path("pc")))
        .with("PKG_CONFIG_SYSROOT_DIR", project.path("root"))
        .cubuild("generate ninja")
        .ok();
    project.edit("cubuild.toml", "deps", "defines = 'MORE'\ndeps");
    project.sh("ninja -C build/release && build/release/bin/app").status(6);
}

#[test]
fn host_code_for_a_platform_without_cuda_is_refused() {
    let project = Sandbox::new(&app("main.cu", ""), &[("main.cu", "")]);
    for triple in ["x86_64-unknown-linux-musl", "aarch64-apple-darwin"] {
        let refusal = format!("cannot build host code for `{triple}`");
        project.cubuild(&format!("plan --target {triple}")).status(2).has(&refusal);
    }
}
