//! `inputs`: the files that the last build of some targets was made from.

use std::collections::BTreeSet;

use cubuild::model::FilePath;
use cubuild::{Error, Plan};

use crate::options::Options;
use crate::session::Session;

pub(crate) fn inputs(session: &Session, options: &Options, goals: &[String]) -> Result<(), Error> {
    let (files, is_whole) = of(&session.load(options)?.1.plan()?, goals)?;
    if !is_whole {
        tell!("warning: it is not known what the tools have read, so no header is listed");
    }
    files.iter().for_each(|file| say!("{file}"));
    Ok(())
}

/// Tells `watch` what to look at, if that has started this process.
pub(crate) fn list_for_watch(plan: &Plan, options: &Options, goals: &[String]) {
    let Some((path, (mut files, _))) =
        options.list_inputs.as_ref().and_then(|path| Some((path, of(plan, goals).ok()?)))
    else {
        return;
    };
    // The script of a test is no input of the build.
    let (layout, toolchain) = (&plan.graph.layout, &plan.loaded.found.toolchain);
    for test in &plan.loaded.project.tests {
        let dir =
            test.working_dir.as_ref().map_or(layout.root().to_owned(), |dir| layout.absolute(dir));
        let named = test
            .args
            .iter()
            .filter(|arg| arg.contains('.'))
            .map(|arg| std::path::Path::new(&dir).join(arg));
        let scripts = named.filter(|path| {
            path.is_file() && path.extension().is_some_and(|own| own == "py" || own == "sh")
        });
        files.extend(scripts.map(cubuild_os::path_text));
    }
    // Nobody edits these, and every compile on the machine would be an event.
    let is_systems = |file: &str| {
        let tops = ["/usr/", "/etc/", "/lib", "/proc/", "/sys/", "/dev/"]
            .into_iter()
            .chain(plan.loaded.found.has_toolkit().then_some(&*toolchain.toolkit.root));
        !file.starts_with(layout.root()) && tops.into_iter().any(|top| file.starts_with(top))
    };
    let text: String =
        files.iter().filter(|file| !is_systems(file)).flat_map(|file| [file, "\n"]).collect();
    drop(cubuild_os::write_atomically(path, text.as_bytes()));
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
