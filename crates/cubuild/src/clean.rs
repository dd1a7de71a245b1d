//! Deleting what cubuild made, and nothing else.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use cubuild_os::{BuildLock, STATE_DIR};
use cuda_model::internal::{KEEP_MARKER, wait_for_lock};
use cuda_model::{Cancel, Event};

use crate::early_builds::EARLY_DIR;
use crate::emulation::EMULATED_DIR;
use crate::error::Error;
use crate::outputs::{
    BUILD_FILES, Journal, LIST, folders_of, is_generated, lies_inside, remove_output,
};
use crate::plan::Plan;

/// What Ninja keeps beside its file.
const NINJA_LOGS: [&str; 2] = [".ninja_log", ".ninja_deps"];

/// The names of a build's HTML report and Chrome trace in its profile's directory. [`clean`] deletes them.
pub const TIMING_FILES: [&str; 2] = ["cubuild-timings.html", "cubuild-trace.json"];

/// The name of the page with the figures of kernels in a profile's directory. [`clean`] deletes it.
pub const KERNELS_PAGE: &str = "cubuild-kernels.html";

/// What [`clean`] did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cleaned {
    /// How many files were deleted.
    pub removed: usize,
    /// The directories of profiles that stay, because they hold files of others.
    pub kept: Vec<PathBuf>,
}

/// Deletes what was built below `top`, in one profile or in all. No symbolic link is followed.
pub fn clean(
    top: &Path,
    profile: Option<&str>,
    cancel: &Cancel,
    events: &mut dyn FnMut(Event),
) -> Result<Cleaned, Error> {
    let (chosen, others): (Vec<PathBuf>, Vec<PathBuf>) =
        profile_dirs(top).into_iter().partition(|dir| profile.is_none_or(|name| is_of(dir, name)));

    let mut cleaned = Cleaned::default();
    let database = top.join("compile_commands.json");
    if others.is_empty()
        && chosen.iter().any(|dir| crate::compile_commands::is_ours(dir, &database))
    {
        cleaned.removed += usize::from(fs::remove_file(database).is_ok());
    }
    for dir in &chosen {
        let lock = wait_for_lock(BuildLock::acquire, dir, cancel, events)?;
        cleaned.removed += clean_profile(dir)?;
        drop(lock);
        fs::remove_dir_all(dir.join(STATE_DIR)).map_err(Error::io("remove", dir))?;
        dir.ancestors()
            .take_while(|dir| dir.starts_with(top))
            .for_each(|dir| drop(fs::remove_dir(dir)));
        cleaned.kept.extend(dir.exists().then(|| dir.clone()));
    }
    Ok(cleaned)
}

impl Plan {
    /// Deletes what was built for these targets, but not for their dependencies. Returns the number of files.
    pub fn clean_targets(
        &self,
        names: &[String],
        cancel: &Cancel,
        events: &mut dyn FnMut(Event),
    ) -> Result<usize, Error> {
        names.iter().try_for_each(|name| self.goal(name).map(drop))?;
        let dir = Path::new(self.graph.layout.build_dir());
        if !dir.join(LIST).is_file() {
            return Ok(0);
        }
        let _lock = wait_for_lock(BuildLock::acquire, dir, cancel, events)?;
        let (journal, by_goal) = (Journal::read(dir), self.actions_by_goal());
        // The name of a group stands for its members.
        let members =
            self.graph.products.iter().filter(|product| {
                product.group.as_ref().is_some_and(|group| names.contains(group))
            });
        let all = names.iter().chain(members.map(|product| &product.name));
        let actions = all.filter_map(|name| by_goal.get(name.as_str())).flatten();
        let mut removed = 0;
        for output in
            actions.flat_map(|action| &action.outputs).filter(|path| journal.owns(path.as_str()))
        {
            removed += usize::from(remove_output(dir, Path::new(output.as_str()))?);
        }
        Ok(removed)
    }
}

/// The folder for lazy builds, in the directory that holds the profiles.
pub(crate) const LAZY_DIR: &str = "lazy";

/// The directories below `top` in which something has been built. Those of cross builds, of emulated
/// ones and of lazy ones lie one level deeper.
pub fn profile_dirs(top: &Path) -> Vec<PathBuf> {
    let below =
        |dir: &Path| fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let holds_profiles = |dir: &PathBuf| {
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        name == EMULATED_DIR || name == LAZY_DIR || name.contains("-linux-")
    };
    let is_profile = |dir: &PathBuf| {
        (dir.join(LIST).is_file() || dir.join(EARLY_DIR).is_dir())
            && !dir.join(STATE_DIR).is_symlink()
    };
    let deeper = below(top).filter(holds_profiles).flat_map(|dir| below(&dir));
    deeper.chain(below(top)).filter(is_profile).collect()
}

/// Whether `dir` is a profile's own directory, or that of a variant such as `release+address`.
fn is_of(dir: &Path, profile: &str) -> bool {
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    name.strip_prefix(profile).is_some_and(|rest| rest.is_empty() || rest.starts_with('+'))
}

fn clean_profile(dir: &Path) -> Result<usize, Error> {
    let (list, journal) =
        (fs::read_to_string(dir.join(LIST)).unwrap_or_default(), Journal::read(dir));
    let ninja_file = dir.join(BUILD_FILES[0]);
    let logs = NINJA_LOGS.into_iter().filter(|_| !ninja_file.exists() || is_generated(&ninja_file));
    let generated = BUILD_FILES.into_iter().filter(|name| is_generated(&dir.join(name)));
    // A planned file that is missing may still have left a folder, or a dependency file.
    let is_own = |path: &&str| journal.owns(path) || dir.join(path).symlink_metadata().is_err();
    let deletable: Vec<&str> = list
        .lines()
        .skip(1)
        .filter(is_own)
        .chain(logs)
        .chain(generated)
        .chain(TIMING_FILES)
        .chain([KERNELS_PAGE])
        .collect();
    let (mut removed, mut parents) = (0, BTreeSet::new());
    for relative in deletable.into_iter().map(Path::new) {
        if !lies_inside(dir, relative) {
            continue;
        }
        parents.extend(folders_of(dir, relative));
        removed += usize::from(remove_output(dir, relative)?);
        if let Some(kept) = relative
            .parent()
            .filter(|_| relative.starts_with("keep") && relative.ends_with(KEEP_MARKER))
        {
            drop(fs::remove_dir_all(dir.join(kept)));
        }
        if relative.starts_with("obj") || relative.starts_with("device") {
            drop(fs::remove_file(format!("{}.d", dir.join(relative).display())));
        }
    }
    parents.iter().rev().for_each(|parent| drop(fs::remove_dir(parent)));
    Ok(removed)
}
