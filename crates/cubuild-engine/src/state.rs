//! What each action last read and wrote, and the file that keeps it between builds.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use cubuild_os::{Digest, STATE_DIR};
use cuda_model::Action;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cache::{seal, unseal};
use crate::files::Made;
use crate::files::{Digests, Files};
use crate::footprint::{Fact, Group};
use crate::freshness::{Difference, World};
use crate::key::Key;

/// A file with another start is from another format version, and is read as empty.
const MAGIC: &[u8] = b"cubuild state 3\n";

/// The records of a build directory.
#[derive(Default)]
pub(crate) struct State {
    /// The records by the first output of their actions.
    records: FxHashMap<String, Record>,
    /// What the actions had read that have failed since their records, by their first outputs.
    failures: BTreeMap<String, Vec<Group>>,
    /// The groups of all footprints. Equal ones are kept once, and so checked once.
    groups: Vec<Arc<Group>>,
    /// For each group, the epoch of this build in which it was last found to hold, or 0.
    held_in: Vec<AtomicU32>,
    /// The id of each group. It is filled when the first record is added.
    ids: FxHashMap<Arc<Group>, GroupId>,
}

/// The last successful run of an action.
#[derive(Debug, Clone, Default)]
pub(crate) struct Record {
    pub(crate) key: Key,
    pub(crate) footprint: Vec<GroupId>,
    pub(crate) outputs: Vec<Made>,
    pub(crate) cost: Cost,
    /// Whether any of its commands came from a cache.
    pub(crate) used_cache: bool,
}

/// The place of a group in the state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct GroupId(u32);

/// What an action took, for ordering and admitting it the next time.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cost {
    pub(crate) millis: u64,
    /// The peak memory of each kind of its commands, by the name of their role.
    pub(crate) peaks: Vec<(String, u64)>,
}

cubuild_os::stored!(Record { key, footprint, outputs, cost, used_cache });
cubuild_os::stored!(GroupId { 0 });
cubuild_os::stored!(Cost { millis, peaks });

type Stored = (Digests, Vec<Arc<Group>>, Vec<(String, Record)>, BTreeMap<String, Vec<Group>>);

impl State {
    /// A missing or damaged file gives no records, so that everything is built.
    pub(crate) fn load(build_dir: &str) -> (Self, Digests) {
        let bytes = std::fs::read(path(build_dir)).unwrap_or_default();
        Self::decode(unseal(MAGIC, &bytes).unwrap_or_default())
    }

    pub(crate) fn decode(payload: &[u8]) -> (Self, Digests) {
        let (digests, groups, mut records, failures): Stored =
            borsh::from_slice(payload).unwrap_or_default();
        records
            .retain(|(_, record)| record.footprint.iter().all(|id| (id.0 as usize) < groups.len()));
        let held_in = groups.iter().map(|_| AtomicU32::new(0)).collect();
        let (records, ids) = (records.into_iter().collect(), FxHashMap::default());
        (Self { records, failures, groups, held_in, ids }, digests)
    }

    pub(crate) fn save(&self, build_dir: &str, files: &Files) -> io::Result<()> {
        let payload = self.encode(files)?;
        cubuild_os::write_atomically(&path(build_dir), &seal(MAGIC, &[&payload]))
    }

    /// The records, with just the groups and the digests that they need.
    pub(crate) fn encode(&self, files: &Files) -> io::Result<Vec<u8>> {
        let (mut groups, mut new_ids) = (Vec::new(), vec![None; self.groups.len()]);
        let mut renumber = |id: &GroupId| {
            *new_ids[id.0 as usize].get_or_insert_with(|| {
                groups.push(self.groups[id.0 as usize].clone());
                GroupId(groups.len() as u32 - 1)
            })
        };
        // In this order, the groups of neighbouring files stand together, and are checked faster.
        let mut sorted: Vec<(&String, &Record)> = self.records.iter().collect();
        sorted.sort_unstable_by_key(|(output, _)| *output);
        let records: Vec<(&String, Record)> = (sorted.into_iter())
            .map(|(output, record)| {
                let footprint = record.footprint.iter().map(&mut renumber).collect();
                (output, Record { footprint, ..record.clone() })
            })
            .collect();
        let of_inputs =
            groups.iter().flat_map(|group| &group.facts).filter_map(|(_, fact)| match fact {
                Fact::Contents { digest, .. } => Some(digest),
                _ => None,
            });
        let of_outputs =
            self.records.values().flat_map(|record| &record.outputs).map(|made| &made.digest);
        let wanted: FxHashSet<&Digest> = of_inputs.chain(of_outputs).collect();
        borsh::to_vec(&(
            files.digests(|digest| wanted.contains(digest)),
            &groups,
            &records,
            &self.failures,
        ))
    }

