//! `cubuild test`, `--runner` and `--sanitize`.

use cubuild_tests::{Background, Run, Sandbox, has_ended};

/// Tests that are lines of the shell, each with more keys.
fn scripts(tests: &[(&str, &str, &str)]) -> Sandbox {
    let table = |(name, line, keys): &(&str, &str, &str)| {
        format!("[test.{name}]\nrun = ['sh', '-c', '''{line}''', 'sh']\n{keys}\n")
    };
    Sandbox::new(&tests.iter().map(table).collect::<String>(), &[])
}

/// Whether the process whose number is in this file still runs.
fn is_alive(sandbox: &Sandbox, file: &str) -> bool {
    !has_ended(sandbox.read(file).trim())
}

#[test]
fn statuses_and_expressions_decide() {
    let sandbox = scripts(&[
        ("plain", "test $X$PWD = 1$(pwd)", "env.X = 1"),
        ("status", "echo why; exit 3", ""),
        ("skips", "exit 77", "pass-regex = 'x'"),
        ("expected", "echo first; echo error 42; exit 1", "pass-regex = ['other', '^error \\d+$']"),
        ("lacking", "echo fine", "pass-regex = 'all \\d+ right'"),
        ("forbidden", "echo ok; echo NaN >&2", "fail-regex = '(?i)nan'\npass-regex = 'ok'"),
        ("crash", "echo ok; kill -SEGV $$", "pass-regex = 'ok'"),
        ("sizes", "test $1 -lt 10", "cases = { small = ['8'], large = '64' }"),
        ("listed", "test $# = 2", "cases = [['a', 'b'], []]"),
        ("off", "false", "when = [{ if.os = 'linux', enabled = false }]"),
    ]);
    sandbox.write(
        "cubuild.toml",
        sandbox.read("cubuild.toml") + "[test.missing]\nrun = './nowhere'\n",
    );
    insta::assert_snapshot!(sandbox.scrub(&sandbox.cubuild("test").status(1).stdout));
}

#[test]
fn tests_are_chosen_by_globs_labels_and_earlier_failures() {
    let manifest = "[target.unit]\nkind = 'executable'\nsources = 'unit.cpp'\ntest = true\nlabels = 'fast'\ncases = { one = '0', two = '${env.SECOND:-1}' }\n\
        [target.bench]\nkind = 'executable'\nsources = 'unit.cpp'\n[target.broken]\nkind = 'executable'\nsources = 'broken.cpp'\n\
        [test.small]\nrun = ['${target.bench.file}', '0']\nlabels = ['slow', 'gpu']\n";
    let source = "#include <cstdlib>\nint main(int, char** args) { return std::atoi(args[1]); }\n";
    let sandbox = Sandbox::new(manifest, &[("unit.cpp", source), ("broken.cpp", "#error\n")]);
    let listed = |args: &str| sandbox.cubuild(&format!("test --list {args}")).idle().stdout;
    assert_eq!(listed(""), "unit/one  [fast]\nunit/two  [fast]\nsmall  [slow, gpu]\n");
    assert_eq!(listed("'*/t*' 's?all'"), listed("--exclude unit/one"));
    assert_eq!(listed("--label gpu"), listed("--exclude-label fast"));
    sandbox.cubuild("test smal").status(2).has("did you mean `small`?");
    sandbox.cubuild("test --label quick").status(2).has("the labels are fast, slow, gpu");

    sandbox.cubuild("test small").compiled(&["unit.cpp"]).has("1 passed");
    sandbox.cubuild("test bench -- 0").ok().has("test bench: passed");
    sandbox
        .cubuild("test --repeat 2")
        .status(1)
        .has("the failures: unit/two\n")
        .has("4 passed, 2 failed");
    sandbox.cubuild("test small").ok();
    sandbox
        .with("SECOND", "0")
        .cubuild("test --rerun-failed")
        .ok()
        .has("test unit/two: passed\n1 passed");
    sandbox.cubuild("test --rerun-failed").ok().has("no test has failed");
}

