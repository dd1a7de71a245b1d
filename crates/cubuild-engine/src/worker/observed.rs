//! From what a command was seen to do to the facts that its result rests on.
//!
//! Each fact is as the command found it, not as it is afterwards. A file's digest is taken afterwards,
//! so it counts only if the file still has the stamp that it had when it was opened, and has had it
//! since before the command began. Otherwise the fact is unknown, and the command is stale at once.

use std::path::Path;

use cubuild_observe::{Access, Report};
use cubuild_os::{Digest, FileKind, Stamp, is_same_file, path_text, search};
use rustc_hash::{FxHashMap, FxHashSet};

use super::workplace::Workplace;
use super::writes::Writes;
use super::{searches, unseen};
use crate::command::Command;
use crate::files::{Files, listing};
use crate::footprint::{Fact, Facts, Footprint, Group, Usage};
use crate::freshness::presence;
use crate::roots::is_within;

/// One run of a command.
pub(super) struct Observation<'a> {
    pub(super) place: &'a Workplace<'a>,
    pub(super) command: &'a Command,
    pub(super) report: &'a Report,
    pub(super) writes: &'a Writes<'a>,
    /// When the command began, by the clock that stamps files.
    pub(super) start: i64,
    /// Its program and its declared inputs, each with its stamp from just before the run.
    pub(super) declared: &'a [(String, Option<Stamp>)],
    /// The absolute paths of the headers that the command itself has listed, unless it has failed to.
    pub(super) headers: Option<Vec<String>>,
    /// The facts that the process had found before the command began, and since when it has run.
    pub(super) inherited: Option<&'a (Vec<Group>, i64)>,
}

