//! `launch`: the fast path in front of another build system's nvcc.

use std::ffi::OsString;
use std::io::Write;

use cubuild::model::{BuildError, Event};
use cubuild::{Config, Error};

use crate::session::Session;

pub(crate) fn launch(session: &Session, command: &[OsString]) -> Result<u8, Error> {
    let explain = session.env.get("CUBUILD_EXPLAIN").is_some();
    let config = Config::new(session.env.clone());
    let args: Option<Vec<String>> =
        command.iter().map(|arg| arg.to_str().map(str::to_owned)).collect();
    let dir = std::env::current_dir().ok().filter(|dir| dir.to_str().is_some());
    let prepared = args
        .zip(dir)
        .ok_or_else(|| "a path is not UTF-8".to_owned())
        .and_then(|(args, dir)| config.launch(&args, &dir));
    let launch = match prepared {
        Ok(launch) => launch,
        Err(why) => {
            if explain {
                tell!("cubuild: passed through: {why}");
            }
            let handed =
                crate::run::hand_over(std::process::Command::new(&command[0]).args(&command[1..]));
            return handed.map_err(|error| BuildError::io("run", &command[0])(error).into());
        }
    };

    // The build system counts this process as one job. More must come from its jobserver.
    let direct = config.direct()?.cancel(session.cancel_on_signal());
    let direct = match &session.jobserver {
        Some(client) => direct.jobserver(client.clone()),
        None => direct.jobs(1),
    };
    let mut events = |event| match event {
        Event::Explained { text, .. } if explain => tell!("cubuild: {text}"),
        Event::Notice(text) => tell!("cubuild: {text}"),
        _ => {}
    };
    let (output, status) = match direct.launch(&launch, &mut events) {
        Ok(output) => (output, 0),
        Err(BuildError::Failed(mut failures)) => {
            failures.pop().map_or((String::new(), 1), |failure| (failure.output, failure.code))
        }
        Err(error) => return Err(error.into()),
    };
    drop(std::io::stderr().write_all(output.as_bytes()));
    Ok(u8::try_from(status).unwrap_or(1))
}
