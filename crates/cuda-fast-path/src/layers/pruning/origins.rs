//! Tells the headers of installed libraries from the user's own, whose every error must be reported.

use std::path::Path;

use cubuild_engine::{Workplace, is_in_python_package};
use cxx_prune::{Origin, Reader};
use rustc_hash::FxHashMap;

/// What is in the path of each header of Python itself.
const OF_PYTHON: &str = "/include/python3";

pub(crate) struct Origins {
    toolkit: Option<String>,
    reader: Reader,
    /// Whether pip has installed each directory that has been asked about.
    packages: FxHashMap<String, bool>,
}

impl Origins {
    pub(crate) fn new(toolkit: Option<String>, reader: Reader) -> Self {
        Self { toolkit, reader, packages: FxHashMap::default() }
    }

    /// The origin of the header that a line marker names. In doubt it is the user's.
    pub(crate) fn of(&mut self, place: &Workplace<'_>, name: &str, is_system: bool) -> Origin {
        // nvcc includes this one in every source, and the code that it generates relies on all of it.
        if self.reader != Reader::Cxx && name.ends_with("/cuda_runtime.h") {
            // Its `include` folder is the toolkit's, wherever the rest of that is.
            self.toolkit = name.strip_suffix("/cuda_runtime.h").map(|dir| place.path(dir));
            return Origin::Compiler;
        }
        let path = place.path(name);
        let is_installed = is_system && !place.is_projects_own(name)
            || self.toolkit.as_ref().is_some_and(|toolkit| Path::new(&path).starts_with(toolkit))
            || path.contains(OF_PYTHON)
            || is_in_python_package(&path)
            || path.split_once("/include/").is_some_and(|(dir, _)| self.is_python_package(dir));
        if is_installed { Origin::Library } else { Origin::User }
    }

    /// Whether a directory lies beside the record that pip leaves, as under `pip install --target`.
    fn is_python_package(&mut self, dir: &str) -> bool {
        let has_record = || {
            let (parent, name) = dir.rsplit_once('/')?;
            let mut names = std::fs::read_dir(parent)
                .ok()?
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok());
            Some(names.any(|other| {
                other.starts_with(&format!("{name}-")) && other.ends_with(".dist-info")
            }))
        };
        *self.packages.entry(dir.to_owned()).or_insert_with(|| has_record() == Some(true))
    }
}
