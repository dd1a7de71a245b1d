//! The text of the `build.ninja` for a planned graph. No tool runs.

#[path = "../../cuda-model/src/plan/tests/samples.rs"]
mod samples;

use cuda_model::{ActionGraph, BuildError, FilePath, plan};
use ninja_build_syntax::{Statement, Value, ValuePiece};

use self::samples::{mixed, options, toolchain};
use crate::{Regenerate, render};

fn graph(windows: bool) -> ActionGraph {
    plan(&mixed(), &toolchain(windows), &options(windows)).unwrap()
}

#[test]
fn every_kind_of_action() {
    let regenerate = Regenerate::new(
        vec!["cubuild".to_owned(), "generate".to_owned()],
        vec!["/src/cubuild.toml".to_owned()],
    );
    let generated = render(&graph(false), Some(&regenerate), &|_| false).unwrap();
    insta::assert_snapshot!("ninja", generated.main());
}

#[test]
fn what_the_file_cannot_express_is_a_typed_error() {
    let refused = |graph: &ActionGraph| match render(graph, None, &|_| false) {
        Err(BuildError::Inexpressible { character, .. }) => Some(character),
        _ => None,
    };
    let (mut odd_path, mut odd_argument) = (graph(false), graph(false));
    odd_path.actions[0].inputs.push("a|b".into());
    odd_argument.actions[0].args.push("one\ntwo".to_owned());
    assert_eq!([refused(&odd_path), refused(&odd_argument)], [Some('|'), Some('\n')]);
}

#[test]
fn on_windows_the_setup_is_a_script() {
    let files = render(&graph(true), None, &|_| false).unwrap().files;
    let texts = files.iter().map(|(path, text)| format!("==== {path}\n{}", text.replace('\r', "")));
    insta::assert_snapshot!("ninja_on_windows", texts.collect::<String>());
}

#[test]
fn a_parser_reads_back_the_planned_edges() {
    let graph = graph(false);
    let text = render(&graph, None, &|_| false).unwrap().main().to_owned();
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
}
