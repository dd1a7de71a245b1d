//! Where the trees of remote dependencies come from: the store, their servers, or a local override.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cubuild_fetch::{Fetcher, Options, Source, Update};
use cubuild_os::path_text;
use cuda_model::internal::near_miss;
use cuda_model::{Cancel, Environment};

use crate::error::{Error, RequestError};
use crate::events::{Listener, LoadEvent};
use crate::watched::Watched;

const LOCK_FILE: &str = "cubuild.lock";
const OVERRIDE: &str = "CUBUILD_OVERRIDE";

/// What the user has said about dependencies.
#[derive(Debug, Clone, Default)]
pub(crate) struct TreeChoices {
    pub(crate) offline: bool,
    pub(crate) locked: bool,
    pub(crate) update: Update,
    pub(crate) overrides: Vec<(String, PathBuf)>,
}

/// The source trees of the dependencies of one load.
pub(crate) struct Trees {
    fetcher: Fetcher,
    lock: PathBuf,
    listener: Listener,
    /// The absolute path of each override.
    overrides: BTreeMap<String, String>,
    /// The dependencies that the user has named, which must exist.
    named: Vec<String>,
    /// The files, folders and variables that the trees so far depend on.
    watched: Watched,
}

impl Trees {
    /// Reads the overrides and the variables. It touches no file.
    pub(crate) fn new(
        root: &Path,
        choices: &TreeChoices,
        env: &Environment,
        listener: &Listener,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let mut overrides = BTreeMap::new();
        for entry in env.get_os(OVERRIDE).into_iter().flat_map(std::env::split_paths).map(path_text)
        {
            let wrong = || RequestError::Variable {
                name: OVERRIDE,
                fix: format!("write `{entry}` like `NAME=DIR`"),
            };
            let (name, dir) = entry.split_once('=').ok_or_else(wrong)?;
            overrides.insert(name.to_owned(), path_text(root.join(dir)));
        }
        for (name, dir) in &choices.overrides {
            overrides.insert(
                name.clone(),
                path_text(std::path::absolute(dir).map_err(Error::io("find", dir))?),
            );
        }
        let mut named: Vec<String> =
            choices.overrides.iter().map(|(name, _)| name.clone()).collect();
        if let Update::Only(names) = &choices.update {
            named.extend_from_slice(names);
        }
        // Cargo spells its own switch as `true` or `false`.
        let is_on = |name| env.switch(name) == Some(true) && env.get(name) != Some("false");
        let options = Options {
            offline: choices.offline || is_on("CUBUILD_OFFLINE") || is_on("CARGO_NET_OFFLINE"),
            locked: choices.locked,
            update: choices.update.clone(),
            cancel: cancel.clone(),
        };
        let lock = root.join(LOCK_FILE);
        let fetcher =
            Fetcher::new(env.clone(), cuda_toolchain::cache_dir(env), lock.clone(), options);
        Ok(Self {
            fetcher,
            lock,
            listener: listener.clone(),
            overrides,
            named,
            watched: Watched::default(),
        })
    }

    /// The folder that the user has put in the place of a dependency.
    pub(crate) fn replacement(&mut self, name: &str) -> Option<String> {
        self.watched.variables.insert(OVERRIDE.to_owned());
        self.overrides.get(name).cloned()
    }

    pub(crate) fn fetch(
        &mut self,
        name: &str,
        source: &Source,
    ) -> Result<PathBuf, cubuild_fetch::Error> {
        let listener = &self.listener;
        let dir = self
            .fetcher
            .tree(name, source, &mut |progress| listener.tell(LoadEvent::Fetch(progress)))?;
        self.watched.files.insert(path_text(&self.lock));
        // The user may delete the store.
        self.watched.dirs.insert(path_text(&dir));
        self.watched.fetched_trees.insert(dir.clone());
        self.watched.variables.extend(["CUBUILD_OFFLINE", "CUBUILD_CACHE_DIR"].map(str::to_owned));
        Ok(dir)
    }

    /// Brings the lock file up to date. If `declared` is not complete, no pin is dropped.
    pub(crate) fn finish(
        mut self,
        declared: &BTreeMap<String, bool>,
        is_complete: bool,
    ) -> Result<Watched, Error> {
        if let Some(name) = self.named.iter().find(|name| !declared.contains_key(*name)) {
            let fix = near_miss(name, declared.keys().map(String::as_str));
            let fix =
                fix.unwrap_or_else(|| "give the name of a `[dependency.NAME]` table".to_owned());
            return Err(RequestError::UnknownDependency { name: name.clone(), fix }.into());
        }
        let keeps = |name: &str| declared.get(name) == Some(&true);
        self.fetcher.save(if is_complete { Some(&keeps) } else { None })?;
        Ok(self.watched)
    }
}
