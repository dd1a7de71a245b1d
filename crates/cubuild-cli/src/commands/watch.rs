//! `watch`: another command of cubuild, again after each change.
//!
//! That command is a process of its own. So a build that an edit has outdated ends as it would on Ctrl-C,
//! and a program that `run` starts has the terminal.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use cubuild::model::BuildError;
use cubuild::watch::Watcher;
use cubuild_os::{Ending, Exit, Strays};
use serde_json::json;

use crate::error::Error;
use crate::options::Options;
use crate::output::json::emit;
use crate::session::Session;

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// How long a program has to end when it is asked to.
const PATIENCE: Duration = Duration::from_secs(2);

/// `args` start with the command's name, and `options` are what they say. `start` is where they were given.
pub(crate) fn watch(
    session: &Session,
    args: &[OsString],
    options: &Options,
    start: &Path,
) -> Result<u8, Error> {
    let config = session.config(options)?;
    let load = || session.load(options, false).map(|(_, loaded)| loaded);
    let mut watcher = match &options.single_file {
        Some(file) => Watcher::of_file(&file.path, load)?,
        None => Watcher::of_project(&config, &session.root()?, load)?,
    };
    let program = std::env::current_exe().map_err(BuildError::io("find", "cubuild"))?;
    let mut command = Command::new(&program);
    command.arg(&args[0]).arg("--list-inputs").arg(watcher.list()).args(&args[1..]);
    let keep_warm = session.env.get("CUBUILD_KEEP_WARM").unwrap_or("1");
    command.current_dir(start).env_clear().envs(session.env.revealed().iter());
    command.env("CUBUILD_KEEP_WARM", keep_warm);
    cubuild_os::end_with_parent(&mut command, Ending::Ask);

    let (cancel, mut has_warned) = (session.cancel_on_signal(), false);
    loop {
        watcher.begin_run();
        let mut child = Some(command.spawn().map_err(BuildError::io("run", &program))?);
        let changed = loop {
            if let Some(text) = watcher.warning().filter(|_| !has_warned) {
                tell!("warning: {text}");
                has_warned = true;
            }
            if let Some(status) = child.as_mut().and_then(|child| child.try_wait().ok()?) {
                child = None;
                watcher.end_run();
                show_end(Exit::code_of(status), options);
            }
            match watcher.next_change(LOOK_EVERY) {
                _ if cancel.is_cancelled() => break None,
                None => {}
                changed => break changed,
            }
        };
        let was_running = child.is_some();
        child.into_iter().for_each(|child| stop(child, &program));
        let Some(changed) = changed else { return Ok(session.signal_status().unwrap_or(130)) };
        watcher.settle();
        show_change(&changed, was_running, options);
    }
}

fn show_end(status: i32, options: &Options) {
    match status {
        _ if options.json() => emit("watch", json!({ "state": "waiting", "status": status })),
        0 => tell!("watch: waiting for a change"),
        _ => tell!("watch: ended with status {status}; waiting for a change"),
    }
}

fn show_change(path: &Path, was_running: bool, options: &Options) {
    if options.json() {
        let path = path.to_string_lossy();
        return emit(
            "watch",
            json!({ "state": "changed", "path": path, "cancelled": was_running }),
        );
    }
    let shown = path.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(path);
    let consequence = if was_running { ", so the last run was cancelled" } else { "" };
    tell!("watch: {} changed{consequence}", shown.display());
}

/// Ends a run. cubuild ends its own children, but a program that has taken its place may not.
fn stop(mut child: Child, cubuild: &Path) {
    let is_replaced = std::fs::read_link(format!("/proc/{}/exe", child.id()))
        .is_ok_and(|program| program != cubuild);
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
