//! `inputs`: the files that the last build of some targets was made from.

use std::collections::BTreeSet;

use cubuild::Plan;
use cubuild::model::FilePath;

use crate::error::Error;
use crate::options::Options;
use crate::session::Session;

pub(crate) fn inputs(session: &Session, options: &Options, goals: &[String]) -> Result<(), Error> {
    let (files, is_whole) = of(&session.plan(options)?, goals)?;
    if !is_whole {
        tell!("warning: it is not known what the tools have read, so no header is listed");
    }
    files.iter().for_each(|file| say!("{file}"));
    Ok(())
}

/// Absolute paths, and whether the headers are among them. The build's own outputs are left out. A
/// folder that a glob has listed ends in a slash.
fn of(plan: &Plan, goals: &[String]) -> Result<(BTreeSet<String>, bool), Error> {
    let mut graph = plan.graph.clone();
    let needed = graph.needed_for(goals)?;
    graph.actions = needed.iter().map(|index| plan.graph.actions[*index].clone()).collect();

    let mut files: BTreeSet<String> = plan.loaded.watched.files.iter().cloned().collect();
    files.extend(plan.loaded.watched.dirs.iter().map(|dir| format!("{dir}/")));
    let declared = graph.actions.iter().flat_map(|action| &action.inputs);
    files.extend(declared.map(|path| graph.layout.absolute(path)));
    let read = cubuild::direct::discovered_inputs(&graph);
    let is_whole = read.is_some();
    files.extend(read.into_iter().flatten());
    files.retain(|file| !matches!(graph.layout.classify(&FilePath::new(file)), FilePath::Build(_)));
    Ok((files, is_whole))
}
