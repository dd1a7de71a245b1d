//! Deleting what cubuild made, and nothing else. Each build notes its outputs before it starts.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use cubuild_os::{BuildLock, STATE_DIR};
use cuda_model::{ActionGraph, Cancel, Event};

use crate::Error;

/// Every output that was ever planned in a profile's directory, one a line after the first.
const LEDGER: &str = ".cubuild/outputs";
const FORMAT: &str = "cubuild outputs 1";

/// What the generators and their tools put beside the outputs.
const GENERATED: [&str; 4] = ["build.ninja", ".ninja_log", ".ninja_deps", "Makefile"];

/// The HTML report and the Chrome trace of a build, relative to the directory of its profile.
pub const TIMING_FILES: [&str; 2] = ["cubuild-timings.html", "cubuild-trace.json"];

/// What [`clean`] did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cleaned {
    /// How many files were deleted.
    pub removed: usize,
    /// The directories of profiles that stay, because they hold files of others.
    pub kept: Vec<PathBuf>,
}

/// Notes the plan's outputs, and removes those of earlier plans that a tool could find by mistake.
pub(crate) fn record(graph: &ActionGraph) -> Result<(), Error> {
    let path = Path::new(graph.layout.build_dir()).join(LEDGER);
    let old = fs::read_to_string(&path).unwrap_or_default();
    let written = graph
        .actions
        .iter()
        .flat_map(|action| &action.write_files)
        .chain(&graph.files)
        .map(|(path, _)| path);
    let planned = graph
        .actions
        .iter()
        .flat_map(|action| &action.outputs)
        .chain(written)
        .map(|path| path.as_str());
    // The ledger starts with the last plan's files in their order, so the usual answer is quick.
    let mut lines = old.lines().skip(1);
    if !old.is_empty()
        && planned.clone().all(|path| lines.next() == Some(path))
        && !lines.any(can_be_found_by_mistake)
    {
        return Ok(());
    }
    let mut seen: BTreeSet<&str> = BTreeSet::new();
    let mut all: Vec<&str> =
        [FORMAT].into_iter().chain(planned).filter(|line| seen.insert(line)).collect();
    for former in old.lines().skip(1).filter(|line| seen.insert(line)) {
        if can_be_found_by_mistake(former) {
            remove_output(Path::new(graph.layout.build_dir()), Path::new(former))?;
        } else {
            all.push(former);
        }
    }
    cubuild_os::write_atomically(
        &path,
        all.into_iter().flat_map(|line| [line, "\n"]).collect::<String>().as_bytes(),
    )
    .map_err(Error::io("write", &path))
}

/// Whether a search for a header or a library could lead to this output.
///
/// Objects and programs are used by their paths alone. They stay, so that turning an option off and
/// on again compiles nothing.
fn can_be_found_by_mistake(output: &str) -> bool {
    let name = output.rsplit('/').next().unwrap_or(output);
    let is_library = [".a", ".so", ".lib", ".dll"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.");
    output.starts_with("gen/")
        || output.starts_with("device/")
        || (is_library && !output.starts_with("obj/"))
}

/// Deletes one output of the profile in `dir`, and tells whether there was one.
fn remove_output(dir: &Path, relative: &Path) -> Result<bool, Error> {
    let path = dir.join(relative);
    if !lies_inside(dir, relative)
        || !path.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir())
    {
        return Ok(false);
    }
    cubuild_os::remove_file(&path).map_err(Error::io("remove", &path))?;
    // The list will no longer lead `clean` to the folders that this leaves empty.
    folders_of(dir, relative).for_each(|folder| drop(fs::remove_dir(folder)));
    Ok(true)
}

/// Whether `relative` stays inside `dir`, with no symbolic link on its way.
fn lies_inside(dir: &Path, relative: &Path) -> bool {
    relative.components().all(|part| matches!(part, Component::Normal(_)))
        && !folders_of(dir, relative).any(|folder| folder.is_symlink())
}

/// The folders between `dir` and the file `relative` in it.
fn folders_of(dir: &Path, relative: &Path) -> impl Iterator<Item = PathBuf> {
    let parents = relative.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
    parents.map(|parent| dir.join(parent))
}

/// Deletes what was built below `top`, in one profile or in all. No symbolic link is followed.
pub fn clean(
    top: &Path,
    profile: Option<&str>,
    cancel: &Cancel,
    events: &mut dyn FnMut(Event),
) -> Result<Cleaned, Error> {
    let below = |dir: &Path| -> Vec<PathBuf> {
        fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    };
    let is_profile =
        |dir: &PathBuf| dir.join(LEDGER).is_file() && !dir.join(STATE_DIR).is_symlink();
    let dirs = below(top).into_iter().flat_map(|dir| {
        if is_profile(&dir) {
            vec![dir]
        } else if dir.to_string_lossy().contains("-linux-") {
            below(&dir)
        } else {
            Vec::new()
        }
    });
    let (chosen, others): (Vec<PathBuf>, Vec<PathBuf>) =
        dirs.filter(is_profile).partition(|dir| profile.is_none_or(|name| dir.ends_with(name)));

    let mut cleaned = Cleaned::default();
    let database = top.join("compile_commands.json");
    if others.is_empty()
        && chosen.iter().any(|dir| crate::compile_commands::is_ours(dir, &database))
    {
        cleaned.removed += usize::from(fs::remove_file(database).is_ok());
    }
    for dir in &chosen {
        let lock = BuildLock::acquire(dir, cancel, events)?;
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

fn clean_profile(dir: &Path) -> Result<usize, Error> {
    let ledger = fs::read_to_string(dir.join(LEDGER)).unwrap_or_default();
    let generated = |name: &&str| {
        name.starts_with('.')
            || fs::read(dir.join(name))
                .is_ok_and(|text| text.starts_with(b"# Generated by cubuild"))
    };
    let (mut removed, mut parents) = (0, BTreeSet::new());
    for relative in ledger
        .lines()
        .skip(1)
        .chain(GENERATED.into_iter().filter(generated))
        .chain(TIMING_FILES)
        .map(Path::new)
    {
        if !lies_inside(dir, relative) {
            continue;
        }
        parents.extend(folders_of(dir, relative));
        removed += usize::from(remove_output(dir, relative)?);
        let beside =
            |suffix: &str| PathBuf::from(format!("{}{suffix}", dir.join(relative).display()));
        // A killed build of the first release may have left the last two.
        if relative.starts_with("obj") || relative.starts_with("device") {
            drop((
                fs::remove_file(beside(".d")),
                fs::remove_file(beside(".start")),
                fs::remove_dir_all(beside(".phases")),
            ));
        }
    }
    parents.iter().rev().for_each(|parent| drop(fs::remove_dir(parent)));
    Ok(removed)
}
