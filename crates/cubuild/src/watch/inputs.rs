//! All that the result of a build depends on, and the file in which a run lists that for a watcher.

use std::collections::BTreeSet;
use std::path::Path;

use backend_direct::Evidence;
use cubuild_os::{Digest, path_text};
use cuda_model::{FilePath, Project};

use crate::error::Error;
use crate::plan::Plan;

#[derive(Debug, Default)]
pub(super) struct Listing {
    /// The digest of the project as it was loaded.
    pub(super) project: Digest,
    /// The files that loading has read, the declared inputs, and the scripts of tests.
    pub(super) files: BTreeSet<String>,
    /// The folders in which loading has matched a glob, or looked for a file in vain.
    pub(super) searched: BTreeSet<String>,
    /// What the build's steps were seen to use. Ninja and Make do not tell.
    pub(super) evidence: Option<Evidence>,
}

cubuild_os::stored!(Listing { project, files, searched, evidence });

impl Listing {
    pub(super) fn read(path: &Path) -> Option<Self> {
        borsh::from_slice(&std::fs::read(path).ok()?).ok()
    }
}

/// A digest of the whole project. It changes when a new file matches one of its globs.
pub(super) fn digest_of(project: &Project) -> Digest {
    Digest::of(format!("{project:?}").as_bytes())
}

impl Plan {
    /// The absolute paths of the files that the last build of `goals` was made from, and whether the
    /// headers are among them.
    ///
    /// The build's own outputs are left out. A folder that a glob has listed ends in a slash.
    pub fn inputs(&self, goals: &[String]) -> Result<(BTreeSet<String>, bool), Error> {
        let (mut graph, watched) = (self.graph.clone(), &self.loaded.watched);
        let needed = graph.needed_for(goals)?;
        graph.actions = needed.iter().map(|index| self.graph.actions[*index].clone()).collect();

        let mut files = watched.files.clone();
        files.extend(watched.dirs.iter().map(|dir| format!("{dir}/")));
        let declared = graph.actions.iter().flat_map(|action| &action.inputs);
        files.extend(declared.map(|path| graph.layout.absolute(path)));
        let read = backend_direct::discovered_inputs(&graph);
        let is_whole = read.is_some();
        files.extend(read.into_iter().flatten());
        files.retain(|file| {
            !matches!(graph.layout.classify(&FilePath::new(file)), FilePath::Build(_))
        });
        Ok((files, is_whole))
    }

    /// Writes what `goals` depend on to the [`list`](super::Watcher::list) of a watcher.
    ///
    /// Call it after a build, and also before one that an edit may interrupt. `is_direct` tells whether
    /// the direct backend builds, since only that knows which headers were read.
    pub fn list_for_watcher(&self, list: &Path, goals: &[String], is_direct: bool) {
        let (graph, loaded, layout) = (&self.graph, &self.loaded, &self.graph.layout);
        let Ok(needed) = graph.needed_for(goals) else { return };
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
        files.extend(loaded.watched.files.iter().cloned().chain(scripts_of_tests(self)));
        let mut searched = loaded.watched.dirs_of_absent();
        searched.extend(loaded.watched.dirs.iter().cloned());
        files.retain(|file| is_wanted(file));
        searched.retain(|dir| is_wanted(&format!("{dir}/")));
        let evidence = is_direct.then(|| Evidence::of(graph, &needed, is_wanted));
        let listing = Listing { project: digest_of(&loaded.project), files, searched, evidence };
        drop(borsh::to_vec(&listing).and_then(|bytes| cubuild_os::write_atomically(list, &bytes)));
    }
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