    pub(crate) fn record(&self, action: &Action) -> Option<&Record> {
        self.records.get(name_of(action))
    }

    fn group(&self, id: GroupId) -> &Group {
        &self.groups[id.0 as usize]
    }

    /// The first fact of a record's footprint that no longer holds.
    pub(crate) fn difference(&self, record: &Record, world: World<'_>) -> Option<Difference<'_>> {
        record.footprint.iter().find_map(|id| self.difference_in(*id, world))
    }

    /// The first fact of one group that no longer holds.
    pub(crate) fn difference_in(&self, id: GroupId, world: World<'_>) -> Option<Difference<'_>> {
        let held_in = &self.held_in[id.0 as usize];
        if world.files.is_current(held_in.load(Ordering::Relaxed)) {
            return None;
        }
        let epoch = world.files.epoch(&self.group(id).dir);
        let difference = world.difference(self.group(id));
        held_in.store(if difference.is_none() { epoch } else { 0 }, Ordering::Relaxed);
        difference
    }

    pub(crate) fn group_ids(&self) -> impl Iterator<Item = GroupId> {
        (0..).take(self.groups.len()).map(GroupId)
    }

    /// The groups of an action's footprint. There are none if it has no record.
    pub(crate) fn footprint(&self, action: &Action) -> impl Iterator<Item = &Group> {
        self.record(action)
            .into_iter()
            .flat_map(|record| &record.footprint)
            .map(|id| self.group(*id))
    }

    /// The ids of a footprint's groups, which are added if they are new.
    pub(crate) fn intern(&mut self, groups: &[Group]) -> Vec<GroupId> {
        if self.ids.is_empty() {
            self.ids = self.groups.iter().cloned().zip((0..).map(GroupId)).collect();
        }
        let id_of = |group: &Group| {
            self.ids.get(group).copied().unwrap_or_else(|| {
                let (id, group) = (GroupId(self.groups.len() as u32), Arc::new(group.clone()));
                self.groups.push(group.clone());
                self.held_in.push(AtomicU32::new(0));
                self.ids.insert(group, id);
                id
            })
        };
        groups.iter().map(id_of).collect()
    }

    pub(crate) fn insert(&mut self, action: &Action, record: Record) {
        self.failures.remove(name_of(action));
        self.records.insert(name_of(action).to_owned(), record);
    }

    pub(crate) fn insert_failure(&mut self, action: &Action, footprint: Vec<Group>) {
        self.failures.insert(name_of(action).to_owned(), footprint);
    }

    /// The groups of the footprint of an action's last run, whether that has succeeded or not.
    pub(crate) fn last_footprint(&self, action: &Action) -> Vec<&Group> {
        match self.failures.get(name_of(action)) {
            Some(groups) => groups.iter().collect(),
            None => self.footprint(action).collect(),
        }
    }

    /// Drops the records of all but these actions.
    pub(crate) fn keep_only(&mut self, actions: &[Action]) {
        self.failures.clear();
        if self.records.len() > actions.len() {
            let names: FxHashSet<&str> = actions.iter().map(name_of).collect();
            self.records.retain(|name, _| names.contains(name.as_str()));
        }
    }
}

impl Cost {
    pub(crate) fn peak(&self, role: &str) -> Option<u64> {
        self.peaks.iter().find(|(name, _)| name == role).map(|(_, peak)| *peak)
    }

    /// Counts one more process.
    pub(crate) fn add(&mut self, role: &str, millis: u64, peak: u64) {
        self.millis += millis;
        match self.peaks.iter_mut().find(|(name, _)| name == role) {
            Some((_, largest)) => *largest = peak.max(*largest),
            None => self.peaks.push((role.to_owned(), peak)),
        }
    }

    /// Adds the commands of an earlier run that were cache hits this time, and may have to run the next.
    pub(crate) fn complete_from(&mut self, earlier: &Self) {
        let skipped: Vec<_> =
            earlier.peaks.iter().filter(|(role, _)| self.peak(role).is_none()).cloned().collect();
        if !skipped.is_empty() {
            self.millis = self.millis.max(earlier.millis);
        }
        self.peaks.extend(skipped);
    }
}

fn name_of(action: &Action) -> &str {
    action.outputs.first().map_or("", |output| output.as_str())
}

fn path(build_dir: &str) -> PathBuf {
    Path::new(build_dir).join(STATE_DIR).join("state")
}
