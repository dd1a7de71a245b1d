//! `launch`: the fast path in front of another build system's compilers.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::Command;

use cubuild::Config;
use cubuild::direct::{Direct, Launch};
use cubuild::model::{BuildError, Event};

use crate::error::Error;
use crate::foreground;
use crate::session::{Session, given};
use crate::tally::Tally;

/// The variable that bounds how many compilers all launches together run at once.
pub(crate) const JOBS_VARIABLE: &str = "CUBUILD_JOBS";

pub(crate) const EXPLAIN_VARIABLE: &str = "CUBUILD_EXPLAIN";

pub(crate) const VERIFY_VARIABLE: &str = "CUBUILD_VERIFY";

pub(crate) fn launch(session: &Session, command: &[OsString]) -> Result<u8, Error> {
    let config = Config::new(session.env.clone());
    let args: Option<Vec<String>> =
        command.iter().map(|arg| arg.to_str().map(str::to_owned)).collect();
    let dir = std::env::current_dir().ok().filter(|dir| dir.to_str().is_some());
    let Some((args, dir)) = args.zip(dir) else {
        return pass_through(
            session,
            foreground::command(command, &session.env),
            "a path is not UTF-8",
        );
    };
    let why = match config.launch(&args, &dir) {
        Ok(launch) => match compile_and_link(session, &config, &launch, &dir)? {
            Ok(status) => return Ok(status),
            Err(why) => why,
        },
        Err(why) => why,
    };
    let (args, env) = config.mended(&args, &dir).unwrap_or((args, session.env.clone()));
    pass_through(session, foreground::command(&args, &env), &why)
}

fn pass_through(session: &Session, mut command: Command, why: &str) -> Result<u8, Error> {
    if explains(session) {
        tell!("cubuild: passed through: {why}");
    }
    Tally::of_passing_through(why).record(&session.env);
    foreground::hand_over(&mut command)
        .map_err(|error| BuildError::io("run", command.get_program())(error).into())
}

/// The command's status, or why it must be run as it is.
fn compile_and_link(
    session: &Session,
    config: &Config,
    launch: &Launch,
    dir: &Path,
) -> Result<Result<u8, String>, Error> {
    let verify = session.env.get(VERIFY_VARIABLE).is_some_and(|value| value != "0");
    let direct = config.direct()?.cancel(session.cancel_unless_ignored()).verify(verify);
    let direct = given(direct, session.jobserver.clone(), Direct::jobserver);
    let direct = given(direct, jobs(session)?, Direct::jobs);
    let mut events = |event| match event {
        Event::Explained { text, .. } if explains(session) => tell!("cubuild: {text}"),
        Event::Notice(text) => tell!("cubuild: {text}"),
        _ => {}
    };
    let launched = direct.reserve(launch).and_then(|reservation| {
        let launched = direct.launch(&reservation, std::io::stderr().is_terminal(), &mut events)?;
        Ok((reservation, launched))
    });
    let (reservation, launched) = match (launched, session.signal()) {
        (Ok(both), None) => both,
        (Err(why), None) => return Ok(Err(why.to_string())),
        (launched, Some(signal)) => {
            drop(launched);
            return Ok(Ok(foreground::end_by(signal)));
        }
    };
    Tally::from(&launched).record(&session.env);
    drop(std::io::stderr().write_all(launched.printed.as_bytes()));
    match config.link_of(launch, dir).filter(|_| launched.status == 0) {
        Some((args, env)) => {
            let status = foreground::run(&mut foreground::command(&args, &env));
            drop(reservation);
            Ok(Ok(foreground::end_as(status.map_err(BuildError::io("run", &args[0]))?)))
        }
        None => Ok(Ok(u8::try_from(launched.status).unwrap_or(1))),
    }
}

fn explains(session: &Session) -> bool {
    session.env.get(EXPLAIN_VARIABLE).is_some()
}

fn jobs(session: &Session) -> Result<Option<usize>, Error> {
    let read = |text: &str| {
        text.trim().parse().ok().filter(|jobs| *jobs > 0).ok_or_else(|| {
            let fix = format!("write `{text}` as a number from 1 on");
            cubuild::RequestError::Variable { name: JOBS_VARIABLE, fix }.into()
        })
    };
    session.env.get(JOBS_VARIABLE).map(read).transpose()
}
