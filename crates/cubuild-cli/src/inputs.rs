//! `inputs`: the files that the last build of some targets was made from.

use std::collections::BTreeSet;

use cubuild::Error;
use cubuild::model::FilePath;

use crate::args::Options;
use crate::session::Session;

/// Prints absolute paths, one a line. The build's own outputs are left out. A folder that a glob
/// has listed ends in a slash.
pub(crate) fn inputs(session: &Session, options: &Options, goals: &[String]) -> Result<(), Error> {
    let plan = session.load(options)?.1.plan()?;
    let mut graph = plan.graph.clone();
    let needed = graph.needed_for(goals)?;
    graph.actions = needed.iter().map(|index| plan.graph.actions[*index].clone()).collect();

    let mut files: BTreeSet<String> = plan.loaded.watched.files.iter().cloned().collect();
    files.extend(plan.loaded.watched.dirs.iter().map(|dir| format!("{dir}/")));
    let declared = graph.actions.iter().flat_map(|action| &action.inputs);
    files.extend(declared.map(|path| graph.layout.absolute(path)));
    match cubuild::direct::discovered_inputs(&graph) {
        Some(read) => files.extend(read),
        None => tell!("warning: it is not known what the tools have read, so no header is listed"),
    }
    for file in files {
        if !matches!(graph.layout.classify(&FilePath::new(&file)), FilePath::Build(_)) {
            say!("{file}");
        }
    }
    Ok(())
}
