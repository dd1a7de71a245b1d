//! Asking a tool about itself, once for as long as it stays the same.

use std::path::{Path, PathBuf};

use cubuild_os::{Exit, Hasher, Process, Stamp};
use cuda_model::Environment;

use crate::variables::pinned;

#[derive(Debug, Clone)]
pub(crate) struct Prober {
    pub(crate) env: Environment,
    cache: Option<PathBuf>,
}

impl Prober {
    pub(crate) fn new(env: &Environment) -> Self {
        let cache = crate::cache_dir(env).map(|dir| dir.join("probes-1"));
        let env = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "VS_UNICODE_OUTPUT"]
            .iter()
            .fold(env.clone(), |env, name| env.without(name));
        Self { env: env.with("LC_ALL", "C").with("PYTHONIOENCODING", "utf-8"), cache }
    }

    /// What a program prints, or why it failed.
    pub(crate) fn run(&self, args: &[&str]) -> Result<String, String> {
        match Process::new(args, Path::new(std::path::MAIN_SEPARATOR_STR), &self.env).run() {
            Ok(exit) if exit.success() => Ok(exit.output),
            Ok(exit) => Err(failure(args[0], &exit)),
            Err(error) => Err(format!("cannot run `{}`: {error}", args[0])),
        }
    }

    /// Like `run`, but remembered until the program changes, or a file that `watched` finds in its answer.
    pub(crate) fn cached(
        &self,
        args: &[&str],
        watched: impl Fn(&str) -> Vec<String>,
    ) -> Result<String, String> {
        let mut key = Hasher::default();
        key.all(args).all(
            pinned(&self.env)
                .into_iter()
                .map(|(name, value)| name + "=" + &value.unwrap_or_default()),
        );
        for name in ["PATH", "PYTHONPATH", "CUDA_VISIBLE_DEVICES"] {
            key.all(self.env.get(name));
        }
        let program = [args[0].to_owned()];
        self.remembered(key, |answer| [&watched(answer)[..], &program].concat(), || self.run(args))
    }

    /// What `ask` answers, kept under `key` until a file changes that `watched` finds in the answer.
    pub(crate) fn remembered(
        &self,
        key: Hasher,
        watched: impl Fn(&str) -> Vec<String>,
        ask: impl FnOnce() -> Result<String, String>,
    ) -> Result<String, String> {
        let file = self.cache.as_ref().map(|dir| dir.join(key.finish().to_string()));
        let seal = |answer: &str| {
            let stamps = Stamp::digest_all(watched(answer));
            Hasher::default().add(stamps).add(answer).finish().to_string()
        };
        if let Some(text) = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok())
            && let Some((_, answer)) =
                text.split_once('\n').filter(|(sealed, answer)| *sealed == seal(answer))
        {
            return Ok(answer.to_owned());
        }
        let answer = ask()?;
        if let Some(file) = file {
            // Without a writable cache the next build asks again.
            drop(cubuild_os::write_atomically(
                &file,
                format!("{}\n{answer}", seal(&answer)).as_bytes(),
            ));
        }
        Ok(answer)
    }

    /// A program by its path, or by its name on `PATH`.
    pub(crate) fn locate(&self, name: &str) -> Option<String> {
        let path = match name.contains(['/', '\\']) {
            true => std::path::absolute(name).ok().filter(|path| path.is_file()),
            false => cubuild_os::which(name, self.env.get_os("PATH")),
        };
        path.map(cubuild_os::path_text)
    }
}

/// How a program failed, with the last lines that it printed.
pub(crate) fn failure(program: &str, exit: &Exit) -> String {
    let is_message = |line: &&str| !line.starts_with("#$ ") && !line.trim().is_empty();
    let said: Vec<&str> = exit.output.lines().filter(is_message).collect();
    let last = said[said.len().saturating_sub(3)..].join(" ");
    format!("`{program}` failed with status {}: {last}", exit.code)
}

/// The number that `text` gives a macro, as in `#define NAME 12` or `-DNAME=12`.
pub(crate) fn macro_value(text: &str, name: &str) -> Option<u32> {
    text.match_indices(name).find_map(|(at, _)| {
        let before = text[..at].trim_end();
        let rest = text[at + name.len()..].strip_prefix([' ', '\t', '='])?.trim_start();
        let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        digits.parse().ok().filter(|_| before.ends_with("define") || before.ends_with("-D"))
    })
}
