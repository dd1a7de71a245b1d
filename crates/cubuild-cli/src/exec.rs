//! `exec`: another build system's command, with every compiler that it starts run through `launch`.

use cubuild::LoadEvent;
use cubuild::launch::{Interception, Tally};
use cubuild::model::internal::Emulator;
use cubuild::model::{BuildError, Environment};
use cubuild::toolchain::Query;

use crate::args::Exec;
use crate::error::Error;
use crate::foreground;
use crate::launch::{EXPLAIN_VARIABLE, HIDE_PATHS_VARIABLE, JOBS_VARIABLE, VERIFY_VARIABLE};
use crate::session::{Session, given};

/// The closing line names no more reasons than this.
const MOST_NAMED_REASONS: usize = 3;

pub(crate) fn exec(session: &Session, exec: &Exec) -> Result<u8, Error> {
    // A wrong variable is told of once, and not by each launch.
    cubuild::Config::new(session.env.clone()).lazy(false).direct()?;

    let emulates = exec.emulate
        || (!exec.lazy && session.env.switch(cubuild::EMULATE_VARIABLE).unwrap_or(false));
    let arch = exec.arch.as_deref().map(str::parse).transpose().map_err(Error::Arch)?;
    if arch.is_some() && !emulates {
        return Err(Error::NeedsEmulation("--arch"));
    }
    let mut env = with_toolkit(session, exec)?;
    let settings = [
        (JOBS_VARIABLE, exec.jobs.map(|jobs| jobs.to_string())),
        (EXPLAIN_VARIABLE, exec.explain.then(|| "1".to_owned())),
        (VERIFY_VARIABLE, exec.verify.then(|| "1".to_owned())),
        (HIDE_PATHS_VARIABLE, exec.hide_paths.then(|| "1".to_owned())),
        (cubuild::LAZY_VARIABLE, (exec.lazy || emulates).then(|| u8::from(exec.lazy).to_string())),
        (cubuild::EMULATE_VARIABLE, emulates.then(|| "1".to_owned())),
        ("CUBUILD_KEEP_WARM", exec.keep_warm.then(|| "1".to_owned())),
    ];
    for (name, value) in settings {
        env = given(env, value, |env, value| env.with(name, value));
    }
    let env = crate::handover::for_users_command(session, env);
    let interception =
        std::env::current_exe().and_then(|program| Interception::start(&env, &program));
    let mut interception = interception.map_err(Error::Exec)?;
    if env.switch(cubuild::LAZY_VARIABLE).unwrap_or(false) {
        interception = interception.with_lazy_objects();
    }
    if emulates {
        interception = interception.with_emulator(&emulator(session, exec)?, arch);
    }
    let mut command = std::process::Command::new(&exec.command[0]);
    command.args(&exec.command[1..]).env_clear().envs(interception.environment().iter());
    let status = foreground::run(&mut command).map_err(BuildError::io("run", &exec.command[0]))?;
    let tally = interception.finish();
    if tally.missed_for_paths > 0 {
        tell!(
            "note: {} of the compiles missed the cache only for the paths of another checkout or \
             environment; give `exec --hide-paths` in both places",
            tally.missed_for_paths
        );
    }
    tell!("cubuild: {}", summary(&tally));
    Ok(foreground::end_as(status))
}

/// The emulator for the toolkit that the command will find.
fn emulator(session: &Session, exec: &Exec) -> Result<Emulator, Error> {
    let config = cubuild::Config::new(session.env.clone()).listen(|event| {
        if let LoadEvent::Notice(text) = event {
            tell!("note: {text}");
        }
    });
    Ok(config
        .toolchain(|query| given(query, exec.cuda.as_deref().map(Into::into), Query::cuda))
        .emulator()?)
}

/// The session's variables, with those that lead the command to a toolkit.
fn with_toolkit(session: &Session, exec: &Exec) -> Result<Environment, Error> {
    let query = Query::new(session.env.clone()).allow_unsupported_host();
    let found = given(query, exec.cuda.as_deref().map(Into::into), Query::cuda).find();
    match found.and_then(|found| found.for_other_tools(&session.env, exec.cuda.is_some())) {
        Ok(env) => Ok(env),
        Err(error) if exec.cuda.is_some() => Err(error.into()),
        // The command may well know of a toolkit, or bring its own.
        Err(error) => {
            tell!("note: the command must find its own toolkit, since {error}");
            Ok(session.env.clone())
        }
    }
}

fn summary(tally: &Tally) -> String {
    let (hits, compiles) = (tally.hits, tally.hits + tally.misses);
    let mut found = format!("{hits} of {compiles} compiles were cache hits");
    if tally.remote_hits > 0 {
        found += &format!(" ({} remote)", tally.remote_hits);
    }
    let mut compiled = match (compiles, hits) {
        (0, _) => "nothing was compiled".to_owned(),
        (_, 0) => found,
        _ => format!("{found}, which saved {} of compiler time", tally.saved()),
    };
    if tally.hits_by_phases > 0 {
        compiled += &format!("; for {} more, no compiler ran", tally.hits_by_phases);
    }
    let mut reasons = tally.reasons();
    if reasons.len() > MOST_NAMED_REASONS {
        reasons.splice(MOST_NAMED_REASONS.., ["`cubuild cache stats` has the rest".to_owned()]);
    }
    match tally.passed_count() {
        0 => format!("{compiled}; nothing was passed through"),
        count => format!("{compiled}; {count} passed through ({})", reasons.join("; ")),
    }
}
