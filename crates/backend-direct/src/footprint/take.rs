//! From the files that a compiler says it read to all that its result depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cubuild_os::{Digest, Stamp};
use cuda_model::internal::is_absolute;
use rustc_hash::FxHashSet;

use super::{Footprint, Group, Search, absolute, real_path};
use crate::files::Files;
use crate::includes::{self, Includes};

/// A compile that has ended.
pub(crate) struct Compile<'a> {
    /// The absolute paths of the files that it reported, the source first.
    pub(crate) read: &'a [String],
    /// Its arguments, in GCC's or MSVC's spelling.
    pub(crate) args: &'a [String],
    pub(crate) cwd: &'a str,
    /// When it began, by the file system's clock.
    pub(crate) start: i64,
    pub(crate) files: &'a Files,
}

/// A footprint that was just taken.
pub(crate) struct Taken {
    pub(crate) footprint: Footprint,
    /// Whether the same footprint is sure to give the same output.
    pub(crate) repeatable: bool,
}

/// A file that was read.
struct Read<'a> {
    dir: &'a str,
    stamp: Stamp,
    includes: Arc<Includes>,
}

#[derive(Default)]
struct Groups(BTreeMap<String, Group>);

impl Compile<'_> {
    /// The footprint, or why it is uncertain.
    pub(crate) fn footprint(&self, search: Search) -> Result<Taken, String> {
        let (mut groups, mut read) = (Groups::default(), Vec::new());
        for path in self.read {
            let (stamp, digest) = self.unchanged(path)?;
            let includes = self.files.includes(path, digest).ok_or_else(|| changed(path))?;
            if let Some(what) = includes.unknown {
                return Err(format!("{path} {what}"));
            }
            groups.add_file(path, digest);
            groups.add_names(split(path).0, &includes.names);
            read.push(Read { dir: split(path).0, stamp, includes });
        }
        groups.add_names(self.cwd, &search.forced);
        self.add_computed_names(&read, &mut groups)?;
        self.add_unreported_files(&read, &search, &mut groups)?;
        self.add_lookups(&read, &search, &mut groups)?;

        let varies = |includes: &Includes| includes.tells_time || !includes.embedded.is_empty();
        let repeatable = !read.iter().any(|file| varies(&file.includes))
            && !self
                .args
                .iter()
                .filter_map(|arg| arg.split_once('='))
                .any(|(_, value)| includes::tells_time(value.as_bytes()));
        let finish = |(dir, mut group): (String, Group)| {
            group.files.sort_unstable();
            group.files.dedup();
            Arc::new(Group { dir, ..group })
        };
        let groups = groups.0.into_iter().map(finish).collect();
        Ok(Taken { footprint: Footprint { search: Arc::new(search), groups }, repeatable })
    }

    /// The names that macros gave to `#include` and `__has_include`.
    fn add_computed_names(&self, read: &[Read<'_>], groups: &mut Groups) -> Result<(), String> {
        // A header that no operand names came through a macro, under one of the tails of its path.
        let named: FxHashSet<&str> =
            groups.0.values().flat_map(|group| &group.names).map(|name| split(name).1).collect();
        let unnamed = self.read.iter().skip(1).filter(|path| !named.contains(split(path).1));
        let tails: Vec<String> = unnamed
            .flat_map(|path| {
                path.rmatch_indices('/').take(6).map(|(at, _)| path[at + 1..].to_owned())
            })
            .collect();
        let computing: BTreeSet<&str> =
            read.iter().filter(|file| file.includes.computed).map(|file| file.dir).collect();
        computing.into_iter().for_each(|dir| groups.add_names(dir, &tails));

        let asking: Vec<_> =
            read.iter().filter(|file| !file.includes.asked_macros.is_empty()).collect();
        if asking.is_empty() {
            return Ok(());
        }
        let defines = self.args.iter().map(|arg| {
            format!("#define {}\n", arg.trim_start_matches("-D").replacen('=', " ", 1)).into_bytes()
        });
        let texts = self.read.iter().map(|path| std::fs::read(path).map_err(|_| changed(path)));
        for text in texts.chain(defines.map(Ok)) {
            let text = text?;
            for (file, name) in asking
                .iter()
                .flat_map(|file| file.includes.asked_macros.iter().map(move |name| (file, name)))
            {
                let unknown =
                    || format!("`__has_include({name})` asks for a file whose name is computed");
                groups
                    .add_names(file.dir, &includes::definitions(&text, name).ok_or_else(unknown)?);
            }
        }
        Ok(())
    }

    /// What the assembler embeds, and GCC's precompiled headers.
    fn add_unreported_files(
        &self,
        read: &[Read<'_>],
        search: &Search,
        groups: &mut Groups,
    ) -> Result<(), String> {
        let embedded = read
            .iter()
            .flat_map(|file| file.includes.embedded.iter().map(|name| (file.dir, name.clone())));
        embedded.clone().for_each(|(_, name)| groups.add_names(self.cwd, &[name]));
        let first = read.iter().take(1).flat_map(|source| {
            source
                .includes
                .names
                .iter()
                .chain(&search.forced)
                .map(|name| (source.dir, format!("{name}.gch")))
        });
        for (dir, name) in embedded.chain(first) {
            let places = [self.cwd, dir].into_iter().chain(search.dirs.iter().map(String::as_str));
            for path in places.map(|dir| absolute(dir, &name)) {
                match Stamp::of(&path) {
                    Some(stamp) if stamp.is_dir => {
                        return Err(format!("it may read any file in {path}"));
                    }
                    Some(_) => groups.add_file(&path, self.unchanged(&path)?.1),
                    None => {}
                }
            }
        }
        Ok(())
    }

    /// Which names each place holds, and those of them that count although they were not reported.
    fn add_lookups(
        &self,
        read: &[Read<'_>],
        search: &Search,
        groups: &mut Groups,
    ) -> Result<(), String> {
        let reported: FxHashSet<&str> = self.read.iter().map(String::as_str).collect();
        let stamps: FxHashSet<Stamp> = read.iter().map(|file| file.stamp).collect();
        let once: FxHashSet<u64> =
            read.iter().filter(|file| file.includes.once).map(|file| file.stamp.size).collect();
        let mut twins = Vec::new();
        for (dir, group) in &mut groups.0 {
            group.names.sort_unstable();
            group.names.dedup();
            for place in
                search.dirs.iter().chain([dir].into_iter().filter(|dir| !search.dirs.contains(dir)))
            {
                let present = self.files.present(place, &group.names);
                let paths =
                    present.iter().map(|index| format!("{place}/{}", group.names[*index as usize]));
                for path in paths.filter(|path| !reported.contains(path.as_str())) {
                    let stamp = Stamp::of(&path).ok_or_else(|| changed(&path))?;
                    // GCC reports a system header by its real path, and a link may come to lead elsewhere.
                    if stamps.contains(&stamp) {
                        let real = real_path(&path).ok_or_else(|| changed(&path))?;
                        group.links.extend((real != path).then(|| (path.clone(), real)));
                    }
                    // One that came during the compile may have come too late for it.
                    if stamp.changed >= self.start || once.contains(&stamp.size) {
                        let (_, digest) = self.unchanged(&path)?;
                        // GCC passes over, unreported, the exact copy of a header with `#pragma once`.
                        twins.extend(once.contains(&stamp.size).then_some((path, digest)));
                    }
                }
                group.found.extend((!present.is_empty()).then(|| (place.clone(), present)));
            }
        }
        twins.into_iter().for_each(|(path, digest)| groups.add_file(&path, digest));
        Ok(())
    }

    fn unchanged(&self, path: &str) -> Result<(Stamp, Digest), String> {
        self.files.unchanged_since(path, self.start).ok_or_else(|| changed(path))
    }
}

impl Groups {
    fn add_file(&mut self, path: &str, digest: Digest) {
        let (dir, name) = split(path);
        self.0.entry(dir.to_owned()).or_default().files.push((name.to_owned(), digest));
    }

    /// Names that a file in `dir` may ask for.
    fn add_names(&mut self, dir: &str, names: &[String]) {
        for name in names {
            let (dir, name) = if is_absolute(name) { split(name) } else { (dir, name.as_str()) };
            self.0
                .entry(dir.to_owned())
                .or_default()
                .names
                .extend((!name.is_empty()).then(|| name.to_owned()));
        }
    }
}

fn changed(path: &str) -> String {
    format!("{path} changed while it was being compiled")
}

fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
