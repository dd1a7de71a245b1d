//! Looks at the files and directories that a project names, for the planner, which cannot.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;

use cuda_model::LibraryFile;
use cuda_model::internal::Lookups;
use object::ReadCache;
use object::read::archive::ArchiveFile;

use crate::found::Found;

/// With more names than this, listing a directory is quicker than trying each in it.
const MOST_TRIED: usize = 64;

/// Each file of relocatable device code defines a symbol that starts so.
const RELOCATABLE_MARK: &[u8] = b"__fatbinwrap_";

impl Found {
    /// Records in the toolchain what the libraries are that `lookups` lead to, and which of its
    /// include directories are the compiler's implied.
    pub fn look_up(&mut self, lookups: &Lookups) {
        let by_name =
            lookups.library_dirs.iter().flat_map(|dir| files_in(dir, &lookups.library_names));
        let files = by_name.chain(lookups.archives.iter().cloned());
        self.toolchain
            .library_files
            .extend(files.filter_map(|path| Some((path.clone(), examine(&path)?))));

        let implied = &mut self.toolchain.host.include_dirs;
        for dir in &lookups.system_include_dirs {
            let real = Path::new(dir).canonicalize().map(cubuild_os::path_text);
            if !implied.contains(dir) && real.is_ok_and(|real| implied.contains(&real)) {
                implied.push(dir.clone());
            }
        }
    }
}

/// The paths in `dir` that may exist, of those with these names.
fn files_in(dir: &str, names: &BTreeSet<String>) -> Vec<String> {
    let path = |name: &String| format!("{dir}/{name}");
    if names.len() <= MOST_TRIED {
        return names.iter().map(path).collect();
    }
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter_map(|entry| names.get(entry.file_name().to_str()?)).map(path).collect()
}

/// There is no answer for a file that is missing, nor for an archive without an index of its symbols.
fn examine(path: &str) -> Option<LibraryFile> {
    let file = ReadCache::new(File::open(path).ok()?);
    // A file with an archive's name may be a linker's script, as glibc's libm.a is.
    let Ok(archive) = ArchiveFile::parse(&file) else { return Some(LibraryFile::Plain) };
    let Some(symbols) = archive.symbols().ok()? else {
        return archive.members().next().is_none().then_some(LibraryFile::Plain);
    };
    let has_code = symbols.flatten().any(|symbol| symbol.name().starts_with(RELOCATABLE_MARK));
    Some(if has_code { LibraryFile::DeviceArchive } else { LibraryFile::Plain })
}
