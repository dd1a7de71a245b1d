//! A limit is heeded or reported. Reaching one is never a success.

use std::process::Stdio;

use cubuild_tests::{Sandbox, has_ended, program, wait_for};

/// A project with so many commands, each of which is a line of the shell.
fn commands(count: usize, script_of: impl Fn(usize) -> String) -> Sandbox {
    let tables = (0..count).map(|number| {
        format!(
            "[command.c{number}]\nrun = ['sh', '-c', '{}']\nstdout = 'out'\n",
            script_of(number)
        )
    });
    let names: Vec<String> = (0..count).map(|number| format!("c{number}")).collect();
    let app = format!("[target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = {names:?}\n");
    let manifest = app + &String::from_iter(tables);
    Sandbox::new(&manifest, &[("main.c", "int main() {}")]).with("CUBUILD", program())
}

fn output_of(number: usize) -> String {
    format!("build/release/gen/c{number}/out")
}

#[test]
fn more_jobs_or_sources_than_files_may_be_open_are_built() {
    let project = commands(60, |_| "sleep 0.1".to_owned());
    project.sh("ulimit -n 100 && $CUBUILD build -j 256").ok().has("the limit on open files allows");
    (0..120).for_each(|number| project.write_now(&format!("many/{number}.c"), "int x;"));
    let run = project.sh("cd many && ulimit -n 100 && $CUBUILD exec gcc -c *.c && ls *.o | wc -l");
    assert_eq!(run.ok().has("0 of 120 compiles").stdout, "120\n");
}

#[test]
fn a_long_chain_of_undeclared_reads_is_followed_to_its_end() {
    let read = |number| if number == 14 { "seed".to_owned() } else { output_of(number + 1) };
    let project = commands(15, |number| format!("cat {} 2>/dev/null || true", read(number)));
    for seed in ["1", "2"] {
        project.write("seed", seed);
        project.cubuild("build -j1").ok();
        assert_eq!(project.read(&output_of(0)), seed);
    }
}

#[test]
fn a_command_that_lists_a_folder_of_outputs_sees_the_new_ones() {
    let scripts = ["ls build/release/gen/c1 2>/dev/null || true", "true"];
    let project = commands(2, |number| scripts[number].to_owned());
    project.cubuild("build -j1").ok();
    assert_eq!(project.read(&output_of(0)), "out\n");
    project.cubuild("build").idle();
}

#[test]
fn commands_that_feed_each_other_for_ever_are_an_error() {
    let project = commands(2, |number| format!("cat {} 2>/dev/null; echo", output_of(1 - number)));
    let run = project.cubuild("build -j1").has("does not settle");
    assert_ne!(run.status, 0);
}

#[test]
fn a_build_that_a_signal_ends_stops_its_commands_and_gives_its_tokens_back() {
    for signal in ["TERM", "HUP", "USR2"] {
        let script = |number| {
            format!(
                "exec >/dev/null 2>&1; echo $$ > ../new{number}; mv ../new{number} ../pid{number}; exec sleep 600"
            )
        };
        let project = commands(3, script);
        project.sh("mkfifo ../tokens").ok();
        let fifo = project.outside("tokens");
        let mut tokens = std::fs::File::options().read(true).write(true).open(&fifo).unwrap();
        std::io::Write::write_all(&mut tokens, b"++").unwrap();
        let client =
            project.with("MAKEFLAGS", format!("-j3 --jobserver-auth=fifo:{}", fifo.display()));
        let mut build = client.command("env");
        // Whoever has started the tests may ignore a signal, as `nohup` does.
        build.arg("--default-signal").arg(program()).args(["build", "-j3"]);
        let mut build = build.stderr(Stdio::null()).spawn().unwrap();
        let pids = ["../pid0", "../pid1", "../pid2"];
        wait_for("the commands' start", || pids.iter().all(|pid| project.path(pid).exists()));
        project.sh(&format!("kill -{signal} {}", build.id())).ok();
        wait_for("their end", || pids.iter().all(|pid| has_ended(project.read(pid).trim())));
        assert!(!build.wait().unwrap().success());
        assert_eq!(project.sh("timeout 20 head -c2 ../tokens").stdout, "++", "after {signal}");
    }
}
