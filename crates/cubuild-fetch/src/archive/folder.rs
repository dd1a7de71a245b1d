//! The folder that an archive is unpacked into, which no entry can leave.
//!
//! A name may not be absolute or hold `..`. Symbolic links are made only after all files and
//! directories, so nothing can be written through one. Each link is then followed to its end, and
//! refused if any step of that way is outside the tree.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use cuda_model::Cancel;

/// Linux gives up on a path after following so many links.
const MOST_LINKS_IN_A_PATH: usize = 40;
/// A cancellation is looked for after so many bytes of a file.
const PIECE: u64 = 4 << 20;

/// The most that an archive may unpack to.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) bytes: u64,
    pub(crate) entries: u64,
}

pub(super) struct Folder<'a> {
    root: &'a Path,
    limits: Limits,
    cancel: &'a Cancel,
    bytes: u64,
    entries: u64,
    /// The targets of the symbolic links that are yet to be made, by the links' paths.
    links: BTreeMap<PathBuf, PathBuf>,
}

impl<'a> Folder<'a> {
    pub(super) fn create(root: &'a Path, limits: Limits, cancel: &'a Cancel) -> io::Result<Self> {
        fs::create_dir(root)?;
        Ok(Self { root, limits, cancel, bytes: 0, entries: 0, links: BTreeMap::new() })
    }

    pub(super) fn add_directory(&mut self, name: &Path) -> io::Result<()> {
        self.count(0)?;
        fs::create_dir_all(self.path_of(name)?).map_err(about(name))
    }

    /// Of `mode`, only whether the file may be run is kept.
    pub(super) fn add_file(
        &mut self,
        name: &Path,
        mode: u32,
        size: u64,
        contents: &mut dyn Read,
    ) -> io::Result<()> {
        self.count(size)?;
        let path = self.make_room(name)?;
        let mut file = create_file(&path, mode & 0o111 != 0).map_err(about(name))?;
        let mut left = size;
        while left > 0 {
            self.check_cancelled()?;
            match io::copy(&mut contents.take(left.min(PIECE)), &mut file).map_err(about(name))? {
                0 => return Err(refusal(name, "is cut short")),
                count => left -= count,
            }
        }
        // Reading on to the end also makes a zip file's reader compare its checksum.
        match contents.read(&mut [0]).map_err(about(name))? {
            0 => Ok(()),
            _ => Err(refusal(name, "is longer than the archive says")),
        }
    }

    pub(super) fn add_symlink(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        self.count(target.as_os_str().len() as u64)?;
        let path = self.make_room(name)?;
        self.links.insert(path, target.to_owned());
        Ok(())
    }

    /// `target` is the name of an earlier entry.
    pub(super) fn add_hard_link(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        let original = self.path_of(target).map_err(|_| leads_outside(name))?;
        if let Some(target) = self.links.get(&original).cloned() {
            return self.add_symlink(name, &target);
        }
        self.count(0)?;
        // tar writes a file that it is given twice as a link to itself.
        if original == self.path_of(name)? {
            return Ok(());
        }
        fs::hard_link(original, self.make_room(name)?).map_err(about(name))
    }

    /// Counts one entry of this size against the limits.
    pub(super) fn count(&mut self, size: u64) -> io::Result<()> {
        (self.bytes, self.entries) = (self.bytes.saturating_add(size), self.entries + 1);
        let Limits { bytes, entries } = self.limits;
        if self.bytes > bytes || self.entries > entries {
            let limits = format!("{} GiB or {entries} entries", bytes >> 30);
            return Err(io::Error::other(format!("it holds more than {limits}")));
        }
        self.check_cancelled()
    }

