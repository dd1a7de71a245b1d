//! The folders in the user's cache. Each name ends in the version of the format of what it holds.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

/// A folder in the user's cache. All that it holds can be made again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CacheFolder {
    stem: &'static str,
    version: u32,
}

impl CacheFolder {
    /// The results of commands.
    pub const COMPILES: Self = Self { stem: "compiles", version: 3 };
    /// The emulator, as built for each host compiler and toolkit, and the kernels that it has translated.
    pub const EMULATOR: Self = Self { stem: "emulator", version: 2 };
    /// The library of `exec`.
    pub const INTERCEPTORS: Self = Self { stem: "interceptors", version: 1 };
    /// The links to the libraries of wheels.
    pub const LINKS: Self = Self { stem: "links", version: 1 };
    /// The answers of compilers.
    pub const PROBES: Self = Self { stem: "probes", version: 1 };
    /// How slow or busy each remote cache has been.
    pub const REMOTE: Self = Self { stem: "remote", version: 1 };
    /// The build directories of single files.
    pub const SINGLE_FILES: Self = Self { stem: "single-files", version: 1 };
    /// The fetched trees.
    pub const SOURCES: Self = Self { stem: "sources", version: 1 };
    /// Which kernels of lazy builds have run.
    pub const USED_KERNELS: Self = Self { stem: "used-kernels", version: 1 };

    const ALL: [Self; 9] = [
        Self::COMPILES,
        Self::EMULATOR,
        Self::INTERCEPTORS,
        Self::LINKS,
        Self::PROBES,
        Self::REMOTE,
        Self::SINGLE_FILES,
        Self::SOURCES,
        Self::USED_KERNELS,
    ];

    /// Its path in the cache directory `cache`.
    pub fn path_in(self, cache: impl AsRef<Path>) -> PathBuf {
        cache.as_ref().join(format!("{}-{}", self.stem, self.version))
    }

    /// Removes each folder in `cache` that is another version of one of these.
    pub fn remove_other_versions(cache: &Path) -> io::Result<()> {
        let is_other_version = |name: &str| {
            let (stem, version) = name.rsplit_once('-')?;
            let current = Self::ALL.iter().find(|folder| folder.stem == stem)?;
            Some(version.parse::<u32>().ok()? != current.version)
        };
        let entries = fs::read_dir(cache).into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders
            .filter(|entry| entry.file_name().to_str().and_then(is_other_version) == Some(true))
            .try_for_each(|entry| fs::remove_dir_all(entry.path()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_versions_of_known_folders_are_removed() {
        let cache = tempfile::tempdir().unwrap();
        let (other, kept) = (
            ["compiles-1", "compiles-90", "single-files-2"],
            ["sources-1", "sources-old", "data-2", "toolkits"],
        );
        other
            .iter()
            .chain(&kept)
            .for_each(|name| fs::create_dir_all(cache.path().join(name).join("inner")).unwrap());
        CacheFolder::remove_other_versions(cache.path()).unwrap();
        assert!(other.iter().all(|name| !cache.path().join(name).exists()));
        assert!(kept.iter().all(|name| cache.path().join(name).exists()));
    }
}
