//! The submodules that a checked-out commit wants: where, from which address, and at which commit.

use std::collections::BTreeMap;
use std::path::Path;

use super::command::Git;
use crate::error::Error;
use crate::job::Job;
use crate::pin::Commit;

/// The mode of an entry of git's index that stands for a submodule.
const SUBMODULE_MODE: &str = "160000 ";

pub(super) struct Submodule {
    /// It is relative to the checkout, and git has checked that it stays inside.
    pub(super) path: String,
    pub(super) url: String,
    pub(super) commit: Commit,
}

/// As in `git submodule update`, one that has no address or says `update = none` stays empty.
pub(super) fn list(git: &Git<'_>, dir: &Path, job: &mut Job<'_>) -> Result<Vec<Submodule>, Error> {
    if !dir.join(".gitmodules").is_file() {
        return Ok(Vec::new());
    }
    let config = git.local(dir, &["config", "--file", ".gitmodules", "--null", "--list"], job)?;
    let settings: BTreeMap<&str, &str> =
        config.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let url_of = |path: &str| {
        let mut naming = settings.iter().filter(|(_, value)| value.trim_end_matches('/') == path);
        let section = naming.find_map(|(key, _)| key.strip_suffix(".path"))?;
        let setting = |key: &str| settings.get(format!("{section}.{key}").as_str()).copied();
        setting("url").filter(|_| setting("update") != Some("none"))
    };
    let index = git.local(dir, &["ls-files", "--stage", "-z"], job)?;
    let submodules = index.split('\0').filter_map(|entry| {
        let (id_and_stage, path) = entry.strip_prefix(SUBMODULE_MODE)?.split_once('\t')?;
        let commit = Commit::parse(id_and_stage.split(' ').next()?)?;
        Some(Submodule { path: path.to_owned(), url: url_of(path)?.to_owned(), commit })
    });
    Ok(submodules.collect())
}