    /// Makes the links, and returns the tree: the root, or the one folder that is all it holds.
    pub(super) fn finish(self) -> io::Result<PathBuf> {
        let name_of = |path: &'_ Path| path.strip_prefix(self.root).unwrap_or(path).to_owned();
        for (path, target) in &self.links {
            // The directories of all entries exist by now, so none is ever made through a link.
            if path.is_dir() {
                return Err(refusal(
                    &name_of(path),
                    "is a link that other entries are written through",
                ));
            }
            symlink(target, path).map_err(about(&name_of(path)))?;
        }
        let mut top = fs::read_dir(self.root)?.collect::<io::Result<Vec<_>>>()?;
        top.retain(|entry| !is_macos_metadata(&entry.file_name().to_string_lossy()));
        let tree = match &top[..] {
            [] => return Err(io::Error::other("it is empty")),
            [only] if only.file_type()?.is_dir() => only.path(),
            _ => self.root.to_owned(),
        };
        for path in self.links.keys() {
            let inside = path.strip_prefix(&tree).unwrap_or(path);
            let mut hops = MOST_LINKS_IN_A_PATH;
            if follow(&tree, tree.clone(), inside, &mut hops).is_none() {
                return Err(match hops {
                    0 => refusal(&name_of(path), "is a link that leads in a circle"),
                    _ => leads_outside(&name_of(path)),
                });
            }
        }
        Ok(tree)
    }

    fn path_of(&self, name: &Path) -> io::Result<PathBuf> {
        let mut path = self.root.to_owned();
        for part in name.components() {
            match part {
                Component::CurDir => {}
                // On Windows, a colon names a drive or a stream.
                Component::Normal(part)
                    if !(cfg!(windows) && part.as_encoded_bytes().contains(&b':')) =>
                {
                    path.push(part);
                }
                _ => return Err(refusal(name, "lies outside the archive's folder")),
            }
        }
        Ok(path)
    }

    /// Makes the directory of a new entry, and removes an earlier entry of the same name.
    fn make_room(&mut self, name: &Path) -> io::Result<PathBuf> {
        let path = self.path_of(name)?;
        let parent = path.parent().filter(|_| path != self.root);
        let parent = parent.ok_or_else(|| refusal(name, "is no name for a file"))?;
        fs::create_dir_all(parent).map_err(about(name))?;
        // A directory in the way is reported when the entry is made.
        if !path.is_dir() {
            cubuild_os::remove_file(&path).map_err(about(name))?;
        }
        self.links.remove(&path);
        Ok(path)
    }

    fn check_cancelled(&self) -> io::Result<()> {
        if self.cancel.is_cancelled() { Err(io::Error::other("it was cancelled")) } else { Ok(()) }
    }
}

/// The archivers of macOS put these beside the folder that they are given.
fn is_macos_metadata(name: &str) -> bool {
    name == "__MACOSX" || name == ".DS_Store" || name.starts_with("._")
}

/// Where `way` leads from `place`. There is no answer if it leaves `tree`, or uses up its `hops`.
///
/// Unlike `canonicalize`, it accepts a link to a file that does not exist.
fn follow(tree: &Path, mut place: PathBuf, way: &Path, hops: &mut usize) -> Option<PathBuf> {
    for part in way.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if place != tree => drop(place.pop()),
            Component::Normal(name) => match fs::read_link(place.join(name)) {
                Ok(target) => {
                    *hops = hops.checked_sub(1)?;
                    place = follow(tree, place, &target, hops)?;
                }
                // A path that is too long to look at may hide a link.
                Err(error) if error.kind() == ErrorKind::InvalidFilename => return None,
                Err(_) => place.push(name),
            },
            _ => return None,
        }
    }
    Some(place)
}

fn refusal(name: &Path, why: &str) -> io::Error {
    io::Error::other(format!("`{}` {why}", name.display()))
}

fn leads_outside(name: &Path) -> io::Error {
    refusal(name, "is a link that leads outside the archive's folder")
}

fn about(name: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("`{}`: {error}", name.display()))
}

#[cfg(unix)]
fn create_file(path: &Path, is_program: bool) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let mode = if is_program { 0o777 } else { 0o666 };
    File::options().write(true).create_new(true).mode(mode).open(path)
}

#[cfg(windows)]
fn create_file(path: &Path, _is_program: bool) -> io::Result<File> {
    File::create_new(path)
}

#[cfg(unix)]
use std::os::unix::fs::symlink;

#[cfg(windows)]
fn symlink(target: &Path, path: &Path) -> io::Result<()> {
    let target: PathBuf = target.components().collect();
    match path.parent().is_some_and(|dir| dir.join(&target).is_dir()) {
        true => std::os::windows::fs::symlink_dir(target, path),
        false => std::os::windows::fs::symlink_file(target, path),
    }
}
