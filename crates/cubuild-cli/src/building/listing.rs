//! The file in which a command that `watch` repeats lists all that its result depends on.

use std::collections::BTreeSet;
use std::path::Path;

use cubuild::Plan;
use cubuild::direct::Evidence;
use cubuild::model::{FilePath, Project};
use cubuild_os::{Digest, path_text};

use crate::options::{BackendName, Options};

#[derive(Debug, Default)]
pub(crate) struct Listing {
    /// The digest of the project as it was loaded.
    pub(crate) project: Digest,
    /// The files that loading has read, the declared inputs, and the scripts of tests.
    pub(crate) files: BTreeSet<String>,
    /// The folders in which loading has matched a glob, or looked for a file in vain.
    pub(crate) searched: BTreeSet<String>,
    /// What the build's steps were seen to use. Ninja and Make do not tell.
    pub(crate) evidence: Option<Evidence>,
}

cubuild_os::stored!(Listing { project, files, searched, evidence });

impl Listing {
    pub(crate) fn read(path: &Path) -> Option<Self> {
        borsh::from_slice(&std::fs::read(path).ok()?).ok()
    }
}

/// A digest of the whole project. It changes when a new file matches one of its globs.
pub(crate) fn digest_of(project: &Project) -> Digest {
    Digest::of(format!("{project:?}").as_bytes())
}

/// Writes the listing, if `watch` has started this process.
pub(crate) fn list_for_watch(plan: &Plan, options: &Options, goals: &[String]) {
    let Some((path, needed)) = options
        .list_inputs
        .as_ref()
        .and_then(|path| Some((path, plan.graph.needed_for(goals).ok()?)))
    else {
        return;
    };
    let (graph, loaded, layout) = (&plan.graph, &plan.loaded, &plan.graph.layout);
    // Nobody edits the system's files, and every compile on the machine would be an event.
    let toolkit = loaded.found.has_toolkit().then_some(&*loaded.found.toolchain.toolkit.root);
    let is_wanted = |file: &str| {
        let mut tops =
            ["/usr/", "/etc/", "/lib", "/proc/", "/sys/", "/dev/"].into_iter().chain(toolkit);
        (file.starts_with(layout.root()) || !tops.any(|top| file.starts_with(top)))
            && !matches!(layout.classify(&FilePath::new(file)), FilePath::Build(_))
    };
    let declared = needed.iter().flat_map(|index| &graph.actions[*index].inputs);
    let mut files: BTreeSet<String> = declared.map(|path| layout.absolute(path)).collect();
    files.extend(loaded.watched.files.iter().cloned().chain(scripts_of_tests(plan)));
    let mut searched = loaded.watched.dirs_of_absent();
    searched.extend(loaded.watched.dirs.iter().cloned());
    files.retain(|file| is_wanted(file));
    searched.retain(|dir| is_wanted(&format!("{dir}/")));
    let evidence =
        (options.backend() == BackendName::Direct).then(|| Evidence::of(graph, &needed, is_wanted));
    let listing = Listing { project: digest_of(&loaded.project), files, searched, evidence };
    drop(borsh::to_vec(&listing).and_then(|bytes| cubuild_os::write_atomically(path, &bytes)));
}

/// The scripts that tests run, which are not inputs of the build. Other files among a test's arguments
/// are left out, since the test may write them.
fn scripts_of_tests(plan: &Plan) -> impl Iterator<Item = String> {
    let named = plan.loaded.project.tests.iter().flat_map(move |test| {
        let dir = plan.working_dir(test.working_dir.as_ref());
        test.args.iter().map(move |arg| Path::new(&dir).join(arg))
    });
    let is_script = |path: &Path| {
        path.extension().is_some_and(|extension| extension == "py" || extension == "sh")
            || cubuild_os::is_script(path)
    };
    named.filter(move |path| path.is_file() && is_script(path)).map(path_text)
}
