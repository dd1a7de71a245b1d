//! Checks, the conditions about the machine, and building without a toolkit.

use cubuild::Config;
use cubuild::model::{Check, Project, Question};
use cubuild_tests::Sandbox;

use crate::BACKENDS;

const PRINTS: &str = "#include <cstdio>\nint main() { std::printf(\"answers %s\\n\", ANSWERS); }\n";

/// A program that prints the answers of these checks.
fn asking(checks: &[(&str, &str)], more: &str) -> Sandbox {
    let answers: String = checks.iter().map(|(name, _)| format!("${{check.{name}}}")).collect();
    let tables: String =
        checks.iter().map(|(name, keys)| format!("[check.{name}]\n{keys}\n")).collect();
    let manifest = format!(
        "[target.app]\nkind = 'executable'\nsources = 'main.cpp'\ndefines = 'ANSWERS=\"{answers}\"'\n{tables}{more}"
    );
    Sandbox::new(&manifest, &[("main.cpp", PRINTS)])
}

#[test]
fn each_kind_of_check_says_yes_and_no() {
    let checks = [
        ("a", "compiles = '#include <span>\\nstd::span<int> s;'\nstd = 'c++20'".replace('\'', "\"")),
        ("b", "compiles = '#include <span>\\nstd::span<int> s;'".replace('\'', "\"")),
        ("c", "links = 'extern \"C\" double cbrt(double); int main(int n, char**) { return cbrt(n); }'".to_owned()),
        ("d", "links = 'int nowhere(); int main() { return nowhere(); }'".to_owned()),
        ("e", "header = 'cuda_fp16.h'".to_owned()),
        ("f", "header = 'no/such.h'".to_owned()),
        ("g", "flag = '-Wshadow'".to_owned()),
        ("h", "flag = '-Wno-such-warning'".to_owned()),
        ("i", "flag = '--extended-lambda'".to_owned()),
        ("j", "flag = '--no-such-flag'\nlanguage = 'cuda'".to_owned()),
        ("k", "compiles = '__global__ void k(int* x) { *x = __reduce_add_sync(~0u, 1); }'".to_owned()),
        ("l", "compiles = '__global__ void k(int* x) { *x = __reduce_add_sync(~0u, 1); }'\narchitectures = '75'".to_owned()),
        ("m", "links = \"#include <cublas_v2.h>\\nint main() { return cublasCreate(0); }\"\ndeps = 'cuda::cublas'".to_owned()),
        ("n", "links = ''\ndeps = 'pkg::not-installed'".to_owned()),
        ("o", "flag = '-Wl,-z,now'".to_owned()),
        ("p", "flag = '-Wl,--no-such'".to_owned()),
    ];
    let checks: Vec<(&str, &str)> =
        checks.iter().map(|(name, keys)| (*name, keys.as_str())).collect();
    let sandbox = asking(
        &checks,
        "[project]\narchitectures = '80'\nstd = 'c++17'\n[check.unused]\nheader = 'x'\n",
    );
    sandbox
        .cubuild("run")
        .ok()
        .has(&format!("answers {}", "10".repeat(8)))
        .has("check d: no")
        .lacks("unused")
        .lacks("nowhere");
    for backend in BACKENDS {
        sandbox.cubuild(&format!("build --backend {backend}")).ok().lacks("check ");
    }
    sandbox
        .cubuild("build --explain")
        .ok()
        .has("undefined reference to `nowhere()'")
        .has("explain: check f: ");
    sandbox.cubuild("clean").ok();
    assert!(!sandbox.path("build").exists());
}

#[test]
fn a_flag_is_judged_by_the_tool_that_it_is_for() {
    let flags = [
        ("a", "flag = '-static-global-template-stub=false'"),
        ("b", "flag = '-static-global-template-stub=maybe'"),
        ("c", "flag = '-Werror=default-stream-launch'"),
        ("d", "flag = '-Werror=no-such-warning'"),
        ("e", "flag = '-Xnvlink=--suppress-stack-size-warning'"),
        ("f", "flag = '-Xnvlink=--no-such'"),
        ("g", "flag = '-Xlinker=--as-needed'"),
        ("h", "flag = '-lno-such'"),
        ("i", "flag = '-Wconversion'"),
        ("j", "flag = '-t3'"),
    ];
    let sandbox = asking(&flags, "[project]\narchitectures = '80'\n");
    sandbox.cubuild("run").ok().has("answers 1010101011");
}

