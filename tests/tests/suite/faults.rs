//! Signals, kills, full disks, damaged files and other builds. The next build is right without a clean.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use cubuild_tests::{Run, Sandbox, Seeded, has_ended, short_or_long, wait_for};

const SLOW: &str = "[command.slow]\nrun = ['sh', '-c', 'sh -c \"mkfifo ../go; echo \\$\\$ > pid; cat ../go\"; touch $0', '${out-dir}/x']\noutputs = 'x'\n";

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
        wait_for("the grandchild's end", || has_ended(project.read("pid").trim()));
    }
}

#[test]
fn not_even_a_child_in_a_session_of_its_own_survives_a_killed_cubuild() {
    let script = "setsid sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 600' &\nsleep 600\n";
    let manifest = "[command.slow]\nrun = ['sh', 'slow.sh']\nstdout = 'x'\n";
    let project = Sandbox::new(manifest, &[("slow.sh", script)]);
    let mut build = start(&project, "build");
    wait_for("the start", || project.path("pid").exists());
    build.kill().unwrap();
    build.wait().unwrap();
    wait_for("the daemon's end", || has_ended(project.read("pid").trim()));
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
fn after_a_kill_at_any_moment_the_next_build_equals_a_clean_one() {
    let project = project();
    let clean = [1, 2].map(|value| {
        project.write("n.h", format!("#define N {value}\n"));
        project.cubuild("build --no-cache --build-dir clean").ok();
        project.bytes("clean/release/bin/app")
    });
    let (mut random, mut lasted) =
        (Seeded(11), [Duration::from_millis(200), Duration::from_secs(1)]);
    for round in 0..short_or_long(30, 100) {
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
fn a_damaged_state_counts_as_none() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'main.c'\n";
    let project = Sandbox::new(manifest, &[("main.c", "int main(void) { return 3; }\n")]);
    project.cubuild("run").status(3);
    let path = "build/release/.cubuild/state";
    // The last bytes are a peak of memory. Any number there is plausible, so only a checksum can tell.
    let damages: [fn(&mut Vec<u8>); 4] = [
        |state| *state.last_mut().unwrap() ^= 1,
        |state| state.truncate(state.len() / 2),
        |state| state.clear(),
        |state| state[..16].copy_from_slice(b"cubuild state 1\n"),
    ];
    for damage in damages {
        let mut state = project.bytes(path);
        damage(&mut state);
        project.write(path, state);
        assert_eq!(project.cubuild("run").status(3).steps().len(), 2);
        project.cubuild("build").idle();
    }
}

#[test]
fn a_short_cubin_from_a_ptxas_that_claims_success_is_neither_used_nor_cached() {
    let source =
        "__device__ int table[1500] = {1, 2};\n__global__ void k(int *p) { *p = table[*p]; }\n";
    let manifest = "[project]\nname = 'p'\narchitectures = '80-real'\n[target.k]\nkind = 'static'\nsources = 'k.cu'\n";
    let project = Sandbox::new(manifest, &[("k.cu", source)]);
    let project = project.with("CUDA_HOME", project.copy_of_the_toolkit());
    project.sh("mv ../toolkit/bin/ptxas ../toolkit/bin/real").ok();
    // The variable is in no key, just as the free space on a disk is in none.
    let faults = r#"real "$@" || exit
        for cubin; do :; done
        case $FAULT in
        write) trap '' XFSZ; ulimit -f $((($(wc -c < "$cubin") - 1) / 512)); exec real "$@";;
        cut) truncate -s -1 "$cubin";;
        esac"#;
    project.script("../toolkit/bin/ptxas", faults);
    project.cubuild("build --no-cache --build-dir plain").ok();
    for fault in ["write", "cut"] {
        project.with("FAULT", fault).cubuild("build").status(1).has("is the disk full?");
    }
    project.cubuild("build --explain").ok().has("ptxas for 80");
    assert!(project.bytes("build/release/lib/libk.a") == project.bytes("plain/release/lib/libk.a"));
}

#[test]
fn a_full_disk_does_no_lasting_harm() {
    let project = project();
    project.cubuild("run").status(3);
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
