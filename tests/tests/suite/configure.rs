//! Options that are remembered, and single files.

use cubuild_tests::Sandbox;

const MANIFEST: &str = "[options]\ntile = { default = 16, values = [16, 32], description = 'The edge of a tile' }\nfast = false\n\
    [target.app]\nkind = 'executable'\nsources = '*.{cu,cpp}'\ndefines = ['TILE=${option.tile}', 'FAST=${option.fast}']\n";

const MAIN: &str = "#include <cstdio>\n__global__ void k() {}\nint main() { std::printf(\"tile %d %d %d\\n\", TILE, FAST, __CUDA_ARCH_LIST__); }\n";

#[test]
fn configure_remembers_until_it_is_reset() {
    let sandbox = Sandbox::new(MANIFEST, &[("main.cu", MAIN), ("sub/notes", "")]);
    sandbox
        .cubuild("configure")
        .ok()
        .has("nothing is remembered")
        .has("tile = 16     The edge of a tile (one of 16, 32)");
    sandbox.cubuild("configure --arch 90 --set tile=32").ok();
    sandbox
        .cubuild("configure --set fast=on --profile debug")
        .ok()
        .has("remembered: --profile debug --arch 90 --set tile=32 --set fast=on");
    // What is wrong is not remembered.
    sandbox.cubuild("configure --set tile=5").status(2).has("cannot be `5`");
    sandbox.cubuild("configure --arch 999").status(2);
    sandbox.cubuild("configure --verify").status(2).has("is for one command");

    let first = sandbox.cubuild("run -C sub").ok().has("tile 32 1 900");
    assert_eq!(
        first.text.matches("remembered by `cubuild configure`: --profile debug --arch 90").count(),
        1
    );
    sandbox
        .cubuild("run --arch 80 --set tile=16 --release")
        .ok()
        .has("tile 16 1 800")
        .has("configure`: --set fast=on\n");
    sandbox.cubuild("clean").ok();
    assert_eq!(sandbox.sh("ls build").stdout, "cubuild-configured.json\n");
    sandbox.cubuild("install --prefix ../prefix").ok().lacks("warning");
    sandbox.sh("../prefix/bin/app").ok().has("tile 32 1 900");
    sandbox.cubuild("plan --ignore-configured").ok().has("TILE=16").lacks("remembered");

    // Generated files keep the options that they were made with.
    sandbox.cubuild("generate ninja").ok();
    sandbox
        .cubuild("configure --forget tile --forget arch")
        .ok()
        .has("remembered: --profile debug --set fast=on\n");
    sandbox.write("other.cpp", "");
    sandbox.sh("ninja -C build/debug && build/debug/bin/app").ok().has("tile 32 1 900");

    sandbox.write("build/cubuild-configured.json", "{\"version\": 2}");
    sandbox.cubuild("build").status(2).has("version 2").has("configure --reset");
    sandbox.write("cubuild.toml", "[broken");
    sandbox.cubuild("configure --reset").ok().has("nothing is remembered");
    assert!(!sandbox.path("build/cubuild-configured.json").exists());
}

#[test]
fn install_warns_of_other_choices_than_the_last_build_had() {
    let sandbox = Sandbox::new(MANIFEST, &[("main.cu", MAIN)]);
    sandbox.cubuild("build --arch 90 --set tile=32").ok();
    sandbox.cubuild("install --prefix ../prefix --arch 90 --set tile=32").ok().lacks("warning");
    let warned = sandbox
        .cubuild("install --prefix ../prefix")
        .ok()
        .has("warning: this installs another build");
    warned.has("the architectures 75, where that had 90").has("`tile` as 16, where that had 32");
    sandbox.cubuild("build --profile debug").ok();
    sandbox
        .cubuild("install --prefix ../prefix")
        .ok()
        .has("the profile release, where that had debug");
}

#[test]
fn one_file_runs_without_a_manifest_and_leaves_nothing_beside_it() {
    let sandbox = Sandbox::named("loose");
    let source = "#include <cstdio>\n#include <cublas_v2.h>\n#include \"n.h\"\n\
        int main(int, char** args) { std::printf(\"%s %s %d\\n\", args[1], cublasGetStatusName(CUBLAS_STATUS_SUCCESS), !!std::fopen(\"here\", \"r\")); return N; }\n";
    for (path, text) in [("my dir/2 try.cu", source), ("my dir/n.h", "#define N 3\n"), ("here", "")]
    {
        sandbox.write(path, text);
    }
    let (files, run) =
        (sandbox.sh("find .").stdout, "run 'my dir/2 try.cu' --dep cuda::cublas --arch 80 -- word");
    sandbox.cubuild(run).status(3).has("word CUBLAS_STATUS_SUCCESS 1");
    sandbox.cubuild(run).status(3).has("up to date");
    sandbox.write("my dir/n.h", "#define N 4\n");
    sandbox.cubuild(run).status(4);
    sandbox.write("my dir/n.h", "#define N 3\n");
    sandbox.cubuild(run).status(3).has("(from the cache)");
    sandbox.cubuild(&run.replace("cublas", "cubals")).status(2).has("did you mean `cuda::cublas`?");
    sandbox.cubuild("run gone.cu").status(2).has("cannot read `gone.cu`");
    assert_eq!(sandbox.sh("find .").stdout, files);
}

#[test]
fn build_takes_one_source_of_a_project() {
    let sandbox =
        Sandbox::new(MANIFEST, &[("main.cu", "#error\n"), ("one.cpp", ""), ("sub/other.cpp", "")]);
    for backend in crate::BACKENDS {
        sandbox.write("one.cpp", format!("int {backend};\n"));
        assert_eq!(
            sandbox.cubuild(&format!("build -C sub ../one.cpp --backend {backend}")).ok().steps(),
            ["compile one.cpp (app)"]
        );
    }
    sandbox.cubuild("build sub/other.cpp").status(2).has("no target compiles it");
    sandbox.cubuild("build --dep cuda::cublas").status(2).has("--dep is for a single source");
}
