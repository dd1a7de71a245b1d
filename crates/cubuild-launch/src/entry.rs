//! The way from a compiler's command to its outputs.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use backend_direct::Direct;
use cuda_model::{BuildError, Environment, Event};

use crate::compiles::Reservation;
use crate::tally::Tally;
use crate::{command_line, link};

/// What has come of a compiler's command.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Launched {
    /// What the compiler would have printed on its standard error for the compiles.
    pub printed: String,
    /// The status of the first compile that failed, or 0.
    pub status: i32,
    /// What the caller must still run, before it drops this value. Its status is then the command's.
    ///
    /// That is the link which follows the compiles, or the whole command if it was passed through.
    pub remaining: Option<Command>,
    /// Why the command could not take the fast path, if it could not.
    pub passed_through: Option<String>,
    /// Its hits and misses. They have been added to the counts of the cache.
    pub tally: Tally,
    _reservation: Option<Reservation>,
}

/// Does the compiles of the command `args` in `dir`, with the variables and the settings of `direct`.
///
/// `has_terminal` says whether the messages will be shown on a terminal. All launches of one user
/// share job slots, memory, warm front ends and precompiled headers. The only error is a cancellation:
/// whatever else goes wrong, the command is passed through, and the compiler has the last word.
pub fn launch(
    direct: Direct,
    args: &[impl AsRef<OsStr>],
    dir: &Path,
    has_terminal: bool,
    events: &mut dyn FnMut(Event),
) -> Result<Launched, BuildError> {
    let (settings, fast_path) = direct.into_parts();
    let (env, cancel) = (settings.env.clone(), settings.cancel.clone());
    let text =
        args.iter().map(|arg| arg.as_ref().to_str().map(str::to_owned)).collect::<Option<Vec<_>>>();
    let real_dir = dir.canonicalize().ok().filter(|dir| dir.to_str().is_some());
    let text = text.zip(real_dir);
    let compile = || {
        let (args, real_dir) = text.as_ref().ok_or("a path is not UTF-8")?;
        let compiles = command_line::read(args, real_dir, &env)?;
        let done = compiles
            .run(settings, fast_path, has_terminal, events)
            .map_err(|why| why.to_string())?;
        let link = compiles
            .link()
            .filter(|_| done.status == 0)
            .map(|args| link::after_compiles(args, &env, dir));
        Ok::<_, String>(Launched {
            printed: done.printed,
            status: done.status,
            remaining: link.map(|(args, env)| command(&args, &env, dir)),
            passed_through: None,
            tally: done.tally,
            _reservation: Some(done.reservation),
        })
    };
    let launched = compile().unwrap_or_else(|why| {
        let remaining =
            match text.and_then(|(args, _)| link::with_link_time_optimizer(&args, &env, dir)) {
                Some((args, env)) => command(&args, &env, dir),
                None => command(args, &env, dir),
            };
        let tally = Tally::of_passing_through(&why);
        Launched {
            remaining: Some(remaining),
            passed_through: Some(why),
            tally,
            ..Launched::default()
        }
    });
    if cancel.is_cancelled() {
        return Err(BuildError::Cancelled);
    }
    launched.tally.record(&env);
    Ok(launched)
}

/// The program `args[0]` in `dir`, with exactly the variables of `env`.
fn command(args: &[impl AsRef<OsStr>], env: &Environment, dir: &Path) -> Command {
    let mut command = Command::new(args.first().map_or(OsStr::new(""), AsRef::as_ref));
    command.args(args.iter().skip(1)).current_dir(dir).env_clear().envs(env.iter());
    command
}
