//! The DLLs that must lie beside an installed binary, since Windows has no run path.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::Error;

#[derive(Debug)]
pub(super) struct Dll {
    pub(super) name: String,
    pub(super) path: PathBuf,
}

/// The DLLs in `dirs` that `binary` names, and those that they name. The first of a name is taken.
///
/// A name counts wherever it stands in a file, and not only in its table of imports. NVRTC, for one,
/// loads its built-ins by name while it runs.
pub(super) fn named_by(
    binary: PathBuf,
    dirs: impl Iterator<Item = impl AsRef<Path>>,
) -> Result<Vec<Dll>, Error> {
    let mut candidates: Vec<Dll> = Vec::new();
    for entry in dirs.flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_new = !candidates.iter().any(|known| known.name.eq_ignore_ascii_case(&name));
        if is_new && name.to_ascii_lowercase().ends_with(".dll") {
            candidates.push(Dll { name, path: entry.path() });
        }
    }
    let (mut unread, mut needed) = (vec![binary], Vec::new());
    while let Some(file) = unread.pop() {
        let mut bytes = fs::read(&file).map_err(Error::io("read", &file))?;
        bytes.make_ascii_lowercase();
        for dll in candidates.extract_if(.., |dll| has_name(&bytes, &dll.name)) {
            unread.push(dll.path.clone());
            needed.push(dll);
        }
    }
    Ok(needed)
}

fn has_name(lowercase_bytes: &[u8], name: &str) -> bool {
    memchr::memmem::find(lowercase_bytes, name.to_ascii_lowercase().as_bytes()).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_is_named_in_any_case_and_through_others_from_the_first_directory() {
        let root = tempfile::tempdir().unwrap();
        for (path, bytes) in [
            ("app.exe", "\0KERNEL32.dll\0CUBLAS64_13.dll\0nvrtc64.dll\0"),
            ("first/cublas64_13.dll", "\0cublasLt64_13.dll\0cublas64_13.dll\0"),
            ("first/cufft64_12.dll", "\0cudart64_13.dll\0"),
            ("second/Cublas64_13.dll", "\0cudart64_13.dll\0"),
            ("second/cublasLt64_13.dll", ""),
            ("second/cudart64_13.dll", ""),
            ("second/nvrtc64.DLL", ""),
            ("second/nvrtc64", ""),
        ] {
            cubuild_os::write_atomically(&root.path().join(path), bytes.as_bytes()).unwrap();
        }
        let dirs = || ["absent", "first", "second"].into_iter().map(|dir| root.path().join(dir));
        let needed = named_by(root.path().join("app.exe"), dirs()).unwrap();
        let mut paths: Vec<_> =
            needed.iter().map(|dll| dll.path.strip_prefix(root.path()).unwrap()).collect();
        paths.sort();
        let expected = ["first/cublas64_13.dll", "second/cublasLt64_13.dll", "second/nvrtc64.DLL"];
        assert_eq!(paths, expected.map(Path::new));
        assert!(named_by(root.path().join("absent.exe"), dirs()).is_err());
    }
}
