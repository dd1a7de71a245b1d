//! `launch`: the fast path in front of another build system's compilers.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::Path;

use cubuild::Config;
use cubuild::direct::Direct;
use cubuild::launch::{for_emulator, launch_lazily};
use cubuild::model::{BuildError, Environment, Event};

use crate::error::Error;
use crate::foreground;
use crate::session::{Session, given};

/// The variable that bounds how many compilers all launches together run at once.
pub(crate) const JOBS_VARIABLE: &str = "CUBUILD_JOBS";

pub(crate) const EXPLAIN_VARIABLE: &str = "CUBUILD_EXPLAIN";

pub(crate) const VERIFY_VARIABLE: &str = "CUBUILD_VERIFY";

pub(crate) const HIDE_PATHS_VARIABLE: &str = "CUBUILD_HIDE_PATHS";

pub(crate) fn launch(session: &Session, lazy: bool, command: &[OsString]) -> Result<u8, Error> {
    let mut events = |event| match event {
        Event::Explained { text, .. } if explains(session) => tell!("cubuild: {text}"),
        Event::Notice(text) => tell!("cubuild: {text}"),
        _ => {}
    };
    let has_terminal = std::io::stderr().is_terminal();
    let text: Option<Vec<String>> =
        command.iter().map(|word| Some(word.to_str()?.to_owned())).collect();
    let (command, env) =
        match text.and_then(|text| for_emulator(&text, Path::new("."), &session.env)) {
            Some((changed, env)) => (changed.into_iter().map(OsString::from).collect(), env),
            None => (command.to_vec(), session.env.clone()),
        };
    let launched = launch_lazily(
        &env,
        || direct(session, &env, lazy),
        &command,
        Path::new("."),
        has_terminal,
        &mut events,
    );
    if let Some(signal) = session.signal() {
        drop(launched);
        return Ok(foreground::end_by(signal));
    }
    let mut launched = launched?;
    drop(std::io::stderr().write_all(launched.printed.as_bytes()));
    let Some(mut remaining) = launched.remaining.take() else {
        return Ok(u8::try_from(launched.status).unwrap_or(1));
    };
    let cannot_run = BuildError::io("run", remaining.get_program().to_owned());
    if let Some(why) = &launched.passed_through {
        if explains(session) {
            tell!("cubuild: passed through: {why}");
        }
        return Ok(foreground::hand_over(&mut remaining).map_err(cannot_run)?);
    }
    let status = foreground::run(&mut remaining);
    drop(launched);
    Ok(foreground::end_as(status.map_err(cannot_run)?))
}

fn direct(session: &Session, env: &Environment, lazy: bool) -> Result<Direct, Error> {
    let verify = session.env.switch(VERIFY_VARIABLE).unwrap_or(false);
    let config = given(Config::new(env.clone()), lazy.then_some(true), Config::lazy);
    let direct = given(config, std::env::current_exe().ok(), Config::program).direct()?;
    let direct = direct.cancel(session.cancel_unless_ignored()).verify(verify);
    let direct = direct.hide_paths(session.env.switch(HIDE_PATHS_VARIABLE).unwrap_or(false));
    let direct = given(direct, session.jobserver.clone(), Direct::jobserver);
    Ok(given(direct, jobs(session)?, Direct::jobs))
}

fn explains(session: &Session) -> bool {
    session.env.get(EXPLAIN_VARIABLE).is_some()
}

pub(crate) fn jobs(session: &Session) -> Result<Option<usize>, Error> {
    let read = |text: &str| {
        text.trim().parse().ok().filter(|jobs| *jobs > 0).ok_or_else(|| {
            let fix = format!("write `{text}` as a number from 1 on");
            cubuild::RequestError::Variable { name: JOBS_VARIABLE, fix }.into()
        })
    };
    session.env.get(JOBS_VARIABLE).map(read).transpose()
}
