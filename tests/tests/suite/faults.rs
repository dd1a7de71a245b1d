//! Signals, kills, full disks, damaged files and other builds. The next build is right without a clean.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use cubuild_tests::{Run, Sandbox, Seeded};

const SLOW: &str = "[command.slow]\nrun = ['sh', '-c', 'sh -c \"mkfifo ../go; echo \\$\\$ > pid; cat ../go\"; touch $0', '${out-dir}/x']\noutputs = 'x'\n";

fn wait_for(what: &str, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(60), "{what} did not happen");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn start(project: &Sandbox, args: &str) -> std::process::Child {
    project.cubuild_command(args).stderr(Stdio::piped()).process_group(0).spawn().unwrap()
}

#[test]
fn a_signal_stops_every_child() {
    for (backend, signal, status) in [
        ("direct", "INT", 130),
        ("direct", "TERM", 143),
        ("ninja", "TERM", 143),
        ("make", "INT", 130),
    ] {
        let project = Sandbox::new(SLOW, &[]);
        let build = start(&project, &format!("build --backend {backend}"));
        wait_for("the start", || {
            project.path("pid").exists() && project.read("pid").ends_with('\n')
        });
        project.sh(&format!("kill -{signal} {}", build.id())).ok();
        Run::from(build.wait_with_output().unwrap()).status(status).has("interrupted");
        let stat = format!("/proc/{}/stat", project.read("pid").trim());
        wait_for("the grandchild's end", || {
            std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z "))
        });
    }
}

#[test]
fn two_builds_in_one_directory_take_turns() {
    let project = Sandbox::new(SLOW, &[]);
    let first = start(&project, "build");
    wait_for("the start", || project.path("pid").exists());
    let mut second = project
        .cubuild_command("build")
        .stderr(std::fs::File::create(project.path("log")).unwrap())
        .spawn()
        .unwrap();
    wait_for("the notice", || project.read("log").contains("waiting for another build"));
    project.write("../go", "");
    assert!(first.wait_with_output().unwrap().status.success() && second.wait().unwrap().success());
    assert!(project.read("log").contains("up to date"));
}

const MANIFEST: &str = "[project]\nname = 'p'\n[target.parts]\nkind = 'static'\nsources = ['k.cu', 'a.c', 'b.c']\n[target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = 'parts'\n";

fn project() -> Sandbox {
    let part = |name: &str| format!("#include \"n.h\"\nint {name}(void) {{ return N; }}\n");
    let kernel = "#include \"n.h\"\n__global__ void kernel(int *p) { *p = N; }\nextern \"C\" int k() { return N; }\n";
    let main = "int a(void), b(void), k(void);\nint main(void) { return a() + b() + k(); }\n";
    Sandbox::new(
        MANIFEST,
        &[
            ("k.cu", kernel),
            ("a.c", &part("a")),
            ("b.c", &part("b")),
            ("main.c", main),
            ("n.h", "#define N 1\n"),
        ],
    )
}

#[test]
fn after_a_kill_at_any_of_a_hundred_moments_the_next_build_equals_a_clean_one() {
    let project = project();
    let clean = [1, 2].map(|value| {
        project.write("n.h", format!("#define N {value}\n"));
        project.cubuild("build --no-cache --build-dir clean").ok();
        project.bytes("clean/release/bin/app")
    });
    let (mut random, mut lasted) =
        (Seeded(11), [Duration::from_millis(200), Duration::from_secs(1)]);
    for round in 0..100 {
        // Most rounds restore from the cache, where writes are dense. Every tenth compiles.
        let cold = usize::from(round % 10 == 0);
        if cold == 1 {
            project.cubuild("cache clean").ok();
        }
        project.write("n.h", format!("#define N {}\n", 1 + round % 2));
        let mut build = start(&project, "build");
        let begun = Instant::now();
        std::thread::sleep(lasted[cold] * random.below(100) as u32 / 100);
        project.sh(&format!("kill -KILL -{}", build.id()));
        build.wait().unwrap();
        project.cubuild("build").ok();
        lasted[cold] = lasted[cold].min(begun.elapsed());
        assert!(project.bytes("build/release/bin/app") == clean[round % 2], "round {round}");
    }
}

#[test]
fn a_damaged_state_and_a_full_disk_do_no_lasting_harm() {
    let project = project();
    project.cubuild("run").status(3);
    for (round, damage) in [
        "truncate -s 100",
        "echo 'cubuild state 99' >",
        "printf X | dd bs=1 seek=500 conv=notrunc of=",
    ]
    .iter()
    .enumerate()
    {
        project
            .sh(&format!(
                "{damage}{}build/release/.cubuild/state",
                if damage.ends_with('=') { "" } else { " " }
            ))
            .ok();
        project.write("n.h", format!("#define N {}\n", round % 2 + 2));
        project.cubuild("run").status(3 * (round as i32 % 2 + 2));
    }
    // Past this limit on a file's size, writes fail as they do on a full disk.
    project.write("n.h", "#define N 5\n");
    for blocks in [1, 40, 1500] {
        assert_ne!(
            project
                .sh(&format!(
                    "trap '' XFSZ; ulimit -f {blocks}; '{}' build",
                    cubuild_tests::program().display()
                ))
                .lacks("panicked")
                .status,
            0
        );
    }
    project.cubuild("run").status(15);
}

#[test]
fn clean_deletes_only_what_cubuild_made() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'main.c'\n[target.old]\nkind = 'static'\nsources = 'main.c'\n";
    let project = Sandbox::new(
        manifest,
        &[
            ("main.c", "int main(void) { return 0; }\n"),
            ("release/bin/mine", "1"),
            ("debug/Makefile", "mine"),
            ("../far/libold.a", "3"),
        ],
    );
    let listing = || project.sh("find . ../far | sort").stdout;
    let before = listing();
    for options in ["", "--backend ninja", "--backend make", "--timings --profile debug"] {
        project.cubuild(&format!("build {options}")).ok();
    }
    project.edit("cubuild.toml", "[target.old]", "[target.renamed]");
    project.cubuild("clean").ok();
    assert_eq!(listing(), before);

    project.edit("cubuild.toml", "[target.renamed]", "[target.old]");
    project.cubuild("build --build-dir .").ok();
    project
        .cubuild("generate make --build-dir . --profile debug")
        .status(2)
        .has("was not generated by cubuild");
    project.sh("rm -r release/lib && ln -s ../../far release/lib").ok();
    project.cubuild("clean --build-dir .").ok().has("holds files that cubuild did not make");
    project.sh("rm release/lib").ok();
    assert_eq!(listing(), before);
}
