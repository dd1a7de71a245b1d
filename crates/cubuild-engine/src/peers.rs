//! The executors that one user runs in separate processes at one time, and the directory that they share.
//!
//! No process leads them. Each holds a shared lock on one file in that directory. The last to leave
//! ends their fork servers, and removes the directory. If it is killed instead, the servers notice
//! that nobody holds the lock.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cubuild_observe::{Observer, Server};
use cubuild_os::{
    Digest, Hasher, Ledger, Participant, Stamp, lock_patiently, lock_waits, open_lock, path_text,
};
use cuda_model::{Cancel, Environment};

use crate::key::RULES;

/// Raise this whenever a ledger comes to hold something else.
const FORMAT: &str = "cubuild peers 1";

/// How often an executor looks for peers that have died or been stopped.
pub(crate) const LOOK_FOR_ABSENT: Duration = Duration::from_millis(500);

const PRESENCE_FILE: &str = "presence";

/// The file in which each output that is being made has a locked byte.
const OUTPUTS_FILE: &str = "outputs";

/// These tell the machine, and the container within which process numbers and paths have a meaning.
const BOOT_ID: &str = "/proc/sys/kernel/random/boot_id";
const NAMESPACES: [&str; 3] = ["pid", "mnt", "net"];

/// This process's place among its peers. That ends when this is dropped.
#[derive(Debug)]
pub struct Peers {
    name: String,
    dir: PathBuf,
    presence: File,
    pub(crate) member: Participant,
}

impl Peers {
    /// Joins the peers. That fails if their directory cannot be had, or inside a command of cubuild's,
    /// which already has its place in a pool and would wait for itself.
    pub fn join(env: &Environment) -> Option<Self> {
        let member = Participant::this().filter(|_| !cubuild_observe::is_observed(env))?;
        let name = name_for(env);
        let dir = temporary_dir(env).canonicalize().ok()?.join(format!("cubuild-{name}"));
        // The last member may be removing the directory at this moment.
        let presence = (0..100).find_map(|_| enter(&dir, &name))?;
        Some(Self { name, dir, presence, member })
    }

    pub(crate) fn ledger(&self, name: &str) -> Option<Ledger> {
        Ledger::open(&self.dir.join(name)).ok()
    }

    /// Waits until no peer is making a file with one of these absolute paths, and takes them over.
    ///
    /// Each is a byte in one file, so that a command with any number of sources holds one descriptor.
    pub fn lock_outputs(&self, paths: &BTreeSet<String>, cancel: &Cancel) -> Option<File> {
        let locks = open_lock(&self.dir.join(OUTPUTS_FILE)).ok()?;
        for path in paths {
            let offset = u128::from_le_bytes(Digest::of(path.as_bytes()).0) as u64 >> 2;
            lock_waits(|| cubuild_os::try_lock_byte(&locks, offset))
                .find(|_| cancel.is_cancelled());
        }
        Some(locks)
    }

    /// The file whose lock keeps their fork servers alive.
    pub fn lease(&self) -> String {
        path_text(self.dir.join(PRESENCE_FILE))
    }

    /// How the names of those servers start.
    pub fn server_prefix(&self) -> &str {
        &self.name
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        if self.presence.unlock().is_ok() && self.presence.try_lock().is_ok() {
            clear(&self.dir, &self.name);
            drop(fs::remove_file(self.dir.join(PRESENCE_FILE)));
            drop(fs::remove_dir(&self.dir));
        }
    }
}

/// The directory for temporary files that `env` names.
pub fn temporary_dir(env: &Environment) -> &Path {
    env.get_os("TMPDIR").map_or(Path::new("/tmp"), Path::new)
}

fn name_for(env: &Environment) -> String {
    let namespace = |name| fs::read_link(format!("/proc/self/ns/{name}")).ok().map(path_text);
    let digest = Hasher::default()
        .all([FORMAT, RULES, env.get("HOME").unwrap_or_default()])
        .add(Observer::version())
        .add(cubuild_os::user().to_le_bytes())
        .all(fs::read(BOOT_ID).ok())
        .all(NAMESPACES.into_iter().filter_map(namespace))
        .finish();
    format!("launches-{:.16}", digest.to_string())
}

/// The presence file with a shared lock on it, if it is still in the directory by then.
fn enter(dir: &Path, name: &str) -> Option<File> {
    cubuild_os::create_private_dir(dir).ok()?;
    let path = dir.join(PRESENCE_FILE);
    let presence = open_lock(&path).ok()?;
    let is_in_place = || {
        let held = presence.metadata().ok().map(|metadata| Stamp::from(&metadata).inode);
        held.is_some() && held == Stamp::of(&path).map(|stamp| stamp.inode)
    };
    if presence.try_lock().is_ok() && is_in_place() {
        clear(dir, name);
    }
    presence.unlock().ok()?;
    lock_patiently(|| presence.try_lock_shared()).ok()?;
    is_in_place().then_some(presence)
}

/// Removes what earlier members have left. The caller must be the only member.
fn clear(dir: &Path, name: &str) {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let left: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name() != PRESENCE_FILE)
        .map(|entry| entry.path())
        .collect();
    if !left.is_empty() {
        Server::all(name).into_iter().for_each(Server::stop);
    }
    for path in left {
        drop(fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)));
    }
}
