//! The decisions: which commit a source means, whether it must be fetched, and what gets pinned.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_model::Environment;

use crate::address::Address;
use crate::error::{Error, Key};
use crate::git;
use crate::job::Job;
use crate::lock_file::{LockFile, Pins};
use crate::pin::{Commit, Pin, Sha256};
use crate::request::{Options, Progress, Source};
use crate::selection::Submodules;
use crate::store::{Condition, Store};

/// Gives the directories of one project's remote dependencies, and keeps its lock file.
#[derive(Debug)]
pub struct Fetcher {
    env: Environment,
    store: Option<Store>,
    lock: LockFile,
    options: Options,
    /// The entries of the lock file, once it has been read.
    saved: Option<Pins>,
    /// What `tree` has given. These hold for the fetcher's life, so that a branch is updated once.
    given: Pins,
    /// The places of the trees that have been found intact. A manifest is evaluated several times.
    checked: BTreeSet<PathBuf>,
}

/// A pin, and the directory of its tree.
struct Found {
    pin: Pin,
    tree: PathBuf,
}

/// One call of `tree`.
struct Lookup<'a> {
    job: Job<'a>,
    address: Address,
    store: &'a Store,
    options: &'a Options,
    lock: &'a Path,
    saved: Option<&'a Pin>,
    checked: &'a mut BTreeSet<PathBuf>,
}

impl Fetcher {
    /// `store` is the user's cache directory, and `lock` the path of `cubuild.lock`.
    ///
    /// It touches no file.
    pub fn new(env: Environment, store: Option<PathBuf>, lock: PathBuf, options: Options) -> Self {
        let store = store.as_deref().map(Store::new);
        let lock = LockFile { path: std::path::absolute(&lock).unwrap_or(lock) };
        Self {
            env,
            store,
            lock,
            options,
            saved: None,
            given: Pins::new(),
            checked: BTreeSet::new(),
        }
    }

    /// The canonical directory of the tree, which is fetched if the store lacks it or has it damaged.
    ///
    /// Equal commits or hashes give the same directory, whatever the name, URL or spelling of `rev`.
    pub fn tree(
        &mut self,
        name: &str,
        source: &Source,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<PathBuf, Error> {
        let saved = read_once(&mut self.saved, &self.lock)?.get(name);
        let store = self.store.as_ref().ok_or_else(|| {
            Error::new(format!("there is no cache to fetch `{name}` into; set CUBUILD_CACHE_DIR"))
        })?;
        let (Source::Git { url, .. } | Source::Archive { url, .. }) = source;
        let lookup = Lookup {
            job: Job { name, env: &self.env, cancel: &self.options.cancel, progress },
            address: Address::new(url, self.lock.dir()),
            store,
            options: &self.options,
            lock: &self.lock.path,
            saved,
            checked: &mut self.checked,
        };
        let found = match source {
            Source::Git { url, rev, submodules } => {
                git::check_spelling(url, rev)?;
                let kept = saved.filter(|_| !self.options.update.covers(name));
                lookup.git(rev, submodules, self.given.get(name).or(kept))?
            }
            Source::Archive { sha256, .. } => lookup.archive(sha256)?,
        };
        self.given.insert(name.to_owned(), found.pin);
        Ok(found.tree)
    }

    /// Writes the lock file if its entries have changed, and removes it if none is left.
    ///
    /// With `prune`, entries whose names it rejects are dropped.
    pub fn save(&mut self, prune: Option<&dyn Fn(&str) -> bool>) -> Result<(), Error> {
        if self.given.is_empty() && prune.is_none() {
            return Ok(());
        }
        let saved = read_once(&mut self.saved, &self.lock)?;
        let keeps = |name: &str| prune.is_none_or(|keeps| keeps(name));
        self.given.retain(|name, _| keeps(name));
        let mut changed = self.given.clone();
        changed.retain(|name, pin| saved.get(name) != Some(pin));
        match saved.keys().find(|name| !keeps(name)) {
            Some(unused) if self.options.locked => {
                let why = format!("pins `{unused}`, which is no longer used");
                return Err(out_of_date(&self.lock.path, &why));
            }
            None if changed.is_empty() => return Ok(()),
            _ => {}
        }
        self.saved = Some(self.lock.change(|pins| {
            pins.extend(changed);
            pins.retain(|name, _| keeps(name));
        })?);
        Ok(())
    }
}

impl Lookup<'_> {
    /// `known` is an earlier pin of this name, which holds if it is for the same source.
    fn git(
        mut self,
        rev: &str,
        submodules: &Submodules,
        known: Option<&Pin>,
    ) -> Result<Found, Error> {
        let url = self.address.to_string();
        let commit_of = |pin: Option<&Pin>| match pin {
            Some(Pin::Git { url: old_url, rev: old_rev, commit })
                if *old_url == url && old_rev == rev =>
            {
                Some(commit.clone())
            }
            _ => None,
        };
        let pin_at = |commit| Pin::Git { url: url.clone(), rev: rev.to_owned(), commit };
        self.check_locked(commit_of(self.saved).is_some())?;
        let commit = Commit::parse(rev).or(commit_of(known));
        let place = commit.as_ref().map(|commit| self.store.place_of_commit(commit, submodules));
        if let Some((commit, place)) = commit.as_ref().zip(place)
            && let Some(tree) = self.intact(&place, Key::Git)?
        {
            let pin = pin_at(commit.clone());
            self.check_locked(self.saved == Some(&pin))?;
            return Ok(Found { pin, tree });
        }
        let missing = match &commit {
            Some(commit) => format!("commit {commit} of `{}`", self.address),
            None => format!("the commit that `{rev}` means in `{}`", self.address),
        };
        self.start(Key::Git, &missing)?;
        let commit = git::fetch(&self.address, rev, commit, submodules, self.store, &mut self.job)?;
        let tree = self.finish(&self.store.place_of_commit(&commit, submodules))?;
        let pin = pin_at(commit);
        self.check_locked(self.saved == Some(&pin))?;
        Ok(Found { pin, tree })
    }

