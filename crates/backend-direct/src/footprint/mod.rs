//! All that a compile read, and all the places where it looked.

mod search;
mod take;

use std::path::Path;
use std::sync::Arc;

use cubuild_os::{Digest, path_text};
use cuda_model::Reason;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::search::{Search, absolute};
pub(crate) use self::take::Compile;
use crate::files::Files;

/// The files that a compile read from one directory. Most compiles have the same for the system's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Group {
    pub(crate) dir: String,
    files: Vec<(String, Digest)>,
    /// What those files may include.
    names: Vec<String>,
    /// For each directory that has some of `names`, which.
    found: Vec<(String, Vec<u32>)>,
    /// Paths that led through a link to a file that was read, each with the real one.
    links: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Footprint {
    pub(crate) search: Arc<Search>,
    pub(crate) groups: Vec<Arc<Group>>,
}

/// Verdicts on groups, which hold until the file system changes.
#[derive(Default)]
pub(crate) struct Checked {
    /// Keeps the groups alive, so that their addresses stay theirs.
    alive: Vec<Arc<Group>>,
    contents: FxHashSet<usize>,
    searches: FxHashSet<(usize, usize)>,
    lookups: FxHashSet<(usize, usize)>,
    dir_ids: FxHashMap<String, usize>,
    search_ids: FxHashMap<usize, (Arc<Search>, Vec<usize>)>,
}

cubuild_os::stored!(Group { dir, files, names, found, links });

impl Footprint {
    /// How the file system differs from the footprint, if it does.
    pub(crate) fn difference(&self, files: &Files, checked: &mut Checked) -> Option<Reason> {
        let Checked { alive, contents, searches, lookups, dir_ids, search_ids } = checked;
        let search = Arc::as_ptr(&self.search) as usize;
        let (_, ids) = search_ids.entry(search).or_insert_with(|| {
            let id = |dir: &String| {
                let next = dir_ids.len();
                *dir_ids.entry(dir.clone()).or_insert(next)
            };
            (self.search.clone(), self.search.dirs.iter().map(id).collect())
        });
        for group in &self.groups {
            let address = Arc::as_ptr(group) as usize;
            if searches.contains(&(address, search)) {
                continue;
            }
            if !contents.contains(&address) {
                let paths = group
                    .files
                    .iter()
                    .map(|(name, digest)| ([&group.dir, "/", name].concat(), digest));
                if let Some((path, _)) =
                    paths.into_iter().find(|(path, digest)| files.digest(path) != Some(**digest))
                {
                    return Some(Reason::InputChanged(path));
                }
                if let Some(reason) = group.lookup_difference(&group.dir, files) {
                    return Some(reason);
                }
                if let Some((link, _)) =
                    group.links.iter().find(|(link, real)| real_path(link).as_ref() != Some(real))
                {
                    return Some(Reason::InputChanged(link.clone()));
                }
                contents.insert(address);
                alive.push(group.clone());
            }
            let shared = Arc::strong_count(group) > 2;
            for (dir, id) in
                self.search.dirs.iter().zip(ids.iter()).filter(|_| !group.names.is_empty())
            {
                if !lookups.contains(&(address, *id)) {
                    if let Some(reason) = group.lookup_difference(dir, files) {
                        return Some(reason);
                    }
                    lookups.extend(shared.then_some((address, *id)));
                }
            }
            searches.extend(shared.then_some((address, search)));
        }
        None
    }

    /// The files that were read.
    pub(crate) fn paths(&self) -> impl Iterator<Item = String> + '_ {
        self.groups
            .iter()
            .flat_map(|group| group.files.iter().map(|(name, _)| format!("{}/{name}", group.dir)))
    }
}

impl Group {
    fn lookup_difference(&self, dir: &str, files: &Files) -> Option<Reason> {
        let then =
            self.found.iter().find(|(place, _)| place == dir).map_or(&[][..], |(_, found)| found);
        let now = files.present(dir, &self.names);
        let odd = now
            .iter()
            .chain(then)
            .filter(|_| now != then)
            .find(|index| now.contains(index) != then.contains(index))?;
        Some(Reason::IncludeChanged(format!(
            "{dir}/{}",
            self.names.get(*odd as usize).map_or("", String::as_str)
        )))
    }

    /// The group with each of its directories renamed.
    pub(crate) fn relocated(&self, rename: impl Fn(&str) -> String) -> Self {
        let found =
            self.found.iter().map(|(dir, present)| (rename(dir), present.clone())).collect();
        let links = self.links.iter().map(|(link, real)| (rename(link), rename(real))).collect();
        Self { dir: rename(&self.dir), found, links, ..self.clone() }
    }
}

fn real_path(path: &str) -> Option<String> {
    Path::new(path).canonicalize().ok().map(path_text)
}
