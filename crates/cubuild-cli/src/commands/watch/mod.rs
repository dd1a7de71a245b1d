//! `watch`: another command of cubuild, again after each change.
//!
//! That command is a process of its own. So a build that an edit has outdated ends as it would on Ctrl-C,
//! and a program that `run` starts has the terminal.

mod files;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use cubuild::Manifest;
use cubuild::model::{BuildError, Cancel};
use cubuild_os::{Digest, Exit, Strays};
use notify::event::{AccessKind, AccessMode, EventKind};
use serde_json::json;

use self::files::{Files, Impact};
use crate::building::listing::{self, Listing};
use crate::error::Error;
use crate::options::Options;
use crate::output::json::emit;
use crate::session::Session;

/// One save is several events. The run starts once there has been none for this long.
const QUIET: Duration = Duration::from_millis(20);

/// It starts at the latest this long after the first, even if files keep changing.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// How long a program has to end when it is asked to.
const PATIENCE: Duration = Duration::from_secs(2);

struct Watch<'a> {
    session: &'a Session,
    options: &'a Options,
    /// This program with the command's arguments.
    args: Vec<OsString>,
    files: Files,
    events: Receiver<notify::Result<notify::Event>>,
    /// The file into which the command lists its inputs.
    list: PathBuf,
    /// The paths that have changed in this run to no effect so far. The next listing may have them.
    undecided: BTreeSet<PathBuf>,
    /// What planning gives, if this run has ended before it could list anything.
    without_plan: Option<Digest>,
    cancel: Cancel,
}

/// `args` start with the command's name, and `options` are what they say. `start` is where they were given.
pub(crate) fn watch(
    session: &Session,
    args: &[OsString],
    options: &Options,
    start: &Path,
) -> Result<u8, Error> {
    let root = options.single_file.is_none().then(|| session.root()).transpose()?;
    let scratch = tempfile::tempdir().map_err(BuildError::io("create", "a temporary folder"))?;
    let list = scratch
        .path()
        .canonicalize()
        .map_err(BuildError::io("find", scratch.path()))?
        .join("inputs");
    let program = std::env::current_exe().map_err(BuildError::io("find", "cubuild"))?;
    let (sender, events) = mpsc::channel();
    let watcher = notify::recommended_watcher(sender).map_err(Error::Watch)?;

    let config = session.config(options)?;
    let outputs = root.iter().flat_map(|root| [root.join("build"), config.top_build_dir(root)]);
    let outputs = outputs.chain(cubuild::toolchain::cache_dir(&session.env)).collect();
    let mut files = Files::new(watcher, root, outputs);
    files.watch(list.parent().unwrap_or(&list));
    let single_file = options.single_file.iter().flat_map(|file| std::path::absolute(&file.path));
    files.take(
        Listing { files: single_file.map(cubuild_os::path_text).collect(), ..Listing::default() },
        i64::MAX,
    );
    let start_args = [program.into(), args[0].clone(), "--list-inputs".into(), list.clone().into()];
    let args = start_args.into_iter().chain(args[1..].iter().cloned()).collect();
    let (undecided, cancel) = (BTreeSet::new(), session.cancel_on_signal());
    Watch { session, options, args, files, events, list, undecided, without_plan: None, cancel }
        .run(start)
}