    fn archive(mut self, sha256: &str) -> Result<Found, Error> {
        let sha256 = Sha256::parse(sha256).ok_or_else(|| {
            let fix = "give the 64 hexadecimal digits that `sha256sum` prints for the archive";
            Error::at(Key::Sha256, format!("`{sha256}` is no SHA-256; {fix}"))
        })?;
        let place = self.store.place_of_archive(&sha256);
        let pin = Pin::Archive { url: self.address.to_string(), sha256: sha256.clone() };
        self.check_locked(self.saved == Some(&pin))?;
        if let Some(tree) = self.intact(&place, Key::Url)? {
            return Ok(Found { pin, tree });
        }
        self.start(Key::Url, &format!("the archive `{}`", self.address))?;
        self.store.fill(&place, &mut self.job, |work, job| {
            download_and_unpack(&self.address, &sha256, work, job)
        })?;
        Ok(Found { pin, tree: self.finish(&place)? })
    }

    /// The canonical directory of the tree at `place`, unless it must be fetched.
    fn intact(&mut self, place: &Path, key: Key) -> Result<Option<PathBuf>, Error> {
        let condition = match self.checked.contains(place) {
            true => Condition::Intact,
            false => self.store.check(place, &mut self.job)?,
        };
        match condition {
            Condition::Intact => {
                self.checked.insert(place.to_owned());
                Ok(place.canonicalize().ok())
            }
            Condition::Absent => Ok(None),
            Condition::Damaged(damage) if self.options.offline => {
                let (name, place) = (self.job.name, place.display());
                let fix = "run `cubuild fetch` without `--offline` to get it again";
                let message = format!(
                    "the copy of `{name}` in `{place}` is damaged ({damage}), and cubuild is offline; {fix}"
                );
                Err(Error::at(key, message))
            }
            Condition::Damaged(damage) => {
                self.job.announce_restoring(damage);
                Ok(None)
            }
        }
    }

    fn check_locked(&self, lock_agrees: bool) -> Result<(), Error> {
        if lock_agrees || !self.options.locked {
            return Ok(());
        }
        let why = match self.saved {
            Some(_) => format!("pins `{}` to something else", self.job.name),
            None => format!("does not pin `{}`", self.job.name),
        };
        Err(out_of_date(self.lock, &why))
    }

    /// Announces the fetch of `missing`, if it is allowed.
    fn start(&mut self, key: Key, missing: &str) -> Result<(), Error> {
        let name = self.job.name.to_owned();
        if self.options.offline {
            let fix = "run `cubuild fetch` without `--offline` to get it";
            return Err(Error::at(
                key,
                format!("`{name}` needs {missing}, but cubuild is offline; {fix}"),
            ));
        }
        self.job.check_cancelled()?;
        (self.job.progress)(Progress::Started { name, url: self.address.to_string() });
        Ok(())
    }

    fn finish(&mut self, place: &Path) -> Result<PathBuf, Error> {
        let tree = place.canonicalize().map_err(Error::io("find", place))?;
        self.checked.insert(place.to_owned());
        (self.job.progress)(Progress::Finished { name: self.job.name.to_owned() });
        Ok(tree)
    }
}

fn read_once<'a>(saved: &'a mut Option<Pins>, lock: &LockFile) -> Result<&'a Pins, Error> {
    match saved {
        Some(pins) => Ok(pins),
        None => Ok(saved.insert(lock.read()?)),
    }
}

fn out_of_date(lock: &Path, why: &str) -> Error {
    let fix = "run `cubuild fetch` without `--locked`, and commit the file";
    Error::new(format!("`{}` {why}, and may not be changed; {fix}", lock.display()))
}

#[cfg(feature = "archives")]
use crate::archive::download_and_unpack;

#[cfg(not(feature = "archives"))]
fn download_and_unpack(
    address: &Address,
    _: &Sha256,
    _: &Path,
    _: &mut Job<'_>,
) -> Result<PathBuf, Error> {
    let fix = "turn on the feature `archives` of the crate cubuild, or run `cubuild fetch`";
    Err(Error::at(Key::Url, format!("this program cannot download `{address}`; {fix}")))
}