#[test]
fn a_timeout_ends_the_whole_tree_of_processes() {
    let spawns = "sleep 900 & echo $! > child; (setsid sh -c \"echo \\$\\$ > daemon; exec sleep 900\" &); until test -s daemon; do sleep 0.01; done";
    let hangs = format!("{spawns}; echo started; exec >&- 2>&-; trap '' TERM; sleep 900");
    let sandbox = scripts(&[
        ("hangs", &hangs, "timeout = 2"),
        ("leaves", spawns, ""),
        ("slow", "sleep 900", ""),
    ]);
    sandbox
        .cubuild("test hangs")
        .status(1)
        .has("test hangs: failed since it timed out after 2 s")
        .has("  started");
    assert!(!is_alive(&sandbox, "child") && !is_alive(&sandbox, "daemon"));
    sandbox.sh("rm daemon").ok();
    sandbox
        .cubuild("test leaves slow --timeout 1.5")
        .status(1)
        .has("test leaves: passed")
        .has("timed out after 1.5 s");
    assert!(!is_alive(&sandbox, "child") && !is_alive(&sandbox, "daemon"));
}

#[test]
fn each_test_gets_a_gpu_of_its_own_unless_it_says_otherwise() {
    // A folder stands for each GPU that is in use, and two tests wait until they have met.
    let alone = "for gpu in $(echo $CUDA_VISIBLE_DEVICES | tr , \" \"); do mkdir busy$gpu || exit 1; done; echo has $CUDA_VISIBLE_DEVICES; sleep 0.1; \
        for gpu in $(echo $CUDA_VISIBLE_DEVICES | tr , \" \"); do rmdir busy$gpu; done";
    let meets = "echo has $CUDA_VISIBLE_DEVICES.; touch met$1; until test -e met1 -a -e met2 -a -e met3; do sleep 0.01; done";
    let sandbox = scripts(&[
        ("one", alone, "cases = [[], [], [], []]"),
        ("pair", alone, "gpus = 2"),
        ("many", "false", "gpus = 3"),
        ("shares", meets, "gpus = 0.5\ncases = ['1', '2', '3']\ntimeout = 60"),
        ("host", "test -z \"$CUDA_VISIBLE_DEVICES\"", "gpus = 0"),
    ])
    .with("CUDA_VISIBLE_DEVICES", "4,6");
    let run = sandbox
        .cubuild("test --parallel 8 -v --exclude shares")
        .ok()
        .has("has 4\n")
        .has("has 6\n")
        .has("test pair: passed\n  has 4,6");
    run.has("test many: skipped since it needs 3 GPUs, and sees 2")
        .has("6 passed, 0 failed, 1 skipped");
    sandbox.cubuild("test shares --parallel 3 -v").ok().has("has 4.").has("has 6.");
    sandbox.cubuild("test one -v").ok().has("has 4,6").lacks("has 4\n");
    sandbox.sh("rm met*").ok();
    sandbox.with("CUDA_VISIBLE_DEVICES", "-1").cubuild("test shares --parallel 3").ok();
}

#[test]
fn retries_and_junit() {
    let sandbox = scripts(&[
        ("flaky", "test -e tried || { touch tried; exit 1; }", ""),
        ("odd", r"printf '<a> & ]]> \033[31m\001\377\n'; exit 2", ""),
        ("skips", "exit 77", ""),
    ]);
    sandbox
        .cubuild("test --retries 1 --junit out/results.xml")
        .status(1)
        .has("test flaky: passed in try 2");
    let read = "import xml.etree.ElementTree as xml\nsuite = xml.parse('out/results.xml').find('testsuite')\n\
        print(suite.get('tests'), suite.get('failures'), [(case.get('name'), case[0].tag) for case in suite], suite[1].find('system-out').text[:9])";
    let summary = Run::of(sandbox.command("python3").args(["-c", read])).ok().stdout;
    assert_eq!(
        summary,
        "3 1 [('flaky', 'flakyFailure'), ('odd', 'failure'), ('skips', 'skipped')] <a> & ]]>\n"
    );
}

