//! The list of what a tree held when it was fetched, and the comparison of the tree with that list.
//!
//! Cleaners of old files, half-restored CI caches and editors all change trees. A compiler does not
//! complain of a missing header if another folder has one of that name, so every load compares.
//! That costs one `stat` for each file, since a file is read only if its stamp has changed.

use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use cubuild_os::{Digest, FileKind, Stamp, file_clock};

/// A file that starts otherwise is from another version, and counts as missing.
const HEADING: &[u8] = b"cubuild inventory 1\n";

/// In nanoseconds. Some file systems round a file's times to whole seconds, and FAT to two.
const SECOND: i64 = 1_000_000_000;

const PYTHON_CACHE: &str = "__pycache__";

/// Every file, link and folder of a tree, in the order of their paths.
pub(crate) struct Inventory {
    items: Vec<Item>,
}

/// How a tree differs from its inventory.
pub(crate) struct Difference {
    /// Names one file, and what is wrong with it.
    pub(crate) text: String,
    /// The files and folders that have joined the tree, if nothing else is wrong with it.
    pub(crate) added: Vec<PathBuf>,
}

struct Item {
    /// The path within the tree, with a slash before each name.
    path: Vec<u8>,
    contents: Contents,
    /// While the file has this stamp, it has those contents.
    stamp: Option<Stamp>,
}

#[derive(PartialEq, Eq)]
enum Contents {
    Folder,
    File {
        digest: Digest,
        is_program: bool,
    },
    Link {
        target: Digest,
    },
    /// `git status` writes new times into this file, so only its size can be compared.
    GitIndex {
        size: u64,
    },
}

cubuild_os::stored!(Inventory { items });
cubuild_os::stored!(Item { path, contents, stamp });
cubuild_os::stored!(enum Contents {
    0 => Folder,
    1 => File { digest, is_program },
    2 => Link { target },
    3 => GitIndex { size },
});

impl Inventory {
    /// Reads all of a tree that has just been fetched.
    pub(crate) fn of(tree: &Path) -> io::Result<Self> {
        let (mut items, start) = (Vec::new(), file_clock());
        walk(tree, &mut |path, entry, metadata| {
            let contents = Contents::of(path, entry, metadata)?;
            items.push(Item { path: path.to_vec(), contents, stamp: settled(metadata, start) });
            Ok(true)
        })?;
        items.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        Ok(Self { items })
    }

    /// There is none if the file is missing or damaged.
    pub(crate) fn read(file: &Path) -> Option<Self> {
        let bytes = fs::read(file).ok()?;
        let (checksum, body) = bytes.strip_prefix(HEADING)?.split_first_chunk()?;
        borsh::from_slice(Some(body).filter(|body| Digest::of(body).0 == *checksum)?).ok()
    }

    pub(crate) fn write(&self, file: &Path) -> io::Result<()> {
        let body = borsh::to_vec(self)?;
        cubuild_os::write_atomically(file, &[HEADING, &Digest::of(&body).0, &body].concat())
    }

    /// Compares `tree` with the list. New stamps of unchanged files are kept in `file`.
    pub(crate) fn compare(mut self, tree: &Path, file: &Path) -> Option<Difference> {
        let (mut is_seen, mut added) = (vec![false; self.items.len()], Vec::new());
        let (mut has_new_stamps, start) = (false, file_clock());
        let walked = walk(tree, &mut |path, entry, metadata| {
            let Ok(index) = self.items.binary_search_by(|item| item.path[..].cmp(path)) else {
                added.push(entry.path());
                return Ok(false);
            };
            let item = &mut self.items[index];
            is_seen[index] = true;
            if item.stamp != Some(Stamp::from(metadata)) {
                if !item.contents.accepts(&Contents::of(path, entry, metadata)?) {
                    return Err(io::Error::other("it has changed"));
                }
                item.stamp = settled(metadata, start);
                has_new_stamps |= item.stamp.is_some();
            }
            Ok(true)
        });
        if let Err(error) = walked {
            return Some(Difference::damage(error.to_string()));
        }
        if let Some(index) = is_seen.iter().position(|is_seen| !is_seen) {
            let path = shown(&self.items[index].path);
            return Some(Difference::damage(format!("`{path}`: it is missing")));
        }
        if has_new_stamps {
            // In a cache that cannot be written, those files are read again next time.
            drop(self.write(file));
        }
        let first = cubuild_os::path_text(added.first()?.strip_prefix(tree).unwrap_or(tree));
        Some(Difference { text: format!("`{first}`: it has been added"), added })
    }
}

