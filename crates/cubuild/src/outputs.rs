//! Which files of a profile's directory are cubuild's own, so that it never deletes any other.
//!
//! The list of outputs names every file that was ever planned there. A planned file need not have been
//! written, though, and another tool may have one in its place. So a journal notes each file that a
//! build was seen to write, and each that stood in an output's place before it was planned.
//!
//! Nobody watches when Ninja or Make is run by hand, nor at the end of a build that was killed. In
//! those cases every planned file counts as cubuild's, unless it is still the one that stood there first.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use cubuild_os::{BuildLock, Stamp, file_clock};
use cuda_model::ActionGraph;

use crate::error::Error;

/// Every output that was ever planned, one a line after the first.
pub(crate) const LIST: &str = ".cubuild/outputs";
const LIST_FORMAT: &str = "cubuild outputs 1";

/// After its first line, each has an owner, a size, a time and a path. The last for a path counts.
const JOURNAL: &str = ".cubuild/written";
const JOURNAL_FORMAT: &str = "cubuild written 1\n";

/// Exists once outputs may have been written with nobody watching.
const UNWATCHED: &str = ".cubuild/unwatched";

/// Exists while a build writes outputs. One that was killed leaves it.
const WRITING: &str = ".cubuild/writing";

/// The files with which users run Ninja or Make themselves.
pub(crate) const BUILD_FILES: [&str; 2] = ["build.ninja", "Makefile"];

const SECOND: i64 = 1_000_000_000;

/// The outputs of one plan.
pub(crate) struct Outputs<'a> {
    graph: &'a ActionGraph,
    dir: &'a Path,
    /// When the build began, by the clock of files.
    start: i64,
    is_writing: bool,
}

/// What is known of who wrote the files of a profile's directory.
pub(crate) struct Journal {
    dir: PathBuf,
    entries: HashMap<String, Entry>,
    line_count: usize,
    /// Whether the file exists, and has the current format.
    is_readable: bool,
    unwatched: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Entry {
    owner: Owner,
    version: FileVersion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Owner {
    Cubuild,
    Other,
}

/// Tells a file from one that has replaced it. An archive of the directory keeps both numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct FileVersion {
    size: u64,
    modified_seconds: i64,
}

impl<'a> Outputs<'a> {
    /// Notes the plan's outputs, and removes those that only earlier plans had.
    ///
    /// Without the `turn`, another build may be using those, so they are left for the next call.
    pub(crate) fn record(graph: &'a ActionGraph, turn: Option<&BuildLock>) -> Result<Self, Error> {
        let dir = Path::new(graph.layout.build_dir());
        let outputs = Self { graph, dir, start: file_clock(), is_writing: false };
        let path = dir.join(LIST);
        let old = fs::read_to_string(&path).unwrap_or_default();

        // The list starts with the last plan's files in their order, so the usual answer is quick.
        let mut lines = old.lines().skip(1);
        if !old.is_empty()
            && outputs.planned().all(|path| lines.next() == Some(path))
            && lines.all(is_object)
        {
            return Ok(outputs);
        }

        let mut journal = Journal::read(dir);
        let listed: HashSet<&str> = old.lines().skip(1).collect();
        let first_seen = outputs.planned().filter(|path| !listed.contains(path));
        journal.note(Owner::Other, first_seen, i64::MIN)?;
        let mut seen = HashSet::new();
        let mut all: Vec<&str> = [LIST_FORMAT]
            .into_iter()
            .chain(outputs.planned())
            .filter(|line| seen.insert(*line))
            .collect();
        for former in old.lines().skip(1).filter(|line| seen.insert(line)) {
            if is_object(former) || turn.is_none() {
                all.push(former);
            } else if journal.owns(former)
                || (can_be_found_by_mistake(former) && journal.has_written(former))
            {
                remove_output(dir, Path::new(former))?;
            }
        }
        let text: String = all.into_iter().flat_map(|line| [line, "\n"]).collect();
        cubuild_os::write_atomically(&path, text.as_bytes()).map_err(Error::io("write", &path))?;
        Ok(outputs)
    }

    /// Notes that from now on another program may write the outputs.
    pub(crate) fn hand_over(&self) -> Result<(), Error> {
        let path = self.dir.join(UNWATCHED);
        cubuild_os::write_if_changed(&path, b"").map(drop).map_err(Error::io("write", &path))
    }

    /// To be called when an action starts.
    pub(crate) fn begin_writing(&mut self) {
        if std::mem::replace(&mut self.is_writing, true) {
            return;
        }
        // What a killed build wrote before its end is noted with this build's outputs.
        let path = self.dir.join(WRITING);
        let earlier = fs::read_to_string(&path).ok().and_then(|text| text.parse().ok());
        self.start = earlier.unwrap_or(self.start).min(self.start);
        drop(fs::write(path, self.start.to_string()));
    }

    /// Notes what the build has written. Where that fails, `clean` only leaves more.
    pub(crate) fn end_writing(self, did_nothing: bool) {
        let may_have_written: Box<dyn Iterator<Item = &str>> = match did_nothing && !self.is_writing
        {
            true if self.graph.files.is_empty() => return,
            true => Box::new(self.graph.files.iter().map(|(path, _)| path.as_str())),
            false => Box::new(self.planned()),
        };
        if Journal::read(self.dir).note(Owner::Cubuild, may_have_written, self.start).is_ok()
            && self.is_writing
        {
            drop(fs::remove_file(self.dir.join(WRITING)));
        }
    }

