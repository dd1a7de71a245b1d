//! A Python interpreter as data, and the library that the dependency `python` stands for.

use cuda_model::{Library, LinkItem};

/// What an extension module needs to know of an interpreter.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Python {
    /// The interpreter.
    pub executable: String,
    /// The end of an extension's file name, such as `.cpython-312-x86_64-linux-gnu.so`.
    pub module_suffix: String,
    pub(crate) include_dir: String,
    /// The import library, which only Windows needs.
    pub(crate) import_library: String,
}

impl Python {
    /// A module takes Python's symbols from the process that loads it, and links none but on Windows.
    pub(crate) fn library(&self, windows: bool) -> Library {
        let mut library = Library::default();
        library.include_dirs.push(self.include_dir.clone());
        if windows {
            library.link.push(LinkItem::File(self.import_library.clone()));
            // Both kinds of Python share their headers there, so those cannot tell which is meant.
            let is_free_threaded = self.import_library.ends_with("t.lib");
            library.defines.extend(is_free_threaded.then(|| "Py_GIL_DISABLED=1".to_owned()));
        }
        library
    }
}
