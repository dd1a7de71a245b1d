//! What is asked of a git server: the commit of a name, one commit, or the whole history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cubuild_os::{Scratch, path_text};

use super::command::Git;
use crate::error::{Error, Key};
use crate::job::Job;
use crate::pin::Commit;

/// The commits of a server's refs, by the refs' full names.
pub(super) type Refs = BTreeMap<String, Commit>;

/// A private copy of all branches and tags of a repository.
pub(super) struct History {
    dir: PathBuf,
}

/// The server's `HEAD`, and those of its refs whose names end with `rev`.
pub(super) fn list_refs(git: &Git<'_>, rev: &str, job: &mut Job<'_>) -> Result<Refs, Error> {
    matching_refs(git, &[rev, &format!("{rev}^{{}}"), "HEAD"], job)
}

/// The hash function of the server's repository, of whose refs some may be `known` already.
pub(super) fn object_format(
    git: &Git<'_>,
    known: Refs,
    job: &mut Job<'_>,
) -> Result<&'static str, Error> {
    // A server lists no `HEAD` if its default branch does not exist.
    let refs = if known.is_empty() { matching_refs(git, &[], job)? } else { known };
    Ok(refs.values().next().map_or("sha1", Commit::object_format))
}

/// Without patterns, all refs are listed.
fn matching_refs(git: &Git<'_>, patterns: &[&str], job: &mut Job<'_>) -> Result<Refs, Error> {
    let args = [&["ls-remote", "--", git.address.with_credentials()], patterns].concat();
    let listing = git.remote(None, &args, job).map_err(|error| unreadable(git, error))?;
    let refs = listing.lines().filter_map(|line| {
        let (id, name) = line.split_once('\t')?;
        Some((name.to_owned(), Commit::parse(id)?))
    });
    Ok(refs.collect())
}

/// As in git, a tag wins over a branch of the same name. `^{}` marks an annotated tag's commit.
pub(super) fn commit_named(refs: &Refs, rev: &str) -> Option<Commit> {
    let names = ["", "refs/", "refs/tags/", "refs/heads/"].map(|folder| format!("{folder}{rev}"));
    names.iter().find_map(|name| refs.get(&format!("{name}^{{}}")).or(refs.get(name))).cloned()
}

/// Makes an empty repository at `dir`, for objects whose ids have the given format.
pub(super) fn init(
    git: &Git<'_>,
    dir: &Path,
    format: &str,
    job: &mut Job<'_>,
) -> Result<(), Error> {
    let (dir, option) = (path_text(dir), format!("--object-format={format}"));
    let mut args = vec!["init", "--quiet", "--template=", &dir];
    // Git before 2.29 lacks the option, so SHA-1 is chosen by a setting that every command gets.
    if format != "sha1" {
        args.push(&option);
    }
    git.local(git.work, &args, job).map(drop)
}

/// Fetches one commit without its history into the repository at `dir`. Not every server allows it.
pub(super) fn fetch_shallow(
    git: &Git<'_>,
    dir: &Path,
    commit: &Commit,
    job: &mut Job<'_>,
) -> Result<(), Error> {
    git.remote(Some(dir), &shallow_fetch(git.address.with_credentials(), commit), job).map(drop)
}

fn shallow_fetch<'a>(url: &'a str, commit: &'a Commit) -> Vec<&'a str> {
    let options = ["--progress", "--no-tags", "--recurse-submodules=no", "--depth=1"];
    [&["fetch"][..], &options, &["--", url, commit.as_str()]].concat()
}

impl History {
    /// `rev` is fetched too if it is a full name outside branches and tags, as a pull request's is.
    pub(super) fn fetch(
        git: &Git<'_>,
        rev: Option<&str>,
        format: &str,
        job: &mut Job<'_>,
    ) -> Result<Self, Error> {
        let dir = Scratch::dir_in(git.work, "").map_err(Error::io("write in", git.work))?.keep();
        init(git, &dir, format, job)?;
        let mut args = vec!["fetch", "--progress", "--no-tags", "--recurse-submodules=no"];
        args.extend(["--update-shallow", "--", git.address.with_credentials()]);
        args.extend(["+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*"]);
        args.extend(rev.filter(|rev| rev.starts_with("refs/")));
        git.remote(Some(&dir), &args, job).map_err(|error| unreadable(git, error))?;
        Ok(Self { dir })
    }

    /// The one commit that this full or short id means, if there is just one.
    pub(super) fn find(
        &self,
        git: &Git<'_>,
        id: &str,
        job: &mut Job<'_>,
    ) -> Result<Option<Commit>, Error> {
        let args = ["rev-parse", "--quiet", "--verify", &format!("{id}^{{commit}}")];
        let found = git.local(&self.dir, &args, job);
        job.check_cancelled()?;
        Ok(found.ok().and_then(|text| Commit::parse(text.trim())))
    }

    /// Gives the repository at `dir` what a shallow fetch from the server would have given it.
    pub(super) fn copy_commit(
        &self,
        git: &Git<'_>,
        commit: &Commit,
        dir: &Path,
        job: &mut Job<'_>,
    ) -> Result<(), Error> {
        git.local(&self.dir, &["update-ref", "refs/heads/wanted", commit.as_str()], job)?;
        git.local(dir, &shallow_fetch(&path_text(&self.dir), commit), job).map(drop)
    }
}

fn unreadable(git: &Git<'_>, error: Error) -> Error {
    let fix = "check the address, and that git can read it without asking you anything";
    error.within(Key::Git, &format!("cannot fetch `{}`; {fix}", git.address))
}
