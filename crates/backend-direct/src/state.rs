//! What each action last read and wrote, and the file that keeps it between builds.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cubuild_os::{Digest, STATE_DIR, Stamp};
use rustc_hash::FxHashMap;

use crate::cache::{seal, unseal};
use crate::footprint::{Footprint, Group, Search};

/// A file with another start is from another format version, and is read as empty.
const MAGIC: &[u8] = b"cubuild state 1\n";

/// The records by the first output of their actions.
pub(crate) type Records = FxHashMap<String, Record>;

/// The digest that each file had with this stamp.
pub(crate) type Stamps = Vec<(String, Stamp, Digest)>;

/// The last successful run of an action.
#[derive(Debug, Clone, Default)]
pub(crate) struct Record {
    pub(crate) facts: Facts,
    pub(crate) footprint: Footprint,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Facts {
    pub(crate) command: Digest,
    pub(crate) tools: Digest,
    /// In the order of the action's inputs and optional inputs, which `command` covers.
    pub(crate) inputs: Vec<Option<Digest>>,
    pub(crate) outputs: Vec<Digest>,
    /// Why the run cannot be relied on, if so.
    pub(crate) uncertain: Option<String>,
    pub(crate) cost: Cost,
}

/// What an action took, for ordering and admitting it the next time.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cost {
    pub(crate) millis: u64,
    /// The peak memory of each phase.
    pub(crate) peaks: Vec<(String, u64)>,
}

/// Equal groups and searches are stored once.
#[derive(Default)]
struct Stored {
    files: Stamps,
    groups: Vec<Arc<Group>>,
    searches: Vec<Arc<Search>>,
    records: Vec<(String, Facts, usize, Vec<usize>)>,
}

cubuild_os::stored!(Facts { command, tools, inputs, outputs, uncertain, cost });
cubuild_os::stored!(Cost { millis, peaks });
cubuild_os::stored!(Stored { files, groups, searches, records });

fn path(build_dir: &str) -> PathBuf {
    Path::new(build_dir).join(STATE_DIR).join("state")
}

/// A missing or damaged file gives no records, so that everything is built.
pub(crate) fn load(build_dir: &str) -> (Records, Stamps) {
    let bytes = std::fs::read(path(build_dir)).unwrap_or_default();
    decode(unseal(MAGIC, &bytes).unwrap_or_default())
}

pub(crate) fn decode(payload: &[u8]) -> (Records, Stamps) {
    let Stored { files, groups, searches, records } =
        borsh::from_slice(payload).unwrap_or_default();
    let record = |(output, facts, search, members): (String, Facts, usize, Vec<usize>)| {
        let groups =
            members.into_iter().map(|index| groups.get(index).cloned()).collect::<Option<_>>()?;
        Some((
            output,
            Record {
                facts,
                footprint: Footprint { search: searches.get(search)?.clone(), groups },
            },
        ))
    };
    (records.into_iter().filter_map(record).collect(), files)
}

pub(crate) fn save(build_dir: &str, records: &Records, files: Stamps) -> std::io::Result<()> {
    cubuild_os::write_atomically(&path(build_dir), &seal(MAGIC, &[&encode(records, files)?]))
}

pub(crate) fn encode(records: &Records, files: Stamps) -> std::io::Result<Vec<u8>> {
    let (mut groups, mut searches) = (Interner::default(), Interner::default());
    let records = records.iter().map(|(output, Record { facts, footprint })| {
        let members = footprint.groups.iter().map(|group| groups.index(group)).collect();
        (output.clone(), facts.clone(), searches.index(&footprint.search), members)
    });
    let stored = Stored {
        files,
        records: records.collect(),
        groups: groups.values,
        searches: searches.values,
    };
    borsh::to_vec(&stored)
}

/// Gives equal values one index and one allocation.
#[derive(Default)]
pub(crate) struct Interner<T> {
    values: Vec<Arc<T>>,
    by_value: FxHashMap<Arc<T>, usize>,
    by_address: FxHashMap<usize, usize>,
}

impl<T: std::hash::Hash + Eq> Interner<T> {
    fn index(&mut self, value: &Arc<T>) -> usize {
        if let Some(index) = self.by_address.get(&(Arc::as_ptr(value) as usize)) {
            return *index;
        }
        *self.by_value.entry(value.clone()).or_insert_with(|| {
            self.by_address.insert(Arc::as_ptr(value) as usize, self.values.len());
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    pub(crate) fn share(&mut self, value: &mut Arc<T>) {
        let index = self.index(value);
        *value = self.values[index].clone();
    }
}
