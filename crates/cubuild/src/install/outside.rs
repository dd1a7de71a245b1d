//! What a CMake package needs from outside its prefix, which it looks for where it is used.
//!
//! Each library and folder of the builder's becomes a variable of CMake. A library is found by its file's
//! name, and a folder by something that lies in it.

use std::collections::BTreeMap;
use std::path::Path;

use cubuild_os::{path_text, search};
use cuda_model::internal::{identifier, unique};
use cuda_model::{LinkItem, Product, TargetKind};

use super::packages::{Package, is_own};

/// These stand around a variable's name until an item is escaped.
pub(super) const OPEN: &str = "\u{4}";
pub(super) const CLOSE: &str = "\u{5}";

/// The macros that the lines of [`Outside::searches`] call.
const MACROS: &str = include_str!("outside.cmake");

/// What lies in the toolkit's include directories.
const OF_TOOLKIT: [&str; 2] = ["cuda_runtime.h", "cub"];

/// The searches of one package.
pub(super) struct Outside<'a> {
    package: &'a Package<'a>,
    /// The variable that stands for each path of the builder's.
    variables: BTreeMap<String, String>,
    /// The macro that looks for each, and its arguments.
    searches: Vec<(&'static str, Vec<String>)>,
}

impl<'a> Outside<'a> {
    pub(super) fn new(package: &'a Package<'a>) -> Self {
        Self { package, variables: BTreeMap::new(), searches: Vec::new() }
    }

    /// The lines that set the variables. `quote` makes an argument of a word.
    pub(super) fn searches(&self, quote: impl Fn(String) -> String) -> String {
        let toolkit = &self.package.plan.loaded.found.toolchain.toolkit;
        let needs_toolkit = self.variables.keys().any(|path| self.is_in_toolkit(path));
        let first = needs_toolkit
            .then(|| ("_cubuild_find_toolkit", vec![toolkit.version().major().to_string()]));
        let call = |(name, arguments): &(&str, Vec<String>)| {
            format!("{name}({})\n", Vec::from_iter(arguments.iter().cloned().map(&quote)).join(" "))
        };
        let calls: String = first.iter().chain(&self.searches).map(call).collect();
        if calls.is_empty() { calls } else { format!("\n{MACROS}\n{calls}") }
    }

    /// An item of the link of `library` with variables in it. A folder from which it takes nothing is left out.
    pub(super) fn link_item(&mut self, item: &LinkItem, library: &Product) -> Option<LinkItem> {
        Some(match item {
            LinkItem::File(path) if is_outside(path) => LinkItem::File(self.library(path)),
            LinkItem::Dir(dir) if is_outside(dir) => LinkItem::Dir(self.library_dir(dir, library)?),
            LinkItem::Flag(flag) if flag.starts_with("-Wl,") => {
                let is_library = |word: &str| {
                    is_outside(word) && is_library_name(word) && Path::new(word).is_file()
                };
                let words = flag.split(',').map(|word| {
                    if is_library(word) { self.library(word) } else { word.to_owned() }
                });
                LinkItem::Flag(Vec::from_iter(words).join(","))
            }
            other => other.clone(),
        })
    }

    /// The folders outside the prefix from which `library` loads others.
    pub(super) fn run_path(&mut self, library: &Product) -> Vec<String> {
        let dirs = library.runtime_dirs.iter().filter(|dir| !is_own(self.package.plan, dir));
        unique(dirs.filter_map(|dir| self.library_dir(dir.as_str(), library)))
    }

