//! The text of the `Makefile` for a planned graph. No tool runs.

#[path = "../../cuda-model/src/plan/tests/samples.rs"]
mod samples;

use cuda_model::{ActionGraph, BuildError, plan};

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
    insta::assert_snapshot!("make", generated.main());
}

#[test]
fn what_the_file_cannot_express_is_a_typed_error() {
    let refused = |graph: &ActionGraph| match render(graph, None, &|_| false) {
        Err(BuildError::Inexpressible { character, .. }) => Some(character),
        _ => None,
    };
    let (mut odd_path, mut odd_argument) = (graph(false), graph(false));
    odd_path.actions[0].inputs.push("a%b".into());
    odd_argument.actions[0].args.push("one\ntwo".to_owned());
    assert_eq!([refused(&odd_path), refused(&odd_argument)], [Some('%'), Some('\n')]);
}

#[test]
fn a_graph_for_windows_is_refused() {
    let error = render(&graph(true), None, &|_| false).unwrap_err();
    assert!(error.to_string().starts_with("Makefiles need a POSIX shell"), "{error}");
}
