//! Asking a tool about itself, once for as long as it stays the same.

use std::path::{Path, PathBuf};

use cubuild_os::{Digest, Exit, Hasher, Process, Stamp, is_script};
use cuda_arch::Version;
use cuda_model::Environment;

use crate::variables::PINNED;

/// The variables that compilers and the driver read when they are asked, besides those of every compile.
const READ_BY_TOOLS: [&str; 4] =
    ["PATH", "LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"];

/// What an answer rests on, besides its question.
pub(crate) enum Basis {
    /// These files and folders.
    Files(Vec<String>),
    /// These, and every variable, since nobody can see which a script reads.
    FilesAndVariables(Vec<String>),
    /// Something that cannot be seen, such as a wrapper's choice of compiler. Such an answer is not kept.
    Unknown,
}

#[derive(Debug, Clone)]
pub(crate) struct Prober {
    pub(crate) env: Environment,
    cache: Option<PathBuf>,
}

impl Prober {
    pub(crate) fn new(env: &Environment) -> Self {
        let cache = crate::cache_dir(env).map(|dir| cubuild_os::CacheFolder::PROBES.path_in(dir));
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
    ///
    /// `watched` finds none if the answer shows that another program has given it.
    pub(crate) fn cached(
        &self,
        args: &[&str],
        watched: impl Fn(&str) -> Option<Vec<String>>,
    ) -> Result<String, String> {
        let mut key = Hasher::default();
        key.all(args);
        for name in PINNED.iter().chain(&READ_BY_TOOLS) {
            key.all(self.env.get(name));
        }
        let basis = |answer: &str| {
            let Some(mut files) = watched(answer) else { return Basis::Unknown };
            files.push(args[0].to_owned());
            let reads_variables = is_script(Path::new(args[0]));
            if reads_variables { Basis::FilesAndVariables(files) } else { Basis::Files(files) }
        };
        self.remembered(key, basis, || self.run(args))
    }

    /// What `ask` answers, kept under `key` for as long as the `basis` of that answer stays the same.
    pub(crate) fn remembered(
        &self,
        key: Hasher,
        basis: impl Fn(&str) -> Basis,
        ask: impl FnOnce() -> Result<String, String>,
    ) -> Result<String, String> {
        let file = self.cache.as_ref().map(|dir| dir.join(key.finish().to_string()));
        let seal = |answer: &str| self.seal(basis(answer), answer);
        if let Some(text) = file.as_ref().and_then(|file| std::fs::read_to_string(file).ok())
            && let Some((sealed, answer)) = text.split_once('\n')
            && seal(answer).is_some_and(|now| now == sealed)
        {
            return Ok(answer.to_owned());
        }
        let answer = ask()?;
        if let Some((file, seal)) = file.zip(seal(&answer)) {
            // Without a writable cache the next build asks again.
            drop(cubuild_os::write_atomically(&file, format!("{seal}\n{answer}").as_bytes()));
        }
        Ok(answer)
    }

    /// The digest of an answer and of the present state of its basis.
    fn seal(&self, basis: Basis, answer: &str) -> Option<String> {
        let mut seal = Hasher::default();
        let files = match basis {
            Basis::Files(files) => files,
            Basis::FilesAndVariables(files) => {
                seal.add(Digest::of_variables(&self.env.readable(None)));
                files
            }
            Basis::Unknown => return None,
        };
        Some(seal.add(Stamp::digest_all(files)).add(answer).finish().to_string())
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

/// The version whose three numbers `text` gives to these macros.
pub(crate) fn macro_version(text: &str, names: [&str; 3]) -> Option<Version> {
    let [major, minor, patch] = names.map(|name| macro_value(text, name));
    Some(Version::new(major?, minor?, patch?))
}
