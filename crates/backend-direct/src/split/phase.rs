//! Running one phase, or taking its result from the cache.

use std::fs;
use std::sync::atomic::Ordering;

use cubuild_os::{Digest, Exit, Hasher};
use cuda_model::BuildError;
use nvcc_phases::{Phase, Preprocessed, Tool};

use super::{Halt, Split};
use crate::files::lock;
use crate::freshness::env_digest;
use crate::job::Step;

/// Where the result of a phase may be in the cache.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    /// Without line numbers and paths. It holds only results that show neither.
    pub(super) loose: Option<Digest>,
    pub(super) exact: Digest,
}

impl Split<'_> {
    /// Runs a phase whose failure is no failure of the compile.
    pub(super) fn attempt(&self, phase: &Phase, name: &'static str) -> Result<Exit, Halt> {
        let ahead = match phase.tool {
            Tool::Preprocess => 100,
            Tool::Cicc => 90,
            Tool::FrontEnd => 50,
            Tool::Ptxas => 30,
            _ => 20,
        };
        let step = Step {
            args: &phase.args,
            env: &self.env,
            phase: name,
            arch: phase.arch,
            ahead,
            stdout: None,
        };
        self.job.run(&step).map_err(|error| self.halt(error))
    }

    /// Runs a phase, and returns what it printed.
    pub(super) fn execute(&self, phase: &Phase) -> Result<String, Halt> {
        self.provide_input(phase)?;
        let exit = self.attempt(phase, phase.tool.name())?;
        let mut log = lock(&self.log);
        log.outputs.push((phase.tool, phase.arch, exit.output.clone()));
        log.ran.push((phase.tool, phase.arch));
        if exit.success() {
            return Ok(exit.output);
        }
        log.failed.push((phase.arch, exit.code));
        // The other architectures go on, to tell which of them fail, unless the host half has.
        self.job.abandoned.fetch_or(phase.arch.is_none(), Ordering::Relaxed);
        Err(Halt)
    }

    /// The keys of `phases` run on `texts`, and on other files with the digests `others`.
    pub(super) fn keys(
        &self,
        phases: &[&Phase],
        texts: &[&Preprocessed],
        others: &[Digest],
    ) -> Keys {
        let mut hasher = Hasher::default();
        hasher.add("phase").add(self.job.facts.tools).add(&self.phases.module_id).all(others);
        // The files that flags name. The source comes first, and is in `texts`.
        for input in &self.job.facts.inputs[1..] {
            hasher.all(input);
        }
        hasher.add(env_digest(self.job.action));
        for phase in phases {
            hasher.all(self.job.build.roots.hide_args(&phase.args));
        }
        let loose: Option<Vec<Digest>> = texts.iter().map(|text| text.loose).collect();
        let loose =
            loose.filter(|_| !self.keeps_lines).map(|loose| hasher.clone().all(loose).finish());
        Keys {
            loose,
            exact: hasher
                .add("exact")
                .add(self.job.cwd())
                .all(texts.iter().map(|text| text.exact))
                .finish(),
        }
    }

    /// Restores the outputs of a phase or else runs it.
    pub(super) fn obtain(&self, phase: &Phase, keys: Keys) -> Result<(), Halt> {
        if !self.restore(phase, keys) {
            self.store(phase, keys, &self.execute(phase)?);
        }
        Ok(())
    }

    pub(super) fn restore(&self, phase: &Phase, keys: Keys) -> bool {
        let Some(cache) = self.job.cache().filter(|_| self.use_cache) else { return false };
        let Some(parts) = keys.loose.into_iter().chain([keys.exact]).find_map(|key| cache.get(key))
        else {
            return false;
        };
        let [output, files @ ..] = &parts[..] else { return false };
        let write =
            |(path, bytes): (&String, &Vec<u8>)| fs::write(self.job.path(path), bytes).is_ok();
        if files.len() != phase.outputs.len() || !phase.outputs.iter().zip(files).all(write) {
            return false;
        }
        let mut log = lock(&self.log);
        log.outputs.push((
            phase.tool,
            phase.arch,
            self.job.build.roots.restore(&String::from_utf8_lossy(output)),
        ));
        log.hits += 1;
        true
    }

    pub(super) fn store(&self, phase: &Phase, keys: Keys, output: &str) {
        let Some(cache) = self.job.cache().filter(|_| self.use_cache) else { return };
        let roots = &self.job.build.roots;
        let mut parts = vec![roots.hide(output).into_bytes()];
        for path in &phase.outputs {
            match fs::read(self.job.path(path)) {
                Ok(bytes) => parts.push(bytes),
                // cicc leaves out side files that it has no use for.
                Err(error) if error.kind() == std::io::ErrorKind::NotFound && parts.len() > 1 => {
                    parts.push(Vec::new())
                }
                Err(_) => return,
            }
        }
        let shows_place =
            |bytes: &Vec<u8>| roots.appear_in(bytes) || Preprocessed::shows_positions(bytes);
        // ptxas's input is in its key byte for byte, so its warnings stay true.
        let anywhere = phase.tool == Tool::Ptxas
            || (output.is_empty() && !parts.get(1).is_some_and(shows_place));
        cache.put(keys.loose.filter(|_| anywhere).unwrap_or(keys.exact), &parts);
    }

    pub(super) fn read(&self, path: &str) -> Result<Vec<u8>, Halt> {
        fs::read(self.job.path(path))
            .map_err(|error| self.halt(BuildError::io("read", path)(error)))
    }

    pub(super) fn digest(&self, path: &str) -> Result<Digest, Halt> {
        Digest::of_file(&self.job.path(path))
            .map_err(|error| self.halt(BuildError::io("read", path)(error)))
    }

    pub(super) fn write(&self, path: &str, text: impl AsRef<[u8]>) -> Result<(), Halt> {
        fs::write(self.job.path(path), text)
            .map_err(|error| self.halt(BuildError::io("write", path)(error)))
    }

    fn halt(&self, error: BuildError) -> Halt {
        lock(&self.log).error.get_or_insert(error);
        Halt
    }
}