#[test]
fn a_check_runs_again_when_its_answer_could_change() {
    for tool in ["cubuild", "ninja", "make"] {
        let checks = [
            ("there", "header = 'extra/new.h'"),
            ("big", "compiles = '''#include <size.h>\nstatic_assert(SIZE > 1, \"\");'''"),
        ];
        let sandbox = asking(&checks, "[project]\ninclude-dirs = 'include'\n");
        sandbox.write("include/size.h", "#define SIZE 1\n");
        sandbox.cubuild("generate ninja make").ok();
        let run = || match tool {
            "cubuild" => sandbox.cubuild("run").ok(),
            _ => sandbox.sh(&format!("{tool} -C build/release && build/release/bin/app")).ok(),
        };
        run().has("answers 00");
        sandbox.write("include/size.h", "#define SIZE 2\n");
        run().has("answers 01").lacks("check there");
        sandbox.write("include/extra/new.h", "");
        run().has("answers 11");
        run().idle().lacks("check ");
        sandbox.sh("rm include/extra/new.h").ok();
        run().has("answers 01");
    }
}

#[test]
fn checks_run_side_by_side() {
    let sandbox = asking(&[("a", "header = 'vector'"), ("b", "header = 'array'")], "");
    // Each check's compiler waits until it has seen the other's.
    let compiler = sandbox.script("meeting-g++", r#"case "$*" in *check.cpp*)
        touch "$HOME.$$"; for try in $(seq 600); do set -- "$@"; [ "$(ls "$HOME".* | wc -l)" -ge 2 ] && exec g++ "$@"; sleep 0.1; done; exit 1;;
        esac; exec g++ "$@""#);
    sandbox.cubuild(&format!("run -j2 --host-compiler {compiler}")).ok().has("answers 11");
}

#[test]
fn conditions_use_checks_versions_and_files() {
    let manifest = r##"
        [options]
        fast = "${check.second}"
        [[project.when]]
        if = { check = "first" }
        defines = "AFTER_CHECKS"
        [[project.when]]
        if = { not = { check = "first" } }
        error = "never, although the answer is not known at first"
        [check.first]
        header = "vector"
        [check.second]
        compiles = "#ifdef AFTER_CHECKS\n#error\n#endif\nstatic_assert(${check.first}, \"\");"
        [target.app]
        kind = "executable"
        sources = "main.cpp"
        when = [
            { if = { option = "fast", host-compiler-version = ">=5", file = "!marker", main = true }, defines = 'ANSWERS="plain"' },
            { if = { file = "marker" }, defines = 'ANSWERS="marked"' },
            { if = { any = [{ host-compiler-version = "<5" }, { check = "!first" }] }, error = "never" },
        ]"##;
    let sandbox = Sandbox::new(manifest, &[("main.cpp", PRINTS)]);
    sandbox.cubuild("run --backend ninja").ok().has("answers plain");
    sandbox.write("marker", "");
    sandbox.sh("ninja -C build/release && build/release/bin/app").ok().has("answers marked");
}

#[test]
fn mistakes_with_checks_get_a_caret_and_the_fix() {
    let cases: [&[(&str, &str)]; 5] = [
        &[("a", "compiles = '${check.b}'"), ("b", "compiles = '${check.a}'")],
        &[("a", "std = 'c++17'"), ("b", "header = 'x'\nflag = '-g'")],
        &[("span", "header = '${check.spam}'")],
        &[("a", "header = 'x'\ndeps = 'app'")],
        &[("a", "header = 'x'\ndeps = 'cuda::cublass'")],
    ];
    let messages = cases.map(|checks| asking(checks, "").cubuild("build").status(2).text);
    insta::assert_snapshot!(messages.join("\n"));
}

#[test]
fn checks_can_be_asked_in_rust() {
    let sandbox = Sandbox::new("", &[]);
    let project = Project::new("demo").defines(["KNOWN"]);
    let mut loaded = Config::new(sandbox.env.clone()).load_project(project, &sandbox.root).unwrap();
    let needs = |name: &str| Check::new(name, Question::Compiles(format!("int x = {name};")));
    assert_eq!(loaded.check(&[needs("KNOWN"), needs("UNKNOWN")]).unwrap(), [true, false]);
}

#[test]
fn a_project_without_cuda_code_needs_no_toolkit() {
    let more = "[[target.app.when]]\nif.cuda = '>=12'\nsources = 'k.cu'\n";
    let sandbox = asking(
        &[("cuda", "compiles = '__global__ void k() {}'"), ("cxx", "header = 'vector'")],
        more,
    );
    sandbox.write("k.cu", "");
    let bare = sandbox.with("CUDA_HOME", "").with("PATH", "/usr/bin:/bin");
    for backend in BACKENDS {
        bare.cubuild(&format!("run --backend {backend}")).ok().has("needs none").has("answers 01");
    }
    bare.edit("cubuild.toml", "ANSWERS=\"", "ANSWERS=\"still ");
    bare.sh("make -C build/release && build/release/bin/app").ok().has("answers still 01");
    bare.with("CUDA_HOME", "/nowhere").cubuild("build").status(2).has("CUDA_HOME names `/nowhere`");
    bare.edit("cubuild.toml", "if.cuda = '>=12'", "if.os = 'linux'");
    bare.cubuild("build").status(2).has("no CUDA toolkit was found that fits");
}