#[test]
fn an_interrupt_names_the_running_tests_and_shows_their_output() {
    let sandbox = scripts(&[
        ("stuck", "echo at step 7; echo $$ > stuck; sleep 900", ""),
        ("quick", "until test -s stuck; do sleep 0.01; done", ""),
    ]);
    let mut running = Background::start(sandbox.cubuild_command("test --parallel 2"));
    running.until("test quick: passed");
    assert_eq!(running.end_by("INT"), 130);
    assert!(running.until("at step 7").starts_with("test stuck: interrupted after "));
    assert!(!is_alive(&sandbox, "stuck"));
}

#[test]
fn mistakes_with_tests_get_a_caret_and_the_fix() {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'main.cpp'\ntimeout = 5\n\
        [test.a]\nrun = 'true'\ntimeout = '5s'\ngpus = 1.5\npass-regex = 'f(x'\ndeps = 'threads'\n[test.b]\nrun = []\n";
    insta::assert_snapshot!(
        Sandbox::new(manifest, &[("main.cpp", "")]).cubuild("test").status(2).text
    );
}

const FAULTY: &str = "#include <climits>\n#include <cstdio>\n__global__ void k() {}\nint main(int n, char** args) {\n  std::puts(\"fine\"); std::fflush(stdout);\n\
    int* p = new int[2]{};\n  volatile int x = args[1][0] == 'a' ? p[n] : INT_MAX - 1 + n;\n  delete[] p; (void)x;\n}\n";

fn faulty() -> Sandbox {
    let manifest = "[target.app]\nkind = 'executable'\nsources = 'main.cu'\narchitectures = '80'\ntest = true\npass-regex = 'fine'\n\
        cases = { address = 'a', undefined = 'u' }\ndeps = 'header'\n\
        [target.tool]\nkind = 'executable'\nsources = 'tool.cpp'\n[command.header]\nrun = '${target.tool.file}'\nstdout = 'empty.h'\n";
    Sandbox::new(
        manifest,
        &[
            ("main.cu", FAULTY),
            ("tool.cpp", "int main() { char* volatile leak = new char; leak = 0; }\n"),
        ],
    )
}

#[test]
fn host_sanitizers_fail_a_test_and_name_the_line() {
    let sandbox = faulty();
    sandbox.cubuild("test").ok();
    let found =
        sandbox.cubuild("test --sanitize address,undefined").status(1).has("0 passed, 2 failed");
    found.has("app/address: failed with a finding").has("main.cu:7").has("signed integer overflow");
    sandbox.cubuild("run app --sanitize address -- a").status(86).has("heap-buffer-overflow");
    sandbox.cubuild("build").idle();
    sandbox.cubuild("clean --profile release").ok();
    assert!(!sandbox.path("build").exists());
}

#[test]
fn a_runner_and_compute_sanitizer_stand_before_the_program() {
    let sandbox = faulty();
    sandbox
        .cubuild("run app --runner 'echo before \"a b\"' -- x")
        .ok()
        .has("before a b /")
        .has("/bin/app x\n");
    sandbox.cubuild("test app/address --runner 'env X=1'").ok().has("  fine");
    sandbox.cubuild("run app --runner no-profiler").status(2).has("`no-profiler` was not found");
    sandbox
        .cubuild("test --sanitize memcheck")
        .status(2)
        .has("cuda-sanitizer-api")
        .lacks("compile");

    // Without a GPU the real one finds nothing.
    sandbox.script(
        "../bin/compute-sanitizer",
        "echo fine \"$@\"; while [ \"$1\" != --error-exitcode ]; do shift; done; exit $2",
    );
    let run =
        sandbox.with_path(sandbox.outside("bin")).cubuild("test --sanitize racecheck -v").status(1);
    run.has("-lineinfo")
        .has("--tool racecheck")
        .has("release+lineinfo/bin/app a")
        .has("failed with a finding");
}

