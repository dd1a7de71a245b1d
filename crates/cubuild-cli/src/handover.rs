//! The remote cache for the launches below another build tool, whose other children must not get
//! its credentials.

use std::fs::File;
use std::io::Write;

use cubuild::credentials::{AWS_VARIABLES, FILE_VARIABLE, file_text};
use cubuild::model::Environment;
use cubuild_observe::{memory_file, shared_path};
use cubuild_remote::RemoteCache;

use crate::session::Session;

/// `env` for the user's command under `exec`. That command may use AWS itself, so it keeps those keys.
pub(crate) fn for_users_command(session: &Session, env: Environment) -> Environment {
    let keys = session.env.withheld().filter(|(name, _)| AWS_VARIABLES.contains(name));
    for_launches(session, keys.fold(env, |env, (name, value)| env.with(name, value)))
}

/// `env` for a tool that starts launches. It names a file with the credentials that it withholds.
///
/// The file is in memory, and goes away with this process.
pub(crate) fn for_launches(session: &Session, env: Environment) -> Environment {
    // Launches warn of trouble only once, and this build has not been warned yet.
    if let Some(dir) = cubuild::toolchain::cache_dir(&env)
        && let Ok(Some(remote)) = RemoteCache::from_env(&env.revealed(), &dir)
    {
        remote.forget_warnings();
    }
    // Where there are no such files, no launch uses a cache.
    match file_text(&env).and_then(|text| share(&text).ok()) {
        Some((file, path)) => {
            session.shared_files.borrow_mut().push(file);
            env.with(FILE_VARIABLE, path)
        }
        None => env,
    }
}

fn share(text: &str) -> std::io::Result<(File, String)> {
    let mut file = memory_file()?;
    file.write_all(text.as_bytes())?;
    let path = shared_path(&file)?;
    Ok((file, path))
}
