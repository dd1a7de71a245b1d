//! Has every compiler that a command starts, however deep down, run as `cubuild launch`.
//!
//! A second preloaded library, `library/intercept.c`, does that. The command's own files and
//! settings keep the real compilers' paths, so it can be run without cubuild afterwards.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use cuda_model::Environment;

use crate::memory_file::{memory_file, shared_path};
use crate::report::{users_preload, with_preload};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/interceptor.so"));

/// The variable that holds the path of cubuild's program.
const PROGRAM_VARIABLE: &str = "CUBUILD_EXEC";

/// The library, which processes can load for as long as this lives.
#[derive(Debug)]
pub struct Interceptor {
    _library: File,
    path: String,
}

impl Interceptor {
    /// An interceptor, or the reason why this machine can have none.
    pub fn new() -> io::Result<Self> {
        if LIBRARY.is_empty() {
            return Err(io::Error::other("compilers can be intercepted on 64-bit Linux only"));
        }
        let mut library = memory_file()?;
        library.write_all(LIBRARY)?;
        Ok(Self { path: shared_path(&library)?, _library: library })
    }

    /// `env` with the variables that have compilers launched by `program`. The user's preloads stay.
    pub fn environment(&self, env: &Environment, program: &Path) -> Environment {
        let before = env.get("LD_PRELOAD").into_iter();
        let preload: Vec<&str> = before.chain([self.path.as_str()]).collect();
        with_preload(env, &preload).with(PROGRAM_VARIABLE, program)
    }

    /// `env` as it must be for a compiler that is not to be intercepted again.
    pub fn removed_from(env: Environment) -> Environment {
        if env.get_os(PROGRAM_VARIABLE).is_none() || crate::is_observed(&env) {
            return env.without(PROGRAM_VARIABLE);
        }
        let preload = users_preload(&env).collect::<Vec<_>>().join(":");
        let preload = Some(preload).filter(|list| !list.is_empty());
        env.without(PROGRAM_VARIABLE).changed(&[("LD_PRELOAD".to_owned(), preload)])
    }
}