/// Each test's name and message in the JUnit report `report.xml`, as a strict parser reads them.
fn junit_results(sandbox: &Sandbox) -> String {
    let script = "import xml.etree.ElementTree as tree\n\
        for case in tree.parse('report.xml').iter('testcase'):\n  \
        print(ascii([case.get('name'), *(own.get('message') for own in case.iter('failure'))]))";
    Run::of(sandbox.command("python3").args(["-c", script])).ok().stdout
}

#[test]
fn the_junit_report_is_well_formed_whatever_a_test_prints_or_is_called() {
    let print =
        "printf 'a\\000\\001\\013\\033\\357\\277\\276\\357\\277\\277\\355\\240\\200]]>'; exit 1";
    let sandbox = scripts(&[("odd", print, r#"cases = { "b\uFFFF" = [] }"#)]);
    sandbox.cubuild("test --retries 1 --junit report.xml").status(1);
    assert_eq!(junit_results(&sandbox), "['odd/b\\ufffd', 'failed with status 1']\n");
}

#[test]
fn with_keep_going_a_test_that_does_not_build_fails_and_the_others_run() {
    let manifest = "[target.lib]\nkind = 'static'\nsources = 'lib.c'\n\
        [target.own]\nkind = 'executable'\neach = ['bad.c', 'good.c']\ntest = true\n\
        [target.user]\nkind = 'executable'\nsources = 'good.c'\ndeps = 'lib'\ntest = true\n\
        [test.script]\nrun = 'true'\n";
    let main = "int main(void) { return 0; }\n";
    for backend in ["direct", "ninja", "make"] {
        let files = [("bad.c", main), ("good.c", main), ("lib.c", "int n;\n")];
        let sandbox = Sandbox::new(manifest, &files);
        let test = |args: &str| sandbox.cubuild(&format!("test --backend {backend} {args}"));
        // The programs of this build stay where they are, and would pass.
        test("--junit report.xml").ok().has("4 passed");
        sandbox.write("bad.c", "#error a slip\n");
        sandbox.write("lib.c", "#error another slip\n");
        test("--junit report.xml").status(1).lacks("passed");
        assert!(!sandbox.path("report.xml").exists());

        let run = test("--keep-going --junit report.xml").status(1).has("2 passed, 2 failed");
        let repeats = run.text.matches("error: #error a slip").count();
        assert_eq!(repeats, 1, "{}", run.text);
        assert_eq!(
            junit_results(&sandbox),
            "['bad', 'failed to build']\n['user', 'failed to build']\n['good']\n['script']\n"
        );
        let events = test("--keep-going --rerun-failed --message-format json").status(1).stdout;
        let results: Vec<serde_json::Value> = (events.lines())
            .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap())
            .filter(|event| event["event"] == "test" && event["outcome"] == "failed")
            .collect();
        assert_eq!(results.len(), 2, "{events}");
        assert!(results[1]["output"].as_str().unwrap().contains("another slip"), "{events}");
    }
}

#[test]
fn a_failure_without_a_gpu_points_to_emulation() {
    let manifest = "[project]\narchitectures = '80-real'\n[target.lib]\nkind = 'static'\nsources = 'k.cu'\n\
        [target.t]\nkind = 'executable'\nsources = 't.cpp'\ndeps = 'lib'\ntest = true\n";
    let files = [
        ("k.cu", "int start() { return cudaFree(0); }\n"),
        ("t.cpp", "int start();\nint main() { return start(); }\n"),
    ];
    let run = Sandbox::new(manifest, &files).cubuild("test").status(1);
    run.has("no GPU was found; `cubuild test --emulate`");
}