impl Difference {
    /// One that only a new fetch can mend.
    pub(crate) fn damage(text: String) -> Self {
        Self { text, added: Vec::new() }
    }
}

impl Contents {
    fn of(path: &[u8], entry: &DirEntry, metadata: &Metadata) -> io::Result<Self> {
        Ok(match Stamp::from(metadata).kind {
            FileKind::Directory => Self::Folder,
            FileKind::File if path.ends_with(b"/.git/index") => {
                Self::GitIndex { size: metadata.len() }
            }
            FileKind::File => Self::File {
                digest: Digest::of_file(&entry.path())?,
                is_program: owner_may_run(metadata),
            },
            FileKind::Link => {
                let target = fs::read_link(entry.path())?;
                Self::Link { target: Digest::of(target.as_os_str().as_encoded_bytes()) }
            }
            FileKind::Special => return Err(io::Error::other("it is no regular file")),
        })
    }

    fn accepts(&self, found: &Self) -> bool {
        match (self, found) {
            (Self::GitIndex { size }, Self::GitIndex { size: found }) => found >= size,
            _ => self == found,
        }
    }
}

/// What `walk` calls with each entry and its path. It answers whether to enter a folder.
type Visitor<'a> = dyn FnMut(&[u8], &DirEntry, &Metadata) -> io::Result<bool> + 'a;

/// Visits all of a tree but what tools leave in it as they read it. No link is followed.
fn walk(tree: &Path, visit: &mut Visitor<'_>) -> io::Result<()> {
    let about = |path: &[u8], error: io::Error| {
        io::Error::new(error.kind(), format!("`{}`: {error}", shown(path)))
    };
    let mut folders = vec![(tree.to_owned(), Vec::new())];
    while let Some((folder, mut path)) = folders.pop() {
        let length = path.len();
        for entry in fs::read_dir(folder).map_err(|error| about(&path, error))? {
            let entry = entry.map_err(|error| about(&path[..length], error))?;
            let name = entry.file_name();
            path.truncate(length);
            path.push(b'/');
            path.extend_from_slice(name.as_encoded_bytes());
            if is_left_by_a_reader(&path[..length], name.as_encoded_bytes()) {
                continue;
            }
            let metadata = entry.metadata().map_err(|error| about(&path, error))?;
            let enters = (metadata.is_dir() && name == PYTHON_CACHE)
                || visit(&path, &entry, &metadata).map_err(|error| about(&path, error))?;
            if enters && metadata.is_dir() {
                folders.push((entry.path(), path.clone()));
            }
        }
    }
    Ok(())
}

/// Python keeps bytecode beside a script that it imports, and checks that against the script itself.
/// Git takes a lock to refresh its index.
fn is_left_by_a_reader(folder: &[u8], name: &[u8]) -> bool {
    let is_bytecode = || name.split(|byte| *byte == b'.').skip(1).any(|part| part == b"pyc");
    (folder.ends_with(PYTHON_CACHE.as_bytes()) && is_bytecode())
        || (folder.ends_with(b"/.git") && name == b"index.lock")
}

/// The file's stamp, unless it is so new that another write could still leave it as it is.
fn settled(metadata: &Metadata, clock: i64) -> Option<Stamp> {
    let stamp = Stamp::from(metadata);
    let rounding = if stamp.changed % SECOND == 0 { 2 * SECOND } else { 0 };
    (stamp.changed.saturating_add(rounding) < clock).then_some(stamp)
}

#[cfg(unix)]
fn owner_may_run(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn owner_may_run(_: &Metadata) -> bool {
    false
}

fn shown(path: &[u8]) -> String {
    String::from_utf8_lossy(path.get(1..).unwrap_or(b".")).into_owned()
}