    pub(super) fn include_dir(&mut self, dir: &str, library: &Product) -> Option<String> {
        if !is_outside(dir) {
            return Some(dir.to_owned());
        }
        let linked: Vec<String> = library.link.iter().map(super::packages::word_of).collect();
        let rank = |name: &String| {
            let stem = name.split('.').next().unwrap_or(name);
            let is_linked = |word: &String| {
                word.contains(&format!("/lib{stem}.")) || *word == format!("-l{stem}")
            };
            (!OF_TOOLKIT.contains(&name.as_str()), !linked.iter().any(is_linked))
        };
        let witness = names_in(dir).into_iter().min_by_key(rank)?;
        // A folder inside an include directory is looked for below the usual ones.
        let below = dir.split_once("/include/").map_or(".", |(_, below)| below);
        let name = format!("{witness}_INCLUDE_DIR");
        Some(self.variable(dir, &name, "_cubuild_find_headers", vec![witness, below.to_owned()]))
    }

    fn library(&mut self, path: &str) -> String {
        let name_of = |path: &Path| path_text(path.file_name().unwrap_or_default());
        let name = name_of(path.as_ref());
        // The soname comes first, since it has the version, and since a package for running has no other.
        let soname = name.ends_with(".so").then(|| match Path::new(path).read_link() {
            Ok(target) => name_of(&target),
            Err(_) => format!("{name}.1"),
        });
        let variable = format!("{}_LIBRARY", name.split('.').next().unwrap_or(&name));
        self.variable(
            path,
            &variable,
            "_cubuild_find_library",
            soname.into_iter().chain([name]).collect(),
        )
    }

    /// The folder of the first library in `dir` that `library` links or loads.
    fn library_dir(&mut self, dir: &str, library: &Product) -> Option<String> {
        let binary =
            self.package.plan.path_of(library).filter(|_| library.kind == TargetKind::Shared);
        let binary = binary.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let items = self.package.link_items(library);
        let is_used = |name: &String| {
            let is_meant = |item: &LinkItem| match item {
                LinkItem::Name(stem) => [
                    format!("lib{stem}.so"),
                    format!("lib{stem}.a"),
                    format!("{stem}.lib"),
                    stem.clone(),
                ]
                .contains(name),
                LinkItem::File(text) | LinkItem::Flag(text) => {
                    text.contains(&format!("{dir}/{name}"))
                }
                _ => false,
            };
            items.iter().any(is_meant) || search::contains(&binary, format!("\0{name}\0"))
        };
        let name = names_in(dir).into_iter().filter(|name| is_library_name(name)).rfind(is_used)?;
        Some(self.library(&format!("{dir}/{name}")).replace(CLOSE, &format!("_DIR{CLOSE}")))
    }

    /// What stands for `path`. A new variable is called `name` if that is free, and `search` looks for it.
    fn variable(
        &mut self,
        path: &str,
        name: &str,
        search: &'static str,
        arguments: Vec<String>,
    ) -> String {
        if !self.variables.contains_key(path) {
            let mut name = identifier(&format!("{}_{name}", self.package.name));
            if self.variables.values().any(|other| *other == name) {
                name += &self.variables.len().to_string();
            }
            self.searches.push((search, [vec![name.clone()], arguments].concat()));
            self.variables.insert(path.to_owned(), name);
        }
        [OPEN, &self.variables[path], CLOSE].concat()
    }

    fn is_in_toolkit(&self, path: &str) -> bool {
        let found = &self.package.plan.loaded.found;
        let toolkit = &found.toolchain.toolkit;
        let mut dirs = toolkit.include_dirs.iter().chain(&toolkit.lib_dirs);
        found.has_toolkit() && dirs.any(|dir| Path::new(path).starts_with(dir))
    }
}

/// A path in the prefix starts with what stands for that, and so is not absolute.
fn is_outside(path: &str) -> bool {
    Path::new(path).is_absolute()
}

fn is_library_name(name: &str) -> bool {
    name.contains(".so") || name.ends_with(".a") || name.ends_with(".lib")
}

/// The names in a folder that are not hidden, in order.
fn names_in(dir: &str) -> Vec<String> {
    let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.map(|entry| path_text(entry.file_name())).collect();
    names.retain(|name| !name.starts_with(['.', '_']));
    names.sort_unstable();
    names
}
