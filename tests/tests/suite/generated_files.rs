//! The text of `build.ninja` and of the Makefile, read back by the tools that it is for.

#[path = "../../../crates/cuda-model/src/plan/tests/samples.rs"]
mod samples;

use backend_make::Make;
use backend_ninja::{Ninja, ToolOptions};
use cubuild::model::{Action, ActionKind, Backend, FilePath, plan};
use cubuild_tests::{Run, Sandbox, tools};
use proptest::prelude::*;

use self::samples::{mixed, options, toolchain};

#[test]
fn ninja_reads_back_the_planned_commands() {
    let project = Sandbox::named("project");
    let graph = plan(&mixed(), &toolchain(false), &options(false)).unwrap();
    let text = backend_ninja::render(&graph, None, &|_| false).unwrap().main().to_owned();
    project.write("build.ninja", text);
    let listed = Run::of(project.command(tools::program("ninja")).args(["-t", "commands", "all"]))
        .ok()
        .stdout;
    let mut commands: Vec<Vec<String>> = listed
        .lines()
        .filter(|line| line.starts_with("cd "))
        .map(|line| {
            shlex::split(
                line.split(" || ")
                    .next()
                    .unwrap()
                    .split(" && : > ")
                    .next()
                    .unwrap()
                    .rsplit(" && ")
                    .next()
                    .unwrap()
                    .split(" > ")
                    .next()
                    .unwrap(),
            )
            .unwrap()
        })
        .collect();
    let mut expected: Vec<Vec<String>> =
        graph.actions.iter().map(|action| action.args.clone()).collect();
    commands.sort();
    expected.sort();
    assert_eq!(commands, expected);
}

fn backends(project: &Sandbox) -> [Box<dyn Backend>; 2] {
    [
        Box::new(Ninja::new(ToolOptions::new(project.env.clone()))),
        Box::new(Make::new(ToolOptions::new(project.env.clone()))),
    ]
}

proptest! {
    #![proptest_config(crate::seeded(25))]

    #[test]
    fn awkward_arguments_arrive_unchanged(args in prop::collection::vec(r#"[a-b $"'\\`#%:;=&|<>(){}*?!~,@é\t-]{0,8}"#, 1..40)) {
        let project = Sandbox::named("a $ project");
        let mut graph = crate::scheduler::graph(&project, &[]);
        let recorder = ["sh", "-c", r#"printf '%s\n' "$VALUE" "$@""#, "recorder"].map(str::to_owned);
        let mut action = Action::new(ActionKind::Generate, args.concat(), [&recorder[..], &args].concat(), FilePath::build("re corded"));
        action.stdout = Some(FilePath::build("re corded"));
        action.env = [("VALUE".to_owned(), Some(args[0].clone()))].into();
        graph.actions.push(action);
        for backend in backends(&project) {
            backend.build(&graph, &[], &mut |_| {}).unwrap();
            prop_assert_eq!(project.read("build/re corded"), format!("{}\n{}\n", args[0], args.join("\n")));
            std::fs::remove_file(project.path("build/re corded")).unwrap();
        }
    }
}

#[test]
fn make_refuses_an_include_directory_that_would_spoil_its_dependency_files() {
    let project = Sandbox::new(
        "[target.k]\nkind = 'static'\nsources = 'k.c'\ninclude-dirs = 'c#'\n",
        &[("k.c", "")],
    );
    project.cubuild("build --backend make").status(2).has("Make cannot express '#' in").has("/c#`");
}

#[test]
fn files_are_stable_remember_their_options_and_have_goals() {
    let manifest = "[options]\nn = 1\n[target.app]\nkind = 'executable'\nsources = '*.c'\ndefines = 'N=${option.n}'\n[target.other]\nkind = 'static'\nsources = 'main.c'\ndefines = 'N=0'\n";
    for (tool, file) in [("ninja", "build.ninja"), ("make", "Makefile")] {
        let project = Sandbox::new(manifest, &[("main.c", "int main(void) { return N; }\n")]);
        let generate = || project.cubuild(&format!("generate {tool} --set n=7")).ok();
        let times = || {
            project
                .sh(&format!("stat -c '%i %y' build/release/{file} build/compile_commands.json"))
                .ok()
                .stdout
        };
        let run = |goal: &str| {
            Run::of(project.command(tools::program(tool)).args(["-C", "build/release", goal])).ok()
        };
        generate();
        let first = times();
        generate();
        project.write("unrelated.txt", "");
        run("app").has("regenerate").compiled(&["main.c"]);
        run("app").lacks("regenerate").idle();
        assert_eq!(times(), first);
        project.edit("cubuild.toml", "N=${option.n}", "N=1${option.n}");
        run("app");
        project.sh("build/release/bin/app").status(17);
        assert!(!project.path("build/release/lib").join("libother.a").exists());
        run("clean");
        assert!(!project.path("build/release/bin/app").exists());
    }
}
