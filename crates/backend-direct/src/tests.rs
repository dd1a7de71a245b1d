use cuda_model::{Action, ActionGraph, ActionKind, Backend, FilePath, Layout, Platform};

use crate::Direct;

#[test]
fn a_link_that_claims_success_without_a_whole_output_has_failed() {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().to_str().unwrap();
    let layout = Layout::new(root, &format!("{root}/build"));
    let mut graph = ActionGraph::new(layout, Platform::new("x86_64-unknown-linux-gnu"));
    let args = ["head", "-c", "200", "/bin/sh"].map(str::to_owned).to_vec();
    let mut link = Action::new(ActionKind::Link, "link".to_owned(), args, FilePath::build("app"));
    (link.stdout, link.tools) = (Some(FilePath::build("app")), ["/bin/sh".to_owned()].into());
    graph.actions.push(link);
    let error =
        Direct::new(std::env::vars_os().collect()).build(&graph, &[], &mut |_| {}).unwrap_err();
    assert!(error.to_string().contains("is incomplete"), "{error}");
    assert!(!dir.path().join("build/app").exists());
}
