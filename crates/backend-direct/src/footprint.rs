//! All that a compile read, and all the places where it looked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cubuild_os::{Digest, Stamp};
use cuda_model::{Reason, is_absolute};
use rustc_hash::{FxHashMap, FxHashSet};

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
}

/// Where a compile looks for headers, as its arguments tell.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Search {
    pub(crate) dirs: Vec<String>,
    /// The operands of `-include`, which are looked for in the working directory too.
    forced: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Footprint {
    pub(crate) search: Arc<Search>,
    pub(crate) groups: Vec<Arc<Group>>,
}

/// A footprint that was just taken.
pub(crate) struct Taken {
    pub(crate) footprint: Footprint,
    /// Whether the same footprint is sure to give the same output.
    pub(crate) repeatable: bool,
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

cubuild_os::stored!(Group { dir, files, names, found });
cubuild_os::stored!(Search { dirs, forced });

impl Search {
    /// From arguments in GCC's or MSVC's spelling, for a compiler that runs in `cwd`.
    pub(crate) fn new(args: &[String], implicit: &[String], cwd: &str) -> Self {
        let mut search =
            Self { dirs: implicit.to_vec(), forced: vec!["cuda_runtime.h".to_owned()] };
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            let options = [
                "-I",
                "/I",
                "-isystem",
                "-iquote",
                "-idirafter",
                "/external:I",
                "-include",
                "-imacros",
                "/FI",
            ];
            let Some((index, rest)) = options
                .iter()
                .enumerate()
                .find_map(|(index, option)| Some((index, arg.strip_prefix(option)?)))
            else {
                continue;
            };
            let value = if rest.is_empty() { args.next().map_or("", String::as_str) } else { rest };
            if index < 6 {
                search.dirs.push(absolute(cwd, value))
            } else {
                search.forced.push(value.to_owned())
            }
        }
        search.dirs.sort_unstable();
        search.dirs.dedup();
        search
    }
}

pub(crate) fn absolute(cwd: &str, path: &str) -> String {
    let path = cubuild_os::path_text(path);
    if is_absolute(&path) { path } else { format!("{cwd}/{path}") }
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Footprint {
    /// The footprint of a compile that began at `start` and read `paths`, or why it is uncertain.
    pub(crate) fn take(
        paths: &[String],
        search: Search,
        cwd: &str,
        start: i64,
        files: &Files,
    ) -> Result<Taken, String> {
        let changed = |path: &str| format!("{path} changed while it was being compiled");
        let mut groups: BTreeMap<String, Group> = BTreeMap::new();
        let (mut repeatable, mut computed, mut embedded, mut once) =
            (true, BTreeSet::new(), Vec::new(), FxHashMap::default());
        let add = |groups: &mut BTreeMap<String, Group>, path: &str, digest: Digest| {
            groups
                .entry(split(path).0.to_owned())
                .or_default()
                .files
                .push((split(path).1.to_owned(), digest));
        };
        for path in paths {
            let (stamp, digest) =
                files.unchanged_since(path, start).ok_or_else(|| changed(path))?;
            let includes = files.includes(path, digest).ok_or_else(|| changed(path))?;
            let dir = split(path).0;
            add(&mut groups, path, digest);
            groups.entry(dir.to_owned()).or_default().names.extend_from_slice(&includes.names);
            if includes.embeds_unknown {
                return Err(format!("{path} embeds a file whose name is computed"));
            }
            computed.extend(includes.computed.then_some(dir));
            embedded.extend(includes.embedded.iter().map(|name| (dir, name.clone())));
            once.extend(includes.once.then_some((stamp.size, digest)));
            repeatable &= !includes.tells_time;
        }
        groups.entry(cwd.to_owned()).or_default().names.extend_from_slice(&search.forced);

        // A header that no operand names came through a macro, under one of the tails of its path.
        let named: FxHashSet<String> = groups
            .values()
            .flat_map(|group| &group.names)
            .map(|name| split(name).1.to_owned())
            .collect();
        let unnamed = paths.iter().skip(1).filter(|path| !named.contains(split(path).1));
        let tails: Vec<String> = unnamed
            .flat_map(|path| {
                path.rmatch_indices('/').take(6).map(|(at, _)| path[at + 1..].to_owned())
            })
            .collect();
        for dir in computed {
            groups.entry(dir.to_owned()).or_default().names.extend_from_slice(&tails);
        }
        for (dir, name) in embedded {
            repeatable = false;
            groups.entry(cwd.to_owned()).or_default().names.push(name.clone());
            for path in [cwd, dir]
                .into_iter()
                .chain(search.dirs.iter().map(String::as_str))
                .map(|dir| absolute(dir, &name))
            {
                if Stamp::of(&path).is_some() {
                    add(
                        &mut groups,
                        &path,
                        files.unchanged_since(&path, start).ok_or_else(|| changed(&path))?.1,
                    );
                }
            }
        }

        let read: FxHashSet<&str> = paths.iter().map(String::as_str).collect();
        let mut twins = Vec::new();
        for (dir, group) in &mut groups {
            group.dir.clone_from(dir);
            group.names.sort_unstable();
            group.names.dedup();
            group.names.retain(|name| !name.is_empty() && !is_absolute(name));
            for place in
                search.dirs.iter().chain([dir].into_iter().filter(|dir| !search.dirs.contains(dir)))
            {
                let present = files.present(place, &group.names);
                for path in present
                    .iter()
                    .map(|index| format!("{place}/{}", group.names[*index as usize]))
                    .filter(|path| !read.contains(path.as_str()))
                {
                    // One that came during the compile may have come too late for it.
                    let stamp = Stamp::of(&path).ok_or_else(|| changed(&path))?;
                    if stamp.changed >= start || once.contains_key(&stamp.size) {
                        let (_, digest) =
                            files.unchanged_since(&path, start).ok_or_else(|| changed(&path))?;
                        // GCC passes over, unreported, the exact copy of a header with `#pragma once`.
                        twins.extend(once.contains_key(&stamp.size).then_some((path, digest)));
                    }
                }
                group.found.extend((!present.is_empty()).then(|| (place.clone(), present)));
            }
        }
        for (path, digest) in twins {
            add(&mut groups, &path, digest);
        }
        let finish = |(dir, mut group): (String, Group)| {
            group.files.sort_unstable();
            group.files.dedup();
            Arc::new(Group { dir, ..group })
        };
        Ok(Taken {
            footprint: Self {
                search: Arc::new(search),
                groups: groups.into_iter().map(finish).collect(),
            },
            repeatable,
        })
    }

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
        Self { dir: rename(&self.dir), found, ..self.clone() }
    }
}
