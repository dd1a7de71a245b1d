//! The way from a compiler's command to its outputs.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use backend_direct::Direct;
use cuda_model::{BuildError, Environment, Event};

use crate::compiles::{Done, Reservation};
use crate::tally::Tally;
use crate::{link, reading};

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
/// share job slots, memory and warm front ends. The only error is a cancellation:
/// whatever else goes wrong, the command is passed through, and the compiler has the last word.
pub fn launch(
    direct: Direct,
    args: &[impl AsRef<OsStr>],
    dir: &Path,
    has_terminal: bool,
    events: &mut dyn FnMut(Event),
) -> Result<Launched, BuildError> {
    let (settings, _) = direct.clone().into_parts();
    let make_direct = || Ok::<_, BuildError>(direct);
    let launched = launch_lazily(&settings.env, make_direct, args, dir, has_terminal, events)?;
    if settings.cancel.is_cancelled() { Err(BuildError::Cancelled) } else { Ok(launched) }
}

/// Like [`launch`], but `make_direct` is called only for a command that has compiles to do. So one that
/// is passed through cannot fail for a wrong setting. The backend must have the variables of `env`.
pub fn launch_lazily<E: From<BuildError>>(
    env: &Environment,
    make_direct: impl FnOnce() -> Result<Direct, E>,
    args: &[impl AsRef<OsStr>],
    dir: &Path,
    has_terminal: bool,
    events: &mut dyn FnMut(Event),
) -> Result<Launched, E> {
    let text: Option<Vec<String>> =
        args.iter().map(|arg| arg.as_ref().to_str().map(str::to_owned)).collect();
    let text = text.zip(dir.canonicalize().ok().filter(|dir| dir.to_str().is_some()));
    let pass_through = |why: String| {
        let with_optimizer =
            text.as_ref().and_then(|(args, _)| link::with_link_time_optimizer(args, env, dir));
        Launched {
            remaining: Some(with_optimizer.unwrap_or_else(|| link::command(args, env, dir))),
            tally: Tally::of_passing_through(&why),
            passed_through: Some(why),
            ..Launched::default()
        }
    };
    let compiles = match &text {
        Some((args, real_dir)) => reading::read(args, real_dir, env),
        None => Err("a path is not UTF-8".to_owned()),
    };
    let launched = match compiles {
        Ok(mut compiles) => {
            let (settings, fast_path) = make_direct()?.into_parts();
            if fast_path.hide_paths {
                compiles.hide_paths();
            }
            let cancel = settings.cancel.clone();
            match compiles.run(settings, fast_path, has_terminal, events) {
                _ if cancel.is_cancelled() => return Err(BuildError::Cancelled.into()),
                Ok(Done { printed, status, tally, reservation }) => {
                    let link = compiles.link().filter(|_| status == 0);
                    let remaining = link.map(|args| link::after_compiles(args, env, dir));
                    let _reservation = Some(reservation);
                    Launched {
                        printed,
                        status,
                        remaining,
                        passed_through: None,
                        tally,
                        _reservation,
                    }
                }
                Err(why) => pass_through(why.to_string()),
            }
        }
        Err(why) => pass_through(why),
    };
    launched.tally.record(env);
    Ok(launched)
}
