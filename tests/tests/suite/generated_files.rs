//! The text of `build.ninja` and of the Makefile, read back by the tools that it is for.

use backend_make::Make;
use backend_ninja::{Ninja, Regenerate, ToolOptions};
use cubuild::model::{Action, ActionKind, Backend, BuildError, FilePath, plan};
use cubuild_tests::{Run, Sandbox, tools};
use ninja_build_syntax::{Statement, Value, ValuePiece};
use proptest::prelude::*;

use crate::commands::{mixed, options, toolchain};

#[test]
fn snapshots() {
    let regenerate = Regenerate::new(
        vec!["cubuild".to_owned(), "generate".to_owned()],
        vec!["/src/cubuild.toml".to_owned()],
    );
    let [linux, windows] = [false, true]
        .map(|windows| plan(&mixed(), &toolchain(windows), &options(windows)).unwrap());
    insta::assert_snapshot!(
        "ninja",
        backend_ninja::render(&linux, Some(&regenerate), &|_| false).unwrap().main()
    );
    insta::assert_snapshot!(
        "make",
        backend_make::render(&linux, Some(&regenerate), &|_| false).unwrap().main()
    );
    let files = backend_ninja::render(&windows, None, &|_| false).unwrap().files;
    insta::assert_snapshot!(
        "ninja_on_windows",
        files
            .iter()
            .map(|(path, text)| format!("==== {path}\n{}", text.replace('\r', "")))
            .collect::<String>()
    );
}

#[test]
fn ninja_reads_back_the_planned_edges_and_commands() {
    let project = Sandbox::named("project");
    let graph = plan(&mixed(), &toolchain(false), &options(false)).unwrap();
    let text = backend_ninja::render(&graph, None, &|_| false).unwrap().main().to_owned();
    let read = |values: &[Value<'_>]| -> Vec<String> {
        let piece = |piece: &ValuePiece<'_>| {
            if let ValuePiece::Plain(bytes) = piece {
                String::from_utf8_lossy(bytes).into_owned()
            } else {
                panic!("a variable in a path")
            }
        };
        values.iter().map(|value| value.into_iter().map(piece).collect()).collect()
    };
    let planned = |paths: &[FilePath]| {
        paths
            .iter()
            .map(|path| graph.layout.absolute(path).replace("/src/build/release/", ""))
            .collect::<Vec<_>>()
    };
    let builds = ninja_build_syntax::parse(text.as_bytes()).filter_map(|statement| {
        if let Statement::Build(build) = statement.unwrap() { Some(build) } else { None }
    });
    let edges: Vec<_> = builds
        .filter(|build| !["phony", "claim", "clean"].contains(&build.rule.0))
        .map(|build| [read(&build.outputs), read(&build.inputs), read(&build.order_only_inputs)])
        .collect();
    assert_eq!(
        edges,
        graph
            .actions
            .iter()
            .map(|action| [
                planned(&action.outputs),
                planned(&action.inputs),
                planned(&action.order_only)
            ])
            .collect::<Vec<_>>()
    );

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
fn what_a_backend_cannot_express_is_a_typed_error() {
    let project = Sandbox::named("project");
    for (backend, (path, wrong)) in backends(&project).iter().zip([("a|b", '|'), ("a%b", '%')]) {
        let mut graph = crate::scheduler::graph(&project, &["true"]);
        graph.actions[0].inputs.push(path.into());
        assert!(
            matches!(backend.build(&graph, &[], &mut |_| {}), Err(BuildError::Inexpressible { character, .. }) if character == wrong)
        );
        let graph = crate::scheduler::graph(&project, &["one\ntwo"]);
        assert!(matches!(
            backend.build(&graph, &[], &mut |_| {}),
            Err(BuildError::Inexpressible { character: '\n', .. })
        ));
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
