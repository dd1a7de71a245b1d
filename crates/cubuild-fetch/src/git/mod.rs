//! Putting a commit of a git repository into the store, with its submodules.
//!
//! The tree keeps a `.git`, and so does each submodule. A dependency's own command may run
//! `git rev-parse HEAD` or `git log -1`, and would otherwise fail or describe another repository.
//! That `.git` holds the one commit, and no history, tag or address. So it is the same however the
//! commit was named or fetched, and no credential is stored.
//!
//! Submodules are fetched as their parent is, and not by `git submodule`, which would store their
//! addresses and check them out with the user's settings.

mod command;
mod server;
mod submodules;

use std::path::Path;

use self::command::Git;
use self::server::History;
use crate::address::Address;
use crate::error::{Error, Key};
use crate::job::Job;
use crate::pin::{Commit, is_hex};
use crate::selection::Submodules;
use crate::store::Store;

/// Git takes no fewer digits for a commit.
const SHORTEST_COMMIT: usize = 4;
const DEEPEST_SUBMODULE: usize = 16;

const LEAVING_OUT: &str =
    "if the build does not need it, write `submodules = false`, or list the paths that it needs";

/// Refuses what git would take for an option, a pattern or an expression.
pub(crate) fn check_spelling(url: &str, rev: &str) -> Result<(), Error> {
    if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
        let message = "this is no address of a git repository; give a URL or a path that does not start with `-`";
        return Err(Error::at(Key::Git, message));
    }
    let is_special = |letter: char| letter.is_control() || " ~^:?*[\\".contains(letter);
    if rev.is_empty() || rev.starts_with('-') || rev.contains(is_special) {
        let message = format!("`{rev}` is no revision; give a commit, a tag or a branch");
        return Err(Error::at(Key::Rev, message));
    }
    Ok(())
}

/// Puts `known` into the store, or else the commit that `rev` means now, and returns that commit.
pub(crate) fn fetch(
    address: &Address,
    rev: &str,
    known: Option<Commit>,
    submodules: &Submodules,
    store: &Store,
    job: &mut Job<'_>,
) -> Result<Commit, Error> {
    let fill = |commit: Commit, history: Option<History>, job: &mut Job<'_>| {
        store.fill(&store.place_of_commit(&commit, submodules), job, |work, job| {
            let git = Git { address: address.clone(), work, may_be_local: true };
            let tree = work.join("tree");
            let wanted = Wanted { commit: &commit, rev: Some(rev), submodules, depth: 0 };
            check_out(&git, &wanted, history, &tree, job)?;
            Ok(tree)
        })?;
        Ok(commit)
    };
    if let Some(commit) = known {
        return fill(commit, None, job);
    }
    let workspace = store.workspace(&format!("{address} {rev}"), job)?;
    let git = Git { address: address.clone(), work: workspace.path(), may_be_local: true };
    let refs = server::list_refs(&git, rev, job)?;
    if let Some(commit) = server::commit_named(&refs, rev) {
        return fill(commit, None, job);
    }
    if rev.len() < SHORTEST_COMMIT || !is_hex(rev) {
        let message = format!("`{address}` has no branch or tag `{rev}`; check the spelling");
        return Err(Error::at(Key::Rev, message));
    }
    // No server completes a short commit, so the whole history must be searched here.
    let format = server::object_format(&git, refs, job)?;
    let history = History::fetch(&git, None, format, job)?;
    let commit = history.find(&git, rev, job)?.ok_or_else(|| {
        let fix = "check the digits, or give more of them";
        Error::at(Key::Rev, format!("`{address}` has no commit that `{rev}` alone means; {fix}"))
    })?;
    fill(commit, Some(history), job)
}

/// A commit to check out.
struct Wanted<'a> {
    commit: &'a Commit,
    /// How the manifest names it. A submodule has no such name.
    rev: Option<&'a str>,
    submodules: &'a Submodules,
    /// The number of repositories that it is a submodule of.
    depth: usize,
}

/// `history` is the repository's, if that has been fetched already.
fn check_out(
    git: &Git<'_>,
    wanted: &Wanted<'_>,
    mut history: Option<History>,
    dir: &Path,
    job: &mut Job<'_>,
) -> Result<(), Error> {
    let commit = wanted.commit;
    server::init(git, dir, commit.object_format(), job)?;
    if history.is_none() && server::fetch_shallow(git, dir, commit, job).is_err() {
        job.check_cancelled()?;
        history = Some(History::fetch(git, wanted.rev, commit.object_format(), job)?);
    }
    if let Some(history) = history {
        if history.find(git, commit.as_str(), job)?.as_ref() != Some(commit) {
            return Err(no_such_commit(git, wanted, job.name));
        }
        history.copy_commit(git, commit, dir, job)?;
    }
    git.local(dir, &["checkout", "--quiet", "--detach", commit.as_str()], job)?;
    // The id of an annotated tag can be fetched and checked out too, but is not the tree's commit.
    if git.local(dir, &["rev-parse", "HEAD"], job)?.trim() != commit.as_str() {
        return Err(no_such_commit(git, wanted, job.name));
    }
    let record = dir.join(".git/FETCH_HEAD");
    cubuild_os::remove_file(&record).map_err(Error::io("remove", &record))?;

    for submodule in submodules::list(git, dir, wanted.submodules, job)? {
        let lead = format!("in the submodule `{}` of `{}`", submodule.path, git.address);
        check_out_submodule(git, &submodule, wanted.depth + 1, dir, job).map_err(|error| {
            let error = error.within(Key::Git, &lead);
            if wanted.depth == 0 { error.with_advice(LEAVING_OUT) } else { error }
        })?;
    }
    Ok(())
}

fn check_out_submodule(
    parent: &Git<'_>,
    submodule: &submodules::Submodule,
    depth: usize,
    parent_dir: &Path,
    job: &mut Job<'_>,
) -> Result<(), Error> {
    let dir = parent_dir.join(&submodule.path);
    if depth > DEEPEST_SUBMODULE {
        return Err(Error::new(format!(
            "submodules are nested more than {DEEPEST_SUBMODULE} deep"
        )));
    }
    // Where names ignore case, a link of the repository can stand in the submodule's place.
    if dir.ancestors().take_while(|above| *above != parent_dir).any(Path::is_symlink) {
        return Err(Error::new("its path leads through a link"));
    }
    // A repository from a server must not bring in the files of this machine.
    let git = Git {
        address: parent.address.of_submodule(&submodule.url),
        work: parent.work,
        may_be_local: parent.may_be_local && parent.address.is_local(),
    };
    let (commit, submodules) = (&submodule.commit, &submodule.nested);
    check_out(&git, &Wanted { commit, rev: None, submodules, depth }, None, &dir, job)
}

fn no_such_commit(git: &Git<'_>, wanted: &Wanted<'_>, name: &str) -> Error {
    let fix = match wanted.rev {
        Some(rev) if Commit::parse(rev).is_none() => {
            format!("`cubuild fetch --update {name}` pins what `{rev}` means now")
        }
        _ => "check that it is a commit, and that it was pushed".to_owned(),
    };
    Error::at(Key::Rev, format!("`{}` has no commit {}; {fix}", git.address, wanted.commit))
}