impl Observation<'_> {
    pub(super) fn footprint(&self) -> Footprint {
        let mut facts = Facts::new();
        // A command may name a file only to write it. If it reads the file too, that is seen.
        for (path, stamp) in self.declared.iter().filter(|(path, _)| !self.writes.include(path)) {
            match stamp {
                Some(stamp) => self.add_contents(path, *stamp, Usage::Named, &mut facts),
                None => facts.push((path.clone(), Fact::Absent)),
            }
        }
        self.add_accesses(&mut facts);
        if self.report.gap.is_some() {
            self.add_unobserved(&mut facts);
        }
        facts.extend(unseen::facts(self.place, self.command, self.report));
        searches::add(self.place, self.command, self.report, &mut facts);
        for group in self.inherited.iter().flat_map(|(groups, _)| groups) {
            facts
                .extend(group.facts.iter().map(|(name, fact)| (group.path_of(name), fact.clone())));
        }
        if self.command.kind.preprocesses {
            self.add_twin_headers(&mut facts);
            self.add_twin_folders(&mut facts);
        }
        for (path, _) in facts.iter_mut().filter(|(path, _)| path.contains("/./")) {
            *path = path.replace("/./", "/");
        }
        let read_clock = self.report.read_clock && self.command.kind.preprocesses;
        let clock =
            read_clock.then(|| "the compiler read the clock, as it does for `__TIME__`".to_owned());
        Footprint {
            gap: self.report.gap.clone(),
            unrepeatable: clock.or_else(|| self.writes.why_unrepeatable()),
            ..Footprint::of(facts.iter().map(|(path, fact)| (path.as_str(), fact.clone())))
        }
    }

    fn files(&self) -> &Files {
        self.place.machine.files
    }

    fn add_accesses(&self, facts: &mut Facts) {
        let accesses = &self.report.accesses;
        let is_opened =
            |(_, access): &&(String, Access)| matches!(access, Access::Read(_) | Access::Loaded(_));
        let opened = accesses.iter().filter(is_opened).map(|(path, _)| path);
        let opened: FxHashSet<&String> = opened.chain(&self.command.declared).collect();
        let mut seen = FxHashSet::default();
        for (number, (path, access)) in accesses.iter().enumerate() {
            let is_own = self.writes.is_output(path) || self.writes.replaced_before(path, number);
            if is_own || is_virtual(path) || !seen.insert((path, access)) {
                continue;
            }
            let fact = match access {
                Access::Read(stamp) | Access::Loaded(stamp) if stamp.kind == FileKind::File => {
                    let usage =
                        if matches!(access, Access::Read(_)) { Usage::Read } else { Usage::Loaded };
                    self.add_contents(path, *stamp, usage, facts);
                    continue;
                }
                Access::Listed(stamp) if stamp.kind == FileKind::Directory => {
                    self.listing(path, *stamp)
                }
                // Whatever it asks about a file that it also writes is part of the writing.
                _ if self.writes.include(path) => None,
                Access::Read(stamp) if stamp.kind == FileKind::Special => Some(Fact::Unknown {
                    cause: format!("it reads {path}, which is a pipe or a device"),
                }),
                // A stamp is of no use to another checkout, so a compile's fact is about the contents.
                Access::Inspected(stamp)
                    if self.command.kind.is_compile || opened.contains(path) =>
                {
                    self.add_contents(path, *stamp, Usage::Named, facts);
                    continue;
                }
                Access::Inspected(stamp) if stamp.kind == FileKind::File => {
                    match self.is_unchanged(path, *stamp) {
                        true => Some(Fact::Status { stamp: stamp.digest() }),
                        false => (!self.writes.made_folder_of(path)).then(|| self.changed(path)),
                    }
                }
                // A launcher has missed its server's socket, and so has started the server.
                Access::Absent if self.command.kind.allows_daemons && is_special(path) => None,
                Access::Absent => Some(Fact::Absent),
                Access::Link(Some(target)) => Some(Fact::Link { target: Some(target.clone()) }),
                Access::Resolved(real) if real != path => {
                    Some(Fact::Resolves { real: real.clone() })
                }
                _ if self.is_on_the_way(path) => None,
                Access::Link(None) => Some(Fact::Link { target: None }),
                Access::Resolved(real) => {
                    (!opened.contains(path)).then(|| Fact::Resolves { real: real.clone() })
                }
                Access::Read(stamp)
                | Access::Loaded(stamp)
                | Access::Inspected(stamp)
                | Access::Listed(stamp)
                | Access::Present(stamp) => Some(presence(*stamp)),
                Access::Created | Access::Modified | Access::Appended | Access::WriteFailed => None,
            };
            facts.extend(fact.map(|fact| (path.clone(), fact)));
        }
    }

    /// Adds what is known of a file that had this stamp when the command used it.
    fn add_contents(&self, path: &str, stamp: Stamp, usage: Usage, facts: &mut Facts) {
        let mut add = |fact| facts.push((path.to_owned(), fact));
        let contents =
            |digest, stamp: Stamp| Fact::Contents { digest, executable: stamp.executable, usage };
        match stamp.kind {
            FileKind::File => {}
            _ if self.is_on_the_way(path) || is_virtual(path) => return,
            _ => return add(presence(stamp)),
        }
        if self.is_unchanged(path, stamp) {
            // Anyone may inspect a file that they cannot read.
            let digest = self.files().digest(path, stamp);
            return add(digest
                .map_or(Fact::Status { stamp: stamp.digest() }, |digest| contents(digest, stamp)));
        }
        let is_in_own_folder = self.writes.made_folder_of(path);
        if !is_in_own_folder && !self.writes.include(path) {
            return add(self.changed(path));
        }
        // The command has changed the file itself.
        let is_listed = self
            .command
            .declared
            .iter()
            .chain(self.headers.iter().flatten())
            .any(|other| other == path);
        let is_input = is_listed || !(is_in_own_folder || self.writes.is_bookkeeping(path));
        if !is_input && self.command.kind.is_compile {
            return;
        }
        let before = self.files().known_digest(path, stamp);
        let after = Stamp::of(path).zip(self.files().made(path).map(|made| made.digest));
        let is_same = |(now, digest): (Stamp, Digest)| {
            before == Some(digest)
                || (now.inode, now.size, now.modified) == (stamp.inode, stamp.size, stamp.modified)
        };
        if is_input && !after.is_some_and(is_same) {
            add(self.changed(path));
        }
        after.into_iter().for_each(|(now, digest)| add(contents(digest, now)));
    }

    /// Whether `path` has led to a file with this stamp for the whole run, as far as can be told.
    fn is_unchanged(&self, path: &str, stamp: Stamp) -> bool {
        Stamp::of(path) == Some(stamp) && !self.files().changed_since(stamp, self.start)
    }

    fn changed(&self, path: &str) -> Fact {
        let doing =
            if self.command.kind.is_compile { "it was being compiled" } else { "the step ran" };
        Fact::Unknown { cause: format!("{path} changed while {doing}") }
    }

    /// A directory in which the command itself has written counts as it is afterwards, as a script's
    /// does once `__pycache__` is there. What others have added meanwhile is told by its time.
    fn listing(&self, dir: &str, stamp: Stamp) -> Option<Fact> {
        // A compiler driver may list the directory of temporary files, to find its own.
        let temporary = self.place.machine.settings.env.get("TMPDIR").unwrap_or("/tmp");
        if dir != self.place.cwd() && is_same_file(dir, temporary) {
            return None;
        }
        let names = listing(dir);
        let is_unchanged = self.is_unchanged(dir, stamp);
        let writes_here = !is_unchanged && self.writes.reach_into(dir);
        if writes_here && !self.command.tools.is_empty() {
            return None;
        }
        let is_foreign = |entry: std::fs::DirEntry| {
            let is_new = |stamp: Stamp| {
                stamp.kind != FileKind::Directory && self.files().changed_since(stamp, self.start)
            };
            Stamp::of_link(entry.path()).is_some_and(is_new)
                && !self.writes.include(&path_text(entry.path()))
        };
        let has_foreign = || std::fs::read_dir(dir).into_iter().flatten().flatten().any(is_foreign);
        match names {
            Some(names) if is_unchanged || (writes_here && !has_foreign()) => {
                Some(Fact::Listing { names })
            }
            _ if self.writes.include(dir) || self.writes.made_folder_of(dir) => None,
            _ => Some(self.changed(dir)),
        }
    }

    /// Adds what a command that could not be watched is known to depend on: its tools, and the headers
    /// that it has listed. Those have no stamp from the time of reading, so their folders are asked.
    fn add_unobserved(&self, facts: &mut Facts) {
        if self.headers.is_none() {
            let cause = "the compiler did not say which headers it read".to_owned();
            facts.push((self.place.cwd().to_owned(), Fact::Unknown { cause }));
        }
        let source = self.command.declared.first().filter(|_| self.command.kind.preprocesses);
        let read =
            source.into_iter().chain(self.headers.iter().flatten()).map(|path| (path, Usage::Read));
        let tools = self.command.tools.iter().map(|tool| (tool, Usage::Loaded));
        let mut settled_dirs = FxHashSet::default();
        for (path, usage) in read.chain(tools).filter(|(path, _)| !self.writes.is_output(path)) {
            match Stamp::of(path) {
                Some(stamp) if self.way_is_settled(path, &mut settled_dirs) => {
                    self.add_contents(path, stamp, usage, facts)
                }
                None if usage == Usage::Loaded => facts.push((path.clone(), Fact::Absent)),
                _ => facts.push((path.clone(), self.changed(path))),
            }
        }
    }

    /// Whether no link on the way to `path` was made during the command, and no folder was moved there.
    fn way_is_settled<'p>(&self, path: &'p str, settled: &mut FxHashSet<&'p Path>) -> bool {
        let way: Vec<&Path> =
            Path::new(path).ancestors().take_while(|dir| !settled.contains(dir)).collect();
        // A new name in a folder sets both of its times, and a move only the time of change.
        let is_moved =
            |stamp: Stamp| stamp.kind == FileKind::Directory && stamp.changed != stamp.modified;
        let is_new = |stamp: Stamp| {
            (stamp.kind == FileKind::Link || is_moved(stamp))
                && self.files().changed_since(stamp, self.start)
        };
        let is_settled = !way.iter().filter_map(Stamp::of_link).any(is_new);
        settled.extend(way.into_iter().filter(|_| is_settled));
        is_settled
    }

    /// Adds how headers with equal contents compare, which decides whether `#pragma once` skips one.
    fn add_twin_headers(&self, facts: &mut Facts) {
        let mut by_digest: FxHashMap<Digest, Vec<String>> = FxHashMap::default();
        for (path, fact) in facts.iter() {
            if let Fact::Contents { digest, usage: Usage::Read, .. } = fact {
                by_digest.entry(*digest).or_default().push(path.clone());
            }
        }
        let start = self.inherited.map_or(self.start, |(_, start)| *start);
        let is_unsettled = |path: &&String| {
            let stamp = Stamp::of(path).filter(|stamp| !self.files().changed_since(*stamp, start));
            stamp.is_none() || stamp != self.files().stamp(path)
        };
        let may_have_once = |text: &[u8]| search::contains(text, b"once");
        for (digest, paths) in by_digest.into_iter().filter(|(_, paths)| paths.len() > 1) {
            if self.place.scan("once", &paths[0], digest, may_have_once) != Some(false) {
                facts.extend(
                    paths.iter().find(is_unsettled).map(|path| (path.clone(), self.changed(path))),
                );
                facts.extend(self.twins(paths));
            }
        }
    }

    /// Adds which of the folders that a compiler has asked about are one, since it searches each once.
    fn add_twin_folders(&self, facts: &mut Facts) {
        let is_root = |path: &str| {
            self.place.roots.dirs().any(|(_, dir)| dir == path.trim_end_matches(['/', '.']))
        };
        let folders = self.report.accesses.iter().filter(|(path, access)| {
            matches!(access, Access::Inspected(stamp) if stamp.kind == FileKind::Directory)
                && (is_root(path) || !self.is_on_the_way(path))
                && !(self.writes.is_output(path) || self.writes.include(path) || is_virtual(path))
        });
        facts.extend(self.twins(folders.map(|(path, _)| path.clone()).collect()));
    }

    /// The fact about those of `paths` that a compiler would take for one, if they are several.
    fn twins(&self, mut paths: Vec<String>) -> Option<(String, Fact)> {
        paths.iter_mut().for_each(|path| *path = path.replace("/./", "/"));
        paths.sort_unstable();
        paths.dedup();
        let (first, others) = paths.split_first().filter(|(_, others)| !others.is_empty())?;
        let pattern = self.place.machine.world().pattern_of_twins(paths.iter());
        let fact = pattern.map(|pattern| Fact::Twins { others: others.to_vec(), pattern });
        Some((first.clone(), fact.unwrap_or_else(|| self.changed(first))))
    }

    /// Whether `path` only leads to a root or to what the command wrote. It exists wherever they do.
    fn is_on_the_way(&self, path: &str) -> bool {
        let dir = path.trim_end_matches("/.");
        self.place.roots.lie_below(dir) || self.writes.lie_below(dir)
    }
}

fn is_special(path: &str) -> bool {
    Stamp::of(path).is_some_and(|stamp| stamp.kind == FileKind::Special)
}

/// Whether the kernel makes this file up. Shared memory is an ordinary file system.
pub(super) fn is_virtual(path: &str) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|dir| is_within(path, dir))
        && !is_within(path, "/dev/shm")
        && !path.contains("/../")
}
