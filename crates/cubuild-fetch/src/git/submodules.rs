//! The submodules that a checked-out commit wants: where, from which address, and at which commit.

use std::collections::BTreeMap;
use std::path::Path;

use super::command::Git;
use crate::error::{Error, Key};
use crate::job::Job;
use crate::pin::Commit;
use crate::selection::Submodules;

/// The mode of an entry of git's index that stands for a submodule.
const SUBMODULE_MODE: &str = "160000 ";

pub(super) struct Submodule {
    /// It is relative to the checkout, and git has checked that it stays inside.
    pub(super) path: String,
    pub(super) url: String,
    pub(super) commit: Commit,
    /// Which of its own submodules are wanted.
    pub(super) nested: Submodules,
}

/// The submodules of the checkout in `dir` that are `wanted`.
///
/// As in `git submodule update`, one that has no address stays empty. So does one that says
/// `update = none`, unless the manifest names it.
pub(super) fn list(
    git: &Git<'_>,
    dir: &Path,
    wanted: &Submodules,
    job: &mut Job<'_>,
) -> Result<Vec<Submodule>, Error> {
    let (mut config, mut index) = (String::new(), String::new());
    if dir.join(".gitmodules").is_file() && *wanted != Submodules::at(&[]) {
        config = git.local(dir, &["config", "--file", ".gitmodules", "--null", "--list"], job)?;
        index = git.local(dir, &["ls-files", "--stage", "-z"], job)?;
    }
    let settings: BTreeMap<&str, &str> =
        config.split('\0').filter_map(|setting| setting.split_once('\n')).collect();
    let setting = |path: &str, key: &str| {
        let mut naming = settings.iter().filter(|(_, value)| value.trim_end_matches('/') == path);
        let section = naming.find_map(|(key, _)| key.strip_suffix(".path"))?;
        settings.get(format!("{section}.{key}").as_str()).copied()
    };
    let present = index.split('\0').filter_map(|entry| {
        let (id_and_stage, path) = entry.strip_prefix(SUBMODULE_MODE)?.split_once('\t')?;
        Some((path, setting(path, "url")?, Commit::parse(id_and_stage.split(' ').next()?)?))
    });
    let present: Vec<(&str, &str, Commit)> = present.collect();
    let paths: Vec<&str> = present.iter().map(|(path, ..)| *path).collect();
    if let Some(path) = wanted.unknown_path(&paths) {
        let known = if paths.is_empty() { "none".to_owned() } else { paths.join(", ") };
        let message = format!("`{}` has no submodule at `{path}`; it has {known}", git.address);
        return Err(Error::at(Key::Submodules, message));
    }
    let chosen = present.into_iter().filter_map(|(path, url, commit)| {
        let is_updated = setting(path, "update") != Some("none") || wanted.names(path);
        let nested = wanted.within(path).filter(|_| is_updated)?;
        Some(Submodule { path: path.to_owned(), url: url.to_owned(), commit, nested })
    });
    Ok(chosen.collect())
}
