//! `cubuild watch`.

use cubuild_tests::{Background, Sandbox};

const WAITING: &str = "waiting for a change";

fn project() -> Sandbox {
    let main = "#include <cstdio>\n#include <n.h>\nint main() { std::fputs(\"same\", std::fopen(\"written.h\", \"w\")); std::printf(\"value %d\\n\", N); }\n";
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'src/**/*.cpp'\ninclude-dirs = '../headers'\n";
    Sandbox::new(manifest, &[("src/main.cpp", main), ("../headers/n.h", "#define N 1\n")])
}

#[test]
fn every_way_of_saving_runs_the_command_again() {
    let sandbox = project();
    sandbox.edit("src/main.cpp", "written.h", "written.txt");
    let mut watch = Background::start(sandbox.cubuild_command("watch run"));
    let saves = [
        ("true", "value 1"),
        ("echo '#define N 2' > ../headers/n.h", "value 2"),
        (
            "echo '#define N 3' > ../headers/.n.tmp && mv ../headers/.n.tmp ../headers/n.h",
            "value 3",
        ),
        (
            "mv ../headers/n.h ../headers/n.h~ && echo '#define N 4' > ../headers/n.h && rm ../headers/n.h~",
            "value 4",
        ),
        ("mkdir -p src/a/b && echo '#include <new.h>' > src/a/b/new.cpp", "new.h: No such file"),
        ("touch ../headers/new.h", "value 4"),
        ("echo '[broken' >> cubuild.toml", "unclosed table"),
        ("sed -i 's/.broken/defines = \"MORE\"/' cubuild.toml", "value 4"),
        ("rm -r src/a", "value 4"),
    ];
    for (save, expected) in saves {
        sandbox.sh(save).ok();
        watch.until(expected);
        watch.until(WAITING);
    }
    // Had any of the first files counted, it would be the one that is named.
    sandbox.sh("touch notes.txt src/.main.cpp.swp src/main.cpp~ build/x.h && sleep 0.3 && echo '#define N 5' > ../headers/n.h").ok();
    let seen = watch.until("value 5");
    assert!(seen.lines().next().unwrap().ends_with("n.h changed"), "{seen}");
    assert_eq!(watch.end_by("INT"), 130);
}

#[test]
fn an_edit_cancels_the_build_or_the_program_that_it_outdates() {
    let sandbox = project();
    sandbox.edit("src/main.cpp", "N); }", "N); std::fflush(stdout); if (N == 2) std::system(\"echo $$ > pid; echo sleeps; exec sleep 900\"); }");
    sandbox.edit("src/main.cpp", "#include <n.h>", "#include <n.h>\n#include <cstdlib>");
    sandbox.write("written.h", "same");
    let slow = sandbox.script("../bin/g++", "case \"$*\" in *main.cpp*) grep -q 1 ../headers/n.h && touch ../stalled && sleep 900;; esac; exec /usr/bin/g++ \"$@\"");
    let mut watch =
        Background::start(sandbox.cubuild_command(&format!("watch run --host-compiler {slow}")));
    sandbox.sh("until test -e ../stalled; do sleep 0.01; done; touch src/main.cpp; echo '#define N 2' > ../headers/n.h").ok();
    watch.until("so the last run was cancelled");
    watch.until("sleeps");
    let sleeper = format!("/proc/{}/cmdline", sandbox.read("pid").trim());
    sandbox.write("../headers/n.h", "#define N 3\n");
    watch.until("value 3");
    assert_eq!(std::fs::read(sleeper).unwrap_or_default(), b"");
    watch.until(WAITING);
    assert_eq!(watch.end_by("TERM"), 143);
}

#[test]
fn front_ends_stay_warm_between_the_builds_of_one_file() {
    let sandbox = Sandbox::named("loose").with("CUBUILD_EAGER", "1");
    sandbox.write("k.cu", "#include <vector>\n__global__ void k(float* p) { *p = 1; }\n");
    let mut watch = Background::start(sandbox.cubuild_command("watch kernels k.cu --arch 80"));
    watch.until(WAITING);
    sandbox.edit(
        "k.cu",
        "*p = 1;",
        "__shared__ float s[8]; s[threadIdx.x] = 1; __syncthreads(); *p = s[0];",
    );
    assert!(watch.until(WAITING).contains("(+32) 32"));
    watch.end_by("INT");
    sandbox.cubuild("cache stop").ok().lacks("stopped 0");
}

#[test]
fn a_file_of_any_name_counts_if_a_step_or_a_glob_has_use_for_it() {
    let command = "deps = 'header'\n[command.header]\nrun = ['sh', 'count']\ninputs = 'data/*.json'\nstdout = 'n.h'\n";
    let sandbox = project();
    sandbox.edit("src/main.cpp", "written.h", "written.txt");
    sandbox.edit("cubuild.toml", "include-dirs = '../headers'\n", command);
    sandbox.write("data/a.json", "\n");
    sandbox.write("count", ". ./.settings\necho \"#define N $((BASE + $(cat data/* | wc -l)))\"\n");
    let mut watch = Background::start(sandbox.cubuild_command("watch run"));
    for (save, expected) in [
        ("true", ".settings"),
        ("echo 'exit 1' > .settings", "error"),
        ("echo BASE=10 > .settings", "value 11"),
        ("echo > data/b.json", "value 12"),
        ("echo > data/undeclared", "value 13"),
    ] {
        sandbox.sh(save).ok();
        watch.until(expected);
        watch.until(WAITING);
    }
    sandbox.sh("touch count && echo 'int x;' > unused.cpp && sleep 0.3 && rm data/b.json").ok();
    let seen = watch.until("value 12");
    assert!(seen.lines().next().unwrap().contains("data"), "{seen}");
    watch.end_by("INT");
}