    fn planned(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let actions = &self.graph.actions;
        let texts = actions.iter().flat_map(|action| &action.write_files).chain(&self.graph.files);
        let outputs = actions.iter().flat_map(|action| &action.outputs);
        outputs.chain(texts.map(|(path, _)| path)).map(|path| path.as_str())
    }
}

impl Journal {
    pub(crate) fn read(dir: &Path) -> Self {
        let text = fs::read_to_string(dir.join(JOURNAL)).ok();
        let lines = text.as_deref().and_then(|text| text.strip_prefix(JOURNAL_FORMAT));
        let unwatched = [UNWATCHED, WRITING].iter().any(|name| dir.join(name).exists())
            || BUILD_FILES.iter().any(|name| is_generated(&dir.join(name)));
        let (is_readable, lines) = (lines.is_some(), lines.unwrap_or_default().lines());
        let entries = lines.clone().filter_map(parse_line).collect();
        Self { dir: dir.to_owned(), entries, line_count: lines.count(), is_readable, unwatched }
    }

    /// Whether the file at this planned path is the one that cubuild wrote.
    pub(crate) fn owns(&self, path: &str) -> bool {
        match self.entries.get(path) {
            // Nobody keeps a file of their own among the objects, but `cp -r` gives those new times.
            Some(Entry { owner: Owner::Cubuild, .. }) if path.starts_with("obj/") => true,
            Some(entry) if self.is_unchanged(path, entry) => entry.owner == Owner::Cubuild,
            _ => self.unwatched,
        }
    }

    /// Whether cubuild has written to this planned path, although the file may have changed since.
    fn has_written(&self, path: &str) -> bool {
        self.entries.get(path).is_some_and(|entry| entry.owner == Owner::Cubuild)
    }

    fn is_unchanged(&self, path: &str, entry: &Entry) -> bool {
        Stamp::of_link(self.dir.join(path)).map(FileVersion::from) == Some(entry.version)
    }

    /// Gives `owner` those of `paths` that exist and have changed since the time `since`.
    fn note<'p>(
        &mut self,
        owner: Owner,
        paths: impl Iterator<Item = &'p str>,
        since: i64,
    ) -> Result<(), Error> {
        let mut new_lines = String::new();
        for path in paths {
            let stamp = Stamp::of_link(self.dir.join(path));
            // Some file systems keep whole seconds.
            let is_new = |stamp: &Stamp| {
                stamp.changed >= since
                    || (stamp.changed % SECOND == 0 && stamp.changed + 2 * SECOND >= since)
            };
            let Some(version) = stamp.filter(is_new).map(FileVersion::from) else { continue };
            let known = self.entries.get(path).filter(|entry| entry.version == version);
            if known.is_none() || owner == Owner::Other {
                new_lines += &Entry { owner, version }.line(path);
                self.entries.insert(path.to_owned(), Entry { owner, version });
                self.line_count += 1;
            }
        }
        let path = self.dir.join(JOURNAL);
        // Appending keeps the lines of a build that runs beside this one. Rewriting drops outdated lines.
        let may_append = self.is_readable && self.line_count <= 2 * self.entries.len() + 1000;
        let written = match fs::File::options().append(true).open(&path) {
            Ok(mut file) if may_append => file.write_all(new_lines.as_bytes()),
            _ => {
                let lines: String =
                    self.entries.iter().map(|(path, entry)| entry.line(path)).collect();
                cubuild_os::write_atomically(&path, [JOURNAL_FORMAT, &lines].concat().as_bytes())
            }
        };
        written.map_err(Error::io("write", &path))
    }
}

impl Entry {
    fn line(self, path: &str) -> String {
        let owner = if self.owner == Owner::Cubuild { "cubuild" } else { "other" };
        format!("{owner} {} {} {path}\n", self.version.size, self.version.modified_seconds)
    }
}

impl From<Stamp> for FileVersion {
    fn from(stamp: Stamp) -> Self {
        Self { size: stamp.size, modified_seconds: stamp.modified / SECOND }
    }
}

fn parse_line(line: &str) -> Option<(String, Entry)> {
    let mut fields = line.splitn(4, ' ');
    let owner = if fields.next()? == "cubuild" { Owner::Cubuild } else { Owner::Other };
    let (size, modified_seconds) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    Some((
        fields.next()?.to_owned(),
        Entry { owner, version: FileVersion { size, modified_seconds } },
    ))
}

/// Whether cubuild generated this Ninja file or Makefile.
pub(crate) fn is_generated(file: &Path) -> bool {
    const MARK: &[u8; 22] = b"# Generated by cubuild";
    let mut start = [0; MARK.len()];
    fs::File::open(file)
        .and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start))
        .is_ok()
        && start == *MARK
}

/// Nothing looks among the objects. They stay, so that turning an option off and on again compiles nothing.
fn is_object(output: &str) -> bool {
    output.starts_with("obj/")
}

/// Whether a search for a header or a library could lead to this output. It goes even if it was edited.
fn can_be_found_by_mistake(output: &str) -> bool {
    let name = output.rsplit('/').next().unwrap_or(output);
    let is_library = [".a", ".so", ".lib", ".dll"].iter().any(|end| name.ends_with(end))
        || name.contains(".so.");
    output.starts_with("gen/") || output.starts_with("device/") || is_library
}

/// Deletes one output of the profile in `dir`, and tells whether there was one.
pub(crate) fn remove_output(dir: &Path, relative: &Path) -> Result<bool, Error> {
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
pub(crate) fn lies_inside(dir: &Path, relative: &Path) -> bool {
    relative.components().all(|part| matches!(part, Component::Normal(_)))
        && !folders_of(dir, relative).any(|folder| folder.is_symlink())
}

/// The folders between `dir` and the file `relative` in it.
pub(crate) fn folders_of(dir: &Path, relative: &Path) -> impl Iterator<Item = PathBuf> {
    let parents = relative.ancestors().skip(1).filter(|parent| !parent.as_os_str().is_empty());
    parents.map(|parent| dir.join(parent))
}