impl Watch<'_> {
    fn run(mut self, start: &Path) -> Result<u8, Error> {
        loop {
            let began = cubuild_os::file_clock();
            drop(std::fs::remove_file(&self.list));
            (self.files.listing, self.without_plan) = (None, None);
            self.undecided.clear();
            let mut command = crate::foreground::command(&self.args, &self.session.env.revealed());
            command
                .current_dir(start)
                .env("CUBUILD_KEEP_WARM", self.session.env.get("CUBUILD_KEEP_WARM").unwrap_or("1"));
            let child = cubuild_os::end_with_parent(&mut command, cubuild_os::Ending::Ask).spawn();
            let mut child = Some(child.map_err(BuildError::io("run", &self.args[0]))?);
            let changed = loop {
                if let Some(status) =
                    child.as_mut().and_then(|child| child.try_wait().ok()?).map(Exit::code_of)
                {
                    (child, self.without_plan) =
                        (None, (!self.list.exists()).then(|| self.planning_result()));
                    let text = if status == 0 {
                        String::new()
                    } else {
                        format!("ended with status {status}; ")
                    };
                    self.tell(
                        &format!("{text}waiting for a change"),
                        json!({ "state": "waiting", "status": status }),
                    );
                }
                match self.next_change(LOOK_EVERY, began) {
                    _ if self.cancel.is_cancelled() => break None,
                    None => {}
                    changed => break changed,
                }
            };
            let was_running = child.is_some();
            child.into_iter().for_each(|child| stop(child, &self.args[0]));
            let Some(changed) = changed else {
                return Ok(self.session.signal_status().unwrap_or(130));
            };
            let first = Instant::now();
            while first.elapsed() < LONGEST_WAIT && self.next_change(QUIET, began).is_some() {}
            let shown = changed
                .strip_prefix(std::env::current_dir().unwrap_or_default())
                .unwrap_or(&changed)
                .display()
                .to_string();
            let text = format!(
                "{shown} changed{}",
                if was_running { ", so the last run was cancelled" } else { "" }
            );
            self.tell(&text, json!({ "state": "changed", "path": changed.to_string_lossy(), "cancelled": was_running }));
        }
    }

    /// The next file whose change matters, if there is one within `time`. The last run began at `began`.
    fn next_change(&mut self, time: Duration, began: i64) -> Option<PathBuf> {
        if let Some(earlier) = self.without_plan {
            let paths = std::mem::take(&mut self.undecided);
            let known = paths
                .iter()
                .find(|path| self.files.was_listed(path) || path.ends_with(Manifest::FILE_NAME));
            if let Some(path) =
                known.or_else(|| paths.first().filter(|_| self.planning_result() != earlier))
            {
                return Some(path.clone());
            }
        }
        let (end, mut in_searched_dir) = (Instant::now() + time, None);
        while let Some(Ok(event)) =
            end.checked_duration_since(Instant::now()).map(|left| self.events.recv_timeout(left))
        {
            let Ok(event) = event else { continue };
            // Each header that a compiler opens is an event too.
            if matches!(event.kind, EventKind::Access(kind) if kind != AccessKind::Close(AccessMode::Write))
            {
                continue;
            }
            let mut changed = event.need_rescan().then(|| PathBuf::from("."));
            let mut paths = event.paths;
            if paths.contains(&self.list)
                && let Some(listing) = Listing::read(&self.list)
            {
                changed = changed.or(self.files.take(listing, began));
                paths = std::mem::take(&mut self.undecided).into_iter().collect();
            }
            for path in paths {
                match self.files.judge(&path) {
                    Impact::Outdated => changed = Some(path.clone()),
                    Impact::MayChangeProject => in_searched_dir = Some(path.clone()),
                    Impact::Nothing => {}
                }
                self.undecided.insert(path);
            }
            if changed.is_some() {
                return changed;
            }
        }
        in_searched_dir.filter(|_| self.project_has_changed())
    }

    /// The digest of the project, or of the reason why it has no plan.
    fn planning_result(&self) -> Digest {
        match self.session.plan(self.options) {
            Ok(plan) => listing::digest_of(&plan.loaded.project),
            Err(error) => Digest::of(error.to_string().as_bytes()),
        }
    }

    fn project_has_changed(&self) -> bool {
        let loaded = self.session.load(self.options, false).ok();
        let now = loaded.map(|(_, loaded)| listing::digest_of(&loaded.project));
        now != self.files.listing.as_ref().map(|listing| listing.project)
    }

    fn tell(&self, text: &str, fields: serde_json::Value) {
        match self.options.json() {
            true => emit("watch", fields),
            false => tell!("watch: {text}"),
        }
    }
}

/// Ends a run. cubuild ends its own children, but a program that has taken its place may not.
fn stop(mut child: Child, cubuild: impl AsRef<Path>) {
    let is_replaced = std::fs::read_link(format!("/proc/{}/exe", child.id()))
        .is_ok_and(|program| program != cubuild.as_ref());
    let strays = if is_replaced { Strays::below(child.id()) } else { Strays::default() };
    #[cfg(unix)]
    cubuild_os::send_signal(&child, signal_hook::consts::SIGTERM);
    let asked = Instant::now();
    while cfg!(unix)
        && asked.elapsed() < PATIENCE
        && child.try_wait().is_ok_and(|status| status.is_none())
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    drop((child.kill(), child.wait()));
    strays.kill();
}
